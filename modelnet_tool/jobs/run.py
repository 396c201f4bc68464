"""The jobs behind `pack`, `sample` and `normalize`."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers, local_workers
from modelnet_tool.jobs.build import Build
from modelnet_tool.jobs.single import run_single
from modelnet_tool.jobs.summary import summarize
from modelnet_tool.jobs.task import Task
from modelnet_tool.layouts.layout import Layout, Row
from modelnet_tool.layouts.part import OFFICIAL_IDS, PartLayout, number_parts
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.layouts.text import TextLayout
from modelnet_tool.layouts.tree import TreeLayout
from modelnet_tool.settings import AUGMENT_OPTIONS, MESH_OPTIONS, SAMPLING_OPTIONS, Settings, Steps
from modelnet_tool.shapes import Cloud
from modelnet_tool.sources.classes import choose_classes, hold_out
from modelnet_tool.sources.entry import Entry, Source, count_by_class, read_entry
from modelnet_tool.sources.listing import list_source
from modelnet_tool.sources.store import Store, is_single_file
from modelnet_tool.storage.disk import writing_to
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.output import Output
from modelnet_tool.storage.staging import claim

PathLike = str | os.PathLike[str]

# The settings that decide a shape's bytes, and those that only decide where it goes.
_RECIPE = {
    "sample": (*SAMPLING_OPTIONS, "axes"),
    "normalize": ("center", "axes"),
    "pack": (*SAMPLING_OPTIONS, "center", "no_normalize", "axes", "layout", *AUGMENT_OPTIONS),
}
_ARRANGEMENT = ("shard_size", "no_shuffle", "augment", "test_fraction")


def pack(
    source: PathLike, out: PathLike, *, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    """Turn a folder or zip of meshes or clouds into a data set in the folder `out`.

    The options are those of the `pack` command, with underscores: `points=1024`,
    `no_shuffle=True`, `classes=["chair", "table"]`. `progress(done, total)` is called as shapes
    are finished. Gives the summary that `--json` prints, and raises a `ModelNetError` on failure.
    """
    return run_job("pack", source, out, Settings.of("pack", **options), progress)


def run_job(
    command: str, path: PathLike, out: PathLike, settings: Settings, progress: Progress | None
) -> dict[str, Any]:
    """Run a command over a source, or over one file."""
    started, out = time.perf_counter(), Path(out)
    settings.check_combination()
    if is_single_file(path):
        if command == "pack":
            raise UsageError(f"{os.fspath(path)}: pack takes a folder or a .zip, not one file")
        return run_single(command, Path(path), out, settings)
    with contextlib.closing(_start_workers(settings, Store.at(path))) as workers:
        source = list_source(path)
        _check_apart(source, out)
        if settings.classes is not None:
            source = choose_classes(source, settings.classes)
        if settings.test_fraction:
            source = hold_out(source, settings.test_fraction)
        settings = settings.inherit(_first_steps(source))
        settings.check_combination()

        with writing_to(out), claim(out) as staging:
            layout = _layout(command, settings, source, out, workers, progress)
            output = Output(
                out,
                settings.overwrite,
                layout.namesakes,
                source.store.root,
                partial(_inputs, source, settings),
            )
            recipe = {"command": command, **settings.pick(*_RECIPE[command]), **layout.describe()}
            recorded = recipe | (settings.pick(*_ARRANGEMENT) if command == "pack" else {})

            task = Task(
                command, source.store, layout, str(staging.files) if workers.local else None
            )
            build = Build(task, recipe, workers, staging, output, progress)
            build.bad |= source.unlisted
            units, records = build.run(
                _rows(source, settings), _difference(output.earlier, recorded)
            )
            for name in recorded.keys() & MESH_OPTIONS:
                done = {sampling[name] for sampling in build.samplings}
                recorded[name] = done.pop() if len(done) == 1 else None
            counts = count_by_class(source.classes, [r.entry for unit in units for r in unit.rows])
            sidecars = dict(layout.sidecars(units))
            manifest = Manifest(
                layout=layout.name,
                settings=recorded,
                classes=source.classes,
                synsets=source.synsets,
                has_splits=source.has_splits,
                splits={split: sum(row.values()) for split, row in counts.items()},
                sidecars=list(sidecars),
                skipped=[
                    {"file": file, "line": error.line, "message": error.message}
                    for file, error in sorted(build.bad.items())
                ],
                sidecar_sha256={
                    n: hashlib.sha256(data).hexdigest() for n, data in sidecars.items()
                },
                files=records,
            )
            plan = output.replace(manifest, sidecars, staging)
            staging.clear()
    summary = summarize(source, manifest, counts, build, str(out), output.notes(plan, manifest))
    return summary | {
        "changed": plan.alters_data,
        "seconds": round(time.perf_counter() - started, 3),
    }


def _check_apart(source: Source, out: Path) -> None:
    """Refuse an OUT that is the source, or one of its folders of shapes."""
    real, root = Path(os.path.realpath(out)), Path(source.store.root)
    if os.path.isfile(out):
        raise UsageError(f"{out}: this is a file, but the output is a folder; choose another")
    if real.is_relative_to(root):
        inside = "".join(f"{part}/" for part in real.relative_to(root).parts)
        if any(entry.file.path.startswith(inside) for entry in source.entries):
            raise UsageError(f"{out}: it holds the source's shapes; choose another output folder")


def _inputs(source: Source, settings: Settings) -> list[str]:
    root = source.store.root
    paths = [*source.lists, *(entry.file.path for entry in source.entries)]
    inside = [f"{root}/{path}" for path in paths] if os.path.isdir(root) else []
    return [root, *inside, *([settings.classes] if isinstance(settings.classes, str) else [])]


def _difference(earlier: Manifest | None, settings: dict[str, Any]) -> str:
    """The first setting in which the earlier output differs."""
    for name, value in settings.items() if earlier else ():
        before = earlier.settings.get(name)  # type: ignore[union-attr]
        if before != value and not (before is None and name in MESH_OPTIONS):
            return f"it was made with {name} = {before}, not {value}"
    return ""


def _start_workers(settings: Settings, store: Store) -> Workers:
    if settings.scheduler is None:
        return local_workers(settings.workers)
    from modelnet_tool.execution.cluster import Cluster

    return Cluster(settings.scheduler, store.root)


def _first_steps(source: Source) -> Steps:
    """The steps that the source has been through, as its manifest or its first .npz says."""
    for entry in source.entries:
        if entry.steps:
            return entry.steps
    for entry in source.entries:
        if entry.suffix == ".npz":
            with contextlib.suppress(DataError):
                return read_entry(source.store, entry).steps
    return Steps()


def _rows(source: Source, settings: Settings) -> list[Row]:
    copies = {"train": 1 + settings.augment}
    return [Row(e, copy) for e in source.entries for copy in range(copies.get(e.split, 1))]


def _layout(
    command: str,
    settings: Settings,
    source: Source,
    out: Path,
    workers: Workers,
    progress: Progress | None,
) -> Layout:
    if command != "pack":
        tree = TreeLayout(settings, source.classes)
        tree.suffix = f".{settings.format}" if command == "sample" else ""
        return tree
    if settings.layout == "text":
        return TextLayout(settings, source.classes)
    if settings.layout == "pointnet":
        prefix = Path(out if settings.list_prefix is None else settings.list_prefix).as_posix()
        if prefix.splitlines() != [prefix]:
            raise UsageError(f"{prefix!r} can't be in a line of a list; give --list-prefix")
        settings = replace(settings, list_prefix="" if prefix == "." else prefix)
        return PointNetLayout(settings, source.classes)

    synsets = {name: source.synsets.get(name, name) for name in source.classes}
    if set(synsets.values()) <= OFFICIAL_IDS.keys():
        return PartLayout(settings, synsets, OFFICIAL_IDS)
    labels: dict[str, set[int]] = {synset: set() for synset in synsets.values()}
    weights = [entry.file.size + 10_000 for entry in source.entries]
    found = workers.map(partial(_part_labels, source.store), source.entries, weights, progress)
    for entry, own in zip(source.entries, found, strict=True):
        labels[synsets[entry.group]].update(own)
    return PartLayout(settings, synsets, number_parts(labels))


def _part_labels(store: Store, entry: Entry) -> list[int]:
    """The labels that a cloud uses. A bad file has none here, and is reported when it is packed."""
    try:
        shape = read_entry(store, entry)
    except DataError:
        return []
    if not isinstance(shape, Cloud):
        path = store.show(entry.file.path)
        raise UsageError(f"--layout part needs clouds with part labels, but {path} is a mesh")
    return [] if shape.parts is None else np.unique(shape.parts).tolist()
