"""Read OFF: Geomview's text format in all its spellings, with ModelNet's glued header."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.columns import cloud_of_columns
from modelnet_tool.formats.meshes.faces import build_mesh, face_colors, vertex_colors
from modelnet_tool.formats.meshes.off_binary import read_binary
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import LINE, Table, line_at, scan, text_start
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Details, Paint
from modelnet_tool.model.mesh import Mesh, Polygons

_KEYWORD = re.compile(
    rb"\s*(?i:(?P<texture>ST)?(?P<colour>C)?)(?P<normal>N|n(?=off))?(?P<late_colour>C)?(?P<weight>4)?"
    rb"(?P<dimension>n)?(?i:OFF(?P<binary>\s+BINARY)?)(?=\s*$|\s*[\d+,;-])"
)
_NUMBERS_ONLY = re.compile(rb"[\d\s.,;+-]+")
_MOST_TITLE_LINES = 20
_FINE, _ENDED, _BAD_SIZE, _BAD_INDEX, _SHORT = range(5)


def read_off(data: bytes, reading: Reading) -> Mesh | Cloud:
    """A mesh, or a cloud if the file has no faces."""
    start, flags = _keyword(data)
    if "binary" in flags:
        table, counts, dimension = read_binary(data, start, flags)
        first = 0
    else:
        table = scan(data, start)
        table.refuse_text()
        counts, dimension, first = _counts(table, flags)
    vertex_count, face_count, edge_count = counts
    least = dimension + ("weight" in flags)
    if least * vertex_count + face_count > len(table.values) - int(table.rows[first]):
        raise _too_short(table, first, vertex_count, face_count)

    columns = _vertex_columns(table, first, vertex_count, least, "colour" in flags)
    vertices = _positions(table, first, columns, dimension, "weight" in flags)
    polygons, face_rows = _faces(table, first + vertex_count, vertex_count, face_count)
    _check_rest(table, int(face_rows[-1]), vertex_count, face_count, edge_count)
    names = _extra_names(columns.shape[1] - least, dimension, flags)
    if not face_count:
        points = np.hstack([vertices[:, :dimension], columns[:, least:]])
        named = flags & {"normal", "colour", "texture"} or dimension == 2
        header = [*"xyz"[:dimension], *names] if named else None
        return cloud_of_columns(points, header, reading.columns)
    if "weight" in flags:
        _check_finite_faces(table, columns[:, dimension], polygons, face_rows)
    mesh = build_mesh(
        vertices,
        polygons,
        lambda vertex, message: table.error(first + vertex, message),
        lambda face, message: table.error(face_rows[face], message),
    )
    mesh.edges = edge_count
    face_values = int(table.rows[face_rows[-1]] - table.rows[face_rows[0]])
    if "red" in names:
        red = least + names.index("red")
        mesh.details = _VertexColors(columns[:, red : red + 3], mesh.triangles)
    elif face_values > face_count + len(polygons.corners):
        mesh.details = _FaceColors(table, face_rows, polygons.sizes, mesh.face_ids)
    return mesh


@dataclass(eq=False, repr=False)
class _VertexColors(Details):
    colors: Array
    triangles: Array
    has_vertex_colors = True

    def paint(self) -> Paint | None:
        colors = vertex_colors(self.colors, self.triangles)
        return colors and Paint(colors=colors)


@dataclass(eq=False, repr=False)
class _FaceColors(Details):
    table: Table
    rows: Array
    sizes: Array
    face_ids: Array

    def paint(self) -> Paint | None:
        # The colour is on a face's last line, which need not be its first.
        first, last = self.rows[:-1], self.rows[1:] - 1
        column = 1 + self.sizes - (self.table.rows[last] - self.table.rows[first]).astype(np.int64)
        colors = face_colors(self.table.numbers(last, column, 3), self.face_ids)
        return colors and Paint(colors=colors)


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    for line in LINE.finditer(data, text_start(data)):
        if (text := line[0].partition(b"#")[0]).strip():
            yield line.start(), text


def _keyword(data: bytes) -> tuple[int, set[str]]:
    """Where the counts start, and what the keyword says. A title may stand above the keyword."""
    title = None
    for place, text in itertools.islice(_lines(data), _MOST_TITLE_LINES):
        if b"{" in text:
            message = "the mesh is wrapped in Geomview's scene language; keep only the OFF part"
            raise DataError(message, line_at(data, place))
        if found := _KEYWORD.match(text):
            flags = {name.removeprefix("late_") for name, on in found.groupdict().items() if on}
            return place + found.end(), flags
        if title is None and _NUMBERS_ONLY.fullmatch(text) and len(text.split()) != 1:
            return place, set()
        title = title or (line_at(data, place), text.strip()[:40].decode("utf-8", "replace"))
    if title is None:
        raise DataError("the file is empty but for comments; export it again", 1)
    raise DataError(f"this is not an OFF file: it begins {title[1]!r}, not OFF", title[0])


def _counts(table: Table, flags: set[str]) -> tuple[tuple[int, int, int | None], int, int]:
    """The counts of vertices, faces and edges, the dimension, and the row of the first vertex."""
    needed = 2 + ("dimension" in flags)
    numbers: list[float] = []
    row = 0
    while row < len(table) and (
        len(numbers) < needed or (len(numbers) == needed and len(table.row(row)) == 1)
    ):
        numbers += table.row(row)[:8].tolist()
        row += 1
    if len(numbers) < needed:
        raise table.error(row, "the file is truncated: it ends before the counts; get it again")
    if len(numbers) > needed + 1 or not all(n >= 0 and n.is_integer() for n in numbers):
        message = "expected the counts of vertices, faces and edges, as whole numbers on one line"
        raise table.error(row - 1, message)
    dimension = int(numbers.pop(0)) if "dimension" in flags else 3
    if dimension not in (2, 3):
        raise table.error(0, f"the shape has {dimension} dimensions; only 2 or 3 can be used")
    if not numbers[0]:
        raise table.error(row - 1, "the counts say that there are no vertices: the shape is empty")
    edges = int(numbers[2]) if len(numbers) == 3 else None
    return (int(numbers[0]), int(numbers[1]), edges), dimension, row


def _too_short(table: Table, first: int, vertex_count: int, face_count: int) -> DataError:
    return table.error(
        len(table),
        f"the file is truncated, or its counts are wrong: it is too short for {vertex_count:,} "
        f"vertices and {face_count:,} faces, with {len(table) - first:,} lines; get it again",
    )


def _vertex_columns(table: Table, first: int, count: int, least: int, coloured: bool) -> Array:
    """(count, width) numbers of the vertex lines."""
    starts = table.rows[first : first + count + 1]
    widths = starts[1:] - starts[:-1]
    narrowest, widest = int(widths[widths.argmin()]), int(widths[widths.argmax()])
    # Only colours may differ in length: they have 1, 3 or 4 numbers.
    if narrowest < least or (narrowest < widest and not coloured):
        usual = max(int(np.bincount(widths).argmax()), least)
        row = int((widths < least if coloured else widths != usual).argmax())
        last = first + row == len(table) - 1
        cause = "the file is truncated" if last else f"mend it, or the count of {count:,} vertices"
        message = f"vertex {row} has {widths[row]} numbers, not {usual}; {cause}"
        raise table.error(first + row, message)
    if len(widths) < count:
        message = f"the file is truncated: it ends after {len(widths):,} of {count:,} vertex lines"
        raise table.error(len(table), f"{message}; get it again")
    if narrowest < widest:
        return table.values[starts[:-1, None] + np.arange(narrowest)]
    return table.values[starts[0] : starts[-1]].reshape(count, widest)


def _positions(table: Table, first: int, columns: Array, dimension: int, weighted: bool) -> Array:
    vertices = columns[:, :dimension].copy()
    if weighted:
        with np.errstate(all="ignore"):
            vertices /= columns[:, dimension, None]
        finite = np.isfinite(vertices).all(axis=1) | np.isnan(columns[:, :dimension]).any(axis=1)
        if not finite.all():
            message = "the vertex has a fourth coordinate of 0, so it lies at infinity in 3-D"
            raise table.error(first + int(finite.argmin()), f"{message}; project the shape first")
    return np.pad(vertices, ((0, 0), (0, 1))) if dimension == 2 else vertices


def _check_finite_faces(table: Table, weights: Array, polygons: Polygons, rows: Array) -> None:
    face = np.arange(len(polygons.sizes)).repeat(polygons.sizes)
    negative = np.bincount(face, weights[polygons.corners] < 0, len(polygons.sizes))
    if (mixed := (negative > 0) & (negative < polygons.sizes)).any():
        message = "the face's fourth coordinates differ in sign, so in 3-D it runs through infinity"
        raise table.error(rows[mixed.argmax()], f"{message}; project the shape first")


def _extra_names(width: int, dimension: int, flags: set[str]) -> list[str]:
    """The names of the `width` numbers after a vertex's position."""
    names = ["nx", "ny", "nz"][: dimension * ("normal" in flags)]
    texture = ["s", "t"] * ("texture" in flags)
    if "colour" in flags:
        count = width - len(names) - len(texture)
        names += ["red", "green", "blue", "alpha"][:count] if count >= 3 else ["colour"] * count
    return [*names, *texture, *[""] * width][:width]


