"""Every option with its default, and the record of the steps that a shape has been through.

Only the standard library is imported here, so that `--help` is quick.
"""

from __future__ import annotations

import math
import operator
import os
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, NamedTuple

from modelnet_tool.axes import axes_by_suffix
from modelnet_tool.errors import UsageError

SPLITS = ("train", "test", "val")
MAX_CANDIDATES = 100_000_000
MAX_FILE_BYTES = 4 << 30

# PointNet's loaders divide by zero on a shard that is shorter than their batch.
BATCH = 32

CHOICES = {
    "method": ("fps", "area", "face-centroid", "vertex", "vertex-fps"),
    "normals": ("outward", "winding"),
    "surface": ("all", "visible"),
    "format": ("npz", "ply", "txt"),
    "center": ("centroid", "box"),
    "layout": ("pointnet", "part", "text"),
    "compression": ("gzip", "none"),
}
TEXT_LAYOUT_DEFAULTS: dict[str, Any] = {"points": 10_000, "surface": "visible"}
_LEAST = {"points": 1, "oversample": 1, "seed": 0, "shard_size": 1, "augment": 0, "workers": 1}

_ORIGIN_AXES: dict[Any, str] = {"off": "x,z,y", "glb": "x,y,z", "gltf": "x,y,z", "3mf": "x,z,-y"}

SAMPLING_OPTIONS = ("points", "method", "oversample", "normals", "surface", "seed")
MESH_OPTIONS = ("oversample", "normals", "surface")
AUGMENT_OPTIONS = ("jitter", "jitter_clip", "no_rotate")
_JOB_OPTIONS = ("skip_bad", "overwrite", "workers", "scheduler")
OPTIONS = {
    "sample": (*SAMPLING_OPTIONS, "axes", "format", *_JOB_OPTIONS),
    "normalize": ("center", "axes", "format", *_JOB_OPTIONS),
    "pack": (
        *SAMPLING_OPTIONS,
        *("center", "no_normalize", "axes", "layout", "shard_size", "no_shuffle", "compression"),
        *("list_prefix", "classes", "test_fraction", "augment", *AUGMENT_OPTIONS, *_JOB_OPTIONS),
    ),
    "inspect": ("workers",),
}


class Steps(NamedTuple):
    """What has been done to a shape.

    origin: the format of the mesh that it came from, such as "off".
    axes: the turn that would stand it on y, if that is known.
    sample: the sampling options, if it was sampled.
    center: how it was centred, if it is normalised.
    padded: whether it had too few points, so that some are repeated.
    """

    origin: str | None = None
    axes: str | None = None
    sample: dict[str, Any] | None = None
    center: str | None = None
    padded: bool = False

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Steps:
        """Read a stored record. A damaged one raises ValueError or TypeError."""
        steps = cls(**record)
        if "axes" not in record:
            # Format version 1 gave only the origin, and claimed options of meshes for scans too.
            scanned = steps.sample and not steps.origin
            sample = {**(steps.sample or {}), **dict.fromkeys(MESH_OPTIONS)} if scanned else None
            steps = steps._replace(
                axes=_ORIGIN_AXES.get(steps.origin), sample=sample or steps.sample
            )
        Settings.of("pack", **{**(steps.sample or {}), "center": steps.center, "axes": steps.axes})
        if steps.sample is not None and set(steps.sample) != set(SAMPLING_OPTIONS):
            raise ValueError("the record of sampling is incomplete")
        return steps


