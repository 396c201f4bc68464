"""Give points on a mesh the labels of its parts."""

import numpy as np

from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.surface import Samples
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.details import Parts
from modelnet_tool.model.mesh import Mesh


def point_parts(parts: Parts, mesh: Mesh, samples: Samples) -> Array:
    """(n,) int32: the label of each point's face, or that of the face's vertex nearest to it."""
    if not parts.on_vertices:
        return plain(parts.labels.take(samples.triangle_ids), np.int32)
    if mesh.polygons is None:
        sizes, corners = np.full(len(samples.points), 3), mesh.triangles.ravel()
        starts = 3 * samples.triangle_ids
    else:
        # A polygon's nearest vertex need not be a corner of the point's own triangle.
        faces, corners = mesh.face_ids[samples.triangle_ids], mesh.polygons.corners
        sizes = mesh.polygons.sizes[faces]
        starts = np.cumsum(mesh.polygons.sizes, dtype=np.int64)[faces] - sizes
    factor = frame(mesh.vertices)[1]
    nearest, least = corners[starts], np.full(len(starts), np.inf)
    rows = np.arange(len(starts))
    for k in range(sizes.max()):
        rows = rows[sizes[rows] > k]
        vertices = corners[starts[rows] + k]
        x, y, z = ((mesh.vertices[vertices] - samples.points[rows]) * factor).T
        squares = x * x + y * y + z * z
        nearer = squares < least[rows]
        nearest[rows[nearer]], least[rows[nearer]] = vertices[nearer], squares[nearer]
    return plain(parts.labels.take(nearest), np.int32)
