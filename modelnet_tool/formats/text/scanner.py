"""Text to rows of numbers: the one scanner behind OFF, OBJ and text clouds."""

import codecs
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.decimals import read_long, read_short
from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.kernels.lanes import (
    count_bits,
    load64,
    lowest_bit,
    without_lowest,
)
from modelnet_tool.shapes import Array

NUMBER = re.compile(rb"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?")
LINE = re.compile(rb"[^\r\n]+")
_NOT_FINITE = re.compile(rb"[+-]?(nan|inf|1\.#)", re.IGNORECASE)
# A word that is not a number is stored as a NaN that holds its position.
_NAN = 0x7FF8 << 48
_PADDING = b"\n" * 136
_WORDS_AT_ONCE = 8
# Text is scanned in pieces of whole lines, about this long, so that it is never copied whole.
_PIECE = 1 << 18
_LINE_END = re.compile(rb"[\r\n]")


@dataclass
class Table:
    """The lines of a text that hold anything but a comment.

    values: (k,) float64, a number or NaN for each word.
    rows: (n + 1,) uint32, where each row starts in `values`, and where the last one ends.
    places: (n,) uint32, where each row starts in `data`.
    words: how many values are NaN.
    """

    data: bytes
    separator: bytes
    values: Array
    rows: Array
    places: Array
    words: int

    def __len__(self) -> int:
        return len(self.places)

    def row(self, index: int) -> Array:
        return self.values[self.rows[index] : self.rows[index + 1]]

    def row_of(self, value: int) -> int:
        return int(np.searchsorted(self.rows, value, "right")) - 1

    def error(self, row: int, message: str) -> DataError:
        """An error on the line of a row; past the last row, on the last line."""
        place = int(self.places[row]) if row < len(self) else len(self.data.rstrip())
        return DataError(message, line_at(self.data, place))

    def word(self, value: int) -> bytes:
        """The text behind a NaN of `values`."""
        place = int(self.values[value : value + 1].view(np.int64)[0]) - _NAN
        text = self.data[place : place + 400]
        return (text[:1] + text[1:].replace(self.separator, b" ")).split()[0]

    def refuse_word(self, value: int) -> DataError:
        word = self.word(value)
        shown = repr(word[:40].decode("utf-8", "replace"))
        if _NOT_FINITE.match(word) or NUMBER.fullmatch(word):
            cause = f"{shown} is not a finite number; remove it or export the shape again"
        elif re.fullmatch(rb"[+-]?\d*,\d+([eE][+-]?\d+)?", word):
            cause = f"{shown} has a decimal comma; save the file with decimal points"
        elif b"," in word or b";" in word:
            cause = f"{shown} is not a number; separate all the numbers in the same way, by spaces"
        else:
            cause = f"{shown} is text where a number should be; remove it, or put # before it"
        return self.error(self.row_of(value), cause)

    def require_numbers(self) -> None:
        if self.words:
            raise self.refuse_word(int(np.isnan(self.values).argmax()))


def line_at(data: bytes, place: int) -> int:
    """The line, from 1, of a position in text with any kind of line end."""
    ends = data.count(b"\n", 0, place) + data.count(b"\r", 0, place)
    return 1 + ends - data.count(b"\r\n", 0, place)


def text_start(data: bytes) -> int:
    """Where the text begins, after any byte order mark. Refuses what is plainly not a shape."""
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    head = data[start : start + 512].lstrip().lower()
    if not head and not data[start:].strip():
        raise DataError("the file is empty; download or export it again", 1)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or re.match(
        rb"\0?([ -~\r\n]\0){3}", data
    ):
        raise DataError("the file is UTF-16 text; save it as UTF-8", 1)
    if head.startswith((b"<!doctype", b"<html", b"<?xml", b"<head", b"<body", b"<!--")):
        raise DataError("this is an HTML page, not a shape; download the raw file", 1)
    if head.startswith(b"version https://git-lfs"):
        raise DataError("this is a Git LFS pointer, not a shape; run `git lfs pull`", 1)
    return start


