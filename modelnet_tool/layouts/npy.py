"""ShapeNet55, as Point-BERT, Point-MAE and PoinTr read it: an .npy file for each shape."""

import json
from dataclasses import dataclass

from modelnet_tool.formats.clouds.arrays import require_float32, write_npy
from modelnet_tool.layouts.files import FileEncoder, FileLayout, Files, distinct_names, stems_in
from modelnet_tool.layouts.layout import Sidecars, Unit, lines
from modelnet_tool.layouts.pointnet import NORMALIZE_ADVICE
from modelnet_tool.recipe.step import Item
from modelnet_tool.settings import SPLITS
from modelnet_tool.shards.lists import CLASS_LIST
from modelnet_tool.sources.entry import Entry

# PoinTr's validation looks up each class's name here.
SYNSET_DICT = "shapenet_synset_dict.json"
_FOLDER = "shapenet_pc/"


@dataclass(frozen=True)
class NpyEncoder(FileEncoder):
    """float32 rows of x, y, z, and of r, g, b if the cloud has colours."""

    def encode(self, item: Item, label: int | None, stem: str) -> Files:
        if not item.cloud.history.center:
            require_float32(item.cloud.points, NORMALIZE_ADVICE)
        return {f"{stem}.npy": write_npy(item.cloud)}


class NpyLayout(FileLayout):
    """`shapenet_pc/<class>-<name>.npy`, with a list for each split."""

    name = "npy"
    pattern = _FOLDER + "{class}-{name}.npy"
    stores = ("colors",)
    must_agree = stores

    def encoder(self) -> NpyEncoder:
        return NpyEncoder()

    def folder_of(self, class_name: str) -> str:
        """The loaders take a file's name up to its first dash as the class."""
        return class_name.replace("-", "_")

    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        return distinct_names(
            f"{_FOLDER}{self.folder_of(entry.class_name)}-{entry.name}" for entry, _ in shapes
        )

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        return [f"{stem}.npy"]

    def sidecars(self, units: list[Unit]) -> Sidecars:
        yield CLASS_LIST, lines(map(self.folder_of, self.classes))
        for split in SPLITS:
            text = lines(f"{stem.removeprefix(_FOLDER)}.npy" for stem in stems_in(units, split))
            if text or split != "val":
                yield f"{split}.txt", text
        names = {self.folder_of(name): name for name in self.classes}
        yield SYNSET_DICT, json.dumps(names).encode()
