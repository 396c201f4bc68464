"""Clouds as numpy files: .npz, which keeps all that we know of a cloud, and .npy."""

import contextlib
import io
import json
import math
import threading
import zipfile
import zlib
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from modelnet_tool.errors import DataError, require_known_version
from modelnet_tool.formats.clouds.column_names import COLOR, NORMAL, meaning
from modelnet_tool.formats.clouds.column_roles import meanings_by_value, require_point_a_row
from modelnet_tool.formats.clouds.columns import cloud_of_columns, table_of
from modelnet_tool.formats.reading import Reading
from modelnet_tool.geometry.frame import frame, in_space
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array, numeric
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.notes import merged
from modelnet_tool.model.point_data import ATTRIBUTES
from modelnet_tool.settings import MAX_FILE_BYTES
from modelnet_tool.version import FORMAT_VERSION

_POINTS = ("points", "xyz", "coords", "coord", "pos", "vertices", "data")
# For each attribute, the names that its array may have and the columns that it stands for.
_BESIDE = {
    "normals": (("normals", "normal"), NORMAL),
    "colors": (("colors", "color", "colours", "colour", "rgb"), COLOR),
    "parts": (("parts", "pid", "labels"), ("label",)),
    "face_ids": (("face_ids",), ("face_id",)),
}
# An array with more bytes a point than four float64, besides its header, is no attribute.
_MOST_BYTES_A_POINT, _MOST_HEADER_BYTES = 32, 4096
# Three rows of up to this many numbers are three points, as in x, y, z, nx, ny, nz, label.
_WIDEST_ROW = 7
# numpy hands a header to Python's parser, which two threads can't share on 3.11 (gh-106905).
_PARSING = threading.Lock()
_DAMAGE = (ValueError, TypeError, KeyError, EOFError, SyntaxError, RuntimeError, OSError)


def read_npy(data: bytes, reading: Reading) -> Cloud:
    columns, names = _columns_of(_read_array(io.BytesIO(data), len(data)))
    return cloud_of_columns(table_of(columns), names, reading.columns, [c.dtype for c in columns])


def read_npz(data: bytes, reading: Reading) -> Cloud:
    """Only the arrays that are used are unpacked."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            arrays = _Arrays(archive)
            own = _own_cloud(arrays) if "steps" in arrays.left else None
            if own and not reading.columns:
                cloud = own
            else:
                arrays = _Arrays(archive)
                cloud = _other_cloud(arrays, reading.columns, keep_rows=own is not None)
    except DataError:
        raise
    except (zipfile.BadZipFile, zlib.error, *_DAMAGE) as error:
        message = f"the .npz file is truncated or damaged ({error}); write it again"
        raise DataError(message) from None
    if own and np.array_equal(cloud.points, own.points):
        cloud = cloud.updated(center=own.center, scale=own.scale, history=own.history)
    unused = arrays.left.keys() - ({"steps", "center", "scale"} if own else set())
    cloud.notes = merged([cloud.notes, {"unused": (*unused,)}])
    return cloud


class _Arrays:
    """The members of an .npz file. left: those that have not been read."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.left = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

    def take(self, name: str) -> Array:
        member = self.left.pop(name)
        with self.archive.open(member) as stream:
            return _read_array(stream, member.file_size)

    def take_columns(self, name: str, count: int, width: int) -> list[Array] | None:
        """`width` columns of an array with a row for each of `count` points, if it is one."""
        member = self.left[name]
        if member.file_size <= _MOST_BYTES_A_POINT * count + _MOST_HEADER_BYTES:
            with contextlib.suppress(DataError):
                array = numeric(name, self.take(name), "fiub").squeeze()
                array = array.reshape(count, -1) if array.size == count or count == 1 else array
                array = array.T if array.shape == (width, count) != (count, width) else array
                # A colour may have an alpha.
                if array.shape in ((count, width), (count, width + (width > 1))):
                    return list(array.T[:width])
        self.left[name] = member
        return None


def _own_cloud(arrays: _Arrays) -> Cloud | None:
    """The cloud exactly as this tool wrote it, unless `steps` is another program's array."""
    if arrays.left["steps"].file_size > _MOST_HEADER_BYTES:
        return None
    if (record := arrays.take("steps")).dtype.kind != "U":
        return None
    steps = _steps(record)
    names = ("center", "scale", *(attribute.name for attribute in ATTRIBUTES[:4]))
    fields: dict[str, Any] = {name: arrays.take(name) for name in names if name in arrays.left}
    return Cloud(arrays.take("points"), **fields).updated(history=steps)


