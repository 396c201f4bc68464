"""Tell whether two meshes are one shape, up to a shift, a scale and a swap of axes.

Both are first centred on their boxes and scaled to a diagonal of 1. A short signature rules out
nearly every pair, and the rest are settled by the distance from each surface to the other.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from modelnet_tool.geometry.distinct import first_equal, hash_of_row
from modelnet_tool.geometry.frame import bounds
from modelnet_tool.geometry.proximity import TriangleTree, distances_to_surface
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import kernel, signed
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

# Twins lie within 0.001 of each other, and fitting them by their boxes can more than double that.
# With the finest pieces' slack this is 0.0025, so two twins of one mesh are within 0.005.
_NEAR = 0.0024
# Large pieces are tried first, since they show most differences at little cost.
_FINENESS = (1.0, 0.00015)
# The side of a cell whose diagonal is just under _NEAR.
_CELL = _NEAR / 1.74
# No number of a signature moves by more between meshes that are that near.
_SIGNATURE_SLACK = 0.003

_GRID = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
_TURNS = [
    (list(order), np.array(signs))
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
# Where each number of a signature goes when its mesh is turned.
_PLACES = np.array([(_GRID[:, order] * signs + 1) @ (9, 3, 1) for order, signs in _TURNS])
_RINGS = [np.flatnonzero(np.abs(_GRID).sum(axis=1) == ring) for ring in range(4)]


def _fitted(mesh: Mesh) -> tuple[Array, Array, Array]:
    """The (v, 3) fitted vertices, the (t, 3) triangles that have an area, and the box's sides."""
    surface = Surface(mesh)
    low, high = bounds(surface.used_vertices()) / 2
    diagonal = 2 * np.hypot.reduce(high - low)
    solid = mesh.triangles.compress(surface.areas > 0, axis=0)
    return (mesh.vertices - (low + high)) / diagonal, solid, 2 * (high - low) / diagonal


def signature(mesh: Mesh) -> Array:
    """(2, 27) float32, which doesn't depend on how the surface is cut into triangles.

    For each point of a 3 x 3 x 3 grid: how far the mesh reaches in that direction, and how far it
    is from that point when the grid is set within its box.
    """
    vertices, triangles, sides = _fitted(mesh)
    reach, used = np.full(27, -np.inf), np.zeros(len(vertices), np.bool_)
    used[triangles] = True
    _reach(vertices, used, _DIRECTIONS, reach)
    distances = distances_to_surface(_GRID * sides * 0.3, vertices, triangles)
    return np.array([reach, distances], np.float32)


_DIRECTIONS = np.ascontiguousarray((_GRID / np.linalg.norm(_GRID, axis=1)[:, None].clip(1)).T)


def turns_between(one: Array, other: Array) -> list[int]:
    """The turns that bring one signature near the other, the likeliest first."""
    misfit = np.abs(other[:, _PLACES] - one[:, None]).max(axis=(0, 2))
    return [
        turn for turn in misfit.argsort(kind="stable").tolist() if misfit[turn] <= _SIGNATURE_SLACK
    ]


def are_twins(one: Mesh, other: Mesh, turns: list[int]) -> bool:
    """Whether one of the turns lays the first mesh on the other."""
    (vertices, triangles, _), (others, other_triangles, _) = _fitted(one), _fitted(other)
    other_keys, tries = _cell_keys(others, other_triangles), []
    for order, signs in map(_TURNS.__getitem__, turns):
        turned = np.ascontiguousarray(vertices[:, order] * signs)
        rest = _unmatched(_cell_keys(turned, triangles), other_keys)
        if not (size := len(rest[0]) + len(rest[1])):
            return True
        tries.append((size, order, signs, rest))
    corners = vertices.take(triangles, axis=0), others.take(other_triangles, axis=0)
    trees = TriangleTree(corners[1]), TriangleTree(corners[0])
    # A triangle that strays under one turn most likely strays under the next, so it goes first.
    suspects: list[tuple[int, Array, float]] = []
    for _, order, signs, rest in sorted(tries, key=lambda each: each[0]):
        checks = [(side, rest[side], fineness) for fineness in _FINENESS for side in (0, 1)]
        for side, rows, fineness in suspects + checks:
            own = corners[side].take(rows, axis=0)
            own = (own * signs)[..., np.argsort(order)] if side else own[..., order] * signs
            if (stray := trees[side].find_stray(own, _NEAR, fineness)) >= 0:
                suspects = [(side, rows[stray : stray + 1], _FINENESS[-1])]
                break
        else:
            return True
    return False


