"""Order points so that those near in the order are near in space."""

import numpy as np

from modelnet_tool.kernels.compiled import kernel, signed
from modelnet_tool.model.arrays import Array

_MOST_BITS = 16


def spatial_order(points: Array, crowded: int) -> Array:
    """(n,) uint32 indices that put (n, 3) float32 points in a space-filling order.

    A cell of more than `crowded` points is sorted again within its own box, so that an outlier or
    a tight cluster can't leave the rest unsorted in one cell.
    """
    count = len(points)
    cells = 1 << min(count.bit_length(), _MOST_BITS)
    order = np.arange(count, dtype=np.uint32)
    _sort(
        points,
        order,
        np.empty((2, count), np.uint32),
        np.empty(cells, np.uint32),
        np.zeros((3, cells + 1), np.uint32),
        np.empty((count // crowded + 1, 2), np.int64),
        crowded,
    )
    return order


@kernel
def _sort(
    points: Array,
    order: Array,
    spare: Array,
    ends: Array,
    codes: Array,
    pending: Array,
    crowded: int,
) -> None:
    pending[0, 0], pending[0, 1] = 0, len(points)
    waiting = 1
    while waiting:
        waiting -= 1
        first, last = np.uint32(pending[waiting, 0]), np.uint32(pending[waiting, 1])
        x0 = y0 = z0 = np.float32(np.inf)
        x1 = y1 = z1 = np.float32(-np.inf)
        for i in range(first, last):
            x, y, z = points[order[i], 0], points[order[i], 1], points[order[i], 2]
            x0, y0, z0 = x if x < x0 else x0, y if y < y0 else y0, z if z < z0 else z0
            x1, y1, z1 = x if x > x1 else x1, y if y > y1 else y1, z if z > z1 else z1
        wide = np.float64(x1) - x0, np.float64(y1) - y0, np.float64(z1) - z0
        if wide[0] + wide[1] + wide[2] == 0:
            continue

        # Each bit of a cell's number halves its longest side. codes[axis, k] holds the bits that
        # the k-th slice along that axis contributes. Each bit also flips those below it, so that
        # the second half of a box is walked backward, which shortens the jumps of Morton order.
        cells = 2
        while 2 * cells < last - first and cells < len(ends):
            cells *= 2
        nx = ny = nz = 1
        codes[0, 0] = codes[1, 0] = codes[2, 0] = 0
        bit = cells // 2
        while bit:
            sx, sy, sz = wide[0] / nx, wide[1] / ny, wide[2] / nz
            if sx >= sy and sx >= sz:
                axis, slices, nx = 0, nx, nx * 2
            elif sy >= sz:
                axis, slices, ny = 1, ny, ny * 2
            else:
                axis, slices, nz = 2, nz, nz * 2
            while slices:
                slices -= 1
                code = codes[axis, slices]
                codes[axis, 2 * slices], codes[axis, 2 * slices + 1] = code, code ^ (2 * bit - 1)
            bit //= 2
        fx = (nx - 0.001) / (wide[0] + 1e-300)
        fy = (ny - 0.001) / (wide[1] + 1e-300)
        fz = (nz - 0.001) / (wide[2] + 1e-300)

        for k in range(cells):
            ends[k] = 0
        for i in range(first, last):
            at = order[i]
            cell = codes[0, np.uint32((np.float64(points[at, 0]) - x0) * fx)]
            cell ^= codes[1, np.uint32((np.float64(points[at, 1]) - y0) * fy)]
            cell ^= codes[2, np.uint32((np.float64(points[at, 2]) - z0) * fz)]
            spare[0, i], spare[1, i] = at, cell
        for i in range(first, last):
            ends[spare[1, i]] += 1
        start = signed(first)
        for k in range(cells):
            size = ends[k]
            if size > crowded:
                pending[waiting, 0], pending[waiting, 1] = start, start + size
                waiting += 1
            ends[k] = start
            start += size
        for i in range(first, last):
            place = ends[spare[1, i]]
            ends[spare[1, i]] = place + 1
            order[place] = spare[0, i]
