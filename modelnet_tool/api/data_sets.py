"""The public functions on whole data sets."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from modelnet_tool.api.signatures import PathLike, SourceLike, as_inspect, as_pack
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.progress import Bar
from modelnet_tool.execution.workers import Progress
from modelnet_tool.messages import as_argument
from modelnet_tool.presets import PRINTING_SWITCHES, with_config
from modelnet_tool.request import Request
from modelnet_tool.results import plain_values
from modelnet_tool.settings import SPLITS, InspectSettings, Settings
from modelnet_tool.sources.python_shapes import ShapeList, shared


@as_pack(Settings)
def pack(
    source: SourceLike,
    out: PathLike,
    *,
    progress: Progress | bool | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Turn meshes or clouds into a data set in the folder `out`, and give the job's summary.

    `source` is a folder, a zip, a pack, or a list of `Shape`. `config` names a preset or a TOML
    file of options. Options given here override it, and False turns an option off. `progress=True`
    draws a bar. If `progress` is a function, it is called with the count of shapes done and the
    total.
    """
    from modelnet_tool.jobs.run import run_job

    request = _request("pack", config, options)
    with _opened(source, "scheduler" in request) as shapes, contextlib.closing(Bar("pack")) as bar:
        meter = bar if progress is True else progress or None
        summary = run_job("pack", shapes, out, request, meter)
    return plain_values(summary, as_argument)


@as_inspect(InspectSettings)
def inspect(path: SourceLike, *, config: PathLike | None = None, **options: Any) -> dict[str, Any]:
    """The report on a shape's file, a source, a shard, a pack, or a list of `Shape`.

    Bad data raises nothing, but is listed under `problems`. `config` is as for `pack`.
    """
    from modelnet_tool.inspection.dispatch import inspect_path

    request = _request("inspect", config, options)
    with _opened(path, remote=False) as shapes:
        report = inspect_path(shapes, request, None)
    return plain_values(report, as_argument)


def load_split(folder: PathLike, split: str = "train", names: bool = False) -> dict[str, Any]:
    """One split of a data set in any layout, ours or the official one, as arrays by name.

    Gives `data` (n, points, 3), `label` (n, 1), `center` (n, 3) and `scale` (n,). If the set has
    them, it also gives `normal`, `faceId`, `pid`, `color` and any further fields. `names=True` adds
    `name`, `class_name` and the further columns of the table of labels, (n,) each.
    A `pcn` set also gives `scans`: for each shape, a list of its partial scans as (m, 3) arrays.
    In scenes, `label` and `pointId` have a value for each point. The scenes of a `pointcept` set
    differ in size, so each per-point value comes as a list with an array for each scene.
    """
    from modelnet_tool.layouts import loading

    if split not in SPLITS:
        raise UsageError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    if not os.path.isdir(folder):
        raise DataError("there is no such folder", path=folder)
    return loading.load_split(Path(folder), split, names)


def _request(command: str, config: PathLike | None, options: dict[str, Any]) -> Request:
    """The checked options, over those of `config`. A file's `json` and `quiet` are ignored."""
    merged = with_config(command, config, options)
    for name in PRINTING_SWITCHES:
        if name not in options:
            merged.pop(name, None)
    return Request.of(command, merged)


@contextlib.contextmanager
def _opened(source: SourceLike, remote: bool) -> Iterator[Path | ShapeList]:
    """A source as jobs take it: a path that exists, or shapes that the workers can reach.

    remote: whether the workers are on a Dask cluster.
    """
    if isinstance(source, str | os.PathLike):
        if not os.path.exists(source):
            raise UsageError(f"{os.fspath(source)}: there is no such file or folder")
        yield Path(source)
    elif isinstance(source, Iterable):
        with shared(source, remote) as shapes:
            yield shapes
    else:
        kind = type(source).__name__
        raise UsageError(f"the source must be a path or a list of Shape, not a {kind}")
