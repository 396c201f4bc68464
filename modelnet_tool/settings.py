"""Every option, in one table: its default, check, help and commands, and what it changes.

Only the standard library is imported here, so that `--help` is quick.
"""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from modelnet_tool.axes import axes_by_suffix
from modelnet_tool.errors import UsageError

SPLITS = ("train", "test", "val")
COMMANDS = ("inspect", "sample", "normalize", "pack")
MAX_CANDIDATES = 100_000_000
MAX_FILE_BYTES = 4 << 30
# PointNet's loaders divide by zero on a shard that is shorter than their batch.
BATCH = 32

# What an option changes: a shape's stored bytes, only where shapes go, or nothing that is stored.
BYTES, PLACES, NOTHING = "bytes", "places", "nothing"
_ALL, _JOBS, _SAMPLERS = " ".join(COMMANDS), "sample normalize pack", "sample pack"


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return operator.index(value)


def amount(name: str, value: Any, below: float = math.inf) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__") or not 0 <= value < below:
        bound = "" if below == math.inf else f" and under {below:g}"
        raise UsageError(f"{name} must be a number of at least 0{bound}, not {value!r}")
    return float(value)


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be true or false, not {value!r}")
    return value


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{name} must be text, not {value!r}")
    return os.fsdecode(value)


def _names(name: str, value: Any) -> str | tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list | tuple) else _text(name, value)


def _axes(name: str, value: Any) -> str:
    text = ";".join(map(str, value)) if isinstance(value, list | tuple) else _text(name, value)
    return ";".join(f"{k}={v}".lstrip("=") for k, v in sorted(axes_by_suffix(text).items()))


class Kind(NamedTuple):
    """The values that an option takes. `type` is what the command line makes of its words."""

    type: type
    check: Callable[[str, Any], Any]
    metavar: str = ""
    choices: tuple[str, ...] = ()


def _one_of(*choices: str) -> Kind:
    def check(name: str, value: Any) -> str:
        if _text(name, value).lower() not in choices:
            raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return value.lower()

    return Kind(str, check, f"[{'|'.join(choices)}]", choices)


_SWITCH, _NUMBER, _AMOUNT = (
    Kind(bool, _switch),
    Kind(int, whole_number, "N"),
    Kind(float, amount, "X"),
)
_COUNT = Kind(int, lambda name, value: whole_number(name, value, 1), "N")
_FILE = Kind(str, _text, "FILE")
_FRACTION = Kind(float, lambda name, value: amount(name, value, 1), "F")


class Option(NamedTuple):
    """topic: its heading in --help. Those of "sampling" are recorded with each cloud."""

    default: Any
    kind: Kind
    topic: str
    commands: str
    help: str
    changes: str = BYTES


def _option(*row: Any) -> Any:
    return field(default=row[0], metadata={"option": Option(*row)})


