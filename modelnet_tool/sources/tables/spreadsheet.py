"""Read a table as people and spreadsheets save it: with any separator, quotes and empty rows."""

import csv
import re
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.sources.store import decoded_lines

# In order of preference, since the later ones are likelier to be part of a name. A space separates
# only where none of these does.
SEPARATORS = ("\t", ";", ",", "|")
# A header is looked for in this many lines, which also tell the separator.
TOP_LINES = 30
# Excel's way of naming the separator, in a first line of its own.
_SEPARATOR_LINE = re.compile(r'"?sep=.?"?\s*')


class Row(NamedTuple):
    """One row: the number of its first line in the file, and its cells, trimmed of spaces."""

    line: int
    cells: list[str]


class Header(NamedTuple):
    """The line that names a table's columns. words: its cells, as `header_word` gives them."""

    line: int
    separator: str
    cells: list[str]
    words: list[str]

    def column(self, choices: tuple[str, ...]) -> int | None:
        """The index of the column that has one of these titles, or None. Earlier choices win."""
        for word in choices:
            if word in self.words:
                return self.words.index(word)
        return None


def read_rows(data: bytes, path: object) -> list[Row]:
    """The rows of a table that may have no header. Empty cells around the table are dropped."""
    lines = decoded_lines(data, path)
    if lines and _SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = ""
    rows = split_rows(lines, _separator_of(lines), path)
    margin = min((_first_filled(row.cells) for row in rows), default=0)
    for row in rows:
        del row.cells[:margin]
        while not row.cells[-1]:
            row.cells.pop()
    return rows


def split_rows(lines: list[str], separator: str, path: object, start: int = 0) -> list[Row]:
    """The rows after the first `start` lines, less the empty ones. A quoted cell may span lines."""
    lines_with_ends = [line + "\n" for line in lines[start:]]
    reader = csv.reader(lines_with_ends, delimiter=separator, skipinitialspace=True)
    rows = []
    lines_read = 0
    try:
        for cells in reader:
            if reader.line_num > lines_read + 1:
                # A stray quote would swallow the rows after it. The strict reader notices that.
                spanned = lines_with_ends[lines_read : reader.line_num]
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            trimmed = [cell.strip() for cell in cells]
            if any(trimmed):
                rows.append(Row(start + lines_read + 1, trimmed))
            lines_read = reader.line_num
    except csv.Error as error:
        message = f'a cell begins with " and does not end with one ({error}); close the quote'
        raise DataError(message, start + lines_read + 1, path) from None
    return rows


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    start = line[: csv.field_size_limit()]
    cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def as_header(line: str, number: int, separator: str) -> Header:
    """A line, read as a header."""
    cells = split_line(line, separator)
    return Header(number, separator, cells, [header_word(cell) for cell in cells])


def header_word(cell: str) -> str:
    """Only a cell's letters and digits, in lower case: "File name" gives "filename"."""
    return re.sub(r"[\W_]", "", cell.lower())


def _separator_of(lines: list[str]) -> str:
    """The separator that splits the most lines near the top, or a space if none splits any."""
    top = [line for line in lines if line.strip()][:TOP_LINES]
    divided = {}
    for separator in SEPARATORS:
        filled = [sum(map(bool, split_line(line, separator))) for line in top]
        divided[separator] = sum(count > 1 for count in filled)
    best = max(SEPARATORS, key=lambda separator: divided[separator])
    return best if divided[best] else " "


def _first_filled(cells: list[str]) -> int:
    return next(index for index, cell in enumerate(cells) if cell)
