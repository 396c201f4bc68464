"""Find *twins*, shapes that are copies of each other, and report any that leak across splits."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from modelnet_tool.execution.workers import Workers
from modelnet_tool.geometry import twins
from modelnet_tool.inspection.report import Report, SetFacts
from modelnet_tool.messages import Flag, some
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.reader import Reader

_MOST_GROUPS_NOTED = 10


class Twins(NamedTuple):
    """What a search for twins found.

    groups: each has two or more shapes that are copies of each other.
    cut_short: how many meshes had more look-alikes than they were compared with.
    """

    groups: list[list[Entry]]
    cut_short: int


def find_twins(
    entries: list[Entry],
    digests: dict[int, bytes],
    signatures: dict[int, Array],
    reader: Reader,
    workers: Workers,
) -> Twins:
    """The groups of twins among these entries.

    digests: by position in `entries`, a hash of the numbers of each shape that can be read.
    signatures: likewise, each mesh's `twins.signature`, which rules out most pairs.
    """
    # Equal shapes are twins without a comparison, and the first of them stands for the rest.
    groups = {rows[0]: rows for rows in equal_rows(digests)}
    mesh_rows = [row for row in groups if row in signatures]

    confirm = partial(_confirm, [entries[row] for row in mesh_rows], reader, workers)
    found = twins.find_groups(np.array([signatures[row] for row in mesh_rows]), confirm)
    for leader, *followers in found.groups:
        for follower in followers:
            groups[mesh_rows[leader]] += groups.pop(mesh_rows[follower])

    twin_rows = sorted(sorted(rows) for rows in groups.values() if len(rows) > 1)
    twin_entries = [[entries[row] for row in rows] for rows in twin_rows]
    return Twins(twin_entries, found.cut_short)


def equal_rows(digests: dict[int, bytes]) -> list[list[int]]:
    """The rows, grouped by their digests. A row that equals no other is a group of one."""
    rows_by_digest = defaultdict(list)
    for row, digest in digests.items():
        rows_by_digest[digest].append(row)
    return list(rows_by_digest.values())


def _confirm(
    meshes: list[Entry], reader: Reader, workers: Workers, pairs: list[twins.Pair]
) -> Iterable[bool]:
    """For each pair of positions in `meshes`, whether they are twins."""
    tasks = [(meshes[pair.first], meshes[pair.second], pair.turns) for pair in pairs]
    # The cost of each comparison, in bytes of input, by which the work is shared out.
    weights = [4 * (first.size + second.size) + 100_000 for first, second, _ in tasks]
    return workers.map(partial(_read_and_compare, reader), tasks, weights)


def _read_and_compare(reader: Reader, task: tuple[Entry, Entry, list[int]]) -> bool:
    first, second, turns = task
    one = reader.read(first)
    other = reader.read(second)
    return isinstance(one, Mesh) and isinstance(other, Mesh) and twins.are_twins(one, other, turns)


def report_twins(report: Report, groups: list[list[Entry]], cut_short: int = 0) -> None:
    """Put groups of twins into the report of a set: its facts, its notes and its `twin_groups`.

    Groups that span several splits come first, and then groups that span several classes.
    """
    groups = [group for group in map(_without_own_copies, groups) if len(group) > 1]
    groups.sort(key=lambda group: (_spans_splits(group), _spans_classes(group)), reverse=True)
    report.twin_groups = groups

    facts = report.facts
    assert isinstance(facts, SetFacts)
    facts.twins = [[entry.id for entry in group] for group in groups]
    for group in filter(_spans_splits, groups):
        facts.leaked += sum(entry.split == "test" for entry in group)

    for group in groups[:_MOST_GROUPS_NOTED]:
        _note_group(report, group)
    if facts.leaked:
        report.note(
            "to keep these twins of test shapes out of training, add "
            + Flag("twins", "twins.csv")
            + ", then pack with "
            + Flag("exclude", "twins.csv")
        )
    if cut_short:
        report.note(
            f"meshes with more look-alikes than the {twins.MOST_LOOK_ALIKES} nearest that each "
            f"is compared with: {cut_short:,}; some of their twins may have been missed"
        )


def _note_group(report: Report, group: list[Entry]) -> None:
    """Add a note that lists a group's shapes, if it spans several splits or classes."""
    spanned = []
    if _spans_splits(group):
        spanned.append("splits")
    if _spans_classes(group):
        spanned.append("classes")
    if spanned:
        ids = [entry.id for entry in group]
        report.note(f"twins across {' and '.join(spanned)}: {some(ids, 6)}")


def _without_own_copies(group: list[Entry]) -> list[Entry]:
    """The group without any --augment copy whose original, or an earlier copy, is in the group."""
    shapes = {_shape_of(entry) for entry in group if not entry.copy}
    kept = []
    for entry in group:
        if not entry.copy or _shape_of(entry) not in shapes:
            shapes.add(_shape_of(entry))
            kept.append(entry)
    return kept


def _shape_of(entry: Entry) -> tuple[str, str, str]:
    return entry.class_name, entry.name, entry.split


def _spans_splits(group: list[Entry]) -> bool:
    return len({entry.split for entry in group}) > 1


def _spans_classes(group: list[Entry]) -> bool:
    return len({entry.class_name for entry in group}) > 1
