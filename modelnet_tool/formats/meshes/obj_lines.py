"""The lines of an OBJ file, each known by its keyword."""

import re
from dataclasses import dataclass

import numpy as np

from modelnet_tool.formats.text.scanner import LINE, Table, decoded, scan, text_start
from modelnet_tool.kernels.compiled import kernel, unsigned
from modelnet_tool.model.arrays import Array

# The common ones come first, since they are tried in turn.
KEYWORDS = ("v", "f", "vt", "vn", "fo", "g", "o", "usemtl", "mtllib", "call", "surf")
VERTEX, FACE = KEYWORDS.index("v"), KEYWORDS.index("f")
_PACKED = np.array([int.from_bytes(word.encode(), "big") for word in KEYWORDS], np.int64)
_LONGEST = max(map(len, KEYWORDS))
_CONTINUATION = re.compile(rb"\\[ \t]*(?:\r\n|\r|\n)")
# A comment that ends with a folder's name is not continued.
_CONTINUED = re.compile(rb"(?<![^\r\n])(?:[^\r\n#]*" + _CONTINUATION.pattern + rb")+")


@dataclass
class Lines:
    """text: the file with its continued lines joined, and every byte in its place.

    places: (n,) uint32, where each line that is not a comment starts. These are a table's rows.
    kinds: (n,) uint8, its keyword's place in KEYWORDS, or their number for any other.
    counts: how many lines have each keyword.
    """

    text: bytes
    start: int
    places: Array
    kinds: Array
    counts: dict[str, int]

    def rows(self, keyword: str) -> Array:
        return np.flatnonzero(self.kinds == KEYWORDS.index(keyword))

    def names(self, keyword: str) -> list[str]:
        """What follows the keyword on each of its lines."""
        lines = (LINE.match(self.text, place) for place in self.places[self.rows(keyword)].tolist())
        return [decoded(line[0][len(keyword) :].strip()) for line in lines if line]

    def numbers(self, keyword: str, first: int, count: int) -> Array:
        """(n, count) numbers of the lines of v, vt or vn; NaN where one is missing."""
        table = scan(self.text, self.start, keys=keyword.ljust(2).encode())
        return table.numbers(self.rows(keyword), first, count)


def read_lines(data: bytes) -> tuple[Lines, Table]:
    """The lines, and a table with the numbers of each vertex and the vertices of each face."""
    text, start = data, text_start(data)
    if b"\\" in data and _CONTINUATION.search(data):
        text = data[:start] + _CONTINUED.sub(_joined, data[start:])
    lines, table = _scanned(text, start)
    if lines.counts["fo"]:
        renamed = np.frombuffer(text, np.uint8).copy()
        renamed[lines.places[lines.rows("fo")] + 1] = ord(" ")
        lines, table = _scanned(renamed.tobytes(), start)
    # So that messages count the lines of the file as it is.
    table.data = data
    return lines, table


def _joined(lines: re.Match[bytes]) -> bytes:
    return _CONTINUATION.sub(lambda found: b" " * len(found[0]), lines[0])


def _scanned(text: bytes, start: int) -> tuple[Lines, Table]:
    table = scan(text, start, keys=b"v f ", ender=b"/")
    kinds, counts = np.empty(len(table), np.uint8), np.zeros(len(KEYWORDS) + 1, np.int64)
    _find_kinds(np.frombuffer(text, np.uint8), table.places, kinds, counts)
    counted = dict(zip(KEYWORDS, counts.tolist(), strict=False))
    return Lines(text, start, table.places, kinds, counted), table


@kernel
def _find_kinds(text: Array, places: Array, kinds: Array, counts: Array) -> None:
    for row in range(len(places)):
        at, word = places[row] + 0, 0
        end = min(at + _LONGEST + 1, len(text))
        while at < end and text[unsigned(at)] > 32:
            word = word << 8 | text[unsigned(at)] | 32
            at += 1
        kind = 0
        while kind < len(_PACKED) and _PACKED[unsigned(kind)] != word:
            kind += 1
        kinds[row] = kind
        counts[unsigned(kind)] += 1
