"""The files of a folder or a zip. A store is only a path, so any worker can read from it."""

import contextlib
import errno
import os
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.formats import reading
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.reading import check_size, find_companion, read_or_map, spelling_on_disk
from modelnet_tool.sources import zips
from modelnet_tool.storage.manifest import PUBLISHING, STAGING
from modelnet_tool.storage.system import status_of

SHARD_SUFFIXES = (".h5", ".hdf5")
ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
_SYSTEM_FOLDERS = ("__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")
# These are faults of a file or link. Any other error is the machine's, and must stop the job.
_FORBIDDEN = (errno.EACCES, errno.EPERM)
_BAD_PATH = (*_FORBIDDEN, errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
# Spreads an inode's number over all the bits, so that a new inode and a new time don't cancel out.
_MIXER = 0x9E3779B97F4A7C15


class File(NamedTuple):
    """One file of a store, as it was when it was listed.

    path: from the store's root, with slashes. size: -1 if there is no such file.
    version: the modification time, or in a zip the CRC.
    identity: a hash of the change time and the inode. It tells a file from a replacement that has
    the same size and modification time.
    member: where the file lies in its zip, if it is in one.
    """

    path: str
    size: int = -1
    version: int = 0
    identity: int = 0
    member: zips.Member | None = None

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> File:
        """A file on disk, from its `os.stat`."""
        identity = (status.st_ctime_ns ^ status.st_ino * _MIXER) % (1 << 60)
        return cls(path, status.st_size, status.st_mtime_ns, identity)

    @property
    def stamp(self) -> str:
        """Text that changes whenever the file's content may have."""
        return f"{self.size} {self.version} {self.identity}"

    def __repr__(self) -> str:
        # This goes into the reuse key, which must not change when a member only moves in its zip.
        return f"File({self.path!r}, {self.stamp!r})"


@dataclass(frozen=True)
class Store:
    """A folder or zip. root: its absolute path. shown: that path as the user typed it."""

    root: str
    shown: str

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Store:
        """The store at a path that a user gave."""
        if not os.path.exists(path):
            raise UsageError(f"{os.fspath(path)}: there is no such file or folder")
        if os.fspath(path).lower().endswith(ARCHIVES) and os.path.isfile(path):
            raise DataError("only zips are read in place; unpack this first", path=path)
        return cls(os.path.realpath(path), os.fspath(path))

    def paths_within(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that lie inside the store, rewritten to start from its root."""
        within = set()
        for path in paths:
            real = Path(os.path.realpath(path))
            if real.is_relative_to(self.root):
                within.add(real.relative_to(self.root).as_posix())
        return within

    def show(self, path: str) -> str:
        """A path within the store, as messages give it."""
        if not path:
            return self.shown
        return posixpath.join(self.shown, path)

    def files(self) -> list[File]:
        """Every file but hidden ones, sorted by path.

        Two kinds of folder are listed as if they were files: the hidden one in which this tool
        stages its output, and any that can't be listed, whose path then ends in a slash.
        """
        try:
            if os.path.isdir(self.root):
                return sorted(self._walk("", ()))
            return sorted(self._members())
        except DataError as error:
            raise error.at(self.shown) from None
        except OSError as error:
            path = error.filename or self.shown
            if error.errno in _BAD_PATH:
                raise DataError(f"can't be listed: {error.strerror}", path=path) from None
            message = f"{path}: listing it failed ({error.strerror}); run the same command again"
            raise JobError(message) from None

    def read(self, file: File) -> bytes:
        """A file's bytes. DataError if it is bad, and JobError if it is not as it was listed."""
        with self._opened(file) as stream:
            check_size(file.size)
            if file.member:
                return zips.read_member(stream, file.member, file.size, file.version)
            data = stream.read()
            modified = os.fstat(stream.fileno()).st_mtime_ns
        if len(data) != file.size or modified != file.version:
            raise self.changed(file.path)
        return data

    @contextlib.contextmanager
    def mapped(self, file: File) -> Iterator[FileData]:
        """As `read`, but a large file is mapped, for a reader that can then use little memory.

        A DataError raised in the `with` block is given the file's path. If a mapped file has
        changed by the end of the block, a JobError is raised in place of any result or error.
        """
        is_large = file.size >= reading.LEAST_MAPPED_BYTES
        data = self._map(file) if is_large else self.read(file)
        try:
            yield data
        except DataError as error:
            raise error.at(self.show(file.path)) from None
        finally:
            if is_large and not file.member:
                self.require_unchanged(file)

    def read_start(self, file: File, most: int) -> bytes:
        """Up to `most` bytes from a file's start."""
        with self._opened(file) as stream:
            if file.member:
                return zips.read_member_start(stream, file.member, most)
            return stream.read(most)

    def lines(self, file: File) -> list[tuple[int, str]]:
        """A list's lines, as `text_lines` gives them."""
        return text_lines(self.read(file), self.show(file.path))

    def require_unchanged(self, file: File) -> None:
        """Raise a JobError if a file on disk is not as it was listed."""
        try:
            status = os.stat(f"{self.root}/{file.path}")
        except OSError as error:
            raise self._lost(file, error) from None
        if status.st_size != file.size or status.st_mtime_ns != file.version:
            raise self.changed(file.path)

    def require_readable(self, files: Iterable[File]) -> None:
        """Refuse an encrypted or oddly compressed zip with one error, not one for each member."""
        for method in {file.member.method for file in files if file.member}:
            zips.require_method(method, self.shown)

    def changed(self, path: str) -> JobError:
        """The error for a file that has changed since it was listed."""
        return JobError(f"{self.show(path)}: it changed during the run; run the command again")

    def find(self, folder: str, name: str) -> File | None:
        """The file, such as a texture, that a shape in `folder` refers to as `name`, or None."""
        if os.path.isdir(self.root):
            path = find_companion(folder, name, partial(spelling_on_disk, self.root))
            return File.of(path, os.stat(f"{self.root}/{path}")) if path else None

        members = _members_by_path(self, File.of("", os.stat(self.root)).stamp)

        def spelling(path: str) -> str | None:
            member = members.get(path) or members.get(path.lower())
            return member.path if member else None

        path = find_companion(folder, name, spelling)
        return members[path] if path else None

    def _map(self, file: File) -> FileData:
        with self._opened(file) as stream:
            check_size(file.size)
            if file.member:
                return zips.map_member(stream, file.member, file.size, file.version)
            self.require_unchanged(file)
            return read_or_map(stream.fileno(), file.size)

    @contextlib.contextmanager
    def _opened(self, file: File) -> Iterator[BinaryIO]:
        """The file itself, or its zip. Any error while it is open is given the file's path."""
        try:
            if file.size < 0:
                raise DataError("there is no such file, though a list, link or option names it")
            path = self.root if file.member else f"{self.root}/{file.path}"
            with open(path, "rb", buffering=-1 if file.member else 0) as stream:
                yield stream
        except DataError as error:
            raise error.at(self.show(file.path)) from None
        except OSError as error:
            if error.errno in _FORBIDDEN and not file.member:
                message = f"can't be read: {error.strerror}"
                raise DataError(message, path=self.show(file.path)) from None
            raise self._lost(file, error) from None

    def _lost(self, file: File, error: OSError) -> JobError:
        return JobError(
            f"{self.show(file.path)}: it was there when the run began, but can't be read now "
            f"({error.strerror}); bring the source back and run the same command again"
        )

    def _walk(self, folder: str, parents: tuple[tuple[int, int], ...]) -> list[File]:
        """The files under a folder.

        parents: the device and inode of each folder above it, so that links can't loop.
        """
        status = os.stat(f"{self.root}/{folder}")
        here = (status.st_dev, status.st_ino)
        if here in parents:
            return []
        with os.scandir(f"{self.root}/{folder}") as scan:
            items = list(scan)
        files = []
        for item in items:
            path = folder + item.name
            if item.name == STAGING:
                is_publishing = os.path.exists(f"{self.root}/{folder}{PUBLISHING}")
                files.append(File(folder + PUBLISHING if is_publishing else path))
            if _is_hidden(item.name):
                continue
            try:
                if item.is_file():
                    files.append(File.of(path, status_of(item)))
                elif item.is_dir():
                    path += "/"
                    files += self._walk(path, (*parents, here))
                else:
                    files.append(File(path))
            except OSError as error:
                if error.errno not in _BAD_PATH:
                    raise
                files.append(File(path))
        return files

    def _members(self) -> Iterator[File]:
        for name, info in zips.list_members(self.root):
            parts = [part for part in name.split("/") if part not in ("", ".")]
            path = "/".join(parts)
            if not any(map(_is_hidden, parts)):
                yield File(path, info.file_size, info.CRC, 0, zips.member_of(info))
            elif f"/{path}".endswith(f"/{PUBLISHING}"):
                yield File(path)


@lru_cache(maxsize=1)
def _members_by_path(store: Store, stamp: str) -> dict[str, File]:
    """A zip's files by path, and also by path in lower case. `stamp` only keys the cache."""
    files = store.files()
    in_lower_case = {file.path.lower(): file for file in files}
    return in_lower_case | {file.path: file for file in files}


def is_shape_file(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a file of one shape, and not a folder, archive or shard."""
    holds_many = os.fspath(path).lower().endswith((".zip", *ARCHIVES, *SHARD_SUFFIXES))
    return os.path.isfile(path) and not holds_many


def decoded_lines(data: bytes, path: object) -> list[str]:
    """All the lines of a list or table. Each may have a byte order mark, as after `cat`."""
    if b"\0" in data:
        advice = "save it as UTF-8 text, which Excel calls CSV UTF-8"
        raise DataError(f"the list is UTF-16 or binary; {advice}", 1, path)
    return [line.decode("utf-8-sig", "surrogateescape") for line in data.splitlines()]


def text_lines(data: bytes, path: object) -> list[tuple[int, str]]:
    """The numbered lines of a list, trimmed, without the blank ones."""
    trimmed = map(str.strip, decoded_lines(data, path))
    return [(number, line) for number, line in enumerate(trimmed, 1) if line]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS
