"""What the readers of meshes share: building a mesh from faces, and giving its corners values."""

from collections.abc import Callable

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.triangulate import BadFace, triangulate
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import CornerValues, Paint
from modelnet_tool.model.mesh import Mesh, Polygons
from modelnet_tool.model.notes import Note

# Takes the index of a vertex or face and a message, and makes an error that names its line, if any.
Blame = Callable[[int, Text], DataError]
# Faces with a vertex that is not finite are left out if they are fewer than one in this many.
_FACES_FOR_EACH_LOST = 1000


class NotFiniteError(DataError):
    """Too many faces use vertices that are not finite. `vertex` is the index of the first."""

    vertex = 0


def build_mesh(vertices: Array, polygons: Polygons, on_vertex: Blame, on_face: Blame) -> Mesh:
    """The mesh of (v, 3) float64 vertices and faces whose corners are all in range.

    on_vertex, on_face: make the errors for a vertex that is not finite, and for a tangled face.
    """
    dropped = 0
    try:
        if not _are_finite(vertices):
            vertices, polygons, dropped = _drop_non_finite_polygons(vertices, polygons)
        mesh = triangulate(vertices, polygons)
    except NotFiniteError as error:
        raise on_vertex(error.vertex, error.reason) from None
    except BadFace as error:
        raise on_face(error.face, error.reason) from None
    if dropped:
        mesh.notes = {Note.NOT_FINITE_FACES: dropped}
    return mesh


def drop_non_finite(vertices: Array, triangles: Array) -> tuple[Array, Array, int]:
    """Leave out the (t, 3) triangles that use one of the (v, 3) vertices that is not finite.

    Gives finite vertices, the triangles, and how many were left out. A triangle is left out by
    collapsing it to a point, so that the others keep their indices. Raises NotFiniteError if 0.1%
    or more would be left out.
    """
    if _are_finite(vertices):
        return vertices, triangles, 0
    polygons = Polygons(np.full(len(triangles), 3, np.int32), triangles.ravel())
    vertices, polygons, dropped = _drop_non_finite_polygons(vertices, polygons)
    return vertices, polygons.corners.reshape(-1, 3), dropped


def _are_finite(vertices: Array) -> bool:
    # Counting takes less time than `all`, which matters for a small file.
    return np.count_nonzero(np.isfinite(vertices)) == vertices.size


def _drop_non_finite_polygons(vertices: Array, polygons: Polygons) -> tuple[Array, Polygons, int]:
    """As `drop_non_finite`, for faces with any number of corners."""
    sizes, corners = polygons
    if not len(corners):
        return vertices, polygons, 0
    is_finite = np.asarray(np.isfinite(vertices).all(axis=1))
    is_bad_corner = ~is_finite[corners]
    face_of_corner = np.arange(len(sizes)).repeat(sizes)
    is_lost = np.zeros(len(sizes), bool)
    is_lost[face_of_corner[is_bad_corner]] = True
    dropped = int(is_lost.sum())
    if dropped * _FACES_FOR_EACH_LOST >= len(sizes) or is_bad_corner.all():
        vertex = int(corners[is_bad_corner].min())
        error = NotFiniteError(
            f"a face uses the vertex {vertices[vertex].tolist()}, which is not finite. "
            f"{dropped:,} of {len(sizes):,} faces use such vertices, too many to leave out; "
            "mend them, or export the shape again"
        )
        error.vertex = vertex
        raise error

    # Bad vertices move onto a good one, so that they are finite and don't widen the bounding box.
    good_vertex = corners[is_bad_corner.argmin()]
    vertices = np.where(is_finite[:, None], vertices, vertices[good_vertex])
    corners = np.where(is_lost[face_of_corner], good_vertex, corners)
    return vertices, Polygons(sizes, corners), dropped


def strip_triangles(corners: Array, fan: bool = False) -> Array:
    """The (n - 2, 3) triangles of a strip or a fan of (n,) corners, all wound alike."""
    triangles = np.stack([corners[:-2], corners[1:-1], corners[2:]], axis=1)
    if fan:
        triangles[:, 0] = corners[:1]
    else:
        # Every other triangle of a strip is listed the other way round.
        triangles[1::2] = triangles[1::2, [0, 2, 1]]
    return triangles


def bad_index(index: float, vertex_count: int, first: int = 0) -> str:
    """The message for a face's index that names no vertex, in a format that counts from `first`."""
    last = first + vertex_count - 1
    return (
        f"face uses vertex {index:.15g}, but there are only {vertex_count} ({first} to {last}); "
        "mend the index"
    )


def face_sizes(mesh: Mesh) -> Array:
    """(f,) int32: the number of corners of each face in the mesh's file."""
    if mesh.polygons:
        return mesh.polygons.sizes
    return np.full(len(mesh.triangles), 3, np.int32)


def corners_of_faces(face_ids: Array) -> Array:
    """Each of the (t,) face ids three times, as (t, 3), so that corners take their face's value."""
    return face_ids[:, None].repeat(3, axis=1)


def corner_values(values: Array, corners: Array) -> CornerValues | None:
    """CornerValues from (n, k) values and the (t, 3) row of each corner of each triangle.

    A triangle gets -1 unless all its corners have finite values. Gives None if no triangle has.
    """
    # The entry that is added here is for the row -1.
    is_finite = np.append(np.isfinite(values).all(axis=1), False)
    is_usable = is_finite[corners[:, 0]] & is_finite[corners[:, 1]] & is_finite[corners[:, 2]]
    if not is_usable.any():
        return None
    corners = corners.astype(np.int32)
    corners[~is_usable] = -1
    return CornerValues(np.where(is_finite[:-1, None], values, 0), corners)


def paint_of_colors(given: Array, colors: Array, corners: Array) -> Paint | None:
    """The paint of a mesh whose vertices or faces have colours, or None if none has one.

    given: (n, 3), as the file has them, and NaN where it has none.
    colors: the same in 0 to 1, and NaN also where they are out of range.
    corners: (t, 3), the row for each corner of each triangle.
    """
    paint = Paint(colors=corner_values(colors, corners))
    if (np.isfinite(given) & np.isnan(colors)).any():
        paint.unreadable = ("values out of range",)
    return paint if paint.colors or paint.unreadable else None


def texture_coordinates(uvs: Array, corners: Array) -> CornerValues | None:
    """As `corner_values`, for (n, 2) uvs whose v runs up the image, as in OBJ and PLY.

    In the result, v runs down.
    """
    return corner_values(np.column_stack([uvs[:, 0], 1 - uvs[:, 1]]), corners)
