"""The command line: a module for each command, over the library."""

import gc
import os
import signal
import sys
import warnings

import click

from modelnet_tool.cli.convert import normalize, pack, sample
from modelnet_tool.cli.inspect import inspect
from modelnet_tool.version import VERSION


@click.group(
    commands=[inspect, sample, normalize, pack],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: modelnet-tool pack ModelNet40.zip data/modelnet40_ply_hdf5_2048",
)
@click.version_option(VERSION, prog_name="modelnet-tool")
def cli() -> None:
    """Turn meshes into the point-cloud data sets that PointNet and its successors train on."""


def main() -> None:
    """Run as a process of its own."""
    # Nothing here uses BLAS, whose threads are slow to start on a large machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and listing make many objects and little garbage. Each shape's is collected after it.
    gc.set_threshold(200_000)
    # Libraries' warnings would bury the one message that says what went wrong.
    warnings.simplefilter("ignore")
    for name in ("stdin", "stdout", "stderr"):
        # Taken in order, a closed stream gets its own number back, and no output file gets it.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupted)
    try:
        # On Windows, Click would take the stars of a --pattern for its own.
        cli(prog_name="modelnet-tool", windows_expand_args=False)
    finally:
        gc.freeze()


def _interrupted(*_: object) -> None:
    # A job may be stopped at any moment, and its workers follow it, so there is nothing to unwind.
    start = b"\n" if os.isatty(2) else b""
    try:
        os.write(2, start + b"Interrupted. Run the same command again to go on from here.\n")
    finally:
        os._exit(130)
