"""Exact farthest point sampling.

Each point keeps its squared distance to the nearest point chosen so far. Points lie in buckets of
64 neighbours, buckets in groups of 64, and each bucket and group knows its box and its greatest
distance. A newly chosen point changes nothing in a box that is farther away than the box's greatest
distance, so nearly all boxes are skipped. Rounding never makes a box seem farther than a point
inside it, so the result is exactly the textbook loop's.

A bucket's points are worked on at once, one in each *lane* of a vector (see `kernels.lanes`).
"""

import math
from typing import Any

import numpy as np

from modelnet_tool.geometry.frame import frame, in_space, to_float32
from modelnet_tool.geometry.spatial_order import spatial_order
from modelnet_tool.geometry.vectors import greatest, least, row
from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.kernels.lanes import (
    aligned_empty,
    aligned_zeros,
    as_bits,
    float32_of_bits,
    float64_bits,
    float64_of_bits,
    largest,
    load16,
    load64,
    lowest_bit,
    maximum,
    minimum,
    smallest,
    store,
    where,
    without_lowest,
)
from modelnet_tool.model.arrays import Array

# Offsets into two flat arrays. The last name of each line is the size of one record.
# In `slots`, a bucket is 64 each of x, y, z and distance.
# In `boxes`, a group has its buckets' low x, y, z, high x, y, z and greatest distance, 64 of each.
# After the groups come blocks, each of which has the same seven rows for 16 groups.
_X, _Y, _Z, _DISTANCE, _BUCKET = 0, 64, 128, 192, 256
_GROUP_HIGH, _GROUP_DISTANCE, _GROUP = 3 * 64, 6 * 64, 7 * 64
_BLOCK_HIGH, _BLOCK_DISTANCE, _BLOCK = 3 * 16, 6 * 16, 7 * 16
_LAST_INDEX = 0xFFFFFFFF
_GREATEST = np.finfo(np.float32).max


def farthest_points(points: Array, count: int, start: int = 0) -> Array:
    """(count,) int64 indices, in the order chosen, into (n, 2 or 3) float32 or float64 points."""
    points = in_space(points)
    if points.dtype != np.float32:
        points = to_float32(points, *frame(points))
    buckets = math.ceil(len(points) / 64)
    groups = math.ceil(buckets / 64)
    blocks = math.ceil(groups / 16)

    slots = aligned_empty(buckets * _BUCKET)
    indices = np.empty(buckets * 64, np.uint32)
    bucket_ids = np.empty(len(points), np.uint32)
    filled = np.zeros(buckets, np.uint32)
    _fill_buckets(points, spatial_order(points, crowded=128), bucket_ids, filled, slots, indices)

    # The boxes, and then a float64 rank for each bucket and group, which `_choose` explains.
    box_count = groups * _GROUP + blocks * _BLOCK
    room = aligned_zeros(box_count + 2 * (64 * groups + 16 * blocks))
    boxes = room[:box_count]
    ranks = room[box_count:].view(np.float64)
    _fit_boxes(slots, groups, boxes)

    chosen = np.empty(count, np.int64)
    chosen[0] = start
    found = _choose(points, slots, indices, groups, boxes, ranks, chosen)
    if found < count:
        # Every point left repeats a chosen one.
        left = np.delete(np.arange(len(points)), chosen[:found])
        chosen[found:] = left[: count - found]
    return chosen


@kernel
def _fill_buckets(
    points: Array, order: Array, bucket_ids: Array, filled: Array, slots: Array, indices: Array
) -> None:
    """Put each 64 points of `order` in a bucket of `slots`, and their indices in `indices`."""
    for rank in range(len(order)):
        bucket_ids[order[rank]] = rank >> 6
    # Each bucket keeps its points in index order, so its first lane wins a tie. The last point of
    # the last bucket is repeated to fill it.
    for i in range(len(indices)):
        index = np.uint32(i) if i < len(points) else indices[len(points) - 1]
        bucket = bucket_ids[index]
        lane = filled[bucket]
        filled[bucket] = lane + 1
        indices[unsigned(bucket * 64 + lane)] = index
        at = bucket * _BUCKET + lane
        slots[unsigned(at + _X)] = points[index, 0]
        slots[unsigned(at + _Y)] = points[index, 1]
        slots[unsigned(at + _Z)] = points[index, 2]
        slots[unsigned(at + _DISTANCE)] = np.inf


