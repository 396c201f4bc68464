"""The colours of the parts in one picture, and their names."""

from collections.abc import Mapping

import numpy as np

from modelnet_tool.model.arrays import Array
from modelnet_tool.recipe.part_ids import NO_LABEL, part_color

# Red, green and blue, in 0 to 1.
Color = tuple[float, float, float]

_GREY = (0.6, 0.6, 0.6)
_WHITE = (1.0, 1.0, 1.0)
_MOST_LISTED = 60


class Legend:
    """Gives a part the same colour in every shape of a picture, and lists the parts it has met.

    id_names: the name of each part id, if the shapes' parts are the ids of a data set.
    """

    def __init__(self, id_names: Mapping[int, str] | None = None) -> None:
        self._id_names = id_names or {}
        self._numbered: dict[int, Color] = {}
        self._named: dict[str, Color] = {}

    def colors(self, labels: Array, names: tuple[str, ...] | None) -> Array:
        """(n, 3) colours for (n,) labels: indices into `names`, or part numbers if that is None."""
        distinct, positions = np.unique(labels, return_inverse=True)
        if names is None:
            colors = [self._color_of_number(label) for label in distinct.tolist()]
        else:
            colors = [self._color_of_name(names[label]) for label in distinct.tolist()]
        return np.array(colors)[positions]

    def entries(self) -> list[tuple[str, Color]]:
        """The name and colour of each part so far. Too long a list ends in a count of the rest."""
        entries = [(self._name_of(part), color) for part, color in sorted(self._numbered.items())]
        entries += sorted(self._named.items())
        if len(entries) <= _MOST_LISTED:
            return entries
        shown = entries[: _MOST_LISTED - 1]
        return [*shown, (f"and {len(entries) - len(shown):,} more", _WHITE)]

    def _color_of_number(self, part: int) -> Color:
        if part == NO_LABEL:
            color = _GREY
        elif part in self._id_names:
            color = part_color(part)
        else:
            color = self._next_color()
        return self._numbered.setdefault(part, color)

    def _color_of_name(self, name: str) -> Color:
        return self._named.setdefault(name, self._next_color())

    def _next_color(self) -> Color:
        """The next colour in turn. Successive colours differ well, whatever the parts' numbers."""
        return part_color(len(self._numbered) + len(self._named))

    def _name_of(self, part: int) -> str:
        if part == NO_LABEL:
            return "no label"
        return self._id_names.get(part, str(part))
