"""A mesh's triangles, arranged for asking which of them a line of sight crosses.

Triangles lie in clusters of 16 neighbours, which are tested together, one in each *lane* of a
vector (see `kernels.lanes`).
"""

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.random import bits
from modelnet_tool.geometry.spatial_order import spatial_order
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.vectors import Vector, cross, least, minus, row
from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.kernels.lanes import (
    aligned_empty,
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

# Offsets into flat arrays; CLUSTER and GROUP are the sizes of whole records.
# Vectors are stored 16 at a time: their x, then their y, then their z.
X, Y, Z = 0, 16, 32
# A cluster has its triangles' three corners and their unit normals.
A, B, C, NORMAL, CLUSTER = 0, 48, 96, 144, 192
# A group has the boxes of 16 clusters: their centres, and half their sides.
CENTER, HALF, GROUP = 0, 48, 96
# Boxes are this much too large, so that rounding can't carry a line past one.
_MARGIN = 1e-5
# A mesh of many layers is tested in passes. The first has a sample of the clusters that is at most
# this many layers deep, which is enough to stop many lines.
_FIRST_LAYERS = 4


class Occluders(NamedTuple):
    """The triangles of a surface, in a frame where it lies within 2 of the origin.

    clusters, groups: flat float32, laid out as above.
    pass_ends: (p,) int64, the cluster at which each pass ends. The clusters before each end are an
    even sample of the whole surface.
    reach: (3,) float32, the greatest size of a coordinate along each axis.
    layers: how many triangles a random line through the box crosses, on average.
    """

    clusters: Array
    groups: Array
    pass_ends: Array
    reach: Array
    layers: float


def arrange(surface: Surface, vertices: Array, box: Array, factor: float) -> Occluders:
    """The occluders of a surface. A triangle that repeats another, either way round, is left out.

    vertices: (v, 3) float32, centred and scaled by `factor`. box: the (2, 3) bounds of those used.
    """
    order, area = _distinct_in_spatial_order(surface, vertices)
    reach = np.maximum(-box[0], box[1])
    x, y, z = reach.tolist()
    scale = factor / surface.factor
    # By Cauchy's formula, this is twice the surface's area divided by the box's.
    layers = area * scale * scale / (4 * (x * y + y * z + z * x) + 1e-30)

    cluster_count = math.ceil(len(order) / 16)
    cluster_order, pass_ends = _passes(cluster_count, layers)
    clusters = aligned_empty(cluster_count * CLUSTER)
    groups = aligned_zeros(math.ceil(cluster_count / 16) * GROUP)
    _fill_corners(vertices, surface.triangles, order, cluster_order, clusters)
    _fill_normals_and_boxes(clusters, groups)
    return Occluders(clusters, groups, pass_ends, reach.astype(np.float32), layers)


def no_occluders() -> Occluders:
    """An empty scene, in which every line of sight is open."""
    nothing = np.zeros(0, np.float32)
    return Occluders(nothing, nothing, np.zeros(1, np.int64), np.ones(3, np.float32), 0.0)


def _distinct_in_spatial_order(surface: Surface, vertices: Array) -> tuple[Array, float]:
    """(n,) uint32 triangles that have an area and repeat no earlier one, and their total area."""
    count = len(surface.areas)
    hashes = np.empty(len(vertices), np.uint64)
    table = np.zeros(4 << count.bit_length(), np.uint32)
    kept = np.empty(count, np.uint32)
    centers = np.empty((count, 3), np.float32)
    count, area = _list_distinct(
        vertices, surface.triangles, surface.areas, hashes, table, kept, centers
    )
    return kept.take(spatial_order(centers[:count], crowded=64)), area


def _passes(count: int, layers: float) -> tuple[Array, Array]:
    """An order for `count` clusters, and the position in that order at which each pass ends.

    With three passes, every 16th cluster comes first, then the rest of every 4th, then all others.
    """
    sparsest = np.arange(count)
    later_passes = []
    while layers > _FIRST_LAYERS and len(sparsest) > 4:
        later_passes.append(np.delete(sparsest, slice(None, None, 4)))
        sparsest = sparsest[::4]
        layers /= 4
    if not later_passes:
        return sparsest, np.array([count], np.int64)
    passes = [sparsest, *reversed(later_passes)]
    return np.concatenate(passes), np.cumsum([len(part) for part in passes], dtype=np.int64)


@helper
def vectors(array: Array, at: int) -> Vector:
    """Lanes of the x, y and z of 16 vectors."""
    return load16(array, at + X), load16(array, at + Y), load16(array, at + Z)


@kernel
def _list_distinct(
    vertices: Array,
    triangles: Array,
    areas: Array,
    hashes: Array,
    table: Array,
    kept: Array,
    centers: Array,
) -> tuple[int, float]:
    """List the triangles to keep with their centres (times 3), and give their number and area.

    `geometry.distinct` finds equal faces too. This only asks whether one is new, from a mark in a
    hash table, which is several times as fast; and it runs for every mesh.
    """
    # Adding 0 turns -0 into 0, so that equal numbers have equal bits.
    zero = np.float32(0)
    for v in range(len(vertices)):
        x, y, z = row(vertices, v)
        xy = float32_bits(x + zero) << 32 ^ float32_bits(y + zero)
        hashes[v] = bits(xy, float32_bits(z + zero))
    last_slot = unsigned(len(table) - 1)
    for t in range(len(triangles)):
        a, b, c = row(triangles, t)
        key = hashes[a] + hashes[b] + hashes[c]
        slot = key & last_slot
        mark = np.uint32(key >> unsigned(32)) | np.uint32(1)
        # While the slot is neither empty nor this mark's. As a product, that is one branch.
        while unsigned(table[slot]) * unsigned(table[slot] ^ mark):
            slot = (slot + unsigned(1)) & last_slot
        kept[t] = (table[slot] == 0) & (areas[t] > 0)
        table[slot] = mark if areas[t] > 0 else table[slot]

    # Turn those flags into a list. Doing so in a loop of its own lets the look-ups above overlap.
    count = 0
    for t in range(len(triangles)):
        is_new = kept[t]
        kept[unsigned(count)] = t
        count += is_new

    area = 0.0
    for i in range(count):
        a, b, c = row(triangles, kept[i])
        area += areas[kept[i]]
        for k in range(3):
            centers[i, k] = vertices[a, k] + vertices[b, k] + vertices[c, k]
    return count, area


@kernel
def _fill_corners(
    vertices: Array, triangles: Array, order: Array, cluster_order: Array, clusters: Array
) -> None:
    """Store in cluster c the corners of 16 triangles, from `order[16 * cluster_order[c]]` on."""
    for cluster in range(len(cluster_order)):
        for lane in range(16):
            rank = 16 * cluster_order[cluster] + lane
            a, b, c = row(triangles, order[unsigned(least(rank, len(order) - 1))])
            if rank >= len(order):
                # A spare lane is a single point, which blocks nothing.
                b = c = a
            for axis in range(3):
                at = cluster * CLUSTER + Y * axis + lane
                clusters[unsigned(at + A)] = vertices[a, axis]
                clusters[unsigned(at + B)] = vertices[b, axis]
                clusters[unsigned(at + C)] = vertices[c, axis]


@helper
def _in_float64(clusters: Array, at: int) -> Vector:
    x, y, z = vectors(clusters, at)
    return as_float64(x), as_float64(y), as_float64(z)


@kernel
def _fill_normals_and_boxes(clusters: Array, groups: Array) -> None:
    """From each cluster's corners, work out its normals, and its box in its group."""
    for cluster in range(len(clusters) // CLUSTER):
        at = cluster * CLUSTER
        # In float32, the plane of a sliver would miss its far end.
        corner = _in_float64(clusters, at + A)
        ab = minus(_in_float64(clusters, at + B), corner)
        ac = minus(_in_float64(clusters, at + C), corner)
        normal = cross(ab, ac)
        x, y, z = as_float32(normal[0]), as_float32(normal[1]), as_float32(normal[2])
        length = square_root(x * x + y * y + z * z)
        store(clusters, at + NORMAL + X, x / length)
        store(clusters, at + NORMAL + Y, y / length)
        store(clusters, at + NORMAL + Z, z / length)

        box = (cluster >> 4) * GROUP + (cluster & 15)
        for axis in (X, Y, Z):
            a = load16(clusters, at + A + axis)
            b = load16(clusters, at + B + axis)
            c = load16(clusters, at + C + axis)
            low = smallest(minimum(minimum(a, b), c))
            high = largest(maximum(maximum(a, b), c))
            groups[unsigned(box + CENTER + axis)] = (high + low) / 2
            groups[unsigned(box + HALF + axis)] = (high - low) / 2 + _MARGIN
