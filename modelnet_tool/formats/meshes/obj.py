"""Read a Wavefront OBJ file: a mesh, or a cloud if it has only vertices."""

from copy import copy

import numpy as np

from modelnet_tool.formats.clouds.columns import cloud_of_columns
from modelnet_tool.formats.meshes.faces import build_mesh
from modelnet_tool.formats.meshes.obj_details import ObjDetails
from modelnet_tool.formats.meshes.obj_lines import FACE, VERTEX, Lines, read_lines
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh, Polygons

_REFUSED = {
    "surf": "the file has free-form surfaces, which can't be read; export it as polygons",
    "call": "`call` takes in another file, which is not supported; export the mesh as one file",
}
_FINE, _SHORT_VERTEX, _BAD_INDEX = range(3)


def read_obj(data: bytes, reading: Reading) -> Mesh | Cloud:
    lines, table = read_lines(data)
    for keyword, message in _REFUSED.items():
        if lines.counts[keyword]:
            raise table.error(lines.rows(keyword)[0], message)
    table.refuse_text()
    count = lines.counts["v"]
    if not count:
        raise table.error(0, "the file has no vertices: it is empty, or not OBJ; export it again")
    vertices, sizes = np.empty((count, 3)), np.empty(lines.counts["f"], np.int32)
    corners = np.empty(len(table.values), np.int32)
    fault, row, at, widest = _read_rows(
        table.values, table.rows, lines.kinds, vertices, sizes, corners
    )
    if fault == _SHORT_VERTEX:
        cause = "the file is truncated" if row == len(table) - 1 else "mend the line"
        raise table.error(row, f"a vertex needs three coordinates; {cause}")
    if fault == _BAD_INDEX:
        message = f"face uses vertex {table.values[at]:.15g}, but there are only {count}"
        raise table.error(row, f"{message} (1 to {count}); mend the index")
    if not len(sizes):
        return _cloud(lines, table, widest, reading)
    if sizes[-1] < 3 and lines.kinds[-1] == FACE and data[-1:] not in b"\r\n":
        raise table.error(row, "the file is truncated in the middle of a face; get it again")
    mesh = build_mesh(
        vertices,
        Polygons(sizes, corners[:at]),
        lambda vertex, message: table.error(lines.rows("v")[vertex], message),
        lambda face, message: table.error(lines.rows("f")[face], message),
    )
    mesh.details = ObjDetails(copy(mesh), lines, reading.open, has_vertex_colors=widest >= 6)
    return mesh


def _cloud(lines: Lines, table: Table, widest: int, reading: Reading) -> Cloud:
    """Its columns are those of the v lines, and then those of vn if each vertex has one."""
    for keyword in ("vt", "usemtl", "mtllib"):
        if lines.counts[keyword]:
            message = f"the file has `{keyword}` but no faces, so it seems truncated; get it again"
            raise table.error(len(table), f"{message}, or remove those lines if it is a cloud")
    rows = lines.rows("v")
    # One very long line must not widen them all.
    width = min(widest, max(7, 2 * len(table.values) // len(rows)))
    values = table.numbers(rows, 0, width)
    names = [*"xyz", *["red", "green", "blue"] * (width in (6, 7)), *[""] * width][:width]
    if lines.counts["vn"] == len(rows):
        values, names = np.hstack([values, lines.numbers("vn", 0, 3)]), [*names, "nx", "ny", "nz"]
    cloud = cloud_of_columns(values, names, reading.columns)
    if 0 < (normals := lines.counts["vn"]) != len(rows):
        cloud.unusable = {"normals": f"there are {normals:,} lines vn for {len(rows):,} vertices"}
        cloud = cloud.noting({"unused": ("vn",)})
    return cloud


@kernel
def _read_rows(
    values: Array, rows: Array, kinds: Array, vertices: Array, sizes: Array, corners: Array
) -> tuple[int, int, int, int]:
    """Give the fault, the row, the value at fault or else the number of corners, and the most
    numbers that a vertex has.
    """
    seen = faces = filled = widest = 0
    for row in range(len(kinds)):
        at, end = signed(rows[row]), signed(rows[row + 1])
        if kinds[row] == VERTEX:
            if end - at < 3:
                return _SHORT_VERTEX, row, at, widest
            for k in range(3):
                vertices[unsigned(seen), k] = values[unsigned(at + k)]
            seen, widest = seen + 1, max(widest, end - at)
        elif kinds[row] == FACE:
            sizes[unsigned(faces)] = end - at
            faces += 1
            while at < end:
                # A negative index counts back from the latest vertex.
                value = values[unsigned(at)]
                index = value + seen if value < 0 else value - 1
                if not 0 <= index < len(vertices) or index != np.int32(index):
                    return _BAD_INDEX, row, at, widest
                corners[unsigned(filled)] = np.int32(index)
                filled += 1
                at += 1
    return _FINE, len(kinds) - 1, filled, widest
