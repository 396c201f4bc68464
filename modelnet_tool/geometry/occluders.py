"""A mesh's triangles, arranged for asking which of them cover a point from a direction.

Triangles lie in clusters of 16 neighbours. For a view, the points are sorted into strips across
it, and each cluster is tested, all 16 at once, against the points in its box.
"""

import math
from typing import Any

import numpy as np

from modelnet_tool.geometry.random import bits
from modelnet_tool.geometry.spatial_order import spatial_order
from modelnet_tool.geometry.surface import Surface, cross
from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.kernels.lanes import (
    aligned_zeros,
    count_bits,
    float32_bits,
    largest,
    load16,
    maximum,
    minimum,
    smallest,
)
from modelnet_tool.shapes import Array

# A face whose plane passes this near a point, in a mesh that reaches 0.5 to 1, doesn't cover it:
# it is the point's own face, or a coplanar one that differs by the rounding in the file.
_COPLANAR = np.float32(2e-5)
# A cluster is 16 each of x, y and z of three corners and of a plane's normal, and its offset.
_X, _Y, _Z = 0, 16, 32
_A, _B, _C, _NORMAL, _OFFSET, _CLUSTER = 0, 48, 96, 144, 192, 208
# No point of the box from -1 to 1 is this far from its centre.
_REACH = np.float32(1.75)


