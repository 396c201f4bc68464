"""Gather columns from a long text a piece at a time, so that it is never held whole as numbers."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.blocks import unread_column
from modelnet_tool.formats.clouds.buffers import FileData, release
from modelnet_tool.formats.text.scanner import line_at
from modelnet_tool.model.arrays import Array

_PIECE_BYTES = 1 << 20
_LINE_END = re.compile(rb"\r\n?|\n")

# Takes a piece's text and whether it is the file's last. Gives (m,) values for each column that
# is wanted, by its number: float64 or byte strings. Its errors count lines from the piece's start.
PieceReader = Callable[[bytes, bool], dict[int, Array]]


def text_pieces(data: FileData, start: int) -> Iterator[tuple[int, bytes]]:
    """The byte offset and text of each piece of whole lines, from `start` to the end."""
    while start < len(data):
        line_end = _LINE_END.search(data, start + _PIECE_BYTES)
        end = line_end.end() if line_end else len(data)
        text = data[start:end]
        release(data, start, end)
        yield start, text
        start = end


def line_of(data: FileData, place: int) -> int:
    """The number, from 1, of the line that has the byte at the offset `place`."""
    line = 1
    for start, text in text_pieces(data, 0):
        line += line_at(text, place - start) - 1
        if start + len(text) >= place:
            break
    return line


def in_file(error: DataError, data: FileData, start: int) -> DataError:
    """An error about the piece at `start`, with its line counted from the top of the file."""
    return DataError(error.reason, line_of(data, start) + (error.line or 1) - 1)


def gather_columns(
    data: FileData, start: int, width: int, position: Sequence[int], read_piece: PieceReader
) -> list[Array]:
    """`width` columns of (n,) values from the text at `start`. Unread columns are zeros.

    position: the columns of x, y and z. They share one array, so the cloud needs no copy of them.
    """
    # Memory that is never written to costs nothing, so too much room does no harm.
    capacity = min(_count_line_ends(data, start), len(data) // (2 * width)) + 1
    points = np.empty((capacity, len(position)))
    stored = {k: points[:, axis] for axis, k in enumerate(position)}
    rows_done = 0
    for place, text in text_pieces(data, start):
        try:
            pieces = read_piece(text, place + len(text) == len(data))
        except DataError as error:
            raise in_file(error, data, place) from None
        count = 0
        for k, piece in pieces.items():
            if k not in position:
                stored[k] = _column_that_holds(piece, stored.get(k), rows_done, capacity)
            count = len(piece)
            stored[k][rows_done : rows_done + count] = piece
        rows_done += count
    return [
        stored[k][:rows_done] if k in stored else unread_column(rows_done) for k in range(width)
    ]


def _count_line_ends(data: FileData, start: int) -> int:
    count = 0
    for _, text in text_pieces(data, start):
        characters = np.frombuffer(text, np.uint8)
        is_end = characters == ord("\n")
        if b"\r" in text:
            # A CR ends a line too, unless an LF follows it.
            is_return = characters == ord("\r")
            is_return[:-1] &= ~is_end[1:]
            is_end |= is_return
        count += int(np.count_nonzero(is_end))
    return count


def _column_that_holds(piece: Array, column: Array | None, rows_done: int, capacity: int) -> Array:
    """`column`, or a copy of it in a wider type if `piece` would not fit its type exactly."""
    dtype = piece.dtype
    if dtype == np.float64 and _fit_float32(piece):
        dtype = np.dtype(np.float32)
    if column is not None and column.itemsize >= dtype.itemsize:
        return column
    wider = np.empty(capacity, dtype)
    if column is not None:
        wider[:rows_done] = column[:rows_done]
    return wider


def _fit_float32(values: Array) -> bool:
    """Whether float32 holds these values exactly, as it does colours and most labels."""
    with np.errstate(over="ignore", invalid="ignore"):
        is_exact = values.astype(np.float32) == values
    return bool((is_exact | np.isnan(values)).all())
