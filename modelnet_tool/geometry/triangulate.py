"""Cut polygons into triangles that cover them exactly.

A set of triangles with a simple polygon's outline covers it exactly if none of them is turned
over. So the fan from the first corner serves unless one of its triangles is; those polygons have
their ears clipped instead.
"""

import math

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.surface import cross
from modelnet_tool.kernels.compiled import helper, kernel, signed
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh, Polygons

# Ear clipping takes time in the square of the corners.
MAX_CONCAVE_CORNERS = 20_000
# A face that crosses itself has no clear inside. Modellers leave a few tiny ones, which pass
# while the area in doubt is under this share of the whole: a fifth of a point in 2048.
_TOLERATED = 1e-4


class BadFace(DataError):
    """The face with the index `face` can't be triangulated; a reader knows its line."""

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
    return Mesh(vertices, corners.take(_cut(vertices, polygons)), face_ids).updated(
        polygons=polygons
    )


def corner_places(mesh: Mesh) -> Array:
    """(t, 3) int32: where each corner of each triangle stands among the corners of all faces.

    The mesh is as `triangulate` gave it.
    """
    if mesh.polygons is None:
        return np.arange(mesh.triangles.size, dtype=np.int32).reshape(-1, 3)
    return _cut(mesh.vertices, mesh.polygons)


def _cut(vertices: Array, polygons: Polygons) -> Array:
    """(t, 3) int32 triangles, as places in `polygons.corners`."""
    sizes, corners = polygons
    triangles = np.empty((np.maximum(sizes - 2, 0).sum(), 3), np.int32)
    normals, doubt = np.empty((len(sizes), 3)), np.zeros(len(sizes))
    factor = frame(vertices)[1]
    area = _fan(vertices, sizes, corners, factor, triangles, normals, doubt)
    if doubt.any():
        most = sizes * (doubt > 0)
        if most.max() > MAX_CONCAVE_CORNERS:
            limit = f"over the limit of {MAX_CONCAVE_CORNERS:,}"
            raise _bad_face(most, f"a concave face has {most.max():,} corners, {limit}")
        flat, links = np.empty((most.max(), 2)), np.empty((4, most.max()), np.int64)
        _clip_ears(vertices, sizes, corners, factor, normals, flat, links, triangles, doubt)
        if doubt.sum() > _TOLERATED * area:
            raise _bad_face(doubt, "a face crosses itself, so it has no clear inside")
    return triangles


def _bad_face(badness: Array, cause: str) -> BadFace:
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
    """Fan out every face, mark in `doubt` those that it doesn't suit, and return twice the area."""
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
            triangles[out, 0], triangles[out, 1], triangles[out, 2] = at, k, k + 1
            out += 1
            x, y, z = cross(vertices, a, b, c, factor)
            if square == 0 and x * x + y * y + z * z > 0:
                # Equal lobes cancel, as in a bow tie; one of them gives the plane.
                nx, ny, nz, square = x, y, z, x * x + y * y + z * z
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
        p = links[2, k]
        if links[3, p] or _turn(flat, c, a, p) < -slack:
            continue
        ab, bc, ca = _turn(flat, a, b, p), _turn(flat, b, c, p), _turn(flat, c, a, p)
        # A point on two of the sides is a corner, as where a slit leads to a hole.
        if ab >= -slack and bc >= -slack and (ab <= slack) + (bc <= slack) + (ca <= slack) < 2:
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
    """Redo the faces in doubt, and leave in `doubt` twice the area that is still turned over.

    The rows of `links` are each corner's predecessor and successor, the list of corners that
    are dents, and whether each corner is gone.
    """
    at = out = 0
    for face in range(len(sizes)):
        size = signed(sizes[face])
        if doubt[face]:
            doubt[face] = 0
            up = 0
            for k in range(1, 3):
                up = k if abs(normals[face, k]) > abs(normals[face, up]) else up
            u, v = (up + 1) % 3, (up + 2) % 3
            if normals[face, up] < 0:
                u, v = v, u
            slack = 1e-14 * abs(normals[face, up])
            for k in range(size):
                flat[k, 0] = (vertices[corners[at + k], u] - vertices[corners[at], u]) * factor
                flat[k, 1] = (vertices[corners[at + k], v] - vertices[corners[at], v]) * factor
                links[0, k], links[1, k], links[3, k] = (k + size - 1) % size, (k + 1) % size, 0
            dents = 0
            for k in range(size):
                links[2, dents] = k
                dents += _turn(flat, links[0, k], k, links[1, k]) <= slack

            b, left, tried, stuck = 0, size, 0, False
            while left > 2:
                a, c = links[0, b], links[1, b]
                turn = _turn(flat, a, b, c)
                # A whole round without an ear means that the outline crosses itself.
                stuck |= tried > left
                clip = stuck or left == 3 or abs(turn) <= slack
                if clip or (turn > 0 and _is_ear(flat, links, dents, a, b, c, slack)):
                    for k, corner in ((0, a), (1, b), (2, c)):
                        triangles[out + size - left, k] = at + corner
                    doubt[face] -= turn if turn < -slack else 0.0
                    links[1, a], links[0, c], links[3, b] = c, a, 1
                    b, left, tried = a, left - 1, 0
                else:
                    b, tried = c, tried + 1
        at += size
        out += size - 2 if size > 2 else 0
