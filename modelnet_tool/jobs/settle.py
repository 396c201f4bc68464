"""Settle a job's layout and settings, from what the user asked for and what the source is.

This is the last place that knows which options were set. It refuses those that can't apply.
"""

import itertools
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any, NamedTuple

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.layouts.layout import Layout
from modelnet_tool.layouts.table import LAYOUTS, TREES, LayoutInfo, refused_options
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.point_data import ATTRIBUTES, FIELDS
from modelnet_tool.request import Request
from modelnet_tool.settings import MAX_CANDIDATES, Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.selection import refuse_cloud_options
from modelnet_tool.sources.source import Source

# Clouds and shards have arrays of these names already.
_RESERVED_NAMES = {
    "data",
    "points",
    "label",
    "center",
    "scale",
    "steps",
    "part_names",
    "x",
    "y",
    "z",
}
for _attribute in ATTRIBUTES:
    _RESERVED_NAMES |= {_attribute.name, _attribute.dataset, *_attribute.columns}
# At most this many .npz files are opened to find one with a record of its steps.
_MOST_RECORDS_SOUGHT = 20


class Job(NamedTuple):
    """A settled job.

    fixed: the options whose values the user chose.
    stores: the per-point attributes that its output keeps.
    numbers_parts: whether its shapes get part ids.
    """

    layout: type[Layout]
    settings: Settings
    fixed: frozenset[str]
    stores: tuple[str, ...]
    numbers_parts: bool

    @property
    def finds_parts(self) -> bool:
        """Whether its shapes' parts are looked at, to be numbered or removed."""
        return self.numbers_parts or self.settings.part_map is not None


def check_request(command: str, request: Request) -> None:
    """Refuse options that are wrong for any source, before time is spent on listing one."""
    info = _layout_info(command, request.settings())
    check_combination(request, request.settings(info.defaults))


def settle(command: str, request: Request, source: Source) -> Job:
    """The layout and settings for running a command on a listed source."""
    # A source that is a part segmentation set stays one, unless the user asks otherwise.
    usual = {"layout": "part"} if source.has_part_ids else {}
    info = _layout_info(command, request.settings(usual))
    inherited = inherited_options(_first_history(source))
    inherited |= dict.fromkeys(info.not_inherited)
    settings = request.settings(usual, info.defaults, inherited)
    request.refuse(refused_options(info), "to " + Flag("layout", settings.layout))
    has_part_files = any(entry.part_names for entry in source.entries)
    job = settle_layout(resolve_name(info.home), request, settings, has_part_files)
    job.layout.check(settings, source)
    if _has_only_meshes(source, request):
        refuse_cloud_options(settings)
    return job


def settle_layout(
    layout: type[Layout], request: Request, settings: Settings, has_part_files: bool = False
) -> Job:
    """The job for a layout and settings that are chosen already."""
    check_combination(request, settings)
    stores = layout.stores_with(settings)
    if FIELDS not in stores:
        request.refuse(("keep",), "where the output has no place for further fields")
    if layout.part_numbering == "if asked":
        numbers_parts = bool(settings.parts or settings.part_map or has_part_files)
    else:
        numbers_parts = layout.part_numbering is not None
    if not numbers_parts and not settings.part_map:
        request.refuse(("parts",), "to " + Flag("layout", settings.layout))
    return Job(layout, settings, frozenset(request.values), stores, numbers_parts)


def inherited_options(history: History) -> dict[str, Any]:
    """The options that a job takes over from a shape that has been through some steps."""
    options = history.options() | {"scale": history.scale}
    if history.scale == "radius":
        # Even a shape that was never normalised has this, and it must not beat a layout's default.
        del options["scale"]
    # --parts said where the mesh's parts came from. The cloud has them as its labels.
    options.pop("parts", None)
    return options


def check_combination(request: Request, settings: Settings) -> None:
    """Refuse options that ask too much, or that another option makes pointless."""
    check_size(settings)
    if settings.method != "fps":
        request.refuse(("oversample",), "to " + Flag("method", settings.method))
    if settings.no_normalize:
        request.refuse(("center", "scale"), "with " + Flag("no_normalize", True))
    if not settings.augment:
        request.refuse(("jitter", "jitter_clip", "no_rotate"), "without " + Flag("augment"))
    if settings.parts == "color" and settings.colors:
        raise UsageError(
            "with "
            + Flag("parts", "color")
            + ", the points' colours would give their parts away; add "
            + Flag("colors", False)
        )
    if settings.cache and settings.cache > settings.points:
        too_many = f" is more than the {settings.points:,} points of a shape"
        raise UsageError(Flag("cache", settings.cache) + too_many)
    for name in settings.keep:
        if name in _RESERVED_NAMES or name.split() != [name] or "/" in name or name[0] == ".":
            reason = f" can't store a field called {name!r}; rename it, in its files or with "
            raise UsageError(Flag("keep") + reason + Flag("columns"))


def check_size(settings: Settings) -> None:
    """Refuse more points for one shape than memory is likely to hold."""
    candidates = settings.points
    if settings.method == "fps":
        candidates *= settings.oversample
    if candidates > MAX_CANDIDATES:
        raise UsageError(
            f"{candidates:,} candidate points for one shape are over the limit of "
            f"{MAX_CANDIDATES:,}; lower " + Flag("points") + " or " + Flag("oversample")
        )


def readable_shapes(source: Source, entries: list[Entry]) -> Iterator[tuple[Entry, Mesh | Cloud]]:
    """Each readable entry with its shape, one at a time. The build will report the others."""
    for entry in entries:
        try:
            shape = source.reader.read(entry)
        except DataError:
            continue
        yield entry, shape


def _layout_info(command: str, settings: Settings) -> LayoutInfo:
    info = TREES.get(command) or LAYOUTS.get(settings.layout)
    if info is None:
        choices = ", ".join(LAYOUTS)
        raise UsageError(Flag("layout") + f" must be one of {choices}, not {settings.layout!r}")
    return info


def _first_history(source: Source) -> History:
    """What the source has been through, as its manifest or its first .npz file says."""
    for entry in source.entries:
        if entry.stored:
            return entry.stored.history
    archives = (entry for entry in source.entries if entry.suffix == ".npz")
    for _, shape in readable_shapes(source, list(itertools.islice(archives, _MOST_RECORDS_SOUGHT))):
        if shape.history.options():
            return shape.history
    return History()


def _has_only_meshes(source: Source, request: Request) -> bool:
    """Whether an option for clouds is set, and the source has meshes but not one cloud."""
    if "columns" not in request and "keep" not in request:
        return False
    for entry in source.entries:
        file_format = FORMATS.get(entry.suffix)
        if entry.files and (file_format is None or file_format.holds != "mesh"):
            return False
    # A file in a format for meshes is a cloud if it has no faces.
    has_meshes = False
    for _, shape in readable_shapes(source, source.entries):
        if isinstance(shape, Cloud):
            return False
        has_meshes = True
    return has_meshes
