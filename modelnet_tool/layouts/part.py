"""PointNet's part segmentation set: shards with part ids in `pid`, and tables that explain them."""

import json

from modelnet_tool.layouts.layout import Sidecars, lines
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.recipe.part_ids import part_color
from modelnet_tool.settings import SPLITS
from modelnet_tool.shards.lists import CATEGORY_LIST, part_list_name
from modelnet_tool.storage.manifest import PART_NAMES


class PartLayout(PointNetLayout):
    """The pointnet layout's shards with a part id for each point, and ShapeNet-part's lists."""

    name = "part"
    stores = (*PointNetLayout.stores, "parts")
    # A shard has each dataset for all of its rows, so all shapes must have the same ones.
    must_agree = stores
    part_numbering = "by class"
    # PointNet's trainer validates on val, and DGCNN's tests on test.
    needs_splits = SPLITS

    def lists(self, shards: dict[str, list[str]]) -> Sidecars:
        yield CATEGORY_LIST, lines(map("\t".join, self.synsets.items()))
        for split in SPLITS:
            yield part_list_name(split), lines(shards.get(split, []))
        yield PART_NAMES, self.part_ids.as_json()
        for name, table in self._tables().items():
            yield f"{name}.json", json.dumps(table).encode()

    def _tables(self) -> dict[str, object]:
        """PointNet's three tables: id to (synset, number), the reverse, and id to colour.

        A part's number counts from 1 within its class. An id that no part has gets null.
        """
        numbered_parts = []
        for synset, ids in self.part_ids.ids.items():
            # Two spellings of one part may share an id.
            distinct_ids = dict.fromkeys(ids.values())
            for number, part_id in enumerate(distinct_ids, 1):
                numbered_parts.append((part_id, synset, number))
        by_id: dict[int, list[str | int]] = {}
        by_name = {}
        for part_id, synset, number in sorted(numbered_parts):
            by_id.setdefault(part_id, [synset, number])
            by_name[f"{synset}_{number}"] = part_id
        every_id = range(len(self.part_ids.names))
        return {
            "overallid_to_catid_partid": [by_id.get(part_id) for part_id in every_id],
            "catid_partid_to_overallid": by_name,
            "part_color_mapping": [part_color(part_id) for part_id in every_id],
        }
