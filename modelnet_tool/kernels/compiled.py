"""How hot loops are compiled and cached.

Kernels never allocate: their Python callers pass in every array. That lets them run without
numba's reference counting, which makes them quicker to compile, to load and to run. `fastmath`
stays off, so that they give the same bits on every CPU.
"""

import contextlib
import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. numba tests a signed index for being negative, and an unsigned one it doesn't.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], Any] = np.uint64

# Private to numba, like its cache classes: without them a small job takes half as long again.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _LazyCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function into each kernel that calls it. It is not for Python to call."""
    # Unlike `njit`, this doesn't compile it again for each constant that it is called with.
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def is_cache_empty() -> bool:
    """Whether there is a cache folder that no kernel of this source has reached yet."""
    try:
        return not any(Path(_folder()).glob(f"*.{_digest():08x}.*"))
    except RuntimeError:
        return False


class _Cache(FunctionCache):
    """numba's disk cache, made to notice an edit to a helper in another file."""

    def __init__(self, function: Callable[..., Any], signature: Any, codegen: Any) -> None:
        super().__init__(function)
        # With a file of its own for each signature and CPU, runs that share the folder can't race.
        variant = zlib.crc32(repr((signature, codegen.magic_tuple())).encode())
        name = f"{self._impl.filename_base}.{_digest():08x}.{variant:08x}"
        self._cache_file = IndexDataCacheFile(_folder(), name, None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, which takes longer than a small job.
        return self._load_overload(signature, context)


class _LazyCache(NullCache):
    """Finds the cache folder on first use, and does without one that can't be written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = _Cache(self._function, signature, context.codegen()).load_overload(
                signature, context
            )
        except (RuntimeError, OSError):
            _announce("on every run, until NUMBA_CACHE_DIR names a folder that can be written")
            return None
        if not found:
            _announce("once for each feature that is used")
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(RuntimeError, OSError):
            _Cache(self._function, signature, result.codegen).save_overload(signature, result)


@cache
def _folder() -> str:
    """One folder for the kernels of all modules. RuntimeError if none can be written."""
    return FunctionCache(kernel).cache_path


@cache
def _digest() -> int:
    package = Path(__file__).parent.parent
    folders = ("kernels", "geometry", "formats", "recipe")
    files = sorted(file for name in folders for file in (package / name).rglob("*.py"))
    source = b"".join(file.read_bytes() for file in files)
    return zlib.crc32(source, bool(numba.config.BOUNDSCHECK))


@cache
def _announce(when: str) -> None:
    logging.getLogger(__name__).info("Compiling for this CPU: a few seconds, %s.", when)