@dataclass(frozen=True)
class Settings:
    """The options of a command, named as its flags are. `given` names those that the user set."""

    points: int = 2048
    method: str = "fps"
    oversample: int = 5
    normals: str = "outward"
    surface: str = "all"
    seed: int = 0
    format: str = "npz"
    center: str = "centroid"
    no_normalize: bool = False
    axes: str | None = None
    layout: str = "pointnet"
    shard_size: int = 2048
    no_shuffle: bool = False
    compression: str = "gzip"
    list_prefix: str | None = None
    classes: str | tuple[str, ...] | None = None
    test_fraction: float = 0.0
    augment: int = 0
    jitter: float = 0.01
    jitter_clip: float = 0.05
    no_rotate: bool = False
    skip_bad: bool = False
    overwrite: bool = False
    workers: int | None = None
    scheduler: str | None = None
    given: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, command: str, /, **options: Any) -> Settings:
        """Check the options of a command. One that is None counts as not given."""
        for name in options.keys() - OPTIONS[command]:
            raise UsageError(
                f"{command} has no option {name!r}; it takes {', '.join(OPTIONS[command])}"
            )
        given = {
            name: _checked(name, value)
            for name, value in options.items()
            if value not in (None, ())
        }
        given = {name: value for name, value in given.items() if value is not False}
        defaults = TEXT_LAYOUT_DEFAULTS if given.get("layout") == "text" else {}
        settings = cls(**{**defaults, **given}, given=frozenset(given))
        if settings.candidates > MAX_CANDIDATES:
            raise UsageError(
                f"{settings.candidates:,} candidate points for one shape are over the limit of "
                f"{MAX_CANDIDATES:,}; lower --points or --oversample"
            )
        return settings

    @property
    def candidates(self) -> int:
        return self.points * (self.oversample if self.method == "fps" else 1)

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def inherit(self, steps: Steps) -> Settings:
        """Take the settings of steps already done, except where the user asked for others."""
        done = {**(steps.sample or {}), **({"center": steps.center} if steps.center else {})}
        changes = {
            name: value
            for name, value in done.items()
            if name not in self.given and value not in (None, getattr(self, name))
        }
        return replace(self, **changes) if changes else self

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Raise if the user gave one of these options, which can't apply."""
        for name in names:
            if name in self.given:
                raise UsageError(f"{flag(name)} can't apply {reason}; leave it out")

    def check_combination(self) -> None:
        """Refuse options that another option leaves with nothing to do."""
        if self.method != "fps":
            self.refuse(("oversample",), f"to --method {self.method}")
        if self.no_normalize:
            self.refuse(("center",), "with --no-normalize")
        if not self.augment:
            self.refuse(AUGMENT_OPTIONS, "without --augment")
        if self.layout != "pointnet":
            self.refuse(("list_prefix",), f"to --layout {self.layout}")
        if self.layout == "text":
            self.refuse(("shard_size", "compression", "no_shuffle"), "to --layout text")


DEFAULTS = asdict(Settings())
_TYPES = {item.name: str(item.type) for item in fields(Settings)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return operator.index(value)


def amount(name: str, value: Any, below: float = math.inf) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__") or not 0 <= value < below:
        bound = "" if below == math.inf else f" and under {below:g}"
        raise UsageError(f"{name} must be a number of at least 0{bound}, not {value!r}")
    return float(value)


def _checked(name: str, value: Any) -> Any:
    if name in _LEAST:
        return whole_number(flag(name), value, _LEAST[name])
    if _TYPES[name] == "float":
        return amount(flag(name), value, 1 if name == "test_fraction" else math.inf)
    if _TYPES[name] == "bool":
        if not isinstance(value, bool):
            raise UsageError(f"{flag(name)} must be true or false, not {value!r}")
        return value
    if name == "classes" and isinstance(value, list | tuple):
        return tuple(map(str, value))
    if name == "axes" and isinstance(value, list | tuple):
        value = ";".join(map(str, value))
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{flag(name)} must be text, not {value!r}")
    text = os.fsdecode(value)
    if name in CHOICES:
        if text.lower() not in CHOICES[name]:
            choices = ", ".join(CHOICES[name])
            raise UsageError(f"{flag(name)} must be one of {choices}, not {text!r}")
        return text.lower()
    if name == "axes":
        return ";".join(f"{k}={v}".lstrip("=") for k, v in sorted(axes_by_suffix(text).items()))
    return text
