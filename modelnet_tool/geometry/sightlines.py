"""Lines of sight: what lies ahead of surface points in a view, and behind them."""

import math
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.geometry.occluders import Occluders
from modelnet_tool.geometry.sweep import Grid, empty_grid, sweep
from modelnet_tool.geometry.views import along, in_cells, row, ruler
from modelnet_tool.kernels.compiled import helper, signed, unsigned
from modelnet_tool.model.arrays import Array

# The grid has about a cell for each point, and this many more.
_SPARE_CELLS = 512
# A strip's points lie side by side in memory, so narrow columns cost less than narrow strips.
_COLUMNS_PER_STRIP = 8
_EVERY_HIT = 2**31 - 1


class Sightlines(NamedTuple):
    """Points to be looked at, with the room that a view of them needs.

    points, normals: (n, 3) float32, in the frame of the occluders.
    asked: (n + 1,) uint32, where the caller lists the points to look at.
    ahead, behind: (n,) int32, where `look` counts the triangles on each side of those, in the same
    order. places: (n,) uint32, where each of them is in the grid.
    """

    points: Array
    normals: Array
    asked: Array
    ahead: Array
    behind: Array
    places: Array
    grid: Grid


def sightlines(points: Array, normals: Array) -> Sightlines:
    count = len(points)
    asked, places = np.empty((2, count + 1), np.uint32)
    ahead, behind = np.empty((2, count), np.int32)
    grid = empty_grid(count, count + _SPARE_CELLS)
    return Sightlines(points, normals, asked, ahead, behind, places, grid)


@helper
def look(occluders: Occluders, view: Any, lines: Sightlines, count: int, every_hit: bool) -> int:
    """Look at the points `asked[:count]`, and say how many of them are still listed there.

    With `every_hit` all are, with their full counts. Without it, only those that are open on
    some side are, and a count tells no more than whether it is 0.
    """
    asked, grid = lines.asked, lines.grid
    for i in range(count):
        lines.ahead[i] = lines.behind[i] = 0
    first, passes = 0, len(occluders.pass_ends)
    for index in range(passes - 1 if every_hit else 0, passes):
        if not count:
            break
        strips = signed(math.sqrt((count + _SPARE_CELLS) // _COLUMNS_PER_STRIP))
        columns = _COLUMNS_PER_STRIP * strips
        across = ruler(occluders.reach, view[0], columns)
        layout = across, ruler(occluders.reach, view[1], strips), columns
        _sort_into_grid(lines, count, view, layout, strips * columns)
        last = occluders.pass_ends[index]
        sweep(occluders, first, last, view, layout, grid, _EVERY_HIT if every_hit else 1)
        first, left = last, 0
        for i in range(count):
            at, to = lines.places[i], unsigned(left)
            ahead, behind = grid.ahead[at], grid.behind[at]
            asked[to], lines.ahead[to], lines.behind[to] = asked[i], ahead, behind
            left += every_hit | (ahead == 0) | (behind == 0)
        count = left
    return count


@helper
def _sort_into_grid(lines: Sightlines, count: int, view: Any, layout: Any, size: int) -> None:
    """A counting sort, which leaves the first point of each of the `size` cells in `starts`."""
    grid, places, starts = lines.grid, lines.places, lines.grid.starts
    for k in range(size + 2):
        starts[k] = 0
    for i in range(count):
        xyz = row(lines.points, lines.asked[i])
        column = np.int32(in_cells(along(xyz, view[0]), layout[0]))
        cell = np.int32(in_cells(along(xyz, view[1]), layout[1])) * layout[2] + column
        places[i] = cell + 1
    # Loops that only work out places are kept apart from those that write to them. Joined, each
    # turn would wait for the last one's arithmetic.
    for i in range(count):
        starts[np.uint32(places[i] + 1)] += 1
    total = 0
    for k in range(size + 2):
        total += starts[k]
        starts[k] = total
    for i in range(count):
        at = starts[places[i]]
        starts[places[i]], places[i] = at + 1, at
    for i in range(count):
        at, xyz = places[i], row(lines.points, lines.asked[i])
        u, v, w = along(xyz, view[0]), along(xyz, view[1]), along(xyz, view[2])
        grid.u[at], grid.v[at], grid.w[at] = u, v, w
        grid.ahead[at], grid.behind[at] = lines.ahead[i], lines.behind[i]
