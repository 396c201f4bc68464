"""Split a surface into islands: parts too small or too far apart to hide each other.

Visibility works in float32, to a tolerance that follows the size of what it looks at. With a frame
for each island, a stray speck or a distant part costs the rest no accuracy and no time.
"""

from typing import Any

import numpy as np

from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array

# Each axis is cut into this many slabs, one for each bit of a word.
_SLABS = 64
# Two sides are apart if they hide this share of the whole area from each other, as a speck does,
_SPECK = 1e-4
# or this share of the smaller side's, as parts do that lie many times their size apart.
_DISTANT = 0.02
# Taken from all over a mesh, every 15th triangle is usually enough to show that it is all one.
_STRIDE = 15


def find_islands(surface: Surface, unit: Array, box: Array, factor: float) -> Array | None:
    """(t,) labels of the triangles' islands, or None if the surface is all one.

    unit: (v, 3) float32 vertices, moved and scaled by `factor`. box: the (2, 3) bounds of those in
    use. An island may split further in a frame of its own.
    """
    width = (box[1] - box[0]).max() * 1.001 / _SLABS + 1e-30
    firsts = np.zeros((3, len(surface.areas)), np.uint8)
    steps, gaps = np.zeros((3, _SLABS + 1)), np.empty(3, np.int64)
    if not _find_gaps(unit, surface.triangles, surface.areas, box, 1 / width, firsts, steps, gaps):
        return None
    labels = np.zeros(len(surface.areas), np.int32)
    for axis in np.flatnonzero(gaps):
        areas = steps[axis, :_SLABS].cumsum().clip(0)
        cuts = (gaps[axis] >> np.arange(_SLABS - 1)) & _apart(
            areas, width / factor * surface.factor
        )
        labels = labels * _SLABS + np.append(0, cuts.cumsum()).take(firsts[axis])
    # A triangle with no area is in no slab, and has the label 0.
    return labels if labels[surface.areas > 0].min() < labels.max() else None


def _apart(areas: Array, width: float) -> Array:
    """(63,) bool: at which borders between slabs with the (64,) areas the two sides are apart."""
    slabs = np.arange(_SLABS)
    distance = (slabs - slabs[:, None] - 1).clip(1e-9) * width
    # Two areas a and b, at a distance d, hide about a * b / d ** 2 of each other.
    pairs = (areas / distance) * (areas[:, None] / distance)
    pairs = np.minimum(pairs, np.minimum.outer(areas, areas))
    hidden = pairs[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=0).diagonal(1)
    before, after = areas.cumsum()[:-1], areas[::-1].cumsum()[-2::-1]
    return hidden <= np.maximum(_SPECK * (before + after), _DISTANT * np.minimum(before, after))


@kernel
def _find_gaps(
    unit: Array,
    triangles: Array,
    areas: Array,
    box: Array,
    scale: float,
    firsts: Array,
    steps: Array,
    gaps: Array,
) -> bool:
    """Whether some border between slabs is crossed by no triangle.

    If so, then for each axis `gaps` has a bit for each such border, `firsts` each triangle's first
    slab, and `steps` how much more area each slab has than the one before.
    """
    for axis in range(3):
        gaps[axis] = (1 << _slab(box[1, axis], box[0, axis], scale)) - 1
    for start in range(_STRIDE):
        for axis in range(3):
            origin, free = box[0, axis], gaps[axis]
            for t in range(start, len(triangles) if free else 0, _STRIDE):
                if areas[t] > 0:
                    a, b = unit[triangles[t, 0], axis], unit[triangles[t, 1], axis]
                    c = unit[triangles[t, 2], axis]
                    low, high = a if a < b else b, a if a > b else b
                    first = _slab(low if low < c else c, origin, scale)
                    last = _slab(high if high > c else c, origin, scale)
                    free &= ~((1 << last) - (1 << first))
                    firsts[axis, t], share = first, areas[t] / (last - first + 1)
                    steps[axis, unsigned(first)] += share
                    steps[axis, unsigned(last + 1)] -= share
            gaps[axis] = free
    return bool(gaps[0] | gaps[1] | gaps[2])


@helper
def _slab(position: Any, origin: float, scale: float) -> int:
    return signed((position - origin) * scale)
