"""Cut polygons into triangles that cover them exactly.

A set of triangles with a simple polygon's outline covers it exactly if none of them is turned
over. So a polygon is cut as a fan from its first corner, unless that turns a triangle over. Then it
is cut by ear clipping: an *ear* is a corner whose triangle lies wholly inside, and can be cut off.
"""

import math

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.surface import cross
from modelnet_tool.kernels.compiled import helper, kernel, signed
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh, Polygons

# The time for ear clipping grows with the square of the number of corners.
MAX_CONCAVE_CORNERS = 20_000
# A face that crosses itself has no clear inside. Modellers leave a few tiny ones, which pass
# while the area in doubt is under this share of the whole: a fifth of a point in 2048.
_TOLERATED = 1e-4
# The rows of `links`, while a face's ears are clipped: each corner's neighbours on the outline, a
# list of the corners that are dents (not convex), and whether each corner is clipped off.
_BEFORE, _AFTER, _DENTS, _IS_GONE = range(4)


class BadFace(DataError):
    """The face with the index `face` can't be triangulated. The file's reader adds its line."""

    face = 0


def triangulate(vertices: Array, polygons: Polygons) -> Mesh:
    """The mesh of (v, 3) finite float64 vertices and faces whose corners are all in range."""
    sizes, corners = polygons
    if len(corners) == 3 * len(sizes) and not np.count_nonzero(sizes != 3):
        face_ids = np.arange(len(sizes), dtype=np.int32)
        return Mesh.unchecked(vertices, corners.reshape(-1, 3), face_ids)
    face_ids = np.arange(len(sizes), dtype=np.int32).repeat(np.maximum(sizes - 2, 0))
    if not len(face_ids):
        raise DataError("the mesh has no surface area: no face has three corners")
    triangles = corners.take(_cut(vertices, polygons))
    return Mesh(vertices, triangles, face_ids).updated(polygons=polygons)


def corner_places(mesh: Mesh) -> Array:
    """(t, 3) int32: each triangle's corners, as indices into the list of all faces' corners.

    They find values that a file stores for each corner, such as texture coordinates. The mesh must
    be as `triangulate` gave it.
    """
    if mesh.polygons is None:
        return np.arange(mesh.triangles.size, dtype=np.int32).reshape(-1, 3)
    return _cut(mesh.vertices, mesh.polygons)


def _cut(vertices: Array, polygons: Polygons) -> Array:
    """(t, 3) int32 triangles, as indices into `polygons.corners`."""
    sizes, corners = polygons
    triangles = np.empty((np.maximum(sizes - 2, 0).sum(), 3), np.int32)
    normals = np.empty((len(sizes), 3))
    doubt = np.zeros(len(sizes))
    _, factor = frame(vertices)
    area = _fan(vertices, sizes, corners, factor, triangles, normals, doubt)
    if not doubt.any():
        return triangles

    concave_sizes = np.where(doubt > 0, sizes, 0)
    most = concave_sizes.max()
    if most > MAX_CONCAVE_CORNERS:
        limit = f"over the limit of {MAX_CONCAVE_CORNERS:,}"
        raise _bad_face(concave_sizes, f"a concave face has {most:,} corners, {limit}")
    flat = np.empty((most, 2))
    links = np.empty((4, most), np.int64)
    _clip_ears(vertices, sizes, corners, factor, normals, flat, links, triangles, doubt)
    if doubt.sum() > _TOLERATED * area:
        raise _bad_face(doubt, "a face crosses itself, so it has no clear inside")
    return triangles


def _bad_face(badness: Array, cause: str) -> BadFace:
    """The error for the face with the greatest of (f,) values."""
    error = BadFace(f"{cause}; triangulate it in a mesh editor")
    error.face = int(badness.argmax())
    return error


@kernel
def _fan(
    vertices: Array,
    sizes: Array,
    corners: Array,
    factor: float,
    triangles: Array,
    normals: Array,
    doubt: Array,
) -> float:
    """Cut every face as a fan, fill in its normal, and return twice the total area.

    `doubt` is set to 1 for each face whose fan has a triangle that is turned over.
    """
    at = out = 0
    total = 0.0
    for face in range(len(sizes)):
        nx = ny = nz = 0.0
        for k in range(at + 1, at + sizes[face] - 1):
            x, y, z = cross(vertices, corners[at], corners[k], corners[k + 1], factor)
            nx, ny, nz = nx + x, ny + y, nz + z
        square = nx * nx + ny * ny + nz * nz
        total += math.sqrt(square)
        for k in range(at + 1, at + sizes[face] - 1):
            a, b, c = corners[at], corners[k], corners[k + 1]
            triangles[out, 0] = at
            triangles[out, 1] = k
            triangles[out, 2] = k + 1
            out += 1
            x, y, z = cross(vertices, a, b, c, factor)
            if square == 0 and x * x + y * y + z * z > 0:
                # Equal lobes cancel, as in a bow tie; one of them gives the plane.
                nx, ny, nz = x, y, z
                square = x * x + y * y + z * z
            if x * nx + y * ny + z * nz < -1e-12 * square:
                doubt[face] = 1
        normals[face, 0], normals[face, 1], normals[face, 2] = nx, ny, nz
        at += sizes[face]
    return total


