"""`modelnet40_normal_resampled`: a text file for each shape, and lists of their names."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.layouts.layout import FileLayout, Unit, lines
from modelnet_tool.shapes import Cloud
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.output import Namesakes


class TextLayout(FileLayout):
    name = "text"
    suffix, pattern = ".txt", "{class}/{name}.txt"
    stores = ("normals",)
    namesakes = Namesakes(
        caches=r"modelnet[0-9]+_(train|test|val)_[0-9]+pts(_fps)?\.dat"
        r"|modelnet40_(train|test|val)(_[0-9]+points)?(_uniform)?\.pth"
    )

    def name_files(self, entries: list[Entry]) -> Iterator[tuple[str, Entry]]:
        for class_name, members in itertools.groupby(entries, lambda entry: entry.class_name):
            yield from _name_files(class_name, list(members))

    def encode(self, shape: Cloud, entry: Entry) -> tuple[str, bytes]:
        if self.settings.no_normalize and 0 < (size := np.ptp(shape.points, axis=0).max()) < 1e-3:
            raise DataError(f"six decimals would lose a size of {size:g}; leave out --no-normalize")
        table = shape.points if shape.normals is None else np.hstack([shape.points, shape.normals])
        return self.suffix, print_rows(table, [6] * table.shape[1], ",")

    def sidecars(self, units: list[Unit]) -> Iterator[tuple[str, bytes]]:
        prefix = f"modelnet{len(self.classes)}"
        yield "filelist.txt", lines(f"{unit.name}.txt" for unit in units)
        yield "shape_names.txt", lines(self.classes)
        yield f"{prefix}_shape_names.txt", lines(self.classes)
        names = defaultdict(list)
        for unit in units:
            names[unit.entries[0].split].append(unit.name.partition("/")[2])
        for split, own in names.items():
            yield f"{prefix}_{split}.txt", lines(own)


def _name_files(class_name: str, entries: list[Entry]) -> list[tuple[str, Entry]]:
    """Loaders take the class from a name up to its last underscore, so others get a number."""
    kept: dict[str, Entry] = {}
    renamed = []
    for entry in entries:
        name = entry.name
        fits = name.rpartition("_")[0] == class_name and name.splitlines() == [name.strip()]
        if fits and not entry.copy and name not in kept:
            kept[name] = entry
        else:
            renamed.append(entry)
    numbered = (f"{class_name}_{number:04d}" for number in itertools.count(1))
    named = [*kept.items(), *zip((n for n in numbered if n not in kept), renamed, strict=False)]
    return [
        (f"{class_name}/{name}", entry) for name, entry in sorted(named, key=lambda pair: pair[0])
    ]
