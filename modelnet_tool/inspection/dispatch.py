"""Tell what a path is, and inspect it as that."""

import contextlib
from pathlib import Path

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Progress, local_workers
from modelnet_tool.inspection import pictures
from modelnet_tool.inspection.pack import check_manifest, has_shards, inspect_pack, inspect_shard
from modelnet_tool.inspection.report import Report, SetFacts
from modelnet_tool.inspection.shape import inspect_shape, shape_facts
from modelnet_tool.inspection.shard import ShardFacts
from modelnet_tool.inspection.source import inspect_source
from modelnet_tool.layouts.reading import recorded_shards
from modelnet_tool.settings import SPLITS, Settings
from modelnet_tool.sources.store import is_single_file
from modelnet_tool.storage.manifest import read_manifest

_SHARD_SUFFIXES = (".h5", ".hdf5")


def inspect_path(
    path: Path, settings: Settings, progress: Progress | None, plot: Path | None, row: int | None
) -> Report:
    """The report that `inspect --json` prints. Also writes the picture `plot`."""
    if plot:
        pictures.require_plotting(plot)
    one_shape = is_single_file(path) and path.suffix.lower() not in _SHARD_SUFFIXES
    if one_shape and row is not None:
        raise UsageError("--row can't apply to a file of one shape; leave it out")
    report = inspect_shape(path) if one_shape else _inspect_set(path, settings, progress)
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


def _inspect_set(path: Path, settings: Settings, progress: Progress | None) -> Report:
    kind = "shard" if is_single_file(path) else "source"
    with contextlib.closing(local_workers(settings.workers)) as workers:
        try:
            if path.is_dir() and has_shards(path):
                kind = "pack"
            manifest = read_manifest(path.parent if kind == "shard" else path)
            if kind == "shard":
                return inspect_shard(path, manifest, workers, progress)
            if kind == "pack" or (manifest and any(recorded_shards(manifest, s) for s in SPLITS)):
                return inspect_pack(path, manifest, workers, progress)
            report = inspect_source(path, workers, progress)
            if manifest:
                report.kind = "pack" if manifest.settings["command"] == "pack" else "source"
                check_manifest(report, path, manifest, workers)
            return report
        except DataError as error:
            empty = ShardFacts() if kind == "shard" else SetFacts()
            return Report(kind, str(path), empty, [error.at(path)])
