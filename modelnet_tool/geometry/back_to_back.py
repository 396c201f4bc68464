"""Faces that lie back to back: their corners have the same positions, in opposite orders.

Such a pair is one sheet with two sides, each of which may have its own colour.
"""

import numpy as np

from modelnet_tool.geometry import vectors
from modelnet_tool.geometry.distinct import face_keys, first_equal
from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.surface import Samples, Surface, cross
from modelnet_tool.geometry.vectors import dot, minus, row, times
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.mesh import Mesh, Polygons


def on_facing_side(mesh: Mesh, samples: Samples, normals: Array) -> Samples:
    """The same points, each assigned to the side of its sheet that its (n, 3) normal points to.

    If a normal points to the back of the point's face, and another face lies back to back with that
    one, the point gets a triangle of the other face. No position changes.
    """
    _, factor = frame(mesh.vertices)
    normals = plain(normals, np.float32)
    is_behind = np.empty(len(normals), np.bool_)
    _are_behind(mesh.vertices, mesh.triangles, factor, samples.triangle_ids, normals, is_behind)
    rows = np.flatnonzero(is_behind)
    if not len(rows):
        return samples

    faces = samples.triangle_ids[rows]
    if mesh.polygons:
        faces = mesh.face_ids[faces]
    opposites = _opposites(mesh, faces)
    rows = rows[opposites >= 0]
    opposites = opposites[opposites >= 0]

    # Each opposite face's range of triangles.
    starts = opposites
    ends = opposites + 1
    if mesh.polygons:
        starts, ends = np.searchsorted(mesh.face_ids, [starts, ends])
    moved = Samples(samples.points, samples.triangle_ids.copy(), samples.barycentric.copy())
    _move(mesh.vertices, mesh.triangles, factor, rows, starts, ends, *moved)
    return moved


def has_two_sides(mesh: Mesh) -> bool:
    """Whether any two faces lie back to back. If not, a point's colour needs no outward normal."""
    return bool((_opposites(mesh, slice(None)) >= 0).any())


def repeated_faces(mesh: Mesh, surface: Surface) -> tuple[int, int]:
    """How many faces repeat an earlier face, and how many others lie back to back with one.

    Faces are those of the file, before polygons were cut. Those with no area don't count.
    """
    has_area = surface.areas > 0
    if mesh.polygons:
        has_area = np.bincount(mesh.face_ids, surface.areas, mesh.face_count) > 0
    forward, backward = face_keys(mesh.vertices, _faces_of(mesh))
    keys = np.concatenate([forward[has_area], backward[has_area]])
    first_same, first_opposite = np.split(first_equal(keys[:, None]), 2)
    is_new = first_same == np.arange(len(first_same))
    is_back_to_back = is_new & (first_opposite < first_same)
    return int((~is_new).sum()), int(is_back_to_back.sum())


def _faces_of(mesh: Mesh) -> Polygons:
    if mesh.polygons:
        return mesh.polygons
    return Polygons(np.full(len(mesh.triangles), 3, np.int32), mesh.triangles.ravel())


def _opposites(mesh: Mesh, faces: Array | slice) -> Array:
    """For each of these faces, the index of the first that lies back to back with it, or -1."""
    forward, backward = face_keys(mesh.vertices, _faces_of(mesh))
    keys = np.concatenate([forward, backward[faces]])
    firsts = first_equal(keys[:, None])[len(forward) :]
    is_found = firsts < len(forward)
    # A face that has collapsed to a line is its own opposite.
    is_collapsed = forward[faces] == backward[faces]
    return np.where(is_found & ~is_collapsed, firsts, -1)


@kernel
def _are_behind(
    vertices: Array, triangles: Array, factor: float, ids: Array, normals: Array, behind: Array
) -> None:
    """Mark the normals that point to the back of their triangles."""
    for i in range(len(ids)):
        a, b, c = row(triangles, ids[i])
        behind[i] = dot(cross(vertices, a, b, c, factor), row(normals, i)) < 0


@kernel
def _move(
    vertices: Array,
    triangles: Array,
    factor: float,
    rows: Array,
    starts: Array,
    ends: Array,
    points: Array,
    triangle_ids: Array,
    barycentric: Array,
) -> None:
    """Give the point `rows[k]` a triangle from `starts[k]` up to `ends[k]`, and its weights there.

    It gets the triangle that it lies farthest inside, by its least barycentric weight.
    """
    for k in range(len(rows)):
        i = rows[k]
        deepest = -np.inf
        for t in range(starts[k], ends[k]):
            a = row(vertices, triangles[t, 0])
            ab = times(minus(row(vertices, triangles[t, 1]), a), factor)
            ac = times(minus(row(vertices, triangles[t, 2]), a), factor)
            ap = times(minus(row(points, i), a), factor)
            normal = vectors.cross(ab, ac)
            whole = dot(normal, normal)
            u = dot(vectors.cross(ap, ac), normal) / whole
            v = dot(vectors.cross(ab, ap), normal) / whole
            depth = min(u, v, 1 - u - v)
            if whole > 0 and depth > deepest:
                deepest = depth
                triangle_ids[i] = t
                barycentric[i, 0], barycentric[i, 1] = u, v
