"""Read the base colours and textures of an OBJ file's materials, from its .mtl files."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats import srgb
from modelnet_tool.formats.text.scanner import NUMBER, decoded, text_start
from modelnet_tool.model.details import Image, Material

_STATEMENT = re.compile(rb"[\r\n][ \t]*(newmtl|kd|map_kd)(?![^\s])([^\r\n]*)", re.IGNORECASE)
_COMMENT = re.compile(rb"[\r\n][ \t]*#[ \t#]*([^\s#][^\r\n]*)")
# An `mtllib` line may list several files, and a file's name may have spaces.
_LIBRARY_NAME = re.compile(
    r"""  "(?P<quoted>[^"]+)"
        | (?P<bare>[^\s#].*?(?:\.mtl(?!\S)|$))
        | \#.*""",
    re.IGNORECASE | re.VERBOSE,
)
# The options of map_Kd stand before the image's name. They take up to three numbers, or a word:
# `map_Kd -s 2 2 -clamp on wood.png`.
_NUMBERS_OPTION = re.compile(
    rb"\s*-(o|s|t|mm)((?:\s+" + NUMBER.pattern + rb"(?=\s)){1,3})", re.IGNORECASE
)
_WORD_OPTION = re.compile(
    rb"\s*-(blendu|blendv|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+(\S+)", re.IGNORECASE
)


class Definition(NamedTuple):
    """A material, whose texture is looked up at `uv * scale + offset`.

    has_unreadable_color: its Kd, the diffuse colour, is not r, g and b, but a spectrum, say.
    """

    material: Material
    scale: tuple[float, float] = (1.0, 1.0)
    offset: tuple[float, float] = (0.0, 0.0)
    has_unreadable_color: bool = False


class Libraries(NamedTuple):
    """The materials in all of a mesh's .mtl files.

    definitions: by their material's name. lost: the files that can't be read.
    """

    definitions: dict[str, Definition]
    lost: tuple[str, ...]

    def find(self, name: str) -> Definition | None:
        """The definition for what follows a `usemtl`."""
        # A # may start a comment, or be part of the name, as in 3ds Max's "Material #25".
        without_comment = name.partition("#")[0].strip()
        return self.definitions.get(name) or self.definitions.get(without_comment)


def read_libraries(statements: list[str], open_file: Callable[[str], bytes]) -> Libraries:
    """The materials of all the files that are named, from what follows each `mtllib`."""
    definitions: dict[str, Definition] = {}
    lost = []
    for name in dict.fromkeys(_library_names(statements)):
        try:
            data = open_file(name)
            # Each pattern begins with a line's end, so the first line needs one too.
            text = b"\n" + data[text_start(data) :]
        except DataError:
            lost.append(name)
            continue
        folder = posixpath.dirname(name.replace("\\", "/"))
        for definition in _read_library(text, folder, open_file):
            # The format says that the first file to define a material counts.
            definitions.setdefault(definition.material.name, definition)
    return Libraries(definitions, tuple(lost))


def _library_names(statements: list[str]) -> Iterator[str]:
    for statement in dict.fromkeys(statements):
        for found in _LIBRARY_NAME.finditer(statement):
            name = found["quoted"] or found["bare"]
            if name:
                yield name


def _read_library(
    text: bytes, folder: str, open_file: Callable[[str], bytes]
) -> Iterator[Definition]:
    """The materials of one .mtl file, which lies in `folder` as seen from the mesh."""
    statements_by_material: dict[str, dict[bytes, bytes]] = {}
    statements: dict[bytes, bytes] = {}
    for keyword, rest in _STATEMENT.findall(text):
        if keyword.lower() == b"newmtl":
            statements = statements_by_material.setdefault(decoded(rest.strip()), {})
        else:
            statements[keyword.lower()] = rest

    # Blender writes its colours in linear light, and other programs in sRGB.
    first_comment = _COMMENT.search(text)
    is_linear = first_comment is not None and b"blender" in first_comment[1].lower()
    for name, statements in statements_by_material.items():
        color = _color(statements.get(b"kd", b""), is_linear)
        options, path = _texture_options(statements.get(b"map_kd", b""))
        texture = _image(path, folder, open_file) if path else None
        wrap = "clamp" if options.get(b"clamp", b"").lower() == b"on" else "repeat"
        yield Definition(
            Material(name, color, texture, (wrap, wrap)),
            scale=_pair(options.get(b"s", b""), default=1.0),
            offset=_pair(options.get(b"o", b""), default=0.0),
            has_unreadable_color=b"kd" in statements and color is None,
        )


def _color(text: bytes, is_linear: bool) -> tuple[float, float, float] | None:
    """The sRGB colour, in 0 to 1, that follows a Kd. One number is a grey."""
    numbers = [min(max(number, 0.0), 1.0) for number in _numbers(text)]
    if len(numbers) == 1:
        numbers *= 3
    if len(numbers) < 3:
        return None
    if is_linear:
        numbers = (srgb.encode(np.array(numbers)) / 255).tolist()
    return numbers[0], numbers[1], numbers[2]


def _texture_options(text: bytes) -> tuple[dict[bytes, bytes], str]:
    """From what follows a map_Kd: the value of each option, and the image's path."""
    options = {}
    at = 0
    while option := _NUMBERS_OPTION.match(text, at) or _WORD_OPTION.match(text, at):
        name, value = option.group(1, 2)
        options[name.lower()] = value
        at = option.end()
    path = decoded(text[at:].strip().strip(b'"'))
    return options, path.replace("\\", "/")


def _pair(text: bytes, default: float) -> tuple[float, float]:
    """An option's numbers for u and v, either of which may be left out."""
    numbers = [*_numbers(text), default, default]
    return numbers[0], numbers[1]


def _numbers(text: bytes) -> list[float]:
    """The numbers that a statement begins with. They may have decimal commas."""
    numbers = []
    for word in text.partition(b"#")[0].lower().split():
        number = word.rstrip(b",").replace(b",", b".")
        if not NUMBER.fullmatch(number):
            break
        numbers.append(float(number.replace(b"d", b"e")))
    return numbers


def _image(path: str, folder: str, open_file: Callable[[str], bytes]) -> Image:
    """The image at a path that is written in an .mtl file in `folder`."""
    if folder in ("", "."):
        return Image(path, partial(open_file, path))
    # A path is meant from the .mtl file's folder, but some programs write it from the mesh's.
    from_library = posixpath.join(folder, path)
    return Image(from_library, partial(_open_either, open_file, from_library, path))


def _open_either(open_file: Callable[[str], bytes], first: str, second: str) -> bytes:
    try:
        return open_file(first)
    except DataError:
        return open_file(second)