def _faces(table: Table, first: int, vertex_count: int, count: int) -> tuple[Polygons, Array]:
    """The faces from the row `first`, and the row of each, followed by the first row after."""
    sizes, rows = np.empty(count, np.int32), np.empty(count + 1, np.uint32)
    corners = np.empty(len(table.values) - int(table.rows[first]), np.int32)
    fault, face, at = _read_faces(
        table.values, table.rows, first, vertex_count, sizes, corners, rows
    )
    if fault == _FINE:
        return Polygons(sizes, corners[:at]), rows
    if fault == _ENDED:
        message = f"the file is truncated: it ends after {face:,} of {count:,} faces; get it again"
        raise table.error(len(table), message)
    value = table.values[at]
    if fault == _BAD_SIZE:
        message = f"a face begins with its number of corners, not {value:g}; check the counts"
    elif fault == _SHORT:
        message = f"the face lists fewer than its {value:.0f} corners; mend the line"
    else:
        message = (
            f"face uses vertex {value:.15g}, but there are only {vertex_count} "
            f"(0 to {vertex_count - 1}); mend the index"
        )
    raise table.error(table.row_of(at), message)


def _check_rest(
    table: Table, first: int, vertex_count: int, face_count: int, edge_count: int | None
) -> None:
    """Refuse anything after the faces but edges: `a b`, or `2 a b`, with or without a colour."""
    if first == len(table):
        return
    starts = table.rows[first:].astype(np.int64)
    widths, starts = np.diff(starts), starts[:-1]
    leads = table.values[starts]

    def names_vertices(offset: int) -> Array:
        ends = table.values.take(np.add.outer(starts, [offset, offset + 1]), mode="clip")
        return ((ends >= 0) & (ends < vertex_count) & (ends == np.floor(ends))).all(axis=1)

    counted = len(starts) == edge_count and not ((leads >= 3) & (leads < widths)).all()
    edges = names_vertices(0) & (widths >= 2 if counted else widths == 2)
    # After a cloud's points, `2 a b` is one more point unless the header expects edges.
    edges |= names_vertices(1) & (leads == 2) & (widths > 2) & bool(face_count or edge_count)
    if not edges.all():
        message = (
            f"there are more faces or vertices than the counts say ({vertex_count:,} vertices, "
            f"{face_count:,} faces); mend the counts"
        )
        raise table.error(first + int(edges.argmin()), message)


