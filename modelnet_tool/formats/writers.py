"""Write clouds as text and PLY, and meshes as OFF, OBJ and PLY."""

from __future__ import annotations

import math

import numpy as np

from modelnet_tool.formats.printer import print_faces, print_rows
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.shapes import Array, Cloud, Mesh, Polygons

# Only normalised meshes are written, and this keeps more of them than float32 does.
_MESH_DECIMALS = [8] * 3
_PLY_TYPES = {"<f8": "double", "<f4": "float", "<i4": "int"}


def write_text(cloud: Cloud) -> bytes:
    """Lines of `x,y,z,nx,ny,nz,part`, as far as the cloud has them; `%.6f` unless it is small."""
    low, high = bounds(in_space(cloud.points)) / 2
    size = max((high - low).tolist())
    places = 6 + (math.ceil(-math.log10(4 * size)) if 0 < size < 0.25 else 0)
    columns = [(cloud.points, places), (cloud.normals, 6)]
    columns += [] if cloud.parts is None else [(cloud.parts[:, None], 0)]
    present = [(values, places) for values, places in columns if values is not None]
    decimals = [places for values, places in present for _ in range(values.shape[1])]
    text = print_rows(np.hstack([values for values, _ in present]), decimals, ",")
    # Without a header, the label of a point in the plane would be read as its z.
    return b"x,y,part\n" + text if decimals == [places, places, 0] else text


def write_off(mesh: Mesh) -> bytes:
    header = f"OFF\n{len(mesh.vertices)} {mesh.face_count} 0\n".encode()
    vertices = print_rows(mesh.vertices, _MESH_DECIMALS, " ")
    return b"".join([header, vertices, print_faces(_polygons(mesh), obj=False)])


def write_obj(mesh: Mesh) -> bytes:
    vertices = print_rows(mesh.vertices, _MESH_DECIMALS, " ", lead="v")
    return vertices + print_faces(_polygons(mesh), obj=True)


def write_ply_cloud(cloud: Cloud) -> bytes:
    columns = dict(zip("xyz", in_space(cloud.points).T, strict=True))
    if cloud.normals is not None:
        columns |= dict(zip(("nx", "ny", "nz"), cloud.normals.T, strict=True))
    labels = {"face_id": cloud.face_ids, "part": cloud.parts}
    return _ply(columns | {name: ids for name, ids in labels.items() if ids is not None})


def write_ply_mesh(mesh: Mesh) -> bytes:
    faces = np.empty(len(mesh.triangles), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.triangles
    header = f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
    return _ply(dict(zip("xyz", mesh.vertices.T, strict=True)), header) + faces.tobytes()


def _ply(columns: dict[str, Array], more_header: str = "") -> bytes:
    types = {name: values.dtype.newbyteorder("<").str for name, values in columns.items()}
    rows = np.empty(len(columns["x"]), list(types.items()))
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(rows)}\n"
    for name, values in columns.items():
        rows[name] = values
        header += f"property {_PLY_TYPES[types[name]]} {name}\n"
    return f"{header}{more_header}end_header\n".encode() + rows.tobytes()


def _polygons(mesh: Mesh) -> Polygons:
    sizes = np.full(len(mesh.triangles), 3, np.int32)
    return mesh.polygons or Polygons(sizes, mesh.triangles.ravel())
