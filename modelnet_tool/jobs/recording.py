"""The manifest of a finished job, and the files that go with its units."""

from collections.abc import Iterator
from typing import Any

from modelnet_tool.execution.workers import Workers
from modelnet_tool.jobs.build import Built
from modelnet_tool.layouts.layout import Layout
from modelnet_tool.messages import as_flag, spell
from modelnet_tool.settings import MESH_OPTIONS, options_of
from modelnet_tool.sources.source import Counts, Source, count_by_class
from modelnet_tool.storage.earlier import EarlierOutput
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Facts
from modelnet_tool.storage.staging import Staging
from modelnet_tool.storage.table import TABLE

# For these options a manifest has the value that the shapes were sampled with, and not the one
# asked for. It is None if the shapes differ, or if the option did not apply.
AS_APPLIED = (*MESH_OPTIONS, "method")
# These name files, only say where the output lies, or only say how the job is run.
_NOT_RECORDED = {"pattern", "labels", "exclude", "classes", "part_map", "row"}
_NOT_RECORDED |= {"list_prefix", "cache", "skip_bad", "overwrite", "workers", "scheduler"}


def recorded_settings(layout: Layout) -> dict[str, Any]:
    """The command and its options, as JSON values."""
    recorded: dict[str, Any] = {"command": layout.command}
    for name in options_of(layout.command):
        if name not in _NOT_RECORDED:
            value = getattr(layout.settings, name)
            recorded[name] = list(value) if isinstance(value, tuple) else value
    return recorded


def stage_sidecars(
    layout: Layout, built: Built, earlier: EarlierOutput, staging: Staging, workers: Workers
) -> dict[str, str]:
    """Write the lists, the table of shapes and any derived files. Gives their checksums."""
    checksums = {name: staging.put(name, [data]) for name, data in layout.sidecars(built.units)}
    table = ("".join(unit.lines).encode() for unit in built.finished)
    checksums[TABLE] = staging.put(TABLE, table)

    derived = layout.derived_files()
    if not derived:
        return checksums
    unit_checksums = {record.file: record.sha256 for record in built.records}
    is_as_before = (unit_checksums | checksums).items() <= earlier.listed.items()

    def locate(file: str) -> str:
        is_in_place = earlier.listed.get(file) == unit_checksums[file] and earlier.is_intact(file)
        return f"{earlier.folder if is_in_place else staging.files}/{file}"

    for name in derived:
        if is_as_before and earlier.is_intact(name):
            checksums[name] = earlier.listed[name]
        else:
            # A cluster's workers can't read the files in staging.
            local_workers = workers if workers.local else Workers()
            pieces = layout.derive(name, built.units, locate, local_workers)
            checksums[name] = staging.put(name, pieces)
    return checksums


def count_rows(classes: list[str], built: Built) -> Counts:
    """How many rows or clouds each split has of each class."""
    return count_by_class(classes, _split_and_class_of_rows(built))


def _split_and_class_of_rows(built: Built) -> Iterator[tuple[str, str]]:
    for unit, finished in zip(built.units, built.finished, strict=True):
        for assignment, row in unit.slots:
            rows = len(finished.lines) if row is None else 1
            yield from [(assignment.entry.split, assignment.entry.class_name)] * rows


def manifest_of(
    layout: Layout,
    source: Source,
    built: Built,
    facts: Facts,
    counts: Counts,
    sidecars: dict[str, str],
) -> Manifest:
    """The manifest of a build.

    facts: those of all its files, merged. sidecars: the checksum of each file that holds no shapes.
    """
    settings = recorded_settings(layout)
    applied = facts.history.sample or {}
    for name in AS_APPLIED:
        if name in settings:
            settings[name] = applied.get(name)
    skipped = [
        {"file": entry_id, "line": error.line, "message": spell(error.reason, as_flag)}
        for entry_id, error in sorted(built.bad.items())
    ]
    return Manifest(
        layout=layout.name,
        file_pattern=layout.pattern,
        settings=settings,
        classes=source.classes,
        synsets=source.synsets,
        has_splits=source.has_splits,
        splits={split: sum(row.values()) for split, row in counts.items()},
        sidecars=list(sidecars),
        sidecar_sha256=sidecars,
        skipped=skipped,
        files=built.records,
    )
