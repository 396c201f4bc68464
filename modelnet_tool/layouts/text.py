"""`modelnet40_normal_resampled`: a text file for each shape, and lists of their names."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.layouts.layout import Layout, Row, Unit, WholeFile, lines
from modelnet_tool.shapes import Cloud, Mesh
from modelnet_tool.storage.output import Namesakes


class TextLayout(Layout):
    name = "text"
    suffix = ".txt"
    namesakes = Namesakes(
        caches=r"modelnet[0-9]+_(train|test|val)_[0-9]+pts(_fps)?\.dat"
        r"|modelnet40_(train|test|val)(_[0-9]+points)?(_uniform)?\.pth"
    )

    def plan(self, rows: list[Row], bad: set[str]) -> list[Unit]:
        units = []
        for group, members in itertools.groupby(rows, lambda row: row.entry.group):
            units += _name_files(group, list(members))
        return [unit for unit in units if unit.rows[0].entry.file.path not in bad]

    def encode(self, shape: Mesh | Cloud, row: Row) -> WholeFile:
        assert isinstance(shape, Cloud)
        if self.settings.no_normalize and 0 < (size := np.ptp(shape.points, axis=0).max()) < 1e-3:
            raise DataError(f"six decimals would lose a size of {size:g}; leave out --no-normalize")
        table = shape.points if shape.normals is None else np.hstack([shape.points, shape.normals])
        return WholeFile(".txt", print_rows(table, [6] * table.shape[1], ","))

    def sidecars(self, units: list[Unit]) -> Iterator[tuple[str, bytes]]:
        prefix = f"modelnet{len(self.classes)}"
        yield "filelist.txt", lines(f"{unit.name}.txt" for unit in units)
        yield "shape_names.txt", lines(self.classes)
        yield f"{prefix}_shape_names.txt", lines(self.classes)
        names = defaultdict(list)
        for unit in units:
            names[unit.rows[0].entry.split].append(unit.name.partition("/")[2])
        for split, own in names.items():
            yield f"{prefix}_{split}.txt", lines(own)


def _name_files(group: str, rows: list[Row]) -> list[Unit]:
    """Loaders take the class from a name up to its last underscore, so others get a number."""
    kept: dict[str, Row] = {}
    renamed = []
    for row in rows:
        name = row.entry.name
        fits = name.rpartition("_")[0] == group and name.splitlines() == [name.strip()]
        if fits and not row.copy and name not in kept:
            kept[name] = row
        else:
            renamed.append(row)
    numbered = (f"{group}_{number:04d}" for number in itertools.count(1))
    named = [*kept.items(), *zip((n for n in numbered if n not in kept), renamed, strict=False)]
    return [Unit(f"{group}/{name}", [row]) for name, row in sorted(named, key=lambda pair: pair[0])]
