"""PointLLM's clouds: a flat folder of `<name>_<points>.npy`, coloured and standing on z."""

from urllib.parse import quote

from modelnet_tool.errors import UsageError
from modelnet_tool.layouts.files import FileLayout, distinct_names
from modelnet_tool.layouts.npy import NpyEncoder
from modelnet_tool.messages import Flag
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.step import Step
from modelnet_tool.recipe.turn import StandOnZ
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source


class PointLlmLayout(FileLayout):
    """Its loader finds a shape by the name in an annotation, so there are no lists."""

    name = "pointllm"
    pattern = "{name}_*.npy"
    stores = ("colors",)
    needs_splits = ()
    up = "z"

    @classmethod
    def check(cls, settings: Settings, source: Source) -> None:
        if not settings.colors:
            raise UsageError(
                Flag("colors", False)
                + " can't apply to "
                + Flag("layout", cls.name)
                + ", whose files have six columns; leave it out, or use "
                + Flag("layout", "npy")
            )

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        return [*steps.sampling(), *steps.normalizing(), StandOnZ(steps.settings.axes)]

    def encoder(self) -> NpyEncoder:
        return NpyEncoder()

    def folder_of(self, class_name: str) -> str:
        """No path has the class in it, so a slash in it does no harm."""
        return quote(class_name, safe="", errors="surrogateescape")

    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        names = distinct_names(entry.name for entry, _ in shapes)
        return [f"{name}_{self.settings.points}" for name in names]

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        return [f"{stem}.npy"]
