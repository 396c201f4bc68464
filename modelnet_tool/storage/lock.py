"""Let one run at a time write to a folder, and leave nothing behind that could stop the next."""

import contextlib
import errno
import itertools
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from modelnet_tool.storage.system import lock

# The errors of a file system that has no locks.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)
# How often a live run rewrites its lease, and how many missed rewrites show that it is dead.
_BEAT_SECONDS = 0.5
_SILENT_BEATS = 10


class Taken(Exception):
    """Another run has the lock."""


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock on this file, or raise Taken.

    The file is removed while it is still locked, except on Windows, which removes no open file.
    """
    with open(path, "ab", 0) as stream, contextlib.ExitStack() as stack:
        try:
            lock(stream)
            # A run that has just finished may have removed the file that was opened.
            if not os.path.samestat(os.fstat(stream.fileno()), os.stat(path)):
                raise Taken
        except BlockingIOError, FileNotFoundError:
            raise Taken from None
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            stack.enter_context(_leased(path.with_name("lease")))
        try:
            yield
        finally:
            with contextlib.suppress(PermissionError):
                path.unlink(missing_ok=True)


@contextlib.contextmanager
def _leased(path: Path) -> Iterator[None]:
    """Stand in for a lock where the file system has none, as on some Lustre and NFS mounts.

    A live run keeps rewriting the file. One that stays the same for some seconds is a dead run's.
    """
    with contextlib.suppress(FileNotFoundError):
        seen = path.read_bytes()
        for _ in range(_SILENT_BEATS):
            time.sleep(_BEAT_SECONDS)
            if path.read_bytes() != seen:
                raise Taken
        path.unlink()
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise Taken from None

    def beat() -> None:
        for count in itertools.count():
            with contextlib.suppress(OSError), path.open("r+b") as stream:
                stream.write(b"%d %d" % (os.getpid(), count))
            if done.wait(_BEAT_SECONDS):
                return

    done = threading.Event()
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
        path.unlink(missing_ok=True)