def cluster(surface: Surface, unit: Array) -> Array:
    """The clusters of a surface, whose vertices within -1 to 1 are the (v, 3) float32 `unit`.

    A triangle that repeats another, either way round, is left out.
    """
    count = len(surface.areas)
    kept, centers = np.empty(count, np.uint32), np.empty((count, 3), np.float32)
    hashes, table = np.empty(len(unit), np.uint64), np.zeros(4 << count.bit_length(), np.uint32)
    count = _distinct(unit, surface.triangles, surface.areas, hashes, table, kept, centers)
    order = spatial_order(centers[:count], crowded=64)
    del hashes, table, centers
    clusters = aligned_zeros(-(-count // 16) * _CLUSTER)
    _fill(surface.vertices, surface.triangles, surface.factor, unit, kept, order, clusters)
    return clusters


class Probes:
    """Points to be looked at, with the room that a view of them needs.

    After `look`, the first `count` of `point_ids` are the points looked at, and `hits` has for
    each the number of triangles ahead of it along the view, and behind it.
    """

    def __init__(self, points: Array) -> None:
        self._points = points
        self._cells, self.point_ids = np.empty((2, len(points)), np.uint32)
        self._sorted = np.empty((len(points), 5), np.float32)
        self._starts = np.empty(4 * self._strips(len(points)) ** 2 + 2, np.uint32)
        self.hits = np.empty((len(points), 2), np.int32)

    @staticmethod
    def _strips(count: int) -> int:
        return 2 + math.isqrt(count)

    def look(self, clusters: Array, view: Array, active: Array, count: int) -> None:
        """Look at the points `active[:count]` along the last row of the rotation `view`."""
        grid = view, self._strips(count), self._starts, self._sorted, self.hits
        _sort_points(self._points, active, count, self._cells, self.point_ids, *grid)
        _sweep(clusters, *grid)


@kernel
def _distinct(
    unit: Array,
    triangles: Array,
    areas: Array,
    hashes: Array,
    table: Array,
    kept: Array,
    centers: Array,
) -> int:
    """List the triangles to keep with their centres (times 3), and count them."""
    zero = np.float32(0)
    for v in range(len(unit)):
        x, y = float32_bits(unit[v, 0] + zero), float32_bits(unit[v, 1] + zero)
        hashes[v] = bits(x << 32 ^ y, float32_bits(unit[v, 2] + zero))
    count, wrap = 0, unsigned(len(table) - 1)
    for t in range(len(triangles)):
        both = hashes[triangles[t, 0]] + hashes[triangles[t, 1]] + hashes[triangles[t, 2]]
        slot, mark = both & wrap, np.uint32(both >> unsigned(32)) | np.uint32(1)
        while unsigned(table[slot]) * unsigned(table[slot] ^ mark):
            slot = (slot + unsigned(1)) & wrap
        kept[unsigned(count)] = t
        count += (table[slot] == 0) & (areas[t] > 0)
        table[slot] = mark if areas[t] > 0 else table[slot]

    for i in range(count):
        a, b, c = triangles[kept[i], 0], triangles[kept[i], 1], triangles[kept[i], 2]
        for k in range(3):
            centers[i, k] = unit[a, k] + unit[b, k] + unit[c, k]
    return count


@kernel
def _fill(
    vertices: Array,
    triangles: Array,
    factor: float,
    unit: Array,
    kept: Array,
    order: Array,
    clusters: Array,
) -> None:
    for place in range(len(order)):
        i = order[place]
        at = (place >> 4) * _CLUSTER + (place & 15)
        a, b, c = triangles[kept[i], 0], triangles[kept[i], 1], triangles[kept[i], 2]
        x, y, z = normal = cross(vertices, a, b, c, factor)
        scale = 1 / math.sqrt(x * x + y * y + z * z)
        for k in range(3):
            row = at + _Y * k
            clusters[unsigned(row + _A)], clusters[unsigned(row + _B)] = unit[a, k], unit[b, k]
            clusters[unsigned(row + _C)] = unit[c, k]
            clusters[unsigned(row + _NORMAL)] = normal[k] * scale
        offset = x * unit[a, 0] + y * unit[a, 1] + z * unit[a, 2]
        clusters[unsigned(at + _OFFSET)] = offset * scale
    # Spare lanes take the corners of the first, and with no plane they cover nothing.
    last = len(clusters) - _CLUSTER
    for lane in range(len(order) - last // _CLUSTER * 16, 16):
        for row in range(last, last + _NORMAL, 16):
            clusters[row + lane] = clusters[row]


@helper
def along(x: Any, y: Any, z: Any, view: Array, axis: int) -> Any:
    return x * view[axis, 0] + y * view[axis, 1] + z * view[axis, 2]


@helper
def _cell(position: Any, cells: int) -> Any:
    return np.int32((position + _REACH) * (np.float32(cells) / (_REACH + _REACH)))


@kernel
def _sort_points(
    points: Array,
    active: Array,
    count: int,
    cells: Array,
    point_ids: Array,
    view: Array,
    strips: int,
    starts: Array,
    out: Array,
    hits: Array,
) -> None:
    """Fill `out` with u, v, x, y and z by strip and column; `starts` has each cell's first."""
    columns = 4 * strips
    for k in range(strips * columns + 2):
        starts[k] = 0
    for i in range(count):
        x, y, z = points[active[i], 0], points[active[i], 1], points[active[i], 2]
        strip = _cell(along(x, y, z, view, 1), strips)
        cells[i] = strip * columns + _cell(along(x, y, z, view, 0), columns) + 1
        starts[np.uint32(cells[i] + 1)] += 1
    total = 0
    for k in range(strips * columns + 2):
        total += starts[k]
        starts[k] = total
    for i in range(count):
        at = starts[cells[i]]
        starts[cells[i]], point_ids[at] = at + 1, active[i]
        x, y, z = points[active[i], 0], points[active[i], 1], points[active[i], 2]
        out[at, 0], out[at, 1] = along(x, y, z, view, 0), along(x, y, z, view, 1)
        out[at, 2], out[at, 3], out[at, 4] = x, y, z
        hits[i, 0] = hits[i, 1] = 0


@helper
def _projected(clusters: Array, at: int, view: Array) -> tuple[Any, Any]:
    x, y, z = load16(clusters, at + _X), load16(clusters, at + _Y), load16(clusters, at + _Z)
    return along(x, y, z, view, 0), along(x, y, z, view, 1)


@kernel
def _sweep(
    clusters: Array, view: Array, strips: int, starts: Array, points: Array, hits: Array
) -> None:
    columns = 4 * strips
    for at in range(0, len(clusters), _CLUSTER):
        nx, ny = load16(clusters, at + _NORMAL + _X), load16(clusters, at + _NORMAL + _Y)
        nz, offset = load16(clusters, at + _NORMAL + _Z), load16(clusters, at + _OFFSET)
        facing = along(nx, ny, nz, view, 2) > 0
        au, av = _projected(clusters, at + _A, view)
        bu, bv = _projected(clusters, at + _B, view)
        cu, cv = _projected(clusters, at + _C, view)
        left = _cell(smallest(minimum(minimum(au, bu), cu)), columns)
        right = _cell(largest(maximum(maximum(au, bu), cu)), columns) + 1
        low = _cell(smallest(minimum(minimum(av, bv), cv)), strips)
        high = _cell(largest(maximum(maximum(av, bv), cv)), strips) + 1
        for strip in range(low, high):
            first = starts[np.uint32(strip * columns + left)]
            for i in range(first, starts[np.uint32(strip * columns + right)]):
                u, v = points[i, 0], points[i, 1]
                ax, ay, bx, by, cx, cy = au - u, av - v, bu - u, bv - v, cu - u, cv - v
                # Two triangles get exactly opposite values for the edge that they share, so no
                # point slips between them.
                ab, bc, ca = ax * by - ay * bx, bx * cy - by * cx, cx * ay - cy * ax
                inside = (maximum(maximum(ab, bc), ca) > 0) ^ (minimum(minimum(ab, bc), ca) < 0)
                height = nx * points[i, 2] + ny * points[i, 3] + nz * points[i, 4] - offset
                above = height > _COPLANAR
                inside &= above | (height < -_COPLANAR)
                hits[i, 0] += count_bits(inside & (above ^ facing))
                hits[i, 1] += count_bits(inside & ~(above ^ facing))
