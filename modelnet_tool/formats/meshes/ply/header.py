"""Read the header of a PLY file: its encoding, and how each element's records are laid out.

An element, such as `vertex`, has a number of records. Each record has the element's properties, in
order: a scalar is one number, and a list is its length and then that many items. A text body is
scanned before it is read, so for its layout every number counts as a float64.
"""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.column_names import COLOR, POSITION, meaning
from modelnet_tool.formats.text.scanner import decoded, line_at, text_start
from modelnet_tool.model.arrays import Array

LITTLE_ENDIAN, BIG_ENDIAN, TEXT = range(3)
# The columns of `Layout.steps`.
GAP, LENGTH_BYTES, ITEM_BYTES = range(3)

_ENCODINGS = {
    b"binary_little_endian": LITTLE_ENDIAN,
    b"binary_big_endian": BIG_ENDIAN,
    b"ascii": TEXT,
}
# The format's own names of types. Files may also have numpy's, which are the values here.
_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
_NUMPY_TYPES = (*_TYPES.values(), "int64", "uint64")
_GEOMETRY = ("vertex", "face", "tristrips")
_END = re.compile(rb"end_header[ \t]*(\r\n|\r|\n|\Z)")
_TEXTURE = re.compile(rb"\s*comment\s+TextureFile\s+(.*\S)", re.IGNORECASE)
# The most digits that an element's count may have.
_MOST_DIGITS = 30


class Property(NamedTuple):
    """A scalar or a list.

    declared: the type that the header gives it, or its items.
    stored: the type that it is read as: `declared` in the file's byte order, or float64 for text.
    lists_before: how many lists come before it in a record.
    offset: the bytes from a record's start to it, or to its first item, if those lists are empty.
    """

    name: str
    declared: np.dtype[Any]
    stored: np.dtype[Any]
    lists_before: int
    offset: int


@dataclass(eq=False)
class Layout:
    """The properties of an element's records.

    steps: (lists, 3) int64, three sizes in bytes for each list: the scalars between it and the list
    before (GAP), the number that gives its length (LENGTH_BYTES), and one item (ITEM_BYTES).
    tail: the bytes of the scalars after the last list.
    least_bytes: the size of a record whose lists are empty.
    """

    encoding: int
    scalars: tuple[Property, ...]
    lists: tuple[Property, ...]
    steps: Array
    tail: int
    least_bytes: int

    @cached_property
    def position(self) -> tuple[Property, ...]:
        """The properties x, y and z, or none unless all are there."""
        return self._with_meanings(POSITION)

    @cached_property
    def color(self) -> tuple[Property, ...]:
        """The properties red, green and blue, or none unless all are there."""
        return self._with_meanings(COLOR)

    @cached_property
    def vertex_indices(self) -> Property | None:
        """The list that has a face's corners: `vertex_indices`, or else the first but texcoord."""
        for field in self.lists:
            if field.name.lower().startswith("vertex_ind"):
                return field
        for field in self.lists:
            if field.name.lower() != "texcoord":
                return field
        return None

    @cached_property
    def is_table(self) -> bool:
        """Whether all its properties are scalars of one type."""
        return not self.lists and len({field.stored for field in self.scalars}) == 1

    def _with_meanings(self, meanings: tuple[str, ...]) -> tuple[Property, ...]:
        # Of two with one meaning, the first counts.
        by_meaning = {meaning(field.name): field for field in reversed(self.scalars)}
        if not by_meaning.keys() >= set(meanings):
            return ()
        return tuple(by_meaning[key] for key in meanings)


class Element(NamedTuple):
    """One kind of record, such as "vertex". name: in lower case. size: its number of records."""

    name: str
    size: int
    layout: Layout


class Header(NamedTuple):
    """What a PLY header says.

    elements: in order, less any that take up no room in the body.
    textures: the names in TextureFile comments. end: where the body starts.
    """

    is_text: bool
    elements: list[Element]
    textures: list[str]
    end: int


class _BadPropertyError(Exception):
    """A fault in a `property` line. The caller finds the line's number."""

    def __init__(self, message: str, line: bytes) -> None:
        self.message = message
        self.line = line


