"""Threads, closed streams, odd file systems and containers."""

import errno
import gc
import os
import shutil
import subprocess
import sys
import warnings
import weakref
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import (
    TOOL,
    links,
    lump,
    make_source,
    off_text,
    posix,
    random_cloud,
    report,
    run,
    write,
)

from modelnet_tool import load_split, pack
from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.execution.workers import local_workers
from modelnet_tool.sources import store
from modelnet_tool.storage import lock, system


def test_threads_drop_no_good_file_and_leave_warnings_as_they_were():
    os.makedirs("set/a")
    for number in range(300):
        np.save(f"set/a/{number}.npy", random_cloud(9 + number))
    for number in range(20):
        write(f"set/a/m{number}.stl", trimesh.Trimesh(*lump(0)).export(file_type="stl"))

    class Litter:
        """A finalizer that runs inside Python's parser lets another thread in there."""

        def __init__(self):
            self.cycle = self

        def __del__(self):
            os.sched_yield() if hasattr(os, "sched_yield") else None
            busy and Litter()

    filters, interval, limits, busy = (
        warnings.filters[:],
        sys.getswitchinterval(),
        gc.get_threshold(),
        True,
    )
    sys.setswitchinterval(1e-6)
    gc.set_threshold(5)
    Litter()
    try:
        with ThreadPoolExecutor() as threads:
            job = threads.submit(run, "normalize", "set", "out", "--workers", 8, "--skip-bad")
            assert "Wrote 320" in job.result().stdout
    finally:
        busy = False
        sys.setswitchinterval(interval)
        gc.set_threshold(*limits)
    assert warnings.filters == filters


def test_what_one_shape_leaves_in_cycles_is_freed_before_the_next():
    def litter(_):
        mesh = trimesh.Trimesh(*lump(0))
        mesh.cycle = mesh
        return weakref.ref(mesh)

    gc.disable()
    try:
        assert not any(left() for left in local_workers(1).map(litter, range(3), [1] * 3))
    finally:
        gc.enable()


@posix
@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_not_stop_a_job(source, closed):
    command = ["sh", "-c", f'"$@" {closed}', "sh", *TOOL, "pack", source, "out", "--points", "8"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("Traceback")) == (0, 0)
    assert report("inspect", "out")["shapes"] == 18


@links
def test_links_to_themselves(source):
    os.symlink("loop", "loop")
    assert "can't write" in run("pack", source, "loop", status=1).stderr
    assert (
        "can't write" in run("sample", source / "a/train/a_0000.off", "loop/x.npz", status=1).stderr
    )
    os.symlink("self.off", source / "a/train/self.off")
    assert "self.off" in run("pack", source, "out", "--points", 8, status=1).stderr
    assert report("pack", source, "out", "--points", 8, "--skip-bad")["shapes"] == 18


def test_a_folder_that_cannot_be_listed_is_a_bad_file_unless_it_is_the_systems(source, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).rstrip("/").endswith(denied):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    (source / "lost+found").mkdir()
    monkeypatch.setattr(store.os, "scandir", scandir)
    denied = "lost+found"
    assert report("pack", source, "whole", "--points", 8)["shapes"] == 18
    denied = "c/test"
    assert "can't be listed" in run("pack", source, "out", "--points", 8, status=1).stderr
    summary = report("pack", source, "out", "--points", 8, "--skip-bad")
    assert (summary["shapes"], len(summary["skipped"])) == (16, 1)


def test_a_stored_zip_member_is_read_whole_though_the_system_reads_in_parts(source, monkeypatch):
    """Linux gives at most 2 GiB at one call."""
    import io

    class Short(io.FileIO):
        def read(self, size=-1):
            return super().read(min(size, 100))

    def opened(path, mode, buffering=-1):
        return io.BufferedReader(Short(path)) if buffering else Short(path)

    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.write(source / "a/train/a_0000.off", "a/m.off")
    monkeypatch.setattr(store, "open", opened, raising=False)
    assert pack("set.zip", "out", points=8, workers=1)["shapes"] == 1


@posix
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_run_is_refused_and_a_dead_one_is_not(source, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    def meanwhile(done, _):
        if done == 1:
            assert "another run" in run("pack", source, "out", status=1).stderr
            shutil.copytree("out", "killed")

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(lock, "_BEAT_SECONDS", 0.05)
    pack(source, "out", points=8, progress=meanwhile)
    assert pack(source, "killed", points=8)["shapes"] == 18
    assert not [*Path("out").glob(".*"), *Path("killed").glob(".*")]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "250000 100000"}, 3),
        ({"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_workers_follow_a_containers_limit(files, cores, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    write("proc/self/cgroup", "0::/job/step\n")
    for name, text in files.items():
        write(f"sys/fs/cgroup/{name}", f"{text}\n")
    assert usable_cores(Path()) == cores


@pytest.mark.parametrize("name", ["#1", pytest.param("a\\b", marks=posix)])
def test_odd_names_survive_every_layout_and_a_zip(name):
    make_source("set", [name, "plain"], 1, 1)
    pack(shutil.make_archive("set", "zip", "set"), "shards", points=8)
    assert report("inspect", "shards")["classes"] == {name: 2, "plain": 2}
    pack("set", "text", layout="text", points=8)
    assert pack("text", "again", points=8)["classes"] == {name: 2, "plain": 2}
    assert sorted(load_split("again", "test")["label"][:, 0]) == [0, 1]


@pytest.mark.parametrize("names", [["con"], ["a:b"], ["Aux.1"], ["dot."], ["a", "A"]])
def test_names_that_windows_forbids_are_refused_for_files_and_kept_in_shards(names, monkeypatch):
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name in names:
            archive.writestr(f"{name}/train/m.off", off_text(*lump(0)))
    monkeypatch.setattr(system, "WINDOWS", True)
    monkeypatch.setattr(system, "_IGNORES_CASE", True)
    assert "on this system" in run("sample", "set.zip", "out", status=1).stderr
    assert set(pack("set.zip", "out", points=8)["classes"]) == set(names)
