"""The `pack` command."""

from pathlib import Path
from typing import Any

import click

from modelnet_tool.cli.options import options_of, source_and_out
from modelnet_tool.cli.running import convert


@click.command(epilog="Example: modelnet-tool pack ModelNet40.zip data/modelnet40_ply_hdf5_2048")
@source_and_out
@options_of("pack")
def pack(source: Path, out: Path, **options: Any) -> None:
    """Sample, normalise and write a data set.

    SOURCE is a folder or a zip of meshes or clouds. Steps that it has been through are not done
    again. Run the same command again to resume.
    """
    convert("pack", source, out, options)
