"""Bring coordinates of any size and origin to about 1, where float32 can hold them."""

import math

import numpy as np

from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array


def in_space(points: Array) -> Array:
    """(n, 3) as it is; (n, 2) with a z of 0."""
    return points if points.shape[1] == 3 else np.pad(points, ((0, 0), (0, 1)))


def bounds(points: Array) -> Array:
    """The (2, 3) least and greatest coordinates of (n, 3) float64 points."""
    return np.reshape(_bounds(points), (2, 3))


def frame(points: Array) -> tuple[Array, float]:
    """The centre of the points' box, and the power of two that makes it reach 0.5 to 1."""
    x0, y0, z0, x1, y1, z1 = _bounds(points)
    exponent = math.frexp(max(x1 / 2 - x0 / 2, y1 / 2 - y0 / 2, z1 / 2 - z0 / 2))[1]
    center = np.array((x0 / 2 + x1 / 2, y0 / 2 + y1 / 2, z0 / 2 + z1 / 2))
    return center, 2.0 ** -max(exponent, -1000)


def to_float32(points: Array, center: Array, factor: float) -> Array:
    """`(points - center) * factor`, rounded once: (n, 3) float64 to (n, 3) float32."""
    out = np.empty(points.shape, np.float32)
    _move(points.ravel(), center, factor, out.ravel())
    return out


@kernel
def _bounds(points: Array) -> tuple[float, ...]:
    x0 = y0 = z0 = np.inf
    x1 = y1 = z1 = -np.inf
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        x0, y0, z0 = x if x < x0 else x0, y if y < y0 else y0, z if z < z0 else z0
        x1, y1, z1 = x if x > x1 else x1, y if y > y1 else y1, z if z > z1 else z1
    return x0, y0, z0, x1, y1, z1


@kernel
def _move(flat: Array, center: Array, factor: float, out: Array) -> None:
    x, y, z = center[0], center[1], center[2]
    for i in range(len(flat) // 3):
        out[3 * i] = (flat[3 * i] - x) * factor
        out[3 * i + 1] = (flat[3 * i + 1] - y) * factor
        out[3 * i + 2] = (flat[3 * i + 2] - z) * factor
