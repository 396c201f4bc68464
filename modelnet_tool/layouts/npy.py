"""ShapeNet55, as Point-BERT, Point-MAE and PoinTr read it: an .npy file for each shape."""

from collections.abc import Iterable, Iterator

from modelnet_tool.formats.clouds.arrays import require_float32, write_npy
from modelnet_tool.layouts.layout import FileLayout, Unit, distinct_names, lines, names_in
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.settings import SPLITS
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

    def sidecars(self, units: Iterable[Unit]) -> Iterator[tuple[str, bytes]]:
        yield "shape_names.txt", lines(map(self.folder_of, self.classes))
        for split in SPLITS:
            text = lines(
                name.removeprefix(_FOLDER) + self.suffix for name in names_in(units, split)
            )
            if text or split != "val":
                yield f"{split}.txt", text
