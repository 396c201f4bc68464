"""Time whole processes and calls, and print a table of ratios."""

import contextlib
import os
import pickle
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

TOOL = [sys.executable, "-m", "modelnet_tool"]
_HERE = Path(__file__).parent
# `make bench` makes this environment.
PEER_PYTHON = _HERE.parent / ".venv/peers/bin/python"
PEERS = [PEER_PYTHON, _HERE / "peers.py"]
SCAN_PEER = [PEER_PYTHON, _HERE / "scan_peer.py"]


def call_peer(function, paths):
    """What a function of peers.py gives for these paths, in the peers' own Python."""
    request = pickle.dumps(list(map(str, paths)))
    return pickle.loads(subprocess.check_output([*PEERS, "call", function], input=request))


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def run(command, out=None, env=None):
    """The seconds that a command takes, with `out` removed and the disk at rest beforehand."""
    if out:
        remove(Path(out))
        os.sync()
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return seconds


def peak_memory(command):
    """The greatest sum, in MB, of the resident memory of a command and its workers.

    Pages that the processes share count once for each, so this errs on the high side.
    """
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return peak / 1e6


def medians(repeats, *timers):
    """Each timer's median, taking turns so that a drift in the machine touches all alike."""
    rounds = [[timer() for timer in timers] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def calls(function, inputs):
    """A timer for the mean seconds of one call."""

    def timer():
        started = time.perf_counter()
        for item in inputs:
            function(item)
        return (time.perf_counter() - started) / len(inputs)

    return timer


def print_header():
    print("| work | beside | ours | theirs | result | target | |\n|---|---|--:|--:|--:|--:|---|")


def print_ratio(work, beside, ours, theirs, faster=None, slower=None):
    """A row whose target is to be `faster` times as fast, or at most `slower` times as long."""
    if faster:
        result, target, met = f"{theirs / ours:.2f}x", f"{faster}x", theirs / ours >= faster
    else:
        result, target = f"{ours / theirs:.2f}x as long", f"{slower}x as long"
        met = ours / theirs <= slower
    _print_row(work, beside, _time(ours), _time(theirs), result, target, met)


def print_limit(work, value, limit, unit):
    _print_row(work, "", "", "", f"{value:.1f}{unit}", f"{limit}{unit}", value <= limit)


def _print_row(*cells):
    print("|", " | ".join([*cells[:-1], "met" if cells[-1] else "MISSED"]), "|", flush=True)


def _time(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.2 else f"{seconds * 1e3:.3g} ms"
