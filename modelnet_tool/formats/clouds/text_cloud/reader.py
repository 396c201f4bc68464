"""Read a cloud from text: a point a line, perhaps under a title, a header or a count."""

import itertools
from collections.abc import Sequence

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.column_names import POSITION, SKIP
from modelnet_tool.formats.clouds.column_roles import Roles, require_point_a_row, roles_by_name
from modelnet_tool.formats.clouds.column_values import columns_look_like_normals
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.clouds.text_cloud.heading import (
    Heading,
    column_names,
    count_line,
    no_points,
    read_heading,
)
from modelnet_tool.formats.clouds.text_cloud.rows import (
    Piece,
    RowScanner,
    first_bad_cell,
    rectangle,
    refuse_spreadsheet_errors,
    usual_width,
)
from modelnet_tool.formats.clouds.text_pieces import gather_columns, in_file, line_of, text_pieces
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud

# The columns of Leica's PTS format, which has the count of its points on the first line.
_PTS_COLUMNS = ["x", "y", "z", "intensity", "r", "g", "b"]


def read_text_cloud(data: FileData, reading: Reading) -> Cloud:
    """The cloud in a text, whose columns may be named by a header or by `reading.columns`."""
    return _read(data, reading, is_pts=False)


def read_pts(data: FileData, reading: Reading) -> Cloud:
    """Like `read_text_cloud`, but seven columns under a count line are in Leica's order."""
    return _read(data, reading, is_pts=True)


def _read(data: FileData, reading: Reading, is_pts: bool) -> Cloud:
    heading = read_heading(data)
    start = heading.first.place
    refuse_spreadsheet_errors(data[:start])
    scanner = RowScanner(data, heading)
    try:
        _, first_text = next(text_pieces(data, start))
        first = scanner.scan(first_text)
        if not len(first.table):
            raise no_points(1)
        width = usual_width(first.table)
        rows = rectangle(first.table, width, start + len(first_text) == len(data))
    except DataError as error:
        raise in_file(error, data, start) from None

    names = column_names(data, heading, width, is_needed=not reading.columns)
    if is_pts and not any(names) and _is_leica_pts(heading, rows):
        names = _PTS_COLUMNS
    try:
        _refuse_numbered_columns(heading, rows, names, reading)
        reading = _without_empty_cells(heading, names, reading)
        roles = None
        if reading.columns or any(names):
            roles = roles_by_name(names, reading)
        else:
            estimated_rows = len(rows) * (len(data) // len(first_text))
            require_point_a_row(estimated_rows, width)
        pieces = _PieceReader(scanner, first, width, roles, reading)
        columns = gather_columns(data, start, width, pieces.position, pieces.read)
        _check_count(data, heading, len(columns[0]))
        return cloud_from_columns(columns, names, reading)
    except DataError as error:
        raise DataError(error.reason, error.line or line_of(data, start)) from None


class _PieceReader:
    """Takes the columns that are needed from each piece of the text.

    Text may stand only where it does no harm: in a column that is known not to be needed, or in
    one of colours or labels, which then can't be used. Labels may also be words throughout.
    """

    def __init__(
        self, scanner: RowScanner, first: Piece, width: int, roles: Roles | None, reading: Reading
    ) -> None:
        self._scanner = scanner
        self._first = first
        self._width = width
        self._has_names = roles is not None
        self._word_columns: set[int] = set()
        if roles is None:
            self.position = list(range(min(width, 3)))
            self._wanted_columns = set(range(width))
            self._number_columns = self._wanted_columns
            return
        self.position = roles.position
        self._wanted_columns = roles.all_columns()
        is_text = first.table.is_text().reshape(-1, width)
        self._word_columns = {k for k in roles.labels if is_text[:, k].mean() >= 0.5}
        self._number_columns = {*roles.position, *roles.normal, *roles.fields.values()}
        if reading.columns:
            self._number_columns.update(roles.color)
        if reading.label:
            self._number_columns.update(set(roles.labels) - self._word_columns)

    def read(self, text: bytes, is_last: bool) -> dict[int, Array]:
        """The columns of one piece, for `gather_columns`."""
        piece = self._first if text == self._first.table.data else self._scanner.scan(text)
        table = piece.table
        if not len(table):
            return {}
        rows = rectangle(table, self._width, is_last)
        bad = first_bad_cell(table, self._width, self._number_columns, finite_columns=self.position)
        if bad is not None:
            raise self._cell_error(table, bad)
        pieces = {k: rows[:, k] for k in self._wanted_columns}
        for k in self._word_columns:
            pieces[k] = self._scanner.words(piece, k)
        return pieces

    def _cell_error(self, table: Table, cell: int) -> DataError:
        error = table.word_error(cell)
        column = cell % self._width
        if self._has_names or column < 3 or not table.is_text()[column :: self._width].all():
            return error
        columns = ",".join([*POSITION, *[SKIP] * (column - 3), "label"])
        problem = f"column {column + 1} holds words; if they are labels, say so with "
        return DataError(problem + Flag("columns", columns), error.line)


def _is_leica_pts(heading: Heading, rows: Array) -> bool:
    """Whether (m, k) rows are under a count, and could be x, y, z, intensity, r, g and b."""
    if count_line(heading) is None or rows.shape[1] != len(_PTS_COLUMNS):
        return False
    maybe_normals = rows[:, 3:6]
    return not (maybe_normals.any() and columns_look_like_normals(list(maybe_normals.T)))


def _refuse_numbered_columns(
    heading: Heading, rows: Array, names: Sequence[str], reading: Reading
) -> None:
    """Refuse a pandas header such as `,0,1,2` or `0,1,2`, where the table may be misread."""
    numbers = [str(k) for k in range(rows.shape[1])]
    if names == ["", *numbers[:-1]] and not reading.columns:
        columns = ",".join([SKIP, *POSITION][: len(names)])
        problem = "the first column is a data frame's index, and the others have no names"
        raise DataError(f"{problem}; name them, as with " + Flag("columns", columns))
    if heading.above or heading.separator != b"," or len(rows) < 2:
        return
    has_fractions = (rows[1, :3] != np.floor(rows[1, :3])).all()
    if has_fractions and heading.cells == [number.encode() for number in numbers]:
        problem = "this line may be a point or the columns' numbers"
        raise DataError(f"{problem}; put a header x,y,z in its place or above it")


def _without_empty_cells(heading: Heading, names: Sequence[str], reading: Reading) -> Reading:
    """Drop each `-` in `reading.columns` that stands for an empty cell, as the scanner skips those.

    Raises if an empty cell is in a column that is to be read.
    """
    if heading.separator == b" " or (any(names) and not reading.columns):
        return reading
    # Empty cells before the first number are only a spreadsheet's margin.
    cells = list(itertools.dropwhile(lambda cell: not cell, heading.cells))
    remaining = []
    for k, name in enumerate(reading.columns or POSITION):
        if k >= len(cells) or cells[k]:
            remaining.append(name)
        elif name != SKIP:
            raise DataError(f"{name} is missing between two separators; mend the line")
    return reading._replace(columns=tuple(remaining)) if reading.columns else reading


def _check_count(data: FileData, heading: Heading, count: int) -> None:
    stated = count_line(heading)
    if stated is None:
        return
    line, stated_count = stated
    if stated_count != count:
        problem = f"the count says {stated_count} points, but there are {count}"
        raise DataError(f"{problem}: the file is truncated, or edited", line_of(data, line.place))
