"""The ordered map over forked workers: order, early starts, exceptions and rehearsals."""

import contextlib
import errno
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from modelnet_tool import DataError, JobError
from modelnet_tool.execution.workers import ExecutorWorkers, local_workers

forks = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


@pytest.fixture
def workers(monkeypatch):
    # Earlier tests may have left idle threads, beside which workers would not be forked.
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    with contextlib.closing(local_workers(2)) as started:
        yield started


class WordedError(Exception):
    """Unpickling would word its message twice."""

    def __init__(self, name):
        super().__init__(f"can't read {name}")


class TwoPartError(Exception):
    """It can be pickled, but not loaded."""

    def __init__(self, name, line):
        super().__init__(f"{name}:{line}")
        self.line = line


def local_class():
    class LocalError(KeyError):
        pass

    return LocalError


def holding_a_lock():
    error = ValueError("busy")
    error.lock = threading.Lock()
    return error


LOCAL_CLASS = local_class()
ERRORS = {
    "plain": lambda: ZeroDivisionError("by nothing"),
    "of the system": lambda: OSError(errno.ENOSPC, "full", "jaw.ply"),
    "ours": lambda: DataError("bad face", 7, "jaw.ply"),
    "worded": lambda: WordedError("jaw"),
    "two parts": lambda: TwoPartError("jaw", 7),
    "local": lambda: LOCAL_CLASS("jaw"),
    "holding a lock": holding_a_lock,
    "an exit": lambda: SystemExit(3),
}


def fail_with(name):
    raise ERRORS[name]()


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def note_process(path):
    Path(path).write_text(str(os.getpid()))


def test_results_of_any_size_come_in_order(workers):
    sizes = [0, 3_000_000, *range(200), 70_000]
    counts = []
    results = workers.map(bytes, sizes, [1 << 22] * len(sizes), lambda *given: counts.append(given))
    assert [len(result) for result in results] == sizes
    assert counts == [(done + 1, len(sizes)) for done in range(len(sizes))]


def test_work_starts_at_the_call_and_stays_a_bounded_way_ahead():
    done = []
    with ThreadPoolExecutor(2) as threads:
        ExecutorWorkers(threads, 2).map(done.append, range(1000), [1 << 30] * 1000)
    assert 2 <= len(done) <= 20


@pytest.mark.parametrize("name", ERRORS)
def test_an_exception_reaches_the_caller_as_itself_with_its_traceback(workers, name):
    expected = ERRORS[name]()
    with pytest.raises(type(expected)) as raised:
        list(workers.map(fail_with, [name], [1]))
    assert type(raised.value) is type(expected) and str(raised.value) == str(expected)
    assert getattr(raised.value, "line", None) == getattr(expected, "line", None)
    assert "in fail_with" in "".join(traceback.format_exception(raised.value))
    assert list(workers.map(abs, [-1, -2], [1, 1])) == [1, 2]


@forks
def test_a_killed_worker_stops_the_map(workers):
    with pytest.raises(JobError, match="a worker was killed"):
        list(workers.map(die, range(20), [1] * 20))


@forks
def test_with_two_workers_all_rehearsals_go_to_one(workers):
    for name in ("first", "second"):
        os.mkfifo(name)
    workers.rehearse([partial(note_process, "first"), partial(note_process, "second")])
    assert Path("first").read_text() == Path("second").read_text() != str(os.getpid())
