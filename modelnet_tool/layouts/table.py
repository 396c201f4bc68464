"""The table of `pack`'s layouts. It imports none of them, so that `--help` is quick."""

from typing import Any, NamedTuple

from modelnet_tool.errors import UsageError
from modelnet_tool.settings import Settings


class Listing(NamedTuple):
    """home: `module:class`. options: those that only some layouts take, and this one does."""

    home: str
    options: tuple[str, ...] = ()
    defaults: dict[str, Any] | None = None


_SHARDS = ("shard_size", "compression", "no_shuffle", "colors")
_AS_OFFICIAL_TEXT = {"points": 10_000, "surface": "visible", "center": "sphere"}
LAYOUTS = {
    "pointnet": Listing("modelnet_tool.layouts.pointnet:PointNetLayout", (*_SHARDS, "list_prefix")),
    "part": Listing("modelnet_tool.layouts.part:PartLayout", (*_SHARDS, "parts")),
    "text": Listing("modelnet_tool.layouts.text:TextLayout", ("cache",), _AS_OFFICIAL_TEXT),
    "part-text": Listing("modelnet_tool.layouts.part_text:PartTextLayout", ("parts",)),
    "npy": Listing("modelnet_tool.layouts.npy:NpyLayout", ("colors",), {"points": 8192}),
}
_TREE = Listing("modelnet_tool.layouts.tree:TreeLayout")


def choose_layout(settings: Settings, has_part_ids: bool = False) -> tuple[Listing, Settings]:
    """The layout that the settings ask for, and the settings with its defaults.

    A source that is a part segmentation set stays one, unless the user asks otherwise.
    """
    if settings.command != "pack":
        return _TREE, settings
    if has_part_ids:
        settings = settings.with_defaults({"layout": "part"})
    if not (listing := LAYOUTS.get(settings.layout)):
        raise UsageError(f"--layout must be one of {', '.join(LAYOUTS)}, not {settings.layout!r}")
    others = (n for other in LAYOUTS.values() for n in other.options if n not in listing.options)
    settings.refuse((*others,), f"to --layout {settings.layout}")
    return listing, settings.with_defaults(listing.defaults or {})
