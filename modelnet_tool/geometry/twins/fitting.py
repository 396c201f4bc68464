"""Bring meshes into one frame, in which twins differ only by a turn."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.surface import Surface
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh


class Fitted(NamedTuple):
    """A mesh centred on its box, and scaled so that the box has a diagonal of 1.

    vertices: (v, 3) float64, without those that no triangle here uses.
    triangles: (t, 3) int32, only those that have an area.
    sides: (3,), the sides of the box.
    """

    vertices: Array
    triangles: Array
    sides: Array


class Turn(NamedTuple):
    """A way to swap and mirror the axes: new axis k is old axis `order[k]` times `signs[k]`."""

    order: Array
    signs: Array

    def apply(self, points: Array) -> Array:
        """Turn (..., 3) points."""
        return points.take(self.order, axis=-1) * self.signs

    def undo(self, points: Array) -> Array:
        """Turn (..., 3) points back."""
        return (points * self.signs).take(self.order.argsort(), axis=-1)


# All 48 turns, of which the first changes nothing. Other modules name a turn by its index here.
TURNS = [
    Turn(np.array(order), np.array(signs))
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def fit(mesh: Mesh) -> Fitted:
    """Centre and scale a mesh. Faces with no area and stray vertices don't count."""
    surface = Surface(mesh)
    vertices = mesh.vertices
    triangles = mesh.triangles.compress(surface.areas > 0, axis=0)
    is_used, low, high = surface.used_box()
    if not is_used.all():
        vertices = vertices.compress(is_used, axis=0)
        new_ids = is_used.cumsum(dtype=np.int32) - 1
        triangles = new_ids.take(triangles)

    # Halves can be added and subtracted without overflow.
    half_low, half_high = np.array([low, high]) / 2
    sides = 2 * (half_high - half_low)
    diagonal = math.hypot(*sides)
    center = half_low + half_high
    return Fitted((vertices - center) / diagonal, triangles, sides / diagonal)
