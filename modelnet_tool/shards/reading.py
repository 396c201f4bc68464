"""Read the rows of a shard.

HDF5 is slow for one row, and lets only one thread work. So where each row is stored by itself, as
in our own shards, HDF5 is only asked where the rows lie, and they are then read from the file.
"""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import deflate
import numpy as np

from modelnet_tool.model.arrays import Array
from modelnet_tool.shards.contents import Contents, contents_of, filters_of
from modelnet_tool.shards.opening import open_shard, torn

if TYPE_CHECKING:
    import h5py

# About this much of a dataset is read at once when it is copied to a scratch file.
_SLAB_BYTES = 32 << 20
_ROWS_FOR_A_THREAD = 256
# HDF5's number for the deflate (gzip) filter.
_DEFLATE = 1


class RowPlaces(NamedTuple):
    """Where the rows of one dataset lie in a file.

    shape: the shape of one row. size: the bytes of one row, once it is inflated.
    chunks: (n, 2) int64, each row's offset and length; or None if the rows follow each other,
    from the offset `start`.
    """

    dtype: np.dtype
    shape: tuple[int, ...]
    size: int
    start: int = 0
    chunks: Array | None = None
    deflated: bool = False

    def read(self, stream: BinaryIO, row: int) -> Array:
        """One row, as (1, *shape)."""
        if self.chunks is None:
            offset = self.start + row * self.size
            length = self.size
        else:
            offset, length = self.chunks[row].tolist()
        stream.seek(offset)
        data = stream.read(length)
        try:
            if self.deflated:
                data = deflate.zlib_decompress(data, self.size)
            return np.frombuffer(data, self.dtype).reshape(1, *self.shape)
        except (deflate.DeflateError, ValueError) as error:
            raise torn(stream.name, error) from None


class Unpacked(NamedTuple):
    """A scratch file that has the rows of some of a shard's datasets, inflated and in order."""

    path: str
    places: dict[str, RowPlaces]


class ShardIndex(NamedTuple):
    """A shard's contents, and the places of those datasets whose rows can be read directly."""

    path: str
    contents: Contents
    places: dict[str, RowPlaces]

    def read_row(
        self, row: int, names: Iterable[str], unpacked: Unpacked | None = None
    ) -> dict[str, Array]:
        """One row of each of these datasets, with a first axis of length 1."""
        file = unpacked or self
        arrays = {}
        through_hdf5 = []
        with open(file.path, "rb") as stream:
            for name in names:
                if name in file.places:
                    arrays[name] = file.places[name].read(stream, row)
                else:
                    through_hdf5.append(name)
        if through_hdf5:
            with open_shard(Path(self.path)) as datasets:
                arrays |= {name: datasets[name][row : row + 1] for name in through_hdf5}
        return arrays

    def unpack(self, names: list[str], scratch: str) -> Unpacked | None:
        """Copy these datasets to the file `scratch`, if any is slow to read a row at a time."""
        numeric = [name for name in names if self.contents.forms[name].is_numeric]
        if all(name in self.places for name in numeric):
            return None
        places = {}
        start = 0
        with open(scratch, "wb") as stream, open_shard(Path(self.path)) as datasets:
            for name in numeric:
                form = self.contents.forms[name]
                places[name] = RowPlaces(form.dtype, form.shape[1:], form.row_bytes, start)
                _copy_rows(datasets[name], places[name], stream)
                start += self.contents.rows * form.row_bytes
        return Unpacked(scratch, places)


@lru_cache(maxsize=4096)
def index_of(path: str, stamp: str) -> ShardIndex:
    """A shard's index. `stamp` must differ whenever the file's content may."""
    with open_shard(Path(path)) as datasets:
        contents = contents_of(datasets, Path(path))
        places = {}
        for name, form in contents.forms.items():
            has_rows = len(form.shape) > 1 and form.shape[0] == contents.rows
            if has_rows and (found := _locate_rows(datasets[name])):
                places[name] = found
    return ShardIndex(path, contents, places)


