"""The values that a cloud may have for each point, and what each is called in files."""

from typing import NamedTuple

import numpy as np


class Attribute(NamedTuple):
    """One entry of a cloud's `point_data`.

    is_direction: whether it is rotated with the points, as a normal does.
    dataset: its name in an HDF5 shard. columns: the name of each of its numbers in a PLY file.
    """

    name: str
    dtype: type
    is_direction: bool
    dataset: str
    columns: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of its value for one point: (3,), or () for a single number."""
        if len(self.columns) == 1:
            return ()
        return (len(self.columns),)


ATTRIBUTES = (
    Attribute("normals", np.float32, True, "normal", ("nx", "ny", "nz")),
    Attribute("face_ids", np.int32, False, "faceId", ("face_id",)),
    Attribute("parts", np.int32, False, "pid", ("part",)),
    Attribute("colors", np.uint8, False, "color", ("red", "green", "blue")),
    Attribute("point_ids", np.int32, False, "pointId", ("point_id",)),
)
ATTRIBUTE_NAMES = tuple(attribute.name for attribute in ATTRIBUTES)
# In a list of what a file or layout stores, this stands for every further field.
FIELDS = "fields"

_BY_NAME = {attribute.name: attribute for attribute in ATTRIBUTES}


def attribute_of(name: str) -> Attribute:
    """The row of ATTRIBUTES. Any other name is a further field: a float32, stored by that name."""
    return _BY_NAME.get(name) or Attribute(name, np.float32, False, name, (name,))


def is_stored(name: str, stores: tuple[str, ...]) -> bool:
    """Whether an output keeps the entry `name`. `stores` lists attributes, and perhaps FIELDS."""
    return name in stores if name in _BY_NAME else FIELDS in stores