@kernel
def _read_faces(
    values: Array,
    rows: Array,
    row: int,
    vertex_count: int,
    sizes: Array,
    corners: Array,
    face_rows: Array,
) -> tuple[int, int, int]:
    """Give the fault, the face, and the value at fault or else the number of corners.

    A face starts a line and may run over several. What follows on its last line is its colour.
    """
    filled, suspect = 0, -1
    for face in range(len(sizes)):
        if row == len(rows) - 1:
            return (_SHORT, face, suspect) if suspect >= 0 else (_ENDED, face, 0)
        face_rows[face] = row
        at = signed(rows[unsigned(row)])
        if not 1 <= values[unsigned(at)] < 2.0**31:
            return _BAD_SIZE, face, at
        size = signed(values[unsigned(at)])
        end = at + 1 + size
        if size != values[unsigned(at)]:
            return _BAD_SIZE, face, at
        if end > len(values):
            return _ENDED, face, 0
        row += 1
        if rows[unsigned(row)] < end:
            while rows[row] < end:
                row += 1
            if rows[row] > end:
                # This may be a face that lacks a corner, running into the next one.
                suspect = at if suspect < 0 else suspect
                if 3 <= values[rows[row - 1]] == rows[row] - rows[row - 1] - 1:
                    return _SHORT, face, at
        k = at + 1
        while k < end:
            value = values[unsigned(k)]
            if not 0 <= value < vertex_count or value != np.int32(value):
                return _BAD_INDEX, face, k
            corners[unsigned(filled)] = np.int32(value)
            filled += 1
            k += 1
        sizes[face] = size
    face_rows[len(sizes)] = row
    return _FINE, len(sizes), filled
