"""Look up the colours of points in a decoded image, whose pixels are called texels."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from modelnet_tool.formats.images import rows_of_pixels
from modelnet_tool.kernels.compiled import helper, kernel, signed
from modelnet_tool.model.arrays import Array

if TYPE_CHECKING:
    import PIL.Image

# The wrap codes: what a texture does beyond its edges, as numbers for the kernels.
REPEAT, CLAMP, MIRROR = range(3)
_WRAP_CODES = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}
# Pixels leave Pillow in bands of rows, about this many at once, so no image is held twice.
_BAND_PIXELS = 1 << 16


def wrap_codes(wraps: Iterable[tuple[str, str]]) -> Array:
    """(m, 2) uint8 from the `wrap` of each of m materials."""
    return np.array([(_WRAP_CODES[across], _WRAP_CODES[down]) for across, down in wraps], np.uint8)


def look_up(image: PIL.Image.Image, uvs: Array, wraps: Array, levels: Array) -> Array:
    """(n, 3) float64 colours, filtered bilinearly.

    uvs: (n, 2) finite float64, from the top left corner.
    wraps: (n, 2) uint8 wrap codes, across and down.
    levels: (256,) float64, the value in 0 to 1 that each byte stands for.
    """
    width, height = image.size
    columns, rows = np.empty((2, len(uvs), 2), np.int32)
    shares = np.empty((len(uvs), 2))
    _neighbours(uvs, wraps, width, height, columns, rows, shares)

    # Each point needs two pairs of texels: an upper and a lower. Sort the pairs by their bands.
    band_height = max(_BAND_PIXELS // width, 1)
    bands = rows.ravel() // band_height
    if height // band_height < 1 << 16:
        # numpy sorts 16-bit numbers in linear time.
        bands = bands.astype(np.uint16)
    pairs = np.argsort(bands, kind="stable")
    counts = np.bincount(bands)
    ends = counts.cumsum()

    texels = np.empty((2 * len(uvs), 2, 3), np.uint8)
    for band in np.flatnonzero(counts).tolist():
        top = band * band_height
        pixels = rows_of_pixels(image, top, min(top + band_height, height))
        _gather(pixels, top, pairs[ends[band] - counts[band] : ends[band]], columns, rows, texels)
    colors = np.empty((len(uvs), 3))
    _blend(texels, shares, levels, colors)
    return colors


@helper
def _wrapped(place: float, wrap: int) -> float:
    """A texture coordinate, brought into 0 to 1."""
    if wrap == MIRROR:
        place = 1 - abs(place - 2 * np.floor(place / 2) - 1)
    elif wrap == REPEAT:
        place -= np.floor(place)
    return min(max(place, 0.0), 1.0)


@helper
def either_side(place: float, size: int, wrap: int) -> tuple[int, int, float]:
    """The two texels on either side of a coordinate, and the second's weight in their mix."""
    place = _wrapped(place, wrap) * size - 0.5
    first = signed(math.floor(place))
    second = first + 1
    share = place - first
    if first < 0:
        first = size - 1 if wrap == REPEAT else 0
    if second >= size:
        second = 0 if wrap == REPEAT else size - 1
    return first, second, share


@kernel
def _neighbours(
    uvs: Array, wraps: Array, width: int, height: int, columns: Array, rows: Array, shares: Array
) -> None:
    """Find the two columns and the two rows of texels around each point."""
    for i in range(len(uvs)):
        columns[i, 0], columns[i, 1], shares[i, 0] = either_side(uvs[i, 0], width, wraps[i, 0])
        rows[i, 0], rows[i, 1], shares[i, 1] = either_side(uvs[i, 1], height, wraps[i, 1])


@kernel
def _gather(
    pixels: Array, top: int, pairs: Array, columns: Array, rows: Array, texels: Array
) -> None:
    """Copy pairs of texels from a band. Point i's upper pair is 2 i, and its lower is 2 i + 1."""
    for pair in pairs:
        i = pair >> 1
        row = rows[i, pair & 1] - top
        for side in range(2):
            for k in range(3):
                texels[pair, side, k] = pixels[row, columns[i, side], k]


@kernel
def _blend(texels: Array, shares: Array, levels: Array, colors: Array) -> None:
    """Mix each point's four texels: from left to right, and then from top to bottom."""
    for i in range(len(colors)):
        for k in range(3):
            upper = levels[texels[2 * i, 0, k]]
            lower = levels[texels[2 * i + 1, 0, k]]
            upper += shares[i, 0] * (levels[texels[2 * i, 1, k]] - upper)
            lower += shares[i, 0] * (levels[texels[2 * i + 1, 1, k]] - lower)
            colors[i, k] = upper + shares[i, 1] * (lower - upper)
