"""Every option, in one table: its default, its kind of value, its commands and its help.

Only the standard library is imported here, so that `--help` is quick.
"""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, NamedTuple

from modelnet_tool import option_kinds as kinds
from modelnet_tool.option_kinds import Kind, number_from, one_of

SPLITS = ("train", "test", "val")
COMMANDS = ("inspect", "sample", "normalize", "pack")
# The most points that are drawn on one mesh, before any are chosen among them.
MAX_CANDIDATES = 100_000_000
MAX_FILE_BYTES = 4 << 30
MAX_COPIES = 1000
MAX_VIEWS = 100
# PointNet's loaders divide by zero on a shard that is shorter than their batch.
BATCH = 32

_WRITERS = ("sample", "normalize", "pack")
_SAMPLERS = ("sample", "pack")
_PACK = ("pack",)


class Option(NamedTuple):
    """One row of the table. `topic` is its heading in --help."""

    default: Any
    kind: Kind
    topic: str
    commands: tuple[str, ...]
    help: str


def _option(*, default: Any, kind: Kind, topic: str, commands: tuple[str, ...], help: str) -> Any:
    return field(default=default, metadata={"option": Option(default, kind, topic, commands, help)})


# `_option` for each topic of --help, with the commands that most of that topic's options belong to.
_source = partial(_option, topic="source", commands=COMMANDS)
_points = partial(_option, topic="points", commands=_SAMPLERS)
_frame = partial(_option, topic="frame", commands=_PACK)
_scanning = partial(_option, topic="scans and scenes", commands=_PACK)
_output = partial(_option, topic="output", commands=_PACK)
_job = partial(_option, topic="job", commands=_WRITERS)


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """The options that `inspect` shares with the commands that write: mostly, how to read."""

    pattern: str | None = _source(
        default=None,
        kind=kinds.text("P"),
        help="How the files lie, as in '{split}/complete/{class}/{name}.ply'. With {part}, several "
        "files make one shape.  [default: a built-in pattern that fits]",
    )
    labels: str | None = _source(
        default=None,
        kind=kinds.text("FILE"),
        help="A table with a name column, and any of class, split and columns of your own; JSON "
        "from class to names; or a folder of split lists.",
    )
    exclude: str | None = _source(
        default=None,
        kind=kinds.text("FILE"),
        help="Leave out the shapes named in this file's first column.",
    )
    columns: str | tuple[str, ...] | None = _source(
        default=None,
        kind=kinds.text_or_names("A,B,..."),
        help="What a cloud's columns are, as in x,y,z,-,r,g,b,label; - skips one.",
    )
    row: int | None = _source(
        commands=("inspect", "sample"),
        default=None,
        kind=number_from(0),
        help="Take one shape of a shard, counting from 0. inspect takes one of any set.",
    )
    parts: str | None = _points(
        default=None,
        kind=kinds.PARTS,
        commands=("inspect", *_SAMPLERS),
        help="Where parts come from: label, group, material, color, the name of a field, or a "
        "file of labels such as 'labels/{name}.txt'.  [default: labels if any, else groups]",
    )
    keep: tuple[str, ...] = _points(
        default=(),
        kind=kinds.FIELD_NAMES,
        commands=("inspect", *_SAMPLERS),
        help="Further fields of clouds to carry along, such as intensity.",
    )
    axes: str | None = _frame(
        default=None,
        kind=kinds.AXES,
        commands=COMMANDS,
        help="How to stand shapes on y: x,z,-y for those that stand on z. May be given once more "
        "for each suffix.  [default: by format]",
    )
    overwrite: bool = _job(
        default=False,
        kind=kinds.SWITCH,
        commands=COMMANDS,
        help="Replace earlier, different output.",
    )
    workers: int | None = _job(
        default=None,
        kind=number_from(1),
        commands=COMMANDS,
        help="Processes to use.  [default: the usable cores]",
    )

    def tables(self) -> list[str]:
        """The files and folders that options name as input."""
        return [path for path in (self.labels, self.exclude) if path]


@dataclass(frozen=True, kw_only=True)
class InspectSettings(SourceSettings):
    """The options of `inspect`."""

    plot: str | None = _output(
        default=None,
        kind=kinds.text("FILE"),
        commands=("inspect",),
        help="Draw the shapes: .png, .jpg, .pdf, .svg, or .html to turn them with the mouse.",
    )
    twins: str | None = _output(
        default=None,
        kind=kinds.text("FILE"),
        commands=("inspect",),
        help="Write a table of the duplicate shapes to drop, for pack --exclude.",
    )


