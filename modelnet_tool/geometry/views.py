"""The directions from which a mesh is looked at, and where things fall in such a view.

A view is a (3, 3) float32 rotation of the mesh's own axes. Its rows are u (across), v (up) and
w (ahead).
"""

import math
from typing import Any

import numpy as np

from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

# More would keep more surface that shows only through narrow gaps.
_COUNT = 32
# A view that meets a face at a smaller cosine than this says nothing about it.
GRAZING = np.float32(0.1)
# Keeps rounding from carrying anything off a grid.
_MARGIN = np.float32(1e-3)
_NO_LIMIT = np.full(3, np.inf, np.float32)


def _spread_views(count: int) -> Array:
    """(count, 3, 3) rotations whose last rows are the axes, and then spread over a hemisphere."""
    views: list[Any] = [np.roll(np.eye(3), shift, axis=0) for shift in (2, 1, 0)]
    for index in range(count - 3):
        # A two-dimensional golden-ratio sequence, of which every prefix is well spread.
        height = (0.6 + index * 0.5698402909980532) % 1
        turn = 2 * math.pi * (0.11 + index * 0.7548776662466927)
        ring, c, s = math.sqrt(1 - height * height), math.cos(turn), math.sin(turn)
        views.append([(-s, c, 0), (-height * c, -height * s, ring), (ring * c, ring * s, height)])
    # Rounding hides any difference between maths libraries.
    return np.round(views, 6)


VIEWS = _spread_views(_COUNT).astype(np.float32)


def own_axes(surface: Surface) -> Array:
    """(3, 3) axes along the normal of the largest face, and of the largest at right angles to it.

    Made things open along their own axes, however they lie, so views along them settle most points,
    and boxes along them fit closely.
    """
    areas = surface.areas
    large = np.flatnonzero(areas >= areas.max() / 64)
    large = large[:: len(large) // 256 + 1]
    normals = surface.normals(large).astype(np.float64)
    x, y, z = first = normals[areas[large].argmax()]
    upright = np.abs(normals[:, 0] * x + normals[:, 1] * y + normals[:, 2] * z) < 0.02
    other = (
        normals[(areas[large] * upright).argmax()]
        if upright.any()
        else np.eye(3)[np.abs(first).argmin()]
    )
    u, v, w = other.tolist()
    u, v, w = y * w - z * v, z * u - x * w, x * v - y * u
    length = math.sqrt(u * u + v * v + w * w)
    u, v, w = u / length, v / length, w / length
    return np.array([(x, y, z), (v * z - w * y, w * x - u * z, u * y - v * x), (u, v, w)])


def turned(vectors: Array, center: Array, axes: Array, reach: Array = _NO_LIMIT) -> Array:
    """(n, 3) float32: (n, 3) vectors less the (3,) centre, along each of the (3, 3) axes.

    reach: (3,) float32, the greatest size that each coordinate may have.
    """
    out = np.empty(vectors.shape, np.float32)
    _turn(vectors.ravel(), center, axes, reach, out.ravel())
    return out


@kernel
def _turn(flat: Array, center: Array, axes: Array, reach: Array, out: Array) -> None:
    x, y, z = center[0], center[1], center[2]
    rows, limits = (row(axes, 0), row(axes, 1), row(axes, 2)), (reach[0], reach[1], reach[2])
    # Flat arrays and no inner loop let this be vectorised.
    for i in range(len(flat) // 3):
        xyz = flat[3 * i] - x, flat[3 * i + 1] - y, flat[3 * i + 2] - z
        out[3 * i] = _within(np.float32(along(xyz, rows[0])), limits[0])
        out[3 * i + 1] = _within(np.float32(along(xyz, rows[1])), limits[1])
        out[3 * i + 2] = _within(np.float32(along(xyz, rows[2])), limits[2])


@helper
def _within(value: Any, limit: Any) -> Any:
    value = value if value < limit else limit
    return value if value > -limit else -limit


@helper
def axes_of(views: Array, index: int) -> tuple[Any, Any, Any]:
    """A view's u, v and w as tuples, which stay in registers."""
    return (
        (views[index, 0, 0], views[index, 0, 1], views[index, 0, 2]),
        (views[index, 1, 0], views[index, 1, 1], views[index, 1, 2]),
        (views[index, 2, 0], views[index, 2, 1], views[index, 2, 2]),
    )


@helper
def row(array: Array, index: Any) -> tuple[Any, Any, Any]:
    return array[index, 0], array[index, 1], array[index, 2]


@helper
def along(vector: Any, axis: Any) -> Any:
    """The coordinate of a vector, or of lanes of them, along an axis."""
    return vector[0] * axis[0] + vector[1] * axis[1] + vector[2] * axis[2]


@helper
def extent(half_sides: Any, axis: Any) -> Any:
    """How far along an axis a box reaches from its centre."""
    return along(half_sides, (abs(axis[0]), abs(axis[1]), abs(axis[2])))


@helper
def ruler(reach: Array, axis: Any, cells: int) -> tuple[Any, Any]:
    """The shift and scale that cut a box about the origin into `cells` along an axis."""
    shift = extent((reach[0], reach[1], reach[2]), axis) + _MARGIN
    return shift, np.float32(cells) / (shift + shift)


@helper
def in_cells(position: Any, ruler: tuple[Any, Any]) -> Any:
    return (position + ruler[0]) * ruler[1]
