"""Clouds as .npz files: our own, which have a record called `steps`, and other programs'."""

import json
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError, require_known_version
from modelnet_tool.formats.clouds.arrays.archive import Archive, archive_of, damaged
from modelnet_tool.formats.clouds.arrays.npy import columns_of
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.column_names import (
    COLOR,
    NORMAL,
    SKIP,
    find_field,
    meaning,
)
from modelnet_tool.formats.clouds.column_roles import meanings_by_value
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.notes import Note
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES
from modelnet_tool.version import FORMAT_VERSION

# The names that the array of points may have, in order of preference.
_POINTS = ("points", "xyz", "coords", "coord", "pos", "vertices", "data")
# For each attribute, the names that its array may have and the columns that it stands for.
_ATTRIBUTE_ARRAYS = {
    "normals": (("normals", "normal"), NORMAL),
    "colors": (("colors", "color", "colours", "colour", "rgb"), COLOR),
    "parts": (("parts", "pid", "labels"), ("label",)),
    "face_ids": (("face_ids",), ("face_id",)),
}
# The arrays of our own files that don't have a row for each point.
_RECORDS = ("center", "scale", "part_names", "steps")
_LONGEST_STEPS_BYTES = 4096


def read_npz(data: FileData, reading: Reading) -> Cloud:
    """The cloud in an .npz file. Only the arrays that are used are unpacked."""
    archive = Archive(data)
    history = _read_history(archive)
    if history is None:
        return _gathered_cloud(archive, archive.names, reading, keep_rows=False)
    cloud = _own_cloud(archive, history)
    if reading.columns or reading.label or not cloud.fields.keys() >= set(reading.keep):
        return _reread_own_cloud(cloud, archive, reading)
    return cloud


def write_npz(cloud: Cloud) -> bytes:
    """An .npz file with the points, all of `point_data`, and what the cloud has been through."""
    arrays: dict[str, ArrayLike] = {"points": cloud.points, **cloud.point_data}
    if cloud.center is not None and cloud.scale is not None:
        arrays["center"] = cloud.center
        arrays["scale"] = cloud.scale
    if cloud.part_names and cloud.parts is not None:
        if "part_names" in arrays:
            raise DataError("a field can't be called 'part_names'; choose another name")
        arrays["part_names"] = np.array(cloud.part_names, str)
    arrays["steps"] = json.dumps({"format_version": FORMAT_VERSION, **cloud.history.as_dict()})
    return archive_of(arrays)


def _read_history(archive: Archive) -> History | None:
    """What the record `steps` says; None if there is none, or it is another program's array."""
    header = archive.header("steps") if "steps" in archive.names else None
    if header is None or header.dtype.kind != "U":
        return None
    if math.prod(header.shape) * header.dtype.itemsize > _LONGEST_STEPS_BYTES:
        return None
    text = str(archive.read("steps"))
    try:
        record = json.loads(text)
        require_known_version(record.pop("format_version"))
        return History.from_dict(record)
    except DataError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise damaged(error) from None


def _own_cloud(archive: Archive, history: History) -> Cloud:
    """The cloud exactly as this tool wrote it."""
    if "points" not in archive.names:
        raise damaged(KeyError("points"))
    points = archive.read("points")
    point_data = {}
    records = {}
    unread = []
    for name in archive.names:
        if name in ("points", "steps"):
            continue
        if name in ATTRIBUTE_NAMES or _is_field(archive, name, points):
            point_data[name] = archive.read(name)
        elif name in _RECORDS:
            records[name] = archive.read(name)
        else:
            unread.append(name)

    cloud = Cloud.unchecked(points, {}).with_data(point_data)
    cloud = cloud.updated(center=records.get("center"), scale=records.get("scale"))
    try:
        cloud = cloud.checked()
    except DataError:
        raise
    except (ValueError, TypeError) as error:
        raise damaged(error) from None
    if "part_names" in records:
        cloud.part_names = _part_names(records["part_names"], cloud.parts)
    cloud = cloud.updated(history=history, spare_fields=tuple(unread))
    return cloud.noting({Note.COLUMNS_UNUSED: unread})


def _is_field(archive: Archive, name: str, points: Array) -> bool:
    """Whether an array of our own file is a further field: a float32 for each point."""
    header = archive.header(name)
    if header is None or name == "center":
        return False
    return header.dtype == np.float32 and header.shape == points.shape[:1]


def _part_names(words: Array, parts: Array | None) -> tuple[str, ...] | None:
    if parts is None:
        return None
    if words.dtype.kind != "U" or words.ndim != 1 or parts.max() >= len(words):
        raise DataError("part_names must have a word for each label of parts; mend or remove it")
    return tuple(words.tolist())


def _reread_own_cloud(own: Cloud, archive: Archive, reading: Reading) -> Cloud:
    """Read our own file again, as the options ask for other columns, labels or further fields.

    own: the cloud as it was written.
    """
    keep = list(reading.keep)
    for name in own.fields:
        if find_field(name, [*reading.keep, reading.label or ""]) is None:
            keep.append(name)
    names = [name for name in archive.names if name not in (*_RECORDS, "point_ids")]
    cloud = _gathered_cloud(archive, names, reading._replace(keep=tuple(keep)), keep_rows=True)
    cloud = cloud.with_data({"point_ids": own.point_data.get("point_ids")})
    if own.parts is not None and np.array_equal(cloud.parts, own.parts):
        cloud.part_names = own.part_names
    if np.array_equal(cloud.points, own.points):
        cloud = cloud.updated(center=own.center, scale=own.scale, history=own.history)
    return cloud