def read_whole(path: Path, arrays: dict[str, Array], threads: Executor) -> list[Future[None]]:
    """Fill each array with the dataset of its name. They are full once the futures are done."""
    filling = []
    with open_shard(path) as datasets:
        for name, array in arrays.items():
            dataset = datasets[name]
            places = _locate_rows(dataset) if dataset.compression else None
            if places:
                for first in range(0, len(array), _ROWS_FOR_A_THREAD):
                    filling.append(threads.submit(_fill, array, path, places, first))
            elif array.dtype.hasobject:
                array[...] = dataset[...]
            elif array.size:
                dataset.read_direct(array)
    return filling


def _fill(array: Array, path: Path, places: RowPlaces, first: int) -> None:
    with open(path, "rb") as stream:
        for row in range(first, min(first + _ROWS_FOR_A_THREAD, len(array))):
            array[row : row + 1] = places.read(stream, row)


def _locate_rows(dataset: h5py.Dataset) -> RowPlaces | None:
    """Where a dataset's rows lie in its file.

    None if only HDF5 can read them, as when they share chunks or have a filter other than deflate.
    """
    import h5py

    if dataset.dtype.kind not in "fiub" or dataset.file.userblock_size:
        return None
    # HDF5 converts types that numpy lacks, such as an integer of 12 bits.
    if dataset.id.get_type() != h5py.h5t.py_create(dataset.dtype, logical=True):
        return None
    shape = dataset.shape[1:]
    places = RowPlaces(dataset.dtype, shape, math.prod(shape) * dataset.dtype.itemsize)
    if not dataset.chunks:
        start = dataset.id.get_offset()
        return None if start is None else places._replace(start=start)

    filters = filters_of(dataset)
    if dataset.chunks != (1, *shape) or filters not in ([], [_DEFLATE]):
        return None
    found: list[h5py.h5d.StoreInfo] = []
    dataset.id.chunk_iter(found.append)
    if [chunk.chunk_offset[0] for chunk in found] != list(range(len(dataset))):
        return None
    if any(chunk.filter_mask or chunk.size > _longest_chunk(places) for chunk in found):
        return None
    chunks = np.array([(chunk.byte_offset, chunk.size) for chunk in found], np.uint64)
    if len(chunks) and chunks.max() > dataset.file.id.get_filesize():
        return None
    return places._replace(chunks=chunks.astype(np.int64), deflated=bool(filters))


def _longest_chunk(places: RowPlaces) -> int:
    """A bound on a sound chunk's bytes. Deflate adds only a little to a row it can't shrink."""
    return 2 * places.size + 1024


def _copy_rows(dataset: h5py.Dataset, places: RowPlaces, stream: BinaryIO) -> None:
    """Write a dataset of at least two dimensions where `places` says."""
    point_bytes = places.size // places.shape[0]
    for rows, points in _slabs(dataset, point_bytes):
        for row, values in enumerate(dataset[rows, points], rows.start):
            stream.seek(places.start + row * places.size + points.start * point_bytes)
            stream.write(values.tobytes())


def _slabs(dataset: h5py.Dataset, point_bytes: int) -> Iterator[tuple[slice, slice]]:
    """Slices of rows and points, of bounded size. No chunk is split, so each is inflated once."""
    row_count, point_count = dataset.shape[:2]
    chunk_rows, chunk_points = (dataset.chunks or (1, point_count))[:2]
    chunks_down = max(_SLAB_BYTES // (chunk_rows * point_count * point_bytes), 1)
    height = chunks_down * chunk_rows
    chunks_across = max(_SLAB_BYTES // (height * chunk_points * point_bytes), 1)
    width = chunks_across * chunk_points
    for row in range(0, row_count, height):
        for point in range(0, point_count, width):
            yield slice(row, row + height), slice(point, point + width)
