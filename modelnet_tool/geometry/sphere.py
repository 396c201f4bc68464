"""The smallest sphere that encloses a set of points.

At most four points, its support, fix that sphere. The point farthest outside the sphere so far
joins the support, and those that are no longer needed leave it, until no point is outside.
"""

import numpy as np

from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

# The centre may be off by the square root of this slack in the squared radius.
_SLACK = 1 + 1e-13
# About ten steps are enough. The limit ends a cycle among points that differ only by rounding.
_MOST_STEPS = 200


def sphere_center(points: Array) -> Array:
    """The (3,) centre of the smallest sphere around (n, 3) float64 points within -1 to 1."""
    center = points[0].copy()
    _enclose(points, np.zeros(5, np.int64), np.empty((3, 3)), np.empty(3), center)
    return center


@kernel
def _enclose(points: Array, support: Array, basis: Array, trial: Array, center: Array) -> None:
    size, radius_squared = 1, 0.0
    for _ in range(_MOST_STEPS):
        farthest, reach = 0, 0.0
        for i in range(len(points)):
            distance = _squared_distance(points, i, center)
            if distance > reach:
                farthest, reach = i, distance
        if reach <= radius_squared * _SLACK:
            return

        # The new sphere passes through the new point and up to three of the old ones. Of those
        # choices it is the one that reaches least far, a test that no flat support can upset.
        support[size] = farthest
        best, radius_squared = 0, np.inf
        for subset in range(1, min(1 << size, 0b1111)):
            _circumcenter(points, support, size, subset, basis, trial)
            reach = 0.0
            for k in range(size + 1):
                reach = max(reach, _squared_distance(points, support[k], trial))
            if reach < radius_squared:
                best, radius_squared = subset, reach
                center[0], center[1], center[2] = trial[0], trial[1], trial[2]
        kept = 0
        for k in range(size):
            support[kept] = support[k]
            kept += best >> k & 1
        support[kept], size = farthest, kept + 1


@helper
def _squared_distance(points: Array, i: int, center: Array) -> float:
    x, y, z = points[i, 0] - center[0], points[i, 1] - center[1], points[i, 2] - center[2]
    return x * x + y * y + z * z


@helper
def _circumcenter(
    points: Array, support: Array, size: int, subset: int, basis: Array, out: Array
) -> None:
    """The nearest point equally far from `support[size]` and those whose bit is in `subset`."""
    first, rank = support[size], 0
    out[0], out[1], out[2] = points[first, 0], points[first, 1], points[first, 2]
    for k in range(size):
        if subset >> k & 1:
            # Moving at right angles to the points so far keeps the centre equally far from them.
            i = support[k]
            x, y = points[i, 0] - points[first, 0], points[i, 1] - points[first, 1]
            z = points[i, 2] - points[first, 2]
            for j in range(rank):
                along = x * basis[j, 0] + y * basis[j, 1] + z * basis[j, 2]
                x, y, z = x - along * basis[j, 0], y - along * basis[j, 1], z - along * basis[j, 2]
            length = np.sqrt(x * x + y * y + z * z)
            if length > 0:
                excess = _squared_distance(points, i, out) - _squared_distance(points, first, out)
                basis[rank, 0], basis[rank, 1], basis[rank, 2] = x / length, y / length, z / length
                for axis in range(3):
                    out[axis] += basis[rank, axis] * (excess / (2 * length))
                rank += 1
