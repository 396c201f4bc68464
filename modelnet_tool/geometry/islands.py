"""Split a surface into islands: parts too small or too far apart to hide each other.

Visibility works in float32, to a tolerance that follows the size of what it looks at. With a frame
for each island, a stray speck or a distant part costs the rest no accuracy and no time.
"""

import numpy as np

from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import helper, kernel, signed
from modelnet_tool.shapes import Array

# Each axis is cut into this many slabs, one for each bit of a word.
_SLABS = 64
# Two sides are apart if they hide this share of the whole area from each other, as a speck does,
_SPECK = 1e-4
# or this share of the smaller side's, as parts do that lie many times their size apart.
_DISTANT = 0.02
_STRIDE = 15


def find_islands(surface: Surface, unit: Array, box: Array, factor: float) -> Array | None:
    """(t,) int64 labels of the triangles' islands, or None if the surface is all one.

    unit: (v, 3) float32 vertices, centred and scaled by `factor` to lie within -1 to 1.
    box: (2, 3) float32, the bounds of those in use.
    An island may split further in a frame of its own.
    """
    spans = np.zeros((3, 2, len(surface.areas)), np.uint8)
    if not _find_spans(unit, surface.triangles, surface.areas, box, spans):
        return None
    areas, width = surface.areas, 2 / _SLABS * surface.factor / factor
    labels = np.zeros(len(areas), np.int64)
    for first, last in spans:
        labels = labels * _SLABS + _cuts(first, last, areas, width).cumsum()[first]
    # A triangle with no area has no span, and so the label 0.
    return labels if labels[areas > 0].min() < labels.max() else None


def _cuts(first: Array, last: Array, areas: Array, width: float) -> Array:
    """(_SLABS,) bool: which slabs begin an island, for triangles from slab `first` to `last`."""

    def spread(weights: Array, ends: Array) -> Array:
        steps = np.bincount(first, weights, _SLABS + 1) - np.bincount(ends, weights, _SLABS + 1)
        return steps.cumsum()[:_SLABS].clip(0)

    crossed = spread(np.ones(len(areas)), last)[:-1] > 0
    area = spread(areas / (last - first + 1), last + 1)
    # Two areas a and b, at a distance d, hide about a * b / d ** 2 of each other.
    slabs = np.arange(_SLABS)
    distance = (slabs - slabs[:, None] - 1).clip(1e-9) * width
    pairs = np.minimum((area / distance) * (area[:, None] / distance), np.minimum.outer(area, area))
    hidden = pairs[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=0).diagonal(1)
    before, after = area.cumsum()[:-1], area[::-1].cumsum()[-2::-1]
    allowed = np.maximum(_SPECK * (before + after), _DISTANT * np.minimum(before, after))
    return np.append(False, ~crossed & (hidden <= allowed))


@kernel
def _find_spans(unit: Array, triangles: Array, areas: Array, box: Array, spans: Array) -> bool:
    """Whether some border between slabs is crossed by no triangle.

    If so, `spans` has each triangle's first and last slab along each axis.
    """
    x = _borders(_slab(box[0, 0]), _slab(box[1, 0]))
    y = _borders(_slab(box[0, 1]), _slab(box[1, 1]))
    z = _borders(_slab(box[0, 2]), _slab(box[1, 2]))
    # Taken from all over the mesh, a few triangles usually cross every border.
    for start in range(_STRIDE):
        for t in range(start, len(triangles), _STRIDE):
            if areas[t] > 0:
                x &= ~_span(unit, triangles, t, 0, spans)
                y &= ~_span(unit, triangles, t, 1, spans)
                z &= ~_span(unit, triangles, t, 2, spans)
        if not x | y | z:
            return False
    return True


@helper
def _span(unit: Array, triangles: Array, t: int, axis: int, spans: Array) -> int:
    """Note a triangle's first and last slab, and give the borders that it crosses."""
    a, b, c = unit[triangles[t, 0], axis], unit[triangles[t, 1], axis], unit[triangles[t, 2], axis]
    first, last = _slab(min(a, b, c)), _slab(max(a, b, c))
    spans[axis, 0, t], spans[axis, 1, t] = first, last
    return _borders(first, last)


@helper
def _slab(position: float) -> int:
    return signed((position + 1.0) * (_SLABS / 2 - 1e-3))


@helper
def _borders(first: int, last: int) -> int:
    """A bit for each border between two slabs."""
    return (1 << last) - (1 << first)
