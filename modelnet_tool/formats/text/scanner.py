"""Text to rows of numbers: the one scanner behind every text format."""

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
    maximum,
    without_lowest,
)
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array

NUMBER = re.compile(rb"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?")
LINE = re.compile(rb"[^\r\n]+")
# Text is stored as a NaN whose bits are this plus its position. They lie above any number's.
_TEXT = (0x7FF8 << 48) + 1
_PADDING = b"\n" * 136
_WORDS_AT_ONCE = 8
# Text is scanned in pieces of whole lines, about this long, so that it is never copied whole.
_PIECE = 1 << 18
_LINE_END = re.compile(rb"[\r\n]")


@dataclass
class Table:
    """The lines of a text that hold anything but a comment.

    values: (k,) float64, for each word its number, which may be `nan` or `inf`, or NaN for text.
    rows: (n + 1,) uint32, where each row starts in `values`, and where the last one ends.
    places: (n,) uint32, where each row starts in `data`.
    words: how many values are not finite.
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

    def error(self, row: int, message: Text) -> DataError:
        """An error on the line of a row; past the last row, on the last line."""
        place = int(self.places[row]) if row < len(self) else len(self.data.rstrip())
        return DataError(message, line_at(self.data, place))

    def numbers(self, rows: Array, first: Array | int, count: int) -> Array:
        """(n, count) values of (n,) rows, from the column `first`; NaN past a row's end."""
        at = (self.rows[rows].astype(np.int64) + first)[:, None] + np.arange(count)
        present = at < self.rows[rows + 1, None]
        found = np.full(at.shape, np.nan)
        found[present] = self.values[at[present]]
        return found

    def is_text(self) -> Array:
        """(k,) bool: the words that are neither a number nor `nan` or `inf`."""
        return self.values.view(np.int64) >= _TEXT

    def word(self, value: int) -> bytes:
        """What stands for one of `values` that is not finite."""
        place = int(self.values[value : value + 1].view(np.int64)[0]) - _TEXT
        if place < 0:
            return b"%f" % self.values[value]
        text = self.data[place : place + 400]
        return (text[:1] + text[1:].replace(self.separator, b" ")).split()[0]

    def refuse_word(self, value: int) -> DataError:
        word = self.word(value)
        shown = repr(word[:40].decode("utf-8", "replace"))
        if word in (b"nan", b"inf", b"-inf") or NUMBER.fullmatch(word):
            cause = f"{shown} is not a finite number; remove it or export the shape again"
        elif re.fullmatch(rb"[+-]?[\d.]*,\d+([eE][+-]?\d+)?", word):
            cause = f"{shown} has a decimal comma; save the file with decimal points"
        elif b"," in word or b";" in word:
            cause = f"{shown} is not a number; separate all the numbers in the same way, by spaces"
        else:
            cause = f"{shown} is text where a number should be; remove it, or put # before it"
        return self.error(self.row_of(value), cause)

    def require_numbers(self) -> None:
        """Refuse any word that is not a finite number."""
        if self.words:
            raise self.refuse_word(int(np.isfinite(self.values).argmin()))

    def refuse_text(self, end: int | None = None) -> None:
        """Refuse text among the first `end` values, but let `nan` and `inf` pass."""
        if self.words and (text := self.is_text()[:end]).any():
            raise self.refuse_word(int(text.argmax()))


def decoded(name: bytes) -> str:
    """A name from a file that doesn't state its encoding."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("latin-1")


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


def scan(
    data: bytes, start: int, separator: bytes = b" ", keys: bytes = b"", ender: bytes = b""
) -> Table:
    """Read the text from `start`. Words end at white space, `separator` or a # comment.

    keys: for lines that begin with a keyword, which is left out. These are the first two bytes of
    one or two keywords, as in b"v f ". The row of any other line is empty.
    ender: a byte from which the rest of a word is left out.
    """
    zero = data.find(b"\0", start)
    if zero >= 0:
        message = "the text holds a zero byte: the file is damaged or binary; get it again"
        raise DataError(message, line_at(data, zero))
    most = _count(np.frombuffer(data, np.uint8), start, ord(separator))
    # The count stops short of the end, and the kernels write a little past theirs.
    values, (rows, places) = np.empty(most[0] + 96), np.empty((2, most[1] + 96), np.uint32)
    ender, wanted = ender or separator, tuple((keys * 2)[:4] or bytes(4))
    words = lines = unread = 0
    while start < len(data):
        cut = _LINE_END.search(data, start + _PIECE)
        end = cut.end() if cut else len(data)
        text = np.frombuffer(b"".join([memoryview(data)[start:end], _PADDING]), np.uint8)
        starts = np.empty(len(text) // 2, np.uint32)
        count, more = _find_words(
            text, ord(separator), wanted, starts, words, rows[lines:], start, places[lines:]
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
    """Settle the words that the kernels left, and count those that are not finite numbers."""
    unread = np.flatnonzero(np.isnan(values))
    places, text = places[unread], np.frombuffer(data, np.uint8)
    values.view(np.int64)[unread] = places + _TEXT
    # A scan may be half NaN, so these are found without a loop.
    negative = text[places] == ord("-")
    first = places + (negative | (text[places] == ord("+")))
    a, b, c, d = (text.take(first + k, mode="clip") | 32 for k in range(4))
    ends = (first + 3 >= len(text)) | (d < ord("a")) | (d == ord("i"))
    nan = (a == ord("n")) & (b == ord("a")) & (c == ord("n")) & ends
    # Old Windows programs write 1.#QNAN and -1.#IND.
    nan |= (a == ord("1")) & (b == ord(".")) & (c == ord("#")) & (d >= ord("a"))
    infinite = (a == ord("i")) & (b == ord("n")) & (c == ord("f")) & ends
    values[unread[nan]] = np.nan
    values[unread[infinite]] = np.where(negative[infinite], -np.inf, np.inf)

    hard = (a <= ord("9")) & ~nan
    for index, place in zip(unread[hard].tolist(), places[hard].tolist(), strict=True):
        found = NUMBER.match(data, place)
        if found and data[found.end() : found.end() + 1] in b" \t\r\n#" + separator:
            value = float(found[0].lower().replace(b"d", b"e"))
            if abs(value) < np.inf and data[found.end() - 1 : found.end() + 1] != b".#":
                values[index] = value
    return len(unread) - int(np.isfinite(values[unread]).sum())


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
    keys: tuple[int, ...],
    starts: Array,
    words_before: int,
    rows: Array,
    bytes_before: int,
    places: Array,
) -> tuple[int, int]:
    """Fill in where each word starts in this piece, and each row in the whole; count both."""
    words = lines = 0
    before, indent, comment, points = unsigned(0), unsigned(1 << 63), unsigned(0), unsigned(0)
    for at in range(0, len(text) - 64, 64):
        inside, ends = _classify(text, at, separator)
        begins, before = inside & ~_following(inside, before), inside
        earlier, indent = indent, _run_on(ends, ~inside, indent)
        firsts = _following(indent, earlier) & inside
        earlier, points = points, load64(text, at) == 46
        skipped = (load64(text, at) == 35) & ~_following(points, earlier)
        firsts &= ~skipped
        if keys[0]:
            # In lower case, and with any white space as a space.
            a, b = load64(text, at) | 32, maximum(load64(text, at + 1), 32) | 32
            skipped |= firsts & ~((a == keys[0]) & (b == keys[1]) | (a == keys[2]) & (b == keys[3]))
            begins &= ~firsts
        comment = _run_on(skipped, ~ends, comment)
        begins &= ~comment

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
