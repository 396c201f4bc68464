"""Progress on standard error: a bar on a terminal, and a plain line now and then in a log."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator

import click

from modelnet_tool.execution.progress import Bar

_FIRST_LINE_SECONDS = 1.0
_MOST_SECONDS_BETWEEN = 60.0


@contextlib.contextmanager
def reporting(command: str, quiet: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Give a progress callback, and show the library's messages meanwhile."""
    # Libraries' own logs would bury the one message that says what went wrong.
    silence = logging.NullHandler()
    handler = logging.StreamHandler()
    logger = logging.getLogger("modelnet_tool")
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(handler)
    logging.root.addHandler(silence)
    meter = Bar(command) if sys.stderr.isatty() else _Lines(command)
    try:
        yield None if quiet else meter
    finally:
        meter.close()
        logger.removeHandler(handler)
        logging.root.removeHandler(silence)


class _Lines:
    """Prints progress after a second, then at doubling intervals of up to a minute."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._started = time.monotonic()
        self._next = _FIRST_LINE_SECONDS

    def __call__(self, done: int, total: int) -> None:
        elapsed = time.monotonic() - self._started
        if elapsed >= self._next:
            self._next = elapsed + min(elapsed, _MOST_SECONDS_BETWEEN)
            shapes = f"{done:,} of {total:,} shapes ({done / total:.0%})"
            click.echo(f"{self._command}: {shapes} after {elapsed:.0f} s", err=True)

    def close(self) -> None:
        pass
