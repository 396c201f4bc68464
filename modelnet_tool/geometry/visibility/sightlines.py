"""Lines of sight: what lies ahead of surface points in a view, and behind them."""

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.vectors import dot, row
from modelnet_tool.geometry.visibility.grid import Grid, empty_grid, find_places
from modelnet_tool.geometry.visibility.occluders import Occluders
from modelnet_tool.geometry.visibility.sweep import sweep
from modelnet_tool.geometry.visibility.views import View, ruler
from modelnet_tool.kernels.compiled import helper, signed, unsigned
from modelnet_tool.model.arrays import Array

# The grid has about a cell for each point, and this many more.
_SPARE_CELLS = 512
# A strip's points lie side by side in memory, so narrow columns cost less than narrow strips.
_COLUMNS_PER_STRIP = 8
# A number of hits that no point reaches, so that counting never stops early.
_EVERY_HIT = 2**31 - 1


class Sightlines(NamedTuple):
    """Points to be looked at, with the room that a view of them needs.

    points, normals: (n, 3) float32, in the frame of the occluders.
    asked: (n + 1,) uint32, where the caller lists the points to look at.
    ahead, behind: (n,) int32, where `look` counts the triangles on each side of the point
    `asked[i]`. places: (n,) uint32, that point's index in the grid.
    """

    points: Array
    normals: Array
    asked: Array
    ahead: Array
    behind: Array
    places: Array
    grid: Grid


def sightlines(points: Array, normals: Array) -> Sightlines:
    """Make room to look at (n, 3) float32 points with these normals."""
    count = len(points)
    return Sightlines(
        points=points,
        normals=normals,
        asked=np.empty(count + 1, np.uint32),
        ahead=np.empty(count, np.int32),
        behind=np.empty(count, np.int32),
        places=np.empty(count, np.uint32),
        grid=empty_grid(count, count + _SPARE_CELLS),
    )


@helper
def look(occluders: Occluders, view: View, lines: Sightlines, count: int, every_hit: bool) -> int:
    """Count the triangles ahead of and behind the points `asked[:count]`, in one view.

    Gives how many points stay listed in `asked`. With `every_hit` all stay, with their full counts.
    Without it, a point stays only if one side has no triangle, and a count tells no more than
    whether it is 0.
    """
    points, _, asked, ahead, behind, places, grid = lines
    for i in range(count):
        ahead[i] = behind[i] = 0
    # Passes serve to drop hidden points early. With `every_hit`, one pass takes all clusters.
    passes = len(occluders.pass_ends)
    first_pass = passes - 1 if every_hit else 0
    enough = _EVERY_HIT if every_hit else 1
    first_cluster = 0
    for index in range(first_pass, passes):
        if not count:
            break
        strips = signed(math.sqrt((count + _SPARE_CELLS) // _COLUMNS_PER_STRIP))
        columns = _COLUMNS_PER_STRIP * strips
        across = ruler(occluders.reach, view[0], columns)
        up = ruler(occluders.reach, view[1], strips)
        cells = across, up, columns
        find_places(points, asked, count, view, cells, strips * columns, grid.starts, places)
        for i in range(count):
            place = places[i]
            point = row(points, asked[i])
            grid.u[place] = dot(point, view[0])
            grid.v[place] = dot(point, view[1])
            grid.w[place] = dot(point, view[2])
            grid.ahead[place], grid.behind[place] = ahead[i], behind[i]

        end_cluster = occluders.pass_ends[index]
        sweep(occluders, first_cluster, end_cluster, view, cells, grid, enough)
        first_cluster = end_cluster

        # Filter without a branch: every point is written, and `left` moves on only if it stays.
        left = 0
        for i in range(count):
            hits_ahead, hits_behind = grid.ahead[places[i]], grid.behind[places[i]]
            to = unsigned(left)
            asked[to] = asked[i]
            ahead[to], behind[to] = hits_ahead, hits_behind
            left += every_hit | (hits_ahead == 0) | (hits_behind == 0)
        count = left
    return count
