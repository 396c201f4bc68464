"""Find the shapes of a data set that are copies of each other, and tell what they leak."""

import csv
import io
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from modelnet_tool.errors import UsageError
from modelnet_tool.execution.workers import Workers
from modelnet_tool.geometry.twins import are_twins, likely_pairs, turns_between
from modelnet_tool.inspection.report import Report
from modelnet_tool.messages import some
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.sources.entry import Entry, Reader
from modelnet_tool.storage.disk import writing_to

_HEADER = "name,twin"
_KEPT_FIRST = ("test", "val", "train")


def find_twins(
    entries: list[Entry],
    digests: dict[int, bytes],
    signatures: dict[int, Array],
    reader: Reader,
    workers: Workers,
) -> list[list[Entry]]:
    """By an entry's place: a digest of its numbers if it can be read, and a mesh's signature."""
    groups = {members[0]: members for members in equal_rows(digests)}
    left = [index for index in groups if index in signatures]
    # Those that are near a leader but not its twin may yet be twins of each other.
    while len(left) > 1:
        pairs = [
            (left[a], left[b]) for a, b in likely_pairs(np.array([signatures[n] for n in left]))
        ]
        tries = [
            (a, b, turns)
            for a, b in pairs
            if (turns := turns_between(signatures[a], signatures[b]))
        ]
        items = ((entries[a], entries[b], turns) for a, b, turns in tries)
        weights = [4 * (entries[a].size + entries[b].size) + 100_000 for a, b, _ in tries]
        verdicts = workers.map(partial(_confirm, reader), items, weights)
        for (leader, other, _), verdict in zip(tries, verdicts, strict=True):
            if verdict and other in groups:
                groups[leader] += groups.pop(other)
        left = sorted({other for _, other in pairs if other in groups})
    return [
        [entries[index] for index in members]
        for members in sorted(map(sorted, groups.values()))
        if members[1:]
    ]


def equal_rows(digests: dict[int, bytes]) -> list[list[int]]:
    equal = defaultdict(list)
    for index, digest in digests.items():
        equal[digest].append(index)
    return list(equal.values())


def _confirm(reader: Reader, item: tuple[Entry, Entry, list[int]]) -> bool:
    one, other = reader.read(item[0]), reader.read(item[1])
    return isinstance(one, Mesh) and isinstance(other, Mesh) and are_twins(one, other, item[2])


def report_twins(report: Report, groups: list[list[Entry]]) -> None:
    """Those that leak across splits come first, then those whose labels disagree."""

    def crosses(group: list[Entry]) -> tuple[bool, bool]:
        return len({e.split for e in group}) > 1, len({e.class_name for e in group}) > 1

    groups = sorted(groups, key=crosses, reverse=True)
    report.facts.twins = [[entry.id for entry in group] for group in groups]
    report.facts.leaked = sum(
        e.split == "test" for group in groups if crosses(group)[0] for e in group
    )
    for group in [group for group in groups if any(crosses(group))][:10]:
        kinds = [word for word, on in zip(("splits", "classes"), crosses(group), strict=True) if on]
        names = [entry.id for entry in group]
        report.note(f"twins across {' and '.join(kinds)}: {some(names, 6)}")
    if report.facts.leaked:
        report.note(
            "for a training set with no twin in test, add --twins FILE, then pack --exclude FILE"
        )


def require_own_table(path: Path) -> None:
    if (
        path.is_file()
        and path.stat().st_size
        and not path.read_bytes().startswith(_HEADER.encode())
    ):
        raise UsageError(f"{path}: it exists, and is not a table of twins; choose another name")


def write_twins(path: Path, entries: list[Entry], groups: list[list[Entry]]) -> None:
    """A row for each shape outside `test` that has a twin to keep."""
    uses = Counter((entry.class_name, entry.name) for entry in entries)

    def name(entry: Entry) -> str:
        return (
            f"{entry.class_name}/{entry.name}"
            if uses[entry.class_name, entry.name] == 1
            else entry.id
        )

    text = io.StringIO()
    for group in groups:
        kept, *others = sorted(group, key=lambda entry: _KEPT_FIRST.index(entry.split))
        rows = [(name(entry), name(kept)) for entry in others if entry.split != "test"]
        csv.writer(text, lineterminator="\n").writerows(row for row in rows if row[0] != row[1])
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(f"{_HEADER}\n{text.getvalue()}".encode("utf-8", "surrogateescape"))
