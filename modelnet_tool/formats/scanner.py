"""Text to rows of numbers: the one scanner behind OFF, OBJ and text clouds."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.decimals import read_number
from modelnet_tool.geometry.compiled import helper, kernel
from modelnet_tool.geometry.lanes import (
    count_bits,
    float64_of_bits,
    load64,
    lowest_bit,
    without_lowest,
)
from modelnet_tool.shapes import Array

U = np.uint64
NUMBER = re.compile(rb"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?")
LINE = re.compile(rb"[^\r\n]+")
_NOT_FINITE = re.compile(rb"[+-]?(nan|inf|1\.#)", re.IGNORECASE)
# A word that is not a number is stored as a NaN that holds its position.
_NAN = 0x7FF8 << 48
_PADDING = b"\n" * 128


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
        return self.data[place : place + 400].replace(self.separator, b" ").split()[0]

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
    text = np.frombuffer(data + _PADDING, np.uint8)
    words, lines = _count(text, start, ord(separator))
    values = np.empty(words)
    rows, places = np.empty(lines + 1, np.uint32), np.empty(lines, np.uint32)
    words, lines, unread = _scan(text, start, ord(separator), obj, values, rows, places)
    table = Table(data, separator, values[:words], rows[: lines + 1], places[:lines], unread)
    if unread:
        _read_long_numbers(table, obj)
    return table


def _read_long_numbers(table: Table, obj: bool) -> None:
    """Hand to `float` the few numbers that the kernel can't round."""
    unread = np.flatnonzero(np.isnan(table.values))
    places = table.values[unread].view(np.int64) - _NAN
    ends = b" \t\r\n#" + table.separator + b"/" * obj
    for index, place in zip(unread.tolist(), places.tolist(), strict=True):
        found = NUMBER.match(table.data, place)
        if found and table.data[found.end() : found.end() + 1] in ends:
            value = float(found[0].lower().replace(b"d", b"e"))
            # Old Windows programs write NaN and infinity as 1.#QNAN and 1.#INF.
            if abs(value) < np.inf and not _NOT_FINITE.match(table.data, place):
                table.values[index] = value
                table.words -= 1


@helper
def _marks(text: Array, at: int, separator: int, carry: Any) -> tuple[Any, Any, Any]:
    """Bits for the word starts and the line ends among 64 bytes, and whether a word runs on."""
    block = load64(text, at)
    inside = (block > 32) & ~(block == separator)
    return inside & ~((inside << U(1)) | carry), (block == 10) | (block == 13), inside >> U(63)


@kernel
def _count(text: Array, start: int, separator: int) -> tuple[int, int]:
    words = lines = 0
    carry = U(0)
    for at in range(start, len(text) - 63, 64):
        starts, ends, carry = _marks(text, at, separator, carry)
        words += count_bits(starts)
        lines += count_bits(ends)
    return words, lines


@kernel
def _scan(
    text: Array, start: int, separator: int, obj: bool, values: Array, rows: Array, places: Array
) -> tuple[int, int, int]:
    # Finding the words by bit masks, and not by reading through them, lets the CPU work on
    # several at once.
    words = lines = unread = 0
    carry = U(0)
    fresh, skipping = True, False
    for block in range(start, len(text) - 63, 64):
        starts, ends, carry = _marks(text, block, separator, carry)
        marks = starts | ends
        while marks:
            at = block + lowest_bit(marks)
            marks = without_lowest(marks)
            first = text[U(at)]
            if first < 32:
                fresh, skipping = True, False
                continue
            if skipping or first == 35:
                skipping = True
                continue
            if fresh:
                fresh = False
                skipping = obj and not (first | 48 == 118 and text[at + 1] <= 32)
                if not skipping:
                    rows[U(lines)], places[U(lines)] = words, at
                    lines += 1
                if obj:
                    continue
            value, end = read_number(text, at)
            after = text[U(end)]
            if after > 32 and after != separator:
                skipping = after == 35
                if not (text[end - 1] != 46 if skipping else obj and after == 47):
                    value = np.nan
            if value != value:
                value = float64_of_bits(_NAN + at)
                unread += 1
            values[U(words)] = value
            words += 1
    rows[lines] = words
    return words, lines, unread
