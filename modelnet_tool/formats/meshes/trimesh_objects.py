"""A `trimesh.Trimesh` as a Mesh, with its colours."""

import io
from pathlib import PurePath
from typing import Any

import numpy as np

from modelnet_tool.model.details import CornerValues, Details, Image, Material, Paint
from modelnet_tool.model.mesh import Mesh


def from_trimesh(solid: Any) -> Mesh:
    """Its name, which seeds the sampling, is that of the file that it was loaded from."""
    name = PurePath(solid.source.file_name or solid.metadata.get("name") or "").stem
    return Mesh(solid.vertices, solid.faces, name=name).updated(details=_Visual(solid))


class _Visual(Details):
    def __init__(self, solid: Any) -> None:
        self._visual, self._faces = solid.visual, np.array(solid.faces, np.int32)
        self.has_vertex_colors = solid.visual.kind == "vertex"

    def paint(self) -> Paint | None:
        visual, faces = self._visual, self._faces
        if visual.kind == "vertex":
            return Paint(colors=CornerValues(visual.vertex_colors[:, :3] / 255, faces))
        if visual.kind == "face":
            own = np.arange(len(faces), dtype=np.int32).repeat(3).reshape(-1, 3)
            return Paint(colors=CornerValues(visual.face_colors[:, :3] / 255, own))
        if visual.kind != "texture":
            return None
        material, linear = visual.material, hasattr(visual.material, "baseColorFactor")
        image = material.baseColorTexture if linear else getattr(material, "image", None)
        color = material.baseColorFactor if linear else material.main_color
        red, green, blue = (1.0, 1.0, 1.0) if color is None else (color[:3] / 255).tolist()
        texture = uvs = None
        if image is not None and visual.uv is not None:
            image.convert("RGB").save(stream := io.BytesIO(), "BMP")
            texture = Image("the mesh's image", stream.getvalue)
            uvs = CornerValues(np.asarray(visual.uv) * [1, -1] + [0, 1], faces)
        ids = np.zeros(len(faces), np.int32)
        return Paint([Material("", (red, green, blue), texture)], ids, uvs, linear=linear)
