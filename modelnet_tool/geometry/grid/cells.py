"""Find the cell of a grid that each point lies in.

A cell's *key* is its index in the whole grid, with z counting fastest and x slowest. Only cells
that hold a point get a *number*: 0, 1, 2, ... in the order in which they are met. A hash table
leads from the key to the number.
"""

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.random import bits
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import prefetch
from modelnet_tool.model.arrays import Array

# Keys are int64. This leaves room for the cells next to the last.
_MOST_CELLS = 2.0**62
# A batch of this many points, with their keys, stays in the processor's cache.
POINTS_AT_ONCE = 1 << 14
# A key's slot in the hash table is fetched from memory this many keys before it is needed.
_AHEAD = 16
_EMPTY = 0


class Grid(NamedTuple):
    """A grid of cubic cells.

    origin: (3,), its least corner. side: a cell's side. shape: how many cells along x, y and z.
    The last cell along each axis also takes whatever lies beyond it.
    """

    origin: Array
    side: float
    shape: tuple[int, int, int]


class CellTable:
    """Numbers the cells of a grid that points lie in.

    keys: (c,) int64, each cell's key. first_points: (c,) int32, the first point in each.
    """

    def __init__(self, grid: Grid, point_count: int) -> None:
        self._grid = grid
        self._shape = np.array(grid.shape, np.int64)
        most = min(point_count, math.prod(grid.shape))
        # A slot's low bits hold a cell's number plus one. Its high bits hold part of the key's
        # hash, so that most slots of other cells can be passed over without reading `_keys`.
        self._slots = np.zeros(most + most // 2 + 1, np.uint32)
        self._number_mask = (1 << most.bit_length()) - 1
        self._keys = np.empty(most, np.int64)
        self._first_points = np.empty(most, np.int32)
        self._cell_count = 0
        self._point_count = 0

    @property
    def keys(self) -> Array:
        return self._keys[: self._cell_count]

    @property
    def first_points(self) -> Array:
        return self._first_points[: self._cell_count]

    def add(self, points: Array) -> Array:
        """(m,) int32: the number of the cell of each of the next (m, 3) float64 points."""
        keys = np.empty(len(points), np.int64)
        numbers = np.empty(len(points), np.int32)
        _find_keys(points, self._grid.origin, float(self._grid.side), self._shape, keys)
        table = (self._slots, self._number_mask, self._keys, self._first_points)
        self._cell_count = _number(keys, self._point_count, *table, self._cell_count, numbers)
        self._point_count += len(points)
        return numbers


def first_in_each_cube(points: Array, box: Array, side: float) -> Array:
    """(c,) int32, ascending: the index of the first of (n, 3) points in each cube of this side.

    box: (2, 3), the points' least and greatest coordinates. The grid starts at its least corner.
    """
    x, y, z = (math.floor(length) + 1 for length in lengths_in_cells(box, side))
    table = CellTable(Grid(box[0], side, (x, y, z)), len(points))
    for start in range(0, len(points), POINTS_AT_ONCE):
        table.add(points[start : start + POINTS_AT_ONCE])
    return table.first_points


def lengths_in_cells(box: Array, side: float) -> list[float]:
    """How many cells long each side of a (2, k) box is. Raises if int64 keys would overflow."""
    extents = (box[1] - box[0]).tolist()
    lengths = [extent / side for extent in extents]
    if not math.prod(length + 3 for length in lengths) < _MOST_CELLS:
        size = " by ".join(f"{extent:.3g}" for extent in extents)
        raise DataError(
            f"its box of {size} is too large for a grid of side {side:g}; choose a larger side, "
            "or remove the points that lie far from the rest"
        )
    return lengths


@helper
def _cell_along(offset: float, side: float, cell_count: int) -> int:
    cell = offset / side
    return signed(cell) if cell < cell_count else cell_count - 1


@kernel
def _find_keys(points: Array, origin: Array, side: float, shape: Array, keys: Array) -> None:
    for i in range(len(points)):
        x = _cell_along(points[i, 0] - origin[0], side, shape[0])
        y = _cell_along(points[i, 1] - origin[1], side, shape[1])
        z = _cell_along(points[i, 2] - origin[2], side, shape[2])
        keys[i] = (x * shape[1] + y) * shape[2] + z


@helper
def _first_slot(hashed: np.uint64, slot_count: int) -> int:
    return signed((hashed >> unsigned(32)) * unsigned(slot_count) >> unsigned(32))


@kernel
def _number(
    keys: Array,
    start: int,
    slots: Array,
    number_mask: int,
    cell_keys: Array,
    first_points: Array,
    cell_count: int,
    numbers: Array,
) -> int:
    """Write each key's cell number to `numbers`, adding new cells, and give the new count of cells.

    start: the index, among all points, of the point that has `keys[0]`.
    """
    for i in range(len(keys)):
        if i + _AHEAD < len(keys):
            prefetch(slots, _first_slot(bits(keys[i + _AHEAD], 0), len(slots)))
        hashed = bits(keys[i], 0)
        mark = signed(hashed) & 0xFFFFFFFF & ~number_mask
        slot = _first_slot(hashed, len(slots))
        while True:
            found = signed(slots[slot])
            if found == _EMPTY:
                number = cell_count
                cell_count += 1
                slots[slot] = mark | cell_count
                cell_keys[number] = keys[i]
                first_points[number] = start + i
                break
            number = (found & number_mask) - 1
            if found & ~number_mask == mark and cell_keys[number] == keys[i]:
                break
            slot = slot + 1 if slot + 1 < len(slots) else 0
        numbers[i] = number
    return cell_count
