"""ShapeNet-part's text form, as PointNet++ and Point-MAE read it for part segmentation."""

import json
from dataclasses import dataclass

import numpy as np

from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.layouts.files import FileEncoder, FileLayout, Files, distinct_names, stems_in
from modelnet_tool.layouts.layout import Sidecars, Unit, lines
from modelnet_tool.layouts.text import points_and_normals
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.sample import FillNormals
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.shapenet import CATEGORIES
from modelnet_tool.storage.manifest import PART_NAMES


@dataclass(frozen=True)
class PartTextEncoder(FileEncoder):
    """Lines of `x y z nx ny nz id`."""

    def encode(self, item: Item, label: int | None, stem: str) -> Files:
        table = np.column_stack([points_and_normals(item.cloud), item.cloud.parts])
        return {f"{stem}.txt": print_rows(table, [6, 6, 6, 6, 6, 6, 0], " ")}


class PartTextLayout(FileLayout):
    """`<synset>/<name>.txt`, with the list of classes and a JSON list for each split."""

    name = "part-text"
    pattern = "{class}/{name}.txt"
    stores = ("normals", "parts")
    part_numbering = "by class"

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        return [*super().recipe(steps), FillNormals()]

    def encoder(self) -> PartTextEncoder:
        return PartTextEncoder()

    def folder_of(self, class_name: str) -> str:
        return _one_word(self.synsets[class_name])

    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        """The loaders tell a shape's split by its name alone, so no two shapes may share one."""
        names = distinct_names(entry.name for entry, _ in shapes)
        folders = [self.folder_of(entry.class_name) for entry, _ in shapes]
        return [f"{folder}/{name}" for folder, name in zip(folders, names, strict=True)]

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        return [f"{stem}.txt"]

    def sidecars(self, units: list[Unit]) -> Sidecars:
        categories = [f"{_one_word(name)}\t{self.folder_of(name)}" for name in self.classes]
        yield CATEGORIES, lines(categories)
        yield PART_NAMES, json.dumps(list(map(_with_listed_class, self.part_ids.names))).encode()
        for split in SPLITS:
            paths = [f"shape_data/{stem}" for stem in stems_in(units, split)]
            yield f"train_test_split/shuffled_{split}_file_list.json", json.dumps(paths).encode()
        # The loaders list the folder of every class, so one with no shapes needs a folder too.
        with_shapes = {unit.first_entry.class_name for unit in units}
        for name in self.classes:
            if name not in with_shapes:
                yield f"{self.folder_of(name)}/no_shapes", b""


def _with_listed_class(class_and_name: list[str] | None) -> list[str] | None:
    """An entry of part_names.json, with its class spelt as the list of classes has it."""
    if class_and_name is None:
        return None
    return [_one_word(class_and_name[0]), class_and_name[1]]


def _one_word(name: str) -> str:
    """The loaders split the list of classes at any white space."""
    return "_".join(name.split())
