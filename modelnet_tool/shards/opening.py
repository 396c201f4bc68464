"""Open a shard with HDF5, and tell a damaged file from a failure of the machine."""

import errno
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from modelnet_tool.errors import DataError, ModelNetError

if TYPE_CHECKING:
    import h5py

# A shard's datasets by name.
Datasets = dict[str, "h5py.Dataset"]

# h5py raises any of these for a damaged file.
_HDF5_ERRORS = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError)
_OUT_OF_MEMORY = re.compile(
    r"memory allocation|allocat\w+ failed|(unable to|can't|couldn't) allocate"
)
# While it inflates a chunk, HDF5 may hold this many times the chunk's size.
_BUFFERS_FOR_A_CHUNK = 4


@contextmanager
def open_shard(path: Path) -> Iterator[Datasets]:
    """A shard's datasets. Damage that is met while they are read is a DataError for the file."""
    import h5py

    chunk_bytes = 0
    # Through a Python file HDF5 takes no lock, and doesn't mind who else has the shard open.
    with _open_file(path) as stream:
        try:
            with h5py.File(stream, "r") as file:
                datasets = _own_datasets(file, path)
                chunk_bytes = max(map(_chunk_bytes, datasets.values()), default=0)
                yield datasets
        except ModelNetError:
            raise
        except _HDF5_ERRORS as error:
            _raise_if_machine_failed(error, chunk_bytes)
            raise torn(path, error) from None


def torn(path: object, error: Exception) -> DataError:
    """The error for a shard that can't be decoded."""
    cause = " ".join(str(error).split())
    message = f"the shard is torn or not HDF5 ({cause}); pack or download it again"
    return DataError(message, path=path)


def flush_if_open(path: Path) -> None:
    """If this process is writing the shard with h5py, as a notebook may, put all of it on disk."""
    import h5py

    for file_id in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE):
        try:
            is_writable = file_id.get_intent() & h5py.h5f.ACC_RDWR
            name = file_id.name
        except ValueError, RuntimeError:
            # Another thread has just closed it.
            continue
        if is_writable and os.path.exists(name) and path.exists() and os.path.samefile(name, path):
            h5py.h5f.flush(file_id)


def _open_file(path: Path) -> BinaryIO:
    try:
        return open(path, "rb")
    except FileNotFoundError, IsADirectoryError:
        raise DataError("the shard is missing; pack or download the set again", path=path) from None
    except PermissionError as error:
        raise DataError(f"can't be read: {error.strerror}", path=path) from None


def _own_datasets(file: h5py.File, path: Path) -> Datasets:
    """The datasets at the top of a file. Refuses any that lie in another file.

    A change to that file would go unnoticed.
    """
    import h5py

    datasets = {}
    for name in file:
        link = file.get(name, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            raise _elsewhere(path, name, f"an external link to {link.filename}")
        is_soft_link = isinstance(link, h5py.SoftLink)
        item = file.get(name) if is_soft_link else file[name]
        if is_soft_link and (item is None or item.id.fileno != file.id.fileno):
            raise _elsewhere(path, name, f"a link to {link.path}, which is not in this file")
        if not isinstance(item, h5py.Dataset):
            continue
        if item.is_virtual:
            raise _elsewhere(path, name, "a virtual dataset")
        if item.external:
            raise _elsewhere(path, name, f"stored in the external file {item.external[0][0]}")
        datasets[name] = item
    return datasets


def _elsewhere(path: Path, name: str, what: str) -> DataError:
    advice = f"copy the values into a new shard, as with new[{name!r}] = old[{name!r}][:] in h5py"
    return DataError(f"`{name}` is {what}, and is not followed; {advice}", path=path)


def _chunk_bytes(dataset: h5py.Dataset) -> int:
    return math.prod(dataset.chunks or (0,)) * dataset.dtype.itemsize


def _raise_if_machine_failed(error: Exception, chunk_bytes: int) -> None:
    """Raise unless the error is the file's fault."""
    # The system calls a seek invalid if a damaged file points far beyond its end.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        raise error
    if _OUT_OF_MEMORY.search(str(error)):
        raise MemoryError(str(error)) from None
    # HDF5 may only say that a filter failed, for a bad chunk and for lack of memory alike.
    if "filter" in str(error) or "inflate" in str(error):
        # To tell which, ask for as much memory. That raises MemoryError if there is too little.
        np.empty(_BUFFERS_FOR_A_CHUNK * chunk_bytes, np.uint8)
