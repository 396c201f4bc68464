"""Tell what a path is, inspect it as that, and write the picture and the table of twins."""

import contextlib
from dataclasses import asdict, replace
from pathlib import Path

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers, local_workers
from modelnet_tool.inspection import packs
from modelnet_tool.inspection.inputs import refuse_input
from modelnet_tool.inspection.output_file import OutputFile
from modelnet_tool.inspection.packs.reports import ShardFacts
from modelnet_tool.inspection.pictures.plotting import picture_format, plot_shape, plot_sheet
from modelnet_tool.inspection.report import Report, SetFacts
from modelnet_tool.inspection.shape import inspect_shape, shape_facts
from modelnet_tool.inspection.source import inspect_source
from modelnet_tool.inspection.twins_table import twins_table
from modelnet_tool.messages import Flag
from modelnet_tool.request import Request
from modelnet_tool.settings import SELECTING_OPTIONS, InspectSettings
from modelnet_tool.sources.python_shapes import ShapeList
from modelnet_tool.sources.selection import open_source
from modelnet_tool.sources.store import SHARD_SUFFIXES, is_shape_file
from modelnet_tool.storage.manifest import read_manifest

# With any of these, shards are read as `pack` would read them, and not checked as they stand.
_READING_OPTIONS = (*SELECTING_OPTIONS, "columns", "parts", "keep")
# What a report calls a list of shapes from Python.
_SHAPE_LIST = "<shapes>"


def inspect_path(source: Path | ShapeList, request: Request, progress: Progress | None) -> Report:
    """The report that `inspect` prints. Also writes the files of --plot and --twins."""
    settings = InspectSettings(**request.values)
    if settings.parts is None and "{part}" in (settings.pattern or ""):
        settings = replace(settings, parts="auto")
    kind = _kind_of(source, settings)
    if kind == "shape":
        request.refuse(("row", "twins", *SELECTING_OPTIONS), "to a file of one shape")
    if kind == "shard":
        request.refuse(("twins",), "to one shard")
    picture, table = _planned_outputs(source, settings)

    if kind == "shape" and isinstance(source, Path):
        report = inspect_shape(source, settings)
    else:
        with contextlib.closing(local_workers(settings.workers)) as workers:
            report = _inspect_set(source, kind, settings, workers, progress)
    if report.problems and not report.row_classes:
        return report

    # Only now is it known which files the shapes refer to.
    for output in filter(None, (picture, table)):
        output.refuse_among(report.inputs)
    try:
        if settings.row is not None:
            report.row = _row_facts(report, settings.row, settings)
        if picture and report.row_classes:
            picture.write(_draw(report, kind, picture.file_format, settings))
    except DataError as error:
        problem = error.at(report.path)
        if str(problem) not in map(str, report.problems):
            report.problems.append(problem)
    if table and report.entries:
        table.write(twins_table(report.entries, report.twin_groups))
    return report


def _kind_of(source: Path | ShapeList, settings: InspectSettings) -> str:
    """How the source is inspected: as one "shape", as one HDF5 "shard", or as a "set" of either."""
    if not isinstance(source, Path) or source.is_dir():
        return "set"
    if is_shape_file(source):
        return "shape"
    if source.name.lower().endswith(SHARD_SUFFIXES) and _is_taken_whole(settings):
        return "shard"
    return "set"


def _is_taken_whole(settings: InspectSettings) -> bool:
    """Whether no option selects shapes or changes how they are read."""
    return not any(getattr(settings, option) for option in _READING_OPTIONS)


def _planned_outputs(
    source: Path | ShapeList, settings: InspectSettings
) -> tuple[OutputFile | None, OutputFile | None]:
    """The files of --plot and --twins. Raises, before any work, if one may not be written."""
    picture = None
    table = None
    if settings.plot:
        path = Path(settings.plot)
        picture = OutputFile(path, "plot", picture_format(path), settings.overwrite)
    if settings.twins:
        table = OutputFile(Path(settings.twins), "twins", "csv", settings.overwrite)
    if picture and table and picture.behind_links() == table.behind_links():
        both = Flag("plot") + " and " + Flag("twins")
        raise UsageError(f"{table.path}: " + both + " both name it; give each a file of its own")
    for output in filter(None, (picture, table)):
        refuse_input(output, source, settings)
        output.require_replaceable()
    return picture, table


def _inspect_set(
    source: Path | ShapeList,
    kind: str,
    settings: InspectSettings,
    workers: Workers,
    progress: Progress | None,
) -> Report:
    """The report on many shapes. If they can't even be listed, that is its one problem."""
    path = str(source) if isinstance(source, Path) else _SHAPE_LIST
    reported_kind = "source"
    try:
        if not isinstance(source, Path):
            return inspect_source(open_source(source, settings), path, settings, workers, progress)
        if kind == "shard":
            reported_kind = "shard"
            return packs.inspect_shard(source, workers, progress)
        manifest = read_manifest(source)
        if source.is_dir() and _is_taken_whole(settings) and packs.is_pack(source):
            reported_kind = "pack"
            return packs.inspect_pack(source, settings, workers, progress)
        report = inspect_source(open_source(source, settings), path, settings, workers, progress)
        if manifest:
            report.kind = "pack" if manifest.is_pack else "source"
            packs.check_manifest(report, source, manifest, workers)
        return report
    except DataError as error:
        no_facts = ShardFacts() if kind == "shard" else SetFacts()
        return Report(reported_kind, path, no_facts, problems=[error.at(path)])


def _row_facts(report: Report, row: int, settings: InspectSettings) -> dict[str, object]:
    item = report.item(row)
    facts = shape_facts(item.load(), settings.parts)
    return {"index": row, "class": item.class_name, "name": item.name, **asdict(facts)}


def _draw(report: Report, kind: str, file_format: str, settings: InspectSettings) -> bytes:
    if kind == "shape" or settings.row is not None:
        return plot_shape(report, settings.row or 0, file_format, settings)
    return plot_sheet(report, file_format, settings)
