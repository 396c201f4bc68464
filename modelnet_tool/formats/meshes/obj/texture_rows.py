"""Find which `vt` line, or pair of texture coordinates, each corner of an OBJ mesh uses."""

import numpy as np

from modelnet_tool.formats.meshes.faces import face_sizes
from modelnet_tool.formats.meshes.obj.lines import Lines
from modelnet_tool.formats.text.characters import MINUS, NINE, SLASH, SPACE, ZERO
from modelnet_tool.geometry.triangulate import corner_places
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh


def texture_rows(lines: Lines, mesh: Mesh) -> Array:
    """(t, 3) int32: the vt, from 0, of each corner of each triangle, or -1 if it has none."""
    face_rows = lines.rows("f")
    sizes = face_sizes(mesh)
    defined_above = np.searchsorted(lines.rows("vt"), face_rows)
    text = np.frombuffer(lines.text, np.uint8)
    rows = np.empty(sizes.sum(), np.int32)
    _read_corners(text, lines.places[face_rows], sizes, defined_above, lines.counts["vt"], rows)
    return rows[corner_places(mesh)]


@helper
def _byte(text: Array, at: int) -> int:
    """The byte at a place, or 0 past the end."""
    return signed(text[unsigned(at)]) if at < len(text) else 0


@kernel
def _read_corners(
    text: Array, places: Array, sizes: Array, defined_above: Array, count: int, rows: Array
) -> None:
    """Fill in `rows` with the vt of each corner `v/vt/vn` of the faces at `places`.

    defined_above: for each face, how many of the `count` vt lines stand above it.
    """
    corner = 0
    for face in range(len(places)):
        at = places[face] + 1
        for _ in range(sizes[face]):
            # Pass over the white space, and then the vertex.
            while at < len(text) and _byte(text, at) <= SPACE:
                at += 1
            while _byte(text, at) > SPACE and _byte(text, at) != SLASH:
                at += 1
            row = -1
            if _byte(text, at) == SLASH:
                counts_back = _byte(text, at + 1) == MINUS
                at += 1 + counts_back
                number = 0
                while ZERO <= _byte(text, at) <= NINE and number <= count:
                    number = 10 * number + _byte(text, at) - ZERO
                    at += 1
                row = defined_above[face] - number if counts_back and number else number - 1
                # Pass over the normal.
                while _byte(text, at) > SPACE:
                    at += 1
            rows[unsigned(corner)] = row if 0 <= row < count else -1
            corner += 1
