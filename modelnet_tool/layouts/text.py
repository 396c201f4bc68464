"""`modelnet40_normal_resampled`: a text file for each shape, and lists of their names."""

import itertools
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Workers
from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.layouts.files import FileEncoder, FileLayout, Files, stems_in
from modelnet_tool.layouts.layout import Assignment, Sidecars, Unit, lines
from modelnet_tool.layouts.text_cache import cache_pieces, cloud_item
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.sample import FillNormals
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.settings import SPLITS
from modelnet_tool.shards.lists import CLASS_LIST
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.output import LoaderNames

_MODELNET10 = {"bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa"}
_MODELNET10 |= {"table", "toilet"}
# Below this size, six decimals would move a point by over a thousandth of the radius.
_SMALLEST_SIZE = 2e-3


@dataclass(frozen=True)
class TextEncoder(FileEncoder):
    """Lines of `x,y,z,nx,ny,nz`."""

    def encode(self, item: Item, label: int | None, stem: str) -> Files:
        return {f"{stem}.txt": print_rows(points_and_normals(item.cloud), [6] * 6, ",")}


class TextLayout(FileLayout):
    """`<class>/<class>_<number>.txt`, with lists named after ModelNet40 and ModelNet10."""

    name = "text"
    pattern = "{class}/{name}.txt"
    stores = ("normals",)
    loader_names = LoaderNames(
        caches=r"modelnet[0-9]+_(train|test|val)_[0-9]+pts(_fps)?\.dat"
        r"|modelnet40_(train|test|val)(_[0-9]+points)?(_uniform)?\.pth"
    )

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        return [*super().recipe(steps), FillNormals()]

    def encoder(self) -> TextEncoder:
        return TextEncoder()

    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        stems = []
        for class_name, group in itertools.groupby(shapes, lambda shape: shape[0].class_name):
            stems += [f"{class_name}/{name}" for name in _file_names(class_name, list(group))]
        return stems

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        return [f"{stem}.txt"]

    def plan(self, assignments: list[Assignment], bad: Container[str]) -> list[Unit]:
        units = super().plan(assignments, bad)
        return sorted(units, key=lambda unit: _list_order(unit.slots[0].assignment.stems[0]))

    def sidecars(self, units: list[Unit]) -> Sidecars:
        """Lists are named `modelnet40_*` or `modelnet10_*`, since loaders open no others."""
        by_split = {split: sorted(stems_in(units, split), key=_list_order) for split in SPLITS}
        all_stems = sorted(itertools.chain(*by_split.values()), key=_list_order)
        yield "filelist.txt", lines(f"{stem}.txt" for stem in all_stems)
        yield CLASS_LIST, lines(self.classes)
        yield from _lists_of_set("modelnet40", self.classes, by_split)
        if _MODELNET10.issubset(self.classes):
            classes = [name for name in self.classes if name in _MODELNET10]
            yield from _lists_of_set("modelnet10", classes, by_split)

    def derived_files(self) -> list[str]:
        if not self.settings.cache:
            return []
        return [
            f"modelnet40_{split}_{self.settings.cache}pts_fps.dat" for split in ("train", "test")
        ]

    def derive(
        self, name: str, units: list[Unit], locate: Callable[[str], str], workers: Workers
    ) -> Iterable[bytes]:
        split = name.split("_")[1]
        stems = sorted(stems_in(units, split), key=_list_order)
        paths = [locate(f"{stem}.txt") for stem in stems]
        # The weights decide how files are batched. Each point counts as 400 bytes of input.
        weights = [400 * self.settings.points] * len(paths)
        clouds = workers.map(partial(cloud_item, self.settings.cache or 0), paths, weights)
        labels = {class_name: label for label, class_name in enumerate(self.classes)}
        return cache_pieces(clouds, [labels[stem.partition("/")[0]] for stem in stems])


def points_and_normals(cloud: Cloud) -> Array:
    """(n, 6): x, y, z and the normal. Refuses a cloud that is too small for six decimals."""
    # A scale that is a word, "radius" or "diagonal", gives a size of about 1.
    has_unit_size = cloud.history.center is not None and isinstance(cloud.history.scale, str)
    if not has_unit_size:
        size = np.ptp(cloud.points, axis=0).max()
        if 0 < size < _SMALLEST_SIZE:
            advice = "lower " + Flag("scale")
            if not cloud.history.center:
                advice = "leave out " + Flag("no_normalize", True)
            raise DataError(f"six decimals would lose a size of {size:g}; " + advice)
    return np.hstack([cloud.points, cloud.normals])


def _list_order(stem: str) -> list[str]:
    """Lists go by class, and then by file name."""
    return stem.split("/")


def _lists_of_set(prefix: str, classes: list[str], stems: dict[str, list[str]]) -> Sidecars:
    """The list of these classes, and for each split a list of their shapes."""
    yield f"{prefix}_shape_names.txt", lines(classes)
    chosen = set(classes)
    for split, split_stems in stems.items():
        paths = (stem.split("/") for stem in split_stems)
        text = lines(name for folder, name in paths if folder in chosen)
        if text or split != "val":
            yield f"{prefix}_{split}.txt", text


def _file_names(class_name: str, shapes: list[tuple[Entry, int]]) -> list[str]:
    """A name for each pair of an entry and a copy's number, in one class.

    Loaders take the class from a name up to its last underscore. So in the class `chair`,
    `chair_0042` keeps its name, and `stool` or a copy gets a free one such as `chair_0001`.
    """
    index_of_kept: dict[str, int] = {}
    for index, (entry, copy) in enumerate(shapes):
        tells_class = entry.name.rpartition("_")[0] == class_name
        is_one_line = entry.name.splitlines() == [entry.name.strip()]
        if tells_class and is_one_line and not copy:
            index_of_kept.setdefault(entry.name, index)
    kept_at = {index: name for name, index in index_of_kept.items()}
    numbered = (f"{class_name}_{number:04d}" for number in itertools.count(1))
    free = (name for name in numbered if name not in index_of_kept)
    return [kept_at.get(index) or next(free) for index in range(len(shapes))]
