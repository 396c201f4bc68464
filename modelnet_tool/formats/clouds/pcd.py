"""The Point Cloud Library's PCD files: text, binary and compressed."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError, optional_import
from modelnet_tool.formats.clouds.blocks import stacked
from modelnet_tool.formats.clouds.buffers import FileData, release
from modelnet_tool.formats.clouds.column_names import POSITION
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.clouds.text_pieces import gather_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import scan, text_start
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud

_DATA_LINE = re.compile(rb"^DATA[ \t]+(\w+)[ \t]*\r?\n", re.MULTILINE)
_TYPES = ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
# PCL gives this name to bytes that only pad a point.
_PADDING = "_"
_LZF_SIZES = struct.Struct("<2I")
# At its very best, LZF packs 264 bytes into three.
_BEST_LZF_RATIO = 88


class _Field(NamedTuple):
    """One of the header's FIELDS. width: how many numbers it has for each point."""

    name: str
    dtype: np.dtype
    width: int

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.width

    @property
    def is_packed_color(self) -> bool:
        return self.name.lower() in ("rgb", "rgba") and self.size == self.dtype.itemsize == 4


def read_pcd(data: FileData, reading: Reading) -> Cloud:
    """The cloud in a PCD file. Fields with several numbers, such as descriptors, are not read."""
    start = text_start(data[:1024])
    data_line = _DATA_LINE.search(data, start)
    if not data_line:
        raise DataError("the PCD's header has no DATA line: it is truncated, or not PCD")
    fields, count = _header(data[start : data_line.start()].decode("latin-1"))
    encoding = data_line[1].decode().lower()
    if encoding == "ascii":
        stored = _text_columns(data, data_line.end(), fields, count)
    elif encoding == "binary":
        stored = _binary_columns(data, data_line.end(), fields, count)
    elif encoding == "binary_compressed":
        stored = _compressed_columns(data, data_line.end(), fields, count)
    else:
        raise DataError(f"the PCD has the unknown encoding {encoding[:40]}; save it as binary")

    columns = []
    names = []
    descriptors = []
    for field, column in zip(fields, stored, strict=True):
        if field.name == _PADDING:
            continue
        if field.is_packed_color:
            columns += _unpack_colors(column, field.dtype)
            names += ["red", "green", "blue"]
        elif field.width == 1:
            columns.append(column)
            names.append(field.name)
        else:
            descriptors.append(field.name)
    if not columns:
        raise DataError("the PCD has descriptors, but no positions; save it with x, y and z")
    return cloud_from_columns(columns, names, reading, unread=descriptors)


def write_pcd(points: Array, viewpoint: Sequence[float] | Array | None = None) -> bytes:
    """A binary PCD of (n, 3) points, as float32.

    viewpoint: the sensor's position and the quaternion of its turn: tx, ty, tz, qw, qx, qy, qz.
    """
    if viewpoint is None:
        viewpoint = (0, 0, 0, 1, 0, 0, 0)
    pose = " ".join(f"{number:.9g}" for number in viewpoint)
    header = (
        "# .PCD v0.7 - Point Cloud Data file format\n"
        "VERSION 0.7\n"
        "FIELDS x y z\n"
        "SIZE 4 4 4\n"
        "TYPE F F F\n"
        "COUNT 1 1 1\n"
        f"WIDTH {len(points)}\n"
        "HEIGHT 1\n"
        f"VIEWPOINT {pose}\n"
        f"POINTS {len(points)}\n"
        "DATA binary\n"
    )
    return header.encode() + points.astype("<f4", copy=False).tobytes()


def _header(text: str) -> tuple[list[_Field], int]:
    """The fields of a point, and the number of points."""
    entries = {}
    for line in text.split("\n"):
        words = line.split()
        if words:
            entries[words[0].upper()] = words[1:]
    try:
        fields = _fields(entries)
        if "POINTS" in entries:
            count = int(entries["POINTS"][0])
        else:
            count = int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", ["1"])[0])
    except LookupError, ValueError:
        raise DataError(
            "the PCD's header is not valid: it needs POINTS, and a TYPE, SIZE and COUNT for each "
            "of its FIELDS; save it again"
        ) from None
    if count < 1:
        raise DataError("the PCD holds no points; save it again")
    return fields, count


