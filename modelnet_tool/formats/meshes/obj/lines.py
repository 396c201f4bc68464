"""The lines of an OBJ file, each known by its keyword."""

import re
from dataclasses import dataclass

import numpy as np

from modelnet_tool.formats.text.characters import LOWER_CASE, SPACE
from modelnet_tool.formats.text.scanner import LINE, Table, decoded, scan, text_start
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array

# The common ones come first, since they are tried in turn. `fo` is an old spelling of `f`.
KEYWORDS = ("v", "f", "vt", "vn", "fo", "g", "o", "usemtl", "mtllib", "call", "surf")
VERTEX = KEYWORDS.index("v")
FACE = KEYWORDS.index("f")

# Each keyword's bytes as one number, which a kernel can compare.
_PACKED_KEYWORDS = np.array([int.from_bytes(word.encode(), "big") for word in KEYWORDS], np.int64)
_LONGEST_KEYWORD = max(map(len, KEYWORDS))
# A backslash at the end of a line continues it.
_CONTINUATION = re.compile(rb"\\[ \t]*(?:\r\n|\r|\n)")
# That doesn't hold in a comment, which may end with the name of a Windows folder.
_CONTINUED_LINES = re.compile(rb"(?<![^\r\n])(?:[^\r\n#]*" + _CONTINUATION.pattern + rb")+")


@dataclass
class Lines:
    """The lines that are not comments. They are numbered as the rows of the scanner's `Table`.

    text: the file with its continued lines joined by spaces, so that no byte has moved.
    start: where the text begins, after any byte order mark.
    places: (n,) uint32, where each line starts.
    kinds: (n,) uint8, the index of each line's keyword in KEYWORDS, or len(KEYWORDS) for others.
    counts: how many lines have each keyword.
    """

    text: bytes
    start: int
    places: Array
    kinds: Array
    counts: dict[str, int]

    def rows(self, keyword: str) -> Array:
        """The numbers of the lines that have this keyword."""
        return np.flatnonzero(self.kinds == KEYWORDS.index(keyword))

    def names(self, keyword: str) -> list[str]:
        """What follows the keyword on each of its lines."""
        names = []
        for place in self.places[self.rows(keyword)].tolist():
            rest = LINE.match(self.text, place + len(keyword))
            names.append(decoded(rest[0].strip()) if rest else "")
        return names

    def numbers(self, keyword: str, first: int, count: int) -> Array:
        """(n, count) numbers of the lines v, vt or vn, from the column `first`; NaN if missing."""
        table = scan(self.text, self.start, keys=keyword.ljust(2).encode())
        return table.numbers(self.rows(keyword), first, count)


def read_lines(data: bytes) -> tuple[Lines, Table]:
    """The lines, and a table with the numbers of each vertex and the vertices of each face."""
    start = text_start(data)
    text = data
    if b"\\" in data and _CONTINUATION.search(data):
        text = data[:start] + _CONTINUED_LINES.sub(_as_one_line, data[start:])
    lines, table = _scan_lines(text, start)
    if lines.counts["fo"]:
        respelt = np.frombuffer(text, np.uint8).copy()
        respelt[lines.places[lines.rows("fo")] + 1] = SPACE
        lines, table = _scan_lines(respelt.tobytes(), start)
    # So that messages count the lines of the file as it is.
    table.data = data
    return lines, table


def _as_one_line(continued: re.Match[bytes]) -> bytes:
    """Continued lines, with spaces in place of their backslashes and line ends."""
    return _CONTINUATION.sub(lambda found: b" " * len(found[0]), continued[0])


def _scan_lines(text: bytes, start: int) -> tuple[Lines, Table]:
    # A face's corner is v/vt/vn, of which the table gets v.
    table = scan(text, start, keys=b"v f ", ender=b"/")
    kinds = np.empty(len(table), np.uint8)
    counts = np.zeros(len(KEYWORDS) + 1, np.int64)
    _find_kinds(np.frombuffer(text, np.uint8), table.places, kinds, counts)
    count_by_keyword = dict(zip(KEYWORDS, counts.tolist(), strict=False))
    return Lines(text, start, table.places, kinds, count_by_keyword), table


@kernel
def _find_kinds(text: Array, places: Array, kinds: Array, counts: Array) -> None:
    """Fill in the kind of the line at each place, and count the lines of each kind."""
    for row in range(len(places)):
        at = signed(places[row])
        end = min(at + _LONGEST_KEYWORD + 1, len(text))
        packed = 0
        while at < end and text[unsigned(at)] > SPACE:
            packed = packed << 8 | text[unsigned(at)] | LOWER_CASE
            at += 1
        kind = 0
        while kind < len(_PACKED_KEYWORDS) and _PACKED_KEYWORDS[unsigned(kind)] != packed:
            kind += 1
        kinds[row] = kind
        counts[unsigned(kind)] += 1
