"""Decide what the columns of a table of points mean, and which of its rows are points."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.column_names import COLOR, NORMAL, POSITION, meaning
from modelnet_tool.formats.clouds.column_names import parse_columns as parse_columns
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import merged

# With more rows than this share at the origin, it is a scanner's mark for "no return".
_MOST_AT_ORIGIN = 0.01
# With more normals than this share missing, the normals are given up, and not those rows.
_MOST_WITHOUT_NORMAL = 0.25


def cloud_of_columns(
    table: Array,
    names: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    dtypes: Sequence[Any] | None = None,
    keep_rows: bool = False,
) -> Cloud:
    """The cloud in an (n, k) float64 table.

    names: the header's name for each column. columns: from `parse_columns`; it overrules them.
    dtypes: each column's type in the file, which tells the range of colours.
    keep_rows: the table is known to hold only points, so that none is dropped.
    """
    count, width = table.shape
    if not count:
        raise DataError("there are no points: the shape is empty")
    if width < 2:
        raise DataError("a point needs 2 or 3 coordinates, but there is only one column")
    if not names:
        require_rows(table)
    titles = [name or f"column {k + 1}" for k, name in enumerate(names or [""] * width)]
    keys, assumed = _keys(table, names, columns)
    found = {key: k for k, key in enumerate(keys) if key}
    fields: dict[str, Any] = {}
    lacks: dict[str, str] = {}

    def group(wanted: Sequence[str]) -> list[int]:
        return [found[key] for key in wanted] if found.keys() >= set(wanted) else []

    axes = group(POSITION) or group(POSITION[:2])
    used = set(axes)
    if not keep_rows:
        table = _rows(table, _has_return(table.take(axes, axis=1)))
    if len(axes) == 3 and (own := group(NORMAL)):
        normals = table.take(own, axis=1)
        lengths = _lengths(normals)
        usable = (lengths > 0) & (lengths < np.inf)
        if usable.mean() >= (1 if keep_rows else 1 - _MOST_WITHOUT_NORMAL):
            table, normals, lengths = (_rows(array, usable) for array in (table, normals, lengths))
            # Those that are off by no more than rounding keep their digits.
            fields["normals"] = normals / np.where(np.abs(lengths - 1) > 1e-3, lengths, 1)[:, None]
            used.update(own)
        elif usable.any():
            share = f"{len(usable) - usable.sum():,} of {len(usable):,} rows"
            lacks["normals"] = f"{_listed(titles, own)} are zero or NaN in {share}"
    if own := group(COLOR):
        colors = unit_colors(table.take(own, axis=1), dtypes[own[0]] if dtypes else None)
        if np.isfinite(colors).all():
            fields["colors"] = np.rint(colors * 255).astype(np.uint8)
            used.update(own)
        else:
            lacks["colors"] = f"{_listed(titles, own)} are not all within 0 to 1, or 0 to 255"
    for field, key in (("face_ids", "face_id"), ("parts", "label")):
        if own := [k for k in range(width) if keys[k] == key]:
            try:
                fields[field] = labels_of([(titles[k], table[:, k]) for k in own])
            except DataError as error:
                choice = "choose with --columns" if len(own) > 1 else "mend it"
                lacks[field] = f"{error.message}; {choice}"
            else:
                used.update(own)
                assumed += [f"label = {titles[own[0]]}"] * (key == "label")

    unused = [title for k, title in enumerate(titles) if k not in used]
    remarks = {"columns": assumed, "unused": unused, "no_return": count - len(table)}
    spare = tuple(k + 1 for k in range(width) if k not in used and not (names and names[k]))
    cloud = Cloud(table.take(axes, axis=1), **fields)
    return cloud.updated(unusable=lacks, spare_columns=spare, notes=merged([remarks]))


def table_of(columns: Sequence[Array]) -> Array:
    """(n, k) float64, from k columns (n,) of any type."""
    table = np.empty((len(columns[0]), len(columns)))
    with np.errstate(invalid="ignore", over="ignore"):
        for k, column in enumerate(columns):
            table[:, k] = column
    return table


def require_rows(table: Array) -> None:
    """Refuse a table with no names that seems to have a point in each column."""
    if table.shape[1] > max(len(table), 12):
        count, width = table.shape
        raise DataError(f"there are {count} rows of {width} numbers; save a point a row")


def columns_by_value(table: Array) -> list[str | None]:
    """The meaning of each column of an (n, k) table with no names, in the few plain forms."""
    width = table.shape[1]
    if width > 3 and len(table) > 7 and (table[1:, 0] == table[:-1, 0] + 1).all():
        raise DataError(
            "the first column counts the rows, so it may be an index and not x; "
            "name the columns in a header such as id,x,y,z, or with --columns"
        )
    keys: list[str | None] = [*POSITION]
    if width > 3:
        # What stands in a row with no return says nothing about its column.
        table = _rows(table, ~np.isnan(table[:, 0]))
    if width >= 6 and _look_like_normals(table[:, 3:6]):
        keys += NORMAL
    elif width == 6 and _look_like_colors(table[:, 3:]):
        keys += COLOR
    if width == len(keys) + 1 and _are_whole(table[:, -1]):
        keys.append("label")
    return (keys + [None] * width)[:width]


def needs_header(table: Array, names: Sequence[str]) -> bool:
    """Whether an (n, k) table, in text with six decimals, could be misread without its names."""
    keys = [meaning(name) for name in names]
    if "r" in keys or ("nx" in keys and table[:, 3:6].min() > -1e-6):
        return True
    try:
        return columns_by_value(table) != keys
    except DataError:
        return True


def unit_colors(colors: Array, dtype: Any = None) -> Array:
    """(n, 3) float64 colours in 0 to 1, or NaN, from ones in 0 to 1, to 255, or as uint16."""
    known = colors[np.isfinite(colors)]
    top = known.max(initial=0)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        # Many programs put eight bits in a field of sixteen.
        full = 65535 if top > 255 and np.dtype(dtype).itemsize == 2 else 255
    else:
        # A fraction a little over 1 is a colour that is too bright, and not one that is near black.
        full = 255 if top > 16 or (top > 1 and _are_whole(known)) else 1
    with np.errstate(invalid="ignore"):
        colors = colors / full
        return np.where(np.abs(colors - 0.5) < 0.501, colors.clip(0, 1), np.nan)


def labels_of(columns: Sequence[tuple[str, Array]]) -> Array:
    """(n,) int32, from the name and (n,) float64 values of each column that is called a label."""
    (name, values), *others = columns
    for other, more in others:
        if not np.array_equal(values, more):
            raise DataError(f"both {name} and {other} could be the label")
    if not _are_whole(values):
        value = values[_is_whole(values).argmin()]
        shown = "NaN or text" if np.isnan(value) else f"{value:g}"
        raise DataError(f"{name} holds {shown}, but a label must be a whole number")
    return values.astype(np.int32)


def _keys(
    table: Array, names: Sequence[str] | None, columns: Sequence[str] | None
) -> tuple[list[str | None], list[str]]:
    """The meaning of each column, and what had to be assumed."""
    width = table.shape[1]
    if columns:
        keys = [meaning(name) for name in columns]
        if any(keys[width:]):
            raise DataError(f"--columns names {len(keys)} columns, but the points have {width}")
        return (keys + [None] * width)[:width], []
    keys = [meaning(name) for name in names or ()]
    if not names or not any(keys):
        keys = [None if key == "label" and names else key for key in columns_by_value(table)]
        kind = "normal" if "nx" in keys else "colour" if "r" in keys else None
        return keys, [f"{kind} = columns 4 to 6"] if kind else []
    for k, key in enumerate(keys):
        if key in POSITION + NORMAL and keys.index(key) < k:
            message = f"the columns {names[keys.index(key)]!r} and {names[k]!r} both mean {key}"
            raise DataError(f"{message}; choose with --columns")
    if "x" in keys and "y" in keys:
        return keys, []
    if set(keys) & set(POSITION) or any(keys[:3]):
        message = f"the header must name both x and y, but it has {', '.join(names)}"
        raise DataError(f"{message}; name the columns with --columns")
    return [*columns_by_value(table)[:3], *keys[3:]], [f"position = {', '.join(names[:3])}"]


def _has_return(points: Array) -> Array:
    """(n,) bool: the (n, 2 or 3) positions that are not a scanner's mark for "no return"."""
    kept, origin = np.ones((2, len(points)), bool)
    for column in points.T:
        kept &= column == column
        origin &= column == 0
    repeats = np.count_nonzero(origin)
    if repeats > max(1, _MOST_AT_ORIGIN * len(points)):
        # In a cloud that was padded, every point is repeated, the origin no more than another.
        other = (kept & ~origin).argmax()
        if origin[other] or (points == points[other]).all(axis=1).sum() < max(2, repeats - 1):
            kept &= ~origin
    if not kept.any():
        raise DataError("there are no points: every position is NaN or the origin")
    return kept


def _look_like_normals(vectors: Array) -> bool:
    # Real files have a few zero or badly rounded normals. Pure colours have unit length too.
    lengths = _lengths(vectors)
    unit, present = np.count_nonzero(np.abs(lengths - 1) < 0.02), np.count_nonzero(lengths > 0)
    return bool(unit >= 0.9 * present > 0.45 * len(lengths) and (vectors < 0).any())


def _look_like_colors(values: Array) -> bool:
    top = 255 if _are_whole(values) else 1
    return bool(((values >= 0) & (values <= top)).all())


def _rows(array: Array, kept: Array) -> Array:
    return array if kept.all() else array[kept]


def _listed(titles: Sequence[str], columns: Sequence[int]) -> str:
    return "the values of " + ", ".join(dict.fromkeys(titles[k] for k in columns))


def _lengths(vectors: Array) -> Array:
    x, y, z = vectors.T
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(x * x + y * y + z * z)


def _is_whole(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return (values == np.floor(values)) & (np.abs(values) < 2**31)


def _are_whole(values: Array) -> bool:
    return bool(_is_whole(values).all())
