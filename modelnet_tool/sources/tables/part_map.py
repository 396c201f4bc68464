"""--part-map: a table that renames, merges and removes parts.

Each row has a part's name or number, and the part that it becomes, as in `arm,frame`. In the first
column, `*` matches anything, and `<name>/<part>` applies only to the shapes of that name. The first
row that fits counts.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.reading import read_file
from modelnet_tool.sources.tables.spreadsheet import read_rows

# As a target, this removes the part.
REMOVED = "-"

_HEADER = ["from", "to"]
_NUMBER_WITH_POINT = re.compile(r"(-?\d+)\.0*")
# `arm/left` may be the part "left" of the shape "arm", or the whole name of any shape's part. In a
# table with more such rows than this, only the first reading counts. Otherwise every shape would
# have to carry all those rows.
_MOST_READ_BOTH_WAYS = 1000


class Row(NamedTuple):
    """One row of the table.

    line: its number in the file.
    part: a name or a number, in which `*` matches anything.
    target: the part that it becomes.
    """

    line: int
    part: str
    target: str


@dataclass(frozen=True)
class RowSet:
    """Some rows of the table, arranged for looking up a part. `digest` is a hash of them."""

    digest: str
    by_part: dict[str, Row] = field(repr=False, compare=False)
    with_stars: tuple[Row, ...] = field(repr=False, compare=False)

    @classmethod
    def of(cls, rows: Sequence[Row]) -> RowSet:
        """Arrange rows that are in the table's order."""
        by_part = {row.part: row for row in reversed(rows) if "*" not in row.part}
        with_stars = tuple(row for row in rows if "*" in row.part)
        return cls(hashlib.sha256(ascii(rows).encode()).hexdigest(), by_part, with_stars)

    def fitting(self, part: str) -> Iterator[Row]:
        """Up to two rows that fit the part: the first without a `*`, and the first with one."""
        if part in self.by_part:
            yield self.by_part[part]
        for row in self.with_stars:
            if _fits(row.part, part):
                yield row
                return


@dataclass(frozen=True)
class PartMap:
    """The rows that can apply to one shape. Its repr changes whenever they do."""

    row_sets: tuple[RowSet, ...]

    def target(self, *spellings: str) -> str | None:
        """What a part becomes, by the first row that fits any of its spellings. None if none do."""
        rows: list[Row] = []
        for spelling in spellings:
            for row_set in self.row_sets:
                rows += row_set.fitting(_plain(spelling))
        return min(rows).target if rows else None


class PartMapTable:
    """A whole table. targets: the parts that it makes, in the order of its second column."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.targets = tuple(dict.fromkeys(row.target for row in rows if row.target != REMOVED))
        self.removes_parts = any(row.target == REMOVED for row in rows)

        self._rows_by_shape: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            name, slash, part = row.part.partition("/")
            if slash:
                self._rows_by_shape[name].append(Row(row.line, _plain(part), row.target))
        if sum(map(len, self._rows_by_shape.values())) > _MOST_READ_BOTH_WAYS:
            rows = [row for row in rows if "/" not in row.part]
        self._general = RowSet.of(rows)

        # Shape names with a `*`, by the text before the `*`, so that few need trying on each shape.
        self._starred_names: dict[str, list[str]] = defaultdict(list)
        for name in self._rows_by_shape:
            if "*" in name:
                self._starred_names[name.partition("*")[0]].append(name)
        self._row_sets: dict[str, RowSet] = {}

    def for_shape(self, name: str) -> PartMap:
        """The general rows, and those for the shapes of this name."""
        names = []
        if name in self._rows_by_shape:
            names.append(name)
        for length in range(len(name) + 1):
            candidates = self._starred_names.get(name[:length], [])
            names += [starred for starred in candidates if _fits(starred, name)]
        for written in names:
            if written not in self._row_sets:
                self._row_sets[written] = RowSet.of(self._rows_by_shape[written])
        return PartMap((self._general, *(self._row_sets[written] for written in names)))


def read_part_map(path: str | os.PathLike[str]) -> PartMapTable:
    """The table in a file of two columns, under an optional header `from,to`."""
    lines = read_rows(read_file(Path(path)), path)
    header_line = next((line for line, cells in lines if _is_header(cells)), 0)
    rows = []
    for line, cells in lines:
        is_title = line < header_line and len(cells) == 1
        if is_title or _is_header(cells):
            continue
        if _is_header(cells[::-1]):
            raise DataError("the columns must be in the order from,to; swap them", line, path)
        if len(cells) != 2 or not cells[0]:
            message = f"expected a part and what it becomes, as in `arm,frame` or `floor,{REMOVED}`"
            raise DataError(message, line, path)
        rows.append(Row(line, _plain(cells[0]), _plain(cells[1])))
    if not rows:
        raise DataError("the part map has no rows; add some, such as `arm,frame`", path=path)
    return PartMapTable(rows)


def _is_header(cells: list[str]) -> bool:
    return len(cells) == 2 and [cells[0].lower(), cells[1].lower()] == _HEADER


def _plain(part: str) -> str:
    """Spreadsheets and data frames write the number 3 as 3.0."""
    number = _NUMBER_WITH_POINT.fullmatch(part)
    return number[1] if number else part


def _fits(pattern: str, text: str) -> bool:
    """Whether a pattern with at least one `*`, which matches anything, matches the whole text."""
    first, *middle, last = pattern.split("*")
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)
