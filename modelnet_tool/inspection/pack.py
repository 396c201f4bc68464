"""Inspect a folder of shards, ours or anyone's, or one shard of it."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.inspection.report import Item, Report, SetFacts
from modelnet_tool.inspection.shard import (
    Shard,
    ShardFacts,
    check_shard,
    geometry_facts,
    read_shards,
)
from modelnet_tool.inspection.twins import equal_rows, report_twins, write_twins
from modelnet_tool.inspection.upright import sideways_notes
from modelnet_tool.messages import some
from modelnet_tool.settings import SPLITS, Settings
from modelnet_tool.sources import shard_files
from modelnet_tool.sources.entry import missing_classes
from modelnet_tool.sources.selection import open_source
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Record


@dataclass
class PackFacts(SetFacts):
    radius: dict[str, float] | None = None
    shards: dict[str, dict[str, int]] = field(default_factory=dict)
    mean_extent: dict[str, dict[str, float]] = field(default_factory=dict)


def has_shards(folder: Path) -> bool:
    return bool(shard_files.find_shards(folder))


def inspect_shard(
    path: Path, manifest: Manifest | None, workers: Workers, progress: Progress | None
) -> Report:
    report = Report("shard", str(path), ShardFacts())
    classes = [*shard_files.classes_and_synsets(path.parent)] or None
    for shard in read_shards(report, [path], workers, progress):
        check_shard(report, shard, classes)
        report.facts = shard.facts()
        _note_sorted(report, "the shard", [shard])
        _offer_rows(report, [shard], classes)
    records = [record for record in manifest.files if record.file == path.name] if manifest else []
    check_sums(report, path.parent, records, workers)
    return report


def inspect_pack(
    folder: Path,
    manifest: Manifest | None,
    settings: Settings,
    workers: Workers,
    progress: Progress | None,
) -> Report:
    report = Report("pack", str(folder))
    classes = [*shard_files.classes_and_synsets(folder)] or None
    names = {split: _shard_names(report, folder, split, manifest) for split in SPLITS}
    for name, split in shard_files.find_shards(folder).items() if not any(names.values()) else ():
        names[split or "train"] += [name] * (folder / name).exists()
    paths = list({folder / name: None for own in names.values() for name in own})
    shards = read_shards(report, paths, workers, progress)
    for shard in shards:
        check_shard(report, shard, classes)
    shards = [shard for shard in shards if len(shard)]
    splits = {s: own for s in SPLITS if (own := [x for x in shards if x.path.name in names[s]])}
    _check_alike(report, shards)
    if manifest:
        check_manifest(report, folder, manifest, workers)
        if classes is not None and classes != manifest.classes:
            report.problem("the list of classes (shape_names.txt) is not the one the labels follow")

    _offer_rows(report, shards, classes)
    tallies = {
        split: Counter(g for x in own for g in x.row_classes(classes))
        for split, own in splits.items()
    }
    found = sorted(set(report.row_classes) - {*(classes or ())}, key=lambda name: (len(name), name))
    every = [*(classes or ()), *found]
    counts = {split: {name: row[name] for name in every} for split, row in tallies.items()}
    extents = {split: geometry_facts(own).extent or {} for split, own in splits.items()}
    sizes = {x.path.name: (len(x), x.forms["data"].shape[1], x.path.stat().st_size) for x in shards}
    table = {
        n: dict(zip(("rows", "points", "bytes"), own, strict=True)) for n, own in sizes.items()
    }
    report.facts = PackFacts(
        radius=geometry_facts(shards).radius, shards=table, mean_extent=extents
    )
    report.facts.count(counts, every)
    for text in missing_classes(counts):
        report.note(text)
    for split, own in splits.items():
        _note_sorted(report, split, own)
    _compare_rows(report, folder, shards, settings)
    return report


def check_manifest(report: Report, folder: Path, manifest: Manifest, workers: Workers) -> None:
    check_sums(report, folder, manifest.files, workers)
    for name in manifest.sidecars:
        if not (folder / name).exists():
            report.problem("the manifest names it, but it is missing; pack again", folder / name)
    if manifest.skipped:
        skipped = [item["file"] for item in manifest.skipped]
        report.note(f"made without {len(skipped):,} bad files: {some(skipped)}")


def check_sums(report: Report, folder: Path, listed: Iterable[Record], workers: Workers) -> None:
    """A file that is missing is reported by whatever tries to read it."""
    records = [record for record in listed if (folder / record.file).is_file()]
    paths = [folder / record.file for record in records]
    sums = workers.map(sha256_of, paths, [record.bytes // 4 + 5000 for record in records])
    for record, path, found in zip(records, paths, sums, strict=True):
        if found != record.sha256:
            report.problem(
                "its checksum differs from the manifest's: it was changed or damaged", path
            )


def _shard_names(report: Report, folder: Path, split: str, manifest: Manifest | None) -> list[str]:
    """Every shard that some loader would read, with a problem wherever loaders would disagree."""
    globbed = shard_files.globbed_shards(folder, split)
    recorded = shard_files.recorded_shards(manifest, split) if manifest else None
    listed = None
    if found := shard_files.listed_shards(folder, split):
        path, lines = found
        listed = []
        for number, line in lines:
            name = shard_files.shard_of_line(line)
            if not (folder / name).is_file():
                report.problem(f"the listed shard {name} is missing; get it again", path, number)
            elif name in listed:
                report.problem(f"{name} is listed twice; remove one line", path, number)
            listed.append(name)
        for number, line in lines[:1]:
            if line != shard_files.shard_of_line(line) and not Path(line).exists():
                text = f"PointNet opens each line as it stands, and {line} is not found from here"
                report.note(text, path, number)
    for name in globbed:
        if any(names is not None and name not in names for names in (listed, recorded)):
            text = "it is not listed, but loaders that glob would train on it; remove or list it"
            report.problem(text, folder / name)
    names = dict.fromkeys([*(recorded or ()), *(listed or ()), *globbed])
    return [name for name in names if name not in (listed or ()) or (folder / name).is_file()]


def _check_alike(report: Report, shards: list[Shard]) -> None:
    def outline(shard: Shard) -> dict[str, tuple[int, ...]]:
        known = ("data", "label", "normal", "pid")
        return {name: shard.forms[name].shape[1:] for name in known if name in shard.forms}

    for shard in shards[1:]:
        if outline(shard) != outline(shards[0]):
            text = f"its rows are {outline(shard)}, but those of {shards[0].path.name}"
            report.problem(f"shapes disagree: {text} are {outline(shards[0])}", shard.path)


def _locate(shards: list[Shard], row: int) -> tuple[Shard, int]:
    """The shard that holds a row counted over all of them, and the row's place in it."""
    starts = [0, *itertools.accumulate(map(len, shards))]
    at = bisect.bisect_right(starts, row) - 1
    return shards[at], row - starts[at]


