"""Exact farthest point sampling.

A point's gap is its squared distance to the nearest point chosen so far. Points lie in buckets of
64 neighbours, buckets in groups of 16, and each bucket and group knows its box and its greatest
gap. A newly chosen point can shrink no gap in a box that is farther from it than that, so nearly
all boxes are skipped. Rounding never makes a box seem farther than a point inside it, so the
result is that of the textbook loop.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from modelnet_tool.geometry.compiled import helper, kernel
from modelnet_tool.geometry.frame import frame, in_space, to_float32
from modelnet_tool.geometry.lanes import (
    aligned_zeros,
    float32_bits,
    largest,
    load16,
    load64,
    lowest_bit,
    maximum,
    minimum,
    smallest,
    store,
    without_lowest,
)
from modelnet_tool.geometry.spatial_order import spatial_order
from modelnet_tool.shapes import Array

# A bucket is 64 each of x, y, z and gap. A block of boxes is 16 each of low x, y, z, high x, y, z.
_BUCKET = 4 * 64
_BLOCK = 6 * 16
_LAST_INDEX = 0xFFFFFFFF


def farthest_points(points: Array, count: int, start: int = 0) -> Array:
    """(count,) int64 indices, in the order chosen, into (n, 2 or 3) float32 or float64 points."""
    points = in_space(points)
    if points.dtype != np.float32:
        points = to_float32(points, *frame(points))
    buckets = -(-len(points) // 64)
    groups = -(-buckets // 16)
    # Buckets and then groups are numbered as one run of nodes, each padded to whole blocks.
    nodes = 16 * (groups + -(-groups // 16))
    slots, boxes = aligned_zeros(buckets * _BUCKET), aligned_zeros(nodes // 16 * _BLOCK)
    indices = np.empty(buckets * 64, np.uint32)
    homes, filled = np.empty(len(points), np.uint32), np.zeros(buckets, np.uint32)
    _fill_buckets(points, spatial_order(points), homes, filled, slots, indices)
    gaps, ranks = aligned_zeros(nodes), aligned_zeros(2 * nodes).view(np.int64)
    _fit_boxes(slots, groups, boxes, gaps)

    chosen = np.empty(count, np.int64)
    chosen[0] = start
    found = _choose(points, slots, indices, groups, boxes, gaps, ranks, chosen)
    if found < count:
        # Every point left repeats a chosen one.
        chosen[found:] = np.delete(np.arange(len(points)), chosen[:found])[: count - found]
    return chosen


@kernel
def _fill_buckets(
    points: Array, order: Array, homes: Array, filled: Array, slots: Array, indices: Array
) -> None:
    for rank in range(len(order)):
        homes[order[rank]] = rank >> 6
    # Each bucket keeps its points in index order, so its first lane wins a tie. The last point of
    # the last bucket is repeated to fill it.
    for i in range(len(indices)):
        index = np.uint32(i) if i < len(points) else indices[len(points) - 1]
        bucket = homes[index]
        lane = filled[bucket]
        filled[bucket] = lane + 1
        indices[np.uint64(bucket * 64 + lane)] = index
        at = bucket * _BUCKET + lane
        slots[np.uint64(at)] = points[index, 0]
        slots[np.uint64(at + 64)] = points[index, 1]
        slots[np.uint64(at + 128)] = points[index, 2]
        slots[np.uint64(at + 192)] = np.inf


@kernel
def _fit_boxes(slots: Array, groups: int, boxes: Array, gaps: Array) -> None:
    buckets = len(slots) // _BUCKET
    for group in range(groups):
        node = 16 * groups + group
        for axis in range(3):
            at = group * _BLOCK + 16 * axis
            for lane in range(16):
                # A spare lane repeats the last bucket's box, and keeps a gap of 0.
                bucket = 16 * group + lane if 16 * group + lane < buckets else buckets - 1
                values = load64(slots, bucket * _BUCKET + 64 * axis)
                boxes[at + lane], boxes[at + 48 + lane] = smallest(values), largest(values)
                gaps[bucket] = np.inf
            above = (node >> 4) * _BLOCK + 16 * axis + (node & 15)
            boxes[above] = smallest(load16(boxes, at))
            boxes[above + 48] = largest(load16(boxes, at + 48))
        gaps[node] = np.inf


@helper
def _within_reach(boxes: Array, gaps: Array, block: int, x: Any, y: Any, z: Any) -> Any:
    """A bit for each of a block's 16 nodes in which the point x, y, z might shrink a gap."""
    at = block * _BLOCK
    dx = minimum(maximum(load16(boxes, at), x), load16(boxes, at + 48)) - x
    dy = minimum(maximum(load16(boxes, at + 16), y), load16(boxes, at + 64)) - y
    dz = minimum(maximum(load16(boxes, at + 32), z), load16(boxes, at + 80)) - z
    # Infinite gaps are all visited, since they have no rank until then.
    greatest = load16(gaps, 16 * block)
    return (dx * dx + dy * dy + dz * dz < greatest) | (greatest == np.inf)


@kernel
def _choose(
    points: Array,
    slots: Array,
    indices: Array,
    groups: int,
    boxes: Array,
    gaps: Array,
    ranks: Array,
    chosen: Array,
) -> int:
    """Fill `chosen` until all gaps are 0, and return how many were chosen.

    A node's rank packs its greatest gap above the complement of that point's index, so that one
    integer maximum finds the farthest point and gives a tie to the lowest index.
    """
    index = np.uint32(chosen[0])
    for step in range(1, len(chosen)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        best = 0
        for block in range(groups, len(gaps) >> 4):
            near_groups = _within_reach(boxes, gaps, block, x, y, z)
            while near_groups:
                node = 16 * block + lowest_bit(near_groups)
                near_groups = without_lowest(near_groups)
                group = node - 16 * groups
                near = _within_reach(boxes, gaps, group, x, y, z)
                while near:
                    bucket = 16 * group + lowest_bit(near)
                    near = without_lowest(near)
                    at = bucket * _BUCKET
                    dx = load64(slots, at) - x
                    dy = load64(slots, at + 64) - y
                    dz = load64(slots, at + 128) - z
                    shrunk = minimum(dx * dx + dy * dy + dz * dz, load64(slots, at + 192))
                    store(slots, at + 192, shrunk)
                    gap = largest(shrunk)
                    farthest = indices[np.uint64(64 * bucket + lowest_bit(shrunk == gap))]
                    gaps[np.uint64(bucket)] = gap
                    ranks[np.uint64(bucket)] = (float32_bits(gap) << 32) | (_LAST_INDEX - farthest)
                gaps[np.uint64(node)] = largest(load16(gaps, 16 * group))
                ranks[np.uint64(node)] = largest(load16(ranks, 16 * group))
            rank = largest(load16(ranks, 16 * block))
            best = rank if rank > best else best
        if best <= _LAST_INDEX:
            return step
        index = np.uint32(~best)
        chosen[step] = index
    return len(chosen)
