"""The `normalize` command."""

from pathlib import Path
from typing import Any

import click

from modelnet_tool.cli.options import options_of, source_and_out
from modelnet_tool.cli.running import convert


@click.command(epilog="Example: modelnet-tool normalize clouds/ unit/")
@source_and_out
@options_of("normalize")
def normalize(source: Path, out: Path, **options: Any) -> None:
    """Centre shapes and scale them into the unit sphere.

    One file gives one file, and a folder or a zip gives a tree. Clouds stay clouds, and meshes
    stay meshes.
    """
    convert("normalize", source, out, options)
