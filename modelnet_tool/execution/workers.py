"""One ordered map, over this process, local workers or a Dask cluster."""

import gc
import multiprocessing
import multiprocessing.connection
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from concurrent.futures import ThreadPoolExecutor as Threads
from typing import Any, TypeVar

import numpy as np

from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.kernels.compiled import is_cache_empty
from modelnet_tool.storage.system import CAN_FORK

Item = TypeVar("Item")
Result = TypeVar("Result")

# Called with the number of shapes done and the number to do.
Progress = Callable[[int, int], None]

# A batch is about this many bytes of input: some 50 ms of work.
_BATCH_WEIGHT = 24 << 20
_BATCHES_PER_WORKER = 5


class Workers:
    """Does the work in this process. Subclasses hand it to an executor."""

    count = 1
    # Whether the workers see this machine's files.
    local = True

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        weights: Sequence[int],
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """The results in the items' order. A weight is an item's cost, in bytes of input."""
        for done, result in enumerate(self._results(function, iter(items), weights), 1):
            if progress:
                progress(done, len(weights))
            yield result

    def _results(
        self, function: Any, items: Iterator[Any], weights: Sequence[int]
    ) -> Iterator[Any]:
        return (_call(function, item) for item in items)

    def close(self) -> None:
        """Stop all work."""


class ExecutorWorkers(Workers):
    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self.count = executor, count

    def _results(
        self, function: Any, items: Iterator[Any], weights: Sequence[int]
    ) -> Iterator[Any]:
        flying: deque[Future[list[Any]]] = deque()
        batch, load, left = [], 0, sum(weights)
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

    def submit(self, function: Any, batch: list[Any]) -> Future[list[Any]]:
        return self.executor.submit(run_batch, function, batch)

    def result(self, future: Future[list[Any]]) -> list[Any]:
        return future.result()

    def close(self) -> None:
        self.executor.shutdown(cancel_futures=True)


def local_workers(count: int | None) -> Workers:
    """Start them before listing a source, so that no worker holds a copy of the list."""
    # glibc reuses blocks up to the largest yet freed. Others cost page faults: 2% of a pack's time.
    np.empty(30 << 20, np.uint8)
    count = count or usable_cores()
    if count == 1:
        return Workers()
    # Forking needs no `if __name__` guard in the caller's script, but is safe only on Linux and
    # with no other thread. Threads serve elsewhere: the kernels release the interpreter lock.
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    if CAN_FORK and alone:
        from modelnet_tool.execution.processes import ForkedPool

        return ExecutorWorkers(ForkedPool(count), count)
    return ExecutorWorkers(Threads(count), count)


def run_batch(function: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    return [_call(function, item) for item in batch]


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    try:
        return function(item)
    finally:
        # The collector counts objects and not bytes, and a library's cycle can hold a whole mesh.
        gc.collect(1)
