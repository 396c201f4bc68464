"""What the readers of OFF, OBJ and PLY share: faces to a mesh, and values to its corners."""

from collections.abc import Callable
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.columns import unit_colors
from modelnet_tool.geometry.triangulate import BadFace, triangulate
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import CornerValues
from modelnet_tool.model.mesh import Mesh, Polygons

# Makes the error for the vertex or face with an index, on its line if it has one.
Blame = Callable[[int, str], DataError]


def build_mesh(vertices: Array, polygons: Polygons, on_vertex: Blame, on_face: Blame) -> Mesh:
    """The mesh of (v, 3) float64 vertices and faces whose corners are all in range.

    A vertex that is not finite and that no face uses, as a scanner leaves, is moved onto the mesh.
    """
    if len(polygons.corners) and not np.isfinite(vertices).all():
        finite = np.asarray(np.isfinite(vertices).all(axis=1))
        if len(used := polygons.corners[~finite[polygons.corners]]):
            vertex = int(used.min())
            message = f"a face uses the vertex {vertices[vertex].tolist()}, which is not finite"
            raise on_vertex(vertex, f"{message}; mend it, or export the shape again")
        vertices[~finite] = vertices[polygons.corners[0]]
    try:
        return triangulate(vertices, polygons)
    except BadFace as error:
        raise on_face(error.face, error.message) from None


def corner_values(values: Array, corners: Array) -> CornerValues | None:
    """(n, k) values and their (t, 3) rows, with -1 for each triangle that lacks a finite one."""
    # The row -1 is the one that is added here.
    finite = np.append(np.isfinite(values).all(axis=1), False)
    usable = finite[corners[:, 0]] & finite[corners[:, 1]] & finite[corners[:, 2]]
    if not usable.any():
        return None
    corners = corners.astype(np.int32)
    corners[~usable] = -1
    return CornerValues(np.where(finite[:-1, None], values, 0), corners)


def vertex_colors(colors: Array, triangles: Array, dtype: Any = None) -> CornerValues | None:
    """From (v, 3) colours as a file has them, which are NaN where it has none."""
    return corner_values(unit_colors(colors, dtype), triangles)


def face_colors(colors: Array, face_ids: Array, dtype: Any = None) -> CornerValues | None:
    """From (f, 3) colours as a file has them, and the (t,) face of each triangle."""
    return vertex_colors(colors, face_ids[:, None].repeat(3, axis=1), dtype)


def texture_coordinates(uvs: Array, corners: Array) -> CornerValues | None:
    """From (n, 2) coordinates whose v runs up the image, as in OBJ and PLY, and (t, 3) rows."""
    return corner_values(np.column_stack([uvs[:, 0], 1 - uvs[:, 1]]), corners)
