"""Scenes for Pointcept's `DefaultDataset`: `<split>/<name>/` has `coord.npy` and other arrays."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from modelnet_tool.errors import UsageError
from modelnet_tool.formats.clouds.scene_arrays import POINTS_FILE, clashing_field, write_arrays
from modelnet_tool.layouts.files import FileEncoder, FileLayout, Files, distinct_names, stems_in
from modelnet_tool.layouts.layout import Sidecars, Unit
from modelnet_tool.layouts.scenes import SceneLayout
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.model.point_data import FIELDS, is_stored
from modelnet_tool.recipe.cut import CutIntoTiles
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.scene import scene_steps
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.entry import UNLABELED, Entry
from modelnet_tool.storage.manifest import PART_NAMES
from modelnet_tool.storage.record import Facts

_STORES = ("normals", "parts", "colors", "point_ids", FIELDS)
# The ending of a block's folder, such as `_0_3`: its place along x and y.
_BLOCK_TAG = re.compile(r"_\d+_\d+$")


@dataclass(frozen=True)
class PointceptEncoder(FileEncoder):
    """A folder for a scene, or for each of its blocks."""

    def encode(self, item: Item, label: int | None, stem: str) -> Files:
        cloud = item.cloud
        if field := clashing_field(cloud.fields):
            reason = f"the field {field!r} can't have a file of its own in a scene's folder; "
            raise UsageError(reason + "rename it, in its files or with " + Flag("columns"))
        folder = f"{stem}_{item.tag}" if item.tag else stem
        attributes = [name for name in cloud.point_data if is_stored(name, _STORES)]
        files = write_arrays(cloud, attributes)
        return {f"{folder}/{name}": pieces for name, pieces in files.items()}


class PointceptLayout(SceneLayout, FileLayout):
    """A folder for each scene or block, in the folder of its split."""

    name = "pointcept"
    pattern = "{split}/{name}/" + POINTS_FILE
    stores = _STORES
    points_per_shape = None

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        return [*scene_steps(steps), CutIntoTiles(steps.settings.voxel, steps.settings.block)]

    def encoder(self) -> PointceptEncoder:
        return PointceptEncoder()

    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        prefixes = {name: f"{name}_" for name in self.classes}
        if self.classes == [UNLABELED]:
            prefixes[UNLABELED] = ""
        return distinct_names(
            f"{entry.split}/{prefixes[entry.class_name]}{entry.name}" for entry, _ in shapes
        )

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        if self.settings.block:
            return []
        return [f"{stem}/{POINTS_FILE}"]

    def sidecars(self, units: list[Unit]) -> Sidecars:
        yield PART_NAMES, self.part_ids.as_json()

    def notes(self, units: list[Unit], facts: Facts) -> Iterator[Text]:
        yield from super().notes(units, facts)
        strays = [path for split in SPLITS for path in self._strays(units, split)]
        if strays:
            yield f"Not part of this output, but loaders that glob will take: {some(strays, 10)}."

    def _strays(self, units: list[Unit], split: str) -> Iterator[str]:
        """What else lies in a split's folder, all of which Pointcept takes for scenes."""
        if not (self.out / split).is_dir():
            return
        stems = set(stems_in(units, split))
        for name in sorted(os.listdir(self.out / split)):
            path = f"{split}/{name}"
            stem = _BLOCK_TAG.sub("", path) if self.settings.block else path
            if stem not in stems and not name.startswith("."):
                yield path
