"""Read the base colours and textures of an OBJ file's materials, from its .mtl files."""

import contextlib
import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.scanner import NUMBER, decoded, text_start
from modelnet_tool.model.details import Image, Material

_STATEMENT = re.compile(rb"[\r\n][ \t]*(newmtl|kd|map_kd)(?![^\s])([^\r\n]*)", re.IGNORECASE)
# A line mtllib may list several files, and a file's name may have spaces.
_LIBRARY = re.compile(r'"([^"]+)"|([^\s#].*?(?:\.mtl(?!\S)|$))|#.*', re.IGNORECASE)
_OPTION = re.compile(
    rb"\s*-(?:(o|s|t|mm)((?:\s+" + NUMBER.pattern + rb"(?=\s)){1,3})"
    rb"|(blendu|blendv|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+(\S+))",
    re.IGNORECASE,
)


class Definition(NamedTuple):
    """A material, whose texture is looked up at `uv * scale + offset`."""

    material: Material
    scale: tuple[float, ...] = (1.0, 1.0)
    offset: tuple[float, ...] = (0.0, 0.0)


def read_libraries(
    statements: list[str], open_file: Callable[[str], bytes]
) -> tuple[dict[str, Definition], tuple[str, ...]]:
    """From what follows each `mtllib`: the materials by name, and the files that can't be read."""
    found = (a or b for text in dict.fromkeys(statements) for a, b in _LIBRARY.findall(text))
    library: dict[str, Definition] = {}
    lost = []
    for name in dict.fromkeys(filter(None, found)):
        try:
            data = open_file(name)
            body = b"\n" + data[text_start(data) :]
        except DataError:
            lost.append(name)
            continue
        folder = posixpath.dirname(name.replace("\\", "/"))
        # The format says that the first file to define a material counts.
        for key, definition in _read_library(body, folder, open_file).items():
            library.setdefault(key, definition)
    return library, tuple(lost)


def _read_library(
    text: bytes, folder: str, open_file: Callable[[str], bytes]
) -> dict[str, Definition]:
    statements: dict[str, dict[bytes, bytes]] = {}
    own: dict[bytes, bytes] = {}
    for keyword, rest in _STATEMENT.findall(text):
        if keyword.lower() == b"newmtl":
            own = statements.setdefault(decoded(rest.strip()), {})
        else:
            own[keyword.lower()] = rest
    return {name: _define(name, own, folder, open_file) for name, own in statements.items()}


def _define(
    name: str, statements: dict[bytes, bytes], folder: str, open_file: Callable[[str], bytes]
) -> Definition:
    values = [min(max(value, 0.0), 1.0) for value in _numbers(statements.get(b"kd", b""))]
    # One number is a grey.
    r, g, b = (values * 3)[:3] or (0, 0, 0)
    color = (r, g, b) if len(values) not in (0, 2) else None

    rest, options, at = statements.get(b"map_kd", b""), {}, 0
    while found := _OPTION.match(rest, at):
        options[(found[1] or found[3]).lower()], at = found[2] or found[4], found.end()
    path = decoded(rest[at:].strip().strip(b'"')).replace("\\", "/")
    if not path:
        return Definition(Material(name, color))
    # A path is meant from the .mtl file's folder, but some programs write it from the mesh's.
    paths = (posixpath.join(folder, path), path) if folder not in ("", ".") else (path,)
    wrap = "clamp" if options.get(b"clamp", b"").lower() == b"on" else "repeat"
    return Definition(
        Material(name, color, Image(paths[0], partial(_open_any, open_file, paths)), (wrap, wrap)),
        scale=(*_numbers(options.get(b"s", b"")), 1.0, 1.0)[:2],
        offset=(*_numbers(options.get(b"o", b"")), 0.0, 0.0)[:2],
    )


def _numbers(text: bytes) -> list[float]:
    """The numbers that a statement begins with. They may have decimal commas."""
    numbers = []
    for word in text.partition(b"#")[0].lower().split():
        if not NUMBER.fullmatch(word := word.rstrip(b",").replace(b",", b".")):
            break
        numbers.append(float(word.replace(b"d", b"e")))
    return numbers


def _open_any(open_file: Callable[[str], bytes], paths: tuple[str, ...]) -> bytes:
    for path in paths[:-1]:
        with contextlib.suppress(DataError):
            return open_file(path)
    return open_file(paths[-1])
