"""Forked workers, each with pipes of its own, so that one that is killed is noticed at once."""

import contextlib
import fcntl
import logging
import multiprocessing
import os
import pickle
import queue
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from modelnet_tool.errors import JobError
from modelnet_tool.execution.remote import answer, result_of
from modelnet_tool.messages import Flag

_KILLED = (
    "a worker was killed, most likely for lack of memory; run the same command again with more "
    "memory or fewer " + Flag("workers")
)
_PIPE_BYTES = 1 << 20
_LENGTH_BYTES = 8


class ForkedPool(ThreadPoolExecutor):
    """An executor whose calls run in forked processes.

    Two threads feed each process, so that its next call is waiting when it finishes one.
    """

    def __init__(self, count: int) -> None:
        super().__init__(2 * count)
        # Nothing is ever sent through this pipe. The workers leave when it closes, however we end.
        self._lifeline = _Pipe()
        self._workers = [_Worker(index, self._lifeline) for index in range(count)]
        self._lifeline.reader.close()
        self._free: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in 2 * self._workers:
            self._free.put(worker)

    def submit(self, *call: Any) -> Future[Any]:  # type: ignore[override]
        """Start `function(*arguments)`, given as `function, *arguments`."""
        return super().submit(self._run, call)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kill the workers, whatever they are doing."""
        self._lifeline.writer.close()
        for worker in self._workers:
            worker.process.kill()
            worker.process.join()
        super().shutdown(wait, cancel_futures=cancel_futures)
        for worker in self._workers:
            worker.close_pipes()

    def _run(self, call: tuple[Any, ...]) -> Any:
        pickled = pickle.dumps(call)
        worker = self._free.get()
        try:
            reply = worker.exchange(pickled)
        finally:
            self._free.put(worker)
        return result_of(reply)


class _Pipe:
    """Carries messages of bytes one way. `multiprocessing.Pipe` would copy each twice more."""

    def __init__(self) -> None:
        read_end, write_end = os.pipe()
        self.reader = os.fdopen(read_end, "rb")
        self.writer = os.fdopen(write_end, "wb")

    def widen(self) -> None:
        """Let a large message through in few steps, if the system allows it."""
        with contextlib.suppress(OSError):
            fcntl.fcntl(self.writer, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def send(self, message: bytes) -> None:
        self.writer.write(len(message).to_bytes(_LENGTH_BYTES))
        self.writer.write(message)
        self.writer.flush()

    def receive(self) -> bytes:
        return self._read(int.from_bytes(self._read(_LENGTH_BYTES)))

    def _read(self, count: int) -> bytes:
        data = self.reader.read(count)
        if len(data) < count:
            raise EOFError
        return data


class _Worker:
    """A process, with a pipe for its calls and one for its replies."""

    def __init__(self, index: int, lifeline: _Pipe) -> None:
        self._calls = _Pipe()
        self._replies = _Pipe()
        self._replies.widen()
        context = multiprocessing.get_context("fork")
        self.process = context.Process(
            target=_serve, args=(index, lifeline, self._calls, self._replies)
        )
        self.process.start()
        self._calls.reader.close()
        self._replies.writer.close()
        self._sending = threading.Lock()
        self._receiving = threading.Lock()

    def exchange(self, call: bytes) -> bytes:
        """Send a call, and wait for its reply. Two threads may do so at once."""
        try:
            with self._sending:
                self._calls.send(call)
                # Taken before the next call can be sent, so that each thread gets its own reply.
                self._receiving.acquire()
            try:
                return self._replies.receive()
            finally:
                self._receiving.release()
        except EOFError, BrokenPipeError:
            raise JobError(_KILLED) from None

    def close_pipes(self) -> None:
        self._replies.reader.close()
        # Closing tries again to send a call that the process did not live to take.
        with contextlib.suppress(BrokenPipeError):
            self._calls.writer.close()


def _serve(index: int, lifeline: _Pipe, calls: _Pipe, replies: _Pipe) -> None:
    """The life of a worker: answer calls until it is killed, or its parent is gone."""

    def leave_with_parent() -> None:
        lifeline.reader.read(1)
        os._exit(1)

    lifeline.writer.close()
    # Ctrl-C reaches every process of a job, and only the parent is to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    if index > 0:
        # One worker is enough to say that kernels are being compiled.
        logging.disable(logging.INFO)
    while True:
        replies.send(answer(calls.receive()))
