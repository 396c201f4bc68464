"""Split a surface into islands: parts too small or too far apart to hide each other.

Visibility works in float32, to a tolerance that follows the size of what it looks at. With a frame
for each island, a stray speck or a distant part costs the rest no accuracy and no time.
"""

from typing import Any

import numpy as np

from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.vectors import greatest, least, row
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array

# Each axis is cut into this many slabs, one for each bit of a word.
_SLABS = 64
# The two sides of a gap are apart if they hide little of each other: at most this share of the
# whole area, as a speck does,
_SPECK = 1e-4
# or this share of the smaller side's area, as parts do that lie many times their size apart.
_DISTANT = 0.02
# Taken from all over a mesh, every 15th triangle is usually enough to show that it is all one.
_STRIDE = 15


def find_islands(surface: Surface, vertices: Array, box: Array, factor: float) -> Array | None:
    """(t,) labels of the triangles' islands, or None if the surface is all one.

    vertices: (v, 3) float32, moved and scaled by `factor`. box: the (2, 3) bounds of those in use.
    An island may split further in a frame of its own.
    """
    areas = surface.areas
    (x0, y0, z0), (x1, y1, z1) = box.tolist()
    width = max(x1 - x0, y1 - y0, z1 - z0) * 1.001 / _SLABS + 1e-30
    first_slabs = np.zeros((3, len(areas)), np.uint8)
    area_steps = np.zeros((3, _SLABS + 1))
    gaps = np.empty(3, np.int64)
    has_gap = _find_gaps(
        vertices, surface.triangles, areas, box, 1 / width, first_slabs, area_steps, gaps
    )
    if not has_gap:
        return None

    labels = np.zeros(len(areas), np.int32)
    for axis in np.flatnonzero(gaps):
        slab_areas = area_steps[axis, :_SLABS].cumsum().clip(0)
        is_gap = (gaps[axis] >> np.arange(_SLABS - 1)) & 1
        is_cut = is_gap & _are_apart(slab_areas, width / factor * surface.factor)
        piece_of_slab = np.append(0, is_cut.cumsum())
        labels = labels * _SLABS + piece_of_slab.take(first_slabs[axis])
    # A triangle with no area is in no slab, and has the label 0.
    if labels[areas > 0].min() == labels.max():
        return None
    return labels


def _are_apart(areas: Array, width: float) -> Array:
    """(63,) bool: for each border between slabs, whether its two sides hardly hide each other.

    areas: (64,), the surface area in each slab. width: a slab's width.
    """
    slabs = np.arange(_SLABS)
    distance = (slabs - slabs[:, None] - 1).clip(1e-9) * width
    # Two areas a and b, at a distance d, hide about a * b / d ** 2 of each other.
    pairs = (areas / distance) * (areas[:, None] / distance)
    pairs = np.minimum(pairs, np.minimum.outer(areas, areas))
    # For each border, the sum over all pairs of a slab before it and a slab after it.
    to_all_from_here_on = pairs[:, ::-1].cumsum(axis=1)[:, ::-1]
    hidden = to_all_from_here_on.cumsum(axis=0).diagonal(1)
    before = areas.cumsum()[:-1]
    after = areas[::-1].cumsum()[-2::-1]
    return hidden <= np.maximum(_SPECK * (before + after), _DISTANT * np.minimum(before, after))


@kernel
def _find_gaps(
    vertices: Array,
    triangles: Array,
    areas: Array,
    box: Array,
    scale: float,
    first_slabs: Array,
    area_steps: Array,
    gaps: Array,
) -> bool:
    """Whether some border between slabs is crossed by no triangle.

    If so, then for each axis `gaps` has a bit for each such border, `first_slabs` each triangle's
    first slab, and `area_steps` how much more area each slab has than the one before.
    """
    for axis in range(3):
        gaps[axis] = (1 << _slab(box[1, axis], box[0, axis], scale)) - 1
    for start in range(_STRIDE):
        for axis in range(3):
            origin = box[0, axis]
            uncrossed = gaps[axis]
            if not uncrossed:
                continue
            for t in range(start, len(triangles), _STRIDE):
                if areas[t] > 0:
                    i, j, k = row(triangles, t)
                    a, b, c = vertices[i, axis], vertices[j, axis], vertices[k, axis]
                    first = _slab(least(least(a, b), c), origin, scale)
                    last = _slab(greatest(greatest(a, b), c), origin, scale)
                    uncrossed &= ~((1 << last) - (1 << first))
                    first_slabs[axis, t] = first
                    share = areas[t] / (last - first + 1)
                    area_steps[axis, unsigned(first)] += share
                    area_steps[axis, unsigned(last + 1)] -= share
            gaps[axis] = uncrossed
    return (gaps[0] | gaps[1] | gaps[2]) != 0


@helper
def _slab(position: Any, origin: float, scale: float) -> int:
    return signed((position - origin) * scale)