@kernel
def _fit_boxes(slots: Array, groups: int, boxes: Array) -> None:
    """Give each bucket and each group its box, and an infinite distance."""
    buckets = len(slots) // _BUCKET
    for group in range(groups):
        in_block = groups * _GROUP + (group >> 4) * _BLOCK + (group & 15)
        for axis in range(3):
            at = group * _GROUP + 64 * axis
            for lane in range(64):
                # A spare lane repeats the last bucket's box, and keeps a distance of 0.
                bucket = least(64 * group + lane, buckets - 1)
                values = load64(slots, bucket * _BUCKET + 64 * axis)
                boxes[at + lane] = smallest(values)
                boxes[at + _GROUP_HIGH + lane] = largest(values)
                boxes[group * _GROUP + _GROUP_DISTANCE + (bucket & 63)] = np.inf
            boxes[in_block + 16 * axis] = smallest(load64(boxes, at))
            boxes[in_block + 16 * axis + _BLOCK_HIGH] = largest(load64(boxes, at + _GROUP_HIGH))
        boxes[in_block + _BLOCK_DISTANCE] = np.inf


def _reach_test(load: Any, width: int) -> Any:
    """Make a helper that tests a point against `width` boxes at once. `load` loads that many."""

    @helper
    def within_reach(boxes: Array, at: int, x: Any, y: Any, z: Any) -> Any:
        """A bit for each box in which the point x, y, z might shrink a distance."""
        dx = minimum(maximum(load(boxes, at), x), load(boxes, at + 3 * width)) - x
        dy = minimum(maximum(load(boxes, at + width), y), load(boxes, at + 4 * width)) - y
        dz = minimum(maximum(load(boxes, at + 2 * width), z), load(boxes, at + 5 * width)) - z
        # A box must be visited once to get its rank, even if its distance overflows.
        return minimum(dx * dx + dy * dy + dz * dz, _GREATEST) < load(boxes, at + 6 * width)

    return within_reach


_buckets_in_reach = _reach_test(load64, 64)
_groups_in_reach = _reach_test(load16, 16)


@kernel
def _choose(
    points: Array,
    slots: Array,
    indices: Array,
    groups: int,
    boxes: Array,
    ranks: Array,
    chosen: Array,
) -> int:
    """Fill `chosen` until all distances are 0, and return how many were chosen.

    `ranks` has 64 bits for each bucket, and then for each group. The upper half is the distance of
    its farthest point, and the lower half is the complement of that point's index. So one maximum
    finds the farthest point, with ties to the lowest index. Ranks are compared as float64, which
    keeps their order and has a maximum instruction in every vector unit.
    """
    index = np.uint32(chosen[0])
    for step in range(1, len(chosen)):
        x, y, z = row(points, index)
        best = 0.0
        for block in range((groups + 15) >> 4):
            in_block = groups * _GROUP + block * _BLOCK
            near_groups = _groups_in_reach(boxes, in_block, x, y, z)
            # The ranks that won't change are compared first, so that the CPU needn't wait.
            top = largest(where(near_groups, 0, load16(ranks, 64 * groups + 16 * block)))
            best = greatest(top, best)
            while near_groups:
                group = 16 * block + lowest_bit(near_groups)
                near_groups = without_lowest(near_groups)
                near = _buckets_in_reach(boxes, group * _GROUP, x, y, z)
                top = largest(where(near, 0, load64(ranks, 64 * group)))
                while near:
                    bucket = 64 * group + lowest_bit(near)
                    near = without_lowest(near)
                    at = bucket * _BUCKET
                    dx = load64(slots, at + _X) - x
                    dy = load64(slots, at + _Y) - y
                    dz = load64(slots, at + _Z) - z
                    # On floats LLVM would make this a masked store, which some CPUs do slowly.
                    before = as_bits(load64(slots, at + _DISTANCE))
                    shrunk = minimum(as_bits(dx * dx + dy * dy + dz * dz), before)
                    store(slots, at + _DISTANCE, shrunk)
                    distance = largest(shrunk)
                    farthest = indices[unsigned(64 * bucket + lowest_bit(shrunk == distance))]
                    in_group = group * _GROUP + (bucket & 63)
                    boxes[unsigned(in_group + _GROUP_DISTANCE)] = float32_of_bits(distance)
                    rank = float64_of_bits((distance << 32) | (_LAST_INDEX - farthest))
                    ranks[unsigned(bucket)] = rank
                    top = greatest(rank, top)
                ranks[unsigned(64 * groups + group)] = top
                group_distance = float32_of_bits(float64_bits(top) >> 32)
                boxes[unsigned(in_block + _BLOCK_DISTANCE + (group & 15))] = group_distance
                best = greatest(top, best)
        if float64_bits(best) <= _LAST_INDEX:
            return step
        index = np.uint32(~float64_bits(best))
        chosen[step] = index
    return len(chosen)
