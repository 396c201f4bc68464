"""For each mesh, find the earlier ones whose signatures allow them to be its twin."""

import numpy as np

from modelnet_tool.geometry.twins.signatures import SLACK, SURFACE_ROWS, without_turns
from modelnet_tool.geometry.vectors import greatest
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

NOBODY = -1


def nearest_look_alikes(signatures: Array, most: int) -> Array:
    """(n, most) int64: for each of n signatures, the nearest earlier ones that may be its twin.

    The nearest is first, and a row with fewer than `most` is filled up with NOBODY.
    """
    unturned = without_turns(signatures).astype(np.float32)
    surfaces = _widest_columns_first(unturned[:, :SURFACE_ROWS])
    details = _widest_columns_first(unturned[:, SURFACE_ROWS:])

    # Sorted by one number, the look-alikes of each mesh lie in a short window around it.
    order = surfaces[:, 0].argsort(kind="stable")
    surfaces = surfaces.take(order, axis=0)
    details = details.take(order, axis=0)
    starts = np.searchsorted(surfaces[:, 0], surfaces[:, 0] - SLACK, side="left")
    ends = np.searchsorted(surfaces[:, 0], surfaces[:, 0] + SLACK, side="right")

    nearest = np.full((len(order), most), NOBODY, np.int64)
    _search_windows(surfaces, details, order, starts, ends, np.empty(most), nearest)
    return nearest


def _widest_columns_first(values: Array) -> Array:
    """(n, ...) values as (n, k), with the columns that vary most first, so `_gap` ends early."""
    table = values.reshape(len(values), -1)
    return table.take(np.argsort(-table.std(axis=0), kind="stable"), axis=1)


@helper
def _gap(table: Array, one: int, other: int, limit: float) -> float:
    """The greatest difference between two rows, or any difference that is over the limit."""
    widest = 0.0
    for k in range(table.shape[1]):
        gap = abs(table[one, k] - table[other, k])
        widest = greatest(gap, widest)
        if widest > limit:
            break
    return widest


@kernel
def _search_windows(
    surfaces: Array,
    details: Array,
    rows: Array,
    starts: Array,
    ends: Array,
    distances: Array,
    nearest: Array,
) -> None:
    """Fill in `nearest`, whose rows are in the meshes' original order.

    surfaces, details, starts, ends: in sorted order. rows: the original row of each.
    distances: room for the distances of one mesh's nearest look-alikes so far.
    """
    last = len(distances) - 1
    for one in range(len(rows)):
        row = rows[one]
        for rank in range(len(distances)):
            distances[rank] = np.inf
        for other in range(starts[one], ends[one]):
            if distances[last] == 0:
                break
            if rows[other] >= row:
                continue
            # Once the list is full, the details are the quickest way to rule a mesh out.
            worst = distances[last]
            if worst < np.inf and _gap(details, one, other, worst) >= worst:
                continue
            surface_gap = _gap(surfaces, one, other, SLACK)
            if surface_gap > SLACK:
                continue
            distance = surface_gap + _gap(details, one, other, np.inf)
            if distance >= worst:
                continue

            rank = last
            while rank > 0 and distances[rank - 1] > distance:
                distances[rank] = distances[rank - 1]
                nearest[row, rank] = nearest[row, rank - 1]
                rank -= 1
            distances[rank] = distance
            nearest[row, rank] = rows[other]
