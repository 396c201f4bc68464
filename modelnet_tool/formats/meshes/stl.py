"""Read STL, text or binary. Each triangle has three vertices of its own, as in the file."""

import re

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.reading import Reading, refuse_text_mode
from modelnet_tool.formats.text.scanner import LINE, Table, line_at, scan, text_start
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

_COUNT, _FIRST_FACET = 80, 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", 9), ("spare", "<u2")])
_END = re.compile(rb"end[ \t]*solid[^\r\n\0]*", re.IGNORECASE)
_FACET_WORD = re.compile(rb"(?<!\S)(?:facet|vertex|solid)\s", re.IGNORECASE)
_BEFORE_KEYWORD = re.compile(rb"[ \t](?=vertex\s|end[ \t]*loop)", re.IGNORECASE)
# This many bytes at either end of a text file nearly always show its keywords.
_GLIMPSE = 1024


def read_stl(data: bytes, reading: Reading) -> Mesh:
    # A binary header may begin with `solid` too. But four bytes of text make a count that no
    # file within the size limit could hold.
    count = int.from_bytes(data[_COUNT:_FIRST_FACET], "little")
    room = (len(data) - _FIRST_FACET) // _FACET.itemsize
    if 0 < count <= room:
        vertices = _read_binary(data, count)
    elif b"\0" in (head := data[:_GLIMPSE]) and b"vertex" not in head.replace(b"\0", b"").lower():
        message = f"the binary STL has room for {max(room, 0):,} triangles, but says {count:,}"
        cause = "it is truncated; get it again" if count else "export it again, with its faces"
        raise DataError(f"{message}: {cause}")
    else:
        vertices = _read_text(data)
    corners = np.arange(len(vertices), dtype=np.int32)
    return Mesh.unchecked(vertices, corners.reshape(-1, 3), corners[: len(corners) // 3].copy())


def _read_binary(data: bytes, count: int) -> Array:
    end = _FIRST_FACET + count * _FACET.itemsize
    refuse_text_mode(data, 0, len(data) - end)
    if len(data) > end and (len(data) - end) % _FACET.itemsize == 0:
        more = np.frombuffer(data, _FACET, offset=end)
        with np.errstate(all="ignore"):
            squares = np.square(more["normal"]).sum(axis=1)
            facets = ((np.abs(squares - 1) < 0.01) | (squares == 0)) & more["corners"].any(axis=1)
        if facets.all() and len(set(data[end : end + _FACET.itemsize])) > 2:
            message = f"the binary STL holds {count + len(more):,} triangles, but says {count:,}"
            raise DataError(f"{message}; export it again")
    vertices = np.empty((count, 9))
    bad = _widen(np.frombuffer(data, _FACET, count, _FIRST_FACET)["corners"], vertices)
    if bad:
        facet = np.isfinite(vertices).all(axis=1).argmin()
        raise DataError(f"triangle {facet} (from 0) is not finite; export the shape again")
    return vertices.reshape(-1, 3)


def _read_text(data: bytes) -> Array:
    start = text_start(data)
    # A solid's name may be padded with zero bytes.
    if (first := LINE.match(data, start, _GLIMPSE)) and b"\0" in first[0]:
        start = first.end()
    ends = [*_END.finditer(data, max(len(data) - _GLIMPSE, 0))] or [*_END.finditer(data)]
    if not ends and not _FACET_WORD.search(data[start:]):
        raise DataError("this is not a whole STL file, in text or binary; export it again", 1)
    if not ends or _FACET_WORD.search(data, ends[-1].end()):
        message = "the STL is truncated: it doesn't end with `endsolid`; get it again"
        raise DataError(message, line_at(data, len(data.rstrip())))
    if data[ends[-1].end() :].strip():
        data = data[: ends[-1].end()]
    table = scan(data, start, keys=b"ve")
    if not len(table.values) or table.words or _odd_row(table.rows) >= 0:
        # Some programs put several statements on a line.
        table = scan(_BEFORE_KEYWORD.sub(b"\n", data), start, keys=b"ve")
        table.data = data
        _check_facets(table)
    return table.values.reshape(-1, 3)


def _check_facets(table: Table) -> None:
    table.require_numbers()
    if (row := _odd_row(table.rows)) >= 0:
        if (width := len(table.row(row))) != 3:
            raise table.error(row, f"a vertex has {width} numbers, not 3; mend the line")
        message = "a facet doesn't have three vertices; export the mesh as triangles"
        raise table.error(row, message)
    if not len(table.values):
        raise table.error(0, "the STL has no facets: the shape is empty")


@kernel
def _widen(corners: Array, vertices: Array) -> bool:
    """Copy (t, 9) float32 to float64, and say whether any is not finite."""
    bad = False
    for facet in range(len(corners)):
        for k in range(9):
            vertices[facet, k] = corners[facet, k]
            bad |= not abs(corners[facet, k]) < np.inf
    return bad


@kernel
def _odd_row(rows: Array) -> int:
    """The first row that is not one of three in a run, each of three numbers; else -1."""
    run = 0
    for row in range(len(rows) - 1):
        width = rows[row + 1] - rows[row]
        if width == 3:
            run += 1
        elif width:
            return row
        elif run == 0 or run == 3:
            run = 0
        else:
            return row - 1
    return -1 if run == 0 or run == 3 else len(rows) - 2
