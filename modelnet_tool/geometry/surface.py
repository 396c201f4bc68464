"""Areas and normals of triangles, and uniform points on them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.random import bits, uniform_pair
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

_TINY_AREA = 1e-50


class Samples(NamedTuple):
    """Points on a mesh.

    points: (n, 3) float64. triangle_ids: (n,) int64, the triangle that each lies on.
    barycentric: (n, 2) float64, the weights of that triangle's second and third corner.
    """

    points: Array
    triangle_ids: Array
    barycentric: Array

    def take(self, rows: Array) -> Samples:
        return Samples(*(column.take(rows, axis=0) for column in self))


class Surface:
    """A mesh, ready to be drawn from.

    areas: (t,) float64, of the mesh scaled by `factor`, so that no size overflows.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.vertices = mesh.vertices
        # Unsigned indices spare the kernels numba's test for negative ones.
        self.triangles = mesh.triangles.view(np.uint32)
        self.factor = frame(mesh.vertices)[1]
        self.areas = np.empty(len(mesh.triangles))
        self._running = np.empty_like(self.areas)
        _measure(self.vertices, self.triangles, self.factor, self.areas, self._running)
        if self._running[-1] < _TINY_AREA:
            # A far vertex has set the scale, and areas may have underflowed. Edges ignore it.
            corners = self.vertices[self.triangles] / 2
            edges = (corners[:, 1:] - corners[:, :1]).reshape(-1, 3)
            self.factor = frame(np.vstack([edges, -edges]))[1]
            _measure(self.vertices, self.triangles, self.factor, self.areas, self._running)
        if not 0 < self._running[-1] < math.inf:
            raise DataError("the mesh has no surface area: every face is a line or a point")

    @property
    def area(self) -> float:
        return float(self._running[-1]) / self.factor / self.factor

    def part(self, triangle_ids: Array) -> Surface:
        """Some of the triangles, in that order, as a surface of their own."""
        vertices, triangles = self.vertices, self.triangles.take(triangle_ids, axis=0)
        if triangles.size < len(vertices) / 2:
            # Each of many small parts must not cost a pass over all the vertices.
            vertices = vertices.take(triangles.ravel(), axis=0)
            triangles = np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
        return Surface(Mesh.unchecked(vertices, triangles.view(np.int32), triangle_ids))

    def draw(self, count: int, key: int) -> Samples:
        """Independent uniform points."""
        points, ids, weights = np.empty((count, 3)), np.empty(count, np.int64), np.empty(2 * count)
        guide = np.zeros(max(count, len(self.areas) // 4) + 3, np.uint32)
        mesh = self.vertices, self.triangles, self._running
        _draw(*mesh, guide, key, np.empty(count), points, ids, weights)
        return Samples(points, ids, weights.reshape(count, 2))

    def locate(self, points: Array, triangle_ids: Array) -> Samples:
        """(n, 3) float64 points that lie on the (n,) triangles, with their places in them."""
        a, b, c = (self.vertices.take(self.triangles[triangle_ids, k], axis=0) for k in range(3))
        ab, ac, ap = ((corner - a) * self.factor for corner in (b, c, points))
        normal = np.cross(ab, ac)
        weights = [(np.cross(*sides) * normal).sum(axis=1) for sides in ((ap, ac), (ab, ap))]
        barycentric = np.stack(weights, axis=1) / (normal * normal).sum(axis=1, keepdims=True)
        return Samples(points, triangle_ids, barycentric)

    def normals(self, triangle_ids: Array) -> Array:
        """(n, 3) float32 unit normals, by their winding, of (n,) int64 triangles."""
        if len(triangle_ids) > 2 * len(self.areas):
            return self.normals(np.arange(len(self.areas), dtype=np.int64)).take(triangle_ids, 0)
        normals = np.empty((len(triangle_ids), 3), np.float32)
        _normals(self.vertices, self.triangles, self.factor, triangle_ids, normals)
        return normals

    def centers(self, triangle_ids: Array) -> Array:
        """(n, 3) float64 centres of triangles."""
        a, b, c = (self.vertices.take(self.triangles[triangle_ids, k], axis=0) for k in range(3))
        return a + ((b - a) + (c - a)) / 3

    def inward(self, points: Array, triangle_ids: Array) -> Array:
        """Points moved a little toward their triangles' centres, off any edge or corner."""
        return points + (self.centers(triangle_ids) - points) / 16

    def is_used(self) -> Array:
        """(v,) bool: which vertices belong to a triangle that has an area."""
        used = np.zeros(len(self.vertices), np.bool_)
        _mark_used(self.triangles, self.areas, used)
        return used

    def used_vertices(self) -> Array:
        """(n, 3) float64 vertices of the triangles that have an area."""
        used = self.is_used()
        if used.all():
            return self.vertices
        return self.vertices.compress(used, axis=0)


@helper
def cross(vertices: Array, a: int, b: int, c: int, factor: float) -> tuple[float, float, float]:
    """The normal of the triangle a, b, c scaled by `factor`, twice as long as its area."""
    ux = (vertices[b, 0] - vertices[a, 0]) * factor
    uy = (vertices[b, 1] - vertices[a, 1]) * factor
    uz = (vertices[b, 2] - vertices[a, 2]) * factor
    vx = (vertices[c, 0] - vertices[a, 0]) * factor
    vy = (vertices[c, 1] - vertices[a, 1]) * factor
    vz = (vertices[c, 2] - vertices[a, 2]) * factor
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@kernel
def _measure(
    vertices: Array, triangles: Array, factor: float, areas: Array, running: Array
) -> None:
    total = 0.0
    for t in range(len(triangles)):
        x, y, z = cross(vertices, triangles[t, 0], triangles[t, 1], triangles[t, 2], factor)
        area = 0.5 * math.sqrt(x * x + y * y + z * z)
        total += area
        areas[t], running[t] = area, total


@kernel
def _normals(
    vertices: Array, triangles: Array, factor: float, triangle_ids: Array, out: Array
) -> None:
    for i in range(len(triangle_ids)):
        t = triangle_ids[i]
        x, y, z = cross(vertices, triangles[t, 0], triangles[t, 1], triangles[t, 2], factor)
        length = math.sqrt(x * x + y * y + z * z)
        # Adding 0 turns -0 into 0, which compresses and prints better.
        out[i, 0], out[i, 1], out[i, 2] = x / length + 0.0, y / length + 0.0, z / length + 0.0


@kernel
def _mark_used(triangles: Array, areas: Array, used: Array) -> None:
    for t in range(len(triangles)):
        if areas[t] > 0:
            used[triangles[t, 0]] = used[triangles[t, 1]] = used[triangles[t, 2]] = True


@kernel
def _draw(
    vertices: Array,
    triangles: Array,
    running: Array,
    guide: Array,
    key: int,
    positions: Array,
    points: Array,
    triangle_ids: Array,
    weights: Array,
) -> None:
    # guide[k] counts the triangles that end before the k-th equal share of the area, so a
    # search that starts there takes a step or two.
    total = running[len(running) - 1]
    shares = (len(guide) - 2) / total
    for t in range(len(running)):
        guide[np.uint32(running[t] * shares + 1)] = t + 1
    before = guide[0]
    for k in range(len(guide)):
        before = guide[k] if guide[k] > before else before
        guide[k] = before

    # Made in a loop of their own, for a flat array, the random numbers are vectorised.
    for i in range(len(points)):
        positions[i] = signed(bits(key, 2 * i) >> unsigned(12)) * 2.0**-52 * total
        u, v = uniform_pair(key, 2 * i + 1)
        # The lesser of two uniform numbers, and what the greater leaves, are uniform on a triangle.
        weights[unsigned(2 * i)] = u if u < v else v
        weights[unsigned(2 * i + 1)] = 1.0 - (u if u > v else v)

    for i in range(len(points)):
        position = positions[i]
        triangle = unsigned(guide[np.uint32(position * shares)])
        triangle += unsigned(running[triangle] <= position)
        while running[triangle] <= position:
            triangle += unsigned(1)
        triangle_ids[i] = triangle

    for i in range(len(points)):
        u, v = weights[unsigned(2 * i)], weights[unsigned(2 * i + 1)]
        face = np.uint32(triangle_ids[i])
        a, b, c = triangles[face, 0], triangles[face, 1], triangles[face, 2]
        x, y, z = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        x += u * (vertices[b, 0] - x) + v * (vertices[c, 0] - x)
        y += u * (vertices[b, 1] - y) + v * (vertices[c, 1] - y)
        z += u * (vertices[b, 2] - z) + v * (vertices[c, 2] - z)
        points[i, 0], points[i, 1], points[i, 2] = x, y, z
