"""Read the Point Cloud Library's PCD files: text, binary and compressed."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError, optional_import
from modelnet_tool.formats.clouds.columns import cloud_of_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import scan, text_start
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import merged

_DATA = re.compile(rb"^DATA[ \t]+(\w+)[ \t]*\r?\n", re.MULTILINE)
_NO_VALUE = re.compile(rb"[+-]?(nan|inf)", re.IGNORECASE)
_TYPES = ("f4", "f8", *(kind + size for kind in "iu" for size in "1248"))
# At its very best, LZF spends three bytes on 264.
_BEST_LZF_RATIO = 88


class _Field(NamedTuple):
    name: str
    dtype: np.dtype
    width: int

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.width


def read_pcd(data: bytes, reading: Reading) -> Cloud:
    start = text_start(data)
    if not (end := _DATA.search(data, start)):
        raise DataError("the PCD's header has no DATA line: it is truncated, or not PCD")
    fields, count = _header(data[start : end.start()].decode("latin-1"))
    encoding = end[1].decode().lower()
    if encoding == "ascii":
        columns = _text_columns(data, end.end(), fields, count)
    elif encoding in ("binary", "binary_compressed"):
        body = memoryview(data)[end.end() :]
        columns = _binary_columns(body, fields, count, encoding != "binary")
    else:
        raise DataError(f"the PCD has the unknown encoding {encoding[:40]}; save it as binary")

    named: list[tuple[str, Array]] = []
    with np.errstate(all="ignore"):
        for field, column in zip(fields, columns, strict=True):
            if field.name.lower() in ("rgb", "rgba") and field.size == field.dtype.itemsize == 4:
                # The colour is in the four bytes, whichever type they are said to have.
                whole = column if field.dtype.kind == "f" else column.astype(np.int64)
                blue, green, red, _ = whole.astype(field.dtype).view(np.uint8).reshape(-1, 4).T
                named += [("red", red), ("green", green), ("blue", blue)]
            elif field.width == 1 and field.name != "_":
                named.append((field.name, column))
        if not named:
            raise DataError("the PCD has descriptors, but no positions; save it with x, y and z")
        table = np.stack([column for _, column in named], axis=1, dtype=np.float64)
    names, dtypes = [name for name, _ in named], [column.dtype for _, column in named]
    cloud = cloud_of_columns(table, names, reading.columns, dtypes)
    descriptors = tuple(field.name for field in fields if field.width > 1 and field.name != "_")
    cloud.notes = merged([cloud.notes, {"unused": descriptors}])
    return cloud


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
    lines = {words[0].upper(): words[1:] for line in text.split("\n") if (words := line.split())}
    try:
        names = lines.get("FIELDS") or lines["COLUMNS"]
        # Early versions have no types or counts.
        kinds, sizes, widths = (
            lines.get(key, [usual] * len(names))
            for key, usual in (("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1"))
        )
        fields = [
            _Field(name, np.dtype("<" + _TYPES[_TYPES.index(kind.lower() + size)]), int(width))
            for name, kind, size, width in zip(names, kinds, sizes, widths, strict=True)
        ]
        if "POINTS" in lines:
            count = int(lines["POINTS"][0])
        else:
            count = int(lines["WIDTH"][0]) * int(lines.get("HEIGHT", "1")[0])
        if min(field.width for field in fields) < 1:
            raise ValueError
    except (LookupError, ValueError):
        raise DataError(
            "the PCD's header is not valid: it needs POINTS, and a TYPE, SIZE and COUNT for each "
            "of its FIELDS; save it again"
        ) from None
    if count < 1:
        raise DataError("the PCD holds no points; save it again")
    return fields, count


def _truncated(count: int) -> DataError:
    return DataError(f"the PCD is truncated: it is too short for {count:,} points; get it again")


def _text_columns(data: bytes, start: int, fields: list[_Field], count: int) -> list[Array]:
    """(count,) for each field: its first number."""
    table = scan(data, start)
    if len(table) < count:
        raise _truncated(count)
    if len(table) > count:
        raise table.error(count, f"there are more points than the header's {count:,}; mend it")
    width = sum(field.width for field in fields)
    if len(wrong := np.flatnonzero(np.diff(table.rows) != width)):
        cause = f"a point has {len(table.row(wrong[0]))} numbers, and not the header's {width}"
        raise table.error(wrong[0], f"{cause}; save it again")
    words = np.flatnonzero(np.isnan(table.values))
    for index in words.tolist():
        if not _NO_VALUE.match(table.word(index)):
            raise table.refuse_word(index)
    table.values[words] = np.nan
    firsts = np.cumsum([0] + [field.width for field in fields[:-1]])
    return [table.values[first::width] for first in firsts]


def _binary_columns(
    body: memoryview, fields: list[_Field], count: int, compressed: bool
) -> list[Array]:
    """(count,) for each field: its first number. Compressed, the fields come one after another."""
    row = sum(field.size for field in fields)
    if compressed:
        body = memoryview(_decompress(body, count, row))
    if len(body) < count * row:
        raise _truncated(count)
    columns, at = [], 0
    for field in fields:
        columns.append(np.ndarray(count, field.dtype, body, at, field.size if compressed else row))
        at += field.size * (count if compressed else 1)
    return columns


def _decompress(body: memoryview, count: int, row: int) -> bytes:
    lzf = optional_import("lzf", "python-neo-lzf", "compressed PCD")
    packed, size = struct.unpack("<2I", bytes(body[:8]).ljust(8, b"\xff"))
    if len(body) < 8 + packed:
        raise _truncated(count)
    try:
        fits = size == count * row <= _BEST_LZF_RATIO * packed
        if fits and (plain := lzf.decompress(bytes(body[8 : 8 + packed]), size)):
            return plain
    except ValueError:
        pass
    raise DataError("the PCD's compressed data is damaged, or doesn't fit its header; get it again")
