"""The files of a folder or a zip. A store is only a path, so any worker can read from it."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import struct
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import BinaryIO, NamedTuple

import deflate

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.formats.reading import check_size, find_companion, spelling_on_disk
from modelnet_tool.storage.manifest import PUBLISHING, STAGING
from modelnet_tool.storage.system import status_of

# Deflate can't shrink anything by more than this.
_BEST_RATIO = 1032
_ENCRYPTED = -1
_UNICODE_PATH = 0x7075
SHARD_SUFFIXES = (".h5", ".hdf5")
ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
_SYSTEM_FOLDERS = ("__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")


class File(NamedTuple):
    """path: from the store's root, with slashes. size: -1 if there is no such file.

    version: the modification time, or in a zip the CRC.
    identity: made of the change time and the inode, which tell a file from its look-alike.
    member: in a zip, its header's offset, its packed size and its compression method.
    """

    path: str
    size: int = -1
    version: int = 0
    identity: int = 0
    member: tuple[int, int, int] | None = None

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> File:
        identity = (status.st_ctime_ns ^ status.st_ino * 0x9E3779B97F4A7C15) % (1 << 60)
        return cls(path, status.st_size, status.st_mtime_ns, identity)

    @property
    def stamp(self) -> str:
        """Differs whenever the file's content may."""
        return f"{self.size} {self.version} {self.identity}"


@dataclass(frozen=True)
class Store:
    """root: an absolute path. shown: that path as the user typed it."""

    root: str
    shown: str

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Store:
        if not os.path.exists(path):
            raise UsageError(f"{os.fspath(path)}: there is no such file or folder")
        if os.fspath(path).lower().endswith(ARCHIVES) and os.path.isfile(path):
            raise DataError("only zips are read in place; unpack this first", path=path)
        return cls(os.path.realpath(path), os.fspath(path))

    def show(self, path: str) -> str:
        return posixpath.join(self.shown, path) if path else self.shown

    def files(self) -> list[File]:
        """Every file but hidden ones, by path.

        A staging folder shows as a file of its name, and one that can't be listed ends in a slash.
        """
        try:
            return sorted(self._walk("", ()) if os.path.isdir(self.root) else _members(self))
        except OSError as error:
            path = error.filename or self.shown
            raise DataError(f"can't be listed: {error.strerror}", path=path) from None

    def read(self, file: File) -> bytes:
        """DataError if the file is bad, and JobError if the source is not as it was listed."""
        try:
            if file.size < 0:
                raise DataError("there is no such file, though a list or a link names it")
            check_size(file.size)
            with open(
                self.root if file.member else f"{self.root}/{file.path}",
                "rb",
                -1 if file.member else 0,
            ) as stream:
                if file.member:
                    return _unzip(stream, file, *file.member)
                data, status = stream.read(), os.fstat(stream.fileno())
        except DataError as error:
            raise error.at(self.show(file.path)) from None
        except OSError as error:
            shown = self.show(file.path)
            if error.errno in (errno.EACCES, errno.EPERM) and not file.member:
                raise DataError(f"can't be read: {error.strerror}", path=shown) from None
            raise JobError(
                f"{shown}: it was there when the run began, but can't be read now "
                f"({error.strerror}); bring the source back and run the same command again"
            ) from None
        if (len(data), status.st_mtime_ns) != (file.size, file.version):
            raise self.changed(file.path)
        return data

    def require_unchanged(self, file: File) -> None:
        with contextlib.suppress(OSError):
            if File.of(file.path, os.stat(f"{self.root}/{file.path}"))[:3] == file[:3]:
                return
        raise self.changed(file.path)

    def require_readable(self, files: Iterable[File]) -> None:
        """One refusal for a zip, rather than one for each of its members."""
        for method in {file.member[2] for file in files if file.member}:
            _require_method(method, self.shown)

    def changed(self, path: str) -> JobError:
        return JobError(f"{self.show(path)}: it changed during the run; run the command again")

    def find(self, folder: str, name: str) -> File | None:
        """The file that a shape in `folder` calls `name`."""
        if os.path.isdir(self.root):
            path = find_companion(folder, name, partial(spelling_on_disk, self.root))
            return File.of(path, os.stat(f"{self.root}/{path}")) if path else None
        members = _member_index(self, File.of("", os.stat(self.root)))
        path = find_companion(
            folder, name, lambda p: next((k for k in (p, p.lower()) if k in members), None)
        )
        return members[path] if path else None

    def lines(self, file: File) -> list[tuple[int, str]]:
        return text_lines(self.read(file), self.show(file.path))

    def _walk(self, folder: str, parents: tuple[tuple[int, int], ...]) -> Iterator[File]:
        status = os.stat(f"{self.root}/{folder}")
        here = (status.st_dev, status.st_ino)
        if here in parents:
            return
        with os.scandir(f"{self.root}/{folder}") as items:
            for item in items:
                path = folder + item.name
                if item.name == STAGING:
                    publishing = os.path.exists(f"{self.root}/{folder}{PUBLISHING}")
                    yield File(folder + PUBLISHING if publishing else path)
                elif not _is_hidden(item.name):
                    try:
                        if item.is_dir():
                            path += "/"
                            yield from self._walk(path, (*parents, here))
                        else:
                            yield File.of(path, status_of(item)) if item.is_file() else File(path)
                    except OSError:
                        yield File(path)


