"""What all the shapes of one output must have in common. `pack` and `inspect` both ask here."""

from typing import NamedTuple

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag, Text
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.point_data import is_stored
from modelnet_tool.recipe.turn import upright_turn
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.record import Facts


class _Example(NamedTuple):
    """A shape to compare with another. `place` is what messages call it."""

    facts: Facts
    entry: Entry
    place: str


class Agreement:
    """Compares each shape with the first.

    attributes: the per-point attributes that either every shape or no shape must have. FIELDS among
    them stands for every further field, such as "intensity".
    """

    def __init__(self, attributes: tuple[str, ...]) -> None:
        self._attributes = attributes
        self._first: _Example | None = None

    def check(self, facts: Facts, entry: Entry, place: str) -> None:
        """Raise if this shape, which messages call `place`, can't be packed with those before."""
        if facts.attributes is None:
            return
        if self._first is None:
            self._first = _Example(facts, entry, place)
        first = self._first
        if bool(facts.axes) != bool(first.facts.axes):
            raise _unknown_axes(_Example(facts, entry, place), first)
        if facts.attributes != first.facts.attributes:
            this = _Example(facts, entry, place)
            self._require_all_of(first, this)
            self._require_all_of(this, first)

    def _require_all_of(self, having: _Example, lacking: _Example) -> None:
        """Raise if one shape lacks an attribute that the other has, and that must agree."""
        missing = set(having.facts.attributes or ()) - set(lacking.facts.attributes or ())
        for name in having.facts.attributes or ():
            if name in missing and is_stored(name, self._attributes):
                problem = f"it has no {name.replace('_', ' ')}, but {having.place} has; "
                raise DataError(problem + _way_out(name, having), path=lacking.place)


def foreseen_facts(shape: Mesh | Cloud, entry: Entry, settings: SourceSettings) -> Facts:
    """What a pack would record of a shape that has only been read."""
    attributes = ("normals", "face_ids") if isinstance(shape, Mesh) else tuple(shape.point_data)
    turn = upright_turn(shape.history, entry.suffix, settings.axes)
    axes = tuple(filter(None, [turn]))
    return Facts(attributes, axes, shape.history, shape.notes)


def _unknown_axes(one: _Example, other: _Example) -> UsageError:
    """The error for two shapes of which only one has a known up axis."""
    known, unknown = (one, other) if one.facts.axes else (other, one)
    prefix = f"{unknown.entry.suffix[1:]}=" if unknown.entry.suffix else ""
    return UsageError(
        f"it is known which way is up in {known.place}, but not in {unknown.place}; say so with "
        + Flag("axes", f"{prefix}x,y,z")
        + " if that stands on y, or "
        + Flag("axes", f"{prefix}x,z,-y")
        + " if on z"
    )


def _way_out(attribute: str, having: _Example) -> Text:
    """The advice for when the shape `having` has an attribute that another lacks."""
    advice = "give them to all shapes or to none"
    if attribute not in ("normals", "face_ids"):
        return advice
    has_parts = "parts" in (having.facts.attributes or ())
    is_from_mesh = having.facts.history.origin is not None
    if has_parts or is_from_mesh:
        layout = "part-text" if has_parts else "text"
        return f"{advice}, or use " + Flag("layout", layout) + ", which takes both kinds"
    return f"{advice}, or leave them out with " + Flag("columns", "x,y,z")
