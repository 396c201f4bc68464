"""The arrays of an .npz file, unpacked only when they are asked for."""

import contextlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.arrays.npy import ArrayHeader, read_header
from modelnet_tool.formats.clouds.buffers import DataStream, FileData
from modelnet_tool.model.arrays import Array

_PIECE_BYTES = 1 << 20
_BEST_DEFLATE_RATIO = 1032
# The archive is read from memory, so even an OSError is about its content: bzip2 raises one.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    ValueError,
    EOFError,
    RuntimeError,
    OverflowError,
    OSError,
)


class Archive:
    """An open .npz file. names: those of its arrays, in the file's order."""

    def __init__(self, data: FileData) -> None:
        self._data = data
        self._stream = DataStream(data)
        with _damage_reported():
            self._zip = zipfile.ZipFile(self._stream)
        self._members = {each.filename.removesuffix(".npy"): each for each in self._zip.infolist()}
        self.names = list(self._members)

    def header(self, name: str) -> ArrayHeader | None:
        """The shape and type of an array, or None if that member is no array that can be read."""
        member = self._members[name]
        with _damage_reported(), self._zip.open(member) as stream:
            try:
                return read_header(stream, member.file_size)
            except DataError:
                return None

    def read(self, name: str) -> Array:
        """An array, unpacked straight into memory of its own."""
        member = self._members[name]
        with _damage_reported(), self._zip.open(member) as stream:
            header = read_header(stream, member.file_size)
            if member.file_size > _BEST_DEFLATE_RATIO * len(self._data):
                raise EOFError(f"{name} is larger than the file can hold")
            array = np.empty(header.shape, header.dtype, header.order)
            array_bytes = array.reshape(-1, order=header.order).view(np.uint8)
            for start in range(0, len(array_bytes), _PIECE_BYTES):
                piece = array_bytes[start : start + _PIECE_BYTES]
                piece[:] = np.frombuffer(stream.read(len(piece)), np.uint8, len(piece))
        return array

    def view(self, name: str) -> Array:
        """Like `read`, but an array that isn't compressed is a read-only view of the file."""
        member = self._members[name]
        if member.compress_type != zipfile.ZIP_STORED:
            return self.read(name)
        with _damage_reported(), self._zip.open(member) as stream:
            member_start = self._stream.tell()
            header = read_header(stream, member.file_size)
            start = member_start + stream.tell()
            # Reading to the end makes zipfile test the checksum.
            while stream.read(_PIECE_BYTES):
                pass
            return header.view(self._data, start)


def archive_of(arrays: Mapping[str, ArrayLike]) -> bytes:
    """The bytes that `np.savez` would write. That function can't take an array called `file`."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy_format.write_array(member, np.asarray(values))
    return stream.getvalue()


def damaged(cause: Exception) -> DataError:
    return DataError(f"the .npz file is truncated or damaged ({cause}); write it again")


@contextlib.contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except _DAMAGE as error:
        raise damaged(error) from None
