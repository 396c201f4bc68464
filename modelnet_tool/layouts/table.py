"""The table of layouts. It imports none of them, so that `--help` is quick."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class LayoutInfo(NamedTuple):
    """One row of the table.

    home: where its class is, as `module:class`. help: what it is for, in a line.
    takes: the options that only some layouts take, and that this one does.
    refuses: the options that most layouts take, and that this one doesn't.
    defaults: the options whose defaults differ in this layout.
    not_inherited: the options that never follow what the source was made with.
    """

    home: str
    help: str = ""
    takes: tuple[str, ...] = ()
    refuses: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = {}
    not_inherited: tuple[str, ...] = ()


_SHARD_OPTIONS = ("shard_size", "compression", "no_shuffle", "colors")
_SCENE_OPTIONS = ("voxel", "block", "colors")
# A scene keeps its size and all of its surface, which is seen from within.
_NOT_FOR_SCENES = ("center", "scale", "no_normalize", "augment", "oversample", "normals", "surface")
_SCENE_DEFAULTS = {"method": "area", "normals": "winding"}
# A scene inherits none of these from a source that was sampled or normalised as single objects.
_OF_OBJECTS = ("points", "method", *_NOT_FOR_SCENES)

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
    "pointllm": LayoutInfo(
        home="modelnet_tool.layouts.pointllm:PointLlmLayout",
        help="Captions: coloured .npy files that stand on z, for PointLLM.",
        takes=("colors",),
        refuses=("augment",),
        defaults={"points": 8192, "colors": True, "surface": "visible"},
        not_inherited=("colors",),
    ),
    "pointcept": LayoutInfo(
        home="modelnet_tool.layouts.pointcept:PointceptLayout",
        help="Scenes: a folder of arrays for each, for Pointcept.",
        takes=_SCENE_OPTIONS,
        refuses=("points", *_NOT_FOR_SCENES),
        defaults=_SCENE_DEFAULTS,
        not_inherited=_OF_OBJECTS,
    ),
    "blocks": LayoutInfo(
        home="modelnet_tool.layouts.blocks:BlocksLayout",
        help="Scenes: blocks in HDF5 shards, as S3DIS is for PointNet and DGCNN.",
        takes=(*_SCENE_OPTIONS, "shard_size", "compression", "list_prefix"),
        refuses=_NOT_FOR_SCENES,
        defaults={**_SCENE_DEFAULTS, "points": 4096, "block": 1.0, "shard_size": 1000},
        not_inherited=_OF_OBJECTS,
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
