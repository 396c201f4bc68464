"""The job behind `pack`, `sample` and `normalize`: from a source to a published folder."""

import contextlib
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from modelnet_tool.execution.workers import Progress, Workers, local_workers
from modelnet_tool.jobs.build import Build
from modelnet_tool.jobs.recording import count_rows, manifest_of, stage_sidecars
from modelnet_tool.jobs.replacing import foresee, inputs_of, moved_shapes, require_apart
from modelnet_tool.jobs.settle import Job, check_request, settle
from modelnet_tool.jobs.single import run_single
from modelnet_tool.jobs.summary import FolderSummary, Summary, summarize
from modelnet_tool.jobs.survey import survey
from modelnet_tool.jobs.task import Task, assignment_of
from modelnet_tool.messages import Flag, some
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.request import Request
from modelnet_tool.settings import Settings
from modelnet_tool.sources.python_shapes import ShapeList
from modelnet_tool.sources.selection import open_source, select
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store, is_shape_file
from modelnet_tool.sources.tables.part_map import read_part_map
from modelnet_tool.storage.disk import writing_to
from modelnet_tool.storage.output import Output
from modelnet_tool.storage.record import Facts
from modelnet_tool.storage.staging import Staging, claim

PathLike = str | os.PathLike[str]


def run_job(
    command: str,
    source: PathLike | ShapeList,
    out: PathLike,
    request: Request,
    progress: Progress | None,
) -> Summary:
    """Run a command over a source, or over one file."""
    started = time.perf_counter()
    check_request(command, request)
    if not isinstance(source, ShapeList) and (is_shape_file(source) or "row" in request):
        summary = run_single(command, Path(source), Path(out), request)
    else:
        summary = _run_over_source(command, source, Path(out), request, progress)
    summary.seconds = round(time.perf_counter() - started, 3)
    return summary


def _run_over_source(
    command: str,
    shapes: PathLike | ShapeList,
    out: Path,
    request: Request,
    progress: Progress | None,
) -> FolderSummary:
    with contextlib.closing(_start_workers(request.settings(), shapes)) as workers:
        source = open_source(shapes, request.settings())
        require_apart(source, out)
        select(source, request.settings())
        job = settle(command, request, source)
        if job.finds_parts:
            source.reader = replace(source.reader, parts=job.settings.parts or "auto")
        with writing_to(out), claim(out) as staging:
            return _write_folder(job, source, out, staging, workers, progress)


def _write_folder(
    job: Job,
    source: Source,
    out: Path,
    staging: Staging,
    workers: Workers,
    progress: Progress | None,
) -> FolderSummary:
    """Survey the source, build the layout's files in staging, and publish them."""
    settings = job.settings
    part_map = read_part_map(settings.part_map) if settings.part_map else None
    output = Output(out, settings.overwrite, job.layout.loader_names, inputs_of(source, settings))
    if workers.local:
        source.reader = source.reader.prepared(source.entries, staging.scratch, workers)
    entries = job.layout.entries_of(source)
    assignments = [assignment_of(entry, settings.augment, part_map) for entry in entries]
    surveyed = survey(job, source, assignments, part_map, workers, progress)

    layout = job.layout(settings, source, out, surveyed.part_ids)
    task = Task(
        reader=source.reader,
        steps=tuple(layout.recipe(Steps(settings, job.fixed, job.stores, surveyed.choose_parts))),
        encoder=layout.encoder(),
        stores=job.stores,
        counts_parts=job.numbers_parts,
        folders=staging.folders if workers.local else None,
    )
    build = Build(task, layout, workers, staging, output, progress)
    bad = {**source.unlisted, **surveyed.bad}
    built = build.run(surveyed.assignments, bad, partial(foresee, output, layout))

    sidecars = stage_sidecars(layout, built, output.earlier, staging, workers)
    counts = count_rows(source.classes, built)
    facts = Facts.together([record.facts for record in built.records])
    manifest = manifest_of(layout, source, built, facts, counts, sidecars)
    earlier = output.earlier.manifest
    moved = []
    if earlier and earlier.is_pack and manifest.checksums() != output.earlier.listed:
        moved = moved_shapes(out, source.entries)
    plan = output.replace(manifest, staging)
    staging.clear()

    # Count materials and textures as used files too. Only reading the meshes has shown which.
    source.mark_taken(each.path for record in manifest.files for each in record.opened)
    summary = summarize(layout, source, manifest, built, facts, counts)
    summary.changed = plan.alters_data
    summary.notes += surveyed.notes
    summary.notes += layout.notes(built.units, facts)
    summary.notes += output.notes(plan, manifest)
    was_any_removed = Note.REMOVED_FACES in facts.notes or Note.REMOVED_POINTS in facts.notes
    if part_map and part_map.removes_parts and not was_any_removed:
        summary.notes.append(Flag("part_map") + " removed nothing, since no part fits those rows.")
    if moved:
        summary.notes.append(f"Shapes whose split has changed: {len(moved):,}: {some(moved, 20)}.")
    return summary


def _start_workers(settings: Settings, shapes: PathLike | ShapeList) -> Workers:
    """Workers start before the source is listed, so that none holds a copy of the list."""
    root = None if isinstance(shapes, ShapeList) else Store.at(shapes).root
    if settings.scheduler is None:
        return local_workers(settings.workers)
    from modelnet_tool.execution.cluster import Cluster

    return Cluster(settings.scheduler, root)
