"""Order points so that those near in the order are near in space.

The points' box is cut into cells, which are numbered along a space-filling curve, and the points
are sorted by cell. A crowded cell is sorted again within its own box, so that an outlier or a
tight cluster can't leave the rest unsorted in one cell.
"""

import numpy as np

from modelnet_tool.geometry.vectors import row, widened
from modelnet_tool.kernels.compiled import kernel, signed
from modelnet_tool.model.arrays import Array

# A box is cut into at most 2 ** 16 cells.
_MOST_BITS = 16


def spatial_order(points: Array, crowded: int) -> Array:
    """(n,) uint32 indices that put (n, 3) float32 points in a space-filling order.

    crowded: a cell with more points than this is sorted again.
    """
    count = len(points)
    most_cells = 1 << min(count.bit_length(), _MOST_BITS)
    order = np.arange(count, dtype=np.uint32)
    spare = np.empty((2, count), np.uint32)
    cell_ends = np.empty(most_cells, np.uint32)
    codes = np.empty((3, most_cells + 1), np.uint32)
    pending = np.empty((count // crowded + 1, 2), np.int64)
    _sort(points, order, spare, cell_ends, codes, pending, crowded)
    return order


@kernel
def _sort(
    points: Array,
    order: Array,
    spare: Array,
    cell_ends: Array,
    codes: Array,
    pending: Array,
    crowded: int,
) -> None:
    """Sort `order`. `pending` is a stack of the ranges of it that are still to be sorted."""
    pending[0, 0] = 0
    pending[0, 1] = len(points)
    waiting = 1
    infinity = np.float32(np.inf)
    while waiting:
        waiting -= 1
        first, last = np.uint32(pending[waiting, 0]), np.uint32(pending[waiting, 1])
        low = infinity, infinity, infinity
        high = -infinity, -infinity, -infinity
        for i in range(first, last):
            low, high = widened(low, high, row(points, order[i]))
        x0, y0, z0 = low
        sides = np.float64(high[0]) - x0, np.float64(high[1]) - y0, np.float64(high[2]) - z0
        if sides[0] + sides[1] + sides[2] == 0:
            continue

        # Each bit of a cell's number halves the longest side. codes[axis, k] holds the bits that
        # the k-th slice along that axis contributes. Each bit also flips those below it, so that
        # the second half of a box is walked backward, which shortens the jumps of Morton order.
        cells = 2
        while 2 * cells < last - first and cells < len(cell_ends):
            cells *= 2
        x_slices = y_slices = z_slices = 1
        codes[0, 0] = codes[1, 0] = codes[2, 0] = 0
        bit = cells // 2
        while bit:
            dx, dy, dz = sides[0] / x_slices, sides[1] / y_slices, sides[2] / z_slices
            if dx >= dy and dx >= dz:
                axis = 0
                slices = x_slices
                x_slices *= 2
            elif dy >= dz:
                axis = 1
                slices = y_slices
                y_slices *= 2
            else:
                axis = 2
                slices = z_slices
                z_slices *= 2
            while slices:
                slices -= 1
                code = codes[axis, slices]
                codes[axis, 2 * slices] = code
                codes[axis, 2 * slices + 1] = code ^ (2 * bit - 1)
            bit //= 2
        x_scale = (x_slices - 0.001) / (sides[0] + 1e-300)
        y_scale = (y_slices - 0.001) / (sides[1] + 1e-300)
        z_scale = (z_slices - 0.001) / (sides[2] + 1e-300)

        # A counting sort by cell. The rows of `spare` hold each point and its cell.
        for k in range(cells):
            cell_ends[k] = 0
        for i in range(first, last):
            x, y, z = row(points, order[i])
            cell = codes[0, np.uint32((np.float64(x) - x0) * x_scale)]
            cell ^= codes[1, np.uint32((np.float64(y) - y0) * y_scale)]
            cell ^= codes[2, np.uint32((np.float64(z) - z0) * z_scale)]
            spare[0, i] = order[i]
            spare[1, i] = cell
        for i in range(first, last):
            cell_ends[spare[1, i]] += 1
        start = signed(first)
        for k in range(cells):
            size = cell_ends[k]
            if size > crowded:
                pending[waiting, 0] = start
                pending[waiting, 1] = start + size
                waiting += 1
            cell_ends[k] = start
            start += size
        for i in range(first, last):
            place = cell_ends[spare[1, i]]
            cell_ends[spare[1, i]] = place + 1
            order[place] = spare[0, i]
