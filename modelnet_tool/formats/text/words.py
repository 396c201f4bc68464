"""Find where the words and lines of a text start.

The kernels take a block of 64 bytes at a time, and work on masks: uint64 with a bit for each byte,
the first byte lowest. The last bit of the earlier block's mask tells whether a word, a comment or
an indent runs on into this block.
"""

from typing import Any

from modelnet_tool.formats.text.characters import HASH, LINE_FEED, LOWER_CASE, POINT, RETURN, SPACE
from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.kernels.lanes import count_bits, load64, lowest_bit, maximum, without_lowest
from modelnet_tool.model.arrays import Array

_BLOCK = 64
# Writing a fixed number of entries at a time, needed or not, keeps the branches predictable.
_ROWS_AT_ONCE = 4
_WORDS_AT_ONCE = 8


@helper
def _classify(text: Array, at: int, separator: int) -> tuple[Any, Any]:
    """The masks of the bytes that are in a word, and of those that end a line."""
    block = load64(text, at)
    return (block > SPACE) & ~(block == separator), (block == LINE_FEED) | (block == RETURN)


@helper
def _following(mask: Any, earlier_mask: Any) -> Any:
    """The mask of the bytes that come right after a byte of `mask`."""
    return mask << unsigned(1) | earlier_mask >> unsigned(63)


@helper
def _run_on(seeds: Any, runs: Any, earlier_result: Any) -> Any:
    """Extend each bit of `seeds` to the end of the run of set bits in `runs` that it lies in.

    Adding a seed to its run carries to the run's end, and flips every bit on the way. A second
    seed in the same run flips its own bit back, so the seeds are set again.
    """
    seeds = (seeds | earlier_result >> unsigned(63)) & runs
    flipped = (runs + seeds) ^ runs
    return (flipped | seeds) & runs


@helper
def _begins_with_key(text: Array, at: int, keys: tuple[int, ...]) -> Any:
    """The bytes at which one of the two keywords begins. Case is ignored, and a tab is a space."""
    first = load64(text, at) | LOWER_CASE
    second = maximum(load64(text, at + 1), SPACE) | LOWER_CASE
    return (first == keys[0]) & (second == keys[1]) | (first == keys[2]) & (second == keys[3])


@kernel
def count_words(text: Array, start: int, separator: int) -> tuple[int, int]:
    """Count words and line-end bytes from `start`, to size the arrays of `find_words`.

    Up to 64 bytes at the end are not counted, so the caller must add room for those.
    """
    words = lines = 0
    earlier_in_word = unsigned(0)
    for at in range(start, len(text) - _BLOCK, _BLOCK):
        in_word, line_ends = _classify(text, at, separator)
        words += count_bits(in_word & ~_following(in_word, earlier_in_word))
        lines += count_bits(line_ends)
        earlier_in_word = in_word
    return words, lines


@kernel
def find_words(
    text: Array,
    separator: int,
    keys: tuple[int, ...],
    starts: Array,
    words_before: int,
    rows: Array,
    bytes_before: int,
    places: Array,
) -> tuple[int, int]:
    """Find the words and rows in a piece of a file, and give how many of each there are.

    A row is a line that is neither blank nor a comment. The arrays need 8 entries to spare.

    text: whole lines, and then at least 128 line feeds.
    words_before, bytes_before: how many of each come before this piece.
    keys: the first two bytes of two lower-case keywords, or four zeros for none. With keywords, a
    row holds the words after its keyword, and a line with another beginning gives an empty row.
    starts: gets the byte at which each word starts, counted within `text`.
    rows: gets the number of each row's first word, counted from the start of the file.
    places: gets the byte at which each row starts, counted from the start of the file.
    """
    words = lines = 0
    earlier_in_word = earlier_points = comment = unsigned(0)
    # The bytes from a line's end to the next word. The piece begins as if after a line's end.
    indent = unsigned(1 << 63)
    for at in range(0, len(text) - _BLOCK, _BLOCK):
        in_word, line_ends = _classify(text, at, separator)
        word_starts = in_word & ~_following(in_word, earlier_in_word)
        earlier_in_word = in_word

        earlier_indent = indent
        indent = _run_on(line_ends, ~in_word, earlier_indent)
        row_starts = _following(indent, earlier_indent) & in_word

        # A # after a point is part of 1.#QNAN, and no comment.
        points = load64(text, at) == POINT
        comment_starts = (load64(text, at) == HASH) & ~_following(points, earlier_points)
        earlier_points = points
        row_starts &= ~comment_starts
        if keys[0]:
            comment_starts |= row_starts & ~_begins_with_key(text, at, keys)
            word_starts &= ~row_starts
        comment = _run_on(comment_starts, ~line_ends, comment)
        word_starts &= ~comment

        row = lines
        lines += count_bits(row_starts)
        while row < lines:
            for _ in range(_ROWS_AT_ONCE):
                before_row = (row_starts - unsigned(1)) & ~row_starts
                rows[unsigned(row)] = words_before + words + count_bits(word_starts & before_row)
                places[unsigned(row)] = bytes_before + at + lowest_bit(row_starts)
                row_starts = without_lowest(row_starts)
                row += 1
        word = words
        words += count_bits(word_starts)
        while word < words:
            for _ in range(_WORDS_AT_ONCE):
                starts[unsigned(word)] = at + lowest_bit(word_starts)
                word_starts = without_lowest(word_starts)
                word += 1
    return words, lines
