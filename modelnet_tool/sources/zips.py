"""List and read the members of a zip in place, with no ZipFile kept open."""

import contextlib
import errno
import io
import os
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import deflate

from modelnet_tool.errors import DataError, JobError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.reading import read_or_map

# Deflate can't shrink anything by more than this factor.
_BEST_RATIO = 1032
_PIECE_BYTES = 1 << 20
_ENCRYPTED = -1
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075
# A member's own header ends in the lengths of its name and of its extra fields, which follow it.
_HEADER_SIZE = 30
_LENGTHS = struct.Struct("<HH")
_DAMAGED = "the zip member is damaged; download the zip again"


class Member(NamedTuple):
    """Where a member's header lies in its zip, its packed size, and its compression method."""

    offset: int
    packed_size: int
    method: int


def list_members(path: str) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    """Each member that is a file, with its path, in which slashes separate the folders."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        # zipfile calls a zip bad when the disk fails. EINVAL is only a seek out of the file.
        cause = error.__context__
        if isinstance(cause, OSError) and cause.errno != errno.EINVAL:
            raise cause from None
        raise DataError(f"the zip is truncated or damaged ({error}); download it again") from None
    for info in members:
        name = _name_of(info)
        # Some Windows programs separate folders by backslashes. But in a path that has a slash,
        # a backslash is part of a name.
        if "/" not in name:
            name = name.replace("\\", "/")
        if not name.endswith("/"):
            yield name, info


def member_of(info: zipfile.ZipInfo) -> Member:
    """What is needed to read a member later."""
    method = _ENCRYPTED if info.flag_bits & _ENCRYPTED_FLAG else info.compress_type
    return Member(info.header_offset, info.compress_size, method)


def require_method(method: int, path: str | None = None) -> None:
    """Refuse a compression method that we can't read."""
    if method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        cause = "is encrypted" if method == _ENCRYPTED else "uses Deflate64 or another rare method"
        raise DataError(f"the zip {cause}; unpack it first", path=path)


def read_member(archive: BinaryIO, member: Member, size: int, crc: int) -> bytes:
    """A member's bytes, checked against the size and CRC that the zip lists for it."""
    _seek_data(archive, member)
    if size > member.packed_size * _BEST_RATIO:
        raise DataError(_DAMAGED)
    data = archive.read(member.packed_size)
    if member.method == zipfile.ZIP_DEFLATED:
        try:
            data = bytes(deflate.deflate_decompress(data, size)) if size else b""
        except deflate.DeflateError, ValueError:
            raise DataError(_DAMAGED) from None
    if len(data) != size or deflate.crc32(data) != crc:
        raise DataError(_DAMAGED)
    return data


def map_member(archive: BinaryIO, member: Member, size: int, crc: int) -> FileData:
    """As `read_member`, but as a map of a nameless temporary file, which takes no memory."""
    _seek_data(archive, member)
    found_size = 0
    found_crc = 0
    with contextlib.ExitStack() as stack:
        with _naming_the_temporary_folder():
            copy = stack.enter_context(tempfile.TemporaryFile(buffering=0))
        for piece in _pieces(archive, member):
            found_size += len(piece)
            found_crc = deflate.crc32(piece, found_crc)
            if found_size > size:
                break
            with _naming_the_temporary_folder():
                _write_all(copy, piece)
        if found_size != size or found_crc != crc:
            raise DataError(_DAMAGED)
        copy.seek(0)
        return read_or_map(copy.fileno(), size)


def _pieces(archive: BinaryIO, member: Member) -> Iterator[bytes]:
    """A member's unpacked bytes, a piece at a time. Call `_seek_data` first."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for start in range(0, member.packed_size, _PIECE_BYTES):
        packed = archive.read(min(_PIECE_BYTES, member.packed_size - start))
        if member.method == zipfile.ZIP_STORED:
            yield packed
            continue
        try:
            while piece := inflater.decompress(packed, _PIECE_BYTES):
                yield piece
                packed = inflater.unconsumed_tail
        except zlib.error:
            raise DataError(_DAMAGED) from None


def _write_all(file: io.FileIO, data: bytes) -> None:
    """An unbuffered file may take only some of the bytes at a time."""
    written = 0
    while written < len(data):
        written += file.write(data[written:])


@contextlib.contextmanager
def _naming_the_temporary_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JobError(
            f"a large scan can't be unpacked in the temporary folder ({error.strerror}); "
            "set TMPDIR to a folder with room, or unpack the zip first"
        ) from None


def read_member_start(archive: BinaryIO, member: Member, most: int) -> bytes:
    """Up to `most` bytes from a member's start, unchecked."""
    _seek_data(archive, member)
    data = archive.read(min(most, member.packed_size))
    if member.method == zipfile.ZIP_STORED:
        return data
    try:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most)
    except zlib.error:
        raise DataError(_DAMAGED) from None


def _seek_data(archive: BinaryIO, member: Member) -> None:
    """Move to the member's packed bytes, which follow its header."""
    require_method(member.method)
    end = member.offset + _HEADER_SIZE + member.packed_size
    if member.offset < 0 or end > os.fstat(archive.fileno()).st_size:
        raise DataError(_DAMAGED)
    archive.seek(member.offset + _HEADER_SIZE - _LENGTHS.size)
    name_length, extra_length = _LENGTHS.unpack(archive.read(_LENGTHS.size))
    archive.seek(name_length + extra_length, os.SEEK_CUR)


def _name_of(info: zipfile.ZipInfo) -> str:
    """A member's path. zipfile reads it as cp437 unless it is flagged as UTF-8."""
    if info.flag_bits & _UTF8_FLAG:
        return info.orig_filename
    raw = info.orig_filename.encode("cp437")
    # A name in GBK or Shift-JIS may be repeated in UTF-8 in an extra field. That field has its kind
    # and size (4 bytes), the version 1 and the CRC of the raw name (5 bytes), and then the name.
    extra = info.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH_FIELD and extra[4:9] == struct.pack("<BL", 1, zlib.crc32(raw)):
            raw = extra[9 : 4 + size]
        extra = extra[4 + size :]
    # macOS and Linux write UTF-8 names without the flag that says so.
    with contextlib.suppress(UnicodeError):
        return raw.decode()
    return info.orig_filename
