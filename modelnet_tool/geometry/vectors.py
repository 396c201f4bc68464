"""Vectors inside kernels: tuples of x, y and z, which stay in registers.

Each of the three may be a number, or several that are worked on at once (see `kernels.lanes`).
"""

from typing import Any

from modelnet_tool.kernels.compiled import helper
from modelnet_tool.model.arrays import Array

Vector = tuple[Any, Any, Any]


@helper
def row(array: Array, index: Any) -> Vector:
    """One row of an (n, 3) array."""
    return array[index, 0], array[index, 1], array[index, 2]


@helper
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def times(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def least(a: Any, b: Any) -> Any:
    """The lesser of two numbers. Unlike `min`, it takes one instruction."""
    return a if a < b else b


@helper
def greatest(a: Any, b: Any) -> Any:
    """The greater of two numbers."""
    return a if a > b else b


@helper
def widened(low: Vector, high: Vector, point: Vector) -> tuple[Vector, Vector]:
    """The corners of the box from `low` to `high`, once it also holds the point."""
    x, y, z = point
    low = least(x, low[0]), least(y, low[1]), least(z, low[2])
    high = greatest(x, high[0]), greatest(y, high[1]), greatest(z, high[2])
    return low, high


@helper
def box_of_rows(points: Array, is_used: Array, infinity: Any) -> tuple[Vector, Vector]:
    """The least and greatest corner of the box around `points[is_used]`.

    infinity: `np.inf` in the float type of the (n, 3) points.
    """
    low = infinity, infinity, infinity
    high = -infinity, -infinity, -infinity
    for index in range(len(points)):
        if is_used[index]:
            low, high = widened(low, high, row(points, index))
    return low, high
