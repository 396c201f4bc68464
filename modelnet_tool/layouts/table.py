"""The table of layouts. It imports none of them, so that `--help` is quick."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class LayoutInfo(NamedTuple):
    """One row of the table.

    home: where its class is, as `module:class`. help: what it is for, in a line.
    takes: the options that only some layouts take, and that this one does.
    refuses: the options that most layouts take, and that this one doesn't.
    defaults: its own defaults for some options.
    """

    home: str
    help: str = ""
    takes: tuple[str, ...] = ()
    refuses: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = {}


_SHARD_OPTIONS = ("shard_size", "compression", "no_shuffle", "colors")

LAYOUTS = {
    "pointnet": LayoutInfo(
        home="modelnet_tool.layouts.pointnet:PointNetLayout",
        help="Classes: HDF5 shards for PointNet, PointNet++ and DGCNN.",
        takes=(*_SHARD_OPTIONS, "list_prefix"),
    ),
    "text": LayoutInfo(
        home="modelnet_tool.layouts.text:TextLayout",
        help="Classes: a text file for each shape, for Point-BERT, Point-MAE and Pointcept.",
        takes=("cache",),
        defaults={"points": 10_000, "surface": "visible", "center": "sphere"},
    ),
    "part": LayoutInfo(
        home="modelnet_tool.layouts.part:PartLayout",
        help="Parts: HDF5 shards for PointNet and DGCNN.",
        takes=_SHARD_OPTIONS,
    ),
    "part-text": LayoutInfo(
        home="modelnet_tool.layouts.part_text:PartTextLayout",
        help="Parts: a text file for each shape, for PointNet++ and Point-MAE.",
    ),
    "npy": LayoutInfo(
        home="modelnet_tool.layouts.npy:NpyLayout",
        help="Pre-training: ShapeNet55's files, for Point-BERT, Point-MAE and PoinTr.",
        takes=("colors",),
        defaults={"points": 8192},
    ),
    "pcn": LayoutInfo(
        home="modelnet_tool.layouts.pcn:PcnLayout",
        help="Completion: whole clouds and partial scans, for PoinTr and SnowflakeNet.",
        takes=("views", "camera"),
        refuses=("augment",),
        defaults={"points": 16_384, "method": "area", "center": "box", "scale": "diagonal"},
    ),
}

# The commands other than `pack` each have one layout.
TREES = {
    "sample": LayoutInfo("modelnet_tool.layouts.tree:SampledTree", takes=("colors",)),
    "normalize": LayoutInfo("modelnet_tool.layouts.tree:NormalizedTree"),
}


def refused_options(info: LayoutInfo) -> list[str]:
    """The options that can't apply to a layout."""
    special = [name for other in LAYOUTS.values() for name in other.takes]
    return [*(name for name in special if name not in info.takes), *info.refuses]
