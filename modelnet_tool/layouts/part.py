"""PointNet's part segmentation set: shards with `pid`, and the tables that explain the ids."""

from __future__ import annotations

import colorsys
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.layouts.layout import Row, lines
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.layouts.reading import list_names
from modelnet_tool.settings import Settings
from modelnet_tool.shapes import Array, Cloud
from modelnet_tool.sources.shapenet import FIRST_PART, PART_COUNTS

# For each synset, the id of each label that its files use.
PartIds = dict[str, dict[int, int]]

OFFICIAL_IDS: PartIds = {
    synset: {part: part for part in range(FIRST_PART[synset], FIRST_PART[synset] + count)}
    for synset, count in PART_COUNTS.items()
}
NO_LABELS = "it has no part labels: they are a last column of whole numbers, or `parts` in an .npz"


def number_parts(labels: dict[str, set[int]]) -> PartIds:
    """Ids that are unique over all classes. Labels that already run from 0 like that are kept."""
    pairs = [(synset, label) for synset, own in labels.items() for label in sorted(own)]
    keep = sorted(label for _, label in pairs) == list(range(len(pairs)))
    ids: PartIds = {synset: {} for synset in labels}
    for index, (synset, label) in enumerate(pairs):
        ids[synset][label] = label if keep else index
    return ids


def part_color(part: int) -> tuple[float, float, float]:
    """Neighbouring ids, which share a shape, get hues far apart."""
    red, green, blue = colorsys.hsv_to_rgb(part * 0.381966 % 1, 0.8, (0.95, 0.7)[part % 2])
    return round(red, 3), round(green, 3), round(blue, 3)


class PartLayout(PointNetLayout):
    name = "part"

    def __init__(self, settings: Settings, synsets: dict[str, str], ids: PartIds) -> None:
        """`synsets` has every class, in label order."""
        super().__init__(settings, list(synsets))
        self._synsets, self._ids = synsets, ids
        self._id_type = np.min_scalar_type(max(sum(map(len, ids.values())) - 1, 0))

    def per_point(self, cloud: Cloud, row: Row) -> dict[str, Array]:
        if cloud.parts is None:
            raise DataError(NO_LABELS)
        ids = self._ids[self._synsets[row.entry.group]]
        labels = np.array(list(ids))
        if not (known := np.isin(cloud.parts, labels)).all():
            raise DataError(
                f"the part label {cloud.parts[known.argmin()]} is none of {row.entry.group}'s "
                f"({', '.join(map(str, ids))}); mend the labels"
            )
        pid = np.array(list(ids.values()), self._id_type)[labels.searchsorted(cloud.parts)]
        return {**super().per_point(cloud, row), "pid": pid}

    def lists(self, shards: dict[str, list[str]]) -> Iterator[tuple[str, bytes]]:
        yield "all_object_categories.txt", lines(map("\t".join, self._synsets.items()))
        for split, names in shards.items():
            yield list_names(split)[1], lines(names)
        parts = sorted(
            (overall, synset, number)
            for synset, ids in self._ids.items()
            for number, overall in enumerate(ids.values(), 1)
        )
        tables = {
            "overallid_to_catid_partid": [[synset, number] for _, synset, number in parts],
            "catid_partid_to_overallid": {f"{s}_{number}": overall for overall, s, number in parts},
            "part_color_mapping": [part_color(overall) for overall, _, _ in parts],
        }
        for name, table in tables.items():
            yield f"{name}.json", json.dumps(table).encode()

    def describe(self) -> dict[str, Any]:
        ids = {synset: {str(a): b for a, b in own.items()} for synset, own in self._ids.items()}
        return {**super().describe(), "part_ids": "official" if self._ids == OFFICIAL_IDS else ids}
