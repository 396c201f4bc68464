"""Inspect a folder of shards, ours or anyone's, or one shard of it."""

import bisect
import itertools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.inspection.report import Item, Report, SetFacts
from modelnet_tool.inspection.shard import (
    Shard,
    ShardFacts,
    check_shard,
    geometry_facts,
    read_shards,
)
from modelnet_tool.layouts import reading
from modelnet_tool.remarks import some
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.entry import missing_classes
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Record


@dataclass
class PackFacts(SetFacts):
    radius: dict[str, float] | None = None
    shards: dict[str, dict[str, int]] = field(default_factory=dict)
    mean_extent: dict[str, dict[str, float]] = field(default_factory=dict)


def has_shards(folder: Path) -> bool:
    return any(
        reading.globbed_shards(folder, s) or reading.listed_shards(folder, s) for s in SPLITS
    )


def inspect_shard(
    path: Path, manifest: Manifest | None, workers: Workers, progress: Progress | None
) -> Report:
    report = Report("shard", str(path), ShardFacts())
    classes = reading.class_names(path.parent)
    for shard in read_shards(report, [path], workers, progress):
        check_shard(report, shard, classes)
        report.facts = shard.facts()
        _note_sorted(report, "the shard", [shard])
        _offer_rows(report, [shard], classes)
    records = [record for record in manifest.files if record.file == path.name] if manifest else []
    check_sums(report, path.parent, records, workers)
    return report


def inspect_pack(
    folder: Path, manifest: Manifest | None, workers: Workers, progress: Progress | None
) -> Report:
    report = Report("pack", str(folder))
    classes = reading.class_names(folder)
    names = {split: _shard_names(report, folder, split, manifest) for split in SPLITS}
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
    _note_leaks(report, splits)
    _note_extents(report, extents)
    return report


def check_manifest(report: Report, folder: Path, manifest: Manifest, workers: Workers) -> None:
    check_sums(report, folder, manifest.files, workers)
    for name in manifest.sidecars:
        if not (folder / name).exists():
            report.problem("the manifest names it, but it is missing; pack again", folder / name)
    if manifest.skipped:
        skipped = [item["file"] for item in manifest.skipped]
        report.note(f"made without {len(skipped):,} bad files: {some(skipped)}")


def check_sums(report: Report, folder: Path, records: list[Record], workers: Workers) -> None:
    """A file that is missing is reported by whatever tries to read it."""
    records = [record for record in records if (folder / record.file).is_file()]
    paths = [folder / record.file for record in records]
    sums = workers.map(sha256_of, paths, [record.bytes // 4 + 5000 for record in records])
    for record, path, found in zip(records, paths, sums, strict=True):
        if found != record.sha256:
            report.problem(
                "its checksum differs from the manifest's: it was changed or damaged", path
            )


def _shard_names(report: Report, folder: Path, split: str, manifest: Manifest | None) -> list[str]:
    """Every shard that some loader would read, with a problem wherever loaders would disagree."""
    globbed = reading.globbed_shards(folder, split)
    recorded = reading.recorded_shards(manifest, split) if manifest else None
    listed = None
    if found := reading.listed_shards(folder, split):
        path, lines = found
        listed = []
        for number, line in lines:
            name = reading.shard_of_line(line)
            if not (folder / name).is_file():
                report.problem(f"the listed shard {name} is missing; get it again", path, number)
            elif name in listed:
                report.problem(f"{name} is listed twice; remove one line", path, number)
            listed.append(name)
        for number, line in lines[:1]:
            if line != reading.shard_of_line(line) and not Path(line).exists():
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


def _note_leaks(report: Report, splits: dict[str, list[Shard]]) -> None:
    def place(shards: list[Shard], row: int) -> str:
        shard, own = _locate(shards, row)
        return f"{shard.path.name} row {own}"

    digests = {s: np.concatenate([x.rows["digest"] for x in own]) for s, own in splits.items()}
    for one, other in itertools.combinations(splits, 2):
        shared, here, there = np.intersect1d(digests[one], digests[other], return_indices=True)
        if len(shared):
            example = f"{place(splits[one], here[0])} and {place(splits[other], there[0])}"
            report.note(f"identical rows in {one} and {other}: {len(shared):,}, such as {example}")


def _note_extents(report: Report, extents: dict[str, dict[str, float]]) -> None:
    for split, extent in extents.items():
        sides = ", ".join(f"{axis} {side:.3g}" for axis, side in extent.items())
        report.note(f"mean extent along each axis in {split}: {sides}; models take y as up")
    for one, other in itertools.combinations(extents, 2):
        a, b = (np.array(list(extents[split].values())) for split in (one, other))
        nearest = min(
            np.abs(a - b[list(order)]).sum() for order in itertools.permutations(range(3))
        )
        if np.abs(a - b).sum() > max(3 * nearest, 0.06 * a.sum()):
            report.note(f"{one} and {other} seem to have different axes: their extents are swapped")
