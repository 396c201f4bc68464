"""Work on a large scan a batch of rows at a time, so that numpy's temporaries stay small."""

from collections.abc import Iterator

import numpy as np

from modelnet_tool.model.arrays import Array

_ROWS_AT_ONCE = 1 << 14


def batches(count: int) -> Iterator[slice]:
    """Slices that together cover an array of `count` rows."""
    for start in range(0, count, _ROWS_AT_ONCE):
        yield slice(start, start + _ROWS_AT_ONCE)


def take_rows(values: Array, rows: Array) -> Array:
    """The same as `values[rows]` for int32 row numbers, without an int64 copy of them all."""
    if len(rows) <= _ROWS_AT_ONCE:
        return values.take(rows, axis=0)
    result = np.empty((len(rows), *values.shape[1:]), values.dtype)
    for batch in batches(len(rows)):
        result[batch] = values.take(rows[batch], axis=0)
    return result


def without_rows(values: Array, is_dropped: Array) -> Array:
    """The same as `values[~is_dropped]`, without an int64 array of all the rows that stay."""
    count = len(is_dropped) - int(np.count_nonzero(is_dropped))
    result = np.empty((count, *values.shape[1:]), values.dtype)
    done = 0
    for batch in batches(len(is_dropped)):
        kept = values[batch].compress(~is_dropped[batch], axis=0)
        result[done : done + len(kept)] = kept
        done += len(kept)
    return result
