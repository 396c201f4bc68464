"""What can be seen from outside: outward normals, and the visible surface.

The mesh is looked at along a fixed series of directions. For each, the points still in question
are binned on a grid across the view, and one sweep over the triangles counts the surfaces that
cover each point from either end. Nothing is assumed of the mesh's topology or winding.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.geometry.compiled import helper, kernel
from modelnet_tool.geometry.frame import frame, to_float32
from modelnet_tool.geometry.lanes import load16, maximum, minimum, plus_one_where, store
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.shapes import Array

# A face whose plane passes this near a point, in a mesh that reaches 0.5 to 1, doesn't cover it:
# it is the point's own face, or a coplanar one that differs by the rounding in the file.
_COPLANAR = np.float32(2e-5)
# A view that meets a face at a smaller cosine than this says nothing about it.
_GRAZING = 0.05
# A normal is settled when one side leads by this much. A view's vote weighs its cosine.
_SETTLED = 1.2
# The winding is believed for hidden points if this share of the seen ones agree about it.
_CONSISTENT = 0.98
_NORMAL_VIEWS = 16
_SURFACE_VIEWS = 48


def _views(count: int) -> Array:
    """(count, 3, 3) rotations whose last rows spread over a hemisphere, in every prefix too."""
    views = []
    for index in range(count):
        # A two-dimensional golden-ratio sequence. Its offsets keep it off the axes.
        height = (0.83 + index * 0.5698402909980532) % 1
        turn = 2 * math.pi * (0.11 + index * 0.7548776662466927)
        ring, c, s = math.sqrt(1 - height * height), math.cos(turn), math.sin(turn)
        views.append([(-s, c, 0), (-height * c, -height * s, ring), (ring * c, ring * s, height)])
    # Rounding hides any difference between maths libraries.
    return np.round(views, 6).astype(np.float32)


_VIEWS = _views(_SURFACE_VIEWS)


class _Votes(NamedTuple):
    """For each point; a positive vote is for the side that its normal points to."""

    lead: Array  # the weight of open views from that side, less that from the other
    seen: Array  # whether any view was open
    parity: Array  # views with an even number of surfaces on that side only, less the reverse


class Scene:
    """The triangles of a surface, as things that block the view."""

    def __init__(self, surface: Surface) -> None:
        self._frame = frame(surface.used_vertices())
        solid = np.flatnonzero(surface.areas)
        # Only a vertex that no triangle here uses can lie outside the frame.
        self._vertices = to_float32(surface.vertices, *self._frame).clip(-1, 1)
        self._triangles = surface.triangles.take(solid, axis=0)
        self._normals = surface.normals(solid)

    def visible(self, points: Array, normals: Array) -> Array:
        """(n,) bool: which of (n, 3) float64 surface points can be seen from outside."""
        return self._survey(points, normals, _SURFACE_VIEWS, until_seen=True).seen

    def outward(self, points: Array, normals: Array) -> Array:
        """(n, 3) float32 normals, each turned to the side from which its point can be seen."""
        votes = self._survey(points, normals, _NORMAL_VIEWS, until_seen=False)
        kept, turned = np.count_nonzero(votes.lead > 0), np.count_nonzero(votes.lead < 0)
        if max(kept, turned) >= _CONSISTENT * (kept + turned):
            hidden: Any = turned > kept
        else:
            # Outside a closed solid, a line of sight crosses its surface an even number of times.
            hidden = votes.parity < 0
        flip = np.where(votes.seen, votes.lead < 0, hidden)
        return np.where(flip[:, None], 0 - normals, normals)

    def _survey(self, points: Array, normals: Array, views: int, until_seen: bool) -> _Votes:
        count = len(points)
        votes = _Votes(np.zeros(count), np.zeros(count, np.bool_), np.zeros(count, np.int32))
        probes = to_float32(points, *self._frame)
        active = np.arange(count, dtype=np.uint32)
        side = _grid_side(count)
        table, starts = np.empty((2, (side + 1) ** 2 + 1), np.uint32)
        cells, owners = np.empty((2, count), np.uint32)
        binned = np.zeros(5 * (count + 16), np.float32)
        covers = np.empty(2 * (count + 16), np.int32)
        flat = np.empty((len(self._vertices), 2), np.float32)
        corner_cells = np.empty((len(self._vertices), 2), np.uint16)
        near = np.empty((_CHUNK + 1, 5), np.uint32)
        for view in _VIEWS[:views]:
            side = _grid_side(count)
            _bin(probes, active, count, view, side, cells, table, starts, owners, binned, covers)
            _project(self._vertices, view, side, flat, corner_cells)
            _sweep(
                *(self._vertices, self._triangles, self._normals, flat, corner_cells, view),
                *(side, table, starts, near, binned, covers),
            )
            count = _vote(normals, view, owners, count, covers, until_seen, *votes, active)
            if not count:
                break
        return votes


# Points are sorted by strips of 8 rows of the grid, and by column within a strip.
_STRIP_BITS = 3
_CHUNK = 1024
# No point of the box from -1 to 1 is this far from its centre.
_REACH = 1.75


def _grid_side(count: int) -> int:
    return min(64 + 8 * (math.isqrt(count) // 4), 1024)


@helper
def _along(points: Array, i: int, view: Array, axis: int) -> Any:
    return (
        points[i, 0] * view[axis, 0] + points[i, 1] * view[axis, 1] + points[i, 2] * view[axis, 2]
    )


@helper
def _cell(position: Any, side: int) -> Any:
    return np.int32((position + np.float32(_REACH)) * np.float32(side / (2 * _REACH)))


@kernel
def _project(vertices: Array, view: Array, side: int, flat: Array, cells: Array) -> None:
    for i in range(len(vertices)):
        u, v = _along(vertices, i, view, 0), _along(vertices, i, view, 1)
        flat[i, 0], flat[i, 1] = u, v
        cells[i, 0], cells[i, 1] = _cell(u, side), _cell(v, side)


@kernel
def _bin(
    probes: Array,
    active: Array,
    count: int,
    view: Array,
    side: int,
    cells: Array,
    table: Array,
    starts: Array,
    owners: Array,
    binned: Array,
    covers: Array,
) -> None:
    """Sort the active points into `binned`: runs of u, v, x, y and z.

    table[row, column] becomes the number of points before that row and column, and
    starts[strip, column] the place of the first point there.
    """
    pitch, run = side + 1, len(binned) // 5
    bins = (side >> _STRIP_BITS) * side
    for k in range(pitch * pitch):
        table[k] = 0
    for k in range(bins + 2):
        starts[k] = 0
    for i in range(count):
        column = _cell(_along(probes, active[i], view, 0), side)
        row = _cell(_along(probes, active[i], view, 1), side)
        table[np.uint32((row + 1) * pitch + column + 1)] += 1
        cells[i] = (row >> _STRIP_BITS) * side + column + 1
        starts[np.uint32(cells[i] + 1)] += 1
    for row in range(side):
        total = 0
        for column in range(pitch):
            at = row * pitch + column
            total += table[np.uint32(at + pitch)]
            table[np.uint32(at + pitch)] = table[np.uint32(at)] + total
    total = 0
    for k in range(bins + 2):
        total += starts[k]
        starts[k] = total
    for i in range(count):
        point, at = active[i], starts[cells[i]]
        starts[cells[i]] = at + 1
        owners[at] = point
        binned[at] = _along(probes, point, view, 0)
        binned[np.uint64(run + at)] = _along(probes, point, view, 1)
        for k in range(3):
            binned[np.uint64((2 + k) * run + at)] = probes[point, k]
        covers[at] = covers[np.uint64(run + at)] = 0


@helper
def _span(cells: Array, a: int, b: int, c: int, axis: int) -> tuple[int, int]:
    """The first cell that a triangle touches along an axis, and the one after its last."""
    p, q, r = cells[a, axis], cells[b, axis], cells[c, axis]
    low, high = p if p < q else q, p if p > q else q
    return np.int64(low if low < r else r), np.int64(high if high > r else r) + 1  # type: ignore[return-value]


@kernel
def _sweep(
    vertices: Array,
    triangles: Array,
    normals: Array,
    flat: Array,
    cells: Array,
    view: Array,
    side: int,
    table: Array,
    starts: Array,
    near: Array,
    binned: Array,
    covers: Array,
) -> None:
    """Count in `covers` the triangles ahead of each binned point, and then those behind it."""
    pitch, run = side + 1, len(binned) // 5
    for chunk in range(0, len(triangles), _CHUNK):
        # Most triangles have no point in their box. They are dropped without a branch.
        kept = 0
        end = chunk + _CHUNK if chunk + _CHUNK < len(triangles) else len(triangles)
        for t in range(np.uint32(chunk), np.uint32(end)):
            a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            left, right = _span(cells, a, b, c, 0)
            low, high = _span(cells, a, b, c, 1)
            upper = table[np.uint32(high * pitch + right)] - table[np.uint32(high * pitch + left)]
            lower = table[np.uint32(low * pitch + right)] - table[np.uint32(low * pitch + left)]
            k = np.uint32(kept)
            near[k, 0], near[k, 1], near[k, 2], near[k, 3], near[k, 4] = t, left, right, low, high
            kept += upper != lower

        for n in range(kept):
            face = near[n, 0]
            a, b, c = triangles[face, 0], triangles[face, 1], triangles[face, 2]
            sign = np.float32(1 if _along(normals, face, view, 2) > 0 else -1)
            nx, ny, nz = normals[face, 0] * sign, normals[face, 1] * sign, normals[face, 2] * sign
            level = nx * vertices[a, 0] + ny * vertices[a, 1] + nz * vertices[a, 2]
            for strip in range(near[n, 3] >> _STRIP_BITS, (near[n, 4] + 7) >> _STRIP_BITS):
                at = np.int64(starts[np.uint32(strip * side + near[n, 1])])
                stop = np.int64(starts[np.uint32(strip * side + near[n, 2])])
                while at < stop:
                    u, v = load16(binned, at), load16(binned, run + at)
                    au, av = u - flat[a, 0], v - flat[a, 1]
                    bu, bv = u - flat[b, 0], v - flat[b, 1]
                    cu, cv = u - flat[c, 0], v - flat[c, 1]
                    # Two triangles get exactly opposite values for the edge that they share, so
                    # no point slips between them.
                    ab, bc, ca = au * bv - av * bu, bu * cv - bv * cu, cu * av - cv * au
                    inside = (maximum(maximum(ab, bc), ca) > 0) ^ (minimum(minimum(ab, bc), ca) < 0)
                    inside &= np.uint64((1 << (stop - at if stop - at < 16 else 16)) - 1)
                    height = load16(binned, 2 * run + at) * nx + load16(binned, 3 * run + at) * ny
                    height = height + load16(binned, 4 * run + at) * nz - level
                    ahead, behind = inside & (height < -_COPLANAR), inside & (height > _COPLANAR)
                    store(covers, at, plus_one_where(load16(covers, at), ahead))
                    store(covers, run + at, plus_one_where(load16(covers, run + at), behind))
                    at += 16


@kernel
def _vote(
    normals: Array,
    view: Array,
    owners: Array,
    count: int,
    covers: Array,
    until_seen: bool,
    lead: Array,
    seen: Array,
    parity: Array,
    active: Array,
) -> int:
    """Add a view's votes, put the points still in question in `active`, and count them."""
    left = 0
    for i in range(count):
        point = owners[i]
        ahead, behind = covers[i], covers[np.uint64(len(covers) // 2 + i)]
        cosine = _along(normals, point, view, 2)
        side = np.int64(cosine > _GRAZING) - np.int64(cosine < -_GRAZING)
        lead[point] += cosine * (side * side * (np.int64(ahead == 0) - np.int64(behind == 0)))
        seen[point] |= (side != 0) & ((ahead == 0) | (behind == 0))
        parity[point] += side * ((behind & 1) - (ahead & 1))
        active[np.uint32(left)] = point
        left += not seen[point] if until_seen else abs(lead[point]) < _SETTLED
    return left
