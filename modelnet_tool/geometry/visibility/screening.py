"""Which surface points can be seen from outside.

A point counts as seen only once a line of sight from it is found *open*: it crosses no triangle.
The views along the mesh's own axes find most such points. Nearly all the rest are hidden, and to
try each of them in every other view would take most of the time. So each further view is cut into
tiles, and first only two points of each tile are tried: its *scouts*. The tile's other points are
tried only if they are near a scout that is open.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.geometry.vectors import dot, greatest, least
from modelnet_tool.geometry.visibility.occluders import Occluders
from modelnet_tool.geometry.visibility.sightlines import Sightlines, look
from modelnet_tool.geometry.visibility.views import GRAZING, VIEWS, View, axes_of, in_cells, ruler
from modelnet_tool.geometry.visibility.votes import count_votes
from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.kernels.lanes import float32_bits
from modelnet_tool.model.arrays import Array

# The first three of VIEWS look along the mesh's own axes.
_OWN_VIEWS = 3
# Scouts come at random from about this many layers at each end of a tile: from all of an ordinary
# mesh, and from only the outside of a bush or a stack of plates, where the open points are.
_SCOUTED_LAYERS = 4
# A point is near a scout in its tile if their depths differ by less than this many tile widths.
_NEAR = np.float32(1.5)
# Keeps depths positive, so that their bits, read as integers, sort as the depths do.
_DEPTH_SHIFT = np.float32(8)
_NO_SCOUT = 0
_GREATEST_KEY = 2**63 - 1


class _Tiles(NamedTuple):
    """A view cut into `side` by `side` tiles, with one more for the points that it skips.

    columns: (6, n) float32 points and normals. A point that has been seen gets a normal of 0.
    tile_ids, depths: (n,), each point's tile and depth. ranks: (n,), its depth with noise added.
    scouts: (tiles, 2) int64 keys of the points with the greatest and least rank. A key has the
    rank's bits in its upper half, and the point's index in its lower.
    open_depths: (tiles, 2) float32, the depth of each scout that is open; infinite for any other.
    """

    side: int
    columns: Array
    tile_ids: Array
    depths: Array
    ranks: Array
    scouts: Array
    open_depths: Array


def find_visible(occluders: Occluders, lines: Sightlines) -> Array:
    """(n,) bool: which of the lines' points are seen."""
    seen = count_votes(occluders, lines, _OWN_VIEWS, until_seen=True).seen
    rest = np.flatnonzero(~seen)
    if not len(rest):
        return seen
    points = lines.points.take(rest, axis=0)
    normals = lines.normals.take(rest, axis=0)
    tiles = _empty_tiles(points, normals, occluders.layers)
    found = np.zeros(len(rest), np.bool_)
    rest_lines = lines._replace(points=points, normals=normals)
    _scout(occluders, VIEWS[_OWN_VIEWS:], rest_lines, tiles, found)
    seen[rest] = found
    return seen


def _empty_tiles(points: Array, normals: Array, layers: float) -> _Tiles:
    # Tiles are as wide as the points would lie apart if they filled the box, and wider in a deep
    # mesh, where few are open. A loop gives the cube root the same on every system.
    count = len(points)
    side = 2
    while side**3 < count * min(1, 2 / math.sqrt(layers + 1e-9)):
        side += 1
    columns = np.empty((6, count), np.float32)
    columns[:3] = points.T
    columns[3:] = normals.T
    tile_count = side * side + 1
    return _Tiles(
        side=side,
        columns=columns,
        tile_ids=np.empty(count, np.uint32),
        depths=np.empty(count, np.float32),
        ranks=np.empty(count, np.float32),
        scouts=np.empty((tile_count, 2), np.int64),
        open_depths=np.empty((tile_count, 2), np.float32),
    )


