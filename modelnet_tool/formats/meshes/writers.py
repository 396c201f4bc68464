"""Write meshes as OFF, OBJ, PLY, STL and GLB, and clouds as PLY.

Of a mesh, only the geometry is written. A *note* in the file keeps the part of the shape's history
that the format can't say, such as which way is up: see `history_note`.
"""

import numpy as np

from modelnet_tool.axes import UNTURNED, Z_UP_MIRRORED
from modelnet_tool.errors import UsageError
from modelnet_tool.formats.history_note import write_note
from modelnet_tool.formats.meshes.faces import face_sizes
from modelnet_tool.formats.text.printer import print_faces, print_rows
from modelnet_tool.geometry.frame import in_space
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh, Polygons
from modelnet_tool.model.point_data import attribute_of

# Only normalised meshes are written, and for those 8 decimals keep more than float32 does.
_MESH_DECIMALS = [8, 8, 8]
_STL_HEADER_BYTES = 80
_PLY_TYPES = {"float64": "double", "float32": "float", "int32": "int", "uint8": "uchar"}


def write_off(mesh: Mesh) -> bytes:
    """An OFF file, with the mesh's polygons as they were read."""
    header = f"OFF\n{len(mesh.vertices)} {mesh.face_count} 0\n".encode()
    vertices = print_rows(mesh.vertices, _MESH_DECIMALS, " ")
    faces = print_faces(_polygons(mesh), obj=False)
    # The note is at the end, since many scripts take the second line for the counts.
    note = _note_line("#", mesh.history, usual_axes=Z_UP_MIRRORED)
    return b"".join([header, vertices, faces, note.encode()])


def write_obj(mesh: Mesh) -> bytes:
    """An OBJ file, with the mesh's polygons as they were read."""
    note = _note_line("#", mesh.history)
    vertices = print_rows(mesh.vertices, _MESH_DECIMALS, " ", lead="v")
    faces = print_faces(_polygons(mesh), obj=True)
    return b"".join([note.encode(), vertices, faces])


def write_stl(mesh: Mesh) -> bytes:
    """A binary STL file, whose header is the note."""
    from trimesh import Trimesh

    data = Trimesh(mesh.vertices, mesh.triangles, process=False).export(file_type="stl")
    header = write_note(mesh.history).encode().ljust(_STL_HEADER_BYTES, b"\0")
    return header + data[_STL_HEADER_BYTES:]


def write_glb(mesh: Mesh) -> bytes:
    """A binary glTF file, with the note among its scene's extras."""
    from trimesh import Scene, Trimesh

    scene = Scene(Trimesh(mesh.vertices, mesh.triangles, process=False))
    note = write_note(mesh.history, usual_axes=UNTURNED)
    if note:
        scene.metadata["note"] = note
    return scene.export(file_type="glb")


def write_ply_mesh(mesh: Mesh) -> bytes:
    """A binary PLY file of triangles."""
    faces = np.empty(len(mesh.triangles), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"] = 3
    faces["corners"] = mesh.triangles
    return _ply(mesh.history, _positions(mesh.vertices), faces)


def write_ply_cloud(cloud: Cloud) -> bytes:
    """A binary PLY file with every entry of `point_data`. Further fields keep their names."""
    columns = _positions(in_space(cloud.points))
    for entry, values in cloud.point_data.items():
        names = attribute_of(entry).columns
        for name, column in zip(names, values.reshape(len(values), -1).T, strict=True):
            # A header is words on lines, so other readers would stumble on a name with a space.
            property_name = "_".join(name.split())
            if not property_name or property_name in columns or not property_name.isprintable():
                message = f"a PLY file can't have a further property called {name!r}"
                raise UsageError(f"{message}; rename that field, or write .npz")
            columns[property_name] = column
    return _ply(cloud.history, columns, faces=None)


def _positions(points: Array) -> dict[str, Array]:
    return {"x": points[:, 0], "y": points[:, 1], "z": points[:, 2]}


def _ply(history: History, columns: dict[str, Array], faces: Array | None) -> bytes:
    """A binary PLY file, from each (n,) property of the vertices and the records of the faces."""
    record = [(name, values.dtype.newbyteorder("<")) for name, values in columns.items()]
    vertices = np.empty(len(columns["x"]), record)
    header = "ply\nformat binary_little_endian 1.0\n"
    header += _note_line("comment", history)
    header += f"element vertex {len(vertices)}\n"
    for name, values in columns.items():
        vertices[name] = values
        header += f"property {_PLY_TYPES[values.dtype.name]} {name}\n"
    body = [vertices.view(np.uint8).data]
    if faces is not None:
        header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
        body.append(faces.view(np.uint8).data)
    return b"".join([f"{header}end_header\n".encode(), *body])


def _note_line(comment_sign: str, history: History, usual_axes: str | None = None) -> str:
    """The note as a line of comment, or "" if there is nothing to note."""
    note = write_note(history, usual_axes)
    return f"{comment_sign} {note}\n" if note else ""


def _polygons(mesh: Mesh) -> Polygons:
    return mesh.polygons or Polygons(face_sizes(mesh), mesh.triangles.ravel())
