"""ShapeNet55, as Point-BERT, Point-MAE and PoinTr read it: an .npy file for each shape."""

from collections import defaultdict
from collections.abc import Iterator

from modelnet_tool.formats.arrays import require_float32, write_npy
from modelnet_tool.layouts.layout import FileLayout, Unit, distinct_names, lines
from modelnet_tool.shapes import Cloud
from modelnet_tool.sources.entry import Entry

_FOLDER = "shapenet_pc/"


class NpyLayout(FileLayout):
    name = "npy"
    suffix, pattern = ".npy", _FOLDER + "{class}-{name}.npy"
    stores = must_agree = ("colors",)

    def folder_of(self, class_name: str) -> str:
        """The loaders cut the class at the first dash."""
        return class_name.replace("-", "_")

    def name_files(self, entries: list[Entry]) -> Iterator[tuple[str, Entry]]:
        names = distinct_names(
            entries, lambda e: f"{_FOLDER}{self.folder_of(e.class_name)}-{e.name}"
        )
        return zip(names, entries, strict=True)

    def encode(self, shape: Cloud, entry: Entry) -> tuple[str, bytes]:
        if self.settings.no_normalize:
            require_float32(shape.points, "leave out --no-normalize")
        return self.suffix, write_npy(shape)

    def sidecars(self, units: list[Unit]) -> Iterator[tuple[str, bytes]]:
        yield "shape_names.txt", lines(map(self.folder_of, self.classes))
        names: dict[str, list[str]] = defaultdict(list, train=[], test=[])
        for unit in units:
            names[unit.entries[0].split].append(unit.name.removeprefix(_FOLDER) + self.suffix)
        for split, own in names.items():
            yield f"{split}.txt", lines(own)
