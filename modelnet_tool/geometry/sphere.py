"""The smallest sphere that encloses a set of points.

At most four points, its support, fix that sphere. The point farthest outside the sphere so far
joins the support, and those that are no longer needed leave it, until no point is outside.
"""

import numpy as np

from modelnet_tool.geometry.vectors import dot, greatest, minus, row, times
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

# The centre may be off by the square root of this slack in the squared radius.
_SLACK = 1 + 1e-13
# About ten steps are enough. The limit ends a cycle among points that differ only by rounding.
_MOST_STEPS = 200


def sphere_center(points: Array) -> Array:
    """The (3,) centre of the smallest sphere around (n, 3) float64 points within -1 to 1."""
    center = points[0].copy()
    support = np.zeros(5, np.int64)
    _enclose(points, support, np.empty((3, 3)), np.empty(3), center)
    return center


@kernel
def _enclose(points: Array, support: Array, basis: Array, trial: Array, center: Array) -> None:
    """Write the sphere's centre to `center`. `support[:size]` has the points that fix it so far."""
    size = 1
    radius_squared = 0.0
    for _ in range(_MOST_STEPS):
        farthest = 0
        reach = 0.0
        for i in range(len(points)):
            distance = _squared_distance(points, i, center)
            if distance > reach:
                farthest = i
                reach = distance
        if reach <= radius_squared * _SLACK:
            return

        # The new sphere passes through the new point and up to three of the old ones. Of those
        # choices, take the centre whose farthest support point is nearest. That test holds even
        # if the points lie in one plane. A subset has a bit for each old point that stays.
        support[size] = farthest
        best_subset = 0
        radius_squared = np.inf
        for subset in range(1, min(1 << size, 0b1111)):
            _circumcenter(points, support, size, subset, basis, trial)
            reach = 0.0
            for k in range(size + 1):
                reach = greatest(reach, _squared_distance(points, support[k], trial))
            if reach < radius_squared:
                best_subset = subset
                radius_squared = reach
                center[0], center[1], center[2] = trial[0], trial[1], trial[2]
        kept = 0
        for k in range(size):
            support[kept] = support[k]
            kept += (best_subset >> k) & 1
        support[kept] = farthest
        size = kept + 1


@helper
def _squared_distance(points: Array, i: int, center: Array) -> float:
    x, y, z = points[i, 0] - center[0], points[i, 1] - center[1], points[i, 2] - center[2]
    return x * x + y * y + z * z


@helper
def _circumcenter(
    points: Array, support: Array, size: int, subset: int, basis: Array, out: Array
) -> None:
    """Write to `out` the centre of the smallest sphere through some points of the support.

    Those are `support[size]`, and each `support[k]` for which `subset` has bit k set.
    basis: room for the unit vectors that span the points so far.
    """
    first = support[size]
    out[0], out[1], out[2] = row(points, first)
    rank = 0
    for k in range(size):
        if not (subset >> k) & 1:
            continue
        # Moving at right angles to the points so far keeps the centre equally far from them.
        i = support[k]
        way = minus(row(points, i), row(points, first))
        for j in range(rank):
            earlier = row(basis, j)
            way = minus(way, times(earlier, dot(way, earlier)))
        length = np.sqrt(dot(way, way))
        if length > 0:
            excess = _squared_distance(points, i, out) - _squared_distance(points, first, out)
            for axis in range(3):
                basis[rank, axis] = way[axis] / length
                out[axis] += basis[rank, axis] * (excess / (2 * length))
            rank += 1