def _other_cloud(arrays: _Arrays, given: tuple[str, ...] | None, keep_rows: bool) -> Cloud:
    """The arrays make one table: points, then normals, colours and labels."""
    lower = {name.lower(): name for name in arrays.left}
    found = [lower[name] for name in _POINTS if name in lower]
    if not found and len(lower) != 1:
        message = f"no array is named points, or {', '.join(_POINTS[1:])}"
        raise DataError(f"{message}; there are {', '.join(arrays.left) or 'none'}; rename one")
    columns, names = _columns_of(arrays.take((found or [*arrays.left])[0]))
    count, width, lacks = len(columns[0]), len(columns), {}
    sources: dict[int, tuple[str, str]] = {}
    for attribute, (spellings, keys) in _BESIDE.items():
        for name in list(arrays.left):
            # An array is the whole attribute, or else one column of it, such as R.
            own = keys if name.lower() in spellings else [k for k in keys if k == meaning(name)]
            if own and (more := arrays.take_columns(name, count, len(own))):
                sources |= {len(columns) + k: (name, key) for k, key in enumerate(own)}
                columns += more
            elif len(own) == len(keys):
                lacks[attribute] = f"the array {name!r} doesn't have numbers for each point"
    table = table_of(columns)
    meanings = None
    if sources and not given:
        first = [meaning(name) for name in names] if names else meanings_by_value(columns[:width])
        keys_beside = [key for _, key in sources.values()]
        meanings = [None if key in keys_beside else key for key in first] + keys_beside
    if sources:
        names = [*(names or [""] * width), *(name for name, _ in sources.values())]
    dtypes = [column.dtype for column in columns]
    given = given or (meanings and tuple(key or "-" for key in meanings)) or None
    cloud = cloud_of_columns(table, names, given, dtypes, keep_rows)
    cloud.unusable |= {name: why for name, why in lacks.items() if getattr(cloud, name) is None}
    return cloud


def write_npz(cloud: Cloud) -> bytes:
    arrays: dict[str, Any] = {"points": cloud.points, **cloud.point_data}
    if cloud.center is not None:
        arrays |= {"center": cloud.center, "scale": cloud.scale}
    record = json.dumps({"format_version": FORMAT_VERSION, **cloud.history.as_dict()})
    stream = io.BytesIO()
    np.savez(stream, **arrays, steps=record)
    return stream.getvalue()


def write_npy(cloud: Cloud) -> bytes:
    """float32 (n, 3), or (n, 6) with r, g and b in 0 to 1 if the cloud has colours."""
    points = in_space(cloud.points)
    require_float32(points)
    table = points if cloud.colors is None else np.hstack([points, cloud.colors / 255])
    stream = io.BytesIO()
    np.save(stream, table.astype("<f4", order="C"))
    return stream.getvalue()


def require_float32(points: Array, advice: Text = "normalise it, or write .npz or .ply") -> None:
    """Refuse (n, 3) float64 points if float32 would move one by a thousandth of their radius."""
    center, factor = frame(points)
    # Within a thousand radii of the origin, float32's step is far below that.
    if 1e-30 < factor < 1e30 and np.abs(center).max() * factor < 1000:
        return
    with np.errstate(over="ignore"):
        moved = np.square((points.astype(np.float32) - points) * factor).sum(axis=1).max()
    reach = np.square((points - center) * factor).sum(axis=1).max()
    # Points that all coincide have no shape to lose.
    if moved > 1e-6 * reach and (reach or moved == np.inf):
        size = f"a radius of {math.sqrt(reach) / factor:.3g}"
        place = f"coordinates up to {np.abs(points).max():.7g}"
        raise DataError(f"the shape doesn't fit float32, with {size} and {place}; " + advice)


def _steps(array: Array) -> History:
    record = json.loads(str(array))
    require_known_version(record.pop("format_version"))
    return History.from_dict(record)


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


def _columns_of(array: Array) -> tuple[list[Array], list[str] | None]:
    """The (n,) columns of an array of points, and their names if it has fields."""
    if array.dtype.names and array.size:
        names = [name for name in array.dtype.names if array.dtype[name].kind in "fiub"]
        if not names:
            raise DataError("no field of the array is one number a point; name them x, y and z")
        return [array[name].ravel() for name in names], names
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 or not array.size:
        raise DataError(f"the array must have a point a row, as in (n, 3), not {array.shape}")
    array = numeric("points", array)
    if len(array) == 3 and array.shape[1] > _WIDEST_ROW:
        return list(array), None
    require_point_a_row(*array.shape)
    return list(array.T), None