@helper
def _turn(flat: Array, a: int, b: int, c: int) -> float:
    """Twice the area of a triangle in the plane; negative if it runs clockwise."""
    ux, uy = flat[b, 0] - flat[a, 0], flat[b, 1] - flat[a, 1]
    return ux * (flat[c, 1] - flat[a, 1]) - uy * (flat[c, 0] - flat[a, 0])


@helper
def _is_ear(flat: Array, links: Array, dents: int, a: int, b: int, c: int, slack: float) -> bool:
    """Whether the triangle a, b, c holds no dent that is still on the outline."""
    for k in range(dents):
        p = links[_DENTS, k]
        if links[_IS_GONE, p] or _turn(flat, c, a, p) < -slack:
            continue
        ab, bc, ca = _turn(flat, a, b, p), _turn(flat, b, c, p), _turn(flat, c, a, p)
        # A point on two of the sides is a corner, as where a slit leads to a hole.
        sides_touched = (ab <= slack) + (bc <= slack) + (ca <= slack)
        if ab >= -slack and bc >= -slack and sides_touched < 2:
            return False
    return True


@kernel
def _clip_ears(
    vertices: Array,
    sizes: Array,
    corners: Array,
    factor: float,
    normals: Array,
    flat: Array,
    links: Array,
    triangles: Array,
    doubt: Array,
) -> None:
    """Redo the faces in doubt, and leave in `doubt` twice the area that is still turned over."""
    at = out = 0
    for face in range(len(sizes)):
        size = signed(sizes[face])
        if doubt[face]:
            slack = _flatten(vertices, corners[at : at + size], normals[face], factor, flat)
            doubt[face] = _clip_face(flat, size, slack, links, at, triangles[out:])
        at += size
        out += max(size - 2, 0)


@helper
def _flatten(vertices: Array, corners: Array, normal: Array, factor: float, flat: Array) -> float:
    """Project a face into `flat`, counterclockwise, along the axis that is nearest its normal.

    Gives the slack: a `_turn` that is smaller than this counts as 0.
    """
    up = 0
    for axis in range(1, 3):
        if abs(normal[axis]) > abs(normal[up]):
            up = axis
    u, v = (up + 1) % 3, (up + 2) % 3
    if normal[up] < 0:
        u, v = v, u
    for k in range(len(corners)):
        flat[k, 0] = (vertices[corners[k], u] - vertices[corners[0], u]) * factor
        flat[k, 1] = (vertices[corners[k], v] - vertices[corners[0], v]) * factor
    return 1e-14 * abs(normal[up])


@helper
def _clip_face(
    flat: Array, size: int, slack: float, links: Array, first_corner: int, triangles: Array
) -> float:
    """Write the triangles of one flat face, and give twice the area of those turned over."""
    for k in range(size):
        links[_BEFORE, k] = (k + size - 1) % size
        links[_AFTER, k] = (k + 1) % size
        links[_IS_GONE, k] = 0
    dents = 0
    for k in range(size):
        if _turn(flat, links[_BEFORE, k], k, links[_AFTER, k]) <= slack:
            links[_DENTS, dents] = k
            dents += 1

    turned_over = 0.0
    b = 0
    left = size
    tried = 0
    is_stuck = False
    while left > 2:
        a, c = links[_BEFORE, b], links[_AFTER, b]
        turn = _turn(flat, a, b, c)
        # A whole round without an ear means that the outline crosses itself.
        is_stuck |= tried > left
        clip_anyway = is_stuck or left == 3 or abs(turn) <= slack
        if clip_anyway or (turn > 0 and _is_ear(flat, links, dents, a, b, c, slack)):
            triangles[size - left, 0] = first_corner + a
            triangles[size - left, 1] = first_corner + b
            triangles[size - left, 2] = first_corner + c
            if turn < -slack:
                turned_over -= turn
            links[_AFTER, a] = c
            links[_BEFORE, c] = a
            links[_IS_GONE, b] = 1
            b = a
            left -= 1
            tried = 0
        else:
            b = c
            tried += 1
    return turned_over
