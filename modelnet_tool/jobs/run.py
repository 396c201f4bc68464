"""The job behind `pack`, `sample` and `normalize`: from a source to a published folder."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers, local_workers
from modelnet_tool.jobs.build import Build, Built
from modelnet_tool.jobs.parts import find_parts, stored_parts
from modelnet_tool.jobs.single import run_single
from modelnet_tool.jobs.summary import Summary, summarize
from modelnet_tool.jobs.task import Task
from modelnet_tool.layouts.layout import Layout, Unit
from modelnet_tool.layouts.table import choose_layout
from modelnet_tool.model.history import History
from modelnet_tool.settings import BYTES, MESH_OPTIONS, OPTIONS, PLACES, Settings
from modelnet_tool.sources.entry import Source, count_by_class
from modelnet_tool.sources.selection import open_source
from modelnet_tool.sources.store import Store, is_shape_file
from modelnet_tool.storage.disk import sha256_of_bytes, writing_to
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.output import Output
from modelnet_tool.storage.record import Facts, Record
from modelnet_tool.storage.staging import Staging, claim

PathLike = str | os.PathLike[str]
# A manifest has what the shapes went through, which is None if they differ or went through none.
_AS_APPLIED = (*MESH_OPTIONS, "method")


def run_job(
    path: PathLike, out: PathLike, settings: Settings, progress: Progress | None
) -> Summary:
    """Run a command over a source, or over one file."""
    started = time.perf_counter()
    choose_layout(settings)[1].check_combination()
    if not is_shape_file(path) and settings.row is None:
        with contextlib.closing(_start_workers(settings, Store.at(path))) as workers:
            summary = _run(path, Path(out), settings, workers, progress)
    elif settings.command == "pack":
        raise UsageError(f"{os.fspath(path)}: pack takes a folder or a .zip, not one file")
    else:
        summary = run_single(Path(path), Path(out), settings)
    summary.seconds = round(time.perf_counter() - started, 3)
    return summary


def _run(
    path: PathLike,
    out: Path,
    settings: Settings,
    workers: Workers,
    progress: Progress | None,
) -> Summary:
    source = open_source(path, settings)
    _check_apart(source, out)
    listing, settings = choose_layout(settings, source.has_part_ids)
    kind: type[Layout] = resolve_name(listing.home)
    settings = settings.with_defaults(_first_steps(source).options())
    settings.check_combination()
    copies = {"train": range(1, 1 + settings.augment)}
    entries = [
        x
        for e in source.entries
        for x in (e, *(e._replace(copy=n) for n in copies.get(e.split, ())))
    ]

    with writing_to(out), claim(out) as staging:
        if workers.local:
            source.reader = source.reader.prepared(source.entries, staging.scratch, workers.map)
        numbers = kind.needs_parts or "parts" in settings.given
        parts = find_parts(source, settings, workers, progress) if numbers else stored_parts(source)
        layout = kind(settings, source, out, parts)
        inputs = partial(_inputs, source, settings)
        output = Output(out, settings.overwrite, layout.namesakes, source.store.root, inputs)
        task = Task(source.reader, layout, str(staging.files) if workers.local else None, numbers)
        build = Build(task, workers, staging, output, progress)
        built = build.run(entries, dict(source.unlisted), partial(_foresee, output, layout))

        sidecars = {name: staging.put(name, [data]) for name, data in layout.sidecars(built.units)}
        sidecars |= _derive(layout, built, sidecars, output, staging, workers)
        counts = count_by_class(source.classes, (e for unit in built.units for e in unit.entries))
        facts = Facts.together([record.facts for record in built.records])
        manifest = _manifest(layout, source, built, facts, counts, sidecars)
        plan = output.replace(manifest, staging)
        staging.clear()
    summary = summarize(str(out), source, manifest, built, facts, counts)
    summary.notes += [f"Parts are taken from each mesh's {parts.kind}s (see --parts)."] * bool(
        parts.kind
    )
    summary.notes += [*layout.notes(built.units), *output.notes(plan, manifest)]
    summary.changed = plan.alters_data
    return summary


def _derive(
    layout: Layout,
    built: Built,
    lists: dict[str, str],
    output: Output,
    staging: Staging,
    workers: Workers,
) -> dict[str, str]:
    """The checksum of each file that is made from the others. It is kept if they are unchanged."""
    earlier, sums = output.earlier, {}
    for name in layout.derived():
        same = (
            earlier
            and built.records == earlier.files
            and lists.items() <= earlier.sidecar_sha256.items()
        )
        if not (checksum := same and output.intact(name)):
            paths = (
                f"{output.folder if output.reusable(r.key) == r else staging.files}/{r.file}"
                for r in built.records
            )
            map_ = workers.map if workers.local else Workers().map
            checksum = staging.put(name, layout.derive(name, built.units, paths, map_))
        sums[name] = checksum
    return sums


def _recorded(layout: Layout) -> dict:
    settings = layout.settings
    return {"command": settings.command, **settings.changing(BYTES, PLACES), **layout.describe()}


def _manifest(
    layout: Layout,
    source: Source,
    built: Built,
    facts: Facts,
    counts: dict[str, dict[str, int]],
    sidecars: dict[str, str],
) -> Manifest:
    recorded = _recorded(layout)
    applied = {
        name: (facts.history.sample or {}).get(name) for name in _AS_APPLIED if name in recorded
    }
    return Manifest(
        layout=layout.name,
        file_pattern=layout.pattern,
        settings=recorded | applied,
        classes=source.classes,
        synsets=source.synsets,
        has_splits=source.has_splits,
        splits={split: sum(row.values()) for split, row in counts.items()},
        sidecars=list(sidecars),
        sidecar_sha256=sidecars,
        skipped=[
            {"file": file, "line": error.line, "message": error.message}
            for file, error in sorted(built.bad.items())
        ],
        files=built.records,
    )


def _foresee(output: Output, layout: Layout, units: Iterable[Unit], made: Record | None) -> None:
    """Refuse as soon as it is plain that --overwrite is needed, and not after hours of work."""
    earlier, why = output.earlier, ""
    for name, value in _recorded(layout).items() if earlier else ():
        before = earlier.settings.get(name, OPTIONS[name].default if name in OPTIONS else value)  # type: ignore[union-attr]
        if before != value and not why and not (before is None and name in _AS_APPLIED):
            why = f"it was made with {name} = {before}, not {value}"

    def files() -> Iterator[tuple[str, str | None]]:
        names = {r.file.rpartition(".")[0]: r.file for r in earlier.files} if earlier else {}
        for unit in units:
            name = names.get(unit.name, unit.name + layout.suffix)
            yield name, made.sha256 if made and made.file == name else None
        yield from ((name, sha256_of_bytes(data)) for name, data in layout.sidecars(units))
        yield from ((name, None) for name in layout.derived())

    output.plan(files(), why)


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
    inside = list(dict.fromkeys(inside))
    return [root, *inside, *settings.tables()]


def _start_workers(settings: Settings, store: Store) -> Workers:
    if settings.scheduler is None:
        return local_workers(settings.workers)
    from modelnet_tool.execution.cluster import Cluster

    return Cluster(settings.scheduler, store.root)


def _first_steps(source: Source) -> History:
    """The steps that the source has been through, as its manifest or its first .npz says."""
    for entry in source.entries:
        if entry.known:
            return entry.known.history
    for entry in itertools.islice((e for e in source.entries if e.suffix == ".npz"), 20):
        with contextlib.suppress(DataError):
            if any((steps := source.reader.read(entry).history).options().values()):
                return steps
    return History()
