"""Between sRGB's bytes and linear light, by tables that are the same on every CPU."""

import numpy as np

from modelnet_tool.model.arrays import Array

# What has no colour gets this: 0.4, as OpenShape has it.
GREY = 102


def _decoded(levels: Array) -> Array:
    # The power 2.4 is a square times its fifth root. Newton's method finds that with the four
    # operations that round alike everywhere, which `pow` does not.
    base = (levels + 0.055) / 1.055
    square, root = base * base, np.ones_like(levels)
    for _ in range(16):
        root = (4 * root + square / (root * root * root * root)) / 5
    return np.where(levels <= 0.04045, levels / 12.92, square * root)


LEVELS = np.arange(256) / 255
LINEAR = _decoded(LEVELS)
# Where each byte ends. No two ends fall in one bin, so a bin leaves one comparison to make.
_ENDS = np.append(_decoded((np.arange(255) + 0.5) / 255), np.inf)
_BINS = 4096
_FIRST = np.searchsorted(_ENDS, np.arange(_BINS + 1) / _BINS).astype(np.uint8)


def encode(colors: Array, linear: bool = True) -> Array:
    """The nearest uint8 sRGB to float64 values in 0 to 1, of linear light or else of sRGB."""
    colors = np.fmin(np.fmax(colors, 0), 1)
    if not linear:
        return (colors * 255 + 0.5).astype(np.uint8)
    first = _FIRST.take((colors * _BINS).astype(np.intp))
    return first + (colors >= _ENDS.take(first))
