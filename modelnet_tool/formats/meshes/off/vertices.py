"""Read the vertex lines of an OFF file."""

from typing import NamedTuple

import numpy as np

from modelnet_tool.formats.meshes.off.header import Counts, Keyword
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.model.arrays import Array


class Vertices(NamedTuple):
    """The numbers on the vertex lines.

    positions: (v, 2 or 3) float64, which may be a view of the file's table.
    weights: (v,), the homogeneous coordinates by which the positions were divided, if any.
    further: (v, k), the rest of each line, such as a normal or a colour.
    """

    positions: Array
    weights: Array | None
    further: Array


def read_vertices(table: Table, keyword: Keyword, counts: Counts) -> Vertices:
    """The vertices in the table of an OFF file."""
    coordinate_count = counts.dimensions + int(keyword.has_weight)
    least_numbers = coordinate_count * counts.vertices + counts.faces
    if least_numbers > len(table.values) - int(table.rows[counts.first_row]):
        raise table.error(
            len(table),
            "the file is truncated, or its counts are wrong: it is too short for "
            f"{counts.vertices:,} vertices and {counts.faces:,} faces, with "
            f"{len(table) - counts.first_row:,} lines; get it again",
        )
    numbers = _numbers(table, counts, coordinate_count, keyword.has_color)
    positions = numbers[:, : counts.dimensions]
    weights = None
    if keyword.has_weight:
        weights = numbers[:, counts.dimensions]
        positions = _divided(positions, weights, table, counts.first_row)
    return Vertices(positions, weights, numbers[:, coordinate_count:])


def further_names(width: int, keyword: Keyword, dimensions: int) -> list[str]:
    """The names of the `width` numbers after a vertex's position, with "" for each unknown one."""
    names = []
    if keyword.has_normal:
        names += ["nx", "ny", "nz"][:dimensions]
    if keyword.has_color:
        color_width = width - len(names)
        if keyword.has_texture:
            color_width -= 2
        if color_width >= 3:
            names += ["red", "green", "blue", "alpha"][:color_width]
        else:
            names += ["colour"] * color_width
    if keyword.has_texture:
        names += ["s", "t"]
    names += [""] * (width - len(names))
    return names[:width]


def _numbers(table: Table, counts: Counts, least_width: int, has_color: bool) -> Array:
    """(v, k): the first k numbers of each vertex line, where the shortest line has k."""
    first = counts.first_row
    starts = table.rows[first : first + counts.vertices + 1]
    widths = starts[1:] - starts[:-1]
    narrowest = int(widths[widths.argmin()])
    widest = int(widths[widths.argmax()])

    # Only colours may differ in length: they have 1, 3 or 4 numbers.
    if narrowest < least_width or (narrowest < widest and not has_color):
        usual = max(int(np.bincount(widths).argmax()), least_width)
        is_wrong = widths < least_width if has_color else widths != usual
        vertex = int(is_wrong.argmax())
        if table.is_last(first + vertex):
            cause = "the file is truncated"
        else:
            cause = f"mend it, or the count of {counts.vertices:,} vertices"
        message = f"vertex {vertex} has {widths[vertex]} numbers, not {usual}; {cause}"
        raise table.error(first + vertex, message)
    if len(widths) < counts.vertices:
        raise table.error(
            len(table),
            f"the file is truncated: it ends after {len(widths):,} of {counts.vertices:,} "
            "vertex lines; get it again",
        )

    if narrowest < widest:
        return table.values[starts[:-1, None] + np.arange(narrowest)]
    return table.values[starts[0] : starts[-1]].reshape(counts.vertices, widest)


def _divided(positions: Array, weights: Array, table: Table, first_row: int) -> Array:
    """The ordinary positions of homogeneous ones. None may lie at infinity."""
    with np.errstate(all="ignore"):
        divided = positions / weights[:, None]
    is_at_infinity = ~np.isfinite(divided).all(axis=1) & ~np.isnan(positions).any(axis=1)
    if is_at_infinity.any():
        raise table.error(
            first_row + int(is_at_infinity.argmax()),
            "the vertex has a fourth coordinate of 0, so it lies at infinity in 3-D; "
            "project the shape first",
        )
    return divided
