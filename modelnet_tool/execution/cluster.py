"""Run the ordered map on a Dask cluster whose workers share the source's file system."""

import logging
import pickle
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import Any

from modelnet_tool.errors import JobError, optional_import
from modelnet_tool.execution.remote import result_of
from modelnet_tool.execution.workers import ExecutorWorkers, run_batch
from modelnet_tool.messages import Flag
from modelnet_tool.version import RECIPE_VERSION, VERSION

_CONNECT_SECONDS = 8
_POLL_SECONDS = 2
_AGAIN = "run the same command again to go on from the finished work"
_log = logging.getLogger(__name__)


class Cluster(ExecutorWorkers):
    """The workers of the Dask scheduler at `address`.

    source: a path that each of them must be able to see, or None if the shapes come from Python.
    """

    local = False

    def __init__(self, address: str, source: str | None) -> None:
        distributed = optional_import("distributed", "distributed", Flag("scheduler"))
        self._address = address
        self._task = _make_task(VERSION, RECIPE_VERSION, source)
        self._had_workers = True
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            message = f"{address}: can't reach a Dask scheduler there ({error}); check the address"
            raise JobError(message) from None
        super().__init__(self._client.get_executor(pure=False), 1)
        try:
            self._poll()
            self._require_fit_workers()
        except JobError:
            self.close()
            raise

    def submit(self, function: Callable[[Any], Any], batch: list[Any]) -> Future[Any]:
        # We pickle the call ourselves, so Dask sees only bytes. Then the scheduler doesn't need
        # this package, and a worker that lacks it can say so.
        call = pickle.dumps((run_batch, function, batch))
        self._poll_if_due()
        return self.executor.submit(self._task, call)

    def result(self, future: Future[Any]) -> list[Any]:
        while not wait([future], timeout=0.25).done:
            self._poll_if_due()
        # The job's own exceptions come inside the reply, so any that is raised here is Dask's.
        try:
            reply = future.result()
        except MemoryError:
            raise
        except (Exception, CancelledError) as error:
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise JobError(f"{self._address}: the cluster failed ({cause}); {_AGAIN}") from None
        self._raise_if_refusal(reply)
        return result_of(reply)

    def close(self) -> None:
        self._client.close(timeout=2)

    def _poll_if_due(self) -> None:
        if time.monotonic() - self._polled_at >= _POLL_SECONDS:
            self._poll()

    def _poll(self) -> None:
        """Notice a lost scheduler, and follow the cluster's size."""
        self._polled_at = time.monotonic()
        if self._client.status != "running":
            raise self._lost()
        try:
            threads = sum(self._client.nthreads().values())
        except OSError:
            raise self._lost() from None
        if not threads and self._had_workers:
            _log.warning("%s has no workers; waiting for one.", self._address)
        self._had_workers = threads > 0
        self.count = max(threads, 1)

    def _require_fit_workers(self) -> None:
        """Refuse the cluster at once if a worker that it has now can't do the job."""
        try:
            replies = self._client.run(self._task, None, on_error="ignore")
        except OSError:
            raise self._lost() from None
        for reply in replies.values():
            self._raise_if_refusal(reply)

    def _raise_if_refusal(self, reply: object) -> None:
        """A reply that is text, and not bytes, says why a worker can't do the job."""
        if isinstance(reply, str):
            raise JobError(f"{self._address}: {reply}")

    def _lost(self) -> JobError:
        return JobError(f"{self._address}: the Dask scheduler was lost; {_AGAIN}")


def _make_task(version: str, recipe: int, source: str | None) -> Callable[[bytes | None], object]:
    """The function that Dask runs. A nested one travels as code, so it needs nothing installed."""

    def modelnet_tool_task(call: bytes | None) -> str | bytes | None:
        """Text that says why this worker is unfit; or else the reply to the call, if any."""
        import importlib
        import os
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
        if source is not None and not os.path.exists(source):
            return f"{worker} can't see the source {source}; put it on a shared file system"
        if call is None:
            return None
        return importlib.import_module("modelnet_tool.execution.remote").answer(call)

    return modelnet_tool_task
