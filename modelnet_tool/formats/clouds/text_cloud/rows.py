"""Scan the lines of a text cloud that are points, and refuse those that are damaged."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.text_cloud.heading import Heading
from modelnet_tool.formats.clouds.text_pieces import text_pieces
from modelnet_tool.formats.text.scanner import Table, line_at, scan
from modelnet_tool.model.arrays import Array

_SPREADSHEET_ERROR = re.compile(rb"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|##+(?=[,;\t][-\d]))")
# A number with a decimal point. It must be a whole cell, so that a date or file name doesn't count.
_DECIMAL_POINT = re.compile(rb'(?<![^;\s"])[-+]?[\d,]*\.[\d,]+(?:[eE][-+]?\d+)?(?![^;\s"])')
_COMMENT = re.compile(rb"#[^\r\n]*")
# The scanner would take these for white space. DOS ended its files with \x1a.
_CONTROL_CHARACTER = re.compile(rb"[\x01-\x08\x0e-\x19\x1b-\x1f]|\x1a(?!\x1a*\s*$)")
# A space within a cell, as in "low vegetation", and what stands in for it.
_INNER_SPACE = re.compile(rb" (?<=[A-Za-z\x80-\xff] )(?=[^\s,;])")
_GLUE = b"\x7f"
_LONGEST_LABEL = 200


class Piece(NamedTuple):
    """Some whole lines of the text, scanned. Errors of `table` count lines from their start.

    plain: the text with its quotes and decimal commas replaced. Each byte keeps its position, so
    offsets also hold for the original, which is `table.data`.
    """

    table: Table
    plain: bytes


class RowScanner:
    """Scans pieces of one file's text, by the separator and the kind of numbers that it has."""

    def __init__(self, data: FileData, heading: Heading) -> None:
        self._separator = heading.separator
        self._has_decimal_commas = _has_decimal_commas(data, heading)
        self._cells_may_have_spaces = _cells_may_have_spaces(heading)

    def scan(self, text: bytes) -> Piece:
        """The rows of some whole lines."""
        refuse_spreadsheet_errors(text)
        _refuse_control_characters(text)
        # None of these changes moves a byte.
        plain = text.replace(b",", b".") if self._has_decimal_commas else text
        plain = plain.replace(b'"', b" ")
        table = scan(plain, 0, self._separator)
        if table.not_finite and self._cells_may_have_spaces and table.is_text().any():
            plain, glued = _INNER_SPACE.subn(_GLUE, plain)
            if glued:
                table = scan(plain, 0, self._separator)
        # A message should quote the file as it is.
        table.data = text
        return Piece(table, plain)

    def words(self, piece: Piece, column: int) -> Array:
        """(m,) byte strings: what each row of a piece has in a column, as it is written."""
        characters = np.frombuffer(piece.plain, np.uint8)
        is_in_cell = (characters > ord(" ")) & (characters != ord(self._separator))
        edges = np.flatnonzero(np.diff(is_in_cell, prepend=False, append=False))
        cell_starts, cell_ends = edges.reshape(-1, 2).T
        cells = np.searchsorted(cell_starts, piece.table.places) + column
        starts = cell_starts[cells]
        lengths = cell_ends[cells] - starts
        if lengths.max() > _LONGEST_LABEL:
            problem = f"a label is over {_LONGEST_LABEL} bytes long; shorten it"
            raise piece.table.error(int(lengths.argmax()), problem)

        # A row of letters for each word, with zeros after its end, is how numpy stores strings.
        offsets = np.arange(lengths.max())
        original = np.frombuffer(piece.table.data, np.uint8)
        letters = original.take(starts[:, None] + offsets, mode="clip")
        letters[offsets >= lengths[:, None]] = 0
        has_hash = (letters == ord("#")).any(axis=1)
        if has_hash.any():
            problem = "a label holds #, which begins a comment; take it out"
            raise piece.table.error(int(has_hash.argmax()), problem)
        return letters.view(f"S{len(offsets)}")[:, 0]


def usual_width(table: Table) -> int:
    """How many cells most rows have."""
    return int(np.bincount(np.diff(table.rows)).argmax())


def rectangle(table: Table, width: int, is_last_piece: bool) -> Array:
    """The (m, width) values of a piece, in which every row must have `width` cells."""
    widths = np.diff(table.rows)
    if (widths != width).any():
        row = int((widths != width).argmax())
        is_text = table.is_text()
        text_in_row = np.flatnonzero(is_text[table.rows[row] : table.rows[row + 1]])
        rows_with_text = len(
            np.unique(np.searchsorted(table.rows, np.flatnonzero(is_text), "right"))
        )
        # Text in the line is the likely cause, unless most lines have some.
        if len(text_in_row) and rows_with_text <= max(1, len(table) // 2):
            raise table.word_error(int(table.rows[row] + text_in_row[0]))
        is_last_row = row == len(table) - 1 and is_last_piece
        cause = "the file is truncated" if is_last_row else "mend or remove it"
        problem = f"the line has {widths[row]} numbers, but most have {width}"
        raise table.error(row, f"{problem}; {cause}")
    return table.values.reshape(-1, width)


def first_bad_cell(
    table: Table, width: int, number_columns: Collection[int], finite_columns: Collection[int] = ()
) -> int | None:
    """The index in `table.values` of the first cell that its column can't hold, if there is one.

    `number_columns` can't hold text, and `finite_columns` can't hold an infinity.
    """
    if not table.not_finite:
        return None
    columns = np.arange(width)
    is_bad = table.is_text().reshape(-1, width) & np.isin(columns, list(number_columns))
    is_bad |= np.isinf(table.values).reshape(-1, width) & np.isin(columns, list(finite_columns))
    return int(is_bad.argmax()) if is_bad.any() else None


def refuse_spreadsheet_errors(text: bytes) -> None:
    """Refuse a cell such as #N/A, which the scanner would take for a comment."""
    found = _SPREADSHEET_ERROR.search(text) if b"#" in text else None
    if found:
        message = f"{found[0].decode()} is a spreadsheet's error, not a number; mend the cell"
        raise DataError(message, line_at(text, found.start()))


def _refuse_control_characters(text: bytes) -> None:
    characters = np.frombuffer(text, np.uint8)
    # The pattern is slow, so test with numpy first. Bytes under 14 wrap round to large values.
    has_bytes_14_to_31 = (characters - np.uint8(14)).min() < 18
    if characters.min() >= 9 and not has_bytes_14_to_31:
        return
    found = _CONTROL_CHARACTER.search(text)
    # A zero byte means a binary file, for which the scanner has a better message.
    if found and b"\0" not in text:
        message = f"the line holds the stray byte 0x{found[0].hex()}; mend or remove it"
        raise DataError(message, line_at(text, found.start()))


def _has_decimal_commas(data: FileData, heading: Heading) -> bool:
    """Whether numbers between semicolons have commas, and none a point.

    Beside a point, a comma may as well mark thousands, and is refused later.
    """
    if heading.separator != b";":
        return False
    has_commas = False
    for _, text in text_pieces(data, heading.first.place):
        has_commas |= b"," in text
        if b"." in text and _DECIMAL_POINT.search(_COMMENT.sub(b"", text)):
            return False
    return has_commas


def _cells_may_have_spaces(heading: Heading) -> bool:
    """Whether something other than spaces separates the cells."""
    if heading.separator != b" ":
        return True
    # That separator stands for any white space, so the first point's line must tell tabs apart.
    line = heading.first.text.lower()
    has_spaces_between_numbers = re.search(rb"\d +[-+.\d]|nan ", line)
    return b"\t" in line and not has_spaces_between_numbers
