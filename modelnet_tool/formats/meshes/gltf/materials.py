"""The colour and the alpha of one glTF primitive: faces or points that share a material."""

import math
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.gltf.document import Document
from modelnet_tool.formats.meshes.gltf.primitives import Primitive
from modelnet_tool.formats.meshes.gltf.validity import (
    Json,
    damaged,
    extension,
    refusing_bad_json,
    whole_number,
)
from modelnet_tool.formats.meshes.transforms import cos_sin
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import AlphaMaterial, Image, Material

# The alpha under which a surface is clear: glTF's default in the mode MASK, and ours in BLEND.
_MASK_CUTOFF = 0.5
_BLEND_CUTOFF = 0.1
_SPECULAR_GLOSSINESS = "KHR_materials_pbrSpecularGlossiness"
# OpenGL's CLAMP_TO_EDGE and MIRRORED_REPEAT. Anything else repeats.
_WRAPS = {33071: "clamp", 33648: "mirror"}
# Extensions that name the image of a texture with no ordinary one. Pillow can't decode the last
# kind, so such an image is reported as lost.
_OTHER_SOURCES = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds", "KHR_texture_basisu")


class Look(NamedTuple):
    """A material's colour.

    texture_info: the JSON that says how its texture lies on a primitive; empty if it has none.
    is_emissive: whether the colour is the light that it gives off, which vertex colours don't tint.
    """

    material: Material
    texture_info: Json
    is_emissive: bool


def material_name(primitive: Primitive) -> str | None:
    """The name of a primitive's material, or else one like "material_3". None if it has none."""
    index = primitive.json.get("material")
    if index is None:
        return None
    return str(_material_or_nothing(primitive).get("name") or f"material_{index}")


def look_of(primitive: Primitive) -> Look:
    """The base colour of its material; or the emissive colour, where the base is plain black."""
    material = primitive.document.item("materials", primitive.json["material"])
    factor, texture_info = _base_color(material)
    color = factor[:3]
    is_emissive = False
    if not any(color) and not texture_info:
        color = [float(value) for value in material.get("emissiveFactor", (0, 0, 0))]
        is_emissive = any(color)
    if is_emissive:
        texture_info = material.get("emissiveTexture") or {}
    red, green, blue = color[:3]
    image, wrap = _texture(primitive, texture_info)
    name = material_name(primitive) or ""
    return Look(Material(name, (red, green, blue), image, wrap), texture_info, is_emissive)


def may_be_clear(primitive: Primitive) -> bool:
    """Whether the `alphaMode` of a primitive's material lets it be transparent."""
    return _material_or_nothing(primitive).get("alphaMode") in ("MASK", "BLEND")


def alpha_cutoff(mode: str | None, given_cutoff: float | None) -> float:
    """The alpha under which a material with this `alphaMode` and `alphaCutoff` is clear."""
    if mode == "BLEND":
        return _BLEND_CUTOFF
    if mode != "MASK":
        return 0.0
    if given_cutoff is None:
        return _MASK_CUTOFF
    return max(float(given_cutoff), 0.0)


def alpha_of(primitive: Primitive) -> tuple[AlphaMaterial, Json]:
    """The alpha of a primitive's material, and the JSON that says how its texture is laid on."""
    material = primitive.document.item("materials", primitive.json["material"])
    cutoff = alpha_cutoff(material.get("alphaMode"), material.get("alphaCutoff"))
    factor, texture_info = _base_color(material)
    alpha = factor[3] if len(factor) > 3 else 1.0
    if not math.isfinite(cutoff + alpha):
        raise damaged(f"the alpha of the material {material_name(primitive)!r} is not finite")
    image, wrap = _texture(primitive, texture_info)
    return AlphaMaterial(cutoff, min(max(alpha, 0.0), 1.0), image, wrap), texture_info


def vertex_colors(primitive: Primitive) -> Array | None:
    """A primitive's (v, 3) float64 vertex colours in linear light, if it has any."""
    if not primitive.has("COLOR_0"):
        return None
    return primitive.values("COLOR_0", (3, 4))[:, :3]


def vertex_alphas(primitive: Primitive) -> Array | None:
    """The (v, 1) float64 alpha of a primitive's vertex colours, if they have alpha."""
    if not primitive.has("COLOR_0"):
        return None
    colors = primitive.values("COLOR_0", (3, 4))
    return colors[:, 3:] if colors.shape[1] == 4 else None


def texture_coordinates(primitive: Primitive, texture_info: Json) -> Array | None:
    """(v, 2) float64: the coordinate set that a texture uses, after its transform."""
    if not texture_info:
        return None
    transform = extension(texture_info, "KHR_texture_transform")
    number = whole_number(transform, "texCoord", whole_number(texture_info, "texCoord", 0))
    if not primitive.has(f"TEXCOORD_{number}"):
        return None
    uvs = primitive.values(f"TEXCOORD_{number}", (2,))
    if not transform:
        return uvs
    u, v = (uvs * np.array(transform.get("scale", (1, 1)), np.float64).reshape(2)).T
    cos, sin = cos_sin(transform.get("rotation", 0) / math.tau)
    across, down = map(float, transform.get("offset", (0, 0)))
    return np.stack([cos * u + sin * v + across, cos * v - sin * u + down], axis=1)


def _material_or_nothing(primitive: Primitive) -> Json:
    """Its material's JSON; empty if that is broken, which must not spoil the geometry."""
    try:
        material = primitive.document.json["materials"][primitive.json["material"]]
    except LookupError, TypeError:
        return {}
    return material if isinstance(material, dict) else {}


def _base_color(material: Json) -> tuple[list[float], Json]:
    """A material's factor (red, green, blue, alpha), and the JSON that names its texture."""
    if _SPECULAR_GLOSSINESS in (material.get("extensions") or ()):
        model = extension(material, _SPECULAR_GLOSSINESS)
        prefix = "diffuse"
    else:
        model = material.get("pbrMetallicRoughness") or {}
        prefix = "baseColor"
    factor = [float(value) for value in model.get(f"{prefix}Factor", (1, 1, 1, 1))]
    return factor, model.get(f"{prefix}Texture") or {}


def _texture(primitive: Primitive, texture_info: Json) -> tuple[Image | None, tuple[str, str]]:
    """A texture's image and how it wraps. A broken texture gets an image that can't be read."""
    if not texture_info:
        return None, ("repeat", "repeat")
    document = primitive.document
    try:
        with refusing_bad_json():
            texture = document.item("textures", texture_info["index"])
            sampler = document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
            across = _WRAPS.get(sampler.get("wrapS", 0), "repeat")
            down = _WRAPS.get(sampler.get("wrapT", 0), "repeat")
            return _image(document, texture), (across, down)
    except DataError:
        return Image(f"the texture of {material_name(primitive)}", _no_image), ("repeat", "repeat")


def _no_image() -> bytes:
    raise DataError("the texture has no image")


def _image(document: Document, texture: Json) -> Image:
    holder = texture
    for name in _OTHER_SOURCES:
        if "source" not in holder:
            holder = extension(texture, name)
    index = holder["source"]
    image = document.item("images", index)
    uri = image.get("uri", "data:")
    if not uri.startswith("data:") and "bufferView" not in image:
        name = unquote(uri)
    elif image.get("name"):
        name = f"image {index} ({image['name']})"
    else:
        name = f"image {index}"
    return Image(name, partial(document.image, index))
