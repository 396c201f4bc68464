"""Points sorted by where they fall in a view, so that a triangle can find those that it covers.

In a view, u runs across, v up and w ahead. The view is cut into strips along v, and each strip
into columns along u.
"""

from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.vectors import dot, row
from modelnet_tool.geometry.visibility.views import Ruler, View, in_cells
from modelnet_tool.kernels.compiled import helper
from modelnet_tool.kernels.lanes import aligned_zeros
from modelnet_tool.model.arrays import Array

# The rulers of a grid's columns and of its strips, and its number of columns.
Cells = tuple[Ruler, Ruler, int]

# With more points than this in its box, a cluster of 16 triangles is tested triangle by triangle.
FEW_POINTS = 48
# The sizes of `Grid.floats` and `Grid.spans`. The module `sweep` names their rows.
_FLOATS = 16 * 16
_SPANS = 8 * 16


class Grid(NamedTuple):
    """Points in the order of their cells, strip by strip, and the room that a sweep needs.

    u, v, w: (n,) float32 coordinates in the view.
    ahead, behind: (n,) int32, how many triangles each point's line of sight crosses on that side.
    starts: uint32, each cell's first point.
    runs: (FEW_POINTS + 1, 2) uint32. A run is 16 points in a row: the index of the first, and a
    mask with a bit for each that is to be tested.
    floats, spans: float32 and int32 rows of 16, about the boxes and triangles being tested.
    """

    u: Array
    v: Array
    w: Array
    ahead: Array
    behind: Array
    starts: Array
    runs: Array
    floats: Array
    spans: Array


def empty_grid(points: int, cells: int) -> Grid:
    """A grid with room for these numbers of points and cells."""
    # Points are loaded 16 at a time, from any of them on.
    padded = (points + 31) // 16 * 16
    floats = aligned_zeros(5 * padded + _FLOATS + _SPANS)
    integers = floats.view(np.int32)
    columns_end = 5 * padded
    return Grid(
        u=floats[:padded],
        v=floats[padded : 2 * padded],
        w=floats[2 * padded : 3 * padded],
        ahead=integers[3 * padded : 4 * padded],
        behind=integers[4 * padded : columns_end],
        starts=np.empty(cells + 2, np.uint32),
        runs=np.empty((FEW_POINTS + 1, 2), np.uint32),
        floats=floats[columns_end : columns_end + _FLOATS],
        spans=integers[columns_end + _FLOATS :],
    )


@helper
def find_places(
    points: Array,
    asked: Array,
    count: int,
    view: View,
    cells: Cells,
    cell_count: int,
    starts: Array,
    places: Array,
) -> None:
    """A counting sort of the points `asked[:count]` by cell.

    It leaves each one's place in the grid in `places`, and each cell's first place in `starts`.
    """
    across, up, columns = cells
    for k in range(cell_count + 2):
        starts[k] = 0
    for i in range(count):
        point = row(points, asked[i])
        column = np.int32(in_cells(dot(point, view[0]), across))
        strip = np.int32(in_cells(dot(point, view[1]), up))
        places[i] = strip * columns + column + 1
    # Loops that only work out places are kept apart from those that write to them. Joined, each
    # iteration would wait for the previous one's arithmetic.
    for i in range(count):
        starts[np.uint32(places[i] + 1)] += 1
    total = 0
    for k in range(cell_count + 2):
        total += starts[k]
        starts[k] = total
    for i in range(count):
        place = starts[places[i]]
        starts[places[i]] = place + 1
        places[i] = place