@dataclass
class _ColumnsBeside:
    """The columns of the arrays beside the points, with the name and meaning of each.

    unusable: for an attribute whose array doesn't fit the points, the reason.
    """

    columns: list[Array] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    meanings: list[str] = field(default_factory=list)
    unusable: dict[str, Text] = field(default_factory=dict)

    def add(self, name: str, columns: list[Array], meanings: tuple[str, ...]) -> None:
        self.columns += columns
        self.names += [name] * len(columns)
        self.meanings += meanings


def _gathered_cloud(archive: Archive, names: list[str], reading: Reading, keep_rows: bool) -> Cloud:
    """The cloud in the arrays `names`, read as one table.

    Its columns are the points, then normals, colours and labels, then arrays that the user named.
    """
    points_name = _points_name(names)
    columns, fields = columns_of(archive.view(points_name))
    others = [name for name in names if name != points_name]
    beside = _attribute_columns(archive, others, len(columns[0]))
    _add_named_arrays(beside, archive, others, len(columns[0]), reading)

    if beside.columns and not reading.columns:
        point_meanings = _meanings_of_points(columns, fields, beside.meanings)
        reading = reading._replace(columns=(*point_meanings, *beside.meanings))
    column_names = [*(fields or [""] * len(columns)), *beside.names]
    unread = [name for name in others if name not in beside.names]
    cloud = cloud_from_columns(columns + beside.columns, column_names, reading, keep_rows, unread)
    for attribute, reason in beside.unusable.items():
        if attribute not in cloud.point_data:
            cloud.unusable = {**cloud.unusable, attribute: reason}
    return cloud


def _points_name(names: list[str]) -> str:
    by_lower_case = {name.lower(): name for name in names}
    for usual in _POINTS:
        if usual in by_lower_case:
            return by_lower_case[usual]
    if len(names) == 1:
        return names[0]
    problem = f"no array is named points, or {', '.join(_POINTS[1:])}"
    raise DataError(f"{problem}; there are {', '.join(names) or 'none'}; rename one")


def _meanings_of_points(
    columns: list[Array], fields: list[str] | None, taken: list[str]
) -> list[str]:
    """The meaning of each column of the points' array.

    taken: the meanings that separate arrays supply. A column with one of these is skipped.
    """
    if fields:
        meanings = [meaning(name) for name in fields]
        if "x" not in meanings or "y" not in meanings:
            raise DataError(f"the points' fields are {', '.join(fields)}; name them x, y and z")
    else:
        meanings = meanings_by_value(columns)
    free = [None if key in taken else key for key in meanings]
    return [key or SKIP for key in free]


def _attribute_columns(archive: Archive, names: list[str], count: int) -> _ColumnsBeside:
    """The arrays whose names say that they are normals, colours, labels or face ids."""
    beside = _ColumnsBeside()
    for attribute, (spellings, keys) in _ATTRIBUTE_ARRAYS.items():
        for name in names:
            # An array is the whole attribute, or else one column of it, such as R.
            if name.lower() in spellings:
                meanings: tuple[str, ...] = keys
            else:
                meanings = tuple(key for key in keys if key == meaning(name))
            if not meanings:
                continue
            columns = _columns_beside(archive, name, count, len(meanings), attribute == "parts")
            if columns:
                beside.add(name, columns, meanings)
            elif meanings == keys:
                reason = f"the array {name!r} doesn't have numbers for each point"
                beside.unusable[attribute] = reason
    return beside


def _add_named_arrays(
    beside: _ColumnsBeside, archive: Archive, names: list[str], count: int, reading: Reading
) -> None:
    """Add the arrays that the user named as the label, or as fields to keep."""
    for wanted in (*reading.keep, reading.label or ""):
        k = find_field(wanted, names)
        if k is None or names[k] in beside.names:
            continue
        columns = _columns_beside(archive, names[k], count, 1, may_be_words=True)
        if not columns:
            problem = f"the array {names[k]!r} doesn't have one value for each of {count:,} points"
            raise DataError(f"{problem}; save it as numbers or strings of the shape ({count},)")
        beside.add(names[k], columns, (SKIP,))


def _columns_beside(
    archive: Archive, name: str, count: int, width: int, may_be_words: bool
) -> list[Array] | None:
    """The `width` columns of a (count, width) array or its transpose. None for any other array."""
    header = archive.header(name)
    kinds = "fiubUS" if may_be_words else "fiub"
    if header is None or header.dtype.kind not in kinds:
        return None
    shape = _without_ones(header.shape)
    # A colour may have an alpha.
    for stored_width in (width, 4) if width == 3 else (width,):
        if shape == _without_ones((count, stored_width)):
            return list(archive.view(name).reshape(count, stored_width).T[:width])
    if shape == _without_ones((width, count)):
        return list(archive.view(name).reshape(width, count))
    return None


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]
