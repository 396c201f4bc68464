"""Small file operations that must be durable or uninterrupted."""

import contextlib
import ctypes
import errno
import hashlib
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from modelnet_tool.errors import DataError, JobError


def sha256_of(path: str | Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sha256_of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def require_file_names(paths: Iterable[str]) -> None:
    """Refuse names, as a table or a zip may give them, that would be hidden or lead elsewhere."""
    for path in paths:
        if "/." in f"/{path}" or "//" in f"/{path}/" or "\0" in path:
            raise DataError(f"{path!r} can't be a file of the output; rename its class or shape")


def write_synced(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as stream:
        stream.writelines(pieces)
        stream.flush()
        os.fsync(stream.fileno())


def sync(path: str | Path) -> None:
    """Make a file, or a folder's list of names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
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


@contextlib.contextmanager
def signals_held() -> Iterator[None]:
    """Put off SIGINT and SIGTERM until the block ends."""
    held: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {n: signal.signal(n, lambda number, _: held.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if held:
            signal.raise_signal(held[0])


@contextlib.contextmanager
def writing_to(out: Path) -> Iterator[None]:
    """Report a full disk, or any other refusal, as a failed job."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "free some disk space" if full else "check the folder and its permissions"
        raise JobError(
            f"{out}: can't write the output ({error.strerror or error}); {advice}, "
            "and run the same command again"
        ) from None
