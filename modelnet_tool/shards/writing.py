"""Write a shard from rows that were compressed elsewhere, so that workers can share that work."""

import io
import itertools
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import deflate
import numpy as np

from modelnet_tool.model.arrays import Array

if TYPE_CHECKING:
    import h5py

# Level 1 is several times faster than h5py's gzip 4, for files within 3% of the size.
_LEVEL = 1
_BUFFER_BYTES = 1 << 20


# A dataset's name, its type, and the shape of one of its rows.
RowForm = tuple[str, np.dtype, tuple[int, ...]]


class ShardRow(NamedTuple):
    """One shape, as the bytes that a shard stores.

    forms: the form of each per-point dataset, and then of each small one.
    chunks: its HDF5 chunk of each per-point dataset, such as `data`.
    small: its bytes of each dataset that has only a few values for a shape, such as `label`.
    """

    forms: tuple[RowForm, ...]
    chunks: list[bytes]
    small: list[bytes]


def zlib_compress(array: Array) -> bytes:
    """A C-ordered array as the zlib stream that HDF5 calls gzip."""
    return bytes(deflate.zlib_compress(array, _LEVEL))


def encode_row(
    per_point: dict[str, Array],
    small: dict[str, Array],
    compress: bool,
    compressor: Callable[[Array], bytes] = zlib_compress,
) -> ShardRow:
    """A shape's row of each dataset, by name, as the bytes that a shard stores."""
    arrays = per_point | small
    forms = _shared(tuple((name, array.dtype, array.shape) for name, array in arrays.items()))
    if compress:
        chunks = [compressor(array) for array in per_point.values()]
    else:
        chunks = [array.tobytes() for array in per_point.values()]
    return ShardRow(forms, chunks, [array.tobytes() for array in small.values()])


def write_shard(path: str, rows: Iterable[ShardRow], most: int, compress: bool) -> int:
    """Stream at most `most` rows into a file, and count them. Equal rows give equal bytes."""
    # Asking for a row sets the workers going, so that they don't wait for h5py's import.
    rows = iter(rows)
    first = next(rows, None)
    import h5py

    count = 0
    with open(path, "w+b", _BUFFER_BYTES) as buffered:
        stream = _GuardedFile(buffered)
        with h5py.File(stream, "w", libver=("earliest", "v108")) as file:
            if first:
                per_point = first.forms[: len(first.chunks)]
                datasets = [_create(file, form, most, compress) for form in per_point]
                small = _append_rows(datasets, itertools.chain([first], rows), stream)
                _write_small(file, first.forms[len(per_point) :], small)
                count = len(small)
        stream.raise_failure()
    return count


@lru_cache(maxsize=16)
def _shared(forms: tuple[RowForm, ...]) -> tuple[RowForm, ...]:
    """One object for all equal forms, which a batch of rows then pickles only once."""
    return forms


def _create(file: h5py.File, form: RowForm, most: int, compress: bool) -> h5py.Dataset:
    """A per-point dataset, with a chunk for each row."""
    name, dtype, shape = form
    return file.create_dataset(
        name,
        (most, *shape),
        dtype,
        chunks=(1, *shape),
        # With no fixed limit on its rows, a dataset keeps no trace of those that were skipped.
        maxshape=(None, *shape),
        track_times=False,
        compression="gzip" if compress else None,
        compression_opts=_LEVEL if compress else None,
    )


def _append_rows(
    datasets: list[h5py.Dataset], rows: Iterable[ShardRow], stream: _GuardedFile
) -> list[list[bytes]]:
    """Write each row's chunks, and give what the rows have for the small datasets."""
    writers = [dataset.id.write_direct_chunk for dataset in datasets]
    corners = [(0,) * (dataset.ndim - 1) for dataset in datasets]
    small = []
    for index, row in enumerate(rows):
        for write, corner, chunk in zip(writers, corners, row.chunks, strict=True):
            write((index, *corner), chunk)
        small.append(row.small)
        stream.raise_failure()
    for dataset in datasets:
        dataset.resize(len(small), axis=0)
    return small


def _write_small(file: h5py.File, forms: tuple[RowForm, ...], rows: list[list[bytes]]) -> None:
    for index, (name, dtype, shape) in enumerate(forms):
        data = b"".join(row[index] for row in rows)
        values = np.frombuffer(data, dtype).reshape(-1, *shape)
        file.create_dataset(name, data=values, track_times=False)


class _GuardedFile:
    """The file as h5py sees it.

    HDF5 can crash on a failed write, so an error is hidden from it and kept for `raise_failure`.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._failure: OSError | None = None
        # Kept here, since asking the stream would cost a call to the system for each chunk.
        self._position = 0

    def raise_failure(self) -> None:
        """Raise the error of the first operation that failed, if any did."""
        if self._failure:
            raise self._failure

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # HDF5 seeks before each write, and even a seek that goes nowhere would empty the buffer.
        if offset != self._position or whence != io.SEEK_SET:
            self._position = self._guarded(self._stream.seek, offset, whence) or 0
        return self._position

    def write(self, data: memoryview) -> None:
        self._position += self._guarded(self._stream.write, data) or 0

    def read(self, size: int) -> bytes:
        data = self._guarded(self._stream.read, size) or b""
        self._position += len(data)
        return data.ljust(size, b"\0")

    def truncate(self, size: int) -> None:
        self._guarded(self._stream.truncate, size)

    def flush(self) -> None:
        self._guarded(self._stream.flush)

    def _guarded[Result](self, method: Callable[..., Result], *arguments: object) -> Result | None:
        if self._failure:
            return None
        try:
            return method(*arguments)
        except OSError as error:
            self._failure = error
            return None
