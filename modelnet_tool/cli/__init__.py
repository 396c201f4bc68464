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
    """The program's entry point: set up this process, and run the command."""
    # Nothing here uses BLAS, whose threads are slow to start on a large machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collect rarely: imports and listing make many objects and little garbage, and a shape's
    # garbage is collected when that shape is done.
    gc.set_threshold(200_000)
    # Libraries' warnings would bury the one message that says what went wrong.
    warnings.simplefilter("ignore")
    for name in ("stdin", "stdout", "stderr"):
        # Reopen a closed stream. In this order it gets its usual descriptor (0, 1 or 2), which an
        # output file could otherwise get.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupted)
    try:
        # On Windows, Click would expand the * in a --pattern to file names.
        cli(prog_name="modelnet-tool", windows_expand_args=False)
    finally:
        # This spares the exit a last collection over all objects.
        gc.freeze()


def _interrupted(*_: object) -> None:
    # Exit at once: a job is safe to stop at any moment, and its workers end when this process does.
    start = b"\n" if os.isatty(2) else b""
    try:
        os.write(2, start + b"Interrupted. Run the same command again to go on from here.\n")
    finally:
        os._exit(130)
