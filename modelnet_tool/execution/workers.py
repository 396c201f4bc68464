"""One ordered map, over this process, local workers or a Dask cluster."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures import ThreadPoolExecutor as Threads
from typing import Any, TypeVar

import numpy as np

from modelnet_tool.errors import JobError
from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.kernels.compiled import is_cache_empty

Item = TypeVar("Item")
Result = TypeVar("Result")

# Called with the number of shapes done and the number to do.
Progress = Callable[[int, int], None]

# A batch is about this many bytes of input: some 50 ms of work.
_BATCH_WEIGHT = 24 << 20
_BATCHES_PER_WORKER = 5
_KILLED = (
    "a worker was killed, most likely for lack of memory; run the same command again with more "
    "memory or fewer --workers"
)


class Workers:
    """Does the work in this process. Subclasses hand it to an executor."""

    count = 1
    # Whether the workers see this machine's files.
    local = True

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        weights: list[int],
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """The results in the items' order. A weight is an item's cost, in bytes of input."""
        for done, result in enumerate(self._results(function, iter(items), weights), 1):
            if progress:
                progress(done, len(weights))
            yield result

    def _results(self, function: Any, items: Iterator[Any], weights: list[int]) -> Iterator[Any]:
        return (_call(function, item) for item in items)

    def close(self) -> None:
        """Stop all work."""


class ExecutorWorkers(Workers):
    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self.count = executor, count

    def _results(self, function: Any, items: Iterator[Any], weights: list[int]) -> Iterator[Any]:
        flying: deque[Future[list[Any]]] = deque()
        batch, load, left = [], 0, sum(weights)
        try:
            for index, (item, weight) in enumerate(zip(items, weights, strict=True)):
                batch.append(item)
                load, left = load + weight, left - weight
                # Batches shrink toward the end, so that the workers finish together.
                limit = min(_BATCH_WEIGHT, left // (4 * self.count))
                # After an install the first item goes alone, so that one worker compiles for all.
                alone = index == 0 and is_cache_empty()
                if alone or load >= limit:
                    flying.append(self.submit(function, batch))
                    batch, load = [], 0
                while len(flying) > (0 if alone else _BATCHES_PER_WORKER * self.count):
                    yield from self.result(flying.popleft())
            while flying:
                yield from self.result(flying.popleft())
        except BrokenExecutor:
            raise JobError(_KILLED) from None

    def submit(self, function: Any, batch: list[Any]) -> Future[list[Any]]:
        return self.executor.submit(run_batch, function, batch)

    def result(self, future: Future[list[Any]]) -> list[Any]:
        while not wait([future], timeout=0.25).done:
            self.check()
        return future.result()

    def check(self) -> None:
        """Raise if waiting for a result has become hopeless."""

    def close(self) -> None:
        self.executor.shutdown(cancel_futures=True)


class _Processes(ExecutorWorkers):
    """Forked workers that leave as soon as this process closes their lifeline, or dies."""

    def __init__(self, count: int) -> None:
        import fcntl

        watched, self._lifeline = os.pipe()
        context = multiprocessing.get_context("fork")
        pool: Any = ProcessPoolExecutor(count, context, _start_worker, (watched, self._lifeline))
        super().__init__(pool, count)
        pool.submit(int)
        os.close(watched)
        self._processes = list(pool._processes.values())
        # The executor would wait for ever on the rest of a result whose worker was killed while
        # sending it. With our end closed it sees the pipe end once the other workers are gone.
        results = pool._result_queue._writer
        with contextlib.suppress(OSError):
            fcntl.fcntl(results.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)
        results.close()

    def check(self) -> None:
        if multiprocessing.connection.wait([process.sentinel for process in self._processes], 0):
            raise JobError(_KILLED)

    def close(self) -> None:
        os.close(self._lifeline)
        for process in self._processes:
            process.kill()
        self.executor.shutdown()


def local_workers(count: int | None) -> Workers:
    """Start them before listing a source, so that no worker holds a copy of the list."""
    _keep_freed_memory()
    count = count or usable_cores()
    if count == 1:
        return Workers()
    # Forking needs no `if __name__` guard in the caller's script, but is safe only on Linux and
    # with no other thread. Threads serve elsewhere: the kernels release the interpreter lock.
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    if sys.platform == "linux" and alone:
        return _Processes(count)
    return ExecutorWorkers(Threads(count), count)


def run_batch(function: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    return [_call(function, item) for item in batch]


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    try:
        return function(item)
    finally:
        # The collector counts objects and not bytes, and a library's cycle can hold a whole mesh.
        gc.collect(1)


def _keep_freed_memory() -> None:
    """glibc reuses blocks up to the largest yet freed; larger ones cost page faults each time."""
    np.empty(30 << 20, np.uint8)


def _start_worker(watched: int, lifeline: int) -> None:
    def leave_with_parent() -> None:
        os.read(watched, 1)
        os._exit(1)

    os.close(lifeline)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=leave_with_parent, daemon=True).start()
