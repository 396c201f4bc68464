"""Read a cloud from text: a point a line, perhaps under a title, a header or a count."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.column_names import NORMAL, POSITION, meaning
from modelnet_tool.formats.clouds.columns import cloud_of_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import LINE, NUMBER, Table, line_at, scan, text_start
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud

_NUMERIC = re.compile(NUMBER.pattern + rb"|[+-]?(nan|inf|infinity|1\.#\w+)", re.IGNORECASE)
_END_COMMENT = re.compile(rb"(?<!\.)#")
_COMMENT = re.compile(rb"\s*(#|//|%)+")
_SPREADSHEET_ERROR = re.compile(rb"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|##+(?=[,;\t][-\d]))")
# A whole cell, so that a date or a file's name in another column doesn't count.
_DECIMAL_POINT = re.compile(rb'(?<![^;\s"])[-+]?[\d,]*\.[\d,]+(?:[eE][-+]?\d+)?(?![^;\s"])')
_MOST_LINES_ABOVE = 200


def read_text_cloud(data: bytes, reading: Reading) -> Cloud:
    if b"#" in data and (found := _SPREADSHEET_ERROR.search(data)):
        message = f"{found[0].decode()} is a spreadsheet's error, not a number; mend the cell"
        raise DataError(message, line_at(data, found.start()))
    above: list[tuple[int, bytes]] = []
    for line in itertools.islice(LINE.finditer(data, text_start(data)), _MOST_LINES_ABOVE):
        if _is_point(line[0]):
            first = _END_COMMENT.split(line[0])[0]
            return _read(data, line.start(), first, above, reading.columns)
        if _words(line[0]):
            above.append((line.start(), line[0]))
    raise DataError("found no points: expected a line of 2 or more numbers for each", 1)


def _words(line: bytes) -> list[bytes]:
    return re.findall(rb'[^\s,;"]+', line)


def _is_point(line: bytes) -> bool:
    """Whether a line is meant as a point, so that a damaged one is not taken for a title."""
    words = [] if _COMMENT.match(line) else _words(_END_COMMENT.split(line)[0])
    numeric = [bool(_NUMERIC.fullmatch(word)) for word in words]
    return len(words) > 1 and 2 * sum(numeric) + numeric[0] > len(words)


def _read(
    data: bytes,
    start: int,
    first: bytes,
    above: list[tuple[int, bytes]],
    columns: tuple[str, ...] | None,
) -> Cloud:
    separator = b";" if b";" in first.rstrip(b"; \t") else b"," if b"," in first else b" "
    cells = [cell.strip(b' \t"') for cell in first.rstrip(separator + b" \t").split(separator)]
    spaced = any(len(cell.split()) > 1 for cell in cells) and not re.search(rb",\s|\.", first)
    if separator == b"," and (spaced or re.search(rb'"[+-]?\d+,\d', first)):
        message = "the numbers seem to have decimal commas; save the file with decimal points"
        raise DataError(message, line_at(data, start))
    if separator == b" " and b";" in first:
        separator = b";"

    table = scan(_plain(data, start, separator), start, separator)
    # No byte has moved, and a message should quote the file as it is.
    table.data = data
    values = _rectangle(table)
    names = _header(data, above, separator, cells, values.shape[1], strict=not columns)
    filled = [bool(cell) for cell in itertools.dropwhile(b"".__eq__, cells)]
    if separator != b" " and not all(filled) and (columns or not names):
        # The scanner passes over an empty cell, so the names must too.
        pairs = list(
            zip(columns or POSITION, itertools.chain(filled, itertools.repeat(True)), strict=False)
        )
        if missing := [name for name, full in pairs if not full and name != "-"]:
            raise table.error(0, f"{missing[0]} is missing between two separators; mend the line")
        columns = columns and tuple(name for name, full in pairs if full)
    if table.words:
        _check_words(table, values.shape[1], columns or names)
    if (
        not above
        and len(values) > 1
        and cells == [b"%d" % k for k in range(values.shape[1])]
        and (values[1] % 1 != 0)[:3].all()
        and separator == b","
    ):
        message = (
            "this line may be a point or the columns' numbers; put a header x,y,z in its place"
        )
        raise table.error(0, f"{message} or above it")
    for place, line in above[-2:]:
        words = _words(line)
        if len(words) == 1 and words[0].isdigit() and int(words[0][:30]) != len(values):
            message = f"the count says {words[0].decode()} points, but there are {len(values)}"
            raise DataError(f"{message}: the file is truncated, or edited", line_at(data, place))
    try:
        return cloud_of_columns(values, names, columns)
    except DataError as error:
        raise table.error(0, error.message) from None


def _plain(data: bytes, start: int, separator: bytes) -> bytes:
    """The text without quotes, and with decimal points if it has semicolons and decimal commas."""
    if separator == b";" and data.find(b",", start) >= 0:
        # Beside a point, a comma may as well mark thousands, and is refused later.
        body = re.sub(rb"#[^\r\n]*", b"", data[start:])
        if b"." not in body or not _DECIMAL_POINT.search(body):
            data = data.replace(b",", b".")
    return data.replace(b'"', b" ") if b'"' in data else data


def _rectangle(table: Table) -> Array:
    widths = np.diff(table.rows)
    if not len(widths):
        raise table.error(0, "found no points: expected a line of 2 or more numbers for each")
    if (widths != widths[0]).any():
        table.refuse_text()
        usual = np.bincount(widths).argmax()
        row = int((widths != usual).argmax())
        cause = "the file is truncated" if row == len(widths) - 1 else "mend or remove it"
        raise table.error(
            row, f"the line has {widths[row]} numbers, but most have {usual}; {cause}"
        )
    return table.values.reshape(len(widths), -1)


def _header(
    data: bytes,
    above: list[tuple[int, bytes]],
    separator: bytes,
    cells: list[bytes],
    width: int,
    strict: bool,
) -> list[str] | None:
    """The columns' names, from the nearest line above the points that names a known one.

    Failing that, they are the words of the line just above, if it has one for each column.
    """
    unknown = None
    for place, line in reversed(above):
        bare = _COMMENT.sub(b"", line, 1) if _COMMENT.match(line) else line
        own = separator if separator != b" " and separator in bare else None
        fields = bare.split(own or (b"\t" if b"\t" in bare else b"," if b"," in bare else None))
        if own:
            # A column that is empty in the data, such as one left of a spreadsheet's table.
            fields = [
                field
                for field, cell in zip(fields, cells + [b""] * len(fields), strict=False)
                if cell or field
            ]
        names = [field.decode("utf-8", "replace").strip(" \t\"'") for field in fields]
        known = {meaning(name) for name in names}
        if len(names) == width and known - {None}:
            return names
        if len(names) == width and place == above[-1][0] and all(names[1:]):
            unknown = names
        if strict and known >= {"x", "y"} and not _COMMENT.match(line):
            message = f"the header names {len(names)} columns, but the points have {width}"
            advice = "check for decimal commas, or name them with --columns"
            raise DataError(f"{message}; {advice}", line_at(data, place))
    return unknown


def _check_words(table: Table, width: int, names: Sequence[str] | None) -> None:
    """Text may stand only in a column that is known not to hold positions or normals."""
    keys = [meaning(name) for name in [*(names or ()), *[""] * width][:width]]
    needed = [key in POSITION + NORMAL or "x" not in keys for key in keys]
    axes = [key in POSITION if "x" in keys else k < 3 for k, key in enumerate(keys)]
    bad = table.is_text().reshape(-1, width) & needed
    bad |= np.isinf(table.values).reshape(-1, width) & axes
    if bad.any():
        raise table.refuse_word(int(bad.argmax()))
