"""Read the geometry of a Wavefront OBJ file: its v and f lines."""

import re

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import line_at, scan, text_start
from modelnet_tool.geometry.triangulate import BadFace, triangulate
from modelnet_tool.kernels.compiled import kernel, signed
from modelnet_tool.shapes import Array, Mesh, Polygons

_CONTINUED = re.compile(rb"(?<![^\r\n])[ \t]*[vf][ \t](?:[^\r\n#\\]*\\[ \t]*(?:\r\n|\r|\n))+", re.I)
_FREE_FORM = re.compile(rb"(?<![^\r\n])[ \t]*surf[ \t]")
_FINE, _SHORT_VERTEX, _BAD_INDEX = range(3)


def read_obj(data: bytes, reading: Reading) -> Mesh:
    start = text_start(data)
    if b"u" in data and b"surf" in data and (found := _FREE_FORM.search(data)):
        message = "the file has free-form surfaces, which can't be read; export it as polygons"
        raise DataError(message, line_at(data, found.start()))
    joined = _CONTINUED.sub(_join, data) if b"\\" in data else data
    table = scan(joined, start, obj=True)
    # Joining kept every position, so lines are still counted in the file as it is.
    table.data = data
    table.require_numbers()

    is_vertex = np.frombuffer(data, np.uint8)[table.places] | 32 == ord("v")
    count = int(np.count_nonzero(is_vertex))
    if count == len(table):
        message = "the file has no faces: it is truncated, or a cloud that should be saved as .xyz"
        raise table.error(len(table), message)
    vertices, sizes = np.empty((count, 3)), np.empty(len(table) - count, np.int32)
    corners = np.empty(len(table.values), np.int32)
    fault, row, at = _read_rows(table.values, table.rows, is_vertex, vertices, sizes, corners)
    if fault == _SHORT_VERTEX:
        raise table.error(row, "a vertex needs three coordinates; mend the line")
    if fault == _BAD_INDEX:
        message = f"face uses vertex {table.values[at]:.15g}, but there are only {count}"
        raise table.error(row, f"{message} (1 to {count}); mend the index")
    if sizes[-1] < 3 and not is_vertex[-1] and data[-1:] not in b"\r\n":
        raise table.error(row, "the file is truncated in the middle of a face; get it again")
    try:
        return triangulate(vertices, Polygons(sizes, corners[:at]))
    except BadFace as error:
        raise table.error(np.flatnonzero(~is_vertex)[error.face], error.message) from None


def _join(lines: re.Match[bytes]) -> bytes:
    return lines[0].translate(bytes.maketrans(b"\\\r\n", b"   "))


@kernel
def _read_rows(
    values: Array, rows: Array, is_vertex: Array, vertices: Array, sizes: Array, corners: Array
) -> tuple[int, int, int]:
    """Give the fault, the row, and the value at fault or else the number of corners."""
    seen = faces = filled = 0
    for row in range(len(is_vertex)):
        at, end = signed(rows[row]), signed(rows[row + 1])
        if is_vertex[row]:
            if end - at < 3:
                return _SHORT_VERTEX, row, at
            for k in range(3):
                vertices[seen, k] = values[at + k]
            seen += 1
            continue
        sizes[faces] = end - at
        faces += 1
        while at < end:
            # A negative index counts back from the latest vertex.
            index = values[at] + seen if values[at] < 0 else values[at] - 1
            if not 0 <= index < len(vertices) or index != np.int32(index):
                return _BAD_INDEX, row, at
            corners[filled] = np.int32(index)
            filled += 1
            at += 1
    return _FINE, len(is_vertex) - 1, filled
