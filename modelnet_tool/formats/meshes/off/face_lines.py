"""Read the face lines of an OFF file, and check what follows them.

A face starts a line with its number of corners, and may run over several lines. What follows its
corners on its last line is its colour.
"""

from typing import NamedTuple

import numpy as np

from modelnet_tool.formats.meshes.faces import bad_index
from modelnet_tool.formats.meshes.off.header import Counts
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Polygons

# What `_read_faces` finds.
_FINE, _FILE_ENDED, _BAD_SIZE, _BAD_INDEX, _TOO_FEW_CORNERS = range(5)


class Faces(NamedTuple):
    """The faces of an OFF file, and where they are in its table of numbers.

    rows: (f + 1,) uint32, each face's first row in the table, and then the row after the last face.
    """

    polygons: Polygons
    rows: Array


def read_faces(table: Table, counts: Counts) -> Faces:
    """The faces in the table of an OFF file, whose vertex lines are known to be there."""
    first_row = counts.first_row + counts.vertices
    sizes = np.empty(counts.faces, np.int32)
    rows = np.empty(counts.faces + 1, np.uint32)
    corners = np.empty(len(table.values) - int(table.rows[first_row]), np.int32)
    # `index` is that of the value at fault or, if all is well, the number of corners.
    outcome, face, index = _read_faces(
        table.values, table.rows, first_row, counts.vertices, sizes, corners, rows
    )
    if outcome == _FINE:
        _refuse_further_lines(table, int(rows[-1]), counts)
        return Faces(Polygons(sizes, corners[:index]), rows)

    if outcome == _FILE_ENDED:
        message = f"the file is truncated: it ends after {face:,} of {counts.faces:,} faces"
        raise table.error(len(table), f"{message}; get it again")
    value = table.values[index]
    if outcome == _BAD_SIZE:
        message = f"a face begins with its number of corners, not {value:g}; check the counts"
    elif outcome == _TOO_FEW_CORNERS:
        message = f"the face lists fewer than its {value:.0f} corners; mend the line"
    else:
        message = bad_index(value, counts.vertices)
    raise table.error(table.row_of(index), message)


def refuse_infinite_faces(table: Table, faces: Faces, weights: Array) -> None:
    """Refuse a face whose vertices' (v,) homogeneous coordinates differ in sign."""
    sizes, corners = faces.polygons
    face_of_corner = np.arange(len(sizes)).repeat(sizes)
    negatives = np.bincount(face_of_corner, weights[corners] < 0, len(sizes))
    is_mixed = (negatives > 0) & (negatives < sizes)
    if is_mixed.any():
        raise table.error(
            faces.rows[is_mixed.argmax()],
            "the face's fourth coordinates differ in sign, so in 3-D it runs through infinity; "
            "project the shape first",
        )


def _refuse_further_lines(table: Table, first_row: int, counts: Counts) -> None:
    """Refuse anything after the faces but edges: `a b`, or `2 a b`, with or without a colour."""
    if first_row == len(table):
        return
    rows = np.arange(first_row, len(table))
    widths = np.diff(table.rows[first_row:])
    numbers = table.numbers(rows, 0, 3)
    is_vertex = (numbers >= 0) & (numbers < counts.vertices) & (numbers == np.floor(numbers))

    # `a b` with a colour looks like much else, so it passes only if the header expects it.
    look_like_faces = ((numbers[:, 0] >= 3) & (numbers[:, 0] < widths)).all()
    is_edge = is_vertex[:, 0] & is_vertex[:, 1]
    if len(rows) != counts.edges or look_like_faces:
        is_edge &= widths == 2
    # After a cloud's points, `2 a b` is one more point unless the header expects edges.
    if counts.faces or counts.edges:
        is_edge |= (numbers[:, 0] == 2) & is_vertex[:, 1] & is_vertex[:, 2]
    if not is_edge.all():
        raise table.error(
            first_row + int(is_edge.argmin()),
            f"there are more faces or vertices than the counts say ({counts.vertices:,} vertices, "
            f"{counts.faces:,} faces); mend the counts",
        )


@kernel
def _read_faces(
    values: Array,
    rows: Array,
    row: int,
    vertex_count: int,
    sizes: Array,
    corners: Array,
    face_rows: Array,
) -> tuple[int, int, int]:
    """Fill in the last three arrays from a table's `values` and `rows`, starting at `row`.

    Gives (_FINE, the number of faces, the number of corners). For a fault, it gives the fault's
    code, its face, and the index in `values` where it lies.
    """
    corner_count = 0
    # Where in `values` the first face starts that may lack a corner, and so run into the next.
    suspect = -1
    for face in range(len(sizes)):
        if row == len(rows) - 1:
            if suspect >= 0:
                return _TOO_FEW_CORNERS, face, suspect
            return _FILE_ENDED, face, 0
        face_rows[face] = row
        start = signed(rows[unsigned(row)])
        if not 1 <= values[unsigned(start)] < 2.0**31:
            return _BAD_SIZE, face, start
        size = signed(values[unsigned(start)])
        if size != values[unsigned(start)]:
            return _BAD_SIZE, face, start
        end = start + 1 + size
        if end > len(values):
            return _FILE_ENDED, face, 0

        row += 1
        if rows[unsigned(row)] < end:
            while rows[row] < end:
                row += 1
            if rows[row] > end:
                # It runs over several lines, and ends in the middle of the last.
                if suspect < 0:
                    suspect = start
                last_line_is_a_face = 3 <= values[rows[row - 1]] == rows[row] - rows[row - 1] - 1
                if last_line_is_a_face:
                    return _TOO_FEW_CORNERS, face, start

        index = start + 1
        while index < end:
            vertex = values[unsigned(index)]
            if not 0 <= vertex < vertex_count or vertex != np.int32(vertex):
                return _BAD_INDEX, face, index
            corners[unsigned(corner_count)] = np.int32(vertex)
            corner_count += 1
            index += 1
        sizes[face] = size
    face_rows[len(sizes)] = row
    return _FINE, len(sizes), corner_count
