"""Tell whether stored points are in farthest-point order."""

import math

import numpy as np

from modelnet_tool.geometry.frame import frame, in_space, to_float32
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.kernels.lanes import largest, load64, minimum, store
from modelnet_tool.model.arrays import Array

# Loaders take the first 1024 points, so the order of those is what matters.
_STEPS = 1024
# Leaves room for coordinates that were stored with four digits.
_TOLERANCE = 2e-3


def is_in_fps_order(points: Array) -> bool:
    """Whether each of (n, 2 or 3) float64 points is the farthest from those before it."""
    points = in_space(points)
    unit = to_float32(points, *frame(points))
    columns = np.zeros((4, -(-len(points) // 64) * 64), np.float32)
    columns[:3, : len(points)], columns[3, : len(points)] = unit.T, np.inf
    return _in_order(columns.ravel(), min(len(points), _STEPS))


@kernel
def _in_order(columns: Array, steps: int) -> bool:
    run = len(columns) // 4
    for i in range(steps - 1):
        x, y, z = columns[i], columns[run + i], columns[2 * run + i]
        farthest = np.float32(0)
        for at in range(i // 64 * 64, run, 64):
            dx, dy = load64(columns, at) - x, load64(columns, run + at) - y
            dz = load64(columns, 2 * run + at) - z
            distances = minimum(dx * dx + dy * dy + dz * dz, load64(columns, 3 * run + at))
            store(columns, 3 * run + at, distances)
            farthest = largest(distances) if largest(distances) > farthest else farthest
        if math.sqrt(farthest) - math.sqrt(columns[3 * run + i + 1]) > _TOLERANCE:
            return False
    return True
