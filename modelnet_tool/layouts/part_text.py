"""ShapeNet-part's text form, as PointNet++ and Point-MAE read it for part segmentation."""

import json
from collections.abc import Iterable, Iterator

import numpy as np

from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.layouts.layout import FileLayout, Unit, distinct_names, lines, names_in
from modelnet_tool.layouts.text import six_decimals
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.entry import PART_NAMES, Entry
from modelnet_tool.sources.shapenet import CATEGORIES


class PartTextLayout(FileLayout):
    name = "part-text"
    suffix, pattern = ".txt", "{class}/{name}.txt"
    stores = ("normals", "parts")
    needs_parts = True

    def folder_of(self, class_name: str) -> str:
        return _one_word(self.synsets[class_name])

    def name_files(self, entries: list[Entry]) -> Iterator[tuple[str, Entry]]:
        """The loaders tell a shape's split by its name alone, whatever its class."""
        for name, entry in zip(distinct_names(entries, lambda e: e.name), entries, strict=True):
            yield f"{self.folder_of(entry.class_name)}/{name}", entry

    def encode(self, shape: Cloud, entry: Entry) -> tuple[str, bytes]:
        assert shape.parts is not None
        table = np.column_stack([six_decimals(shape, self.settings), shape.parts])
        return self.suffix, print_rows(table, [6] * (table.shape[1] - 1) + [0], " ")

    def sidecars(self, units: Iterable[Unit]) -> Iterator[tuple[str, bytes]]:
        yield (
            CATEGORIES,
            lines(f"{_one_word(name)}\t{self.folder_of(name)}" for name in self.classes),
        )
        names = [pair and [_one_word(pair[0]), pair[1]] for pair in self.parts.names]
        yield PART_NAMES, json.dumps(names).encode()
        for split in SPLITS:
            own = [f"shape_data/{name}" for name in names_in(units, split)]
            yield f"train_test_split/shuffled_{split}_file_list.json", json.dumps(own).encode()


def _one_word(name: str) -> str:
    """The loaders split the list of classes at any white space."""
    return "_".join(name.split())
