"""What every command does around its call: options, messages, and the exit status."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import click

from modelnet_tool.errors import BadFilesError, DataError, ModelNetError, UsageError
from modelnet_tool.messages import as_flag


@contextlib.contextmanager
def running(command: str, options: dict[str, Any]) -> Iterator[None]:
    """Fill in `options` from --config, and turn an expected failure into a message and a status."""
    try:
        options |= {name: None for name, value in options.items() if value == ()}
        if config := options.pop("config"):
            from modelnet_tool.cli.config import read_config

            for name, value in read_config(config, command, options).items():
                if options[name] is None:
                    options[name] = value
        yield
    except BrokenPipeError:
        raise
    except (ModelNetError, OSError, MemoryError) as error:
        if isinstance(error, OSError):
            text = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        else:
            text = (
                error.spelt(as_flag)
                if isinstance(error, ModelNetError)
                else "out of memory; allow more"
            )
        click.echo(text, err=True)
        if options["json"]:
            files = error.files if isinstance(error, BadFilesError) else [error]
            problems = [file for file in files if isinstance(file, DataError)]
            print_json({"error": text, "problems": problems})
        sys.exit(2 if isinstance(error, UsageError) else 1)


def print_json(result: object) -> None:
    import json

    from modelnet_tool.results import plain_values

    click.echo(json.dumps(plain_values(result), indent=2, allow_nan=False))
