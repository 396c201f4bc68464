"""What `sample` and `normalize` write: `<class>/<split>/<name>.<format>`."""

from dataclasses import dataclass

from modelnet_tool.formats.files import FORMATS, serialize, writable
from modelnet_tool.layouts.files import FileEncoder, FileLayout, Files, distinct_names
from modelnet_tool.layouts.layout import Sidecars, Unit
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.normalize import NormalizeAgain
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.recipe.strip import StripMesh
from modelnet_tool.recipe.turn import Turn
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.folders.patterns import TREE
from modelnet_tool.storage.manifest import PART_NAMES


@dataclass(frozen=True)
class TreeEncoder(FileEncoder):
    """Clouds get `cloud_suffix`. A mesh keeps its format if we can write it, or becomes PLY."""

    cloud_suffix: str

    def encode(self, item: Item, label: int | None, stem: str) -> Files:
        suffix = self.cloud_suffix
        if isinstance(item.shape, Mesh):
            suffix = item.entry.suffix if item.entry.suffix in writable(Mesh) else ".ply"
        return {stem + suffix: serialize(item.shape, suffix)}


class TreeLayout(FileLayout):
    """A file for each shape, in the folders of its class and split."""

    name = "tree"
    pattern = TREE
    must_agree = ("normals",)
    needs_splits = ()
    up = None

    @classmethod
    def stores_with(cls, settings: Settings) -> tuple[str, ...]:
        return FORMATS[f".{settings.format}"].stores

    def encoder(self) -> TreeEncoder:
        return TreeEncoder(f".{self.settings.format}")

    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        return distinct_names(
            f"{entry.class_name}/{entry.split}/{entry.name}" for entry, _ in shapes
        )

    def sidecars(self, units: list[Unit]) -> Sidecars:
        if self.part_ids.names:
            yield PART_NAMES, self.part_ids.as_json()


class SampledTree(TreeLayout):
    """The output of `sample`: clouds in their source's coordinates."""

    command = "sample"
    part_numbering = "if asked"

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        return [*steps.sampling(), NormalizeAgain(), Turn(steps.settings.axes)]

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        return [f"{stem}.{self.settings.format}"]


class NormalizedTree(TreeLayout):
    """The output of `normalize`: clouds stay clouds, and meshes stay meshes."""

    command = "normalize"
    points_per_shape = None

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        strip = StripMesh(refuses_meshes="format" in steps.fixed)
        return [strip, *steps.normalizing(), Turn(steps.settings.axes)]
