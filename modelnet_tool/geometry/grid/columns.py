"""Cut a scan into blocks: square columns, which may overlap.

The points are sorted once into a grid of columns as wide as the step between blocks. A block is
then one such column, or two by two of them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.grid.cells import POINTS_AT_ONCE, CellTable, Grid, lengths_in_cells
from modelnet_tool.geometry.random import bits
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array


class Block(NamedTuple):
    """One block of a scan.

    i, j: how many steps it lies from the least corner of the scan's box, along x and y.
    rows: (m,) int32, the indices of its points, column by column, and in order within a column.
    """

    i: int
    j: int
    rows: Array


class Columns:
    """The blocks of side `side` over (n, 3) points, or over those at the indices `rows`.

    box: (2, 3), the least and greatest coordinates. Points on its far edge are in the last block.
    span: 1 for blocks that lie side by side, or 2 for one at every half block.

    The column i steps along x and j along y has the *key* `i * columns_along_y + j`. A block is
    known by its *corner*, which is the least key among its columns.
    """

    def __init__(
        self, points: Array, box: Array, side: float, span: int, rows: Array | None = None
    ) -> None:
        step = side / span
        x, y = (max(math.ceil(length), span) for length in lengths_in_cells(box[:, :2], step))
        self._along_x = x
        self._along_y = y
        self._span = span
        self._offsets = [i * y + j for i in range(span) for j in range(span)]
        self._rows = rows

        self._of_point, keys = _occupied_columns(points, Grid(box[0], step, (x, y, 1)), rows)
        counts = np.zeros(len(keys), np.int32)
        _count(self._of_point, counts)
        # From here on the columns are in the order of their keys.
        self._numbers = keys.argsort().astype(np.int32)
        self._keys = keys[self._numbers]
        self._counts = counts[self._numbers]

    def corners(self, least: int = 1) -> Array:
        """(b,) int64, ascending: the corners of the blocks that have `least` points or more."""
        # Such a block of k columns has a column with `least / k` points or more.
        full = self._keys[self._counts >= least / len(self._offsets)]
        corners = np.unique(np.concatenate([full - offset for offset in self._offsets]))
        i, j = np.divmod(corners, self._along_y)
        is_inside = (i >= 0) & (i <= self._along_x - self._span) & (j <= self._along_y - self._span)
        corners = corners[is_inside]
        places = self._places(corners)
        sizes = np.where(places < 0, 0, self._counts[places]).sum(axis=1)
        return corners[sizes >= least]

    def share_outside(self, corners: Array) -> float:
        """The share of the points that lie in none of these blocks."""
        places = self._places(corners)
        is_covered = np.zeros(len(self._keys), bool)
        is_covered[places[places >= 0]] = True
        return int(self._counts[~is_covered].sum()) / len(self._of_point)

    def blocks(self, corners: Array) -> Iterator[Block]:
        """These blocks, one at a time."""
        ends = np.cumsum(self._counts)
        starts = ends - self._counts
        next_free = np.empty_like(starts)
        next_free[self._numbers] = starts
        by_column = np.empty_like(self._of_point)
        _sort_by_column(self._of_point, next_free, by_column)

        for corner, places in zip(corners.tolist(), self._places(corners), strict=True):
            pieces = [by_column[starts[place] : ends[place]] for place in places if place >= 0]
            rows = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            if self._rows is not None:
                rows = self._rows[rows]
            i, j = divmod(corner, self._along_y)
            yield Block(i, j, rows)

    def _places(self, corners: Array) -> Array:
        """(b, span²): where each column of each block is among the keys; -1 for an empty one."""
        wanted = corners[:, None] + np.array(self._offsets, np.int64)
        places = self._keys.searchsorted(wanted).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == wanted, places, -1)


def _occupied_columns(points: Array, grid: Grid, rows: Array | None) -> tuple[Array, Array]:
    """(m,) int32, the number of each point's column; and (c,) int64, each column's key."""
    count = len(points) if rows is None else len(rows)
    table = CellTable(grid, count)
    of_point = np.empty(count, np.int32)
    for start in range(0, count, POINTS_AT_ONCE):
        batch = slice(start, start + POINTS_AT_ONCE)
        batch_points = points[batch] if rows is None else points.take(rows[batch], axis=0)
        of_point[batch] = table.add(batch_points)
    return of_point, table.keys


def drawn_rows(rows: Array, count: int, key: int) -> Array:
    """`count` of (m,) int32 rows, in the random order of the seed `key`.

    No row comes twice before all have come once.
    """
    pool = rows.copy()
    drawn = min(count, len(pool))
    _shuffle_start(pool, drawn, key)
    return np.resize(pool[:drawn], count)


@kernel
def _count(of_point: Array, counts: Array) -> None:
    for i in range(len(of_point)):
        counts[of_point[i]] += 1


@kernel
def _sort_by_column(of_point: Array, next_free: Array, out: Array) -> None:
    """A counting sort. `next_free` begins as the place of each column's first point in `out`."""
    for i in range(len(of_point)):
        column = of_point[i]
        out[next_free[column]] = i
        next_free[column] += 1


@kernel
def _shuffle_start(pool: Array, count: int, key: int) -> None:
    """The first `count` steps of a Fisher-Yates shuffle."""
    for i in range(count):
        other = i + signed(bits(key, i) % unsigned(len(pool) - i))
        chosen = pool[other]
        pool[other] = pool[i]
        pool[i] = chosen
