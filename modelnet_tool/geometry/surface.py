"""Areas and normals of triangles, and uniform points on them."""

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.random import bits, uniform_pair
from modelnet_tool.geometry.vectors import Vector, box_of_rows, greatest, least
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

# If a mesh that is scaled to about 1 has a total area under this, its areas may have underflowed.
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
        """The points with these (n,) indices."""
        return Samples(
            self.points.take(rows, axis=0),
            self.triangle_ids.take(rows),
            self.barycentric.take(rows, axis=0),
        )


class Surface:
    """A mesh with its triangles' areas, from which random points can be drawn.

    factor: a power of two that scales the mesh to about 1, so that no area overflows.
    areas: (t,) float64, each triangle's area after that scaling.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.vertices = mesh.vertices
        # Unsigned indices spare the kernels numba's test for negative ones.
        self.triangles = mesh.triangles.view(np.uint32)
        _, self.factor = frame(mesh.vertices)
        self.areas = np.empty(len(mesh.triangles))
        self._running_areas = np.empty(len(mesh.triangles))
        self._total = self._measure()
        if self._total < _TINY_AREA:
            # A stray, far vertex may have set the scale. Take the scale from the edges instead.
            corners = self.vertices[self.triangles] / 2
            edges = (corners[:, 1:] - corners[:, :1]).reshape(-1, 3)
            _, self.factor = frame(np.vstack([edges, -edges]))
            self._total = self._measure()
        if not 0 < self._total < math.inf:
            raise DataError("the mesh has no surface area: every face is a line or a point")

    @property
    def area(self) -> float:
        """The whole area, in the mesh's own units."""
        return self._total / self.factor / self.factor

    def part(self, triangle_ids: Array) -> Surface:
        """Some of the triangles, in that order, as a surface of their own."""
        vertices = self.vertices
        triangles = self.triangles.take(triangle_ids, axis=0)
        if triangles.size < len(vertices) / 2:
            # Each of many small parts must not cost a pass over all the vertices.
            vertices = vertices.take(triangles.ravel(), axis=0)
            triangles = np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
        return Surface(Mesh.unchecked(vertices, triangles.view(np.int32), triangle_ids))

    def draw(self, count: int, key: int) -> Samples:
        """`count` independent points, uniform over the surface. `key` seeds the random numbers."""
        points = np.empty((count, 3))
        triangle_ids = np.empty(count, np.int64)
        weights = np.empty(2 * count)
        guide = np.zeros(max(count, len(self.areas) // 4) + 3, np.uint32)
        positions = np.empty(count)
        mesh = self.vertices, self.triangles, self._running_areas
        _draw(*mesh, guide, key, positions, points, triangle_ids, weights)
        return Samples(points, triangle_ids, weights.reshape(count, 2))

    def locate(self, points: Array, triangle_ids: Array) -> Samples:
        """Add barycentric weights to (n, 3) float64 points that lie on the (n,) triangles."""
        a, b, c = self._corners(triangle_ids)
        ab = (b - a) * self.factor
        ac = (c - a) * self.factor
        ap = (points - a) * self.factor
        normal = np.cross(ab, ac)
        toward_b = (np.cross(ap, ac) * normal).sum(axis=1)
        toward_c = (np.cross(ab, ap) * normal).sum(axis=1)
        whole = (normal * normal).sum(axis=1, keepdims=True)
        return Samples(points, triangle_ids, np.stack([toward_b, toward_c], axis=1) / whole)

    def normals(self, triangle_ids: Array) -> Array:
        """(n, 3) float32 unit normals, by their winding, of (n,) int64 triangles."""
        if len(triangle_ids) > 2 * len(self.areas):
            every_normal = self.normals(np.arange(len(self.areas), dtype=np.int64))
            return every_normal.take(triangle_ids, axis=0)
        normals = np.empty((len(triangle_ids), 3), np.float32)
        _normals(self.vertices, self.triangles, self.factor, triangle_ids, normals)
        return normals

    def centers(self, triangle_ids: Array) -> Array:
        """(n, 3) float64 centres of (n,) triangles."""
        a, b, c = self._corners(triangle_ids)
        return a + ((b - a) + (c - a)) / 3

    def inward(self, points: Array, triangle_ids: Array) -> Array:
        """Points moved a little toward their triangles' centres, off any edge or corner."""
        return points + (self.centers(triangle_ids) - points) / 16

    def used_box(self) -> tuple[Array, Vector, Vector]:
        """(v,) bool: which vertices a triangle with an area uses; and the corners of their box."""
        is_used = np.zeros(len(self.vertices), np.bool_)
        low, high = _mark_used(self.vertices, self.triangles, self.areas, is_used)
        return is_used, low, high

    def used_vertices(self) -> Array:
        """(n, 3) float64 vertices of the triangles that have an area."""
        is_used, _, _ = self.used_box()
        if is_used.all():
            return self.vertices
        return self.vertices.compress(is_used, axis=0)

    def _measure(self) -> float:
        return _areas(self.vertices, self.triangles, self.factor, self.areas, self._running_areas)

    def _corners(self, triangle_ids: Array) -> list[Array]:
        """The first, second and third corners of (n,) triangles, each (n, 3)."""
        triangles = self.triangles.take(triangle_ids, axis=0)
        return [self.vertices.take(triangles[:, k], axis=0) for k in range(3)]


@helper
def cross(vertices: Array, a: int, b: int, c: int, factor: float) -> Vector:
    """The normal of the triangle a, b, c scaled by `factor`, twice as long as its area."""
    ux = (vertices[b, 0] - vertices[a, 0]) * factor
    uy = (vertices[b, 1] - vertices[a, 1]) * factor
    uz = (vertices[b, 2] - vertices[a, 2]) * factor
    vx = (vertices[c, 0] - vertices[a, 0]) * factor
    vy = (vertices[c, 1] - vertices[a, 1]) * factor
    vz = (vertices[c, 2] - vertices[a, 2]) * factor
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@kernel
def _areas(vertices: Array, triangles: Array, factor: float, areas: Array, running: Array) -> float:
    """Fill in each triangle's area and the running total, and give the total area."""
    total = 0.0
    for t in range(len(triangles)):
        x, y, z = cross(vertices, triangles[t, 0], triangles[t, 1], triangles[t, 2], factor)
        area = 0.5 * math.sqrt(x * x + y * y + z * z)
        total += area
        areas[t] = area
        running[t] = total
    return total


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
def _mark_used(
    vertices: Array, triangles: Array, areas: Array, is_used: Array
) -> tuple[Vector, Vector]:
    for t in range(len(triangles)):
        if areas[t] > 0:
            is_used[triangles[t, 0]] = is_used[triangles[t, 1]] = is_used[triangles[t, 2]] = True
    return box_of_rows(vertices, is_used, np.inf)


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
    """For each point, pick a triangle in proportion to its area, and a uniform place on it.

    The triangle is the one at a random position in `running`, the running total of the areas.
    """
    # guide[k] counts the triangles that end before the k-th equal share of the area, so a
    # search that starts there takes a step or two.
    total = running[len(running) - 1]
    shares = (len(guide) - 2) / total
    for t in range(len(running)):
        guide[np.uint32(running[t] * shares + 1)] = t + 1
    before = guide[0]
    for k in range(len(guide)):
        before = greatest(guide[k], before)
        guide[k] = before

    # Made in a loop of their own, for a flat array, the random numbers are vectorised.
    for i in range(len(points)):
        positions[i] = signed(bits(key, 2 * i) >> unsigned(12)) * 2.0**-52 * total
        u, v = uniform_pair(key, 2 * i + 1)
        # For uniform u and v, the weights min(u, v) and 1 - max(u, v) are uniform on a triangle.
        weights[unsigned(2 * i)] = least(u, v)
        weights[unsigned(2 * i + 1)] = 1.0 - greatest(u, v)

    # The first step is taken without a branch, since it is needed about half the time.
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
