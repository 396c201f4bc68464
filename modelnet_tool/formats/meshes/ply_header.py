"""Read the header of a PLY file: its encoding, and how each element's records are laid out."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.scanner import decoded, line_at, text_start
from modelnet_tool.model.arrays import Array

# The columns of `Layout.history`: the bytes since the list before, the bytes of this one's length,
# how that is written, and the bytes of an item.
GAP, SIZE_BYTES, ENCODING, ITEM_BYTES = range(4)
LITTLE, BIG, TEXT = range(3)

_END = re.compile(rb"end_header[ \t]*(\r\n|\r|\n|\Z)")
_TEXTURE = re.compile(rb"\s*comment\s+TextureFile\s+(.*\S)", re.IGNORECASE)
_ENCODINGS = {b"binary_little_endian": LITTLE, b"binary_big_endian": BIG, b"ascii": TEXT}
_CODES = {
    **{b"char": "i1", b"uchar": "u1", b"short": "i2", b"ushort": "u2", b"int": "i4", b"uint": "u4"},
    **{b"half": "f2", b"float": "f4", b"double": "f8"},
    **{b"float%d" % (8 * size): f"f{size}" for size in (2, 4, 8)},
    **{b"int%d" % (8 * size): f"i{size}" for size in (1, 2, 4, 8)},
    **{b"uint%d" % (8 * size): f"u{size}" for size in (1, 2, 4, 8)},
}


class Property(NamedTuple):
    """declared: its type in the header. stored: in the body, where text counts as float64.

    lists_before, offset: it (or its first item) lies that many bytes after the end of that many
    lists, or after the start of its record.
    """

    name: str
    declared: np.dtype[Any]
    stored: np.dtype[Any]
    lists_before: int
    offset: int


class Layout(NamedTuple):
    """scalars, lists: an element's properties. steps: (lists, 4) int64, to walk over a record.

    tail: the bytes after the last list. least: the bytes of a record whose lists are empty.
    """

    scalars: tuple[Property, ...]
    lists: tuple[Property, ...]
    steps: Array
    tail: int
    least: int


class Element(NamedTuple):
    name: str
    size: int
    layout: Layout


class Header(NamedTuple):
    """textures: the names in TextureFile comments. end: where the body starts."""

    is_text: bool
    elements: list[Element]
    textures: list[str]
    end: int


class _BadProperty(Exception):
    """Has a message and the line's text."""


def read_header(data: bytes) -> Header:
    lines, end = _lines(data)
    found: list[tuple[str, int, list[bytes]]] = []
    encoding, textures = None, []
    for number, line in enumerate(lines, 1):
        words = line.split()
        keyword = words[0].lower() if words else b"comment"
        if keyword == b"property" and found:
            found[-1][2].append(line)
        elif keyword == b"element":
            if len(words) != 3 or not words[2].isdigit() or len(words[2]) > 30:
                raise DataError("expected a name and a count, as in `element vertex 8`", number)
            found.append((decoded(words[1]).lower(), int(words[2]), []))
        elif keyword == b"format":
            if (encoding := _ENCODINGS.get(b"".join(words[1:2]).lower())) is None:
                known = b", ".join(_ENCODINGS).decode()
                raise DataError(f"the format is none of {known}; export it again", number)
        elif keyword == b"comment":
            if texture := _TEXTURE.match(line):
                textures.append(decoded(texture[1]))
        elif keyword == b"property":
            raise DataError("a property must follow an `element`; mend the header", number)
        elif found and not keyword.startswith((b"comment", b"obj_info", b"#")):
            message = f"{decoded(words[0][:40])!r} is not a keyword of a PLY header"
            raise DataError(f"{message}; mend the line, or put `comment` before it", number)
    if encoding is None:
        raise DataError("the header has no line `format`; export it again", line_at(data, end - 1))
    try:
        elements = [Element(name, size, _layout(encoding, *own)) for name, size, own in found]
    except _BadProperty as error:
        raise DataError(error.args[0], 1 + lines.index(error.args[1])) from None
    return Header(encoding == TEXT, elements, textures, end)


def _lines(data: bytes) -> tuple[list[bytes], int]:
    """The lines above `end_header`, and where the body starts."""
    start = after = 0 if data.startswith(b"ply") else text_start(data)
    for end in _END.finditer(data):
        # A comment may end with that word too.
        if data[after : end.start()].rstrip(b" \t").endswith((b"\n", b"\r")):
            text = data[start : end.start()]
            # Where lines end with a CR alone, an LF after the last is the first byte of the data.
            return text.splitlines(), end.end() - (end[1] == b"\r\n" and b"\n" not in text)
        after = end.start()
    is_ply = data[start : start + 512].lstrip().lower().startswith(b"ply")
    cause = "the file is truncated" if is_ply else "this is not a PLY file"
    raise DataError(f"{cause}: it has no line `end_header`; get or export it again", 1)


# The files of a data set have the same few, and a small file takes less time to read than this.
@lru_cache(maxsize=32)
def _layout(encoding: int, *lines: bytes) -> Layout:
    scalars, lists, steps = [], [], list[tuple[int, int, int, int]]()
    offset = least = 0
    for line in lines:
        words = line.split()
        is_list = b"".join(words[1:2]).lower() == b"list"
        name_at = 4 if is_list else 2
        if len(words) <= name_at:
            raise _BadProperty("expected a type and a name, as in `property float x`", line)
        name = decoded(b" ".join(words[name_at:]))
        declared, stored = _types(words[name_at - 1], encoding, line)
        if not is_list:
            scalars.append(Property(name, declared, stored, len(steps), offset))
            offset += stored.itemsize
            continue
        size = _types(words[2], encoding, line)[1]
        if size.kind == "f" and encoding != TEXT:
            raise _BadProperty("a list's length must have a whole type, such as uchar", line)
        lists.append(Property(name, declared, stored, len(steps), offset + size.itemsize))
        steps.append((offset, size.itemsize, encoding, stored.itemsize))
        offset, least = 0, least + offset + size.itemsize
    return Layout(tuple(scalars), tuple(lists), np.array(steps, np.int64), offset, least + offset)


def _types(word: bytes, encoding: int, line: bytes) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """The type as it is declared, and as it is stored."""
    if not (code := _CODES.get(word.lower())):
        raise _BadProperty(f"{decoded(word[:40])!r} is not a PLY type, such as float", line)
    stored = {LITTLE: f"<{code}", BIG: f">{code}", TEXT: "f8"}[encoding]
    return np.dtype(code), np.dtype(stored)
