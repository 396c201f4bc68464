"""Text to rows of numbers: the one scanner behind every text format."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.characters import LOWER_CASE, MINUS, NINE, PLUS
from modelnet_tool.formats.text.decimals import BATCH, read_long, read_short
from modelnet_tool.formats.text.words import count_words, find_words
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array

NUMBER = re.compile(rb"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?")
LINE = re.compile(rb"[^\r\n]+")

_LINE_END = re.compile(rb"[\r\n]")
# Such as 1,5 or 1.234,5.
_DECIMAL_COMMA = re.compile(rb"[+-]?[\d.]*,\d+([eE][+-]?\d+)?")
# A byte order mark, or three ASCII characters that each have a zero byte beside them.
_UTF16 = re.compile(rb"\xff\xfe|\xfe\xff|\0?([ -~\r\n]\0){3}")
_HTML_OPENINGS = (b"<!doctype", b"<html", b"<?xml", b"<head", b"<body", b"<!--")
# A word that is text is stored as a NaN whose bits are this plus its place in the file. As int64,
# those bits are greater than any number's.
_TEXT = (0x7FF8 << 48) + 1
# The kernels read past the end of their text, so they get a padded copy of it: about this many
# bytes of whole lines at a time.
_COPIED_BYTES = 1 << 18
_PADDING = b"\n" * 136
# `count_words` stops short of the end, and the other kernels write a few entries too many.
_SPARE_ROOM = 96


@dataclass
class Table:
    """The words of a text, with a row for each line that holds anything but a comment.

    data: the whole text. separator: what ends a word, besides white space.
    values: (k,) float64, for each word its number, which may be `nan` or `inf`, or NaN for text.
    rows: (n + 1,) uint32, where each row starts in `values`, and where the last one ends.
    places: (n,) uint32, where each row starts in `data`.
    not_finite: how many of the values are text, `nan` or `inf`.
    reaches_end: False if it is a piece of the text, and more follows.
    """

    data: bytes
    separator: bytes
    values: Array
    rows: Array
    places: Array
    not_finite: int
    reaches_end: bool = True

    def __len__(self) -> int:
        return len(self.places)

    def row(self, index: int) -> Array:
        """The values of one row."""
        return self.values[self.rows[index] : self.rows[index + 1]]

    def row_of(self, index: int) -> int:
        """The row that `values[index]` is in."""
        # A number of another type would make numpy convert the whole of `rows`.
        return int(self.rows.searchsorted(np.uint32(index), "right")) - 1

    def is_last(self, row: int) -> bool:
        """Whether the text ends with this row, so that a fault in it may mean a truncated file."""
        return row == len(self) - 1 and self.reaches_end

    def error(self, row: int, message: Text) -> DataError:
        """An error on the line of a row; past the last row, on the last line."""
        place = int(self.places[row]) if row < len(self) else len(self.data.rstrip())
        return DataError(message, line_at(self.data, place))

    def numbers(self, rows: Array, first: Array | int, count: int) -> Array:
        """(n, count) values of (n,) rows, from the column `first`; NaN past a row's end."""
        starts = self.rows[rows].astype(np.int64) + first
        indices = starts[:, None] + np.arange(count)
        present = indices < self.rows[rows + 1, None]
        found = np.full(indices.shape, np.nan)
        found[present] = self.values[indices[present]]
        return found

    def is_text(self) -> Array:
        """(k,) bool: the words that are neither a number nor `nan` or `inf`."""
        return self.values.view(np.int64) >= _TEXT

    def word(self, index: int) -> bytes:
        """The word as it is written, for an index of `values` that holds no finite number."""
        place = int(self.values.view(np.int64)[index]) - _TEXT
        if place < 0:
            return b"%f" % self.values[index]
        text = self.data[place : place + 400]
        # The separator may be a word's first byte, as OBJ's slash can.
        return (text[:1] + text[1:].replace(self.separator, b" ")).split()[0]

    def word_error(self, index: int) -> DataError:
        """The error for the word at this index of `values`, which should be a finite number."""
        word = self.word(index)
        shown = repr(word[:40].decode("utf-8", "replace"))
        if word in (b"nan", b"inf", b"-inf") or NUMBER.fullmatch(word):
            cause = f"{shown} is not a finite number; remove it or export the shape again"
        elif _DECIMAL_COMMA.fullmatch(word):
            cause = f"{shown} has a decimal comma; save the file with decimal points"
        elif b"," in word or b";" in word:
            cause = f"{shown} is not a number; separate all the numbers in the same way, by spaces"
        else:
            cause = f"{shown} is text where a number should be; remove it, or put # before it"
        return self.error(self.row_of(index), cause)

    def require_numbers(self) -> None:
        """Raise for the first word that is text, `nan` or `inf`."""
        if self.not_finite:
            raise self.word_error(int(np.isfinite(self.values).argmin()))

    def refuse_text(self, end: int | None = None) -> None:
        """Raise for any text among the first `end` values. `nan` and `inf` are allowed."""
        if not self.not_finite:
            return
        is_text = self.is_text()[:end]
        if is_text.any():
            raise self.word_error(int(is_text.argmax()))


