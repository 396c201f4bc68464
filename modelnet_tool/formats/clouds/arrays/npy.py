"""A cloud as one numpy array, with a point a row."""

import io
import math
import threading
from typing import IO, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import DataStream, FileData
from modelnet_tool.formats.clouds.column_roles import require_point_a_row
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.geometry.frame import frame, in_space
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array, numeric
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.settings import MAX_FILE_BYTES

# Three rows of up to this many numbers are three points, as in x, y, z, nx, ny, nz, label.
# Three longer rows are the x, the y and the z of many points.
_WIDEST_ROW = 7
# numpy hands a header to Python's parser, which two threads can't share on 3.11 (gh-106905).
_PARSING = threading.Lock()


class ArrayHeader(NamedTuple):
    """What stands before the values of a stored array."""

    shape: tuple[int, ...]
    dtype: np.dtype
    order: Literal["C", "F"]

    def view(self, data: FileData, start: int) -> Array:
        """The array whose values are at `start`, without copying them."""
        values = np.frombuffer(data, self.dtype, math.prod(self.shape), start)
        return values.reshape(self.shape, order=self.order)


def read_npy(data: FileData, reading: Reading) -> Cloud:
    """The cloud in an (n, k) array, or in an (n,) array with fields."""
    stream = DataStream(data)
    header = read_header(stream, len(data))
    columns, names = columns_of(header.view(data, stream.tell()))
    return cloud_from_columns(columns, names, reading)


def write_npy(cloud: Cloud) -> bytes:
    """float32 (n, 3), or (n, 6) with r, g and b in 0 to 1 if the cloud has colours."""
    points = in_space(cloud.points)
    require_float32(points)
    table = np.empty((len(points), 3 if cloud.colors is None else 6), "<f4")
    table[:, :3] = points
    if cloud.colors is not None:
        np.divide(cloud.colors, 255, out=table[:, 3:])
    stream = io.BytesIO()
    np.save(stream, table)
    return stream.getvalue()


def require_float32(points: Array, advice: Text = "normalise it, or write .npz or .ply") -> None:
    """Refuse (n, 3) float64 points if float32 would move one by a thousandth of their radius."""
    # `factor` scales the shape to a radius of about 1.
    center, factor = frame(points)
    # Within a thousand radii of the origin, float32's rounding is far below that limit.
    if 1e-30 < factor < 1e30 and np.abs(center).max() * factor < 1000:
        return
    with np.errstate(over="ignore"):
        squared_error = np.square((points.astype(np.float32) - points) * factor).sum(axis=1).max()
    squared_radius = np.square((points - center) * factor).sum(axis=1).max()
    # Points that all coincide have no shape to lose, unless they overflow.
    if not squared_radius and squared_error < np.inf:
        return
    if squared_error > 1e-6 * squared_radius:
        size = f"a radius of {math.sqrt(squared_radius) / factor:.3g}"
        place = f"coordinates up to {np.abs(points).max():.7g}"
        raise DataError(f"the shape doesn't fit float32, with {size} and {place}; " + advice)


def read_header(stream: IO[bytes] | DataStream, size: int) -> ArrayHeader:
    """Read the header of a stored array, whose `size` bytes must hold all that it promises."""
    if size > MAX_FILE_BYTES:
        raise DataError("an array is over the limit of 4 GiB")
    try:
        version = npy_format.read_magic(stream)
        with _PARSING:
            if version == (1, 0):
                shape, is_fortran, dtype = npy_format.read_array_header_1_0(stream)
            else:
                shape, is_fortran, dtype = npy_format.read_array_header_2_0(stream)
    except MemoryError:
        raise
    # numpy hands the header to Python's tokenizer and parser, which raise errors of many kinds.
    except Exception as error:
        raise DataError(f"this is not a numpy array ({error}); write it with np.save") from None
    if dtype.hasobject:
        problem = "the array holds Python objects, which are never loaded"
        raise DataError(f"{problem}; save numbers, or words with .astype(str)")
    length = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or not dtype.itemsize or length > size - stream.tell():
        raise DataError(f"the file is truncated: it is too short for {shape} {dtype}; get it again")
    return ArrayHeader(shape, dtype, "F" if is_fortran else "C")


def columns_of(array: Array) -> tuple[list[Array], list[str] | None]:
    """The (n,) columns of an array of points, and their names if it has fields."""
    if array.dtype.names and array.size:
        return _fields_of(array, array.dtype.names)
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 or not array.size:
        raise DataError(f"the array must have a point a row, as in (n, 3), not {array.shape}")
    array = numeric("points", array)
    if len(array) == 3 and array.shape[1] > _WIDEST_ROW:
        return list(array), None
    require_point_a_row(*array.shape)
    return list(array.T), None


def _fields_of(array: Array, fields: tuple[str, ...]) -> tuple[list[Array], list[str] | None]:
    """The fields that have one number a point, and after them those that have one word."""
    numbers = [name for name in fields if array.dtype[name].kind in "fiub"]
    words = [name for name in fields if array.dtype[name].kind in "US"]
    if not numbers:
        raise DataError("no field of the array is one number a point; name them x, y and z")
    # numpy makes up these names for fields that were given none.
    if numbers == [f"f{k}" for k in range(len(fields))]:
        return [array[name].reshape(-1) for name in numbers], None
    return [array[name].reshape(-1) for name in numbers + words], numbers + words
