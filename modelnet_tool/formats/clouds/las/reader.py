"""Make a cloud of a LAS or LAZ file, in one pass over the dimensions that are needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.blocks import unread_column
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.column_names import POSITION, find_field
from modelnet_tool.formats.clouds.column_roles import roles_by_name
from modelnet_tool.formats.clouds.column_values import are_whole
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.clouds.las.records import LasFile
from modelnet_tool.formats.clouds.no_return import too_many_at_origin
from modelnet_tool.formats.reading import Reading
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.kernels.lanes import load_word
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import Note

_COLORS = ("red", "green", "blue")
_GREATEST_INTENSITY = 65535


def read_las(data: FileData, reading: Reading) -> Cloud:
    """The cloud in a file, without the points that it flags as withheld (deleted)."""
    file = LasFile(data)
    names, others = _column_names(file, reading)
    roles = roles_by_name(names, reading, others)
    wanted = [names[k] for k in sorted(roles.all_columns())]
    dimensions, is_shown = _read_dimensions(file, wanted, len(data))
    count = int(np.count_nonzero(is_shown))

    columns = [dimensions.get(name, unread_column(count)) for name in names]
    cloud = cloud_from_columns(columns, names, reading)
    # A writer that has no colours stores zeros.
    has_own_colors = bool(roles.color) and names[roles.color[0]] in _COLORS
    if has_own_colors and cloud.colors is not None and not cloud.colors.any():
        cloud.colors = None
    for field, k in roles.fields.items():
        if names[k] == "intensity":
            cloud.point_data[field] /= _GREATEST_INTENSITY
    cloud.spare_fields = (*cloud.spare_fields, *others)
    if count < file.count:
        # Of the rows that are not withheld, some may have had no return.
        if cloud.kept_rows is not None:
            is_shown[is_shown] = cloud.kept_rows
        cloud.kept_rows = is_shown
    return cloud.noting({Note.WITHHELD: file.count - count})


def labels_in(data: FileData, reading: Reading) -> Array:
    """`np.unique(read_las(data, reading).parts)`, for a fraction of the time and memory.

    It is empty if the file has no labels that can be used.
    """
    file = LasFile(data)
    names, others = _column_names(file, reading)
    roles = roles_by_name(names, reading, others)
    if len(roles.labels) == 1:
        labels = _scan_labels(file, names[roles.labels[0]], names[roles.position[0]])
        if labels is not None:
            return labels
    parts = read_las(data, reading).parts
    return np.empty(0, np.int32) if parts is None else np.unique(parts)


def _scan_labels(file: LasFile, label_name: str, x_name: str) -> Array | None:
    """The distinct int32 labels. None in the rare case that only `read_las` can tell.

    That is when a label is no whole number, or rows at the origin may be dropped as missed rays.
    """
    found = []
    count = 0
    maybe_at_origin = 0
    for record, _ in file.blocks([label_name, x_name]):
        labels = _values(record, label_name)
        if not are_whole(labels):
            return None
        found.append(_distinct(labels))
        count += len(labels)
        maybe_at_origin += int(np.count_nonzero(_values(record, x_name) == 0))
    if not count or too_many_at_origin(maybe_at_origin, count):
        return None
    return np.unique(np.concatenate(found)).astype(np.int32)


def _distinct(labels: Array) -> Array:
    """The distinct values. For bytes, counting is much quicker than sorting."""
    if labels.dtype == np.uint8:
        return np.flatnonzero(np.bincount(labels))
    return np.unique(labels)


def _column_names(file: LasFile, reading: Reading) -> tuple[list[str], list[str]]:
    """The dimensions that count as the file's columns, in order, and the other ones.

    One of the others, such as gps_time, becomes a last column if the user asks for it.
    """
    colors = [name for name in _COLORS if name in file.standard]
    names = [*POSITION, "intensity", "classification", *file.extra, *colors]
    others = [name for name in file.standard if name not in names]
    for wanted in (*reading.keep, reading.label or ""):
        k = find_field(wanted, others)
        if k is not None and wanted not in names:
            names.append(others.pop(k))
    return names, others


def _read_dimensions(
    file: LasFile, wanted: Sequence[str], file_size: int
) -> tuple[dict[str, Array], Array]:
    """The (n,) values of each dimension by name, and a bool for each of the file's rows.

    The bool is False for a withheld point, and the values leave those points out.

    x, y and z are the columns of one array, and so are red, green and blue, which are made uint8.
    So the cloud needs no copy of them.
    """
    # A LAZ's count may be false, so room is made only for what real files of its size can hold.
    capacity = min(file.count, 2 * file_size)
    color_names = [name for name in _COLORS if name in wanted and name in file.standard]
    other_names = [name for name in wanted if name not in (*POSITION, *color_names)]
    points = np.empty((capacity, 3))
    colors = np.empty((capacity, len(color_names)), np.uint8)
    others: dict[str, Array] = {}
    has_16_bits = False
    shown_masks = []
    done = 0
    for record, is_shown in file.blocks([*POSITION, *wanted]):
        end = done + len(record)
        if end > capacity:
            capacity = min(file.count, 2 * end)
            points = _enlarged(points[:done], capacity)
            colors = _enlarged(colors[:done], capacity)
            others = {name: _enlarged(values[:done], capacity) for name, values in others.items()}
        _put_positions(record, points[done:end])
        has_16_bits = _put_colors(record, color_names, colors[:end], has_16_bits)
        for name in other_names:
            values = _values(record, name)
            if name not in others:
                others[name] = np.empty(capacity, values.dtype)
            others[name][done:end] = values
        shown_masks.append(is_shown)
        done = end
    if not done:
        raise DataError("there are no points: all are marked as withheld; clear that flag")

    dimensions = {name: values[:done] for name, values in others.items()}
    dimensions.update(zip(POSITION, points[:done].T, strict=True))
    dimensions.update(zip(color_names, colors[:done].T, strict=True))
    return dimensions, np.concatenate(shown_masks)


def _put_colors(record: Any, names: list[str], colors: Array, has_16_bits: bool) -> bool:
    """Write a record's colours to the last rows of `colors`, as uint8.

    The format asks for 16 bits, but many writers store 8. `has_16_bits` says whether any earlier
    value was over 255, and the result says the same with this record included.
    """
    start = len(colors) - len(record)
    channels = [record.array[name] for name in names]
    if not has_16_bits and any(channel.max(initial=0) > 255 for channel in channels):
        has_16_bits = True
        # The earlier points had nothing in their upper byte.
        colors[:start] = 0
    for k, channel in enumerate(channels):
        colors[start:, k] = channel >> 8 if has_16_bits else channel
    return has_16_bits


def _values(record: Any, name: str) -> Array:
    """One dimension of laspy's record, with its scale and offset applied."""
    with np.errstate(all="ignore"):
        return np.asarray(record[name])


def _put_positions(record: Any, out: Array) -> None:
    """Write a record's x, y and z to (m, 3) `out`, as laspy would give them."""
    raw = record.array.view(np.uint8)
    # The kernel is then the same for LAZ as for LAS, whose records are the file's own bytes.
    raw.flags.writeable = False
    scaling = np.array([record.scales, record.offsets], np.float64)
    _scale_positions(raw, record.array.itemsize, scaling, out)


@kernel
def _scale_positions(raw: Array, record_bytes: int, scaling: Array, out: Array) -> None:
    """Write each record's first three int32 to (m, 3) `out`, scaled and offset.

    scaling: (2, 3), the scales and then the offsets.
    `load_word` reads past each int32, which is safe since every record has more bytes after z.
    """
    for row in range(len(out)):
        for axis in range(3):
            whole = np.int32(load_word(raw, row * record_bytes + 4 * axis))
            out[row, axis] = whole * scaling[0, axis] + scaling[1, axis]


def _enlarged(values: Array, rows: int) -> Array:
    larger = np.empty((rows, *values.shape[1:]), values.dtype)
    larger[: len(values)] = values
    return larger