def scan(data: bytes, start: int, separator: bytes = b" ", obj: bool = False) -> Table:
    """Read the text from `start`. Words end at white space, `separator` or a # comment.

    With `obj`, only lines that begin with the word v or f count, that word is left out, and so
    is the rest of a word from a slash.
    """
    zero = data.find(b"\0", start)
    if zero >= 0:
        message = "the text holds a zero byte: the file is damaged or binary; get it again"
        raise DataError(message, line_at(data, zero))
    most = _count(np.frombuffer(data, np.uint8), start, ord(separator))
    # The count stops short of the end, and the kernels write a little past theirs.
    values, (rows, places) = np.empty(most[0] + 96), np.empty((2, most[1] + 96), np.uint32)
    ender = b"/" if obj else separator
    words = lines = unread = 0
    while start < len(data):
        cut = _LINE_END.search(data, start + _PIECE)
        end = cut.end() if cut else len(data)
        text = np.frombuffer(b"".join([memoryview(data)[start:end], _PADDING]), np.uint8)
        starts = np.empty(len(text) // 2, np.uint32)
        count, more = _find_words(
            text, ord(separator), obj, starts, words, rows[lines:], start, places[lines:]
        )
        padded = -(-count // 16) * 16
        starts[count:padded] = starts[0]
        own = values[words : words + count]
        if read_short(text, starts[:padded], ord(ender), values[words:]) and read_long(
            text, starts, ord(ender), own
        ):
            unread += _read_rest(data, start + starts[:count].astype(np.int64), ender, own)
        start, words, lines = end, words + count, lines + more
    rows[lines] = words
    return Table(data, ender, values[:words], rows[: lines + 1], places[:lines], unread)


def _read_rest(data: bytes, places: Array, separator: bytes, values: Array) -> int:
    """Hand to `float` the few numbers that the kernels can't round. Mark and count other words."""
    unread = np.flatnonzero(np.isnan(values))
    values.view(np.int64)[unread] = places[unread] + _NAN
    for index, place in zip(unread.tolist(), places[unread].tolist(), strict=True):
        found = NUMBER.match(data, place)
        if found and data[found.end() : found.end() + 1] in b" \t\r\n#" + separator:
            value = float(found[0].lower().replace(b"d", b"e"))
            if abs(value) < np.inf and not _NOT_FINITE.match(data, place):
                values[index] = value
    return int(np.isnan(values).sum())


# The kernels take 64 bytes at a time, as masks with a bit for each byte. A carry is the last bit
# of the mask before.


@helper
def _classify(text: Array, at: int, separator: int) -> tuple[Any, Any]:
    """The bytes that are in a word, and those that end a line."""
    block = load64(text, at)
    return (block > 32) & ~(block == separator), (block == 10) | (block == 13)


@helper
def _following(mask: Any, carry: Any) -> Any:
    return mask << unsigned(1) | carry >> unsigned(63)


@helper
def _run_on(seeds: Any, runs: Any, carry: Any) -> Any:
    """From each seed to the end of its run of bits, which is how far an addition carries."""
    seeds = (seeds | carry >> unsigned(63)) & runs
    return ((runs + seeds) ^ runs | seeds) & runs


@kernel
def _count(text: Array, start: int, separator: int) -> tuple[int, int]:
    words = lines = 0
    before = unsigned(0)
    for at in range(start, len(text) - 64, 64):
        inside, ends = _classify(text, at, separator)
        words += count_bits(inside & ~_following(inside, before))
        lines += count_bits(ends)
        before = inside
    return words, lines


@kernel
def _find_words(
    text: Array,
    separator: int,
    obj: bool,
    starts: Array,
    words_before: int,
    rows: Array,
    bytes_before: int,
    places: Array,
) -> tuple[int, int]:
    """Fill in where each word starts in this piece, and each row in the whole; count both."""
    words = lines = 0
    before, indent, comment = unsigned(0), unsigned(1 << 63), unsigned(0)
    for at in range(0, len(text) - 64, 64):
        inside, ends = _classify(text, at, separator)
        begins, before = inside & ~_following(inside, before), inside
        earlier, indent = indent, _run_on(ends, ~inside, indent)
        firsts = _following(indent, earlier) & inside
        skipped = load64(text, at) == 35
        if obj:
            # In either case, f and v differ only in two bits.
            skipped |= firsts & ~((load64(text, at) | 48 == 118) & (load64(text, at + 1) < 33))
            begins &= ~firsts
        comment = _run_on(skipped, ~ends, comment)
        begins, firsts = begins & ~comment, firsts & ~comment

        # Writing a fixed few at a time, wanted or not, keeps the branches predictable.
        row, lines = lines, lines + count_bits(firsts)
        while row < lines:
            for _ in range(4):
                earlier_words = count_bits(begins & (firsts - unsigned(1)) & ~firsts)
                rows[unsigned(row)] = words_before + words + earlier_words
                places[unsigned(row)] = bytes_before + at + lowest_bit(firsts)
                row, firsts = row + 1, without_lowest(firsts)
        word, words = words, words + count_bits(begins)
        while word < words:
            for _ in range(_WORDS_AT_ONCE):
                starts[unsigned(word)] = at + lowest_bit(begins)
                word, begins = word + 1, without_lowest(begins)
    return words, lines
