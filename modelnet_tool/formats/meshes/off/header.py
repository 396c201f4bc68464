"""Read the head of an OFF file: its keyword, such as COFF, and its counts."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.scanner import LINE, Table, line_at, text_start

# Geomview's [ST][C][N][4][n]OFF, in any letter case but for N and n, which differ. Some programs
# write NCOFF, and ModelNet may glue the counts to the keyword, as in `OFF490 518 0`.
_KEYWORD = re.compile(
    rb"""\s*
    (?P<texture>[Ss][Tt])?
    (?P<color>[Cc])?
    (?P<normal>N|n(?=off))?
    (?P<late_color>C)?
    (?P<weight>4)?
    (?P<dimension>n)?
    (?i:OFF(?P<binary>\s+BINARY)?)
    (?=\s*$|\s*[\d+,;-])""",
    re.VERBOSE,
)
_NUMBERS_ONLY = re.compile(rb"[\d\s.,;+-]+")
_MOST_TITLE_LINES = 20


class Keyword(NamedTuple):
    """What the keyword says. `end` is the byte at which it ends, and the counts follow.

    has_weight: each position has a further, homogeneous coordinate, which divides the others.
    has_dimension: the number of dimensions stands before the counts.
    """

    end: int
    has_weight: bool = False
    has_normal: bool = False
    has_color: bool = False
    has_texture: bool = False
    has_dimension: bool = False
    is_binary: bool = False


class Counts(NamedTuple):
    """The header's numbers. `first_row` is the row of the first vertex in the file's table."""

    vertices: int
    faces: int
    edges: int | None
    dimensions: int
    first_row: int


def read_keyword(data: bytes) -> Keyword:
    """The keyword, which may stand under a title, or be left out."""
    title = None
    for place, line in itertools.islice(_lines(data), _MOST_TITLE_LINES):
        if b"{" in line:
            message = "the mesh is wrapped in Geomview's scene language; keep only the OFF part"
            raise DataError(message, line_at(data, place))
        found = _KEYWORD.match(line)
        if found:
            return Keyword(
                end=place + found.end(),
                has_weight=bool(found["weight"]),
                has_normal=bool(found["normal"]),
                has_color=bool(found["color"] or found["late_color"]),
                has_texture=bool(found["texture"]),
                has_dimension=bool(found["dimension"]),
                is_binary=bool(found["binary"]),
            )
        if title is None:
            if _NUMBERS_ONLY.fullmatch(line) and len(line.split()) > 1:
                return Keyword(end=place)
            title = line.strip()[:40].decode("utf-8", "replace")
            title_line = line_at(data, place)
    if title is None:
        raise DataError("the file is empty but for comments; export it again", 1)
    raise DataError(f"this is not an OFF file: it begins {title!r}, not OFF", title_line)


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The place and the text of each line that has more than a comment."""
    for line in LINE.finditer(data, text_start(data)):
        text = line[0].partition(b"#")[0]
        if text.strip():
            yield line.start(), text


def read_counts(table: Table, keyword: Keyword) -> Counts:
    """The counts in a table's first rows. They may have a line each. The edge count is optional."""
    needed = 3 if keyword.has_dimension else 2
    numbers: list[float] = []
    row = 0
    while row < len(table) and len(numbers) <= needed:
        line = table.row(row)
        if len(numbers) == needed and len(line) > 1:
            break  # This is the first vertex, so the edges are not counted.
        numbers += line[: needed + 2].tolist()
        row += 1
    if len(numbers) < needed:
        raise table.error(row, "the file is truncated: it ends before the counts; get it again")
    are_whole = all(number >= 0 and number.is_integer() for number in numbers)
    if len(numbers) > needed + 1 or not are_whole:
        message = "expected the counts of vertices, faces and edges, as whole numbers on one line"
        raise table.error(row - 1, message)

    counts = [int(number) for number in numbers]
    dimensions = counts.pop(0) if keyword.has_dimension else 3
    if dimensions not in (2, 3):
        raise table.error(0, f"the shape has {dimensions} dimensions; only 2 or 3 can be used")
    vertices, faces = counts[:2]
    if not vertices:
        raise table.error(row - 1, "the counts say that there are no vertices: the shape is empty")
    edges = counts[2] if len(counts) == 3 else None
    return Counts(vertices, faces, edges, dimensions, first_row=row)
