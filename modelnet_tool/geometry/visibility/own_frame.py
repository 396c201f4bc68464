"""The frame in which a mesh is looked at: centred, of a size near 1, and along its own axes.

Man-made shapes have their openings along their own axes, however they lie in their files. So views
along those axes settle most points, and boxes along them fit closely.
"""

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.vectors import (
    Vector,
    box_of_rows,
    cross,
    dot,
    greatest,
    least,
    minus,
    row,
)
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

# The axes are chosen among about 256 faces that have at least 1/64 of the largest one's area.
_LARGE_SHARE = 64
_MOST_FACES = 256
# Faces are at right angles if the cosine between their normals is under this.
_RIGHT_ANGLE = 0.02


def own_axes(surface: Surface) -> Array:
    """(3, 3) axes: the normal of the largest face, and of the largest at right angles to it."""
    areas = surface.areas
    (large,) = (areas >= areas.max() / _LARGE_SHARE).nonzero()
    large = large[:: len(large) // _MOST_FACES + 1].copy()
    axes = np.empty((3, 3))
    _choose_axes(surface.normals(large).astype(np.float64), areas.take(large), axes)
    return axes


class OwnFrame(NamedTuple):
    """A point's coordinates in this frame are `(axes * factor) @ (point - center)`."""

    center: Array
    axes: Array
    factor: float

    def place_vertices(self, vertices: Array, is_used: Array) -> tuple[Array, Array]:
        """(v, 3) float64 vertices as float32 in this frame, and the (2, 3) box of the used ones."""
        placed = np.empty(vertices.shape, np.float32)
        box = np.array(_place_vertices(vertices, is_used, *self, placed), np.float64)
        return placed, box

    def place_points(self, points: Array, normals: Array, reach: Array) -> tuple[Array, Array]:
        """(n, 3) float64 points and their float32 normals, both as float32 in this frame.

        reach: (3,) float32, the greatest size that each coordinate may have. Far from the origin,
        rounding can carry a point out of the mesh's box, and so off the grids that cover the box.
        """
        placed_points = np.empty(points.shape, np.float32)
        placed_normals = np.empty(points.shape, np.float32)
        _place_points(
            points.ravel(),
            normals.ravel(),
            *self,
            reach,
            placed_points.ravel(),
            placed_normals.ravel(),
        )
        return placed_points, placed_normals


@kernel
def _choose_axes(normals: Array, areas: Array, axes: Array) -> None:
    largest = 0
    for i in range(len(areas)):
        if areas[i] > areas[largest]:
            largest = i
    first = row(normals, largest)

    # If no face is at right angles to the largest, use whichever of x, y and z is most nearly so.
    x, y, z = abs(first[0]), abs(first[1]), abs(first[2])
    if x <= y and x <= z:
        other = 1.0, 0.0, 0.0
    elif y <= z:
        other = 0.0, 1.0, 0.0
    else:
        other = 0.0, 0.0, 1.0
    other_area = 0.0
    for i in range(len(areas)):
        if areas[i] > other_area and abs(dot(row(normals, i), first)) < _RIGHT_ANGLE:
            other = row(normals, i)
            other_area = areas[i]

    third = cross(first, other)
    length = math.sqrt(dot(third, third))
    third = third[0] / length, third[1] / length, third[2] / length
    second = cross(third, first)
    for k in range(3):
        axes[0, k], axes[1, k], axes[2, k] = first[k], second[k], third[k]


@helper
def _scaled_rows(axes: Array, factor: float) -> tuple[Vector, Vector, Vector]:
    return (
        (axes[0, 0] * factor, axes[0, 1] * factor, axes[0, 2] * factor),
        (axes[1, 0] * factor, axes[1, 1] * factor, axes[1, 2] * factor),
        (axes[2, 0] * factor, axes[2, 1] * factor, axes[2, 2] * factor),
    )


@helper
def _along(vector: Vector, axes: tuple[Vector, Vector, Vector]) -> Vector:
    """A float64 vector's coordinates along three axes, as float32."""
    x, y, z = dot(vector, axes[0]), dot(vector, axes[1]), dot(vector, axes[2])
    return np.float32(x), np.float32(y), np.float32(z)


@kernel
def _place_vertices(
    vertices: Array, is_used: Array, center: Array, axes: Array, factor: float, out: Array
) -> tuple[Vector, Vector]:
    origin = center[0], center[1], center[2]
    scaled_axes = _scaled_rows(axes, factor)
    for v in range(len(vertices)):
        out[v, 0], out[v, 1], out[v, 2] = _along(minus(row(vertices, v), origin), scaled_axes)

    return box_of_rows(out, is_used, np.float32(np.inf))


@kernel
def _place_points(
    points: Array,
    normals: Array,
    center: Array,
    axes: Array,
    factor: float,
    reach: Array,
    out_points: Array,
    out_normals: Array,
) -> None:
    # Flat arrays and no inner loops let this be vectorised.
    origin = center[0], center[1], center[2]
    x_reach, y_reach, z_reach = reach[0], reach[1], reach[2]
    scaled_axes = _scaled_rows(axes, factor)
    for i in range(len(points) // 3):
        point = points[3 * i], points[3 * i + 1], points[3 * i + 2]
        x, y, z = _along(minus(point, origin), scaled_axes)
        out_points[3 * i] = greatest(least(x, x_reach), -x_reach)
        out_points[3 * i + 1] = greatest(least(y, y_reach), -y_reach)
        out_points[3 * i + 2] = greatest(least(z, z_reach), -z_reach)

    unit_axes = _scaled_rows(axes, 1.0)
    for i in range(len(normals) // 3):
        x, y, z = normals[3 * i], normals[3 * i + 1], normals[3 * i + 2]
        x, y, z = _along((np.float64(x), np.float64(y), np.float64(z)), unit_axes)
        out_normals[3 * i], out_normals[3 * i + 1], out_normals[3 * i + 2] = x, y, z
