"""Bring coordinates of any size and origin to about 1, where float32 can hold them."""

import math

import numpy as np

from modelnet_tool.geometry.vectors import Vector, row, widened
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array


def in_space(points: Array) -> Array:
    """(n, 3) points as they are; (n, 2) points with a z of 0."""
    if points.shape[1] == 3:
        return points
    return np.pad(points, ((0, 0), (0, 1)))


def bounds(points: Array) -> Array:
    """The (2, 3) least and greatest coordinates of (n, 3) float64 points."""
    return np.array(_bounds(points))


def frame(points: Array) -> tuple[Array, float]:
    """The (3,) centre of the points' box, and a factor that brings them to a size near 1.

    The largest coordinate of `(points - center) * factor` is from 0.5 to 1 in size. The factor is a
    power of two, so multiplying by it is exact, whatever the size of the shape.
    """
    return frame_of_box(*_bounds(points))


def frame_of_box(low: Vector, high: Vector) -> tuple[Array, float]:
    """As `frame`, for a box whose corners are known."""
    # Halves can be added and subtracted without overflow.
    x0, y0, z0 = low[0] / 2, low[1] / 2, low[2] / 2
    x1, y1, z1 = high[0] / 2, high[1] / 2, high[2] / 2
    _, exponent = math.frexp(max(x1 - x0, y1 - y0, z1 - z0))
    center = np.array((x0 + x1, y0 + y1, z0 + z1))
    return center, 2.0 ** -max(exponent, -1000)


def to_float32(points: Array, center: Array, factor: float) -> Array:
    """`(points - center) * factor`, rounded once: (n, 3) float64 to (n, 3) float32."""
    out = np.empty(points.shape, np.float32)
    _shift_and_scale(points.ravel(), center, factor, out.ravel())
    return out


@kernel
def _bounds(points: Array) -> tuple[Vector, Vector]:
    low = np.inf, np.inf, np.inf
    high = -np.inf, -np.inf, -np.inf
    for i in range(len(points)):
        low, high = widened(low, high, row(points, i))
    return low, high


@kernel
def _shift_and_scale(flat: Array, center: Array, factor: float, out: Array) -> None:
    # Flat arrays and no inner loop let this be vectorised.
    x, y, z = center[0], center[1], center[2]
    for i in range(len(flat) // 3):
        out[3 * i] = (flat[3 * i] - x) * factor
        out[3 * i + 1] = (flat[3 * i + 1] - y) * factor
        out[3 * i + 2] = (flat[3 * i + 2] - z) * factor
