"""A point cloud."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError
from modelnet_tool.messages import Text, counted
from modelnet_tool.model.arrays import Array, coordinates, labels_and_names, shaped
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES, attribute_of
from modelnet_tool.model.shape import BaseShape

# No field may have one of these names, since files and shards use them for other arrays.
_RESERVED = (*ATTRIBUTE_NAMES, "points", "center", "scale", "steps")


def _entry_of_point_data(name: str) -> Any:
    """A property that gives one entry of `point_data`, or None."""

    def get(cloud: Cloud) -> Array | None:
        return cloud.point_data.get(name)

    def put(cloud: Cloud, values: Array | None) -> None:
        cloud.point_data = cloud.with_data({name: values}).point_data

    return property(get, put)


class Cloud(BaseShape):
    """Points, and the values that each point has.

    points: (n, 3) float64, or (n, 2) in the plane.
    normals: (n, 3) float32; 0, 0, 0 where a point has none.
    face_ids: (n,) int32, the face that each point lies on.
    parts: (n,) int32 part labels. If they are given as words, `part_names` keeps the words.
    center, scale: once normalised, `points * scale + center` gives the source's points.
    colors: (n, 3) uint8, sRGB.
    fields: further (n,) float32 values by name, such as "intensity".

    The mapping `point_data` holds every array that has a row for each point, except `points`.
    """

    normals = _entry_of_point_data("normals")
    face_ids = _entry_of_point_data("face_ids")
    parts = _entry_of_point_data("parts")
    colors = _entry_of_point_data("colors")

    # The word for each part label, if its parts were words.
    part_names: tuple[str, ...] | None = None
    # For an attribute that its file has but that can't be used, the reason.
    unusable: Mapping[str, Text] = {}
    # What its file has that was not read: fields by name, and unnamed columns by number (from 1).
    spare_fields: tuple[str, ...] = ()
    spare_columns: tuple[int, ...] = ()
    # If its reader dropped rows: a bool for each row of the file, True where it became a point.
    kept_rows: Array | None = None

    def __init__(
        self,
        points: ArrayLike,
        normals: ArrayLike | None = None,
        face_ids: ArrayLike | None = None,
        parts: ArrayLike | None = None,
        center: ArrayLike | None = None,
        scale: float | None = None,
        name: str = "",
        colors: ArrayLike | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if parts is not None:
            parts, self.part_names = labels_and_names("parts", parts)
        given = {"normals": normals, "face_ids": face_ids, "parts": parts, "colors": colors}
        for field, values in (fields or {}).items():
            if field in _RESERVED or not isinstance(field, str):
                raise DataError(f"a field can't be called {field!r}; choose another name")
            given[field] = values
        self.name = name
        self._set_checked(points, given, center, scale)

    @classmethod
    def unchecked(cls, points: Array, point_data: dict[str, Array]) -> Cloud:
        """A cloud from arrays that are right by construction, in their types and their values."""
        cloud = object.__new__(cls)
        cloud.points = points
        cloud.point_data = point_data
        return cloud

    def checked(self) -> Cloud:
        """The same cloud, after checking arrays that a caller may have changed."""
        cloud = self.updated()
        cloud._set_checked(self.points, self.point_data, self.center, self.scale)
        return cloud

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        return f"<Cloud{name}: {', '.join([counted(len(self), 'point'), *self.point_data])}>"

    @property
    def fields(self) -> dict[str, Array]:
        """The further fields, by name."""
        return {name: v for name, v in self.point_data.items() if name not in ATTRIBUTE_NAMES}

    def directions(self) -> dict[str, Array]:
        """The entries of `point_data` that are rotated with the points, such as the normals."""
        return {name: v for name, v in self.point_data.items() if attribute_of(name).is_direction}

    def with_data(self, changes: Mapping[str, Array | None]) -> Cloud:
        """A copy with these entries of `point_data` set, or removed by None. Nothing is checked."""
        # Files list the attributes in the order of ATTRIBUTE_NAMES, and then the further fields.
        entries = {**dict.fromkeys(ATTRIBUTE_NAMES), **self.point_data, **changes}
        return self.updated(point_data={name: v for name, v in entries.items() if v is not None})

    def take(self, rows: Array) -> Cloud:
        """The cloud of the points at these indices, with all their data."""
        point_data = {name: values.take(rows, axis=0) for name, values in self.point_data.items()}
        points = self.points.take(rows, axis=0)
        return self.updated(points=points, point_data=point_data, kept_rows=None)

    def _set_checked(
        self, points: ArrayLike, point_data: Mapping[str, Any], center: Any, scale: Any
    ) -> None:
        self.points = coordinates("points", points, (2, 3), np.float64)
        count, width = self.points.shape
        self.point_data = {}
        for name, values in point_data.items():
            if values is None:
                continue
            attribute = attribute_of(name)
            if attribute.is_direction:
                values = coordinates(name, values, (3,), attribute.dtype)
                if values.shape != (count, width):
                    raise DataError(f"{name} are {values.shape}, but points {count, width}")
            self.point_data[name] = shaped(name, values, (count, *attribute.shape), attribute.dtype)
        if center is None and scale is None:
            return
        if np.shape(center) != (width,) or scale is None or np.ndim(scale):
            raise DataError(f"center must be {width} numbers and scale one, or both absent")
        self.center = np.array(center, np.float64)
        self.scale = float(scale)