@dataclass(frozen=True, kw_only=True)
class Settings(SourceSettings):
    """The options of `sample`, `normalize` and `pack`."""

    classes: str | tuple[str, ...] | None = _source(
        default=None,
        kind=kinds.text_or_names("FILE|A,B,C"),
        commands=_PACK,
        help="Which classes, in label order.  [default: all]",
    )
    test_fraction: float = _source(
        default=0.0,
        kind=kinds.FRACTION,
        commands=_PACK,
        help="For a source with no test shapes: the share of each class to test on.",
    )
    val_fraction: float = _source(
        default=0.0,
        kind=kinds.FRACTION,
        commands=_PACK,
        help="Move this share of each class's training shapes to val.",
    )

    points: int = _points(default=2048, kind=number_from(1), help="Points per shape.")
    method: str = _points(
        default="fps",
        kind=one_of("fps", "area", "face-centroid", "vertex", "vertex-fps"),
        help="How points are chosen.",
    )
    oversample: int = _points(
        default=5,
        kind=number_from(1),
        help="fps chooses among this many times as many surface points.",
    )
    normals: str = _points(
        default="outward",
        kind=one_of("outward", "winding"),
        help="Turn normals to the side that can be seen, or follow the vertex order.",
    )
    surface: str = _points(
        default="all",
        kind=one_of("all", "visible"),
        help="visible leaves out surface that can't be seen from outside.",
    )
    seed: int = _points(
        default=0, kind=number_from(0), help="Seeds the points, the order of rows and augmentation."
    )
    colors: bool = _points(
        default=False,
        kind=kinds.SWITCH,
        help="Give each point its colour, from textures, materials or vertices.",
    )
    part_map: str | None = _points(
        default=None,
        kind=kinds.text("FILE"),
        help="A table from,to that renames and merges parts. The part - is removed.",
    )

    center: str = _frame(
        default="centroid",
        kind=one_of("centroid", "box", "sphere"),
        commands=("normalize", "pack"),
        help="Centre on the mean, the bounding box or the smallest enclosing sphere.",
    )
    scale: str | float = _frame(
        default="radius",
        kind=kinds.SCALE,
        commands=("normalize", "pack"),
        help="Divide each shape by its radius, by its box's diagonal, or all by one number, which "
        "keeps their sizes apart.",
    )
    no_normalize: bool = _frame(default=False, kind=kinds.SWITCH, help="Keep position and size.")
    augment: int = _frame(
        default=0,
        kind=number_from(0, MAX_COPIES),
        help="Extra rotated and jittered copies of each training shape.",
    )
    jitter: float = _frame(
        default=0.01, kind=kinds.AMOUNT, help="The standard deviation of the copies' noise."
    )
    jitter_clip: float = _frame(
        default=0.05, kind=kinds.AMOUNT, help="Where that noise is clipped."
    )
    no_rotate: bool = _frame(default=False, kind=kinds.SWITCH, help="Only jitter the copies.")

    views: int = _scanning(
        default=8, kind=number_from(1, MAX_VIEWS), help="pcn: partial scans of each training shape."
    )
    camera: str = _scanning(
        default="level",
        kind=one_of("level", "any"),
        help="pcn: scan from a random side, or from any direction.",
    )
    voxel: float | None = _scanning(
        default=None, kind=kinds.LENGTH, help="Scenes: keep one point in each cube of this side."
    )
    block: float | None = _scanning(
        default=None, kind=kinds.LENGTH, help="Scenes: cut them into square columns of this side."
    )

    format: str = _output(
        default="npz",
        kind=one_of("npz", "npy", "ply", "txt"),
        commands=("sample", "normalize"),
        help="The format of a tree of clouds.",
    )
    layout: str = _output(
        default="pointnet", kind=kinds.WORD, help="The files to write; see Layouts below."
    )
    shard_size: int = _output(default=2048, kind=number_from(1), help="Rows per shard.")
    no_shuffle: bool = _output(
        default=False, kind=kinds.SWITCH, help="Order rows by class and name."
    )
    compression: str = _output(default="gzip", kind=one_of("gzip", "none"), help="Of the shards.")
    list_prefix: str | None = _output(
        default=None,
        kind=kinds.text("P"),
        help="The folder written in the lists of shards.  [default: OUT]",
    )
    cache: int | None = _output(
        default=None,
        kind=number_from(1),
        help="With --layout text: also write Point-BERT's cache of this many points.",
    )

    skip_bad: bool = _job(
        default=False, kind=kinds.SWITCH, help="Finish without the files that can't be used."
    )
    scheduler: str | None = _job(
        default=None, kind=kinds.text("ADDRESS"), help="Run on this Dask cluster."
    )

    def tables(self) -> list[str]:
        further = [path for path in (self.classes, self.part_map) if isinstance(path, str)]
        return super().tables() + further


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in (*fields(Settings), *fields(InspectSettings))
}
# The options that are recorded in each sampled cloud's history, in this order.
SAMPLING_OPTIONS = (
    "points",
    "method",
    "oversample",
    "normals",
    "surface",
    "seed",
    "colors",
    "parts",
)
# The options that apply only to meshes, and mean nothing to a cloud.
MESH_OPTIONS = ("oversample", "normals", "surface")
# The options that choose among the shapes of a source.
SELECTING_OPTIONS = ("pattern", "labels", "exclude")


def options_of(command: str) -> dict[str, Option]:
    """The rows of the table that a command takes."""
    return {name: option for name, option in OPTIONS.items() if command in option.commands}
