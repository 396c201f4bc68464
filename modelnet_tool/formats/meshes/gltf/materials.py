"""The base colours of a glTF scene."""

import math
from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.gltf.document import Document, Json, extension, valid_json, whole
from modelnet_tool.formats.meshes.gltf.primitives import Primitive
from modelnet_tool.formats.meshes.scene import Piece, SceneDetails, cos_sin
from modelnet_tool.formats.srgb import GREY, encode
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import CornerValues, Image, Material, Paint

_WRAPS = {33071: "clamp", 33648: "mirror"}
# Where a texture has no ordinary image. Pillow can't decode the last, which is then named as lost.
_OTHER_SOURCES = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds", "KHR_texture_basisu")


class GltfDetails(SceneDetails):
    def __init__(
        self, pieces: Sequence[Piece], primitives: Sequence[Primitive], triangles: Array
    ) -> None:
        super().__init__(pieces)
        self._primitives, self._triangles = primitives, triangles
        self._copies = [(len(piece.transforms), len(piece.vertices)) for piece in pieces]
        self.has_vertex_colors = any(primitive.has("COLOR_0") for primitive in primitives)

    def paint(self) -> Paint:
        materials: list[Material] = []
        known: dict[str, tuple[int, Json]] = {}
        looks: dict[Primitive, tuple[int, Array | None, Array | None]] = {}
        lost = set()
        for primitive in dict.fromkeys(self._primitives):
            place, uvs, colors = -1, None, None
            try:
                with valid_json():
                    colors = _vertex_colors(primitive)
                    if "material" in primitive.json:
                        if (key := str(primitive.json["material"])) not in known:
                            material, texture = _material(primitive)
                            known[key] = len(materials), texture
                            materials.append(material)
                        place, texture = known[key]
                        uvs = _uvs(primitive, texture) if texture else None
            except DataError:
                lost.add(material_name(primitive) or "COLOR_0")
            looks[primitive] = place, uvs, colors
        places, all_uvs, all_colors = zip(*(looks[each] for each in self._primitives), strict=True)
        return Paint(
            materials,
            np.array(places, np.int32).repeat(self.runs),
            self._on_vertices(all_uvs, 2),
            self._on_vertices(all_colors, 3),
            linear=True,
            lost=tuple(sorted(lost)),
        )

    def _on_vertices(self, each: Sequence[Array | None], width: int) -> CornerValues | None:
        """Values for all of the mesh's vertices, from those of each piece that has any."""
        if all(values is None for values in each):
            return None
        joined, at = np.empty((sum(k * v for k, v in self._copies), width)), 0
        for (copies, count), values in zip(self._copies, each, strict=True):
            own = joined[at : (at := at + copies * count)].reshape(copies, count, width)
            own[:] = np.nan if values is None else values
        return CornerValues(joined, self._triangles)


def material_name(primitive: Primitive) -> str | None:
    if (index := primitive.json.get("material")) is None:
        return None
    try:
        name = primitive.document.json["materials"][index]["name"]
    except (LookupError, TypeError):
        name = None
    return str(name or f"material_{index}")


def colors_of_points(primitive: Primitive, count: int) -> Array:
    """(count, 3) uint8 sRGB."""
    colors = _vertex_colors(primitive)
    factor = _material(primitive)[0].color if "material" in primitive.json else None
    if colors is None and factor is None:
        return np.full((count, 3), GREY, np.uint8)
    return encode((np.ones((count, 3)) if colors is None else colors) * (factor or 1))


def _vertex_colors(primitive: Primitive) -> Array | None:
    return primitive.values("COLOR_0", (3, 4))[:, :3] if primitive.has("COLOR_0") else None


def _material(primitive: Primitive) -> tuple[Material, Json]:
    """Its material, and the JSON that says how the texture lies on it."""
    document = primitive.document
    material = document.item("materials", primitive.json["material"])
    if "KHR_materials_pbrSpecularGlossiness" in (material.get("extensions") or ()):
        model, base = extension(material, "KHR_materials_pbrSpecularGlossiness"), "diffuse"
    else:
        model, base = material.get("pbrMetallicRoughness") or {}, "baseColor"
    red, green, blue = map(float, model.get(f"{base}Factor", (1, 1, 1))[:3])
    plain = Material(material_name(primitive) or "", (red, green, blue))
    if not (use := model.get(f"{base}Texture")):
        return plain, {}
    try:
        with valid_json():
            texture = document.item("textures", use["index"])
            sampler = document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
            across, down = (_WRAPS.get(sampler.get(k, 0), "repeat") for k in ("wrapS", "wrapT"))
            return plain._replace(texture=_image(document, texture), wrap=(across, down)), use
    except DataError:
        return plain._replace(texture=Image(f"the texture of {plain.name}", _no_image)), use


def _no_image() -> bytes:
    raise DataError("the texture has no image")


def _image(document: Document, texture: Json) -> Image:
    holders = (texture, *(extension(texture, name) for name in _OTHER_SOURCES))
    index = next((holder for holder in holders if "source" in holder), texture)["source"]
    image = document.item("images", index)
    uri = image.get("uri", "data:")
    if uri.startswith("data:") or "bufferView" in image:
        name = f"image {index}" + (f" ({image['name']})" if image.get("name") else "")
    else:
        name = unquote(uri)
    return Image(name, partial(document.image, index))


def _uvs(primitive: Primitive, use: Json) -> Array | None:
    """(v, 2): the coordinate set that a texture uses, after its transform."""
    transform = extension(use, "KHR_texture_transform")
    name = f"TEXCOORD_{whole(transform, 'texCoord', whole(use, 'texCoord', 0))}"
    if not primitive.has(name):
        return None
    uvs = primitive.values(name, (2,))
    if not transform:
        return uvs
    u, v = (uvs * np.array(transform.get("scale", (1, 1)), np.float64).reshape(2)).T
    cos, sin = cos_sin(transform.get("rotation", 0) / math.tau)
    across, down = map(float, transform.get("offset", (0, 0)))
    return np.stack([cos * u + sin * v + across, cos * v - sin * u + down], axis=1)
