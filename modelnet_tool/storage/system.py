"""All that differs between Linux, macOS and Windows."""

import ctypes
import errno
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from modelnet_tool.errors import DataError

WINDOWS = sys.platform == "win32"
# Elsewhere, forking is impossible or unsafe.
CAN_FORK = sys.platform == "linux"
_IGNORES_CASE = sys.platform in ("win32", "darwin")
# Matches a path that has a zero byte, or a part that is empty or starts with a dot: `/a`, `../a`.
_NO_NAME = re.compile(r"(^|/)([./]|$)|\0")
# Matches what Windows forbids: `a:b`, a folder ending in a space or dot, a device like `nul.txt`.
_NO_WINDOWS_NAME = re.compile(
    r'[\0-\x1f<>:"\\|?*]|[ .]/|(^|/)(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *([./]|$)', re.I
)
# The size in bytes above which `start_writing` acts.
_WORTH_AN_EARLY_WRITE = 1 << 18


def is_file_name(path: str) -> bool:
    """Whether a path with slashes is valid on this system, not hidden, and stays in its folder."""
    return not (_NO_NAME.search(path) or (WINDOWS and _NO_WINDOWS_NAME.search(path)))


def require_file_names(paths: Iterable[str]) -> None:
    """Refuse paths that this system can't hold. A table or a zip can give any name at all."""
    seen: dict[str, str] = {}
    for path in paths:
        if not is_file_name(path):
            raise DataError(f"{path!r} can't be a file on this system; rename its class or shape")
        if not _IGNORES_CASE:
            continue
        top_folder = path.partition("/")[0]
        for name in (top_folder, path):
            other = seen.setdefault(name.lower(), name)
            if other != name:
                raise DataError(f"{other!r} and {name!r} can't both be on this system; rename one")


def status_of(item: os.DirEntry[str]) -> os.stat_result:
    """The status of a listed file. On Windows a listing has no inodes, and may have old sizes."""
    return os.stat(item.path) if WINDOWS else item.stat()


def lock(stream: BinaryIO) -> None:
    """Lock an open file until it is closed, or raise BlockingIOError."""
    if sys.platform == "win32":
        import msvcrt

        try:
            msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            raise BlockingIOError from None
    else:
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)


def start_writing(stream: BinaryIO) -> None:
    """Send a large file on its way to the disk, so that the final sync has little to wait for."""
    if stream.tell() > _WORTH_AN_EARLY_WRITE and hasattr(os, "posix_fadvise"):
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def sync(path: str | Path) -> None:
    """Make a file, or a folder's list of names, durable."""
    # Windows syncs only a file that is open for writing, and no folder.
    if WINDOWS and os.path.isdir(path):
        return
    descriptor = os.open(path, os.O_RDWR if WINDOWS else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems can't sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def sync_all(folder: Path, names: list[str]) -> None:
    """Make files durable. For many, one call for their whole file system is far quicker."""
    if sys.platform != "linux" or len(names) < 100:
        for name in names:
            sync(folder / name)
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)
