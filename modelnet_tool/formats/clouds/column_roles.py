"""Decide which columns of a table hold the position, normal, colour, label and kept fields.

The option `columns` overrules a file's header, and with neither the values decide.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.blocks import column_blocks, float_blocks
from modelnet_tool.formats.clouds.column_names import (
    COLOR,
    NORMAL,
    POSITION,
    SKIP,
    find_field,
    meaning,
)
from modelnet_tool.formats.clouds.column_values import are_whole, columns_look_like_normals
from modelnet_tool.formats.reading import Reading
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.model.arrays import Array

# The fields in which a Gaussian splat keeps its colour.
_SPLAT_COLOR = ("f_dc_0", "f_dc_1", "f_dc_2")
# An unnamed table that is wider than this, and wider than it is long, was saved transposed.
_MOST_UNNAMED_COLUMNS = 12
# With fewer rows than this, a first column may count up by chance, without being an index.
_FEWEST_INDEXED_ROWS = 8
_MOST_NAMES_SHOWN = 40


@dataclass
class Roles:
    """The numbers, from 0, of the columns for each purpose. A list is empty if there are none.

    labels, face_ids: every column whose name has that meaning. Their values must agree.
    fields: the column of each further field to keep, by the name that the user gave.
    """

    position: list[int]
    normal: list[int]
    color: list[int]
    splat_color: list[int]
    labels: list[int]
    face_ids: list[int]
    fields: dict[str, int] = field(default_factory=dict)

    def all_columns(self) -> set[int]:
        """Every column that has a purpose."""
        vectors = self.position + self.normal + self.color + self.splat_color
        return {*vectors, *self.labels, *self.face_ids, *self.fields.values()}


def roles_by_name(names: Sequence[str], reading: Reading, unread: Sequence[str] = ()) -> Roles:
    """The roles of columns that a header or the option `columns` names.

    names: the header's name for each column, or "" where it has none.
    unread: the file's other fields, for the message about a name that it lacks.
    """
    if reading.columns:
        meanings = _given_meanings(reading.columns, len(names))
    else:
        meanings = _header_meanings(names)
    roles = _roles_of(meanings)
    if not roles.color and not reading.columns and set(names) >= set(_SPLAT_COLOR):
        roles.splat_color = [names.index(name) for name in _SPLAT_COLOR]
    _add_named_fields(roles, names, reading, unread)
    return roles


def roles_by_value(columns: Sequence[Array], reading: Reading) -> Roles:
    """The roles of (n,) columns that have no names."""
    roles = _roles_of(meanings_by_value(columns))
    _add_named_fields(roles, [""] * len(columns), reading, ())
    return roles


def meanings_by_value(columns: Sequence[Array]) -> list[str | None]:
    """Guess the meaning of each (n,) column of a table with no names; None where it is unknown.

    After x, y and z there may be a normal, or a colour as the last three of six columns. One last
    column of whole numbers after the position or the normal is a label.
    """
    width = len(columns)
    meanings: list[str | None] = list(POSITION[:width])
    if width <= 3:
        return meanings
    if _counts_rows(columns[0]):
        problem = "the first column counts the rows, so it may be an index and not x"
        advice = "name the columns in a header such as id,x,y,z, or if it is one, give "
        raise DataError(f"{problem}; {advice}" + Flag("columns", "-,x,y,z"))

    # A row whose x is NaN is a ray that hit nothing, so its other values are no evidence.
    kept = _rows_without_nan(columns[0])
    if width >= 6 and columns_look_like_normals(columns[3:6], kept):
        meanings += NORMAL
    elif width == 6 and _look_like_colors(columns[3:], kept):
        meanings += COLOR
    if width == len(meanings) + 1 and _all_whole(columns[-1:], kept):
        meanings.append("label")
    return meanings + [None] * (width - len(meanings))


def require_point_a_row(count: int, width: int) -> None:
    """Refuse a table with no names that seems to have a point in each column."""
    if width > max(count, _MOST_UNNAMED_COLUMNS):
        raise DataError(f"there are {count} rows of {width} numbers; save a point a row")


def _roles_of(meanings: Sequence[str | None]) -> Roles:
    column_of = {key: k for k, key in enumerate(meanings)}

    def group(keys: Sequence[str]) -> list[int]:
        if not column_of.keys() >= set(keys):
            return []
        return [column_of[key] for key in keys]

    roles = Roles(
        position=group(POSITION),
        normal=group(NORMAL),
        color=group(COLOR),
        splat_color=[],
        labels=[k for k, key in enumerate(meanings) if key == "label"],
        face_ids=[k for k, key in enumerate(meanings) if key == "face_id"],
    )
    if not roles.position:
        roles.position = group(POSITION[:2])
        roles.normal = []
    return roles


def _given_meanings(given: Sequence[str], width: int) -> list[str | None]:
    if any(name != SKIP for name in given[width:]):
        problem = f" names {len(given)} columns, but the points have {width}"
        raise DataError(Flag("columns") + problem)
    return [meaning(name) for name in given[:width]]


def _header_meanings(names: Sequence[str]) -> list[str | None]:
    meanings = [meaning(name) for name in names]
    for k, key in enumerate(meanings):
        first = meanings.index(key)
        if key in POSITION + NORMAL and first < k:
            problem = f"the columns {names[first]!r} and {names[k]!r} both mean {key}"
            raise DataError(f"{problem}; choose with " + Flag("columns"))
    if "x" not in meanings or "y" not in meanings:
        shown = some([name for name in names if name], _MOST_NAMES_SHOWN)
        problem = f"the header must name both x and y, but it has {shown}"
        advice = "; say which are x, y and z with " + Flag("columns") + ", where - skips a column"
        raise DataError(problem + advice)
    return meanings


def _add_named_fields(
    roles: Roles, names: Sequence[str], reading: Reading, unread: Sequence[str]
) -> None:
    """Give `roles` the label and the further fields that the user named."""
    for wanted in reading.keep:
        column = _column_called(wanted, names, reading)
        if column is None:
            raise no_such_field(wanted, names, reading, unread)
        roles.fields[wanted] = column
    if reading.label:
        column = _column_called(reading.label, names, reading)
        if column is not None:
            roles.labels = [column]
        # The word "label" also stands for any column that is known to be one.
        elif reading.label != "label" or not roles.labels:
            raise no_such_field(reading.label, names, reading, unread)


def _column_called(wanted: str, names: Sequence[str], reading: Reading) -> int | None:
    column = find_field(wanted, reading.columns or ())
    if column is None:
        column = find_field(wanted, names)
    return column


def no_such_field(
    wanted: str, names: Sequence[str], reading: Reading, unread: Sequence[str] = ()
) -> DataError:
    """The error for a field that the user named and the file lacks. It lists those it has."""
    present = [name for name in dict.fromkeys([*names, *unread]) if name]
    message: Text = f"there is no field {wanted!r}"
    if present:
        message += f"; it has {some(present, _MOST_NAMES_SHOWN)}"
    if not all(names):
        unnamed = names.count("")
        message += f"; {unnamed} of its columns have no names, so say which it is with "
        message += Flag("columns")
        if unnamed == len(names) == 4 and not reading.columns:
            message += ", as in " + Flag("columns", f"x,y,z,{wanted}")
    return DataError(message)


def _counts_rows(column: Array) -> bool:
    """Whether the values go up by one in each row, as an index does."""
    if len(column) < _FEWEST_INDEXED_ROWS:
        return False
    first = float(column[0])
    for rows, (piece,) in column_blocks([column]):
        if (piece != first + np.arange(rows.start, rows.stop)).any():
            return False
    return True


def _rows_without_nan(column: Array) -> Array | None:
    """(n,) bool, True where the column is not NaN. None if it has no NaN."""
    is_nan = np.concatenate([np.isnan(piece) for _, (piece,) in column_blocks([column])])
    return ~is_nan if is_nan.any() else None


def _all_whole(columns: Sequence[Array], kept: Array | None) -> bool:
    return all(are_whole(block) for _, block in float_blocks(columns, kept))


def _look_like_colors(columns: Sequence[Array], kept: Array | None) -> bool:
    white = 255 if _all_whole(columns, kept) else 1
    return all(((block >= 0) & (block <= white)).all() for _, block in float_blocks(columns, kept))
