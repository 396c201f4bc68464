"""A triangle mesh."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError
from modelnet_tool.messages import counted
from modelnet_tool.model.arrays import Array, coordinates, labels_and_names, numeric, plain, shaped
from modelnet_tool.model.details import CornerValues, Details, GivenDetails, Paint, Parts
from modelnet_tool.model.shape import BaseShape


class Polygons(NamedTuple):
    """Faces as a file lists them: (f,) int32 corner counts, and all their vertex indices.

    A triangle and a quad may have the sizes [3, 4] and the corners [0, 1, 2, 2, 1, 3, 4].
    """

    sizes: Array
    corners: Array


class Mesh(BaseShape):
    """A triangle mesh.

    vertices: (v, 3) float64.
    triangles: (t, 3) int32 indices of vertices.
    face_ids: (t,) int32, the position in the file of the face that each triangle is part of.
    name: seeds the sampling, together with `seed`.
    parts: a whole number or a word for each triangle, or for each vertex.
    colors: r, g and b for each triangle or each vertex: whole numbers to 255, or floats to 1.
    """

    # The file's faces, if any is not a triangle.
    polygons: Polygons | None = None
    # The edge count in an OFF header.
    edges: int | None = None
    # Its colours and parts.
    details: Details = Details()

    def __init__(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike,
        face_ids: ArrayLike | None = None,
        name: str = "",
        *,
        parts: ArrayLike | None = None,
        colors: ArrayLike | None = None,
    ) -> None:
        self.vertices = coordinates("vertices", vertices, (3,), np.float64)
        self.triangles = _checked_triangles(triangles, len(self.vertices))
        if face_ids is None:
            face_ids = np.arange(len(self.triangles), dtype=np.int32)
        self.face_ids = shaped("face_ids", face_ids, (len(self.triangles),), np.int32)
        self.name = name
        if parts is not None or colors is not None:
            self.details = GivenDetails(self._paint_of(colors), self._parts_of(parts))

    @classmethod
    def unchecked(cls, vertices: Array, triangles: Array, face_ids: Array) -> Mesh:
        """A mesh from arrays that are right by construction, in their types and their values."""
        mesh = object.__new__(cls)
        mesh.vertices = vertices
        mesh.triangles = triangles
        mesh.face_ids = face_ids
        return mesh

    def checked(self) -> Mesh:
        """The same mesh, after checking arrays that a caller may have changed."""
        fresh = Mesh(self.vertices, self.triangles, self.face_ids, self.name)
        return self.updated(**vars(fresh))

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        triangles = counted(len(self.triangles), "triangle")
        return f"<Mesh{name}: {len(self.vertices):,} vertices, {triangles}>"

    @property
    def face_count(self) -> int:
        """The number of faces in its file, before polygons were cut into triangles."""
        return len(self.polygons.sizes if self.polygons else self.triangles)

    def without_triangles(self, removed: Array) -> Mesh:
        """The mesh less the triangles in a (t,) bool mask.

        They are collapsed to points, which are never sampled or seen. So the face ids, colours and
        parts of the others stay where they are.
        """
        triangles = self.triangles.copy()
        triangles[removed] = triangles[removed, :1]
        return self.updated(triangles=triangles)

    def rewound(self) -> Mesh:
        """The geometry alone, with the corners of each face in the opposite order."""
        polygons = self.polygons
        if polygons:
            ends = np.cumsum(polygons.sizes)
            first_plus_last = 2 * ends - polygons.sizes - 1
            opposite = first_plus_last.repeat(polygons.sizes) - np.arange(ends[-1])
            polygons = Polygons(polygons.sizes, polygons.corners[opposite])
        triangles = np.ascontiguousarray(self.triangles[:, ::-1])
        return self.updated(triangles=triangles, polygons=polygons, details=Details())

    def _is_for_vertices(self, name: str, count: int) -> bool:
        """Whether `count` values are one for each vertex, not each triangle. A tie gives False."""
        if count not in (len(self.triangles), len(self.vertices)):
            raise DataError(
                f"there are {count:,} {name}, but the mesh has {len(self.triangles):,} triangles "
                f"and {len(self.vertices):,} vertices"
            )
        return count != len(self.triangles)

    def _parts_of(self, parts: ArrayLike | None) -> Parts | None:
        if parts is None:
            return None
        labels, names = labels_and_names("parts", parts)
        return Parts(labels, names, self._is_for_vertices("parts", len(labels)))

    def _paint_of(self, colors: ArrayLike | None) -> Paint | None:
        if colors is None:
            return None
        full_scale = 1 if numeric("colors", colors).dtype.kind == "f" else 255
        values = coordinates("colors", colors, (3, 4), np.float64)[:, :3] / full_scale
        if values.min() < 0 or values.max() > 1:
            raise DataError("colors must be whole numbers from 0 to 255, or floats from 0 to 1")
        if self._is_for_vertices("colors", len(values)):
            return Paint(colors=CornerValues(values, self.triangles))
        rows_of_corners = np.arange(len(values), dtype=np.int32).repeat(3).reshape(-1, 3)
        return Paint(colors=CornerValues(values, rows_of_corners))


def _checked_triangles(triangles: ArrayLike, vertex_count: int) -> Array:
    array = numeric("triangles", triangles, "iu")
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        raise DataError(f"triangles must have the shape (n, 3), not {array.shape}")
    if array.min() < 0 or array.max() >= vertex_count:
        raise DataError(f"a face uses a vertex outside 0 to {vertex_count - 1}")
    return plain(array, np.int32)
