"""Thin the hits of a depth image: of those in each cube of a grid, keep the nearest to its centre.

The cubes that have a hit are kept in a hash table. An entry is one number that holds, from its
highest bits down, the cube, the hit's distance from the cube's centre, and the hit's pixel. So of
two entries for one cube, the lesser is the one to keep.
"""

from typing import Any

import numpy as np

from modelnet_tool.geometry.random import bits
from modelnet_tool.geometry.scanning.camera import HEIGHT, WIDTH, Camera, downward, rightward
from modelnet_tool.geometry.scanning.rasterizer import COUNTING
from modelnet_tool.geometry.vectors import Vector
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import (
    as_bits,
    as_int32,
    load16,
    load64,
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
_ONE = np.uint64(1)
_EMPTY = np.iinfo(np.int64).max
_HASH_FACTOR = 0x9E3779B1
# Adding this to a float32 rounds it to a whole number, which its lowest bits then hold.
_ROUNDER = 1.5 * 2**23
# The grid is shifted by this share of a side. Otherwise rounding would scatter the hits on a face
# through the origin among the cubes on both its sides.
_GRID_SHIFT = 2.0**-12


def thinned_pixels(image: Array, camera: Camera, side: float, key: int) -> Array:
    """(n,) int64 pixels in random order: one for each cube that the image has a hit in.

    The grid has a corner at the origin. `side` is doubled until at most MOST_POINTS pixels stay.
    """
    table = np.empty(_TABLE_SIZE, np.int64)
    slots = np.empty(MOST_POINTS + WIDTH + 1, np.int64)
    cubes, distances = np.empty((2, WIDTH + 1), np.int32)
    while True:
        table.fill(_EMPTY)
        count = _enter_hits(image, *camera, side, COUNTING, cubes, distances, table, slots)
        if count <= MOST_POINTS:
            break
        side *= 2
    pixels = np.empty(count, np.int64)
    _shuffle_pixels(table, slots, key, pixels)
    return pixels


@helper
def _blocks_with_hits(image: Array, row: int) -> tuple[int, int]:
    """The range of a row's blocks of 16 pixels, less those at its ends that have no hit."""
    first = WIDTH // 16
    end = 0
    for block in range(WIDTH // 16):
        if load16(image, row * WIDTH + 16 * block) > 0:
            first = block if block < first else first
            end = block + 1
    return first, end


@helper
def _along_axis(eye: float, rays: Any, depths: Any) -> tuple[Any, Any]:
    """For 16 hits: the cube's index modulo 1,024, and the squared offset from its centre.

    Both are along one axis. All lengths are in units of a cube's side.
    """
    position = rays * depths + (eye + _GRID_SHIFT - 0.5)
    rounded = position + _ROUNDER
    offset = position - (rounded - _ROUNDER)
    return as_bits(rounded) & 1023, offset * offset


@helper
def _enter(table: Array, cube: int, distance: int, pixel: int) -> tuple[int, bool]:
    """Enter one hit. Gives its cube's slot, and whether that cube is new."""
    entry = cube << _CUBE_SHIFT | distance << _PIXEL_BITS | pixel
    slot = (cube * _HASH_FACTOR >> (32 - _TABLE_BITS)) % _TABLE_SIZE
    held = table[unsigned(slot)]
    # While another cube has the slot. As a sum this is one branch, which matters since the CPU
    # can't predict whether a cube is new.
    while (held >> _CUBE_SHIFT != cube) + (held != _EMPTY) == 2:
        slot = (slot + 1) % _TABLE_SIZE
        held = table[unsigned(slot)]
    table[unsigned(slot)] = entry if entry < held else held
    return slot, held == _EMPTY


@kernel
def _enter_hits(
    image: Array,
    eye: Vector,
    right: Vector,
    down: Vector,
    ahead: Vector,
    side: float,
    counting: Array,
    cubes: Array,
    distances: Array,
    table: Array,
    slots: Array,
) -> int:
    """Fill the table, and list and count its used slots. Stops once there are over MOST_POINTS.

    cubes, distances: room for the cube and the distance of each pixel in one row.
    """
    count = 0
    for turn in range(HEIGHT):
        # Every third row comes first, so that it soon shows if there are too many cubes.
        row = 3 * turn % HEIGHT + 3 * turn // HEIGHT
        v = downward(row)
        first, end = _blocks_with_hits(image, row)
        for block in range(first, end):
            depths = spread16(np.float32(1 / side)) / load16(image, row * WIDTH + 16 * block)
            u = rightward(load16(counting, 16 * block))
            x, xx = _along_axis(eye[0] / side, u * right[0] + (ahead[0] + v * down[0]), depths)
            y, yy = _along_axis(eye[1] / side, u * right[1] + (ahead[1] + v * down[1]), depths)
            z, zz = _along_axis(eye[2] / side, u * right[2] + (ahead[2] + v * down[2]), depths)
            # Only for a pixel with no hit, or a very far one, is this sum over 0.75.
            squares = minimum(xx + yy + zz, 0.75)
            store(cubes, 16 * block, x << 20 | y << 10 | z)
            store(distances, 16 * block, as_int32(squares * (1 << _DISTANCE_BITS)))

        for start in range(first // 4 * 64, 16 * end, 64):
            hits = load64(image, row * WIDTH + start) > 0
            # Of two neighbours in one cube, the farther need not be entered. Few hits are left.
            pairs = hits & (hits >> _ONE) & (load64(cubes, start) == load64(cubes, start + 1))
            next_is_nearer = load64(distances, start) > load64(distances, start + 1)
            hits &= ~(pairs & next_is_nearer | (pairs & ~next_is_nearer) << _ONE)
            while hits:
                column = start + lowest_bit(hits)
                hits = without_lowest(hits)
                cube = signed(cubes[unsigned(column)])
                distance = signed(distances[unsigned(column)])
                slot, is_new = _enter(table, cube, distance, row * WIDTH + column)
                slots[unsigned(count)] = slot
                count += is_new
        if count > MOST_POINTS:
            break
    return count


@kernel
def _shuffle_pixels(table: Array, slots: Array, key: int, out: Array) -> None:
    """Write the pixels of the used slots to `out`, by Fisher and Yates's shuffle."""
    for i in range(len(out)):
        other = (signed(bits(key, i) >> unsigned(32)) * (i + 1)) >> 32
        out[i] = out[other]
        out[other] = table[slots[i]] & ((1 << _PIXEL_BITS) - 1)
