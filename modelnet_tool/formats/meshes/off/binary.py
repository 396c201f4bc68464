"""Turn the body of an `OFF BINARY` file into the table that its text form would have.

The body is words of four bytes: int32 counts and indices, and float32 coordinates and colours.
The format says big-endian, with a count of colours after each face. The pmp library writes
little-endian with no such count. The form that fits the file's length exactly is taken.
"""

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.off.header import Counts, Keyword
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array


class _BinaryTable(Table):
    """A table whose errors name no line."""

    def error(self, row: int, message: Text) -> DataError:
        return DataError(message)


def read_binary(data: bytes, keyword: Keyword) -> tuple[Table, Counts]:
    """A table with a row for each vertex and each face, and the counts."""
    line_end = data.find(b"\n", keyword.end)
    start = line_end + 1 if line_end >= 0 else len(data)
    word_count = (len(data) - start) // 4
    spare_bytes = data[start + 4 * word_count :]
    if not spare_bytes.strip():
        for byte_order in "><":
            words = np.frombuffer(data, f"{byte_order}i4", word_count, start).astype(np.int32)
            for has_color_counts in (True, False):
                found = _read_words(words, keyword, has_color_counts)
                if found:
                    return found
    raise DataError(
        "the binary file is truncated or damaged: its length doesn't fit its counts in either "
        "byte order; get it again"
    )


def _read_words(
    words: Array, keyword: Keyword, has_color_counts: bool
) -> tuple[Table, Counts] | None:
    """What `read_binary` gives, or None if the (k,) int32 words are not a whole file."""
    vertex_start = 4 if keyword.has_dimension else 3
    if len(words) < vertex_start:
        return None
    header = words[:vertex_start].tolist()
    dimensions = header.pop(0) if keyword.has_dimension else 3
    vertex_count, face_count, edge_count = header
    width = _vertex_width(keyword, dimensions)
    vertex_end = vertex_start + vertex_count * width
    if dimensions not in (2, 3) or vertex_count <= 0:
        return None
    if not 0 <= face_count <= len(words) - vertex_end:
        return None
    face_starts = np.empty(face_count + 1, np.int64)
    if not _find_faces(words, vertex_end, has_color_counts, face_starts):
        return None

    values = words.astype(np.float64)
    with np.errstate(invalid="ignore"):
        floats = words.view(np.float32).astype(np.float64)
    values[vertex_start:vertex_end] = floats[vertex_start:vertex_end]
    if has_color_counts:
        # In text, a face's colour follows its corners with no count before it.
        count_places = face_starts[:-1] + 1 + words[face_starts[:-1]]
        color_counts = words[count_places]
        for channel in range(4):
            places = count_places[color_counts > channel] + channel
            values[places] = floats[places + 1]
        values[count_places + color_counts] = np.nan

    vertex_starts = np.arange(vertex_start, vertex_end, width)
    rows = np.concatenate([vertex_starts, face_starts]).astype(np.uint32)
    table = _BinaryTable(b"", b" ", values, rows, places=rows[:-1], not_finite=0)
    return table, Counts(vertex_count, face_count, edge_count, dimensions, first_row=0)


def _vertex_width(keyword: Keyword, dimensions: int) -> int:
    """How many numbers each vertex has."""
    width = dimensions
    if keyword.has_weight:
        width += 1
    if keyword.has_normal:
        width += dimensions
    if keyword.has_color:
        width += 4
    if keyword.has_texture:
        width += 2
    return width


@kernel
def _find_faces(words: Array, at: int, has_color_counts: bool, starts: Array) -> bool:
    """Fill in where each face starts; say whether the last one ends with the file."""
    lists_in_a_face = 2 if has_color_counts else 1
    for face in range(len(starts) - 1):
        starts[face] = at
        for _ in range(lists_in_a_face):
            if at >= len(words) or words[at] < 0:
                return False
            at += 1 + words[at]
    starts[len(starts) - 1] = at
    return at == len(words)