@kernel
def _scout(
    occluders: Occluders, views: Array, lines: Sightlines, tiles: _Tiles, seen: Array
) -> None:
    """Mark in `seen` the scouts, and the points near them, that are open in any of these views."""
    for index in range(len(views)):
        view = axes_of(views, index)
        near = _NEAR * _place_in_tiles(occluders, view, index, tiles)
        count = _ask_scouts(tiles, lines.asked)
        # The scouts, and then their neighbours. As a loop, this has `look` compiled in only once.
        for are_scouts in (True, False):
            count = look(occluders, view, lines, count, False)
            for i in range(count):
                seen[lines.asked[i]] = True
                for k in range(3, 6):
                    tiles.columns[k, lines.asked[i]] = 0
            if are_scouts and count:
                count = _ask_neighbors(tiles, near, seen, lines.asked)


@helper
def _place_in_tiles(occluders: Occluders, view: View, index: int, tiles: _Tiles) -> Any:
    """Fill in `tile_ids`, `depths` and `ranks`, and give the longer side of a tile."""
    columns, side = tiles.columns, tiles.side
    across, up = ruler(occluders.reach, view[0], side), ruler(occluders.reach, view[1], side)
    depth = 2 * ruler(occluders.reach, view[2], 1)[0]
    spread = np.float32(depth * _SCOUTED_LAYERS / greatest(occluders.layers, 1.0) * 2.0**-16)
    for i in range(len(tiles.depths)):
        xyz = columns[0, i], columns[1, i], columns[2, i]
        strip = np.int32(in_cells(dot(xyz, view[1]), up))
        tile = strip * side + np.int32(in_cells(dot(xyz, view[0]), across))
        cosine = dot((columns[3, i], columns[4, i], columns[5, i]), view[2])
        tiles.tile_ids[i] = tile if abs(cosine) > GRAZING else side * side
        w = dot(xyz, view[2]) + _DEPTH_SHIFT
        # A large odd stride, another for each view, is noise enough.
        noise = np.uint16(i * (40503 + 25034 * index))
        tiles.depths[i] = w
        tiles.ranks[i] = w + np.float32(noise) * spread
    return np.float32(1) / least(across[1], up[1])


@helper
def _ask_scouts(tiles: _Tiles, asked: Array) -> int:
    """Choose each tile's scouts, list them in `asked`, and count them."""
    scouts = tiles.scouts
    for tile in range(len(scouts)):
        scouts[tile, 0], scouts[tile, 1] = _NO_SCOUT, _GREATEST_KEY
    for i in range(len(tiles.ranks)):
        key = float32_bits(tiles.ranks[i]) << 32 | i
        tile = tiles.tile_ids[i]
        scouts[tile, 0] = greatest(scouts[tile, 0], key)
        scouts[tile, 1] = least(scouts[tile, 1], key)
    count = 0
    for tile in range(len(scouts) - 1):
        front, back = scouts[tile, 0], scouts[tile, 1]
        if front != _NO_SCOUT:
            asked[count], asked[count + 1] = np.uint32(front), np.uint32(back)
            count += 1 + (front != back)
    return count


@helper
def _ask_neighbors(tiles: _Tiles, near: Any, seen: Array, asked: Array) -> int:
    """List in `asked` the unseen points that are near an open scout, and count them."""
    scouts, open_depths = tiles.scouts, tiles.open_depths
    for tile in range(len(scouts)):
        sent = tile < len(scouts) - 1 and scouts[tile, 0] != _NO_SCOUT
        for end in range(2):
            scout = np.uint32(scouts[tile, end])
            if sent and seen[scout]:
                open_depths[tile, end] = tiles.depths[scout]
            else:
                open_depths[tile, end] = math.inf
    count = 0
    for i in range(len(tiles.depths)):
        w, tile = tiles.depths[i], tiles.tile_ids[i]
        if (abs(w - open_depths[tile, 0]) < near) | (abs(w - open_depths[tile, 1]) < near):
            asked[unsigned(count)] = i
            count += not seen[i]
    return count
