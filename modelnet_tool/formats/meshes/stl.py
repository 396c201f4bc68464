"""Read STL, text or binary. Each triangle has three vertices of its own, as in the file."""

import re

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.faces import NotFiniteError, drop_non_finite
from modelnet_tool.formats.reading import Reading, refuse_text_mode
from modelnet_tool.formats.text.scanner import LINE, Table, line_at, scan, text_start
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import GivenDetails, Paint
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note

# A binary file has a header, a uint32 count, and then its facets.
_HEADER_BYTES = 80
_FIRST_FACET = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", 9), ("attribute", "<u2")])
# Programs keep a colour in a facet's attribute in two ways that contradict each other. VisCAM sets
# _COLOR_BIT where a facet has a colour, and Materialise puts _COLOR_HEADER in the header.
_COLOR_BIT = 0x8000
_COLOR_HEADER = b"COLOR="

_END_OF_SOLID = re.compile(rb"end[ \t]*solid[^\r\n\0]*", re.IGNORECASE)
_KEYWORD = re.compile(rb"(?<!\S)(?:facet|vertex|solid)\s", re.IGNORECASE)
_SPACE_BEFORE_STATEMENT = re.compile(rb"[ \t](?=vertex\s|end[ \t]*loop)", re.IGNORECASE)
# This many bytes at either end of a text file nearly always show its keywords.
_GLIMPSE = 1024


def read_stl(data: bytes, reading: Reading) -> Mesh:
    """The mesh of all the solids in a file."""
    # A binary header may begin with `solid` too. But four bytes of text make a count that no
    # file within the size limit could hold.
    count = int.from_bytes(data[_HEADER_BYTES:_FIRST_FACET], "little")
    room = (len(data) - _FIRST_FACET) // _FACET.itemsize
    if 0 < count <= room:
        return _read_binary(data, count)
    head = data[:_GLIMPSE]
    # UTF-16 text has zero bytes too, and gets a message of its own.
    if b"\0" in head and b"vertex" not in head.replace(b"\0", b"").lower():
        message = f"the binary STL has room for {max(room, 0):,} triangles, but says {count:,}"
        cause = "it is truncated; get it again" if count else "export it again, with its faces"
        raise DataError(f"{message}: {cause}")
    return _read_text(data)


def _mesh_of(vertices: Array, are_finite: bool) -> Mesh:
    """The mesh in which each three of the (3t, 3) float64 vertices make a triangle."""
    triangles = np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)
    face_ids = np.arange(len(triangles), dtype=np.int32)
    if are_finite:
        return Mesh.unchecked(vertices, triangles, face_ids)
    vertices, triangles, dropped = drop_non_finite(vertices, triangles)
    return Mesh.unchecked(vertices, triangles, face_ids).noting({Note.NOT_FINITE_FACES: dropped})


def _read_binary(data: bytes, count: int) -> Mesh:
    end = _FIRST_FACET + count * _FACET.itemsize
    refuse_text_mode(data, 0, len(data) - end)
    uncounted = _facets_after(data, end)
    if uncounted:
        message = f"the binary STL holds {count + uncounted:,} triangles, but says {count:,}"
        raise DataError(f"{message}; export it again")

    facets = np.frombuffer(data, _FACET, count, _FIRST_FACET)
    vertices = np.empty((count, 9))
    are_finite, attribute_bits = _widen(facets["corners"], facets["attribute"], vertices)
    try:
        mesh = _mesh_of(vertices.reshape(-1, 3), are_finite)
    except NotFiniteError as error:
        raise DataError(f"triangle {error.vertex // 3} (from 0): " + error.reason) from None
    if attribute_bits & _COLOR_BIT or _COLOR_HEADER in data[:_HEADER_BYTES]:
        mesh.details = GivenDetails(Paint(unreadable=("an STL's facet colours",)), None)
    return mesh


def _facets_after(data: bytes, end: int) -> int:
    """How many facets follow the counted ones, which stop at `end`. Mere padding gives 0."""
    spare_bytes = len(data) - end
    if not spare_bytes or spare_bytes % _FACET.itemsize:
        return 0
    facets = np.frombuffer(data, _FACET, offset=end)
    with np.errstate(all="ignore"):
        squares = np.square(facets["normal"]).sum(axis=1)
        has_normal = (np.abs(squares - 1) < 0.01) | (squares == 0)
        has_corners = facets["corners"].any(axis=1)
    is_padding = len(set(data[end : end + _FACET.itemsize])) <= 2
    if is_padding or not (has_normal & has_corners).all():
        return 0
    return len(facets)


def _read_text(data: bytes) -> Mesh:
    start = text_start(data)
    # A solid's name may be padded with zero bytes.
    first_line = LINE.match(data, start, _GLIMPSE)
    if first_line and b"\0" in first_line[0]:
        start = first_line.end()
    end = _end_of_last_solid(data, start)

    # Only lines that begin with `vertex` get numbers. The others give empty rows.
    table = scan(data, start, keys=b"ve", end=end)
    if not len(table.values) or table.not_finite or _first_bad_row(table.rows) >= 0:
        # Some programs put several statements on a line.
        table = scan(_SPACE_BEFORE_STATEMENT.sub(b"\n", data), start, keys=b"ve", end=end)
        # No byte has moved, and a message should count the lines of the file as it is.
        table.data = data
        _check_facets(table)
    try:
        return _mesh_of(table.values.reshape(-1, 3), are_finite=not table.not_finite)
    except NotFiniteError as error:
        raise table.error(table.row_of(3 * error.vertex), error.reason) from None


def _end_of_last_solid(data: bytes, start: int) -> int:
    """Where the last `endsolid` line ends. Spare bytes may follow, but no more facets."""
    ends = list(_END_OF_SOLID.finditer(data, max(len(data) - _GLIMPSE, 0)))
    if not ends:
        ends = list(_END_OF_SOLID.finditer(data))
    if not ends and not _KEYWORD.search(data[start:]):
        raise DataError("this is not a whole STL file, in text or binary; export it again", 1)
    if not ends or _KEYWORD.search(data, ends[-1].end()):
        message = "the STL is truncated: it doesn't end with `endsolid`; get it again"
        raise DataError(message, line_at(data, len(data.rstrip())))
    return max(ends[-1].end(), start)


def _check_facets(table: Table) -> None:
    """Refuse a table that is not facets of three vertices, each of three numbers."""
    table.refuse_text()
    row = _first_bad_row(table.rows)
    if row >= 0:
        width = len(table.row(row))
        if width != 3:
            raise table.error(row, f"a vertex has {width} numbers, not 3; mend the line")
        raise table.error(row, "a facet doesn't have three vertices; export the mesh as triangles")
    if not len(table.values):
        raise table.error(0, "the STL has no facets: the shape is empty")


@kernel
def _widen(corners: Array, attributes: Array, vertices: Array) -> tuple[bool, int]:
    """Copy (t, 9) float32 corners to float64 `vertices`.

    Gives whether all are finite, and the bits that are set in any of the (t,) attributes.
    """
    are_finite = True
    attribute_bits = 0
    for facet in range(len(corners)):
        attribute_bits |= attributes[facet]
        for k in range(9):
            vertices[facet, k] = corners[facet, k]
            are_finite &= abs(corners[facet, k]) < np.inf
    return are_finite, attribute_bits


@kernel
def _first_bad_row(rows: Array) -> int:
    """The first row of a table that breaks the pattern of facets, or -1 if all is well.

    A facet is a run of three rows, each of three numbers. Empty rows lie between the runs.
    """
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
