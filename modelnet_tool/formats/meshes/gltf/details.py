"""The colours, alpha and parts of a whole glTF scene, gathered from its primitives."""

from collections.abc import Mapping, Sequence

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.gltf import materials
from modelnet_tool.formats.meshes.gltf.primitives import Primitive
from modelnet_tool.formats.meshes.gltf.validity import refusing_bad_json
from modelnet_tool.formats.meshes.scene import Piece, SceneDetails
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import (
    DEFAULT_PART,
    AlphaMaterial,
    CornerValues,
    Material,
    Paint,
    Parts,
    Transparency,
)
from modelnet_tool.model.joining import parts_of_runs


class GltfDetails(SceneDetails):
    """The details of a scene's pieces. A piece is a primitive as one node shows it.

    primitives: the primitive of each piece; several pieces may show the same one.
    triangles: (t, 3), the triangles of the whole mesh.
    """

    def __init__(
        self, pieces: Sequence[Piece], primitives: Sequence[Primitive], triangles: Array
    ) -> None:
        super().__init__(pieces)
        self._primitives = primitives
        self._triangles = triangles
        self._copy_counts = [len(piece.transforms) for piece in pieces]
        self._vertex_counts = [len(piece.vertices) for piece in pieces]
        self._with_alpha = list(filter(materials.may_be_clear, dict.fromkeys(primitives)))
        self.has_vertex_colors = any(primitive.has("COLOR_0") for primitive in primitives)

    def paint(self) -> Paint:
        found: list[Material] = []
        # For each material's index in the file, as text: its place in `found`, and its look.
        looks: dict[str, tuple[int, materials.Look]] = {}
        material_ids: dict[Primitive, int] = {}
        uvs: dict[Primitive, Array | None] = {}
        colors: dict[Primitive, Array | None] = {}
        lost = set()
        for primitive in dict.fromkeys(self._primitives):
            try:
                with refusing_bad_json():
                    colors[primitive] = materials.vertex_colors(primitive)
                    if "material" not in primitive.json:
                        continue
                    index = str(primitive.json["material"])
                    if index not in looks:
                        look = materials.look_of(primitive)
                        looks[index] = len(found), look
                        found.append(look.material)
                    material_ids[primitive], look = looks[index]
                    uvs[primitive] = materials.texture_coordinates(primitive, look.texture_info)
                    if look.is_emissive:
                        del colors[primitive]
            except DataError:
                lost.add(materials.material_name(primitive) or "COLOR_0")
        return Paint(
            found,
            self._on_triangles(material_ids),
            self._on_vertices(uvs, 2),
            self._on_vertices(colors, 3),
            linear=True,
            lost=tuple(sorted(lost)),
        )

    def transparency(self) -> Transparency | None:
        if not self._with_alpha:
            return None
        found: list[AlphaMaterial] = []
        material_ids: dict[Primitive, int] = {}
        uvs: dict[Primitive, Array | None] = {}
        alphas: dict[Primitive, Array | None] = {}
        with refusing_bad_json():
            for primitive in self._with_alpha:
                material, texture_info = materials.alpha_of(primitive)
                if not material.cutoff:
                    continue
                uvs[primitive] = materials.texture_coordinates(primitive, texture_info)
                alphas[primitive] = materials.vertex_alphas(primitive)
                if uvs[primitive] is None:
                    material = material._replace(texture=None)
                varies = material.texture is not None or alphas[primitive] is not None
                if varies or material.factor < material.cutoff:
                    material_ids[primitive] = len(found)
                    found.append(material)
        if not found:
            return None
        return Transparency(
            found,
            self._on_triangles(material_ids),
            self._on_vertices(uvs, 2),
            self._on_vertices(alphas, 1),
        )

    def parts(self, kind: str) -> Parts | None:
        if kind != "material":
            return super().parts(kind)
        names = [materials.material_name(primitive) for primitive in self._primitives]
        if not any(names):
            return None
        return parts_of_runs([name or DEFAULT_PART for name in names], self.triangle_counts)

    def _on_triangles(self, ids: Mapping[Primitive, int]) -> Array:
        """(t,) int32: for each triangle, the id that `ids` has for its primitive, or else -1."""
        of_pieces = [ids.get(primitive, -1) for primitive in self._primitives]
        return np.array(of_pieces, np.int32).repeat(self.triangle_counts)

    def _on_vertices(
        self, values: Mapping[Primitive, Array | None], width: int
    ) -> CornerValues | None:
        """Values for all of the mesh's vertices, with NaN for primitives that have none."""
        if all(primitive_values is None for primitive_values in values.values()):
            return None
        joined = np.empty((np.dot(self._copy_counts, self._vertex_counts), width))
        start = 0
        for primitive, copy_count, vertex_count in zip(
            self._primitives, self._copy_counts, self._vertex_counts, strict=True
        ):
            end = start + copy_count * vertex_count
            primitive_values = values.get(primitive)
            copies = joined[start:end].reshape(copy_count, vertex_count, width)
            copies[:] = np.nan if primitive_values is None else primitive_values
            start = end
        return CornerValues(joined, self._triangles)
