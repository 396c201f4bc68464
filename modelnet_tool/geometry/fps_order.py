"""Tell whether stored points are in farthest-point order."""

import math

import numpy as np

from modelnet_tool.geometry.frame import frame, in_space, to_float32
from modelnet_tool.geometry.vectors import greatest
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.kernels.lanes import largest, load64, minimum, store
from modelnet_tool.model.arrays import Array

# Loaders take the first 1024 points, so only their order is checked.
_STEPS = 1024
# Leaves room for coordinates that were stored with four digits.
_TOLERANCE = 2e-3


def is_in_fps_order(points: Array) -> bool:
    """Whether each of (n, 2 or 3) float64 points is the farthest from those before it."""
    points = in_space(points)
    unit = to_float32(points, *frame(points))
    # x, y, z and the squared distance to the nearest point so far, padded to whole lanes.
    columns = np.zeros((4, math.ceil(len(points) / 64) * 64), np.float32)
    columns[:3, : len(points)] = unit.T
    columns[3, : len(points)] = np.inf
    return _in_order(columns.ravel(), min(len(points), _STEPS))


@kernel
def _in_order(columns: Array, steps: int) -> bool:
    """Run the textbook FPS loop, and check at each step that the next point is the farthest."""
    length = len(columns) // 4
    xs, ys, zs = columns[:length], columns[length : 2 * length], columns[2 * length : 3 * length]
    squares = columns[3 * length :]
    for i in range(steps - 1):
        x, y, z = xs[i], ys[i], zs[i]
        farthest = np.float32(0)
        for at in range(i // 64 * 64, length, 64):
            dx, dy, dz = load64(xs, at) - x, load64(ys, at) - y, load64(zs, at) - z
            shrunk = minimum(dx * dx + dy * dy + dz * dz, load64(squares, at))
            store(squares, at, shrunk)
            farthest = greatest(largest(shrunk), farthest)
        if math.sqrt(farthest) - math.sqrt(squares[i + 1]) > _TOLERANCE:
            return False
    return True