def _fields(entries: dict[str, list[str]]) -> list[_Field]:
    """The fields that a header's entries describe. LookupError or ValueError if they don't."""
    names = entries.get("FIELDS") or entries["COLUMNS"]
    # Early versions have no types or counts.
    kinds = entries.get("TYPE", ["F"] * len(names))
    sizes = entries.get("SIZE", ["4"] * len(names))
    widths = entries.get("COUNT", ["1"] * len(names))
    fields = []
    for name, kind, size, width in zip(names, kinds, sizes, widths, strict=True):
        code = kind.lower() + size
        if code not in _TYPES or int(width) < 1:
            raise ValueError(name)
        fields.append(_Field(name, np.dtype("<" + code), int(width)))
    if not fields:
        raise ValueError("no fields")
    return fields


def _unpack_colors(column: Array, dtype: np.dtype) -> list[Array]:
    """Red, green and blue as (n,) uint8, from the four bytes of a number of the type `dtype`."""
    if column.dtype != dtype:
        with np.errstate(all="ignore"):
            # Text may give the same bytes as a signed or as an unsigned number.
            whole = column if dtype.kind == "f" else column.astype(np.int64)
            column = whole.astype(dtype)
    blue, green, red, _ = column[:, None].view(np.uint8).T
    return list(stacked([red, green, blue], np.uint8).T)


def _truncated(count: int) -> DataError:
    return DataError(f"the PCD is truncated: it is too short for {count:,} points; get it again")


def _text_columns(data: FileData, start: int, fields: list[_Field], count: int) -> list[Array]:
    """A (count,) column for each field. A field with several numbers gives only its first."""
    width = sum(field.width for field in fields)
    first_columns = np.cumsum([0] + [field.width for field in fields[:-1]]).tolist()
    if 2 * width - 1 > len(data) - start:
        raise _truncated(count)
    rows_left = count

    def read_piece(text: bytes, is_last: bool) -> dict[int, Array]:
        nonlocal rows_left
        table = scan(text, 0)
        if is_last and len(table) < rows_left:
            raise _truncated(count)
        if len(table) > rows_left:
            problem = f"there are more points than the header's {count:,}; mend it"
            raise table.error(rows_left, problem)
        rows_left -= len(table)
        widths = np.diff(table.rows)
        if (widths != width).any():
            row = int((widths != width).argmax())
            problem = f"a point has {widths[row]} numbers, and not the header's {width}"
            raise table.error(row, f"{problem}; save it again")
        table.refuse_text()
        return {k: table.values[first::width] for k, first in enumerate(first_columns)}

    names = [field.name for field in fields]
    position = [names.index(axis) for axis in POSITION if axis in names]
    return gather_columns(data, start, len(fields), position, read_piece)


def _binary_columns(data: FileData, start: int, fields: list[_Field], count: int) -> list[Array]:
    """As `_text_columns`, for binary data, which is stored point by point."""
    point_size = sum(field.size for field in fields)
    if len(data) - start < count * point_size:
        raise _truncated(count)
    body = np.frombuffer(data, np.uint8)
    columns = []
    for field in fields:
        columns.append(np.ndarray((count,), field.dtype, body, start, (point_size,)))
        start += field.size
    return columns


def _compressed_columns(
    data: FileData, start: int, fields: list[_Field], count: int
) -> list[Array]:
    """As `_text_columns`, for compressed data, which unpacks to one whole field after another."""
    body = _decompress(data, start, count, sum(field.size for field in fields))
    columns = []
    offset = 0
    for field in fields:
        columns.append(np.ndarray((count,), field.dtype, body, offset, (field.size,)))
        offset += field.size * count
    return columns


def _decompress(data: FileData, start: int, count: int, point_size: int) -> bytes:
    lzf = optional_import("lzf", "python-neo-lzf", "compressed PCD")
    if len(data) < start + _LZF_SIZES.size:
        raise _truncated(count)
    packed_size, size = _LZF_SIZES.unpack_from(data, start)
    start += _LZF_SIZES.size
    if len(data) < start + packed_size:
        raise _truncated(count)

    damaged = "the PCD's compressed data is damaged, or doesn't fit its header; get it again"
    if size != count * point_size or size > _BEST_LZF_RATIO * packed_size:
        raise DataError(damaged)
    packed = data[start : start + packed_size]
    release(data, start, start + packed_size)
    try:
        body: bytes | None = lzf.decompress(packed, size)
    except ValueError:
        raise DataError(damaged) from None
    if body is None or len(body) != size:
        raise DataError(damaged)
    return body
