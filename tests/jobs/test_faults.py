"""Signals, kills, full disks and the like, on real processes."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, TOOL, contents, make_source, posix, report, run, shell, write

from modelnet_tool import DataError, JobError, load_split, pack

FLAGS = ["--shard-size", 20, "--list-prefix", "p", "--workers", 2, "--points", 4000]


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    """A source that takes a while, and the output of an undisturbed run."""
    folder = tmp_path_factory.mktemp("long")
    source = make_source(folder / "set", "ab", 150, 0)
    run("pack", source, folder / "out", *FLAGS)
    return source, contents(folder / "out")


def started(source):
    """A run that has finished its first shard, and its workers."""
    command = list(map(str, [*TOOL, "pack", source, "out", *FLAGS]))
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    journal = Path("out/.modelnet-tool/journal")
    # A kill could tear the first line, until the second has begun.
    while not (journal.exists() and journal.read_bytes().count(b"\n") > 1):
        assert process.poll() is None
        time.sleep(0.002)
    return process, process.children()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("stop", "status", "said"),
    [
        (lambda main, _: os.killpg(main.pid, signal.SIGINT), 130, "Interrupted"),
        (lambda main, _: main.terminate(), 130, "Interrupted"),
        (lambda main, _: main.kill(), -9, ""),
        (lambda _, workers: workers[0].kill(), 1, "worker was killed"),
    ],
)
@posix
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_bytes(long_job, stop, status, said):
    source, expected = long_job
    process, workers = started(source)
    stop(process, workers)
    # The pipe ends only when the workers have gone too.
    message = process.communicate(timeout=30)[1]
    assert process.returncode == status and said in message and "Traceback" not in message
    time.sleep(0.1)
    assert len(workers) == 2 and all(map(is_gone, workers))
    assert contents("out") == {}
    assert report("pack", source, "out", *FLAGS)["made"] < 300
    assert contents("out") == expected


@posix
def test_a_worker_killed_while_it_sends_a_result_is_no_hang(long_job):
    process, workers = started(long_job[0])
    # With nobody reading, a worker blocks in the middle of a message.
    process.suspend()
    time.sleep(1)
    for worker in workers:
        worker.kill()
    process.resume()
    assert "worker was killed" in process.communicate(timeout=30)[1]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("job", [["pack", "--shard-size", 3, "--list-prefix", "p"], ["sample"]])
@pytest.mark.parametrize("overwriting", [False, True])
def test_a_stop_at_each_step_of_publishing_mixes_nothing_and_is_finished(
    job, overwriting, monkeypatch
):
    command, *flags = [*job, "--points", 8, "--workers", 1]
    run(command, make_source("earlier", "abc", 2, 1), "old", *flags, "--seed", 1)
    run(command, make_source("set", "ab", 2, 1), "new", *flags)
    old, new = contents("old"), contents("new")

    def stopping(function):
        def call(*args, **options):
            if Path("out/.modelnet-tool/publishing.json").exists() and next(steps) >= 0:
                raise Killed
            return function(*args, **options)

        return call

    for stop in itertools.count():
        steps = itertools.count(-stop)
        shutil.rmtree("out", ignore_errors=True)
        if overwriting:
            shutil.copytree("old", "out")
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            try:
                run(command, "set", "out", *flags, "--overwrite")
                break
            except Killed:
                pass
        found = contents("out")
        assert found.items() <= old.items() or found.items() <= new.items()
        if "manifest.json" in found:
            assert found in (old, new)
        else:
            assert "incomplete" in run("inspect", "out", status=1).stderr
            assert "incomplete" in run("pack", "out", "other", status=1).stderr
            with pytest.raises(DataError, match="incomplete"):
                load_split("out")
        assert report(command, "set", "out", *flags)["made"] == 0
        assert contents("out") == new
    assert stop > 3


def test_a_signal_waits_until_publishing_is_done(source, monkeypatch):
    def replace(*paths, real=os.replace):
        if str(paths[1]).endswith(".h5"):
            signal.raise_signal(signal.SIGINT)
        real(*paths)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        pack(source, "out", points=8)
    assert report("inspect", "out")["shapes"] == 18


@posix
def test_kills_at_random_moments(long_job):
    script = [sys.executable, ROOT / "benchmarks/kills.py", long_job[0], "--kills", "4"]
    assert "4 kills" in subprocess.run(script, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize(
    "job", [["pack"], ["pack", "--layout", "text", "--points", 2048], ["sample"]]
)
@posix
def test_a_full_disk_is_one_message_and_the_next_run_finishes(source, job):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    message = shell(*job, source, "out", "--quiet", status=1, preexec_fn=limit).stderr
    assert "disk space" in message and message.count("\n") == 1 and contents("out") == {}
    assert report(*job, source, "out")["shapes"] == 18


def test_an_out_that_cannot_be_made_is_one_message(source):
    write("file", "")
    assert "can't write" in run("pack", source, "file/out", status=1).stderr


def test_a_source_that_vanishes_is_one_failure_even_with_skip_bad(source):
    def vanish(done, _):
        if done == 5:
            source.rename("away")

    with pytest.raises(JobError, match="was there when the run began"):
        pack(source, "out", shard_size=2, workers=1, skip_bad=True, progress=vanish)
    Path("away").rename(source)
    assert pack(source, "out", shard_size=2)["made"] == 14


def test_an_edit_to_a_helper_in_another_file_is_noticed():
    shutil.copytree(
        ROOT / "modelnet_tool", "modelnet_tool", ignore=shutil.ignore_patterns("__pycache__")
    )
    script = "from modelnet_tool.geometry.augment import *; print(noise((2,), 0, 1.0, 9.0))"

    def noise():
        return subprocess.check_output([sys.executable, "-c", script])

    before, helper = noise(), Path("modelnet_tool/geometry/random.py")
    write(helper, helper.read_text().replace("unsigned(30)", "unsigned(29)"))
    assert noise() != before
