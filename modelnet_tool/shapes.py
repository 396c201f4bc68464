"""Mesh and Cloud. Each checks its arrays when made, so compiled code can rely on them.

Our own code passes `trusted=True` for arrays that are right by construction.
"""

from __future__ import annotations

from dataclasses import InitVar, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.details import Array as Array
from modelnet_tool.details import Details
from modelnet_tool.errors import DataError
from modelnet_tool.remarks import Remarks
from modelnet_tool.steps import Steps

_NO_STEPS = Steps()


class Attribute(NamedTuple):
    """Something that a cloud may have for each point, in its field `name`.

    turns: whether it is a direction, which turns with the points.
    dataset: its name in a shard. columns: the name of each of its numbers in a PLY file.
    """

    name: str
    dtype: type
    turns: bool
    dataset: str
    columns: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its value for one point."""
        return (len(self.columns),) if len(self.columns) > 1 else ()


ATTRIBUTES = (
    Attribute("normals", np.float32, True, "normal", ("nx", "ny", "nz")),
    Attribute("face_ids", np.int32, False, "faceId", ("face_id",)),
    Attribute("parts", np.int32, False, "pid", ("part",)),
    Attribute("colors", np.uint8, False, "color", ("red", "green", "blue")),
)
ATTRIBUTE_NAMES = tuple(attribute.name for attribute in ATTRIBUTES)


class Polygons(NamedTuple):
    """Faces as a file lists them: (f,) int32 corner counts, and all their vertex indices."""

    sizes: Array
    corners: Array


@dataclass(eq=False)
class Mesh:
    """A triangle mesh.

    vertices: (v, 3) float64.
    triangles: (t, 3) int32 indices of vertices.
    face_ids: (t,) int32, the position in the file of the face that each triangle is part of.
    name: seeds the sampling, together with `seed`.
    polygons: the file's faces, if any is not a triangle.
    edges: the edge count in an OFF header.
    details: its colours and parts.
    """

    vertices: Array
    triangles: Array
    face_ids: Array = field(default_factory=lambda: np.empty(0, np.int32))
    name: str = ""
    polygons: Polygons | None = None
    edges: int | None = None
    steps: Steps = _NO_STEPS
    details: Details = field(default_factory=Details)
    remarks: Remarks = field(default_factory=dict)
    trusted: InitVar[bool] = False

    def __post_init__(self, trusted: bool) -> None:
        if trusted:
            return
        self.vertices = coordinates("vertices", self.vertices, (3,), np.float64)
        triangles = numeric("triangles", self.triangles, "iu")
        if triangles.ndim != 2 or triangles.shape[1] != 3 or not len(triangles):
            raise DataError(f"triangles must have the shape (n, 3), not {triangles.shape}")
        if triangles.min() < 0 or triangles.max() >= len(self.vertices):
            raise DataError(f"a face uses a vertex outside 0 to {len(self.vertices) - 1}")
        self.triangles = plain(triangles, np.int32)
        if not len(self.face_ids):
            self.face_ids = np.arange(len(triangles), dtype=np.int32)
        self.face_ids = _one_each("face_ids", self.face_ids, (len(triangles),), np.int32)

    @property
    def face_count(self) -> int:
        return len(self.polygons.sizes if self.polygons else self.triangles)

    def rewound(self) -> Mesh:
        """The mesh with the corners of each face in the opposite order, ready to be written."""
        polygons = self.polygons
        if polygons:
            ends = np.cumsum(polygons.sizes)
            mirrored = (2 * ends - polygons.sizes - 1).repeat(polygons.sizes) - np.arange(ends[-1])
            polygons = Polygons(polygons.sizes, polygons.corners[mirrored])
        return replace(
            self, triangles=self.triangles[:, ::-1], polygons=polygons, details=Details()
        )


@dataclass(eq=False)
class Cloud:
    """Points, and what is known of each.

    points: (n, 3) float64, or (n, 2) in the plane.
    normals: (n, 3) float32.
    face_ids, parts: (n,) int32, the face that each point lies on and its part label.
    center, scale: once normalised, `points * scale + center` gives the source's points.
    colors: (n, 3) uint8, sRGB.
    lacks: for an attribute that its file has but that can't be used, the reason.
    """

    points: Array
    normals: Array | None = None
    face_ids: Array | None = None
    parts: Array | None = None
    center: Array | None = None
    scale: float | None = None
    name: str = ""
    colors: Array | None = None
    steps: Steps = _NO_STEPS
    lacks: dict[str, str] = field(default_factory=dict)
    remarks: Remarks = field(default_factory=dict)
    trusted: InitVar[bool] = False

    def __post_init__(self, trusted: bool) -> None:
        if trusted:
            return
        self.points = coordinates("points", self.points, (2, 3), np.float64)
        count, width = self.points.shape
        for attribute, values in self.attributes().items():
            name, shape = attribute.name, (count, *attribute.shape)
            if attribute.turns:
                values = coordinates(name, values, (3,), attribute.dtype)
                if values.shape != (count, width):
                    raise DataError(f"{name} are {values.shape}, but points {count, width}")
            else:
                values = _one_each(name, values, shape, attribute.dtype)
            setattr(self, name, values)
        if self.center is not None or self.scale is not None:
            if np.shape(self.center) != (width,) or self.scale is None or np.ndim(self.scale):  # type: ignore[arg-type]
                raise DataError(f"center must be {width} numbers and scale one, or both absent")
            self.center, self.scale = np.array(self.center, np.float64), float(self.scale)

    def with_trusted(self, **changes: Any) -> Cloud:
        """Like `dataclasses.replace`, for values that need no checking."""
        cloud = object.__new__(Cloud)
        vars(cloud).update(vars(self), **changes)
        return cloud

    def without_steps(self) -> Cloud:
        """The cloud as one that has been neither sampled nor normalised."""
        steps = Steps(self.steps.origin, self.steps.axes)
        return self.with_trusted(center=None, scale=None, steps=steps)

    def attributes(self) -> dict[Attribute, Array]:
        """Those that the cloud has."""
        return {a: values for a in ATTRIBUTES if (values := getattr(self, a.name)) is not None}

    def directions(self) -> dict[str, Array]:
        return {a.name: values for a, values in self.attributes().items() if a.turns}

    def columns(self) -> dict[str, Array]:
        """The arrays that have a row for each point."""
        return {"points": self.points} | {a.name: v for a, v in self.attributes().items()}

    def take(self, rows: Array) -> Cloud:
        return self.with_trusted(**{k: v.take(rows, axis=0) for k, v in self.columns().items()})


def numeric(name: str, values: ArrayLike, kinds: str = "fiu") -> Array:
    """`values` as an array whose type is of one of numpy's `kinds`."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{name} must have rows of one length") from None
    if array.dtype.kind not in kinds:
        wanted = "real" if "f" in kinds else "whole"
        raise DataError(f"{name} must be {wanted} numbers, not {array.dtype}")
    return array


def plain(array: Array, dtype: type) -> Array:
    """The array in the one form that kernels are compiled for; a copy only if need be."""
    if array.dtype == dtype and array.flags.carray:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(array, dtype, order="C")


def coordinates(name: str, values: ArrayLike, widths: tuple[int, ...], dtype: type) -> Array:
    """`values` as a finite (n, width) array with at least one row."""
    array = numeric(name, values)
    if array.ndim != 2 or array.shape[1] not in widths or not len(array):
        shapes = " or ".join(f"(n, {width})" for width in widths)
        raise DataError(f"{name} must have the shape {shapes} with n > 0, not {array.shape}")
    array = plain(array, dtype)
    if not np.isfinite(array).all():
        row = np.isfinite(array).all(axis=1).argmin()
        raise DataError(f"{name} must be finite, but row {row} (from 0) is {array[row].tolist()}")
    return array


def _one_each(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: type) -> Array:
    array = numeric(name, values, "iu")
    if array.shape != shape:
        raise DataError(f"{name} must have the shape {shape}, not {array.shape}")
    narrow = plain(array, dtype)
    if narrow is not array and (narrow != array).any():
        raise DataError(f"{name} must fit in {narrow.dtype}")
    return narrow
