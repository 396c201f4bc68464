"""PointNet's part segmentation set: shards with `pid`, and the tables that explain the ids."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.layouts.layout import Layout, lines
from modelnet_tool.layouts.part_ids import OFFICIAL_IDS, PartIds, ids_of, part_color
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.settings import Settings
from modelnet_tool.shapes import Array, Cloud
from modelnet_tool.sources.entry import Entry, Source
from modelnet_tool.sources.shard_files import list_names


class PartLayout(PointNetLayout):
    name = "part"
    stores = must_agree = Layout.stores
    needs_parts = True

    def __init__(self, settings: Settings, source: Source, out: Path, parts: PartIds) -> None:
        super().__init__(settings, source, out, parts)
        self._synsets = {name: source.synset_of(name) for name in source.classes}
        self._id_type = np.min_scalar_type(max(sum(map(len, parts.values())) - 1, 0))

    def per_point(self, cloud: Cloud, entry: Entry) -> dict[str, Array]:
        ids = ids_of(cloud, self.parts[self._synsets[entry.class_name]], entry.class_name)
        return {**super().per_point(cloud, entry), "pid": ids.astype(self._id_type)}

    def lists(self, shards: dict[str, list[str]]) -> Iterator[tuple[str, bytes]]:
        yield "all_object_categories.txt", lines(map("\t".join, self._synsets.items()))
        for split, names in shards.items():
            yield list_names(split)[1], lines(names)
        parts = sorted(
            (overall, synset, number)
            for synset, ids in self.parts.items()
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
        ids = {synset: {str(a): b for a, b in own.items()} for synset, own in self.parts.items()}
        return {**super().describe(), "part_ids": "official" if self.parts == OFFICIAL_IDS else ids}
