"""A real scheduler and real workers, on 127.0.0.1."""

import contextlib
import json
import pickle
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import pytest
from helpers import ROOT, contents, make_source, run, write
from surveys import write_tiles

from modelnet_tool import JobError, pack
from modelnet_tool.execution import cluster as cluster_module

Client = pytest.importorskip("distributed").Client
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self):
        self.processes = []
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "at.json")
        while not (Path("at.json").exists() and Path("at.json").read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(Path("at.json").read_text())["address"]

    def _start(self, *args, cwd=None):
        command = [sys.executable, "-m", "dask", *args, *LOCAL]
        self.processes.append(subprocess.Popen(command, cwd=cwd, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def add_workers(self, count, cwd=None):
        flags = ["--no-nanny", "--nthreads", "1"]
        workers = [self._start("worker", self.address, *flags, cwd=cwd) for _ in range(count)]
        with Client(self.address) as client:
            client.wait_for_workers(count, timeout=60)
        return workers


@pytest.fixture
def cluster():
    cluster = Cluster()
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def test_output_equals_local_output_even_if_a_worker_is_lost(cluster):
    source, workers = make_source("set", "ab", 100, 10), cluster.add_workers(2)
    run("sample", source, "tree", "--points", 16, "--scheduler", cluster.address)
    run("sample", source, "local tree", "--points", 16)
    assert contents("tree") == contents("local tree")

    with pytest.raises(JobError, match="can't see the source"):
        cluster_module.Cluster(cluster.address, str(Path("elsewhere").absolute()))

    pack(source, "local")
    pack(
        source,
        "out",
        scheduler=cluster.address,
        progress=lambda done, _: done == 2 and workers[0].kill(),
    )
    assert contents("out", "ply*") == contents("local", "ply*")

    with pytest.raises(JobError, match="run the same command again"):
        pack(
            source, "lost", scheduler=cluster.address, progress=lambda *_: cluster.scheduler.kill()
        )


def test_scenes_come_out_as_they_do_locally(cluster):
    write_tiles()
    cluster.add_workers(1)
    for layout in ("pointcept", "blocks"):
        options = {"layout": layout, "block": 2, "colors": True}
        pack("tiles", layout, scheduler=cluster.address, **options)
        pack("tiles", f"local {layout}", workers=1, **options)
        assert contents(layout) == contents(f"local {layout}")


def test_a_functions_own_exception_comes_back_as_itself(cluster):
    class Unreadable(Exception):
        def __init__(self, path, *, cause):
            super().__init__(f"{path}: {cause}")
            self.lock = threading.Lock()

    def read_teeth(path):
        raise Unreadable(path, cause="no teeth")

    class Sent:
        """Arrives as `read_teeth`, which plain pickle can't send."""

        def __reduce__(self):
            return pickle.loads, (pytest.importorskip("cloudpickle").dumps(read_teeth),)

    cluster.add_workers(1)
    with contextlib.closing(cluster_module.Cluster(cluster.address, None)) as workers:
        with pytest.raises(Unreadable, match=r"^jaw: no teeth") as raised:
            list(workers.map(Sent(), ["jaw"], [1]))
        assert "in read_teeth" in "".join(traceback.format_exception(raised.value))
        with pytest.raises(FileNotFoundError):
            list(workers.map(open, ["absent"], [1]))
        assert list(workers.map(abs, [-1, -2], [1, 1])) == [1, 2]


def test_a_worker_with_another_version_is_named(cluster, source):
    shutil.copytree(
        ROOT / "modelnet_tool", "other/modelnet_tool", ignore=shutil.ignore_patterns("__pycache__")
    )
    write("other/modelnet_tool/version.py", 'VERSION = "9.9"\nRECIPE_VERSION = FORMAT_VERSION = 1')
    cluster.add_workers(1, cwd="other")
    assert (
        "version 9.9" in run("pack", source, "out", "--scheduler", cluster.address, status=1).stderr
    )


def test_an_unreachable_scheduler_is_named(source, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "can't reach" in run("pack", source, "out", "--scheduler", address, status=1).stderr
