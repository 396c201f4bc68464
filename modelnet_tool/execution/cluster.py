"""Run the ordered map on a Dask cluster whose workers share the source's file system."""

import logging
import time
from concurrent.futures import CancelledError, Future, wait
from typing import Any

from modelnet_tool.errors import JobError, ModelNetError, optional_import
from modelnet_tool.execution.workers import ExecutorWorkers, run_batch
from modelnet_tool.version import RECIPE_VERSION, VERSION

_CONNECT_SECONDS = 8
_AGAIN = "run the same command again to go on from the finished work"
_log = logging.getLogger(__name__)


class Cluster(ExecutorWorkers):
    local = False

    def __init__(self, address: str, source: str) -> None:
        distributed = optional_import("distributed", "distributed", "--scheduler")
        self._address, self._source = address, source
        self._admit = _admission()
        self._polled, self._had_workers = 0.0, True
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            message = f"{address}: can't reach a Dask scheduler there ({error}); check the address"
            raise JobError(message) from None
        super().__init__(self._client.get_executor(pure=False), 1)
        try:
            self.check()
        except JobError:
            self.close()
            raise

    def submit(self, function: Any, batch: list[Any]) -> Future[list[Any]]:
        import pickle

        # Pickled apart, the task needs this package on neither the scheduler nor a worker that
        # is about to be refused.
        work = pickle.dumps((run_batch, function, batch))
        self.check()
        return self.executor.submit(self._admit, VERSION, RECIPE_VERSION, self._source, work)

    def result(self, future: Future[list[Any]]) -> list[Any]:
        try:
            while not wait([future], timeout=0.25).done:
                self.check()
            result: Any = future.result()
        except (ModelNetError, MemoryError):
            raise
        except (Exception, CancelledError) as error:
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise JobError(f"{self._address}: the cluster failed ({cause}); {_AGAIN}") from None
        self._refuse(result)
        return result

    def check(self) -> None:
        """Now and then: notice a lost scheduler, and follow the cluster's size."""
        if time.monotonic() - self._polled < 2:
            return
        first, self._polled = not self._polled, time.monotonic()
        try:
            if self._client.status != "running":
                raise OSError(self._client.status)
            threads = sum(self._client.nthreads().values())
            arguments = (VERSION, RECIPE_VERSION, self._source, None)
            answers = self._client.run(self._admit, *arguments, on_error="ignore") if first else {}
        except OSError:
            raise JobError(f"{self._address}: the Dask scheduler was lost; {_AGAIN}") from None
        for answer in answers.values():
            self._refuse(answer)
        if not threads and self._had_workers:
            _log.warning("%s has no workers; waiting for one.", self._address)
        self.count, self._had_workers = max(threads, 1), bool(threads)

    def _refuse(self, answer: object) -> None:
        if isinstance(answer, str):
            raise JobError(f"{self._address}: {answer}")

    def close(self) -> None:
        self._client.close(timeout=2)


def _admission() -> Any:
    """A nested function travels as code, so it runs on a worker that lacks this package."""

    def admit(version: str, recipe: int, source: str, work: bytes | None) -> Any:
        import importlib
        import os
        import pickle
        import socket

        worker = f"a worker on {socket.gethostname()}"
        try:
            theirs = importlib.import_module("modelnet_tool.version")
        except ImportError:
            return f"{worker} lacks modelnet-tool; install version {version} there"
        if (version, recipe) != (theirs.VERSION, theirs.RECIPE_VERSION):
            return (
                f"{worker} has modelnet-tool version {theirs.VERSION} (recipe "
                f"{theirs.RECIPE_VERSION}); install version {version} (recipe {recipe}) there"
            )
        if not os.path.exists(source):
            return f"{worker} can't see the source {source}; put it on a shared file system"
        if work is not None:
            function, *arguments = pickle.loads(work)
            return function(*arguments)
        return None

    return admit
