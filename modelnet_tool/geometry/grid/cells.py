"""Find the cell of a grid that each point lies in.

A cell's key is its place when the whole grid is counted through, z fastest and x slowest. A hash
table numbers the keys that occur, in the order in which they first do.
"""

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.random import bits
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array

# Keys are int64. This leaves room for the cells next to the last.
_MOST_CELLS = 2.0**62
# Few enough for their keys, and the slots that those lead to, to stay in the processor's cache.
_POINTS_AT_ONCE = 1 << 12
_EMPTY = 0


class Grid(NamedTuple):
    """origin: (3,) its least corner. side: that of a cell. shape: its cells along x, y and z.

    The last cell along each axis also takes whatever lies beyond it.
    """

    origin: Array
    side: float
    shape: tuple[int, int, int]


class Cells(NamedTuple):
    """The c cells that hold any of n points.

    of_point: (n,) int32, the number of each point's cell.
    keys: (c,) int64, each cell's key. first_points: (c,) int32, the first point in each.
    """

    of_point: Array
    keys: Array
    first_points: Array


def first_in_each_cube(points: Array, box: Array, side: float) -> Array:
    """(c,) int32, in order: the first of (n, 3) points in each cube of a grid over their box.

    box: (2, 3), their least and greatest coordinates.
    """
    x, y, z = (math.floor(length) + 1 for length in lengths_in_cells(box, side))
    return occupied_cells(points, Grid(box[0], side, (x, y, z))).first_points


def lengths_in_cells(box: Array, side: float) -> list[float]:
    """Each side of a (2, k) box over that of a cell. Refuses more cells than keys can count."""
    extents = (box[1] - box[0]).tolist()
    lengths = [extent / side for extent in extents]
    if not math.prod(length + 3 for length in lengths) < _MOST_CELLS:
        size = " by ".join(f"{extent:.3g}" for extent in extents)
        raise DataError(
            f"its box of {size} is too large for a grid of side {side:g}; choose a larger side, "
            "or remove the points that lie far from the rest"
        )
    return lengths


def occupied_cells(points: Array, grid: Grid, rows: Array | None = None) -> Cells:
    """The cells of (n, 3) float64 points, or of those at the indices `rows`."""
    count = len(points) if rows is None else len(rows)
    most = min(count, math.prod(grid.shape))
    table = np.zeros(2 * most, np.int32)
    of_point = np.empty(count, np.int32)
    cell_keys = np.empty(most, np.int64)
    first_points = np.empty(most, np.int32)
    keys = np.empty(_POINTS_AT_ONCE, np.int64)
    slots = np.empty(_POINTS_AT_ONCE, np.int64)
    shape = np.array(grid.shape, np.int64)
    found = 0
    for start in range(0, count, _POINTS_AT_ONCE):
        batch = slice(start, start + _POINTS_AT_ONCE)
        own = points[batch] if rows is None else points.take(rows[batch], axis=0)
        _find_keys(own, grid.origin, float(grid.side), shape, table, keys, slots)
        found = _number_keys(
            keys, slots, table, cell_keys, first_points, found, start, of_point[batch]
        )
    return Cells(of_point, cell_keys[:found], first_points[:found])


@helper
def _cell_along(offset: float, side: float, cell_count: int) -> int:
    cell = offset / side
    return signed(cell) if cell < cell_count else cell_count - 1


@kernel
def _find_keys(
    points: Array, origin: Array, side: float, shape: Array, table: Array, keys: Array, slots: Array
) -> int:
    """Write each point's key, and the slot of the table at which to start looking for it."""
    for i in range(len(points)):
        x = _cell_along(points[i, 0] - origin[0], side, shape[0])
        y = _cell_along(points[i, 1] - origin[1], side, shape[1])
        z = _cell_along(points[i, 2] - origin[2], side, shape[2])
        keys[i] = (x * shape[1] + y) * shape[2] + z
        fraction = bits(keys[i], 0) >> unsigned(32)
        slots[i] = signed((fraction * unsigned(len(table))) >> unsigned(32))
    # A loop with no branches fetches many slots from memory at once. The sum only keeps it alive.
    total = 0
    for i in range(len(points)):
        total += table[slots[i]]
    return total


@kernel
def _number_keys(
    keys: Array,
    slots: Array,
    table: Array,
    cell_keys: Array,
    first_points: Array,
    found: int,
    start: int,
    numbers: Array,
) -> int:
    """Number the keys of the points from `start` on, and give how many cells are found by then.

    A slot of the table holds a cell's number plus one.
    """
    for i in range(len(numbers)):
        slot = slots[i]
        while table[slot] != _EMPTY and cell_keys[table[slot] - 1] != keys[i]:
            slot = slot + 1 if slot + 1 < len(table) else 0
        if table[slot] == _EMPTY:
            cell_keys[found] = keys[i]
            first_points[found] = start + i
            found += 1
            table[slot] = found
        numbers[i] = table[slot] - 1
    return found