def decoded(name: bytes) -> str:
    """Decode a name from a file that doesn't state its encoding: as UTF-8, or else Latin-1."""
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
    if _UTF16.match(data):
        raise DataError("the file is UTF-16 text; save it as UTF-8", 1)
    if head.startswith(_HTML_OPENINGS):
        raise DataError("this is an HTML page, not a shape; download the raw file", 1)
    if head.startswith(b"version https://git-lfs"):
        raise DataError("this is a Git LFS pointer, not a shape; run `git lfs pull`", 1)
    return start


def scan(
    data: bytes,
    start: int,
    separator: bytes = b" ",
    keys: bytes = b"",
    ender: bytes = b"",
    end: int | None = None,
) -> Table:
    """Read the text from `start` to `end`. Words end at white space, `separator` or a # comment.

    keys: read only the lines that begin with a keyword, and leave the keyword out. Give one or two
    keywords, by two bytes each: b"v f " reads OBJ's vertices and faces. Other lines get empty rows.
    ender: a byte that ends a number early: with b"/", the word 7/2/1 reads as 7.
    """
    if end is None:
        end = len(data)
    zero = data.find(b"\0", start, end)
    if zero >= 0:
        message = "the text holds a zero byte: the file is damaged or binary; get it again"
        raise DataError(message, line_at(data, zero))
    ender = ender or separator
    # The kernel always takes two keywords, so a single one is given twice.
    key_bytes = tuple((keys * 2)[:4]) if keys else (0, 0, 0, 0)

    most_words, most_rows = count_words(np.frombuffer(data, np.uint8, end), start, ord(separator))
    values = np.empty(most_words + _SPARE_ROOM)
    rows = np.empty(most_rows + _SPARE_ROOM, np.uint32)
    places = np.empty(most_rows + _SPARE_ROOM, np.uint32)
    word = row = not_finite = 0
    for first, last in _whole_lines(data, start, end):
        text = np.frombuffer(b"".join([memoryview(data)[first:last], _PADDING]), np.uint8)
        starts = np.empty(len(text) // 2, np.uint32)
        word_count, row_count = find_words(
            text, ord(separator), key_bytes, starts, word, rows[row:], first, places[row:]
        )
        if _read_words(text, starts, word_count, ord(ender), values[word:]):
            word_places = first + starts[:word_count].astype(np.int64)
            not_finite += _read_rest(data, word_places, ender, values[word : word + word_count])
        word += word_count
        row += row_count
    rows[row] = word
    reaches_end = end == len(data)
    return Table(data, ender, values[:word], rows[: row + 1], places[:row], not_finite, reaches_end)


def _whole_lines(data: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The start and end of each piece of a text: whole lines, a little over _COPIED_BYTES long."""
    while start < end:
        line_end = _LINE_END.search(data, start + _COPIED_BYTES, end)
        cut = line_end.end() if line_end else end
        yield start, cut
        start = cut


def _read_words(text: Array, starts: Array, count: int, ender: int, values: Array) -> int:
    """Read the first `count` words at `starts` into `values`, and give how many are left NaN."""
    whole_batches = (count + BATCH - 1) // BATCH * BATCH
    starts[count:whole_batches] = starts[0]
    if not read_short(text, starts[:whole_batches], ender, values):
        return 0
    return read_long(text, starts, ender, values[:count])


def _read_rest(data: bytes, places: Array, ender: bytes, values: Array) -> int:
    """Read the words that the kernels left NaN, and count those that are not finite numbers.

    places: where the word of each value starts in `data`.
    """
    unread = np.flatnonzero(np.isnan(values))
    places = places[unread]
    values.view(np.int64)[unread] = _TEXT + places

    # Half of a depth image may be NaN, so `nan` and `inf` are found without a Python loop.
    text = np.frombuffer(data, np.uint8)
    negative = text[places] == MINUS
    after_sign = places + (negative | (text[places] == PLUS))
    letters = text.take(after_sign[:, None] + np.arange(4), mode="clip") | LOWER_CASE
    first_three = np.ascontiguousarray(letters[:, :3]).view("S3")[:, 0]
    letter_follows = letters[:, 3] >= ord("a")
    # As in `nan`, `nan(ind)` and `infinity`, but not `nanny` or `info`.
    ends_there = (after_sign + 3 >= len(text)) | ~letter_follows | (letters[:, 3] == ord("i"))
    is_nan = (first_three == b"nan") & ends_there
    # Old Windows programs write 1.#QNAN and -1.#IND.
    is_nan |= (first_three == b"1.#") & letter_follows
    is_infinite = (first_three == b"inf") & ends_there
    values[unread[is_nan]] = np.nan
    values[unread[is_infinite]] = np.where(negative[is_infinite], -np.inf, np.inf)

    # Digits and the decimal point come before all letters in ASCII.
    may_be_number = (letters[:, 0] <= NINE) & ~is_nan
    for k in np.flatnonzero(may_be_number).tolist():
        value = _hard_number(data, int(places[k]), ender)
        if value is not None:
            values[unread[k]] = value
    return len(unread) - int(np.isfinite(values[unread]).sum())


def _hard_number(data: bytes, place: int, ender: bytes) -> float | None:
    """The word at `place` as Python's `float` reads it, or None if it is not a finite number."""
    number = NUMBER.match(data, place)
    if number is None:
        return None
    after = data[number.end() : number.end() + 1]
    if after not in b" \t\r\n#" + ender or (after == b"#" and number[0].endswith(b".")):
        return None
    # Fortran writes its exponents with a D.
    value = float(number[0].lower().replace(b"d", b"e"))
    return value if abs(value) < np.inf else None