def _offer_rows(report: Report, shards: list[Shard], classes: list[str] | None) -> None:
    def item(row: int) -> Item:
        shard, own = _locate(shards, row)
        return shard.item(own, report.row_classes[row])

    report.offer([name for shard in shards for name in shard.row_classes(classes)], item)


def _note_sorted(report: Report, what: str, shards: list[Shard]) -> None:
    labels = np.concatenate([shard.rows.get("label", np.empty(0)) for shard in shards])
    runs, kinds = 1 + np.count_nonzero(np.diff(labels)), len(np.unique(labels))
    if 1 < kinds == runs < len(labels):
        report.note(f"the rows of {what} are sorted by label, so a loader must shuffle all of them")


def _compare_rows(report: Report, folder: Path, shards: list[Shard], settings: Settings) -> None:
    """Look for equal rows, and for some that lie on their side."""
    try:
        listed = open_source(folder).entries
    except DataError as error:
        report.problems += [] if report.problems else [error]
        return
    measured = {shard.path.name: shard.rows for shard in shards}
    rows = [
        (e, measured[e.file.path], e.known.row)
        for e in listed
        if e.known and e.file.path in measured
    ]
    entries = [entry for entry, _, _ in rows]
    groups = equal_rows(
        {index: bytes(own["digest"][row]) for index, (_, own, row) in enumerate(rows)}
    )
    twins = [[entries[index] for index in group] for group in groups if group[1:]]
    report_twins(report, twins)
    if settings.twins:
        write_twins(Path(settings.twins), entries, twins)
    for text in (
        sideways_notes(entries, np.array([own["extent"][row] for _, own, row in rows]))
        if rows
        else ()
    ):
        report.note(text)
