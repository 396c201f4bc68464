"""The decorators that compile hot loops with numba.

Kernels never allocate: their Python callers pass in every array. That lets them run without
numba's reference counting, which makes them quicker to compile, to load and to run. `fastmath`
stays off, so that they give the same bits on every CPU.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from modelnet_tool.kernels.cache import KernelCache
from modelnet_tool.kernels.pipeline import HelperCompiler, KernelCompiler

# Casts for kernels. An unsigned index is quicker, since numba needn't test whether it is negative.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], Any] = np.uint64

# These options and CPUDispatcher are private to numba, but without them a small job takes half as
# long again. `_nrt` is the reference counting; by numpy's error model, dividing by 0 doesn't raise.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    return cast(Function, _Kernel(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into each kernel that calls it. It is not for Python to call."""
    # Unlike `njit`, this doesn't compile it again for each constant that it is called with.
    register = register_jitable(forceinline=True, pipeline_class=HelperCompiler, **_OPTIONS)
    return cast(Function, register(function))


class _Kernel(CPUDispatcher):
    """What `numba.njit` gives, but compiled by only one of the processes that share a cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        options = {"nopython": True, "nogil": True, **_OPTIONS}
        super().__init__(function, locals={}, targetoptions=options, pipeline_class=KernelCompiler)
        self._cache = KernelCache(function)

    def compile(self, signature: Any) -> Any:
        """Load the kernel for these types of arguments from the cache, or else compile it."""
        with global_compiler_lock, _collector_paused():
            codegen = self.targetctx.codegen()
            with self._cache.turn_to_compile(signature, codegen):
                return super().compile(signature)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would keep scanning the compiler's millions of objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
