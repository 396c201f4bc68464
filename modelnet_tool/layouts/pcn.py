"""The PCN data set for shape completion, as PoinTr, GRNet and SnowflakeNet read it."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds.arrays import require_float32
from modelnet_tool.formats.clouds.pcd import write_pcd
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.layouts.files import FileEncoder, FileLayout, Files, distinct_names
from modelnet_tool.layouts.layout import Sidecars, Unit
from modelnet_tool.layouts.npy import SYNSET_DICT
from modelnet_tool.layouts.pointnet import NORMALIZE_ADVICE
from modelnet_tool.messages import Flag, Text, counted, some
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.part_ids import PartIds
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.scan import NEEDS_MESHES, RequireMesh, Scan, ScanCloud, view_tags
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source
from modelnet_tool.storage.record import Facts

# ShapeNetCore's own list of its classes.
_TAXONOMY = "taxonomy.json"
# At most this many PLY files are read to tell whether a source holds only clouds.
_MOST_FILES_TRIED = 20
# How many scans of each training shape PoinTr's loader opens.
_VIEWS_OF_POINTR = 8


@dataclass(frozen=True)
class PcnEncoder(FileEncoder):
    """Binary PCD files. `stem` is the complete cloud's path, from which its scans' paths follow."""

    def encode(self, item: Item, label: int | None, stem: str) -> Files:
        cloud = item.cloud
        if isinstance(cloud, ScanCloud):
            paths = _scan_paths(stem, item.entry.split, item.tag)
            return dict.fromkeys(paths, write_pcd(cloud.points, cloud.viewpoint))
        if not cloud.history.center:
            require_float32(cloud.points, NORMALIZE_ADVICE)
        return {f"{stem}.pcd": write_pcd(cloud.points)}


def _scan_paths(stem: str, split: str, tag: str) -> list[str]:
    """Where one scan is stored. Some loaders open the test scan under a second name."""
    partial = stem.replace("/complete/", "/partial/", 1)
    if split == "test":
        return [f"{partial}/{tag}.pcd", f"{partial}.pcd"]
    return [f"{partial}/{tag}.pcd"]


class PcnLayout(FileLayout):
    """`<split>/complete/<class>/<name>.pcd` and `<split>/partial/<class>/<name>/00.pcd`, ..."""

    name = "pcn"
    pattern = "{split}/complete/{class}/{name}.pcd"
    stores = ()

    def __init__(self, settings: Settings, source: Source, out: Path, part_ids: PartIds) -> None:
        super().__init__(settings, source, out, part_ids)
        if _has_only_clouds(source):
            raise UsageError(f"{source.store.shown} holds clouds, but " + NEEDS_MESHES)
        self._names_of_synsets = _shapenet_names(source)

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        settings = steps.settings
        scan = Scan(views=settings.views, level=settings.camera == "level", seed=settings.seed)
        return [RequireMesh(), *super().recipe(steps), scan]

    def encoder(self) -> PcnEncoder:
        return PcnEncoder()

    def folder_of(self, class_name: str) -> str:
        return self.synsets[class_name]

    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        wanted = []
        for entry, _ in shapes:
            name = entry.name
            if name.endswith(".pcd"):
                # The folder of its scans would have the name of another shape's test scan.
                name = name.removesuffix(".pcd") + "_pcd"
            wanted.append(f"{entry.split}/complete/{self.folder_of(entry.class_name)}/{name}")
        return distinct_names(wanted)

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        files = [f"{stem}.pcd"]
        for tag in view_tags(entry.split, self.settings.views):
            files += _scan_paths(stem, entry.split, tag)
        return files

    def sidecars(self, units: list[Unit]) -> Sidecars:
        lists: dict[str, dict[str, list[str]]] = {}
        for class_name in self.classes:
            lists[class_name] = {"train": [], "val": [], "test": []}
        for unit in units:
            entry = unit.first_entry
            lists[entry.class_name][entry.split].append(_stem_of(unit).rpartition("/")[2])

        categories = []
        names = {}
        for class_name in self.classes:
            folder = self.folder_of(class_name)
            names[folder] = self._names_of_synsets.get(class_name, class_name)
            category = {"taxonomy_id": folder, "taxonomy_name": names[folder]}
            categories.append(category | lists[class_name])
        yield "PCN.json", json.dumps(categories, indent=1).encode()
        yield SYNSET_DICT, json.dumps(names).encode()

    def notes(self, units: list[Unit], facts: Facts) -> Iterator[Text]:
        yield from super().notes(units, facts)
        views = self.settings.views
        yield f"Each shape in train has {counted(views, 'partial scan')}, and any other has one."
        if views < _VIEWS_OF_POINTR:
            yield (
                f"PoinTr's loader opens {_VIEWS_OF_POINTR} scans of each training shape, "
                "whatever its settings say (see " + Flag("views") + ")."
            )
        harm = "which several loaders replace with 'partial' to find a test scan"
        if "complete" in os.path.abspath(self.out):
            yield f"The path of this folder has the word 'complete' in it, {harm}; rename it."
        tested = [_stem_of(unit) for unit in units if unit.first_entry.split == "test"]
        places = [stem.removeprefix("test/complete/") for stem in tested]
        if misread := [place for place in places if "complete" in place]:
            yield (
                f"Test shapes with the word 'complete' in their class or name, {harm}: "
                f"{len(misread):,} ({some(misread)}). Rename them."
            )


def _stem_of(unit: Unit) -> str:
    return unit.slots[0].assignment.stems[0]


def _has_only_clouds(source: Source) -> bool:
    """Whether the source's files are clouds: by their formats, or for PLY by reading a few."""
    plys = []
    for entry in source.entries:
        file_format = FORMATS.get(entry.suffix)
        if entry.suffix == ".ply":
            plys.append(entry)
        elif not entry.files or (file_format and file_format.holds == "mesh"):
            return False
    # Try files from all over the source, since all of its clouds may be in one class.
    spread = plys[:: len(plys) // _MOST_FILES_TRIED + 1]
    for entry in spread:
        try:
            if isinstance(source.reader.read(entry), Mesh):
                return False
        except DataError:
            # The build will report this bad file.
            return False
    return True


def _shapenet_names(source: Source) -> dict[str, str]:
    """The name of each synset, if ShapeNetCore's taxonomy lies beside the source's classes."""
    first = source.entries[0]
    folders = first.id.split("/")[:-1]
    if not first.files or first.class_name not in folders:
        return {}
    file = source.store.find("/".join(folders[: folders.index(first.class_name)]), _TAXONOMY)
    if file is None:
        return {}
    data = source.store.read(file)
    try:
        names = {each["synsetId"]: each["name"].split(",")[0] for each in json.loads(data)}
    except ValueError, TypeError, KeyError, AttributeError:
        # It is some other taxonomy.
        return {}
    source.mark_taken([file.path])
    return names
