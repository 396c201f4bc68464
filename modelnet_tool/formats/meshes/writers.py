"""Write clouds as PLY, and meshes as OFF, OBJ, PLY, STL and GLB."""

import numpy as np

from modelnet_tool.axes import UNTURNED, Z_UP_MIRRORED
from modelnet_tool.formats.history_note import write_note
from modelnet_tool.formats.text.printer import print_faces, print_rows
from modelnet_tool.geometry.frame import in_space
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh, Polygons
from modelnet_tool.model.point_data import attribute_of

# Only normalised meshes are written, and this keeps more of them than float32 does.
_MESH_DECIMALS = [8] * 3
_PLY_TYPES = {"<f8": "double", "<f4": "float", "<i4": "int", "|u1": "uchar"}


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
    for name, values in cloud.point_data.items():
        columns |= zip(attribute_of(name).columns, values.reshape(len(values), -1).T, strict=True)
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
    note = write_note(shape.history, usual)
    return form.format(note) if note else ""


def _polygons(mesh: Mesh) -> Polygons:
    sizes = np.full(len(mesh.triangles), 3, np.int32)
    return mesh.polygons or Polygons(sizes, mesh.triangles.ravel())
