"""Read .bin files, as KITTI and nuScenes have them: rows of float32, with no header."""

from collections.abc import Sequence

import numpy as np

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud

_FLOAT = np.dtype("<f4")


def read_bin(data: FileData, reading: Reading) -> Cloud:
    """The cloud in rows of float32, with a name in `reading.columns` for every column."""
    require_whole_rows(len(data), reading.columns)
    table = np.frombuffer(data, _FLOAT).reshape(-1, len(reading.columns or ()))
    return cloud_from_columns(list(table.T), None, reading)


def require_whole_rows(size: int, columns: Sequence[str] | None) -> None:
    """Refuse a file of `size` bytes unless it is a whole number of rows with these columns."""
    if not columns:
        problem = "a .bin file doesn't say what its columns are; name every one, as KITTI's with "
        raise UsageError(problem + Flag("columns", "x,y,z,-"))
    row_size = len(columns) * _FLOAT.itemsize
    if size % row_size:
        problem = f"its {size:,} bytes are not whole rows of {len(columns)} float32"
        advice = " must name every column, with - for one to skip; or else the file is truncated"
        raise DataError(f"{problem}: " + Flag("columns") + advice)
