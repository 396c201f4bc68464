"""Tell what a path is, and inspect it as that."""

import contextlib
from pathlib import Path

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers, local_workers
from modelnet_tool.inspection import pictures
from modelnet_tool.inspection.pack import check_manifest, has_shards, inspect_pack, inspect_shard
from modelnet_tool.inspection.report import Report, SetFacts
from modelnet_tool.inspection.shape import inspect_shape, shape_facts
from modelnet_tool.inspection.shard import ShardFacts
from modelnet_tool.inspection.source import inspect_source
from modelnet_tool.inspection.twins import require_own_table
from modelnet_tool.settings import SELECTING_OPTIONS, Settings
from modelnet_tool.sources.selection import columns_of
from modelnet_tool.sources.shard_files import is_shard
from modelnet_tool.sources.store import is_shape_file
from modelnet_tool.storage.manifest import read_manifest


def inspect_path(path: Path, settings: Settings, progress: Progress | None) -> Report:
    """The report that `inspect` prints. Also writes the picture and the table of twins."""
    plot, row = settings.plot and Path(settings.plot), settings.row
    if plot:
        pictures.require_plotting(plot)
    if settings.twins:
        require_own_table(Path(settings.twins))
    if one_shape := is_shape_file(path):
        settings.refuse(("row", "twins", *SELECTING_OPTIONS), "to a file of one shape")
        report = inspect_shape(path, columns_of(settings))
    else:
        with contextlib.closing(local_workers(settings.workers)) as workers:
            report = _inspect_set(path, settings, workers, progress)
    if not report.row_classes and report.problems:
        return report

    try:
        if row is not None:
            item = report.item(row)
            where = {"index": row, "class": item.class_name, "name": item.name}
            report.row = where | vars(shape_facts(item.load()))
        if plot and (one_shape or row is not None):
            pictures.plot_shape(report.item(row or 0), plot)
        elif plot and report.row_classes:
            pictures.plot_sheet(report, plot)
    except DataError as error:
        if str(error.at(path)) not in map(str, report.problems):
            report.problems.append(error.at(path))
    return report


def _inspect_set(
    path: Path, settings: Settings, workers: Workers, progress: Progress | None
) -> Report:
    """A pack's shards are checked as they are, unless options ask for some of their rows."""
    whole = not settings.given & {*SELECTING_OPTIONS, "columns"}
    kind = "shard" if whole and is_shard(path.name) and not path.is_dir() else "source"
    try:
        manifest = read_manifest(path.parent if kind == "shard" else path)
        if kind == "shard":
            settings.refuse(("twins",), "to one shard")
            return inspect_shard(path, manifest, workers, progress)
        if whole and path.is_dir() and has_shards(path):
            kind = "pack"
            return inspect_pack(path, manifest, settings, workers, progress)
        report = inspect_source(path, settings, workers, progress)
        if manifest:
            report.kind = "pack" if manifest.settings["command"] == "pack" else "source"
            check_manifest(report, path, manifest, workers)
        return report
    except DataError as error:
        return Report(
            kind, str(path), ShardFacts() if kind == "shard" else SetFacts(), [error.at(path)]
        )
