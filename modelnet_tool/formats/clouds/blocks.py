"""Walk long columns a block of rows at a time, so that no step copies a whole scan."""

from collections.abc import Iterator, Sequence

import numpy as np

from modelnet_tool.formats.clouds.buffers import release_view
from modelnet_tool.model.arrays import Array

# Few enough for a block to stay in the processor's cache.
BLOCK_ROWS = 1 << 14


def column_blocks(
    columns: Sequence[Array], kept: Array | None = None
) -> Iterator[tuple[slice, list[Array]]]:
    """Walk (n,) columns by blocks of rows. Yields a slice, and the block's piece of each column.

    The slice says where the pieces belong in an array that has only the kept rows.
    kept: (n,) bool, True for the rows to keep, or None for every row.
    """
    done = 0
    for start in range(0, len(columns[0]), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        pieces = [column[rows] for column in columns]
        if kept is not None:
            pieces = [piece[kept[rows]] for piece in pieces]
        yield slice(done, done + len(pieces[0])), pieces
        done += len(pieces[0])
        if len(columns[0]) > BLOCK_ROWS:
            for column in columns:
                release_view(column[rows])


def float_blocks(
    columns: Sequence[Array], kept: Array | None = None
) -> Iterator[tuple[slice, Array]]:
    """Like `column_blocks`, with the pieces of k columns as one (k, m) float64 array."""
    for rows, pieces in column_blocks(columns, kept):
        with np.errstate(invalid="ignore", over="ignore"):
            block = np.array(pieces, np.float64)
        yield rows, block


def count_kept(column: Array, kept: Array | None) -> int:
    """How many rows of an (n,) column are kept."""
    return len(column) if kept is None else int(np.count_nonzero(kept))


def stacked(columns: Sequence[Array], dtype: type, kept: Array | None = None) -> Array:
    """The kept rows of k columns as an (n, k) array. If they are views of one, it is not copied."""
    whole = _table_of_exactly(columns)
    if kept is None and whole is not None and whole.dtype == dtype:
        return whole
    table: Array = np.empty((count_kept(columns[0], kept), len(columns)), dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        for rows, pieces in column_blocks(columns, kept):
            for k, piece in enumerate(pieces):
                table[rows, k] = piece
    return table


def unread_column(count: int) -> Array:
    """(count,) zeros that take no memory, to hold the place of a column that nothing needs."""
    return np.broadcast_to(np.float32(0), count)


def _table_of_exactly(columns: Sequence[Array]) -> Array | None:
    """The writable, C-ordered array that has just these columns, in this order, if there is one."""
    base = columns[0].base
    if not isinstance(base, np.ndarray) or base.shape[1:] != (len(columns),):
        return None
    table = base[: len(columns[0])]
    for k, column in enumerate(columns):
        if column.__array_interface__ != table[:, k].__array_interface__:
            return None
    return table if table.flags.carray else None
