"""The ids of a data set's parts, which are unique over all of its classes."""

import colorsys
import json
from dataclasses import dataclass, field

from modelnet_tool.errors import DataError

# A part as a file or --part-map calls it: by a number or by a name.
Part = int | str
# The id of a scene's point that has no label.
NO_LABEL = -1
# Stands for the class in the table of a set of scenes, whose labels belong to no one class.
ALL_SCENES = "scene"


@dataclass
class PartIds:
    """The numbering of a data set's parts.

    ids: for each synset, the id of each of its parts. A class with no synset goes by its name.
    names: the class and the name of each id, or None for an id that is not used.
    synsets: the synset (ShapeNet's id, such as "03001627") of each class that has one.
    of_scenes: whether all classes share one numbering, in which -1 is no label.
    """

    ids: dict[str, dict[Part, int]] = field(default_factory=dict)
    names: list[list[str] | None] = field(default_factory=list)
    synsets: dict[str, str] = field(default_factory=dict)
    of_scenes: bool = False

    def group_of(self, class_name: str) -> str:
        """The key of a class's parts in `ids`."""
        return ALL_SCENES if self.of_scenes else self.synsets.get(class_name, class_name)

    def add(self, class_name: str, part: Part, part_id: int, name: str | None = None) -> None:
        """Give a part of a class this id. Its name is the part itself, unless one is given."""
        self.ids.setdefault(self.group_of(class_name), {})[part] = part_id
        while len(self.names) <= part_id:
            self.names.append(None)
        if self.names[part_id] is None:
            self.names[part_id] = [class_name, name or str(part)]

    def id_of(self, class_name: str, part: Part) -> int:
        """The id of a part of a class."""
        if self.of_scenes and is_no_label(part):
            return NO_LABEL
        ids = self.ids.get(self.group_of(class_name), {})
        if part not in ids:
            known = ", ".join(map(str, ids))
            raise DataError(f"the part label {part} is none of its class's ({known}); mend it")
        return ids[part]

    def as_json(self) -> bytes:
        """The content of part_names.json."""
        return json.dumps(self.names).encode()


def is_no_label(part: Part) -> bool:
    """Whether a file or --part-map calls a scene's part -1."""
    return str(part) == str(NO_LABEL)


def part_color(part_id: int) -> tuple[float, float, float]:
    """Red, green and blue in 0 to 1. Neighbouring ids, which share a shape, get hues far apart."""
    # Each id moves on by the golden angle, as a share of a full turn.
    hue = part_id * 0.381966 % 1
    brightness = 0.7 if part_id % 2 else 0.95
    red, green, blue = colorsys.hsv_to_rgb(hue, 0.8, brightness)
    return round(red, 3), round(green, 3), round(blue, 3)
