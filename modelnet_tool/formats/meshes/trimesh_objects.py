"""A `trimesh.Trimesh` as a Mesh, with its colours and alpha."""

import io
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from modelnet_tool.formats.meshes.gltf.materials import alpha_cutoff
from modelnet_tool.model.details import (
    AlphaMaterial,
    CornerValues,
    Details,
    Image,
    Material,
    Paint,
    Transparency,
)
from modelnet_tool.model.mesh import Mesh


def from_trimesh(solid: Any) -> Mesh:
    """The Mesh of a Trimesh. It is named after the Trimesh's file, and that name seeds sampling."""
    file_name = solid.source.file_name or solid.metadata.get("name") or ""
    mesh = Mesh(solid.vertices, solid.faces, name=PurePath(file_name).stem)
    return mesh.updated(details=_Visual(solid))


class _Visual(Details):
    """trimesh's `visual`: vertex colours, face colours, or one material as in glTF or in OBJ."""

    def __init__(self, solid: Any) -> None:
        self._visual = solid.visual
        self._faces = np.array(solid.faces, np.int32)
        self.has_vertex_colors = solid.visual.kind == "vertex"

    def paint(self) -> Paint | None:
        visual = self._visual
        if visual.kind == "vertex":
            return Paint(colors=CornerValues(visual.vertex_colors[:, :3] / 255, self._faces))
        if visual.kind == "face":
            rows_of_corners = np.arange(len(self._faces), dtype=np.int32).repeat(3).reshape(-1, 3)
            return Paint(colors=CornerValues(visual.face_colors[:, :3] / 255, rows_of_corners))
        if visual.kind != "texture":
            return None
        red, green, blue, _ = self._factor()
        texture, uvs = self._texture()
        material_ids = np.zeros(len(self._faces), np.int32)
        material = Material("", (red, green, blue), texture)
        return Paint([material], material_ids, uvs, linear=self._is_gltf())

    def transparency(self) -> Transparency | None:
        if self._visual.kind != "texture" or not self._is_gltf():
            return None
        cutoff = alpha_cutoff(self._visual.material.alphaMode, self._visual.material.alphaCutoff)
        if not cutoff:
            return None
        texture, uvs = self._texture()
        material_ids = np.zeros(len(self._faces), np.int32)
        _, _, _, alpha = self._factor()
        return Transparency([AlphaMaterial(cutoff, alpha, texture)], material_ids, uvs)

    def _is_gltf(self) -> bool:
        return hasattr(self._visual.material, "baseColorFactor")

    def _factor(self) -> list[float]:
        """The material's red, green, blue and alpha, in 0 to 1."""
        material = self._visual.material
        color = material.baseColorFactor if self._is_gltf() else material.main_color
        if color is None:
            return [1.0, 1.0, 1.0, 1.0]
        return (color / 255).tolist()

    def _texture(self) -> tuple[Image | None, CornerValues | None]:
        material = self._visual.material
        image = material.baseColorTexture if self._is_gltf() else getattr(material, "image", None)
        if image is None or self._visual.uv is None:
            return None, None
        # trimesh's v runs up the image.
        uvs = np.asarray(self._visual.uv) * [1, -1] + [0, 1]
        return Image("the mesh's image", partial(_encoded, image)), CornerValues(uvs, self._faces)


def _encoded(image: Any) -> bytes:
    """A Pillow image as an uncompressed file."""
    stream = io.BytesIO()
    image.convert("RGBA" if image.has_transparency_data else "RGB").save(stream, "TIFF")
    return stream.getvalue()
