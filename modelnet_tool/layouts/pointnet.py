"""PointNet's classification set: `ply_data_<split>N.h5` and the lists beside them."""

import json
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from modelnet_tool.formats.clouds.arrays import require_float32
from modelnet_tool.geometry.random import key_of
from modelnet_tool.layouts.layout import Assignment, Sidecars, Slot, Unit, lines
from modelnet_tool.layouts.sharded import RowEncoder, ShardLayout
from modelnet_tool.messages import Flag, Text
from modelnet_tool.model.point_data import FIELDS, attribute_of, is_stored
from modelnet_tool.recipe.step import Item
from modelnet_tool.settings import BATCH, SPLITS
from modelnet_tool.shards.lists import CLASS_LIST, id2file_name, pointnet_list_name
from modelnet_tool.shards.writing import ShardRow, encode_row
from modelnet_tool.storage.output import LoaderNames
from modelnet_tool.storage.record import Facts

NORMALIZE_ADVICE = "leave out " + Flag("no_normalize", True)


@dataclass(frozen=True)
class PointNetEncoder(RowEncoder):
    """A shape's row of `data`, `label`, `center`, `scale` and the attributes in `stores`.

    label_type, part_type: the numpy types of `label` and of the part ids in `pid`, as "uint8".
    """

    stores: tuple[str, ...]
    label_type: str
    part_type: str

    def encode(self, item: Item, label: int | None, stem: str) -> ShardRow:
        cloud = item.cloud
        if not cloud.history.center:
            require_float32(cloud.points, NORMALIZE_ADVICE)
        per_point = {"data": cloud.points.astype(np.float32)}
        for name, values in cloud.point_data.items():
            if is_stored(name, self.stores):
                per_point[attribute_of(name).dataset] = values
        if "pid" in per_point:
            per_point["pid"] = per_point["pid"].astype(self.part_type)
        per_shape = {
            "label": np.array([label], self.label_type),
            "center": np.zeros(3) if cloud.center is None else cloud.center,
            "scale": np.array(cloud.scale or 1.0),
        }
        return encode_row(per_point, per_shape, self.compress)


class PointNetLayout(ShardLayout):
    """Shards of shuffled rows, a list of them for each split, and the names of the classes."""

    name = "pointnet"
    stores: tuple[str, ...] = ("normals", "face_ids", "colors", "point_ids", FIELDS)
    must_agree: tuple[str, ...] = stores
    loader_names = LoaderNames(
        rivals=r"ply_data_(train|test|val)([0-9]+\.h5|_[0-9]+_id2file\.json)",
        globbed=r"ply_data_(train|test|val).*\.h5",
    )

    def encoder(self) -> PointNetEncoder:
        # h5py would clamp a number that its type can't hold.
        label_type = _type_for(len(self.classes))
        part_type = _type_for(len(self.part_ids.names))
        return PointNetEncoder(self.compress, self.stores, label_type, part_type)

    def plan(self, assignments: list[Assignment], bad: Container[str]) -> list[Unit]:
        labels = {name: label for label, name in enumerate(self.classes)}
        slots: dict[str, list[Slot]] = {split: [] for split in SPLITS}
        for assignment in assignments:
            entry = assignment.entry
            labeled = assignment._replace(label=labels[entry.class_name])
            for row in range(assignment.rows):
                slots[entry.split].append(Slot(labeled, row))
        units = []
        for split, split_slots in slots.items():
            for index, shard in enumerate(self._shards(split_slots, bad)):
                units.append(Unit((f"ply_data_{split}{index}.h5",), shard))
        return units

    def _shards(self, slots: list[Slot], bad: Container[str]) -> list[list[Slot]]:
        """The rows of each shard of one split."""
        if not self.settings.no_shuffle:
            slots = sorted(slots, key=self._shuffle_key)
        size = self.settings.shard_size
        # PointNet's loaders fail on a shard that is shorter than one batch.
        least = BATCH if size >= 2 * BATCH else 1
        shards = [slots[start : start + size] for start in range(0, len(slots), size)]
        shards = _even_out(shards, least, size)
        # Bad rows are removed only after cutting, so that mending them changes no other shard.
        for shard in shards:
            shard[:] = [slot for slot in shard if slot.assignment.entry.id not in bad]
        return _even_out(shards, least, size)

    def _shuffle_key(self, slot: Slot) -> int:
        entry = slot.assignment.entry
        version = slot.assignment.versions[slot.row or 0]
        key = key_of("order", self.settings.seed, entry.class_name, entry.name, version.copy)
        # A further row of the same class and name needs a key of its own.
        is_repeat = version.member > 0 and not version.copy
        return key_of(key, version.member) if is_repeat else key

    def sidecars(self, units: list[Unit]) -> Sidecars:
        shards = defaultdict(list)
        for unit in units:
            (shard,) = unit.files
            shards[unit.first_entry.split].append(shard)
            entries = (slot.assignment.entry for slot in unit.slots)
            names = [f"{entry.class_name}/{entry.file_name}" for entry in entries]
            yield id2file_name(shard), json.dumps(names).encode()
        yield from self.lists(shards)

    def lists(self, shards: dict[str, list[str]]) -> Sidecars:
        """The lists of classes and of shards, given the shards of each split that has any."""
        yield CLASS_LIST, lines(self.classes)
        for split, names in shards.items():
            yield pointnet_list_name(split), self.list_of_shards(names, self.out)

    def notes(self, units: list[Unit], facts: Facts) -> Iterator[Text]:
        yield from super().notes(units, facts)
        if sum(len(unit.slots) for unit in units) < BATCH:
            return
        for unit in units:
            if unit.first_entry.split == "train" and len(unit.slots) < BATCH:
                yield (
                    f"{unit.files[0]} has {len(unit.slots)} shapes, under one batch of {BATCH}: "
                    "PointNet's own training loop needs a smaller batch for it."
                )
                return


def _type_for(count: int) -> str:
    """The narrowest unsigned type that holds the numbers below `count`."""
    return np.min_scalar_type(max(count - 1, 0)).name


def _even_out(shards: list[list[Slot]], least: int, size: int) -> list[list[Slot]]:
    """Drop empty shards. One of under `least` rows joins its neighbour, or borrows rows from it."""
    result: list[list[Slot]] = []
    for shard in shards:
        if not shard:
            continue
        if not result or min(len(result[-1]), len(shard)) >= least:
            result.append(shard)
            continue
        rows = result.pop() + shard
        if len(rows) <= size:
            result.append(rows)
        else:
            cut = len(rows) - least if len(shard) < least else least
            result += [rows[:cut], rows[cut:]]
    return result
