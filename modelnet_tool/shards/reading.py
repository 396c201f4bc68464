"""Read HDF5 shards. A row that is stored by itself is read without HDF5, and so in parallel."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import deflate
import numpy as np

from modelnet_tool.errors import DataError, ModelNetError
from modelnet_tool.model.arrays import Array

_SLAB_BYTES = 32 << 20
_DEFLATE = 1


@contextmanager
def open_shard(path: Path) -> Iterator[dict[str, Any]]:
    """A shard's datasets by name. Whatever goes wrong in reading them names the file."""
    import h5py

    if not path.exists():
        raise DataError("the shard is missing; pack or download the set again", path=path)
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield {name: file[name] for name in file if isinstance(file[name], h5py.Dataset)}
    except ModelNetError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        raise _torn(path, error) from None


def _torn(path: object, error: Exception) -> DataError:
    cause = " ".join(str(error).split())
    return DataError(
        f"the shard is torn or not HDF5 ({cause}); pack or download it again", path=path
    )


class Rows(NamedTuple):
    """Where a dataset's rows lie in its file. spans: (n, 2) int64, each one's offset and length."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    deflated: bool
    spans: Array

    def read(self, stream: BinaryIO, row: int) -> Array:
        offset, length = self.spans[row].tolist()
        stream.seek(offset)
        data = stream.read(length)
        try:
            size = math.prod(self.shape) * self.dtype.itemsize
            data = deflate.zlib_decompress(data, size) if self.deflated else data
            return np.frombuffer(data, self.dtype).reshape(self.shape)
        except (deflate.DeflateError, ValueError) as error:
            raise _torn(stream.name, error) from None


def locate_rows(dataset: Any) -> Rows | None:
    """None if its rows share chunks, or have a filter other than deflate."""
    (count, *shape), settings = dataset.shape, dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    size, spans = math.prod(shape) * dataset.dtype.itemsize, np.zeros((count, 2), np.int64)
    if dataset.dtype.kind not in "fiub" or dataset.file.userblock_size:
        return None
    if dataset.chunks == (1, *shape) and filters in ([], [_DEFLATE]):

        def note(chunk: Any) -> None:
            spans[chunk.chunk_offset[0]] = chunk.byte_offset, 0 if chunk.filter_mask else chunk.size

        dataset.id.chunk_iter(note)
    elif not dataset.chunks and (start := dataset.id.get_offset()) is not None:
        spans[:, 0], spans[:, 1] = start + size * np.arange(count, dtype=np.int64), size
    return Rows(dataset.dtype, tuple(shape), bool(filters), spans) if spans[:, 1].all() else None


def _with_rows(datasets: dict[str, Any]) -> dict[str, Any]:
    """The datasets of numbers that have a row for each shape."""
    rows = datasets["data"].shape[:1]
    return {
        n: d for n, d in datasets.items() if (d.shape or ())[:1] == rows and d.dtype.kind in "fiub"
    }


@lru_cache(maxsize=256)
def _index(path: str, stamp: tuple[int, ...]) -> dict[str, Rows | None]:
    with open_shard(Path(path)) as datasets:
        return {name: locate_rows(dataset) for name, dataset in _with_rows(datasets).items()}


def read_row(path: str, row: int) -> dict[str, Array]:
    """One row of each of a shard's datasets."""
    with open(path, "rb", 0) as stream:
        status = os.fstat(stream.fileno())
        index = _index(
            path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        )
        if all(index.values()):
            return {name: rows.read(stream, row) for name, rows in index.items() if rows}
    with open_shard(Path(path)) as datasets:
        return {name: np.asarray(datasets[name][row]) for name in index}


def unpack_shard(paths: tuple[str, str]) -> str | None:
    """Copy a shard to a plain one, if its rows are slow to read in any order. Gives the copy."""
    import h5py

    with open_shard(Path(paths[0])) as datasets:
        wanted = _with_rows(datasets)
        if all(map(locate_rows, wanted.values())):
            return None
        with h5py.File(paths[1], "w", locking=False) as copy:
            for name, dataset in wanted.items():
                plain = copy.create_dataset(name, dataset.shape, dataset.dtype)
                for slab in _slabs(dataset):
                    plain[slab] = dataset[slab]
    return paths[1]


def _slabs(dataset: Any) -> Iterator[tuple[slice, ...]]:
    """Parts of bounded size that are made of whole chunks, so that each is inflated once."""
    rows, points = (*dataset.shape, 1)[:2]
    tall, wide = (*(dataset.chunks or (1, points)), 1)[:2]
    point_bytes = max(math.prod(dataset.shape[2:]) * dataset.dtype.itemsize, 1)
    tall *= max(_SLAB_BYTES // (tall * max(points, 1) * point_bytes), 1)
    wide = max(wide * (_SLAB_BYTES // (tall * max(wide, 1) * point_bytes)), wide, 1)
    for row in range(0, rows, tall):
        for point in range(0, points, wide):
            yield (slice(row, row + tall), slice(point, point + wide))[: dataset.ndim]
