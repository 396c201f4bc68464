"""Convert between sRGB's bytes and linear light, by tables that are the same on every CPU."""

import numpy as np

from modelnet_tool.model.arrays import Array

# The grey of whatever has no colour: 0.4 of 255, as in OpenShape.
GREY = 102


def _to_linear(levels: Array) -> Array:
    """Linear light from sRGB, both as float64 in 0 to 1."""
    # The power 2.4 is a square times its fifth root. Newton's method finds that with the four
    # operations that round alike everywhere, which `pow` does not.
    base = (levels + 0.055) / 1.055
    square = base * base
    root = np.ones_like(levels)
    for _ in range(16):
        root = (4 * root + square / (root * root * root * root)) / 5
    return np.where(levels <= 0.04045, levels / 12.92, square * root)


# The value of each byte in 0 to 1: as it stands, and in linear light.
LEVELS = np.arange(256) / 255
LINEAR = _to_linear(LEVELS)

# The linear value at which each byte gives way to the next.
_UPPER_BOUNDS = np.append(_to_linear((np.arange(255) + 0.5) / 255), np.inf)
# Linear light is cut into equal bins, so narrow that each holds at most one upper bound.
_BINS = 4096
_FIRST_BYTE_OF_BIN = np.searchsorted(_UPPER_BOUNDS, np.arange(_BINS + 1) / _BINS).astype(np.uint8)


def encode(colors: Array, linear: bool = True) -> Array:
    """The nearest uint8 sRGB to float64 colours in 0 to 1, which are sRGB too unless `linear`."""
    colors = np.fmin(np.fmax(colors, 0), 1)
    if not linear:
        return (colors * 255 + 0.5).astype(np.uint8)
    first_byte = _FIRST_BYTE_OF_BIN.take((colors * _BINS).astype(np.intp))
    return first_byte + (colors >= _UPPER_BOUNDS.take(first_byte))
