"""Read lidar scans in LAS and LAZ, through laspy."""

import io
import struct
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError, ModelNetError, optional_import
from modelnet_tool.formats.clouds.columns import cloud_of_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import text_start
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud

_COLORS = ("red", "green", "blue")
_SHORTEST_HEADER, _SHORTEST_POINT, _RECORD_HEADER, _COMPRESSED = 227, 20, 54, 0x80
_TABLE_PLACE = 8
# How many layers LAZ keeps for each of the newer point formats, and one more for each extra byte.
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
# Points are read about this many bytes at a time, so that a false count allocates nothing.
_AT_ONCE = 1 << 24


def read_las(data: bytes, reading: Reading) -> Cloud:
    if not data.startswith(b"LASF"):
        text_start(data)
        raise DataError("this is not a lidar scan in LAS, which begins with LASF; get it again")
    if len(data) < _SHORTEST_HEADER:
        raise _truncated()
    start, records, kind = struct.unpack_from("<IIB", data, 96)
    if start > len(data) or records * _RECORD_HEADER > start:
        raise _truncated()
    laspy = optional_import("laspy", "laspy lazrs", "LAS and LAZ")
    if kind & _COMPRESSED:
        optional_import("lazrs", "lazrs", "LAZ")
        _check_chunk_table(data, start)
    try:
        # The other decoder starts threads, and each core has a worker already.
        with laspy.open(
            io.BytesIO(data), laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False
        ) as f:
            table, names = _columns(f, memoryview(data)[start:])
    except (ModelNetError, KeyboardInterrupt, SystemExit):
        raise
    # A panic of the decoder is no Exception.
    except BaseException as error:
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise DataError(f"the LAS is truncated or damaged ({cause}); get it again") from None
    dtypes = [np.dtype(np.uint8 if name in _COLORS else np.float64) for name in names]
    return cloud_of_columns(table, names, reading.columns, dtypes)


def _truncated() -> DataError:
    return DataError("the LAS is truncated: it is shorter than its header says; get it again")


def _check_chunk_table(data: bytes, start: int) -> None:
    """The decoder allocates for as many chunks as the table says, and aborts if it can't."""
    place = int.from_bytes(data[start : start + _TABLE_PLACE], "little", signed=True)
    if place <= start:
        # A writer that can't seek back puts the table's place at the end.
        place = int.from_bytes(data[-8:], "little", signed=True)
    chunks = int.from_bytes(data[place + 4 : place + 8], "little") if place >= 0 else 0
    if chunks > len(data) // _SHORTEST_POINT:
        raise DataError("the LAZ is truncated, or its table of chunks is damaged; get it again")


def _check_layers(points: memoryview, count: int, form: Any) -> None:
    """The decoder also allocates for each layer of a chunk, before it finds the file too short.

    A chunk has its first point, its count of points, the size of each layer, and the layers.
    """
    heading = struct.Struct(f"<{form.size}x{1 + _LAYERS[form.id] + form.num_extra_bytes}I")
    at = _TABLE_PLACE
    while count > 0:
        own, *sizes = heading.unpack_from(points, at)
        at, count = at + heading.size + sum(sizes), count - own
        if at > len(points):
            raise _truncated()


def _columns(reader: Any, points: memoryview) -> tuple[Array, list[str]]:
    header, form = reader.header, reader.header.point_format
    if not header.point_count:
        raise DataError("the LAS holds no points; save it again")
    if not header.are_points_compressed and header.point_count * form.size > len(points):
        raise _truncated()
    if header.are_points_compressed and form.id in _LAYERS:
        _check_layers(points, header.point_count, form)
    extra = [each.name for each in form.extra_dimensions if each.num_elements == 1]
    colors = [name for name in _COLORS if name in set(form.standard_dimension_names)]
    names = ["x", "y", "z", "intensity", "classification", *extra, *colors]
    with np.errstate(all="ignore"):
        table = np.concatenate(
            [
                np.stack([np.asarray(chunk[name], np.float64) for name in names], axis=1)
                for chunk in reader.chunk_iterator(_AT_ONCE // form.size)
            ]
        )
    if len(table) != header.point_count:
        raise _truncated()
    if colors and not table[:, -3:].any():
        return table[:, :-3], names[:-3]
    # The format asks for 16 bits, but many writers store 8.
    if colors and table[:, -3:].max() > 255:
        table[:, -3:] //= 256
    return table, names
