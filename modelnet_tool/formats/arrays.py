"""Clouds as numpy files: .npz, which keeps all that we know of a cloud, and .npy."""

import io
import json
import math
import threading
import zipfile
import zlib
from dataclasses import replace
from typing import IO

import numpy as np
from numpy.lib import format as npy

from modelnet_tool.errors import DataError, require_known_version
from modelnet_tool.formats.columns import cloud_of_columns, unit_normals
from modelnet_tool.formats.reading import Reading
from modelnet_tool.remarks import merged
from modelnet_tool.settings import MAX_FILE_BYTES
from modelnet_tool.shapes import Array, Cloud, coordinates, numeric
from modelnet_tool.steps import Steps
from modelnet_tool.version import FORMAT_VERSION

_NAMES = {
    "points": ("points", "xyz", "pos", "data"),
    "normals": ("normals", "normal"),
    "face_ids": ("face_ids",),
    "parts": ("parts", "pid", "seg"),
}
# numpy hands a header to Python's parser, which two threads can't share on 3.11 (gh-106905).
_PARSING = threading.Lock()
_DAMAGE = (ValueError, TypeError, KeyError, EOFError, SyntaxError, RuntimeError, OSError)


def read_npy(data: bytes, reading: Reading) -> Cloud:
    return _cloud_of_array(_read_array(io.BytesIO(data), len(data)))


def read_npz(data: bytes, reading: Reading) -> Cloud:
    arrays = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.infolist():
                with archive.open(member) as stream:
                    name = member.filename.removesuffix(".npy")
                    arrays[name] = _read_array(stream, member.file_size)
        steps = _steps(arrays.pop("steps")) if "steps" in arrays else None
    except DataError:
        raise
    except (zipfile.BadZipFile, zlib.error, *_DAMAGE) as error:
        raise DataError(
            f"the .npz file is truncated or damaged ({error}); write it again"
        ) from None

    found = {}
    for key, names in _NAMES.items():
        if present := [name for name in names if name in arrays]:
            found[key] = arrays.pop(present[0])
    if "points" not in found and len(arrays) != 1:
        raise DataError(f"no array is named points; there are {', '.join(arrays) or 'none'}")
    cloud = _cloud_of_array(found.pop("points") if "points" in found else arrays.popitem()[1])
    changes: dict = found
    if steps:
        changes |= {key: arrays.pop(key, None) for key in ("center", "scale")} | {"steps": steps}
    elif "normals" in found:
        changes["normals"] = unit_normals(
            coordinates("normals", found["normals"], (3,), np.float64)
        )
    return replace(cloud, **changes, remarks=merged([cloud.remarks, {"unused": (*arrays,)}]))


def write_npz(cloud: Cloud) -> bytes:
    arrays: dict = cloud.columns()
    if cloud.center is not None:
        arrays |= {"center": cloud.center, "scale": cloud.scale}
    record = json.dumps({"format_version": FORMAT_VERSION, **cloud.steps._asdict()})
    stream = io.BytesIO()
    np.savez(stream, **arrays, steps=record)
    return stream.getvalue()


def _steps(array: Array) -> Steps:
    record = json.loads(str(array))
    require_known_version(record.pop("format_version"))
    return Steps.from_dict(record)


def _read_array(stream: IO[bytes], size: int) -> Array:
    """Like `np.load`, but a header that promises more than the file holds allocates nothing."""
    if size > MAX_FILE_BYTES:
        raise DataError("an array is over the limit of 4 GiB")
    try:
        first = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        with _PARSING:
            shape, fortran, dtype = header(stream)
    except Exception as error:  # numpy hands the header to Python's tokenizer and parser.
        raise DataError(f"this is not a numpy array ({error}); write it with np.save") from None
    if dtype.hasobject:
        raise DataError("the array holds Python objects, which are never loaded; save numbers")
    length = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or not dtype.itemsize or length > size - stream.tell():
        raise DataError(f"the file is truncated: it is too short for {shape} {dtype}; get it again")
    return np.frombuffer(stream.read(length), dtype).reshape(shape, order="F" if fortran else "C")


def _cloud_of_array(array: Array) -> Cloud:
    names = list(array.dtype.names or ())
    if names:
        array = np.column_stack([numeric(name, array[name].ravel()) for name in names])
    if array.ndim != 2 or not array.size:
        raise DataError(f"the array must have a point a row, as in (n, 3), not {array.shape}")
    return cloud_of_columns(numeric("points", array).astype(np.float64), names or None)
