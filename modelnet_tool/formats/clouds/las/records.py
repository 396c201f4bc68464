"""The point records of a LAS or LAZ file, a block at a time.

laspy reads the header, knows the layout of a record, and drives the decoder of LAZ. The records
of a LAS are views of the file's own bytes.
"""

import contextlib
import io
import struct
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError, optional_import
from modelnet_tool.formats.clouds.buffers import DataStream, FileData, release
from modelnet_tool.formats.clouds.las.compression import (
    check_laz,
    truncated,
    unsupported_compression,
)
from modelnet_tool.formats.clouds.las.metadata import RECORD_HEADING, require_projected
from modelnet_tool.formats.text.scanner import text_start
from modelnet_tool.model.arrays import Array

_SHORTEST_HEADER = 227
# Where the header has the offset of the points, and then the number of variable-length records.
_POINTS_PLACE_AT = 96
# A block should stay in the processor's cache, yet outweigh laspy's work for each block.
_BLOCK_BYTES = 1 << 21
# The newer point formats of LAZ are compressed in layers, and a layer can be skipped.
_LAYER_OF = {
    "x": "XY_RETURNS_CHANNEL",
    "y": "XY_RETURNS_CHANNEL",
    "z": "Z",
    "classification": "CLASSIFICATION",
    "withheld": "FLAGS",
    "intensity": "INTENSITY",
    "red": "RGB",
    "green": "RGB",
    "blue": "RGB",
}


class LasFile:
    """A file whose header has been read and checked.

    count: the number of its records.
    standard: the names of the dimensions (a point's fields) that its point format defines.
    extra: the names of the dimensions that its writer added, if they have one number a point.
    """

    def __init__(self, data: FileData) -> None:
        _check_start(data)
        self._data = data
        self._laspy = optional_import("laspy", "laspy lazrs", "LAS and LAZ")
        with _library_errors():
            self._header = self._laspy.LasHeader.read_from(DataStream(data))
        point_format = self._header.point_format
        self.count: int = self._header.point_count
        # X, Y and Z are whole numbers, of which laspy makes the coordinates x, y and z.
        self.standard: list[str] = [name.lower() for name in point_format.standard_dimension_names]
        self.extra = [each.name for each in point_format.extra_dimensions if each.num_elements == 1]

        if not self.count:
            raise DataError("the LAS holds no points; save it again")
        require_projected(data)
        if self._header.are_points_compressed:
            optional_import("lazrs", "lazrs", "LAZ")
            check_laz(data, self._header)
        elif self._header.offset_to_point_data + self.count * point_format.size > len(data):
            raise truncated()

    def blocks(self, wanted: Collection[str]) -> Iterator[tuple[Any, Array]]:
        """For each block, laspy's record of its points and a bool for each of its rows in the file.

        The bool is False for a point that is flagged as withheld, and the record leaves those out.
        Only the `wanted` dimensions are sure to be filled in.
        """
        rows_at_once = _BLOCK_BYTES // self._header.point_format.size
        if self._header.are_points_compressed:
            records = self._decoded_blocks([*wanted, "withheld"], rows_at_once)
        else:
            records = self._stored_blocks(rows_at_once)
        # LAS 1.0 has no such flag: its bit belongs to the class.
        has_flag = self._header.version.minor > 0
        for record in records:
            if has_flag:
                is_shown = np.asarray(record["withheld"]) == 0
            else:
                is_shown = np.ones(len(record), bool)
            if not is_shown.all():
                record = record[is_shown]
            yield record, is_shown

    def _stored_blocks(self, rows_at_once: int) -> Iterator[Any]:
        header = self._header
        with _library_errors():
            dtype = header.point_format.dtype()
        for first in range(0, self.count, rows_at_once):
            start = header.offset_to_point_data + first * dtype.itemsize
            rows = np.frombuffer(self._data, dtype, min(rows_at_once, self.count - first), start)
            yield self._laspy.ScaleAwarePointRecord(
                rows, header.point_format, header.scales, header.offsets
            )
            release(self._data, start, start + rows.nbytes)

    def _decoded_blocks(self, wanted: Collection[str], rows_at_once: int) -> Iterator[Any]:
        # The decoder would report a Ctrl-C within a stream written in Python as a failed read.
        stream = io.BytesIO(self._data)
        release(self._data, 0, len(self._data))
        with _library_errors():
            reader = self._laspy.open(
                stream,
                # The other decoder starts threads, and each core has a worker already.
                laz_backend=self._laspy.LazBackend.Lazrs,
                read_evlrs=False,
                decompression_selection=self._layers(wanted),
            )
        for _ in range(0, self.count, rows_at_once):
            with _library_errors():
                record = reader.read_points(rows_at_once)
            yield record

    def _layers(self, wanted: Collection[str]) -> Any:
        """laspy's selection of the layers that hold these dimensions."""
        layers = self._laspy.DecompressionSelection
        selection = layers.XY_RETURNS_CHANNEL
        for name in wanted:
            if name in self.extra:
                selection |= layers.ALL_EXTRA_BYTES
            elif name in _LAYER_OF:
                selection |= layers[_LAYER_OF[name]]
            else:
                return layers.all()
        return selection


def _check_start(data: FileData) -> None:
    """Refuse a file that is not LAS, or whose header claims more metadata than there is."""
    if data[:4] != b"LASF":
        # This raises a better message for an empty file, an HTML page or a Git LFS pointer.
        text_start(data[:1024])
        raise DataError("this is not a lidar scan in LAS, which begins with LASF; get it again")
    if len(data) < _SHORTEST_HEADER:
        raise truncated()
    points_start, record_count = struct.unpack_from("<II", data, _POINTS_PLACE_AT)
    if points_start > len(data) or record_count * RECORD_HEADING.size > points_start:
        raise truncated()


@contextlib.contextmanager
def _library_errors() -> Iterator[None]:
    """Blame the file for whatever laspy and lazrs raise about its bytes."""
    try:
        yield
    # The libraries read only from memory, so even an OSError is the machine's fault.
    except MemoryError, OSError, ImportError:
        raise
    except BaseException as error:
        # A panic of the decoder is no Exception, and its class can't be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not is_panic and not isinstance(error, Exception):
            raise
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        if cause.startswith(("Item", "Compressor")) and cause.endswith("is not supported"):
            raise unsupported_compression() from None
        if is_panic:
            cause = "the decoder gave up"
        raise DataError(f"the LAS is truncated or damaged ({cause}); get it again") from None