@dataclass(frozen=True)
class Settings:
    """The options of a command, named as its flags are. `given` names those that the user set."""

    # fmt: off
    pattern: str | None = _option(None, Kind(str, _text, "P"), "source", _ALL,
        "How the files lie, as in '{split}/complete/{class}/{name}.ply'.  [default: a built-in "
        "pattern that fits]", NOTHING)
    labels: str | None = _option(None, _FILE, "source", _ALL,
        "A table with the columns name, class and optionally split; or JSON from class to names.",
        NOTHING)
    exclude: str | None = _option(None, _FILE, "source", _ALL,
        "Leave out the shapes named in this file's first column.", NOTHING)
    columns: str | tuple[str, ...] | None = _option(None, Kind(str, _names, "A,B,..."), "source",
        _ALL, "What a cloud's columns are, as in x,y,z,-,r,g,b,label; - skips one.")
    row: int | None = _option(None, _NUMBER, "source", "inspect sample",
        "Take one shape of a shard, counting from 0. inspect takes one of any set.", NOTHING)
    classes: str | tuple[str, ...] | None = _option(
        None, Kind(str, _names, "FILE|A,B,C"), "source", "pack",
        "Which classes, in label order.  [default: all]", NOTHING)
    test_fraction: float = _option(0.0, _FRACTION, "source", "pack",
        "For a source with no splits: the share of each class to test on.", PLACES)
    val_fraction: float = _option(0.0, _FRACTION, "source", "pack",
        "Move this share of each class's training shapes to val.", PLACES)

    points: int = _option(2048, _COUNT, "sampling", _SAMPLERS, "Points per shape.")
    method: str = _option(
        "fps", _one_of("fps", "area", "face-centroid", "vertex", "vertex-fps"), "sampling",
        _SAMPLERS, "How points are chosen.")
    oversample: int = _option(5, _COUNT, "sampling", _SAMPLERS,
        "fps chooses among this many times as many surface points.")
    normals: str = _option("outward", _one_of("outward", "winding"), "sampling", _SAMPLERS,
        "Turn normals to the side that can be seen, or follow the vertex order.")
    surface: str = _option("all", _one_of("all", "visible"), "sampling", _SAMPLERS,
        "visible leaves out surface that can't be seen from outside.")
    seed: int = _option(0, _NUMBER, "sampling", _SAMPLERS,
        "Seeds the points, the order of rows and --augment.")
    colors: bool = _option(False, _SWITCH, "sampling", _SAMPLERS,
        "Give each point its colour, from textures, materials or vertices.")
    parts: str | None = _option(None, _one_of("auto", "label", "group", "material"), "sampling",
        _SAMPLERS, "What makes a part in a mesh. auto: labels if it has them, else groups.")

    center: str = _option("centroid", _one_of("centroid", "box", "sphere"), "frame",
        "normalize pack", "Centre on the mean, the bounding box or the smallest enclosing sphere.")
    no_normalize: bool = _option(False, _SWITCH, "frame", "pack", "Keep position and size.")
    axes: str | None = _option(None, Kind(list, _axes, "[SUFFIX=]A,B,C"), "frame", _JOBS,
        "The source axis of each output axis, with y up: x,z,-y for shapes that stand on z. "
        "May be given once more for each suffix.  [default: by format]")
    augment: int = _option(0, _NUMBER, "frame", "pack",
        "Extra rotated and jittered copies of each training shape.", PLACES)
    jitter: float = _option(0.01, _AMOUNT, "frame", "pack", "The deviation of --augment's noise.")
    jitter_clip: float = _option(0.05, _AMOUNT, "frame", "pack", "Where that noise is clipped.")
    no_rotate: bool = _option(False, _SWITCH, "frame", "pack", "Let --augment only jitter.")

    format: str = _option("npz", _one_of("npz", "npy", "ply", "txt"), "output",
        "sample normalize", "The format of a tree of clouds.")
    layout: str = _option("pointnet", Kind(str, lambda *both: _text(*both).lower(), "NAME"),
        "output", "pack", "The files to write.")
    shard_size: int = _option(2048, _COUNT, "output", "pack", "Shapes per shard.", PLACES)
    no_shuffle: bool = _option(False, _SWITCH, "output", "pack",
        "Order rows by class and name.", PLACES)
    compression: str = _option("gzip", _one_of("gzip", "none"), "output", "pack", "Of the shards.")
    list_prefix: str | None = _option(None, Kind(str, _text, "P"), "output", "pack",
        "The folder written in train_files.txt.  [default: OUT]", NOTHING)
    cache: int | None = _option(None, _COUNT, "output", "pack",
        "With --layout text: also write Point-BERT's cache of this many points.", NOTHING)
    plot: str | None = _option(None, _FILE, "output", "inspect",
        "Draw the shapes: .png, .jpg, .pdf, .svg, or .html to turn them with the mouse.", NOTHING)
    twins: str | None = _option(None, _FILE, "output", "inspect",
        "Write the shapes that have a twin to keep, as a table for --exclude.", NOTHING)

    skip_bad: bool = _option(False, _SWITCH, "job", _JOBS,
        "Finish without the files that can't be used.", NOTHING)
    overwrite: bool = _option(False, _SWITCH, "job", _JOBS,
        "Replace earlier, different output.", NOTHING)
    workers: int | None = _option(None, _COUNT, "job", _ALL,
        "Processes to use.  [default: the usable cores]", NOTHING)
    scheduler: str | None = _option(None, Kind(str, _text, "ADDRESS"), "job", _JOBS,
        "Run on this Dask cluster.", NOTHING)
    # fmt: on

    command: str = "pack"
    given: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, command: str, /, **options: Any) -> Settings:
        """Check the options of a command. One that is None counts as not given."""
        known = options_of(command)
        for name in options.keys() - known.keys():
            raise UsageError(f"{command} has no option {name!r}; it takes {', '.join(known)}")
        given = {
            name: known[name].kind.check(flag(name), value)
            for name, value in options.items()
            if value is not None
        }
        given = {name: value for name, value in given.items() if value is not False}
        return cls(**given, command=command, given=frozenset(given))

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def changing(self, *effects: str) -> dict[str, Any]:
        """The values of the command's options that change one of these things."""
        values = self.pick(
            *(n for n, o in options_of(self.command).items() if o.changes in effects)
        )
        return {name: [*v] if isinstance(v, tuple) else v for name, v in values.items()}

    def tables(self) -> list[str]:
        """The files that options name as input."""
        return [path for path in (self.labels, self.exclude, self.classes) if isinstance(path, str)]

    def with_defaults(self, defaults: dict[str, Any]) -> Settings:
        """Take these values, except where one is None or the user asked for another."""
        changes = {n: v for n, v in defaults.items() if n not in self.given and v is not None}
        return replace(self, **changes)

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Raise if the user gave one of these options, which can't apply."""
        for name in names:
            if name in self.given:
                raise UsageError(f"{flag(name)} can't apply {reason}; leave it out")

    def check_size(self) -> None:
        candidates = self.points * (self.oversample if self.method == "fps" else 1)
        if candidates > MAX_CANDIDATES:
            raise UsageError(
                f"{candidates:,} candidate points for one shape are over the limit of "
                f"{MAX_CANDIDATES:,}; lower --points or --oversample"
            )

    def check_combination(self) -> None:
        """Refuse options that ask too much, or that another one leaves with nothing to do."""
        self.check_size()
        if self.method != "fps":
            self.refuse(("oversample",), f"to --method {self.method}")
        if self.no_normalize:
            self.refuse(("center",), "with --no-normalize")
        if self.cache and self.cache > self.points:
            raise UsageError(
                f"--cache {self.cache} is more than the {self.points:,} points of a shape"
            )
        if not self.augment:
            self.refuse(("jitter", "jitter_clip", "no_rotate"), "without --augment")


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Settings) if f.metadata}
SAMPLING_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.topic == "sampling")
SELECTING_OPTIONS = ("pattern", "labels", "exclude")
# Those that mean nothing to a cloud.
MESH_OPTIONS = ("oversample", "normals", "surface")


def options_of(command: str) -> dict[str, Option]:
    return {name: option for name, option in OPTIONS.items() if command in option.commands}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
