"""Read a Wavefront OBJ file: a mesh, or a cloud if it has only vertices."""

import numpy as np

from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.meshes.faces import bad_index, build_mesh
from modelnet_tool.formats.meshes.obj.details import ObjDetails
from modelnet_tool.formats.meshes.obj.lines import FACE, VERTEX, Lines, read_lines
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh, Polygons

_REFUSED_KEYWORDS = {
    "surf": "the file has free-form surfaces, which can't be read; export it as polygons",
    "call": "`call` takes in another file, which is not supported; export the mesh as one file",
}
# A vertex with a colour has x, y, z, r, g and b, and perhaps alpha.
_COLORED_WIDTHS = (6, 7)
# What `_read_rows` finds.
_FINE, _SHORT_VERTEX, _BAD_INDEX = range(3)


def read_obj(data: bytes, reading: Reading) -> Mesh | Cloud:
    """The shape in an OBJ file. No other file is opened until its colours are asked for."""
    lines, table = read_lines(data)
    for keyword, message in _REFUSED_KEYWORDS.items():
        if lines.counts[keyword]:
            raise table.error(lines.rows(keyword)[0], message)
    table.refuse_text()
    if not lines.counts["v"]:
        raise table.error(0, "the file has no vertices: it is empty, or not OBJ; export it again")

    vertices, polygons, widest = _read_geometry(lines, table)
    if not lines.counts["f"]:
        del vertices
        return _cloud(lines, table, widest, reading)
    ends_in_a_face = lines.kinds[-1] == FACE and not data.endswith((b"\r", b"\n"))
    if ends_in_a_face and polygons.sizes[-1] < 3:
        message = "the file is truncated in the middle of a face; get it again"
        raise table.error(len(table) - 1, message)
    mesh = build_mesh(
        vertices,
        polygons,
        on_vertex=lambda vertex, message: table.error(lines.rows("v")[vertex], message),
        on_face=lambda face, message: table.error(lines.rows("f")[face], message),
    )
    has_vertex_colors = widest >= min(_COLORED_WIDTHS)
    return mesh.updated(details=ObjDetails(mesh, lines, reading.open, has_vertex_colors))


def _read_geometry(lines: Lines, table: Table) -> tuple[Array, Polygons, int]:
    """The (v, 3) vertices, the faces, and the most numbers that a vertex has."""
    vertices = np.empty((lines.counts["v"], 3))
    sizes = np.empty(lines.counts["f"], np.int32)
    corners = np.empty(len(table.values), np.int32)
    # `index` is that of the value at fault or, if all is well, the number of corners.
    outcome, row, index, widest = _read_rows(
        table.values, table.rows, lines.kinds, vertices, sizes, corners
    )
    if outcome == _SHORT_VERTEX:
        cause = "the file is truncated" if table.is_last(row) else "mend the line"
        raise table.error(row, f"a vertex needs three coordinates; {cause}")
    if outcome == _BAD_INDEX:
        raise table.error(row, bad_index(table.values[index], len(vertices), first=1))
    return vertices, Polygons(sizes, corners[:index]), widest


def _cloud(lines: Lines, table: Table, widest: int, reading: Reading) -> Cloud:
    """The cloud in the `v` lines, with the normals of the `vn` lines if each vertex has one."""
    for keyword in ("vt", "usemtl", "mtllib"):
        if lines.counts[keyword]:
            raise table.error(
                len(table),
                f"the file has `{keyword}` but no faces, so it seems truncated; get it again, "
                "or remove those lines if it is a cloud",
            )
    vertex_count = lines.counts["v"]
    normal_count = lines.counts["vn"]
    # One very long line must not widen the rows of all the vertices.
    twice_the_mean = 2 * len(table.values) // vertex_count
    width = min(widest, max(*_COLORED_WIDTHS, twice_the_mean))
    if len(table.values) == width * vertex_count and width == widest:
        numbers = table.values.reshape(vertex_count, width)
    else:
        numbers = table.numbers(lines.rows("v"), 0, width)

    columns = list(numbers.T)
    names = ["x", "y", "z"]
    if width in _COLORED_WIDTHS:
        names += ["red", "green", "blue"]
    names += [""] * (width - len(names))
    if normal_count == vertex_count:
        columns += list(lines.numbers("vn", 0, 3).T)
        names += ["nx", "ny", "nz"]
    if normal_count in (0, vertex_count):
        return cloud_from_columns(columns, names, reading)

    cloud = cloud_from_columns(columns, names, reading, unread=["vn"])
    reason = f"there are {normal_count:,} lines vn for {vertex_count:,} vertices"
    return cloud.updated(unusable={**cloud.unusable, "normals": reason})


@kernel
def _read_rows(
    values: Array, rows: Array, kinds: Array, vertices: Array, sizes: Array, corners: Array
) -> tuple[int, int, int, int]:
    """Fill in the last three arrays from a table's `values` and `rows`, and the lines' `kinds`.

    Gives (_FINE, the number of rows, the number of corners, the most numbers that a vertex has).
    For a fault, the first three are its code, its row, and the index in `values` where it lies.
    """
    vertex_count = face_count = corner_count = widest = 0
    for row in range(len(kinds)):
        at = signed(rows[row])
        end = signed(rows[row + 1])
        if kinds[row] == VERTEX:
            if end - at < 3:
                return _SHORT_VERTEX, row, at, widest
            for axis in range(3):
                vertices[unsigned(vertex_count), axis] = values[unsigned(at + axis)]
            vertex_count += 1
            widest = max(widest, end - at)
        elif kinds[row] == FACE:
            sizes[unsigned(face_count)] = end - at
            face_count += 1
            while at < end:
                # Indices count from 1, and a negative one back from the latest vertex.
                written = values[unsigned(at)]
                vertex = written + vertex_count if written < 0 else written - 1
                if not 0 <= vertex < len(vertices) or vertex != np.int32(vertex):
                    return _BAD_INDEX, row, at, widest
                corners[unsigned(corner_count)] = np.int32(vertex)
                corner_count += 1
                at += 1
    return _FINE, len(kinds), corner_count, widest
