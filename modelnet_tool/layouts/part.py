"""PointNet's part segmentation set: shards with `pid`, and the tables that explain the ids."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from modelnet_tool.layouts.layout import Layout, lines
from modelnet_tool.layouts.part_ids import PartIds, part_color
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import PART_NAMES, Entry, Source
from modelnet_tool.sources.shard_files import list_names


class PartLayout(PointNetLayout):
    name = "part"
    stores = must_agree = Layout.stores
    needs_parts = True

    def __init__(self, settings: Settings, source: Source, out: Path, parts: PartIds) -> None:
        super().__init__(settings, source, out, parts)
        self._id_type = np.min_scalar_type(max(len(parts.names) - 1, 0))

    def per_point(self, cloud: Cloud, entry: Entry) -> dict[str, Array]:
        columns = super().per_point(cloud, entry)
        return columns | {"pid": columns["pid"].astype(self._id_type)}

    def lists(self, shards: dict[str, list[str]]) -> Iterator[tuple[str, bytes]]:
        yield "all_object_categories.txt", lines(map("\t".join, self.synsets.items()))
        for split, names in shards.items():
            yield list_names(split)[1], lines(names)
        parts = sorted(
            (overall, synset, number)
            for synset, ids in self.parts.ids.items()
            for number, overall in enumerate(ids.values(), 1)
        )
        by_id = {overall: [synset, number] for overall, synset, number in reversed(parts)}
        tables = {
            "overallid_to_catid_partid": [by_id.get(part) for part in range(len(self.parts.names))],
            "catid_partid_to_overallid": {f"{s}_{number}": overall for overall, s, number in parts},
            "part_color_mapping": [part_color(part) for part in range(len(self.parts.names))],
        }
        yield PART_NAMES, self.parts.as_json()
        for name, table in tables.items():
            yield f"{name}.json", json.dumps(table).encode()
