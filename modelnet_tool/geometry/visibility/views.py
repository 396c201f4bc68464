"""The directions from which a mesh is looked at, and where things fall in such a view.

A view is a (3, 3) float32 rotation of the mesh's own axes. Its rows are u (across), v (up) and
w (ahead).
"""

import math
from typing import Any

import numpy as np

from modelnet_tool.geometry.vectors import Vector, dot
from modelnet_tool.kernels.compiled import helper
from modelnet_tool.model.arrays import Array

# A view inside a kernel: its u, v and w.
View = tuple[Vector, Vector, Vector]
# The shift and the scale that turn a position along one axis into a number of cells.
Ruler = tuple[Any, Any]

# The number of views. More would keep more of the surface that shows only through narrow gaps.
_COUNT = 32
# A view that meets a face at a smaller cosine than this says nothing about it.
GRAZING = np.float32(0.1)
# Keeps rounding from carrying anything off a grid.
_MARGIN = np.float32(1e-3)


def _spread_views(count: int) -> Array:
    """(count, 3, 3) views: three along the axes, and the rest spread over a hemisphere."""
    views = [np.roll(np.eye(3), shift, axis=0) for shift in (2, 1, 0)]
    for index in range(count - 3):
        # A two-dimensional golden-ratio sequence, of which every prefix is well spread.
        height = (0.6 + index * 0.5698402909980532) % 1
        azimuth = 2 * math.pi * (0.11 + index * 0.7548776662466927)
        radius = math.sqrt(1 - height * height)
        cos, sin = math.cos(azimuth), math.sin(azimuth)
        across = -sin, cos, 0
        up = -height * cos, -height * sin, radius
        ahead = radius * cos, radius * sin, height
        views.append(np.array([across, up, ahead]))
    # Rounding hides any difference between maths libraries.
    return np.round(views, 6)


VIEWS = _spread_views(_COUNT).astype(np.float32)


@helper
def axes_of(views: Array, index: int) -> View:
    """One of (n, 3, 3) views as tuples, which stay in registers."""
    return (
        (views[index, 0, 0], views[index, 0, 1], views[index, 0, 2]),
        (views[index, 1, 0], views[index, 1, 1], views[index, 1, 2]),
        (views[index, 2, 0], views[index, 2, 1], views[index, 2, 2]),
    )


@helper
def extent(half_sides: Vector, axis: Vector) -> Any:
    """How far along an axis a box reaches from its centre."""
    return dot(half_sides, (abs(axis[0]), abs(axis[1]), abs(axis[2])))


@helper
def ruler(reach: Array, axis: Vector, cells: int) -> Ruler:
    """The ruler that cuts a box about the origin, with (3,) half sides, into `cells`."""
    shift = extent((reach[0], reach[1], reach[2]), axis) + _MARGIN
    return shift, np.float32(cells) / (shift + shift)


@helper
def in_cells(position: Any, ruler: Ruler) -> Any:
    """A position, or lanes of them, in cells from the ruler's start."""
    return (position + ruler[0]) * ruler[1]
