"""A few numbers for each mesh, which tell at a glance that two are not twins."""

import itertools

import numpy as np

from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.proximity import distances_to_surface
from modelnet_tool.geometry.twins.fitting import TURNS, fit
from modelnet_tool.geometry.vectors import greatest
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

# The first rows of a signature depend on the surface alone. Between twins, none of their numbers
# differs by more than the slack.
SURFACE_ROWS = 2
SLACK = 0.003

# A signature has a column for each point of a 3 x 3 x 3 grid.
_GRID = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
_GRID_LENGTHS = np.linalg.norm(_GRID, axis=1).clip(1)
_DIRECTIONS = np.ascontiguousarray(_GRID.T / _GRID_LENGTHS)
# For each of the 48 swaps and mirrors of the axes, the column that each column becomes.
_TURNED_COLUMNS = np.array([(turn.apply(_GRID) + 1) @ (9, 3, 1) for turn in TURNS])
# The columns of the grid's centre, faces, edges and corners. A turn keeps each in its own set.
_RINGS = [np.flatnonzero(np.abs(_GRID).sum(axis=1) == ring) for ring in range(4)]


def signature(mesh: Mesh) -> Array:
    """(3, 27) float32, with a column for each point of a 3 x 3 x 3 grid about the mesh's centre.

    Row 0 is how far the mesh reaches in that point's direction. Row 1 is the surface's distance
    from that point, with the grid scaled to 0.6 of the mesh's box. Neither depends on how the
    surface is cut into triangles.

    Row 2 is how far its vertices reach in that direction on average. It shows where small details
    are, which the other two can miss. It does depend on the triangles, so it only says which
    pairs to compare first, and never rules one out.
    """
    vertices, triangles, sides = fit(mesh)
    distances = distances_to_surface(_GRID * sides * 0.3, vertices, triangles)
    distinct = vertices.compress(is_first(vertices), axis=0)
    farthest = np.full(len(_GRID), -np.inf)
    total = np.zeros(len(_GRID))
    _measure_reach(distinct, _DIRECTIONS, farthest, total)
    return np.array([farthest, distances, total / len(distinct)], np.float32)


def turns_between(one: Array, other: Array) -> list[int]:
    """Given two signatures, the turns that may lay one mesh on the other, as indices into TURNS.

    The likeliest is first.
    """
    misfits = np.abs(other[:, _TURNED_COLUMNS] - one[:, None]).max(axis=2)
    possible = np.flatnonzero(misfits[:SURFACE_ROWS].max(axis=0) <= SLACK)
    order = misfits.max(axis=0)[possible].argsort(kind="stable")
    return possible[order].tolist()


def without_turns(signatures: Array) -> Array:
    """(n, 3, 27) signatures, each reordered so that it is the same however its mesh is turned."""
    rings = [np.sort(signatures[:, :, ring], axis=2) for ring in _RINGS]
    return np.concatenate(rings, axis=2)


@kernel
def _measure_reach(vertices: Array, directions: Array, farthest: Array, total: Array) -> None:
    """Project the vertices on each of (3, k) directions.

    farthest: gets the greatest projection. total: gets the sum of the positive projections.
    """
    for v in range(len(vertices)):
        x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
        for k in range(len(farthest)):
            reach = x * directions[0, k] + y * directions[1, k] + z * directions[2, k]
            farthest[k] = greatest(reach, farthest[k])
            total[k] += greatest(reach, 0.0)