def read_header(data: bytes) -> Header:
    """The header of a file that should be PLY."""
    lines, end = _header_lines(data)
    encoding = None
    textures = []
    # The name, the size and the `property` lines of each element.
    declared: list[tuple[str, int, list[bytes]]] = []
    for number, line in enumerate(lines, 1):
        words = line.split()
        keyword = words[0].lower() if words else b"comment"
        if keyword == b"property":
            if not declared:
                raise DataError("a property must follow an `element`; mend the header", number)
            _, _, property_lines = declared[-1]
            property_lines.append(line)
        elif keyword == b"element":
            if len(words) != 3 or not words[2].isdigit() or len(words[2]) > _MOST_DIGITS:
                raise DataError("expected a name and a count, as in `element vertex 8`", number)
            declared.append((decoded(words[1]).lower(), int(words[2]), []))
        elif keyword == b"format":
            encoding = _encoding(words, number)
        elif keyword == b"comment":
            texture = _TEXTURE.match(line)
            if texture:
                textures.append(decoded(texture[1]))
        elif declared and not keyword.startswith((b"comment", b"obj_info", b"#")):
            # Above the first element, programs write titles, which do no harm.
            message = f"{decoded(words[0][:40])!r} is not a keyword of a PLY header"
            raise DataError(f"{message}; mend the line, or put `comment` before it", number)
    if encoding is None:
        raise DataError("the header has no line `format`; export it again", line_at(data, end - 1))
    try:
        elements = _elements(declared, encoding)
    except _BadPropertyError as error:
        raise DataError(error.message, 1 + lines.index(error.line)) from None
    return Header(encoding == TEXT, elements, textures, end)


def _header_lines(data: bytes) -> tuple[list[bytes], int]:
    """The lines above `end_header`, and where the body starts."""
    start = 0 if data.startswith(b"ply") else text_start(data)
    searched = start
    for found in _END.finditer(data):
        # A comment may end with that word too.
        if data[searched : found.start()].rstrip(b" \t").endswith((b"\n", b"\r")):
            text = data[start : found.start()]
            end = found.end()
            if found[1] == b"\r\n" and b"\n" not in text:
                # Lines end with a CR alone, so this LF is the first byte of the data.
                end -= 1
            return text.splitlines(), end
        searched = found.start()
    is_ply = data[start : start + 512].lstrip().lower().startswith(b"ply")
    cause = "the file is truncated" if is_ply else "this is not a PLY file"
    raise DataError(f"{cause}: it has no line `end_header`; get or export it again", 1)


def _encoding(words: list[bytes], line_number: int) -> int:
    """The encoding that a `format` line names."""
    name = words[1].lower() if len(words) > 1 else b""
    if name not in _ENCODINGS:
        known = b", ".join(_ENCODINGS).decode()
        raise DataError(f"the format is none of {known}; export it again", line_number)
    return _ENCODINGS[name]


def _elements(declared: list[tuple[str, int, list[bytes]]], encoding: int) -> list[Element]:
    """Those of the declared elements that have records and properties."""
    elements = []
    names = set()
    for name, size, property_lines in declared:
        layout = _layout(encoding, tuple(property_lines))
        if not size or not property_lines:
            continue
        if name in names and name in _GEOMETRY:
            raise DataError(f"the header has two elements {name}; export them as one", 1)
        names.add(name)
        elements.append(Element(name, size, layout))
    return elements


# A data set's files share a few layouts, and making one takes longer than reading a small file.
@lru_cache(maxsize=32)
def _layout(encoding: int, property_lines: tuple[bytes, ...]) -> Layout:
    scalars: list[Property] = []
    lists: list[Property] = []
    steps = []
    offset = 0
    end_of_last_list = 0
    for line in property_lines:
        # `property float x`, or `property list uchar int vertex_indices`.
        words = line.split()
        is_list = len(words) > 1 and words[1].lower() == b"list"
        name_at = 4 if is_list else 2
        if len(words) <= name_at:
            raise _BadPropertyError("expected a type and a name, as in `property float x`", line)
        name = decoded(b" ".join(words[name_at:]))
        declared = _declared_type(words[name_at - 1], line)
        stored = _stored_type(declared, encoding)
        if not is_list:
            scalars.append(Property(name, declared, stored, len(lists), offset))
            offset += stored.itemsize
            continue

        length_type = _stored_type(_declared_type(words[2], line), encoding)
        if length_type.kind == "f" and encoding != TEXT:
            raise _BadPropertyError("a list's length must have a whole type, such as uchar", line)
        steps.append((offset - end_of_last_list, length_type.itemsize, stored.itemsize))
        offset += length_type.itemsize
        end_of_last_list = offset
        lists.append(Property(name, declared, stored, len(lists), offset))
    tail = offset - end_of_last_list
    return Layout(encoding, tuple(scalars), tuple(lists), np.array(steps, np.int64), tail, offset)


def _declared_type(word: bytes, line: bytes) -> np.dtype[Any]:
    name = decoded(word[:40])
    numpy_name = _TYPES.get(name.lower(), name.lower())
    if numpy_name not in _NUMPY_TYPES:
        raise _BadPropertyError(f"{name!r} is not a PLY type, such as float", line)
    return np.dtype(numpy_name)


def _stored_type(declared: np.dtype[Any], encoding: int) -> np.dtype[Any]:
    if encoding == TEXT:
        return np.dtype(np.float64)
    return np.dtype(("<" if encoding == LITTLE_ENDIAN else ">") + declared.str[1:])
