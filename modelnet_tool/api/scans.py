"""The public function that scans a mesh."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.api.shapes import checked_mesh
from modelnet_tool.errors import UsageError
from modelnet_tool.geometry.frame import bounds
from modelnet_tool.geometry.scanning.scanner import Scanner
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.model.arrays import shaped
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.recipe.transparency import without_clear_faces


def scan_mesh(mesh: Any, eye: ArrayLike) -> Cloud:
    """What a depth camera at the point `eye` sees of a `Mesh` or a `trimesh.Trimesh`.

    The camera is that of the `pcn` layout: 320 x 240 pixels and a focal length of 284.2. It looks
    at the centre of the mesh's box, with y up. The cloud has the first hit of every pixel's ray,
    row by row and not thinned, in the mesh's coordinates. Each has its face id, and a unit normal
    on the camera's side. A hit on a transparent texel gives no point.
    """
    mesh, opaque = without_clear_faces(checked_mesh(mesh))
    position = shaped("eye", eye, (3,), np.float64)
    if not np.isfinite(position).all():
        raise UsageError(f"eye must be finite, not {position.tolist()}")
    surface = Surface(mesh)
    hits = Scanner(mesh, bounds(surface.used_vertices()), opaque, with_ids=True).hits(position)
    if not len(hits.points):
        raise UsageError(f"nothing of the mesh is seen from {position.tolist()}; move the eye")

    normals = surface.normals(hits.triangle_ids)
    faces_away = ((hits.points - position) * normals).sum(axis=1) > 0
    # Subtracting from 0 gives no -0.
    normals[faces_away] = 0 - normals[faces_away]
    point_data = {"normals": normals, "face_ids": mesh.face_ids[hits.triangle_ids]}
    return Cloud.unchecked(hits.points, point_data).updated(name=mesh.name, notes=mesh.notes)
