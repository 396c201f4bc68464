"""Thin the hits of a depth image: of those in each cube of a grid, keep the nearest to its centre.

The cubes that have a hit are kept in a hash table. An entry is one number that holds, from its
highest bits down, the cube, the hit's distance from the cube's centre, and the hit's pixel. So of
two entries for one cube, the lesser is the one to keep.
"""

from typing import Any

import numpy as np

from modelnet_tool.geometry.random import bits
from modelnet_tool.geometry.scanning.camera import (
    FOCAL_LENGTH,
    HEIGHT,
    MIDDLE_COLUMN,
    MIDDLE_ROW,
    WIDTH,
    Camera,
)
from modelnet_tool.geometry.scanning.rasterizer import COUNTING
from modelnet_tool.geometry.vectors import Vector
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import (
    as_bits,
    as_int32,
    load16,
    lowest_bit,
    minimum,
    spread16,
    store,
    without_lowest,
)
from modelnet_tool.model.arrays import Array

MOST_POINTS = 2048

_PIXEL_BITS = 17
_DISTANCE_BITS = 16
_CUBE_SHIFT = _PIXEL_BITS + _DISTANCE_BITS
_TABLE_BITS = 13
_TABLE_SIZE = 1 << _TABLE_BITS
# Where the numbers of 16 hits are put down, to be taken up one by one.
_CUBES, _DISTANCES, _SLOTS = 0, 16, 32
_ONE = np.uint64(1)
_EMPTY = np.iinfo(np.int64).max
_HASH_FACTOR = 0x9E3779B1
# Adding this to a float32 rounds it to a whole number, which its lowest bits then hold.
_ROUNDER = 1.5 * 2**23
# The grid is shifted by so much of a side. Otherwise rounding would scatter the hits on a face
# through the origin among the cubes on both its sides.
_GRID_SHIFT = 2.0**-12


def thinned_pixels(image: Array, camera: Camera, side: float, key: int) -> Array:
    """(n,) int64 pixels in random order: one for each cube that the image has a hit in.

    The cubes have a corner at the origin. Their `side` is doubled while over MOST_POINTS stay.
    """
    table = np.empty(_TABLE_SIZE, np.int64)
    slots = np.empty(MOST_POINTS + 17, np.int64)
    lanes = np.empty(48, np.int32)
    while True:
        table.fill(_EMPTY)
        count = _enter_hits(image, *camera, side, COUNTING, lanes, table, slots)
        if count <= MOST_POINTS:
            break
        side *= 2
    pixels = np.empty(count, np.int64)
    _shuffle_pixels(table, slots, key, pixels)
    return pixels


@helper
def _along_axis(
    depths: Any, columns: Any, start: float, step: float, eye: float
) -> tuple[Any, Any]:
    """For 16 hits and one axis: the cube's number modulo 1,024, and the square of the distance
    from its centre. The ray of a column is `start + column * step`."""
    position = (columns * step + start) * depths + (eye + _GRID_SHIFT - 0.5)
    rounded = position + _ROUNDER
    offset = position - (rounded - _ROUNDER)
    return as_bits(rounded) & 1023, offset * offset


@kernel
def _enter_hits(
    image: Array,
    eye: Vector,
    right: Vector,
    down: Vector,
    ahead: Vector,
    side: float,
    counting: Array,
    lanes: Array,
    table: Array,
    slots: Array,
) -> int:
    """Fill the table, and list its used slots. Gives their count, and stops once it is too high."""
    count = 0
    for turn in range(HEIGHT):
        # Every third row comes first, so that it soon shows if there are too many cubes.
        row = 3 * turn % HEIGHT + 3 * turn // HEIGHT
        v = (row - MIDDLE_ROW) / FOCAL_LENGTH
        for block in range(WIDTH // 16):
            at = row * WIDTH + 16 * block
            inverse_depths = load16(image, at)
            hits = inverse_depths > 0
            if not hits:
                continue
            depths = spread16(np.float32(1 / side)) / inverse_depths
            u = (load16(counting, 16 * block) - MIDDLE_COLUMN) * (1 / FOCAL_LENGTH)
            x, xx = _along_axis(depths, u, ahead[0] + v * down[0], right[0], eye[0] / side)
            y, yy = _along_axis(depths, u, ahead[1] + v * down[1], right[1], eye[1] / side)
            z, zz = _along_axis(depths, u, ahead[2] + v * down[2], right[2], eye[2] / side)
            cubes = x << 20 | y << 10 | z
            distances = as_int32(minimum(xx + yy + zz, 0.99) * (1 << _DISTANCE_BITS))
            store(lanes, _CUBES, cubes)
            store(lanes, _DISTANCES, distances)
            store(lanes, _SLOTS, (cubes * _HASH_FACTOR) >> (32 - _TABLE_BITS))

            # Of two neighbours in one cube, the farther need not be entered. Few hits are left.
            pairs = hits & (hits >> _ONE) & (cubes == load16(lanes, _CUBES + 1))
            next_is_nearer = distances > load16(lanes, _DISTANCES + 1)
            hits &= ~(pairs & next_is_nearer | (pairs & ~next_is_nearer) << _ONE)
            while hits:
                lane = lowest_bit(hits)
                hits = without_lowest(hits)
                cube = signed(lanes[unsigned(_CUBES + lane)])
                distance = lanes[unsigned(_DISTANCES + lane)]
                entry = cube << _CUBE_SHIFT | distance << _PIXEL_BITS | (at + lane)
                slot = signed(lanes[unsigned(_SLOTS + lane)])
                held = table[unsigned(slot)]
                # One test for both, since the CPU can't foresee whether a cube is new.
                while (held >> _CUBE_SHIFT != cube) + (held != _EMPTY) == 2:
                    slot = (slot + 1) & (_TABLE_SIZE - 1)
                    held = table[unsigned(slot)]
                table[unsigned(slot)] = entry if entry < held else held
                slots[unsigned(count)] = slot
                count += held == _EMPTY
            if count > MOST_POINTS:
                return count
    return count


@kernel
def _shuffle_pixels(table: Array, slots: Array, key: int, out: Array) -> None:
    """Write the pixels of the used slots to `out`, by Fisher and Yates's shuffle."""
    for i in range(len(out)):
        other = (signed(bits(key, i) >> unsigned(32)) * (i + 1)) >> 32
        out[i] = out[other]
        out[other] = table[slots[i]] & ((1 << _PIXEL_BITS) - 1)
