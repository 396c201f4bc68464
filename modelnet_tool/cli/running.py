"""What every command does around its call: options, progress, errors and the exit status."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import click

from modelnet_tool.errors import BadFilesError, DataError, ModelNetError, UsageError
from modelnet_tool.messages import as_flag
from modelnet_tool.presets import with_config
from modelnet_tool.request import Request


class Run(NamedTuple):
    """What a command's function is given. json, quiet: how it is to print its result."""

    request: Request
    json: bool
    quiet: bool
    progress: Callable[[int, int], None] | None


@contextlib.contextmanager
def running(command: str, options: dict[str, Any]) -> Iterator[Run]:
    """Check Click's options, and turn an expected failure into a message and an exit status."""
    from modelnet_tool.cli.progress import reporting

    as_json = bool(options["json"])
    try:
        # An option that may be repeated reaches us as () if it is left out.
        typed = {name: value for name, value in options.items() if value != ()}
        chosen = with_config(command, typed.pop("config"), typed)
        as_json = chosen.pop("json", False)
        quiet = chosen.pop("quiet", False)
        request = Request.of(command, chosen)
        with reporting(command, quiet) as progress:
            yield Run(request, as_json, quiet, progress)
    except BrokenPipeError:
        # Click ends quietly on this, as is right for `| head`.
        raise
    except (ModelNetError, OSError, MemoryError) as error:
        text = _failure_text(error)
        click.echo(text, err=True)
        if as_json:
            print_json({"error": text, "problems": _problems(error)})
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _failure_text(error: ModelNetError | OSError | MemoryError) -> str:
    if isinstance(error, ModelNetError):
        return error.spelt(as_flag)
    if isinstance(error, MemoryError):
        return "out of memory; allow more"
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def _problems(error: Exception) -> list[DataError]:
    if isinstance(error, BadFilesError):
        return error.files
    if isinstance(error, DataError):
        return [error]
    return []


def print_json(result: object) -> None:
    """Print a summary or a report as one JSON object."""
    import json

    from modelnet_tool.results import plain_values

    click.echo(json.dumps(plain_values(result, as_flag), indent=2, allow_nan=False))
