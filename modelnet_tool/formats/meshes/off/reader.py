"""Read OFF: Geomview's format in all its spellings, even with ModelNet's header `OFF490 518 0`."""

import numpy as np

from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.meshes.faces import build_mesh
from modelnet_tool.formats.meshes.off.binary import read_binary
from modelnet_tool.formats.meshes.off.colors import FaceColors, MappedVertexColors, VertexColors
from modelnet_tool.formats.meshes.off.face_lines import Faces, read_faces, refuse_infinite_faces
from modelnet_tool.formats.meshes.off.header import Keyword, read_counts, read_keyword
from modelnet_tool.formats.meshes.off.vertices import Vertices, further_names, read_vertices
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import Table, scan
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Details
from modelnet_tool.model.mesh import Mesh


def read_off(data: bytes, reading: Reading) -> Mesh | Cloud:
    """A mesh, or a cloud if the file has no faces."""
    keyword = read_keyword(data)
    if keyword.is_binary:
        table, counts = read_binary(data, keyword)
    else:
        table = scan(data, keyword.end)
        table.refuse_text()
        counts = read_counts(table, keyword)
    vertices = read_vertices(table, keyword, counts)
    faces = read_faces(table, counts)
    names = further_names(vertices.further.shape[1], keyword, counts.dimensions)
    if not counts.faces:
        return _cloud(vertices, names, keyword, reading)

    if vertices.weights is not None:
        refuse_infinite_faces(table, faces, vertices.weights)
    if counts.dimensions == 2:
        positions = np.pad(vertices.positions, ((0, 0), (0, 1)))
    else:
        positions = vertices.positions.copy()
    mesh = build_mesh(
        positions,
        faces.polygons,
        on_vertex=lambda vertex, message: table.error(counts.first_row + vertex, message),
        on_face=lambda face, message: table.error(faces.rows[face], message),
    )
    mesh.edges = counts.edges
    mesh.details = _colors(mesh, table, vertices, names, faces)
    return mesh


def _cloud(vertices: Vertices, names: list[str], keyword: Keyword, reading: Reading) -> Cloud:
    """The cloud of the vertices, whose further numbers have these names."""
    columns = [*vertices.positions.T, *vertices.further.T]
    axes = "xyz"[: vertices.positions.shape[1]]
    if keyword.has_normal or keyword.has_color or keyword.has_texture or len(axes) == 2:
        return cloud_from_columns(columns, [*axes, *names], reading)
    # A plain OFF says nothing of further numbers, so they are judged as in any text cloud.
    return cloud_from_columns(columns, None, reading)


def _colors(
    mesh: Mesh, table: Table, vertices: Vertices, names: list[str], faces: Faces
) -> Details:
    """The colours of the vertices, or else of the faces.

    names: the name of each number that follows a vertex's position.
    """
    if "red" in names:
        red = names.index("red")
        return VertexColors(vertices.further[:, red : red + 3], mesh.triangles)
    face_numbers = int(table.rows[faces.rows[-1]] - table.rows[faces.rows[0]])
    if face_numbers > len(faces.polygons.sizes) + len(faces.polygons.corners):
        return FaceColors(table, faces, mesh.face_ids)
    if "colour" in names:
        return MappedVertexColors()
    return Details()
