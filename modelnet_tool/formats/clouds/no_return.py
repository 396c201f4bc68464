"""Find the rows that a scanner wrote for rays that hit nothing: NaN, or the origin."""

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.blocks import column_blocks
from modelnet_tool.model.arrays import Array

# If more than this share of the rows are at the origin, they mark missed rays and are not points.
_MOST_AT_ORIGIN = 0.01


def rows_with_return(points: Array) -> Array | None:
    """For (n, 2 or 3) float64 positions: (n,) bool, True for real points; None if all are."""
    has_nan = np.isnan(points.min())
    if not has_nan and not too_many_at_origin(np.count_nonzero(points[:, 0] == 0), len(points)):
        return None

    kept = np.ones(len(points), bool)
    at_origin = np.ones(len(points), bool)
    for rows, coordinates in column_blocks(list(points.T)):
        for coordinate in coordinates:
            kept[rows] &= ~np.isnan(coordinate)
            at_origin[rows] &= coordinate == 0
    repeats = np.count_nonzero(at_origin)
    if too_many_at_origin(repeats, len(points)):
        elsewhere = kept & ~at_origin
        if not _is_padded(points, elsewhere, repeats):
            kept = elsewhere
    if not kept.any():
        raise DataError("there are no points: every position is NaN or the origin")
    return None if kept.all() else kept


def too_many_at_origin(repeats: int | np.integer, count: int) -> bool:
    """Whether `repeats` rows at the origin, out of `count`, are too many to be real points."""
    return bool(repeats > max(1, _MOST_AT_ORIGIN * count))


def _is_padded(points: Array, elsewhere: Array, repeats: int | np.integer) -> bool:
    """Whether the origin is repeated only because the cloud was padded by repeating its points.

    If so, another point is repeated about as often. `elsewhere` marks the points off the origin.
    """
    if not elsewhere.any():
        return False
    other = points[elsewhere.argmax()]
    other_repeats = np.count_nonzero((points == other).all(axis=1))
    return bool(other_repeats >= max(2, repeats - 1))
