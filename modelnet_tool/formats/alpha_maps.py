"""Look up a texture's alpha: at points, and under whole triangles.

A texel is a pixel of the texture. A point has the bilinearly filtered alpha, as in a viewer, but
never more than the alpha of the texel that it lies in. So a triangle that lies on clear texels
alone is clear right up to its edges.

A wrap code says what the texture does beyond its edges: REPEAT, CLAMP or MIRROR.
"""

import math

import numpy as np

from modelnet_tool.formats.textures import CLAMP, MIRROR, either_side
from modelnet_tool.kernels.compiled import helper, kernel, signed
from modelnet_tool.model.arrays import Array

# Files round their coordinates, so a triangle must reach this far into a texel to touch it.
_MARGIN = 1 / 256
# Triangles may cover a texture any number of times, so the search stops after this many texels,
# which take under a second to read. The triangles that are left get the whole map's range.
_MOST_TEXELS = 1 << 33
# Starting on a row counts as reading this many texels.
_TEXELS_A_ROW = 256
# A triangle that reaches further than this from the origin, in texels, gets the map's range too.
_FAR = 2.0**24


def alpha_at(alpha_map: Array, uvs: Array, wraps: Array) -> Array:
    """(n,) float64 from an (h, w) uint8 map, (n, 2) finite uvs and (n, 2) uint8 wrap codes."""
    alphas = np.empty(len(uvs))
    _alpha_at(alpha_map, uvs, wraps, alphas)
    return alphas


def alpha_ranges(alpha_map: Array, corner_uvs: Array, wraps: Array, cutoffs: Array) -> Array:
    """(t, 2) uint8: the least and the greatest alpha under each triangle.

    corner_uvs: (t, 3, 2) finite float64. wraps: (t, 2) uint8 wrap codes.
    cutoffs: (t, 2) float64. A triangle's search ends early once it has met an alpha below its first
    cutoff, and an alpha at or above its second.
    """
    ranges = np.empty((len(corner_uvs), 2), np.uint8)
    ranges[:] = alpha_map.min(), alpha_map.max()
    height, width = alpha_map.shape
    with np.errstate(over="ignore"):
        corners = corner_uvs * (width, height)
    is_near = np.abs(corners).max(axis=(1, 2)) < _FAR
    may_be_mixed = (ranges[:, 0] < cutoffs[:, 0]) & (ranges[:, 1] >= cutoffs[:, 1])
    triangles = np.flatnonzero(is_near & may_be_mixed)
    if len(triangles):
        _search(alpha_map, corners, wraps, cutoffs, triangles, ranges)
    return ranges


@kernel
def _alpha_at(alpha_map: Array, uvs: Array, wraps: Array, alphas: Array) -> None:
    height, width = alpha_map.shape
    for i in range(len(uvs)):
        left, right, across = either_side(uvs[i, 0], width, wraps[i, 0])
        top, bottom, down = either_side(uvs[i, 1], height, wraps[i, 1])
        upper = float(alpha_map[top, left])
        lower = float(alpha_map[bottom, left])
        upper += across * (alpha_map[top, right] - upper)
        lower += across * (alpha_map[bottom, right] - lower)
        own_row = top if down < 0.5 else bottom
        own_column = left if across < 0.5 else right
        alphas[i] = min(upper + down * (lower - upper), float(alpha_map[own_row, own_column]))


@helper
def _texels_between(low: float, high: float) -> tuple[int, int]:
    """The first and the last texel that a span touches: always at least one."""
    first = signed(math.floor(low + _MARGIN))
    last = signed(math.floor(high - _MARGIN))
    return min(first, last), max(first, last)


@helper
def _wrapped_texel(texel: int, size: int, wrap: int) -> int:
    if wrap == CLAMP:
        return min(max(texel, 0), size - 1)
    if wrap == MIRROR and (texel // size) % 2:
        return size - 1 - texel % size
    return texel % size


@helper
def _span_in_row(corners: Array, row: int) -> tuple[float, float]:
    """How far left and right a (3, 2) triangle reaches within a row of texels."""
    left = math.inf
    right = -math.inf
    for k in range(3):
        x0, y0 = corners[k, 0], corners[k, 1]
        x1, y1 = corners[(k + 1) % 3, 0], corners[(k + 1) % 3, 1]
        if max(y0, y1) < row - _MARGIN or min(y0, y1) > row + 1 + _MARGIN:
            continue
        start, end = x0, x1
        if abs(y1 - y0) > 2 * _MARGIN:
            # Keep only the part of the edge that is in the row.
            slope = (x1 - x0) / (y1 - y0)
            start = x0 + slope * (min(max(y0, row), row + 1) - y0)
            end = x0 + slope * (min(max(y1, row), row + 1) - y0)
        left = min(left, start, end)
        right = max(right, start, end)
    return left, right


@helper
def _range_in_row(alphas: Array, first: int, last: int, wrap: int) -> tuple[np.uint8, np.uint8]:
    """The least and greatest of a row's alphas, from one texel to another, before wrapping."""
    width = len(alphas)
    if wrap == CLAMP:
        first = _wrapped_texel(first, width, wrap)
        last = _wrapped_texel(last, width, wrap)
    last = min(last, first + 2 * width)
    least, greatest = np.uint8(255), np.uint8(0)
    while first <= last:
        # Take one repeat of the texture at a time.
        end = min(last, first - first % width + width - 1)
        one_end = _wrapped_texel(first, width, wrap)
        other_end = _wrapped_texel(end, width, wrap)
        run = alphas[min(one_end, other_end) : max(one_end, other_end) + 1]
        for k in range(len(run)):
            least = min(least, run[k])
            greatest = max(greatest, run[k])
        first = end + 1
    return least, greatest


@kernel
def _search(
    alpha_map: Array, corners: Array, wraps: Array, cutoffs: Array, triangles: Array, ranges: Array
) -> None:
    """Fill in `ranges` for the listed triangles, from the texels under each, row by row."""
    height, width = alpha_map.shape
    texels_read = 0
    for t in triangles:
        y0, y1, y2 = corners[t, 0, 1], corners[t, 1, 1], corners[t, 2, 1]
        top, bottom = _texels_between(min(y0, y1, y2), max(y0, y1, y2))
        least, greatest = np.uint8(255), np.uint8(0)
        for row in range(top, bottom + 1):
            left, right = _span_in_row(corners[t], row)
            if left > right:
                continue
            first, last = _texels_between(left, right)
            alphas = alpha_map[_wrapped_texel(row, height, wraps[t, 1])]
            row_least, row_greatest = _range_in_row(alphas, first, last, wraps[t, 0])
            least = min(least, row_least)
            greatest = max(greatest, row_greatest)
            if least < cutoffs[t, 0] and greatest >= cutoffs[t, 1]:
                break
            texels_read += _TEXELS_A_ROW + min(last - first, 2 * width)
            if texels_read > _MOST_TEXELS:
                return
        if least <= greatest:
            ranges[t, 0] = least
            ranges[t, 1] = greatest
