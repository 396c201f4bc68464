"""A scene as Pointcept keeps one: a folder with an .npy file for each kind of per-point value."""

import io
from collections.abc import Iterable

import numpy as np
from numpy.lib import format as npy_format

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.arrays.npy import read_header
from modelnet_tool.formats.clouds.blocks import BLOCK_ROWS
from modelnet_tool.formats.clouds.buffers import DataStream, FileData, release_view
from modelnet_tool.model.arrays import Array, shaped
from modelnet_tool.model.cloud import Cloud

POINTS_FILE = "coord.npy"
_STRENGTH_FILE = "strength.npy"
_FILES = {
    "parts": "segment.npy",
    "point_ids": "pointId.npy",
    "colors": "color.npy",
    "normals": "normal.npy",
    "intensity": _STRENGTH_FILE,
}


def file_of(attribute: str) -> str:
    """The file that holds an attribute or a further field."""
    return _FILES.get(attribute, f"{attribute}.npy")


def clashing_field(fields: Iterable[str]) -> str | None:
    """The first of these further fields that can't have a file of its own, if any."""
    taken = {POINTS_FILE, *_FILES.values()} - {_STRENGTH_FILE}
    taken = {name.lower() for name in taken}
    for field in fields:
        name = file_of(field).lower()
        if name in taken or name.startswith(".") or "/" in name or "\\" in name:
            return field
        taken.add(name)
    return None


def write_arrays(cloud: Cloud, attributes: Iterable[str]) -> dict[str, tuple[bytes, Array]]:
    """The header and the values of each file, by its name. The points' file comes first."""
    arrays = {POINTS_FILE: cloud.points.astype(np.float32, copy=False)}
    for attribute in attributes:
        arrays[file_of(attribute)] = cloud.point_data[attribute]
    if _STRENGTH_FILE in arrays:
        arrays[_STRENGTH_FILE] = arrays[_STRENGTH_FILE].reshape(-1, 1)
    return {name: (_header(array), array) for name, array in arrays.items()}


def read_array(data: FileData, dtype: type) -> Array:
    """A copy of the array in one file, as `dtype`. A single column is given as (n,)."""
    stream = DataStream(data)
    header = read_header(stream, len(data))
    stored = header.view(data, stream.tell())
    if stored.ndim not in (1, 2):
        raise DataError(f"it must have a row for each point, but its shape is {stored.shape}")
    if stored.shape[1:] == (1,):
        stored = stored[:, 0]
    values: Array = np.empty(stored.shape, dtype)
    for start in range(0, len(stored), BLOCK_ROWS):
        block = stored[start : start + BLOCK_ROWS]
        values[start : start + BLOCK_ROWS] = shaped("its values", block, block.shape, dtype)
        release_view(block)
    return values


def _header(array: Array) -> bytes:
    stream = io.BytesIO()
    npy_format.write_array_header_1_0(stream, npy_format.header_data_from_array_1_0(array))
    return stream.getvalue()
