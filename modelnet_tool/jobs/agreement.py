"""What all the shapes of one output must have in common."""

from collections.abc import Callable

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.sources.entry import suffix_of
from modelnet_tool.storage.record import Facts

_AXES = "axes"


class Agreement:
    """Remembers the first shape that has each thing, and the first that lacks it."""

    def __init__(self, attributes: tuple[str, ...], show: Callable[[str], str]) -> None:
        self._attributes, self._show = attributes, show
        self._first: dict[tuple[str, bool], str] = {}
        self._last: Facts | None = None

    def check(self, facts: Facts, entry_id: str) -> None:
        if facts is self._last or facts.attributes is None:
            return
        self._last, present = facts, {*facts.attributes, *[_AXES] * bool(facts.axes)}
        for name in (_AXES, *self._attributes):
            self._first.setdefault((name, name in present), self._show(entry_id))
            has, lacks = self._first.get((name, True)), self._first.get((name, False))
            if has and lacks and name == _AXES:
                raise UsageError(
                    f"it is known which way is up in {has}, but not in {lacks}; say so with "
                    f"--axes {suffix_of(lacks)[1:]}=x,y,z if that stands on y, or =x,z,-y if on z"
                )
            if has and lacks:
                advice = "give them to all shapes or to none"
                raise DataError(
                    f"it has no {name.replace('_', ' ')}, but {has} has; {advice}", path=lacks
                )
