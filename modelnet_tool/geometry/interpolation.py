"""Interpolate values at the corners of triangles, such as colours, to points on the mesh."""

import numpy as np

from modelnet_tool.geometry.surface import Samples
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.details import CornerValues


def interpolated(values: CornerValues, samples: Samples) -> Array:
    """(n, k) float64 values at the samples. A row is NaN if a corner has no usable value."""
    out = np.empty((len(samples.points), values.values.shape[1]))
    corners = plain(values.corners.take(samples.triangle_ids, axis=0), np.int32)
    _interpolate(plain(values.values, np.float64), corners, samples.barycentric, out)
    return out


def at_corners(values: CornerValues, triangle_ids: Array) -> Array:
    """(n, 3, k) float64 values at n triangles' corners. All three are NaN if one is unusable."""
    corners = values.corners.take(triangle_ids, axis=0)
    out = plain(values.values, np.float64).take(corners, axis=0, mode="clip")
    is_listed = ((corners >= 0) & (corners < len(values.values))).all(axis=1)
    is_finite = np.isfinite(out).all(axis=(1, 2))
    out[~(is_listed & is_finite)] = np.nan
    return out


@kernel
def _interpolate(values: Array, corners: Array, barycentric: Array, out: Array) -> None:
    for i in range(len(out)):
        a, b, c = corners[i, 0], corners[i, 1], corners[i, 2]
        usable = min(a, b, c) >= 0 and max(a, b, c) < len(values)
        if usable:
            for k in range(out.shape[1]):
                along = values[b, k] - values[a, k]
                across = values[c, k] - values[a, k]
                out[i, k] = values[a, k] + barycentric[i, 0] * along + barycentric[i, 1] * across
                usable &= np.isfinite(out[i, k])
        if not usable:
            for k in range(out.shape[1]):
                out[i, k] = np.nan
