"""What the layouts of scenes have in common."""

from modelnet_tool.layouts.layout import Layout
from modelnet_tool.model.point_data import FIELDS
from modelnet_tool.recipe.scene import require_scene_method
from modelnet_tool.settings import Settings
from modelnet_tool.sources.source import Source


class SceneLayout(Layout):
    """Scenes keep their size and stand on z. Their labels are numbered over the whole set."""

    part_numbering = "of scenes"
    up = "z"
    must_agree = (FIELDS,)

    @classmethod
    def check(cls, settings: Settings, source: Source) -> None:
        require_scene_method(settings)
