"""The top of a text cloud: where its points begin, and the title, header and count above them."""

import itertools
import re
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.column_names import meaning
from modelnet_tool.formats.clouds.text_pieces import line_of
from modelnet_tool.formats.text.scanner import LINE, NUMBER, text_start
from modelnet_tool.messages import Flag

_NUMERIC = re.compile(NUMBER.pattern + rb"|[+-]?(nan|inf|infinity|1\.#\w+)", re.IGNORECASE)
# A word ends at any white space. A cell may have spaces within it, as "low vegetation" has.
_WORD = re.compile(rb'[^\s,;"]+')
_CELL = re.compile(rb'[^\s,;"](?:[^\t,;"]*[^\s,;"])?')
_COMMENT = re.compile(rb"\s*(#|//|%)+")
# A # after a dot begins no comment, since old Windows programs write NaN as 1.#QNAN.
_END_COMMENT = re.compile(rb"(?<!\.)#")
_MOST_LINES_ABOVE = 200
# `text_start` needs only the beginning of a file.
_BEGINNING = 1 << 16


class Line(NamedTuple):
    """A line's byte offset in the file, and its text."""

    place: int
    text: bytes


class Heading(NamedTuple):
    """The top of a text, down to its first point.

    above: the lines above the points, less the blank ones.
    first: the first point's line, without a comment.
    separator: what stands between that line's cells. A space stands for any white space.
    cells: that line's cells, of which some may be empty.
    """

    above: list[Line]
    first: Line
    separator: bytes
    cells: list[bytes]


def read_heading(data: FileData) -> Heading:
    """Find the first point of a text, and how its numbers are separated."""
    above: list[Line] = []
    is_under_header = False
    lines = LINE.finditer(data, text_start(data[:_BEGINNING]))
    for found in itertools.islice(lines, _MOST_LINES_ABOVE):
        line = Line(found.start(), found[0])
        if _is_point(line.text, is_under_header) and not _is_data_frame_header(data, line):
            first = Line(line.place, _END_COMMENT.split(line.text)[0])
            return Heading(above, first, *_cells_of(data, first))
        words = _WORD.findall(line.text)
        if words:
            above.append(line)
            is_under_header = _names_x_and_y(_names_in(words))
    raise no_points(1)


def no_points(line: int) -> DataError:
    return DataError("found no points: expected a line of 2 or more numbers for each", line)


def column_names(data: FileData, heading: Heading, width: int, is_needed: bool) -> list[str]:
    """The name of each of `width` columns, or "" for each if no line above names them.

    is_needed: whether nothing else names the columns. A header of the wrong width is then refused.
    """
    for line in reversed(heading.above):
        names = _header_cells(line.text, heading)
        if len(names) == width and any(meaning(name) for name in names):
            return names
        if is_needed and _names_x_and_y(names) and not _COMMENT.match(line.text):
            problem = f"the header names {len(names)} columns, but the points have {width}"
            advice = "check for decimal commas, or name them with " + Flag("columns")
            raise DataError(f"{problem}; " + advice, line_of(data, line.place))
    # No header with known names fits. So try the line just above the points, or above their count.
    for line in reversed(heading.above[-2:]):
        names = _header_cells(line.text, heading)
        if len(names) == width and not _is_title(line.text, names):
            return names
        if _count_in(line) is None:
            break
    return [""] * width


def count_line(heading: Heading) -> tuple[Line, int] | None:
    """The line that holds only the number of points, and that number, if there is such a line.

    It stands just above the points, or just above their header.
    """
    for line in reversed(heading.above[-2:]):
        count = _count_in(line)
        if count is not None:
            return line, count
    return None


def _count_in(line: Line) -> int | None:
    words = _WORD.findall(line.text)
    if len(words) == 1 and words[0].isdigit():
        return int(words[0][:30])
    return None


def _is_point(line: bytes, is_under_header: bool) -> bool:
    """Whether a line is meant as a point, so that a damaged one is not taken for a title."""
    if _COMMENT.match(line):
        return False
    bare = _END_COMMENT.split(line)[0]
    # A cell may hold several words, as in "1,2,3,low dense old scrub".
    for items in (_WORD.findall(bare), _CELL.findall(bare)):
        is_number = [bool(_NUMERIC.fullmatch(item)) for item in items]
        number_count = sum(is_number)
        if is_under_header and number_count >= 2 and len(items) > 2:
            return True
        # Most items must be numbers. Where exactly half are, the first item must be one.
        if len(items) > 1 and 2 * number_count + is_number[0] > len(items):
            return True
    return False


def _is_data_frame_header(data: FileData, line: Line) -> bool:
    """Whether this is a header such as ",0,1,2", which pandas puts over an index and columns."""
    for separator in (b",", b";", b"\t"):
        index_name, *names = line.text.replace(b'"', b"").rstrip().split(separator)
        if not index_name and len(names) > 1 and names == [b"%d" % k for k in range(len(names))]:
            below = LINE.search(data, line.place + len(line.text))
            return below is not None and not below[0].startswith(separator)
    return False


def _cells_of(data: FileData, first: Line) -> tuple[bytes, list[bytes]]:
    """The separator and the cells of the first point's line."""
    text = first.text
    if b";" in text.rstrip(b"; \t"):
        separator = b";"
    elif b"," in text:
        separator = b","
    else:
        separator = b" "
    cells = [cell.strip(b' \t"') for cell in text.rstrip(separator + b" \t").split(separator)]
    if separator == b"," and _has_decimal_commas(text):
        message = "the numbers seem to have decimal commas; save the file with decimal points"
        raise DataError(message, line_of(data, first.place))
    if separator == b" " and b";" in text:
        # The line only ends with a semicolon.
        separator = b";"
    return separator, cells


def _has_decimal_commas(text: bytes) -> bool:
    """Whether a line with commas is like `1,5 2,5` or `"1,5","2,5"`."""
    if re.search(rb'"[+-]?\d+,\d', text):
        return True
    return bool(re.search(rb"\d\s+[+-]?\d", text)) and not re.search(rb",\s|\.", text)


def _header_cells(line: bytes, heading: Heading) -> list[str]:
    """The names that a line above the points would give their columns."""
    comment = _COMMENT.match(line)
    bare = line[comment.end() :] if comment else line
    if heading.separator != b" " and heading.separator in bare:
        names = bare.split(heading.separator)
        cells = heading.cells + [b""] * len(names)
        # A column that is empty in the data too, as in a spreadsheet's margin, is dropped.
        return _names_in([name for name, cell in zip(names, cells, strict=False) if name or cell])
    for separator in (b"\t", b","):
        if separator in bare:
            return _names_in(bare.split(separator))
    return _names_in(bare.split())


def _names_in(cells: list[bytes]) -> list[str]:
    return [cell.decode("utf-8", "replace").strip(" \t\"'") for cell in cells]


def _names_x_and_y(names: list[str]) -> bool:
    return {meaning(name) for name in names} >= {"x", "y"}


def _is_title(line: bytes, names: list[str]) -> bool:
    """Whether a line is a title and not a header. It has a word for each column, but none known."""
    if not all(names[1:]):
        return True
    if any(separator in line for separator in (b",", b";", b"\t")):
        return False
    has_number = any(name[:1].isdigit() for name in names)
    is_short_comment = bool(_COMMENT.match(line)) and len(names) <= 3
    return has_number or is_short_comment
