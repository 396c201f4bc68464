"""From the rows or files that a pack stores to its shapes, and back."""

from collections import defaultdict
from collections.abc import Iterable

from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source


def rows_by_shape(rows: Iterable[Entry]) -> list[list[Entry]]:
    """The rows of each shape, in their given order. A shape is a class, a name and a split."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.class_name, row.name, row.split].append(row)
    return list(groups.values())


def as_shapes(rows: Iterable[Entry]) -> list[Entry]:
    """An entry for each shape: its original, with its copies and further rows as `others`."""
    entries = []
    for group in rows_by_shape(rows):
        first, *others = sorted(group, key=lambda row: row.copy)
        entries.append(first._replace(others=tuple(others)) if others else first)
    return entries


def rows_in_order(source: Source) -> list[Entry]:
    """Every row or cloud of a source, in the order in which a pack stores them.

    Files that no manifest or list of shards puts in order come last, in the source's order.
    """
    rank_of = {path: rank for rank, path in enumerate(source.lists)}

    def position(entry: Entry) -> tuple[int, int]:
        path = entry.files[0].path if entry.files else ""
        return rank_of.get(path, len(rank_of)), entry.row or 0

    return sorted((row for entry in source.entries for row in entry.members()), key=position)
