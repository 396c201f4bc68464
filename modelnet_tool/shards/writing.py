"""Write an HDF5 shard from chunks that were compressed elsewhere."""

import io
import itertools
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import deflate
import numpy as np

from modelnet_tool.model.arrays import Array

# Level 1 is several times faster than h5py's gzip 4, for files within 3% of the size.
_LEVEL = 1


class ShardRow(NamedTuple):
    """One shape: a chunk for each per-point dataset, and its part of each small one.

    forms: each dataset's name, type and shape of one row; the per-point ones come first.
    """

    forms: tuple[tuple[str, np.dtype[Any], tuple[int, ...]], ...]
    chunks: list[bytes]
    small: list[bytes]


def encode_row(per_point: dict[str, Array], small: dict[str, Array], compress: bool) -> ShardRow:
    forms = _shared(tuple((name, a.dtype, a.shape) for name, a in (per_point | small).items()))
    chunks = [
        bytes(deflate.zlib_compress(array, _LEVEL)) if compress else array.tobytes()
        for array in per_point.values()
    ]
    return ShardRow(forms, chunks, [array.tobytes() for array in small.values()])


@lru_cache(maxsize=16)
def _shared(forms: Any) -> Any:
    """One object for all rows, which a batch of them then pickles once."""
    return forms


def write_shard(path: str, rows: Iterable[ShardRow], most: int, compress: bool) -> int:
    """Stream at most `most` rows into a file, and count them. Equal rows give equal bytes."""
    # Asking for a row sets the workers going, so that they don't wait for this import.
    rows = iter(rows)
    rows = itertools.chain(list(itertools.islice(rows, 1)), rows)
    import h5py

    with _GuardedFile(io.FileIO(path, "w+"), 1 << 20) as stream:
        with h5py.File(stream, "w", libver=("earliest", "v108")) as file:
            datasets: list[Any] = []
            small: list[list[bytes]] = []
            forms: tuple[Any, ...] = ()
            for index, row in enumerate(rows):
                if not datasets:
                    forms = row.forms[len(row.chunks) :]
                    datasets = [
                        _create(file, *form, most, compress)
                        for form in row.forms[: len(row.chunks)]
                    ]
                    writers = [(d.id.write_direct_chunk, (0,) * (d.ndim - 1)) for d in datasets]
                for (write, corner), chunk in zip(writers, row.chunks, strict=True):
                    write((index, *corner), chunk)
                small.append(row.small)
                stream.check()
            for dataset in datasets:
                dataset.resize(len(small), axis=0)
            for (name, dtype, shape), column in zip(forms, zip(*small, strict=True), strict=True):
                values = np.frombuffer(b"".join(column), dtype).reshape(-1, *shape)
                file.create_dataset(name, data=values, track_times=False)
        stream.flush()
        stream.check()
    return len(small)


def _create(file: Any, name: str, dtype: Any, shape: tuple, most: int, compress: bool) -> Any:
    # With no fixed limit on its rows, a dataset keeps no trace of those that were skipped.
    options = {"compression": "gzip", "compression_opts": _LEVEL} if compress else {}
    return file.create_dataset(
        name,
        (most, *shape),
        dtype,
        chunks=(1, *shape),
        maxshape=(None, *shape),
        track_times=False,
        **options,
    )


class _GuardedFile(io.BufferedRandom):
    """Keeps a failed write from HDF5, which can crash on one, until `check` raises it."""

    _failure: OSError | None = None

    def _guard(self, method: Any, *args: Any) -> Any:
        try:
            return 0 if self._failure else method(self, *args)
        except OSError as error:
            self._failure = error
            return 0

    def write(self, data: Any) -> int:
        return self._guard(io.BufferedRandom.write, data)

    def seek(self, offset: int, whence: int = 0) -> int:
        # HDF5 seeks before each write, and even a seek that goes nowhere would empty the buffer.
        if not whence and offset == self.tell():
            return offset
        return self._guard(io.BufferedRandom.seek, offset, whence)

    def truncate(self, size: int | None = None) -> int:
        return self._guard(io.BufferedRandom.truncate, size)

    def flush(self) -> None:
        self._guard(io.BufferedRandom.flush)

    def check(self) -> None:
        if self._failure:
            raise self._failure
