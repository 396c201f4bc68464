"""Check a LAZ file before its decoder sees it.

The decoder, lazrs, allocates whatever a file claims, and ends the process if it can't. On some
old files it panics, which prints to the terminal.
"""

import struct
from typing import Any

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData, release
from modelnet_tool.formats.clouds.las.metadata import find_record

_LASZIP_RECORD = 22204
# That record has the kind of compressor, the points in a chunk, and the number of items in a point.
_SETTINGS = struct.Struct("<H10xI16xH")
# Each item follows, with its size between its type and its version.
_ITEM_SIZE = struct.Struct("<2xH2x")
# LASzip 1 compressed all points as one stream, with no chunks or table of them.
_UNCHUNKED = 1
_VARIABLE_CHUNKS = (0, 0xFFFFFFFF)
# The compressed points begin with the offset of the table of chunks, in this many bytes.
_TABLE_PLACE_SIZE = 8
_SHORTEST_POINT = 20
# How many layers LAZ keeps for each of the newer point formats. Each extra byte adds one more.
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
_CONVERT = "convert it with LASzip's `laszip` or with PDAL"


def check_laz(data: FileData, header: Any) -> None:
    """Refuse a file that the decoder can't be trusted with. `header` is laspy's."""
    compressor, chunk_size = _settings(data, header.point_format.size)
    if compressor == _UNCHUNKED:
        if chunk_size in _VARIABLE_CHUNKS:
            problem = "the LAZ is of an old kind (LASzip 1) that can't be read here"
            raise DataError(f"{problem}; {_CONVERT}")
        return
    _check_chunk_table(data, header.offset_to_point_data)
    if header.point_format.id in _LAYERS:
        _check_layers(data, header)


def unsupported_compression() -> DataError:
    problem = "the LAZ's compression is too old or too new to be read here"
    return DataError(f"{problem}; upgrade lazrs, or {_CONVERT}")


def truncated() -> DataError:
    return DataError("the LAS is truncated: it is shorter than its header says; get it again")


def _settings(data: FileData, point_size: int) -> tuple[int, int]:
    """The kind of compressor, and the number of points in a chunk."""
    damaged = "the LAZ is damaged: its record of its compression doesn't fit it; get it again"
    record = find_record(data, b"laszip encoded", _LASZIP_RECORD)
    if record is None or len(record) < _SETTINGS.size:
        raise DataError(damaged)
    compressor, chunk_size, item_count = _SETTINGS.unpack_from(record)
    items = record[_SETTINGS.size :][: item_count * _ITEM_SIZE.size]
    if len(items) < item_count * _ITEM_SIZE.size:
        raise DataError(damaged)
    if sum(size for (size,) in _ITEM_SIZE.iter_unpack(items)) != point_size:
        raise DataError(damaged)
    return compressor, chunk_size


def _check_chunk_table(data: FileData, start: int) -> None:
    """Refuse a table that claims too many chunks, since the decoder would allocate for them all."""
    place = int.from_bytes(data[start : start + _TABLE_PLACE_SIZE], "little", signed=True)
    if place <= start:
        # A writer that can't seek back puts the table's place at the end.
        place = int.from_bytes(data[-_TABLE_PLACE_SIZE:], "little", signed=True)
    if place < 0:
        return
    # The table begins with its version and its number of chunks, in four bytes each.
    chunk_count = int.from_bytes(data[place + 4 : place + 8], "little")
    if chunk_count > len(data) // _SHORTEST_POINT:
        raise DataError("the LAZ is truncated, or its table of chunks is damaged; get it again")


def _check_layers(data: FileData, header: Any) -> None:
    """Refuse chunks whose layers claim more bytes than the file has.

    The decoder would allocate for each layer before it found the file too short.
    A chunk has its first point, its count of points, the size of each layer, and the layers.
    """
    point_format = header.point_format
    layers = _LAYERS[point_format.id] + point_format.num_extra_bytes
    heading = struct.Struct(f"<{point_format.size}x{1 + layers}I")
    place = header.offset_to_point_data + _TABLE_PLACE_SIZE
    points_left = header.point_count
    while points_left > 0:
        if place + heading.size > len(data):
            raise truncated()
        point_count, *layer_sizes = heading.unpack_from(data, place)
        release(data, place, place + heading.size)
        place += heading.size + sum(layer_sizes)
        points_left -= point_count
    if place > len(data):
        raise truncated()
