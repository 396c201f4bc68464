"""The table that --twins writes, and that --exclude reads."""

import csv
import io
from collections import Counter

from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.tables.names import as_cell, shape_reference

# Twins are copies of one shape. Of each group, keep a test shape, else one of val, else of train.
_KEPT_FIRST = ("test", "val", "train")


def twins_table(entries: list[Entry], groups: list[list[Entry]]) -> bytes:
    """CSV with a row for each shape to drop: its name, and the name of its twin that stays.

    entries: every shape of the set. Test shapes are never listed, and one of each group stays.
    """
    uses = Counter((entry.class_name, entry.name) for entry in entries)

    def cell(entry: Entry) -> str:
        ambiguous = uses[entry.class_name, entry.name] > 1
        return as_cell(shape_reference(entry, ambiguous))

    # A shape with several rows in a pack can be in several groups, but is listed once.
    twin_by_dropped: dict[str, str] = {}
    for group in sorted(groups, key=lambda group: (group[0].class_name, group[0].name)):
        kept, *others = sorted(group, key=_order_of_keeping)
        for entry in others:
            if entry.split != "test" and cell(entry) != cell(kept):
                twin_by_dropped.setdefault(cell(entry), cell(kept))

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["name", "twin"])
    writer.writerows(twin_by_dropped.items())
    return text.getvalue().encode("utf-8", "surrogateescape")


def _order_of_keeping(entry: Entry) -> tuple[int, str, str]:
    return _KEPT_FIRST.index(entry.split), entry.class_name, entry.name
