"""The commands that write shapes: `sample`, `normalize` and `pack`."""

from pathlib import Path
from typing import Any

import click

from modelnet_tool.cli.options import Command, examples, source_and_out, with_options
from modelnet_tool.cli.printing import summary_lines
from modelnet_tool.cli.running import print_json, running
from modelnet_tool.errors import grouped
from modelnet_tool.messages import as_flag


@click.command(
    cls=Command,
    epilog=examples(
        "sample chair.off chair.ply --points 1024",
        "sample models/ clouds/ --colors --format npy",
        "sample ply_data_test0.h5 row.ply --row 3",
    ),
)
@source_and_out
@with_options("sample")
def sample(source: Path, out: Path, **options: Any) -> None:
    """Turn meshes into clouds, or thin larger clouds.

    One file gives one file, whose suffix picks the format. A folder or a zip gives
    OUT/<class>/<split>/<name>.<format>, with classes and splits as for pack. Points keep the
    source's coordinates.
    """
    _convert("sample", source, out, options)


@click.command(cls=Command, epilog=examples("normalize clouds/ unit/"))
@source_and_out
@with_options("normalize")
def normalize(source: Path, out: Path, **options: Any) -> None:
    """Centre shapes and scale them, by default into the unit sphere.

    One file gives one file. A folder or a zip gives OUT/<class>/<split>/<name>.<format>. Clouds
    stay clouds, and meshes stay meshes.
    """
    _convert("normalize", source, out, options)


@click.command(
    cls=Command,
    epilog=examples(
        "pack ModelNet40.zip data/modelnet40_ply_hdf5_2048",
        "pack my_stl/ data/mine --labels labels.csv --axes x,z,-y --test-fraction 0.2",
        "pack ModelNet40.zip data/modelnet40_normal_resampled --config point-bert",
    ),
)
@source_and_out
@with_options("pack")
def pack(source: Path, out: Path, **options: Any) -> None:
    """Sample, normalise and write a data set.

    SOURCE is a folder or a zip of meshes or clouds, or an earlier output of this tool. OUT is the
    folder for the files of --layout. To resume a stopped run, give the same command again.
    """
    _convert("pack", source, out, options)


def _convert(command: str, source: Path, out: Path, options: dict[str, Any]) -> None:
    """Run `sample`, `normalize` or `pack`, and print its summary."""
    with running(command, options) as run:
        # Imported here, so that --help need not load numpy and numba.
        from modelnet_tool.jobs.run import run_job

        summary = run_job(command, source, out, run.request, run.progress)
    # A job on one file skips nothing, and its summary has no such list.
    skipped = getattr(summary, "skipped", [])
    for line in grouped(skipped, spelling=as_flag):
        click.echo(f"{line} (skipped)", err=True)
    if run.json:
        print_json(summary)
    elif not run.quiet:
        click.echo("\n".join(summary_lines(summary)))
