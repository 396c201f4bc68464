"""Checks of a pack's files: against its manifest, and against the lists that loaders follow."""

from collections.abc import Iterable
from pathlib import Path

from modelnet_tool.execution.workers import Workers
from modelnet_tool.inspection.report import Report
from modelnet_tool.messages import counted, some
from modelnet_tool.settings import SPLITS
from modelnet_tool.shards.lists import CLASS_LIST, globbed_shards, shard_of_line
from modelnet_tool.sources.packs.folder import Pack, ShardList, read_classes, read_shard_list
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Record


def check_manifest(report: Report, folder: Path, manifest: Manifest, workers: Workers) -> None:
    """Check that the folder has the files that its manifest names, as they were written."""
    check_sums(report, folder, manifest.files, workers)
    # Sidecars are the files that hold no shapes, such as the lists of shards.
    for name in manifest.sidecars:
        if not (folder / name).exists():
            report.problem("the manifest names it, but it is missing; pack again", folder / name)
    if manifest.skipped:
        skipped = [item["file"] for item in manifest.skipped]
        report.note(f"made without {counted(len(skipped), 'bad file')}: {some(skipped)}")


def check_sums(report: Report, folder: Path, records: Iterable[Record], workers: Workers) -> None:
    """Compare checksums. A file that is missing is reported by whatever tries to read it."""
    present = [record for record in records if (folder / record.file).is_file()]
    paths = [folder / record.file for record in present]
    # The cost of hashing each file, by which the work is shared out.
    weights = [record.bytes // 4 + 5000 for record in present]
    checksums = workers.map(sha256_of, paths, weights)
    for record, path, checksum in zip(present, paths, checksums, strict=True):
        if checksum != record.sha256:
            problem = "its checksum differs from the manifest's: it was changed or damaged"
            report.problem(problem, path)


def check_lists(report: Report, folder: Path, pack: Pack) -> None:
    """Report wherever a loader would read other shards or classes than this tool does."""
    explained = set()
    for split in SPLITS:
        listed = read_shard_list(folder, split)
        in_list = _check_list(report, folder, pack, listed) if listed else None
        for name in globbed_shards(folder, split):
            if name not in pack.shards or (in_list is not None and name not in in_list):
                problem = "it is not listed, but loaders that glob would train on it"
                report.problem(f"{problem}; remove or list it", folder / name)
                explained.add(name)
    if others := [name for name in pack.not_taken if name not in explained]:
        report.note(f"shards that are no part of the set: {len(others):,} ({some(others)})")

    classes = list(read_classes(folder))
    if pack.manifest and classes and classes != pack.manifest.classes:
        report.problem(f"the list of classes ({CLASS_LIST}) is not the one the labels follow")


def _check_list(report: Report, folder: Path, pack: Pack, listed: ShardList) -> set[str]:
    """Check one split's list, and give the shards that it names."""
    names: set[str] = set()
    for number, line in listed.lines:
        name = shard_of_line(line)
        if name in names:
            report.problem(f"{name} is listed twice; remove one line", listed.path, number)
        # A missing shard that is in `pack.shards` is reported by the attempt to read it.
        elif name not in pack.shards and not (folder / name).is_file():
            report.problem(f"the listed shard {name} is missing; get it again", listed.path, number)
        names.add(name)

    number, line = listed.lines[0]
    if line != shard_of_line(line) and not Path(line).exists():
        note = f"PointNet opens each line as it stands, and {line} is not found from here"
        report.note(note, listed.path, number)
    return names
