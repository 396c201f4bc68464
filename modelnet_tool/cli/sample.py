"""The `sample` command."""

from pathlib import Path
from typing import Any

import click

from modelnet_tool.cli.options import options_of, source_and_out
from modelnet_tool.cli.running import convert


@click.command(epilog="Example: modelnet-tool sample chair.off chair.ply --points 1024")
@source_and_out
@options_of("sample")
def sample(source: Path, out: Path, **options: Any) -> None:
    """Turn meshes into clouds, or thin larger clouds.

    One file gives one file, whose suffix picks the format. A folder or a zip gives a tree
    <class>/<split>/<name>.<format>. Points keep the source's coordinates.
    """
    convert("sample", source, out, options)
