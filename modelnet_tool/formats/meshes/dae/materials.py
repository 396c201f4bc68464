"""The diffuse colour or texture of a COLLADA <material>.

A material instances an effect, whose shader has a <diffuse>. That holds a colour, or names a
sampler, which names a surface, which names an image. Exporters skip any of those steps.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.dae.document import Document, damaged, numbers
from modelnet_tool.model.details import Image, Material

_WRAPS = {"MIRROR": "mirror", "CLAMP": "clamp", "BORDER": "clamp"}


class Look(NamedTuple):
    """A material, whose texture is looked up at `uv * scale + offset`.

    texcoord: the effect's name for the set of texture coordinates that it uses.
    is_readable: False if its colour is made by a shader program.
    """

    material: Material
    texcoord: str = ""
    scale: tuple[float, float] = (1.0, 1.0)
    offset: tuple[float, float] = (0.0, 0.0)
    is_readable: bool = True


def material_name(material: Element) -> str:
    return material.get("name") or material.get("id", "")


def read_look(document: Document, material: Element, open_file: Callable[[str], bytes]) -> Look:
    """The colour or texture of a <material>. Raises DataError if the material is broken."""
    name = material_name(material)
    instance = material.find("instance_effect")
    if instance is None:
        return Look(Material(name))
    effect = document.find(instance.get("url", ""), "effect")
    if effect.find("profile_COMMON") is None:
        has_program = any(child.tag.startswith("profile_") for child in effect)
        return Look(Material(name), is_readable=not has_program)

    diffuse = effect.find("profile_COMMON/technique/*/diffuse")
    if diffuse is None:
        # An unlit shader has no diffuse colour, and shows its emission.
        diffuse = effect.find("profile_COMMON/technique/constant/emission")
    if diffuse is None:
        return Look(Material(name))

    parameters = {each.get("sid", ""): each for each in effect.iter("newparam")}
    parameters.update((each.get("ref", ""), each) for each in instance.findall("setparam"))
    color = _color(diffuse, parameters)
    texture = diffuse.find("texture")
    if texture is None:
        return Look(Material(name, color))
    image, wrap = _sampler(document, texture.get("texture", ""), parameters, open_file)
    return Look(
        Material(name, color, image, wrap),
        texture.get("texcoord", ""),
        scale=(_extra(texture, "repeatU", 1.0), _extra(texture, "repeatV", 1.0)),
        offset=(_extra(texture, "offsetU", 0.0), _extra(texture, "offsetV", 0.0)),
    )


def _color(diffuse: Element, parameters: dict[str, Element]) -> tuple[float, float, float] | None:
    text = diffuse.findtext("color")
    reference = diffuse.find("param")
    if reference is not None:
        parameter = parameters.get(reference.get("ref", ""))
        if parameter is None:
            raise damaged("a colour names a parameter that is missing")
        text = parameter.findtext("float4") or parameter.findtext("float3", "")
    if text is None:
        return None
    values = numbers(text).clip(0, 1).tolist()
    if len(values) < 3:
        raise damaged(f"a colour has {len(values)} numbers")
    return values[0], values[1], values[2]


def _extra(texture: Element, tag: str, default: float) -> float:
    """A number by which Maya and 3ds Max place a texture, such as <repeatU>."""
    values = numbers(texture.findtext(f"extra/technique/{tag}"))
    return float(values[0]) if len(values) else default


def _sampler(
    document: Document, name: str, parameters: dict[str, Element], open_file: Callable[[str], bytes]
) -> tuple[Image, tuple[str, str]]:
    """The image that a <texture> names, and how it wraps."""
    across = down = "repeat"
    sampler = parameters[name].find("sampler2D") if name in parameters else None
    if sampler is not None:
        across = _WRAPS.get(sampler.findtext("wrap_s", "").strip(), "repeat")
        down = _WRAPS.get(sampler.findtext("wrap_t", "").strip(), "repeat")
        # COLLADA 1.5 names the image here, and 1.4 a surface.
        instance = sampler.find("instance_image")
        name = sampler.findtext("source", "") if instance is None else instance.get("url", "")
        name = name.strip()
    if name in parameters:
        name = parameters[name].findtext("surface/init_from", name).strip()
    try:
        image = document.find(name, "image")
    except DataError:
        return Image(name, _no_image), (across, down)
    return _image(image, open_file), (across, down)


def _image(image: Element, open_file: Callable[[str], bytes]) -> Image:
    """An <image> that names a file, or holds one in hexadecimal."""
    embedded = image.findtext("data") or image.findtext("init_from/hex")
    if embedded:
        return Image(f"image {image.get('id')}", partial(_from_hexadecimal, embedded))
    uri = image.findtext("init_from/ref") or image.findtext("init_from", "")
    path = unquote(uri.strip()).removeprefix("file://")
    return Image(path or f"image {image.get('id')}", partial(open_file, path))


def _from_hexadecimal(text: str) -> bytes:
    try:
        return bytes.fromhex("".join(text.split()))
    except ValueError:
        raise damaged("an image is not hexadecimal") from None


def _no_image() -> bytes:
    raise DataError("the texture has no image")
