"""Part ids that are unique over all the classes of a data set."""

import colorsys
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.model.arrays import Array
from modelnet_tool.sources.shapenet import FIRST_PART, SHAPENET_PARTS


@dataclass
class PartIds:
    """ids: for each synset, the id of each number or name that its files give a part.

    names: the class and the name of each id. kind: what makes a part in a mesh, as in --parts.
    """

    ids: dict[str, dict[Any, int]] = field(default_factory=dict)
    names: list[list[str] | None] = field(default_factory=list)
    kind: str | None = None

    def add(self, class_name: str, synset: str, label: Any, name: str, part: int) -> None:
        self.ids.setdefault(synset, {})[label] = part
        self.names += [None] * (part + 1 - len(self.names))
        self.names[part] = self.names[part] or [class_name, name]

    def lookup(self, synset: str, labels: Array, names: tuple[str, ...] | None) -> Array:
        """The int32 id of each label, which is a number or a place in `names`."""
        ids, (own, places) = self.ids.get(synset, {}), np.unique(labels, return_inverse=True)
        keys = [names[label] if names else label for label in own.tolist()]
        if unknown := [key for key in keys if key not in ids]:
            known = ", ".join(map(str, ids))
            raise DataError(
                f"the part label {unknown[0]} is none of its class's ({known}); mend it"
            )
        return np.array([ids[key] for key in keys], np.int32)[places]

    def as_json(self) -> bytes:
        return json.dumps(self.names).encode()


def official_ids() -> PartIds:
    """ShapeNet-part's, from 0 to 49."""
    table = PartIds()
    for synset, (class_name, count) in SHAPENET_PARTS.items():
        for number, part in enumerate(range(FIRST_PART[synset], FIRST_PART[synset] + count), 1):
            table.add(class_name, synset, part, str(number), part)
    return table


def part_color(part: int) -> tuple[float, float, float]:
    """Neighbouring ids, which share a shape, get hues far apart."""
    red, green, blue = colorsys.hsv_to_rgb(part * 0.381966 % 1, 0.8, (0.95, 0.7)[part % 2])
    return round(red, 3), round(green, 3), round(blue, 3)
