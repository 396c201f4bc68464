"""PointNet's part segmentation set: shards with `pid`, and the tables that explain the ids."""

import json

from modelnet_tool.layouts.layout import Sidecars, lines
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.recipe.part_ids import part_color
from modelnet_tool.settings import SPLITS
from modelnet_tool.shards.lists import list_names
from modelnet_tool.storage.manifest import PART_NAMES


class PartLayout(PointNetLayout):
    """The shards of the pointnet layout with a part id for each point, under other lists."""

    name = "part"
    stores = (*PointNetLayout.stores, "parts")
    must_agree = stores
    parts = "by class"
    # PointNet's trainer validates on val, and DGCNN's tests on test.
    needs_splits = SPLITS

    def lists(self, shards: dict[str, list[str]]) -> Sidecars:
        yield "all_object_categories.txt", lines(map("\t".join, self.synsets.items()))
        for split in SPLITS:
            yield list_names(split)[1], lines(shards.get(split, []))
        yield PART_NAMES, self.part_ids.as_json()
        for name, table in self._tables().items():
            yield f"{name}.json", json.dumps(table).encode()

    def _tables(self) -> dict[str, object]:
        """PointNet's tables between an id and its synset and number, which counts from 1."""
        parts = []
        for synset, ids in self.part_ids.ids.items():
            for number, part_id in enumerate(dict.fromkeys(ids.values()), 1):
                parts.append((part_id, synset, number))
        by_id: dict[int, list[str | int]] = {}
        by_name = {}
        for part_id, synset, number in sorted(parts):
            by_id.setdefault(part_id, [synset, number])
            by_name[f"{synset}_{number}"] = part_id
        every_id = range(len(self.part_ids.names))
        return {
            "overallid_to_catid_partid": [by_id.get(part_id) for part_id in every_id],
            "catid_partid_to_overallid": by_name,
            "part_color_mapping": [part_color(part_id) for part_id in every_id],
        }
