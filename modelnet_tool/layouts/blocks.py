"""PointNet's `indoor3d_sem_seg_hdf5_data`: blocks of scenes, as rows of `ply_data_all_<k>.h5`."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import UsageError
from modelnet_tool.formats.srgb import GREY
from modelnet_tool.formats.word_deflate import zlib_compress_words
from modelnet_tool.layouts.layout import Assignment, Sidecars, Slot, Unit, lines
from modelnet_tool.layouts.scenes import SceneLayout
from modelnet_tool.layouts.sharded import RowEncoder, ShardLayout
from modelnet_tool.messages import Flag, Text, counted
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.point_data import FIELDS
from modelnet_tool.recipe.cut import CutIntoRows, Piece
from modelnet_tool.recipe.part_ids import NO_LABEL
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.scene import scene_steps
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.settings import Settings
from modelnet_tool.shards.blocks import NO_LABEL_BYTE, ROOM_LIST, SHARD_LIST
from modelnet_tool.shards.writing import ShardRow, encode_row, zlib_compress
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source
from modelnet_tool.storage.manifest import PART_NAMES
from modelnet_tool.storage.output import LoaderNames
from modelnet_tool.storage.record import Facts

_USUAL_FOLDER = "indoor3d_sem_seg_hdf5_data"
# With --test_area 5, the loaders test on the rows whose line in the list of rooms has "Area_5".
_AREA = "Area_"
_AREA_OF_SPLIT = {"train": 1, "test": 5}


@dataclass(frozen=True)
class BlockEncoder(RowEncoder):
    """`data` has x, y, z in the block; r, g, b from 0 to 1; x, y, z in the scene, from 0 to 1."""

    def encode(self, item: Item, label: int | None, stem: str) -> ShardRow:
        row = item.cloud
        assert isinstance(row, Piece)
        assert row.in_scene is not None
        colors = np.full((len(row), 3), GREY, np.uint8) if row.colors is None else row.colors
        columns = [*row.points.T, *(colors / np.float32(255)).T, *row.in_scene.T]
        data = np.stack(columns, axis=1)
        # As a byte, -1 is NO_LABEL_BYTE.
        labels = row.parts.astype(np.uint8)
        per_point = {"data": data, "label": labels, "pointId": row.point_data["point_ids"]}
        return encode_row(per_point | row.fields, {}, self.compress, _compressed)


def _compressed(array: Array) -> bytes:
    return zlib_compress_words(array) if array.ndim == 2 else zlib_compress(array)


class BlocksLayout(SceneLayout, ShardLayout):
    """Shards with the rows of one scene after another, whatever their splits, and two lists."""

    name = "blocks"
    stores = ("parts", "colors", "point_ids", FIELDS)
    counts_rows = True
    needs_splits = ("train",)
    loader_names = LoaderNames(rivals=r"ply_data_all_[0-9]+\.h5")

    @classmethod
    def check(cls, settings: Settings, source: Source) -> None:
        super().check(settings, source)
        if source.manifest and source.manifest.layout == cls.name:
            raise UsageError(
                f"{source.store.shown} holds blocks, which have only some points of their scenes; "
                "pack the scans that it was made from"
            )
        in_val = sum(entry.split == "val" for entry in source.entries)
        if in_val:
            raise UsageError(
                f"the source has {counted(in_val, 'scene')} in val, but the loaders of blocks know "
                "only train and test; move those with a table for "
                + Flag("labels")
                + ", or use "
                + Flag("layout", "pointcept")
            )

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        settings = steps.settings
        assert settings.block
        cut = CutIntoRows(settings.voxel, settings.block, settings.points, settings.seed)
        return [*scene_steps(steps), cut]

    def encoder(self) -> BlockEncoder:
        label_count = len(self.part_ids.names)
        if label_count > NO_LABEL_BYTE:
            raise UsageError(
                f"there are {label_count:,} labels, but blocks can hold {NO_LABEL_BYTE}; merge "
                "some with " + Flag("part_map") + ", or use " + Flag("layout", "pointcept")
            )
        return BlockEncoder(self.compress)

    def plan(self, assignments: list[Assignment], bad: Container[str]) -> list[Unit]:
        good = [each for each in assignments if each.entry.id not in bad]
        slots = [Slot(each, row) for each in good for row in range(each.rows)]
        size = self.settings.shard_size
        units = []
        for index, start in enumerate(range(0, len(slots), size)):
            units.append(Unit((f"ply_data_all_{index}.h5",), slots[start : start + size]))
        return units

    def sidecars(self, units: list[Unit]) -> Sidecars:
        yield SHARD_LIST, self.list_of_shards((unit.files[0] for unit in units), _USUAL_FOLDER)
        yield ROOM_LIST, lines(_rooms(units))
        yield PART_NAMES, self.part_ids.as_json()

    def notes(self, units: list[Unit], facts: Facts) -> Iterator[Text]:
        yield from super().notes(units, facts)
        if _has_test(units):
            yield f"To test on test, pass the trainer --test_area {_AREA_OF_SPLIT['test']}."
        elif any(_AREA in room for room in _rooms(units)):
            yield "Scenes keep their own areas. The trainer's --test_area picks the one to test."
        else:
            yield "No scene is in test, so the trainer has nothing to test on."
        unlabeled = (facts.part_points or {}).get(NO_LABEL)
        if unlabeled:
            yield (
                f"Points with no label, which PointNet's trainer can't take: {unlabeled:,}. Have "
                f"its loss ignore {NO_LABEL_BYTE}, or remove or label them with "
                + Flag("part_map")
                + "."
            )


def _entries(units: list[Unit]) -> Iterator[Entry]:
    """The scene of each row."""
    return (slot.assignment.entry for unit in units for slot in unit.slots)


def _has_test(units: list[Unit]) -> bool:
    return any(entry.split == "test" for entry in _entries(units))


def _rooms(units: list[Unit]) -> Iterator[str]:
    """Each row's line in the list of rooms, by which the loaders tell its split."""
    has_test = _has_test(units)
    scenes = {(entry.class_name, entry.name) for entry in _entries(units)}
    uses_of_name = Counter(name for _, name in scenes)
    for entry in _entries(units):
        if has_test:
            # S3DIS has an office_1 in each of its areas, which are its classes.
            is_shared = uses_of_name[entry.name] > 1
            name = f"{entry.class_name}_{entry.name}" if is_shared else entry.name
            # An area in the scene's own name must not be taken for its split.
            name = name.replace(_AREA, "Area-")
            room = f"{_AREA}{_AREA_OF_SPLIT[entry.split]}_{name}"
        else:
            room = f"{entry.class_name}_{entry.name}"
        yield " ".join(room.splitlines())
