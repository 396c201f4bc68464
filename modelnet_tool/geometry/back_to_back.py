"""Where two faces lie back to back, move a point to the one that its normal belongs to."""

import numpy as np

from modelnet_tool.geometry.distinct import first_equal, hash_of_row
from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.random import bits
from modelnet_tool.geometry.surface import Samples, cross
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.mesh import Mesh


def on_facing_side(mesh: Mesh, samples: Samples, normals: Array) -> Samples:
    """The same points, each on a face whose front faces its (n, 3) normal, if there is such a face.

    Two faces are back to back if their corners have the same positions, in opposite orders.
    """
    vertices, triangles, factor = mesh.vertices, mesh.triangles, frame(mesh.vertices)[1]
    behind = np.empty(len(normals), np.bool_)
    _are_behind(
        vertices, triangles, factor, samples.triangle_ids, plain(normals, np.float32), behind
    )
    rows = np.flatnonzero(behind)
    if not len(rows):
        return samples

    faces = samples.triangle_ids[rows]
    opposite = _opposites(mesh, mesh.face_ids[faces] if mesh.polygons else faces)
    found = opposite >= 0
    rows, first = rows[found], opposite[found]
    end = first + 1
    if mesh.polygons:
        first, end = np.searchsorted(mesh.face_ids, [first, end])
    moved = Samples(samples.points, samples.triangle_ids.copy(), samples.barycentric.copy())
    _move(vertices, triangles, factor, rows, first, end, *moved)
    return moved


def has_two_sides(mesh: Mesh) -> bool:
    """Whether any two faces lie back to back. If not, a point's colour needs no outward normal."""
    return bool((_opposites(mesh, slice(None)) >= 0).any())


def _opposites(mesh: Mesh, faces: Array | slice) -> Array:
    """For each of some faces, the first that lies back to back with it, or -1."""
    count = mesh.face_count
    sizes, corners = mesh.polygons or (np.full(count, 3, np.int32), mesh.triangles.ravel())
    forward, backward = np.empty((2, count))
    # Adding 0 turns -0 into 0, so that equal numbers have equal bits.
    words = (mesh.vertices + 0.0).view(np.int64)
    _hash_outlines(words, np.empty(len(words), np.int64), sizes, corners, forward, backward)
    first = first_equal(np.concatenate([forward, backward[faces]])[:, None])[count:]
    # A face that has collapsed to a line is its own opposite.
    return np.where((first < count) & (forward[faces] != backward[faces]), first, -1)


@kernel
def _are_behind(
    vertices: Array, triangles: Array, factor: float, ids: Array, normals: Array, behind: Array
) -> None:
    for i in range(len(ids)):
        t = ids[i]
        x, y, z = cross(vertices, triangles[t, 0], triangles[t, 1], triangles[t, 2], factor)
        behind[i] = x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2] < 0


@kernel
def _hash_outlines(
    words: Array, hashes: Array, sizes: Array, corners: Array, forward: Array, backward: Array
) -> None:
    """A sum over each face's directed edges, which doesn't depend on the corner it starts at."""
    for v in range(len(words)):
        hashes[v] = hash_of_row(words, v)
    at = 0
    for face in range(len(sizes)):
        along = against = unsigned(0)
        for k in range(sizes[face]):
            a, b = hashes[corners[at + (k or sizes[face]) - 1]], hashes[corners[at + k]]
            along, against = along + bits(a, b), against + bits(b, a)
        forward[face], backward[face] = signed(along) >> 11, signed(against) >> 11
        at += sizes[face]


@helper
def _from(vertices: Array, a: int, place: Array, factor: float) -> tuple[float, float, float]:
    x, y, z = place[0] - vertices[a, 0], place[1] - vertices[a, 1], place[2] - vertices[a, 2]
    return x * factor, y * factor, z * factor


@helper
def _volume(u: tuple, v: tuple, w: tuple) -> float:
    x, y, z = u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
    return x * w[0] + y * w[1] + z * w[2]


@kernel
def _move(
    vertices: Array,
    triangles: Array,
    factor: float,
    rows: Array,
    first: Array,
    end: Array,
    points: Array,
    triangle_ids: Array,
    barycentric: Array,
) -> None:
    """Put each row's point on that of the triangles `first` to `end` which it is deepest in."""
    for k in range(len(rows)):
        i, deepest = rows[k], -np.inf
        for t in range(first[k], end[k]):
            a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            ab, ac = (
                _from(vertices, a, vertices[b], factor),
                _from(vertices, a, vertices[c], factor),
            )
            ap, normal = _from(vertices, a, points[i], factor), cross(vertices, a, b, c, factor)
            whole = _volume(ab, ac, normal)
            u, v = _volume(ap, ac, normal) / whole, _volume(ab, ap, normal) / whole
            depth = min(u, v, 1 - u - v)
            if whole > 0 and depth > deepest:
                deepest, triangle_ids[i], barycentric[i, 0], barycentric[i, 1] = depth, t, u, v
