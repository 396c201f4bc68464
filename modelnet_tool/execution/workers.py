"""One ordered map, over this process, local workers or a Dask cluster."""

import gc
import itertools
import multiprocessing
import operator
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.storage.system import CAN_FORK

# Called with the number of shapes done and the number to do.
Progress = Callable[[int, int], None]
# A step of a job, tried on a tiny input so that its kernels get compiled.
Rehearsal = Callable[[], object]

# A batch is about this many bytes of input: some 50 ms of work.
_BATCH_WEIGHT = 24 << 20
# How many batches are started ahead, for each worker.
_BATCHES_PER_WORKER = 5


class Workers:
    """Does the work in this process, as its results are asked for. Subclasses hand it out.

    count: how many items can be worked on at once.
    local: whether the workers see this machine's files.
    """

    count = 1
    local = True

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        weights: Sequence[int],
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """The function's result for each item, in the items' order.

        A weight is an item's cost, in bytes of input. Workers start on the first items at once, and
        stay a bounded number ahead. An exception of the function is raised here, as itself.
        """
        results = self._results(function, items, weights)
        if progress is None:
            return results
        return _with_progress(results, len(weights), progress)

    def rehearse(self, rehearsals: Sequence[Rehearsal]) -> None:
        """Have spare workers compile the kernels of a job's later steps, where that is possible.

        Kernels are compiled as they are reached, so on a first run all workers would wait for the
        same one. Call this before `map`, with the slowest to compile first. It changes no result.
        """

    def close(self) -> None:
        """Stop all work."""

    def _results[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], weights: Sequence[int]
    ) -> Iterator[Result]:
        return (_call(function, item) for item in items)


class ExecutorWorkers(Workers):
    """Hands the work to an executor, in batches."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor = executor
        self.count = count

    def submit[Item, Result](
        self, function: Callable[[Item], Result], batch: list[Item]
    ) -> Future[Any]:
        """Start a batch."""
        return self.executor.submit(run_batch, function, batch)

    def result(self, future: Future[Any]) -> list[Any]:
        """Wait for the results of a batch."""
        return future.result()

    def close(self) -> None:
        self.executor.shutdown(cancel_futures=True)

    def _results[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], weights: Sequence[int]
    ) -> Iterator[Result]:
        batches = self._batches(items, weights)
        started: deque[Future[Any]] = deque()

        def start_more() -> None:
            # A cluster's size can change, so this is worked out each time.
            room = max(_BATCHES_PER_WORKER * self.count - len(started), 0)
            for batch in itertools.islice(batches, room):
                started.append(self.submit(function, batch))

        def in_order() -> Iterator[Result]:
            while started:
                oldest = started.popleft()
                start_more()
                yield from self.result(oldest)

        start_more()
        return in_order()

    def _batches[Item](self, items: Iterable[Item], weights: Sequence[int]) -> Iterator[list[Item]]:
        """The items in batches, which shrink toward the end so that the workers finish together."""
        batch = []
        batch_weight = 0
        weight_left = sum(weights)
        for item, weight in zip(items, weights, strict=True):
            batch.append(item)
            batch_weight += weight
            weight_left -= weight
            if batch_weight >= min(_BATCH_WEIGHT, weight_left // (4 * self.count)):
                yield batch
                batch = []
                batch_weight = 0


class _ForkedWorkers(ExecutorWorkers):
    """Processes on this machine, which share its cache of kernels."""

    def rehearse(self, rehearsals: Sequence[Rehearsal]) -> None:
        # One worker is left free for the first batch. Nothing waits for these: what fails in a
        # rehearsal fails again in the job itself.
        spare_workers = min(self.count - 1, len(rehearsals))
        for first in range(spare_workers):
            self.submit(operator.call, list(rehearsals[first::spare_workers]))


def local_workers(count: int | None) -> Workers:
    """`count` workers on this machine, or by default one for each usable core.

    Start them before listing a source, so that no worker holds a copy of the list.
    """
    # Allocate and free a large block, since glibc reuses blocks only up to the largest yet freed.
    # Larger ones cost page faults: 2% of a pack's time.
    np.empty(30 << 20, np.uint8)
    count = count or usable_cores()
    if count == 1:
        return Workers()
    # Forking needs no `if __name__` guard in the caller's script, but is safe only on Linux and
    # with no other thread. Threads serve elsewhere: the kernels release the interpreter lock.
    is_only_thread = threading.active_count() == 1
    may_have_children = not multiprocessing.current_process().daemon
    if CAN_FORK and is_only_thread and may_have_children:
        from modelnet_tool.execution.processes import ForkedPool

        return _ForkedWorkers(ForkedPool(count), count)
    return ExecutorWorkers(ThreadPoolExecutor(count), count)


def run_batch[Item, Result](function: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    """What a worker does with a batch."""
    return [_call(function, item) for item in batch]


def _call[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    try:
        return function(item)
    finally:
        # Python's collector goes by numbers of objects, not bytes, and a reference cycle in a
        # library can hold a whole mesh.
        gc.collect(1)


def _with_progress[Result](
    results: Iterator[Result], total: int, progress: Progress
) -> Iterator[Result]:
    for done, result in enumerate(results, 1):
        progress(done, total)
        yield result
