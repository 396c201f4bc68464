"""Keep compiled kernels on disk, and let processes share the work of compiling them.

The cache only saves time. Where it can't be read, written or locked, kernels are compiled anew.
"""

import contextlib
import logging
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

# These folders have no kernels, and no module with a kernel imports them. So an edit in one of them
# recompiles nothing.
LAYERS_WITHOUT_KERNELS = ("layouts", "inspection", "jobs", "api", "cli")
# A process that holds a lock for longer than this has most likely been suspended.
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.01


class KernelCache(NullCache):
    """The cache of one kernel, for numba's dispatcher. No file is touched before the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @contextlib.contextmanager
    def turn_to_compile(self, signature: Any, codegen: Any) -> Iterator[None]:
        """Hold the kernel's lock file while compiling, unless the kernel is cached already.

        So one process compiles it, and those that waited for the lock then find it in the cache.
        """
        with contextlib.ExitStack() as held:
            entry = self._entry(signature, codegen)
            if entry is None:
                _announce("on every run, until NUMBA_CACHE_DIR names a folder that can be written")
            elif not os.path.exists(f"{entry.path}.nbi"):  # numba's index of a cached function
                _announce("once for each feature that is used")
                with contextlib.suppress(OSError):
                    _wait_for_lock(held.enter_context(open(f"{entry.path}.lock", "ab")))
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        entry = self._entry(signature, context.codegen())
        if entry is None:
            return None
        try:
            return entry.load_overload(signature, context)
        except OSError:
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        entry = self._entry(signature, result.codegen)
        if entry is not None:
            with contextlib.suppress(OSError):
                entry.save_overload(signature, result)

    def _entry(self, signature: Any, codegen: Any) -> _Entry | None:
        """The kernel's files, or None if no folder can be written (numba's RuntimeError)."""
        try:
            return _Entry(self._function, signature, codegen)
        except RuntimeError, OSError:
            return None


class _Entry(FunctionCache):
    """The files of one kernel, for one signature, one kind of CPU and one state of the source.

    All three are in the files' names, so runs that share the folder can't spoil each other's files.
    """

    def __init__(self, function: Callable[..., Any], signature: Any, codegen: Any) -> None:
        super().__init__(function)
        variant = zlib.crc32(repr((signature, codegen.magic_tuple())).encode())
        name = f"{self._impl.filename_base}.{_source_digest():08x}.{variant:08x}"
        self.path = os.path.join(_folder(), name)
        self._cache_file = IndexDataCacheFile(_folder(), name, None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, which takes longer than a small job.
        return self._load_overload(signature, context)


def _wait_for_lock(stream: BinaryIO) -> None:
    """Lock an open file until it is closed, unless another process keeps it for too long."""
    if sys.platform == "win32":
        # Workers are threads there, and numba lets only one thread compile at a time.
        return
    import fcntl

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(_POLL_SECONDS)


@cache
def _folder() -> str:
    """One folder for the kernels of all modules: the one that numba would use for this module."""
    return FunctionCache(_wait_for_lock).cache_path


@cache
def _source_digest() -> int:
    """A checksum of all source that a kernel can depend on.

    numba looks only at a kernel's own file, and would miss an edit to a helper or a constant.
    """
    package = Path(__file__).parent.parent
    files = []
    for layer in package.iterdir():
        if layer.stem in LAYERS_WITHOUT_KERNELS or layer.name == "__pycache__":
            continue
        if layer.suffix == ".py":
            files.append(layer)
        else:
            files += layer.rglob("*.py")
    source = b"".join(file.read_bytes() for file in sorted(files))
    return zlib.crc32(source, bool(numba.config.BOUNDSCHECK))


@cache
def _announce(when: str) -> None:
    """Tell the user why there is a pause. `@cache` keeps a process from saying it twice."""
    logging.getLogger(__name__).info("Compiling for this CPU: a few seconds, %s.", when)
