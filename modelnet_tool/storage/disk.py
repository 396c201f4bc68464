"""Small file operations that must be durable or uninterrupted."""

import contextlib
import errno
import hashlib
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from modelnet_tool.errors import JobError


def sha256_of(path: str | Path) -> str:
    """The checksum of a file, in hexadecimal."""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sha256_of_bytes(data: bytes) -> str:
    """The checksum of these bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def write_synced(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a file, and wait until it is on the disk."""
    with path.open("wb") as stream:
        stream.writelines(pieces)
        stream.flush()
        os.fsync(stream.fileno())


def replace_file(path: Path, content: bytes) -> None:
    """Write a file by way of a draft beside it, so that a failed write leaves the old one."""
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{os.urandom(8).hex()}.draft")
        try:
            write_synced(draft, [content])
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def signals_held() -> Iterator[None]:
    """Put off SIGINT and SIGTERM until the block ends."""
    held: list[int] = []
    old_handlers = {}
    # Only the main thread gets signals, and only it may set their handlers.
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            old_handlers[number] = signal.signal(number, lambda caught, _: held.append(caught))
    try:
        yield
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if held:
            signal.raise_signal(held[0])


@contextlib.contextmanager
def writing_to(out: Path) -> Iterator[None]:
    """Report a full disk, or any other failure to write `out`, as a failed job."""
    try:
        yield
    except OSError as error:
        if not _may_concern(error, out):
            raise
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "free some disk space" if is_full else "check the folder and its permissions"
        raise JobError(
            f"{out}: can't write the output ({error.strerror or error}); {advice}, "
            "and run the same command again"
        ) from None


def _may_concern(error: OSError, out: Path) -> bool:
    """False for an error about files other than `out`, such as one a user's function reads."""
    if not isinstance(error.filename, str | os.PathLike):
        return error.errno is not None
    failed, out = Path(os.path.abspath(error.filename)), Path(os.path.abspath(out))
    is_draft = failed.parent == out.parent and failed.suffix == ".draft"
    return is_draft or failed.is_relative_to(out) or out.is_relative_to(failed)