def _cell_keys(vertices: Array, triangles: Array) -> Array:
    """(t,) float64 hashes of the cells that each triangle's corners lie in, in any order."""
    # Many vertices lie at 0, which must not be a cell's border.
    cells, keys = np.floor(vertices / _CELL + 0.5).view(np.int64), np.empty(len(triangles))
    _hash_cells(cells, triangles, np.empty(len(vertices), np.uint64), keys)
    return keys


def _unmatched(one: Array, other: Array) -> tuple[Array, Array]:
    """The places in each of two arrays of the keys that the other lacks.

    Most of a copy's triangles have their corners in the same cells as one of the original's. They
    are near it all over, so only the rest have to be measured.
    """
    firsts = first_equal(np.concatenate([one, other])[:, None])
    own, theirs, shared = firsts[: len(one)], firsts[len(one) :], np.zeros(len(firsts), np.bool_)
    shared[theirs] = True
    return np.flatnonzero(~shared[own]), np.flatnonzero(theirs >= len(one))


def likely_pairs(signatures: Array) -> Iterator[tuple[int, int]]:
    """Among (n, 2, 27) signatures, pairs of a leader and another that may be its twin.

    No two leaders are near each other, and all others are near one. So many copies of one mesh
    make as many pairs, and not their square.
    """
    # Sorted within each ring of the grid, a signature is the same however its mesh is turned.
    keys = np.hstack([np.sort(signatures[:, k, ring], axis=1) for k in (0, 1) for ring in _RINGS])
    keys = keys[:, np.argsort(-keys.std(axis=0), kind="stable")]
    order = keys[:, 0].argsort(kind="stable")
    keys = np.ascontiguousarray(keys[order])
    leaders, near = np.empty((2, len(keys)), np.int64)
    leading, count, followers = np.empty_like(keys), 0, []
    for row, key in enumerate(keys):
        if _near_rows(leading, count, key, near):
            followers.append(row)
        else:
            leaders[count], leading[count], count = order[row], key, count + 1
    for row in followers:
        found = near[: _near_rows(leading, count, keys[row], near)]
        yield from ((leader, int(order[row])) for leader in leaders[found].tolist())


@kernel
def _hash_cells(cells: Array, triangles: Array, hashes: Array, keys: Array) -> None:
    for v in range(len(cells)):
        hashes[v] = hash_of_row(cells, v)
    for t in range(len(triangles)):
        total = hashes[triangles[t, 0]] + hashes[triangles[t, 1]] + hashes[triangles[t, 2]]
        keys[t] = signed(total) >> 11


@kernel
def _reach(vertices: Array, used: Array, directions: Array, reach: Array) -> None:
    for v in range(len(vertices)):
        x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
        for k in range(len(reach) if used[v] else 0):
            along = x * directions[0, k] + y * directions[1, k] + z * directions[2, k]
            reach[k] = along if along > reach[k] else reach[k]


@kernel
def _near_rows(rows: Array, count: int, key: Array, found: Array) -> int:
    """List those of the first `count` rows, sorted by their first number, that are near `key`."""
    row, end, size = 0, count, 0
    while row < end:
        middle = (row + end) // 2
        row, end = (
            (middle + 1, end) if rows[middle, 0] < key[0] - _SIGNATURE_SLACK else (row, middle)
        )
    while row < count and rows[row, 0] <= key[0] + _SIGNATURE_SLACK:
        k = 1
        while k < len(key) and abs(rows[row, k] - key[k]) <= _SIGNATURE_SLACK:
            k += 1
        found[size] = row
        size, row = size + (k == len(key)), row + 1
    return size
