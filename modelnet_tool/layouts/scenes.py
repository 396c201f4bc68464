"""What the layouts of scenes have in common."""

from modelnet_tool.layouts.layout import Layout
from modelnet_tool.model.point_data import FIELDS
from modelnet_tool.recipe.scene import require_scene_method
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.readers.scene_files import as_one_scene
from modelnet_tool.sources.source import Source


class SceneLayout(Layout):
    """Scenes keep their size and stand on z. Their labels are numbered over the whole set."""

    part_numbering = "of scenes"
    up = "z"
    must_agree = (FIELDS,)

    @property
    def noun(self) -> str:
        return "block" if self.settings.block else "scene"

    @classmethod
    def check(cls, settings: Settings, source: Source) -> None:
        require_scene_method(settings)

    @classmethod
    def entries_of(cls, source: Source) -> list[Entry]:
        return [as_one_scene(entry) for entry in source.entries]
