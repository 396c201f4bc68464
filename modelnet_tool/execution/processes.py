"""Forked workers, each with pipes of its own, so that one that is killed is noticed at once."""

import contextlib
import fcntl
import logging
import multiprocessing
import os
import queue
import signal
import threading
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from modelnet_tool.errors import JobError

_KILLED = (
    "a worker was killed, most likely for lack of memory; run the same command again with more "
    "memory or fewer --workers"
)


class ForkedPool(ThreadPoolExecutor):
    """Two threads feed each worker, so that its next call is waiting when it finishes one."""

    def __init__(self, count: int) -> None:
        super().__init__(2 * count)
        watched, self._lifeline = os.pipe()
        self._workers = [_Worker(index, watched, self._lifeline) for index in range(count)]
        os.close(watched)
        self._free: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in 2 * self._workers:
            self._free.put(worker)

    def submit(self, *call: Any) -> Future[Any]:  # type: ignore[override]
        return super().submit(self._run, call)

    def _run(self, call: tuple[Any, ...]) -> Any:
        worker = self._free.get()
        try:
            return worker.run(call)
        finally:
            self._free.put(worker)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        os.close(self._lifeline)
        for worker in self._workers:
            worker.process.kill()
            worker.process.join()
        super().shutdown(wait, cancel_futures=cancel_futures)


class _Worker:
    def __init__(self, index: int, watched: int, lifeline: int) -> None:
        context = multiprocessing.get_context("fork")
        (calls, self._calls), (self._results, results) = context.Pipe(False), context.Pipe(False)
        with contextlib.suppress(OSError):
            fcntl.fcntl(results.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)
        self.process = context.Process(
            target=_serve, args=(index, watched, lifeline, calls, results)
        )
        self.process.start()
        calls.close()
        results.close()
        self._sending, self._receiving = threading.Lock(), threading.Lock()

    def run(self, call: tuple[Any, ...]) -> Any:
        try:
            with contextlib.ExitStack() as turn:
                with self._sending:
                    self._calls.send(call)
                    turn.enter_context(self._receiving)
                result = self._results.recv()
        except (EOFError, OSError):
            raise JobError(_KILLED) from None
        if isinstance(result, BaseException):
            raise result
        return result


def _serve(index: int, watched: int, lifeline: int, calls: Connection, results: Connection) -> None:
    def leave_with_parent() -> None:
        os.read(watched, 1)
        os._exit(1)

    os.close(lifeline)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    if index:
        # One worker is enough to say that kernels are being compiled.
        logging.disable(logging.INFO)
    while True:
        function, *arguments = calls.recv()
        try:
            results.send(function(*arguments))
        except Exception as error:
            error.add_note(traceback.format_exc())
            results.send(error)
