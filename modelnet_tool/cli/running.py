"""What every command does around its call: options, messages, and the exit status."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from modelnet_tool.errors import BadFilesError, DataError, ModelNetError, UsageError
from modelnet_tool.settings import Settings


@contextlib.contextmanager
def running(command: str, options: dict[str, Any]) -> Iterator[None]:
    """Fill in `options` from --config, and turn an expected failure into a message and a status."""
    try:
        if config := options.pop("config"):
            from modelnet_tool.cli.config import read_config

            for name, value in read_config(config, command, options).items():
                if options[name] in (None, ()):
                    options[name] = value
        yield
    except BrokenPipeError:
        raise
    except (ModelNetError, OSError, MemoryError) as error:
        if isinstance(error, OSError):
            text = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        else:
            text = str(error) if isinstance(error, ModelNetError) else "out of memory; allow more"
        click.echo(text, err=True)
        if options["json"]:
            files = error.files if isinstance(error, BadFilesError) else [error]
            problems = [file.as_dict() for file in files if isinstance(file, DataError)]
            print_json({"error": text, "problems": problems})
        sys.exit(2 if isinstance(error, UsageError) else 1)


def print_json(result: dict[str, Any]) -> None:
    import json

    click.echo(json.dumps(result, indent=2, allow_nan=False))


def convert(command: str, source: Path, out: Path, options: dict[str, Any]) -> None:
    """Run `sample`, `normalize` or `pack`, and print its summary."""
    with running(command, options):
        from modelnet_tool.cli.printing import summary_lines
        from modelnet_tool.cli.progress import reporting

        flags = {name: value for name, value in options.items() if name not in ("json", "quiet")}
        settings = Settings.of(command, **flags)
        with reporting(command, options["quiet"]) as progress:
            from modelnet_tool.jobs.run import run_job

            summary = run_job(command, source, out, settings, progress)
        for error in summary.get("skipped", ()):
            click.echo(f"{DataError(**error)} (skipped)", err=True)
        if options["json"]:
            print_json(summary)
        elif not options["quiet"]:
            click.echo("\n".join(summary_lines(summary)))
