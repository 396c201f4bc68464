"""Write clouds as text and PLY, and meshes as OFF, OBJ, PLY, STL and GLB."""

from __future__ import annotations

import math

import numpy as np

from modelnet_tool.axes import UNTURNED, Z_UP_MIRRORED
from modelnet_tool.formats.columns import needs_header
from modelnet_tool.formats.text.printer import print_faces, print_rows
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.shapes import Array, Cloud, Mesh, Polygons

# Only normalised meshes are written, and this keeps more of them than float32 does.
_MESH_DECIMALS = [8] * 3
# Before the turn that stands a shape on y, in a comment, wherever its format would not tell it.
AXES_NOTE = "modelnet-tool axes "
_PLY_TYPES = {"<f8": "double", "<f4": "float", "<i4": "int", "|u1": "uchar"}


def write_text(cloud: Cloud) -> bytes:
    """Lines of `x,y,z,nx,ny,nz,r,g,b,part`, as far as the cloud has them.

    Positions have six decimals unless the cloud is small. The columns are named only if they would
    be misread otherwise, and then in a comment, which `np.loadtxt` passes over.
    """
    low, high = bounds(in_space(cloud.points)) / 2
    size = max((high - low).tolist())
    places = 6 + (math.ceil(-math.log10(4 * size)) if 0 < size < 0.25 else 0)
    # Whole numbers that are all 0 or 1 would be read as fractions, and so as bright colours.
    colors, color_places = cloud.colors, 0
    if colors is not None and colors.max() == 1:
        colors, color_places = colors / 255, 6
    groups = [
        ("xyz"[: cloud.points.shape[1]], cloud.points, places),
        (("nx", "ny", "nz"), cloud.normals, 6),
        ("rgb", colors, color_places),
        (("part",), cloud.parts, 0),
    ]
    decimals = {name: n for names, values, n in groups if values is not None for name in names}
    table = np.column_stack([values for _, values, _ in groups if values is not None])
    header = f"# {','.join(decimals)}\n" if needs_header(table, list(decimals)) else ""
    return header.encode() + print_rows(table, list(decimals.values()), ",")


def write_off(mesh: Mesh) -> bytes:
    header = f"OFF\n{len(mesh.vertices)} {mesh.face_count} 0\n".encode()
    vertices = print_rows(mesh.vertices, _MESH_DECIMALS, " ")
    # At the end, since many scripts take the second line for the counts.
    note = _note(mesh, "# {}\n", usual=Z_UP_MIRRORED).encode()
    return b"".join([header, vertices, print_faces(_polygons(mesh), obj=False), note])


def write_obj(mesh: Mesh) -> bytes:
    vertices = print_rows(mesh.vertices, _MESH_DECIMALS, " ", lead="v")
    return _note(mesh, "# {}\n").encode() + vertices + print_faces(_polygons(mesh), obj=True)


def write_stl(mesh: Mesh) -> bytes:
    from trimesh import Trimesh

    data = Trimesh(mesh.vertices, mesh.triangles, process=False).export(file_type="stl")
    return _note(mesh, "{}").encode().ljust(80, b"\0") + data[80:]


def write_glb(mesh: Mesh) -> bytes:
    from trimesh import Scene, Trimesh

    scene = Scene(Trimesh(mesh.vertices, mesh.triangles, process=False))
    if note := _note(mesh, "{}", usual=UNTURNED):
        scene.metadata["note"] = note
    return scene.export(file_type="glb")


def write_ply_cloud(cloud: Cloud) -> bytes:
    columns = dict(zip("xyz", in_space(cloud.points).T, strict=True))
    for attribute, values in cloud.attributes().items():
        columns |= zip(attribute.columns, values.reshape(len(values), -1).T, strict=True)
    return _ply(cloud, columns)


def write_ply_mesh(mesh: Mesh) -> bytes:
    faces = np.empty(len(mesh.triangles), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.triangles
    header = f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
    return _ply(mesh, dict(zip("xyz", mesh.vertices.T, strict=True)), header) + faces.tobytes()


def _ply(shape: Mesh | Cloud, columns: dict[str, Array], more_header: str = "") -> bytes:
    types = {name: values.dtype.newbyteorder("<").str for name, values in columns.items()}
    rows = np.empty(len(columns["x"]), list(types.items()))
    note = _note(shape, "comment {}\n")
    header = f"ply\nformat binary_little_endian 1.0\n{note}element vertex {len(rows)}\n"
    for name, values in columns.items():
        rows[name] = values
        header += f"property {_PLY_TYPES[types[name]]} {name}\n"
    return f"{header}{more_header}end_header\n".encode() + rows.tobytes()


def _note(shape: Mesh | Cloud, form: str, usual: str | None = None) -> str:
    axes = shape.steps.axes
    return form.format(AXES_NOTE + axes) if axes and axes != usual else ""


def _polygons(mesh: Mesh) -> Polygons:
    sizes = np.full(len(mesh.triangles), 3, np.int32)
    return mesh.polygons or Polygons(sizes, mesh.triangles.ravel())
