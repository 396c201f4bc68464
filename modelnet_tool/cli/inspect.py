"""The `inspect` command."""

import sys
from pathlib import Path
from typing import Any

import click

from modelnet_tool.cli.options import Command, examples, with_options
from modelnet_tool.cli.running import print_json, running
from modelnet_tool.errors import grouped
from modelnet_tool.messages import as_flag


@click.command(
    cls=Command,
    epilog=examples(
        "inspect data/modelnet40_ply_hdf5_2048 --plot sheet.png",
        "inspect ModelNet40.zip --twins twins.csv",
    ),
)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@with_options("inspect")
def inspect(path: Path, **options: Any) -> None:
    """Show the facts and problems of a shape or a data set.

    PATH is a mesh, a cloud, a source, a shard or a packed folder. The exit status is 1 if
    anything makes the data unusable or wrong.
    """
    with running("inspect", options) as run:
        from modelnet_tool.cli.report_text import report_lines
        from modelnet_tool.inspection.dispatch import inspect_path

        report = inspect_path(path, run.request, run.progress)
        if run.json:
            print_json(report)
        elif not run.quiet:
            click.echo("\n".join(report_lines(report)))
        for problem in grouped(report.problems, as_flag):
            click.echo(problem, err=True)
    sys.exit(1 if report.problems else 0)
