"""Read a cloud from text: a point a line, perhaps under a title, a header or a count."""

import itertools
import re

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.columns import cloud_of_columns, meaning
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import LINE, NUMBER, Table, line_at, scan, text_start
from modelnet_tool.shapes import Array, Cloud

_NUMERIC = re.compile(NUMBER.pattern + rb"|[+-]?(nan|inf|infinity)", re.IGNORECASE)
_COMMENT = re.compile(rb"\s*(#|//|%)+")
_SPREADSHEET_ERROR = re.compile(rb"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|##+(?=[,;\t][-\d]))")
_MOST_LINES_ABOVE = 200


def read_text_cloud(data: bytes, reading: Reading) -> Cloud:
    if b"#" in data and (found := _SPREADSHEET_ERROR.search(data)):
        message = f"{found[0].decode()} is a spreadsheet's error, not a number; mend the cell"
        raise DataError(message, line_at(data, found.start()))
    above: list[tuple[int, bytes]] = []
    for line in itertools.islice(LINE.finditer(data, text_start(data)), _MOST_LINES_ABOVE):
        if _is_point(line[0]):
            return _read(data, line.start(), line[0].partition(b"#")[0], above)
        if _words(line[0]):
            above.append((line.start(), line[0]))
    raise DataError("found no points: expected a line of 2 or more numbers for each", 1)


def _words(line: bytes) -> list[bytes]:
    return re.findall(rb'[^\s,;"]+', line)


def _is_point(line: bytes) -> bool:
    """Whether a line is meant as a point, so that a damaged one is not taken for a title."""
    words = [] if _COMMENT.match(line) else _words(line.partition(b"#")[0])
    numeric = [bool(_NUMERIC.fullmatch(word)) for word in words]
    return len(words) > 1 and 2 * sum(numeric) + numeric[0] > len(words)


def _read(data: bytes, start: int, first: bytes, above: list[tuple[int, bytes]]) -> Cloud:
    separator = b";" if b";" in first.rstrip(b"; \t") else b"," if b"," in first else b" "
    cells = [cell.strip(b' \t"') for cell in first.rstrip(separator + b" \t").split(separator)]
    spaced = any(len(cell.split()) > 1 for cell in cells) and not re.search(rb",\s|\.", first)
    if separator == b"," and (spaced or re.search(rb'"[+-]?\d+,\d', first)):
        message = "the numbers seem to have decimal commas; save the file with decimal points"
        raise DataError(message, line_at(data, start))
    if separator == b" " and b";" in first:
        separator = b";"

    table = scan(data.replace(b'"', b" ") if b'"' in data else data, start, separator)
    values = _rectangle(table)
    names = _header(data, above, separator, cells, values.shape[1])
    if table.words:
        _check_text_columns(table, values, names)
    if separator != b" " and not names and b"" in list(itertools.dropwhile(b"".__eq__, cells))[:3]:
        raise table.error(0, "a coordinate is missing between two separators; mend the line")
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
        return cloud_of_columns(values, names)
    except DataError as error:
        raise table.error(0, error.message) from None


def _rectangle(table: Table) -> Array:
    widths = np.diff(table.rows)
    if not len(widths):
        raise table.error(0, "found no points: expected a line of 2 or more numbers for each")
    if (widths != widths[0]).any():
        table.require_numbers()
        usual = np.bincount(widths).argmax()
        row = int((widths != usual).argmax())
        cause = "the file is truncated" if row == len(widths) - 1 else "mend or remove it"
        raise table.error(
            row, f"the line has {widths[row]} numbers, but most have {usual}; {cause}"
        )
    return table.values.reshape(len(widths), -1)


def _header(
    data: bytes, above: list[tuple[int, bytes]], separator: bytes, cells: list[bytes], width: int
) -> list[str] | None:
    """The columns' names, from the nearest line above the points that names a known one."""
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
        if known >= {"x", "y"} and not _COMMENT.match(line):
            message = f"the header names {len(names)} columns, but the points have {width}"
            raise DataError(f"{message}; check it, and for decimal commas", line_at(data, place))
    return None


def _check_text_columns(table: Table, values: Array, names: list[str] | None) -> None:
    """Text may stand only in a column that a header names as something we don't read."""
    needed = np.ones(values.shape[1], bool)
    if names and "x" in map(meaning, names):
        needed[:] = [meaning(name) not in (None, "part") for name in names]
    if (bad := np.isnan(values) & needed).any():
        raise table.refuse_word(int(bad.argmax()))
