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
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sha256_of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_synced(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as stream:
        stream.writelines(pieces)
        stream.flush()
        os.fsync(stream.fileno())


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
