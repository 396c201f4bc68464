"""Work on a large scan a batch of rows at a time, so that numpy's temporaries stay small."""

from collections.abc import Iterator

import numpy as np

from modelnet_tool.model.arrays import Array

_ROWS_AT_ONCE = 1 << 14


def batches(count: int) -> Iterator[slice]:
    """Slices that cover so many rows."""
    for start in range(0, count, _ROWS_AT_ONCE):
        yield slice(start, start + _ROWS_AT_ONCE)


def taken(values: Array, rows: Array) -> Array:
    """`values[rows]`. For that, numpy would widen all of the indices to 64 bits at once."""
    if len(rows) <= _ROWS_AT_ONCE:
        return values.take(rows, axis=0)
    result = np.empty((len(rows), *values.shape[1:]), values.dtype)
    for batch in batches(len(rows)):
        result[batch] = values.take(rows[batch], axis=0)
    return result


def without_rows(values: Array, goes: Array) -> Array:
    """`values[~goes]`, for an (n,) bool mask."""
    count = len(goes) - int(np.count_nonzero(goes))
    result = np.empty((count, *values.shape[1:]), values.dtype)
    done = 0
    for batch in batches(len(goes)):
        kept = values[batch].compress(~goes[batch], axis=0)
        result[done : done + len(kept)] = kept
        done += len(kept)
    return result