def _members(store: Store) -> Iterator[File]:
    try:
        with zipfile.ZipFile(store.root) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        message = f"the zip is truncated or damaged ({error}); download it again"
        raise DataError(message, path=store.shown) from None
    while members:
        member = members.pop()
        name = _member_name(member)
        # Some Windows programs part folders by backslashes. Beside a slash, one is part of a name.
        name = name if "/" in name else name.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        path = "/".join(parts)
        if f"/{path}".endswith(f"/{PUBLISHING}"):
            yield File(path)
        elif not name.endswith("/") and not any(map(_is_hidden, parts)):
            method = _ENCRYPTED if member.flag_bits & 1 else member.compress_type
            place = (member.header_offset, member.compress_size, method)
            yield File(path, member.file_size, member.CRC, 0, place)


def _member_name(member: zipfile.ZipInfo) -> str:
    if member.flag_bits & 0x800:
        return member.orig_filename
    raw, extra = member.orig_filename.encode("cp437"), member.extra
    # Beside a name in GBK or Shift-JIS, a field may hold it in UTF-8.
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH and extra[4:9] == struct.pack("<BL", 1, deflate.crc32(raw)):
            raw = extra[9 : 4 + size]
        extra = extra[4 + size :]
    # macOS and Linux write UTF-8 names without the flag that says so.
    with contextlib.suppress(UnicodeError):
        return raw.decode()
    return member.orig_filename


@lru_cache(maxsize=1)
def _member_index(store: Store, archive: File) -> dict[str, File]:
    """A zip's files by their paths, and by those in lower case."""
    files = store.files()
    return {file.path.lower(): file for file in files} | {file.path: file for file in files}


def is_shape_file(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(path) and not os.fspath(path).lower().endswith(
        (".zip", *ARCHIVES, *SHARD_SUFFIXES)
    )


def text_lines(data: bytes, path: object, strip: bool = True) -> list[tuple[int, str]]:
    """The numbered lines of a list, trimmed, without the blank ones."""
    if b"\0" in data:
        raise DataError("the list is UTF-16 or binary; save it as UTF-8 text", 1, path)
    lines = (line.decode("utf-8-sig", "surrogateescape") for line in data.splitlines())
    return [(n, line.strip() if strip else line) for n, line in enumerate(lines, 1) if line.strip()]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _require_method(method: int, path: str | None = None) -> None:
    if method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        cause = "is encrypted" if method == _ENCRYPTED else "uses Deflate64 or another rare method"
        raise DataError(f"the zip {cause}; unpack it first", path=path)


def _unzip(stream: BinaryIO, file: File, offset: int, packed: int, method: int) -> bytes:
    _require_method(method)
    damaged = DataError("the zip member is damaged; download the zip again")
    if offset + 30 + packed > os.fstat(stream.fileno()).st_size or file.size > packed * _BEST_RATIO:
        raise damaged
    stream.seek(offset + 26)
    stream.seek(sum(struct.unpack("<HH", stream.read(4))), os.SEEK_CUR)
    data = stream.read(packed)
    try:
        if method == zipfile.ZIP_DEFLATED:
            data = bytes(deflate.deflate_decompress(data, file.size)) if file.size else b""
    except (deflate.DeflateError, ValueError):
        raise damaged from None
    if len(data) != file.size or deflate.crc32(data) != file.version:
        raise damaged
    return data
