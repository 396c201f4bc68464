"""A mesh's triangles, arranged for asking which of them a line of sight crosses.

Triangles lie in clusters of 16 neighbours, which are tested together.
"""

from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.geometry.random import bits
from modelnet_tool.geometry.spatial_order import spatial_order
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.kernels.lanes import (
    aligned_zeros,
    as_float32,
    as_float64,
    float32_bits,
    largest,
    load16,
    maximum,
    minimum,
    smallest,
    square_root,
    store,
)
from modelnet_tool.model.arrays import Array

# Vectors are stored 16 at a time: their x, then their y, then their z.
X, Y, Z = 0, 16, 32
# A cluster has its triangles' three corners and their unit normals.
A, B, C, NORMAL, CLUSTER = 0, 48, 96, 144, 192
# A group has the boxes of 16 clusters: their centres, and half their sides.
CENTER, HALF, GROUP = 0, 48, 96
# Boxes are this much too large, so that rounding can't carry a line past one.
_MARGIN = 1e-5
# The first pass over a deep mesh has at most this many layers, which stop many lines.
_FIRST_LAYERS = 4


class Occluders(NamedTuple):
    """The triangles of a surface, in a frame where it lies within 2 of the origin.

    clusters, groups: flat float32, laid out as above.
    pass_ends: (p,) int64. The clusters up to each of these are a thinned copy of the whole surface.
    reach: (3,) float32, the greatest size of a coordinate along each axis.
    layers: how many triangles a random line through the box crosses, on average.
    """

    clusters: Array
    groups: Array
    pass_ends: Array
    reach: Array
    layers: float


def arrange(surface: Surface, unit: Array, reach: Array, factor: float) -> Occluders:
    """The occluders of a surface whose vertices, centred and scaled by `factor`, are `unit`.

    unit: (v, 3) float32. A triangle that repeats another, either way round, is left out.
    """
    count, triangles = len(surface.areas), surface.triangles
    kept, centers = np.empty(count, np.uint32), np.empty((count, 3), np.float32)
    hashes, table = np.empty(len(unit), np.uint64), np.zeros(4 << count.bit_length(), np.uint32)
    count, area = _distinct(unit, triangles, surface.areas, hashes, table, kept, centers)
    order = kept.take(spatial_order(centers[:count], crowded=64))
    del hashes, table, centers

    x, y, z = reach.tolist()
    scale = factor / surface.factor
    layers = area * scale * scale / (4 * (x * y + y * z + z * x) + 1e-30)
    sources, pass_ends = _passes(-(-count // 16), layers)
    clusters = aligned_zeros(len(sources) * CLUSTER)
    groups = aligned_zeros(-(-len(sources) // 16) * GROUP)
    _fill_corners(unit, triangles, order, sources, clusters)
    _fill_normals_and_boxes(clusters, groups)
    return Occluders(clusters, groups, pass_ends, reach.astype(np.float32), layers)


def _passes(count: int, layers: float) -> tuple[Array, Array]:
    """An order for `count` clusters, such as every 16th, every 4th, the rest; and those ends."""
    rest, passes = np.arange(count), []
    while layers > _FIRST_LAYERS and len(rest) > 4:
        passes.append(np.delete(rest, slice(None, None, 4)))
        rest, layers = rest[::4], layers / 4
    if not passes:
        return rest, np.array([count], np.int64)
    passes = [rest, *reversed(passes)]
    return np.concatenate(passes), np.cumsum([len(part) for part in passes], dtype=np.int64)


@helper
def vectors(array: Array, at: int) -> tuple[Any, Any, Any]:
    """Lanes of the x, y and z of 16 vectors."""
    return load16(array, at + X), load16(array, at + Y), load16(array, at + Z)


@kernel
def _distinct(
    unit: Array,
    triangles: Array,
    areas: Array,
    hashes: Array,
    table: Array,
    kept: Array,
    centers: Array,
) -> tuple[int, float]:
    """List the triangles to keep with their centres (times 3), and give their number and area.

    This compares hashes alone, which makes it four times as fast as `first_equal`.
    """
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
        kept[t] = (table[slot] == 0) & (areas[t] > 0)
        table[slot] = mark if areas[t] > 0 else table[slot]
    # Listing them in a loop of its own lets the look-ups above overlap.
    for t in range(len(triangles)):
        is_new, kept[unsigned(count)] = kept[t], t
        count += is_new

    area = 0.0
    for i in range(count):
        a, b, c = triangles[kept[i], 0], triangles[kept[i], 1], triangles[kept[i], 2]
        area += areas[kept[i]]
        for k in range(3):
            centers[i, k] = unit[a, k] + unit[b, k] + unit[c, k]
    return count, area


@kernel
def _fill_corners(
    unit: Array, triangles: Array, order: Array, sources: Array, clusters: Array
) -> None:
    """Give each cluster the 16 triangles of `order` from 16 times its number in `sources`."""
    for cluster in range(len(sources)):
        for lane in range(16):
            rank = 16 * sources[cluster] + lane
            t = order[unsigned(min(rank, len(order) - 1))]
            a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            if rank >= len(order):
                # A spare lane is a single point, which blocks nothing.
                b = c = a
            for axis in range(3):
                at = cluster * CLUSTER + Y * axis + lane
                clusters[unsigned(at + A)] = unit[a, axis]
                clusters[unsigned(at + B)] = unit[b, axis]
                clusters[unsigned(at + C)] = unit[c, axis]


@helper
def _precise(clusters: Array, at: int) -> tuple[Any, Any, Any]:
    x, y, z = vectors(clusters, at)
    return as_float64(x), as_float64(y), as_float64(z)


@kernel
def _fill_normals_and_boxes(clusters: Array, groups: Array) -> None:
    for cluster in range(len(clusters) // CLUSTER):
        at = cluster * CLUSTER
        # In float32, the plane of a sliver would miss its far end.
        ax, ay, az = _precise(clusters, at + A)
        bx, by, bz = _precise(clusters, at + B)
        cx, cy, cz = _precise(clusters, at + C)
        bx, by, bz, cx, cy, cz = bx - ax, by - ay, bz - az, cx - ax, cy - ay, cz - az
        x, y = as_float32(by * cz - bz * cy), as_float32(bz * cx - bx * cz)
        z = as_float32(bx * cy - by * cx)
        length = square_root(x * x + y * y + z * z)
        store(clusters, at + NORMAL + X, x / length)
        store(clusters, at + NORMAL + Y, y / length)
        store(clusters, at + NORMAL + Z, z / length)

        box = (cluster >> 4) * GROUP + (cluster & 15)
        for axis in (X, Y, Z):
            a, b = load16(clusters, at + A + axis), load16(clusters, at + B + axis)
            c = load16(clusters, at + C + axis)
            low, high = smallest(minimum(minimum(a, b), c)), largest(maximum(maximum(a, b), c))
            groups[unsigned(box + CENTER + axis)] = (high + low) / 2
            groups[unsigned(box + HALF + axis)] = (high - low) / 2 + _MARGIN
