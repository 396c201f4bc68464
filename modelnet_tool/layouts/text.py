"""`modelnet40_normal_resampled`: a text file for each shape, and lists of their names."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.layouts.layout import FileLayout, Unit, lines, names_in
from modelnet_tool.layouts.text_cache import cache_pieces, cloud_item
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.settings import SPLITS, Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.output import Namesakes

_MODELNET10 = {"bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa"}
_MODELNET10 |= {"table", "toilet"}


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
        table = six_decimals(shape, self.settings)
        return self.suffix, print_rows(table, [6] * table.shape[1], ",")

    def sidecars(self, units: Iterable[Unit]) -> Iterator[tuple[str, bytes]]:
        """Loaders open no other lists than those of ModelNet40 and ModelNet10."""
        yield "filelist.txt", lines(f"{unit.name}.txt" for unit in units)
        yield "shape_names.txt", lines(self.classes)
        sets = {"modelnet40": self.classes}
        if _MODELNET10.issubset(self.classes):
            sets["modelnet10"] = [name for name in self.classes if name in _MODELNET10]
        for prefix, classes in sets.items():
            yield f"{prefix}_shape_names.txt", lines(classes)
            for split in SPLITS:
                paths, chosen = (name.split("/") for name in names_in(units, split)), set(classes)
                text = lines(name for folder, name in paths if folder in chosen)
                if text or split != "val":
                    yield f"{prefix}_{split}.txt", text

    def derived(self) -> list[str]:
        count = self.settings.cache
        return [f"modelnet40_{split}_{count}pts_fps.dat" for split in ("train", "test") if count]

    def derive(
        self, name: str, units: Iterable[Unit], paths: Iterable[str], map_: Any
    ) -> Iterable[bytes]:
        labels = {class_name: label for label, class_name in enumerate(self.classes)}
        own = [
            (path, labels[unit.entries[0].class_name])
            for unit, path in zip(units, paths, strict=True)
            if f"_{unit.entries[0].split}_" in name
        ]
        read, weight = partial(cloud_item, self.settings.cache or 0), 400 * self.settings.points
        clouds = map_(read, (path for path, _ in own), [weight] * len(own))
        return cache_pieces(clouds, [label for _, label in own])


def six_decimals(cloud: Cloud, settings: Settings) -> Array:
    """(n, 3 or 6): the points and any normals, if six decimals can hold them."""
    if settings.no_normalize and 0 < (size := np.ptp(cloud.points, axis=0).max()) < 2e-3:
        raise DataError(f"six decimals would lose a size of {size:g}; leave out --no-normalize")
    return cloud.points if cloud.normals is None else np.hstack([cloud.points, cloud.normals])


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
