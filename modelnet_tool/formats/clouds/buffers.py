"""Read a large file's bytes without holding them all in memory.

A reader may be given a read-only map of its file in place of the bytes. The pages of a map count
as the process's memory once they are read, so readers give them back as they go. A page that is
needed again is simply read again.
"""

import hashlib
import io
import mmap

import numpy as np

from modelnet_tool.model.arrays import Array

FileData = bytes | mmap.mmap

# Reading one byte of a map may bring a huge page of this many bytes into memory.
_LARGEST_PAGE = 1 << 21


def release(data: FileData, start: int, end: int) -> None:
    """Give back the pages from `start` to `end`, if `data` is a map of a file."""
    if not isinstance(data, mmap.mmap) or not hasattr(mmap, "MADV_DONTNEED"):
        return
    first = start - start % _LARGEST_PAGE
    # A map that can be written may have changes, which would be lost.
    if first < min(end, len(data)) and memoryview(data).readonly:
        data.madvise(mmap.MADV_DONTNEED, first, end - first)


def release_view(view: Array) -> None:
    """Give back the pages under the rows of an array, if it is a view of a mapped file."""
    owner: object = view
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, memoryview):
        owner = owner.obj
    if isinstance(owner, mmap.mmap):
        start = view.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data
        release(owner, start, start + len(view) * view.strides[0])


def checksum_of(data: FileData) -> str:
    """The SHA-256 of a file's data, in hexadecimal."""
    digest = hashlib.sha256()
    for start in range(0, len(data), _LARGEST_PAGE):
        digest.update(data[start : start + _LARGEST_PAGE])
        release(data, start, start + _LARGEST_PAGE)
    return digest.hexdigest()


class DataStream(io.RawIOBase):
    """A file's data as a stream, for libraries that want one. It copies only what is read."""

    def __init__(self, data: FileData) -> None:
        self._data = data
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: len(self._data)}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = len(self._data) if size < 0 else start + size
        piece = self._data[start:end]
        self._position += len(piece)
        release(self._data, start, self._position)
        return piece

    def readinto(self, buffer: bytearray) -> int:  # type: ignore[override]
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)
