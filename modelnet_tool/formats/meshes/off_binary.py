"""Turn the body of an `OFF BINARY` file into the rows that its text form would have.

The format says big-endian, with a count of colours after each face. The pmp library writes
little-endian with no such count. The form that fits the file's length exactly is taken.
"""

import itertools

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array


class _BinaryTable(Table):
    def error(self, row: int, message: str) -> DataError:
        return DataError(message)


def read_binary(
    data: bytes, start: int, flags: set[str]
) -> tuple[Table, tuple[int, int, int | None], int]:
    """The rows of vertices and faces, the three counts, and the dimension."""
    body = memoryview(data)[data.find(b"\n", start) + 1 or len(data) :]
    header = 3 + ("dimension" in flags)
    for order, coloured in itertools.product("><", (True, False)):
        words = np.frombuffer(body, f"{order}i4", len(body) // 4).astype(np.int32)
        if len(words) < header:
            break
        dimension, vertices, faces, edges = [3, *words[:header].tolist()][-4:]
        width = dimension + ("weight" in flags) + dimension * ("normal" in flags)
        width += 4 * ("colour" in flags) + 2 * ("texture" in flags)
        end = header + vertices * width
        if dimension not in (2, 3) or vertices <= 0 or not 0 <= faces <= len(words) - end:
            continue
        starts = np.empty(faces + 1, np.int64)
        if not _find_faces(words, end, coloured, starts) or bytes(body[4 * len(words) :]).strip():
            continue
        values = words.astype(np.float64)
        with np.errstate(invalid="ignore"):
            floats = words.view(np.float32).astype(np.float64)
        values[header:end] = floats[header:end]
        if coloured:
            # In text, a face's colour follows its corners with no count before it.
            counts = starts[:-1] + 1 + words[starts[:-1]]
            places = counts[words[counts] >= 3, None] + np.arange(3)
            values[places] = floats[places + 1]
        rows = np.concatenate([np.arange(header, end, width), starts]).astype(np.uint32)
        return (
            _BinaryTable(b"", b" ", values, rows, rows[1:], 0),
            (vertices, faces, edges),
            dimension,
        )
    raise DataError(
        "the binary file is truncated or damaged: its length doesn't fit its counts in either "
        "byte order; get it again"
    )


@kernel
def _find_faces(words: Array, at: int, coloured: bool, starts: Array) -> bool:
    """Fill in where each face starts; say whether the last one ends with the file."""
    for face in range(len(starts) - 1):
        starts[face] = at
        for _ in range(1 + coloured):
            if at >= len(words) or words[at] < 0:
                return False
            at += 1 + words[at]
    starts[len(starts) - 1] = at
    return at == len(words)
