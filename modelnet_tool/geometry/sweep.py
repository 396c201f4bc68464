"""Count the triangles ahead of points and behind them, in one view.

The points are sorted into a grid across the view, so each cluster of triangles finds those in its
box. If they are few, each is tested against all 16 triangles at once. If they are many, each
triangle is tested against those in its own box, 16 at once.
"""

from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.geometry.occluders import (
    CENTER,
    CLUSTER,
    GROUP,
    HALF,
    NORMAL,
    A,
    B,
    C,
    Occluders,
    X,
    Y,
    Z,
    vectors,
)
from modelnet_tool.geometry.views import along, extent, in_cells
from modelnet_tool.kernels.compiled import helper, signed, unsigned
from modelnet_tool.kernels.lanes import (
    aligned_zeros,
    as_int32,
    count_bits,
    largest,
    load16,
    lowest_bit,
    maximum,
    minimum,
    smallest,
    spread16,
    store,
    where,
    without_lowest,
)
from modelnet_tool.model.arrays import Array

# A face whose plane passes this near a point, in a mesh that reaches 0.5 to 1, doesn't hide it:
# it is the point's own face, or a coplanar one that differs by the rounding in the file.
_COPLANAR = 2e-5
# Triangles overlap by this share of their size, so that no line slips between two of them.
_OVERLAP = 1e-5
# With more points than this in its box, a cluster is tested triangle by triangle.
_FEW = 48
_TOO_MANY = -1
# A line that runs along a box's side is taken to meet it at this angle.
_LEAST_SLOPE = np.float32(1e-6)

# Rows of 16 in `floats`. For a group's clusters, the w at which the line u = v = 0 enters and
# leaves their range of x, then of y and of z.
_ENTRY, _EXIT = 0, 48
# For a cluster's triangles: a corner, the edges from it divided by their cross product, and the
# normal that points ahead.
_AU, _AV, _AW, _BU, _BV, _CU, _CV, _NU, _NV, _NW, _FLOATS = range(96, 272, 16)
# Rows of 16 in `spans`: the first and last column and strip, of those clusters and triangles.
_LEFT, _RIGHT, _BOTTOM, _TOP = range(0, 64, 16)
_OF_CLUSTER, _OF_TRIANGLE, _SPANS = 0, 64, 128


class Grid(NamedTuple):
    """Points in the order of their cells, strip by strip, and the room that a sweep needs.

    u, v, w: (n,) float32 coordinates in the view. ahead, behind: (n,) int32 counts of triangles.
    starts: uint32, each cell's first point.
    runs: (_FEW + 1, 2) uint32, the first of 16 points and a bit for each that is to be tested.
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
    padded = (points + 31) & -16
    room = aligned_zeros(5 * padded + _FLOATS + _SPANS)
    floats, integers = room[: 3 * padded + _FLOATS], room[3 * padded + _FLOATS :].view(np.int32)
    u, v, w = floats[_FLOATS:].reshape(3, -1)
    ahead, behind = integers[_SPANS:].reshape(2, -1)
    starts, runs = np.empty(cells + 2, np.uint32), np.empty((_FEW + 1, 2), np.uint32)
    return Grid(u, v, w, ahead, behind, starts, runs, floats[:_FLOATS], integers[:_SPANS])


@helper
def sweep(
    occluders: Occluders, first: int, last: int, view: Any, layout: Any, grid: Grid, enough: int
) -> None:
    """Add the clusters `first` to `last` to the grid's counts, which may stop at `enough`.

    layout: the rulers of the grid's columns and strips, and its number of columns.
    """
    slopes = _slope(view, 0), _slope(view, 1), _slope(view, 2)
    for group in range(first >> 4, (last + 15) >> 4):
        box = _project_boxes(occluders.groups, group * GROUP, view, slopes, layout, grid)
        occupied = _with_points(grid, box, layout[2])
        while occupied:
            cluster, occupied = 16 * group + lowest_bit(occupied), without_lowest(occupied)
            if not first <= cluster < last:
                continue
            runs = _find_points(grid, cluster & 15, slopes, layout[2], enough)
            if not runs:
                continue
            facing = _project_triangles(occluders.clusters, cluster * CLUSTER, view, layout, grid)
            if runs == _TOO_MANY:
                _test_by_triangle(grid, facing, layout[2])
            else:
                _test_by_point(grid, runs)


@helper
def _store_spans(spans: Array, at: int, box: Any, layout: Any) -> None:
    store(spans, at + _LEFT, as_int32(in_cells(box[0], layout[0])))
    store(spans, at + _RIGHT, as_int32(in_cells(box[1], layout[0])))
    store(spans, at + _BOTTOM, as_int32(in_cells(box[2], layout[1])))
    store(spans, at + _TOP, as_int32(in_cells(box[3], layout[1])))


@helper
def _in_view(array: Array, at: int, view: Any) -> tuple[Any, Any, Any]:
    xyz = vectors(array, at)
    return along(xyz, view[0]), along(xyz, view[1]), along(xyz, view[2])


@helper
def _slope(view: Any, axis: int) -> tuple[Any, Any, Any]:
    """How the w at which a line meets a plane across an axis grows with u, v and its place."""
    w = view[2][axis]
    scale = np.float32(1) / (w if abs(w) > _LEAST_SLOPE else _LEAST_SLOPE)
    return -view[0][axis] * scale, -view[1][axis] * scale, scale


@helper
def _project_boxes(groups: Array, at: int, view: Any, slopes: Any, layout: Any, grid: Grid) -> Any:
    center, half = vectors(groups, at + CENTER), vectors(groups, at + HALF)
    u, v = along(center, view[0]), along(center, view[1])
    du, dv = extent(half, view[0]), extent(half, view[1])
    box = u - du, u + du, v - dv, v + dv
    _store_spans(grid.spans, _OF_CLUSTER, box, layout)
    for axis in range(3):
        w, dw = center[axis] * slopes[axis][2], half[axis] * abs(slopes[axis][2])
        store(grid.floats, _ENTRY + 16 * axis, w - dw)
        store(grid.floats, _EXIT + 16 * axis, w + dw)
    return box


@helper
def _project_triangles(clusters: Array, at: int, view: Any, layout: Any, grid: Grid) -> Any:
    """Put a cluster's triangles in the grid's rows, and give a bit for each that isn't edge-on."""
    au, av, aw = _in_view(clusters, at + A, view)
    bu, bv, _ = _in_view(clusters, at + B, view)
    cu, cv, _ = _in_view(clusters, at + C, view)
    nu, nv, nw = _in_view(clusters, at + NORMAL, view)
    left, right = minimum(minimum(au, bu), cu), maximum(maximum(au, bu), cu)
    bottom, top = minimum(minimum(av, bv), cv), maximum(maximum(av, bv), cv)
    _store_spans(grid.spans, _OF_TRIANGLE, (left, right, bottom, top), layout)

    bu, bv, cu, cv = bu - au, bv - av, cu - au, cv - av
    cross = bu * cv - bv * cu
    facing = (cross * cross > 0) & (nw * nw > 1e-12)
    one = spread16(np.float32(1))
    # With a normal of 0, a triangle is neither ahead of a point nor behind it.
    scale, sign = one / cross, where(~facing, 0, where(nw < 0, -1, one))
    bu, bv, cu, cv = bu * scale, bv * scale, cu * scale, cv * scale
    rows = au, av, aw, bu, bv, cu, cv, nu * sign, nv * sign, nw * sign
    for k in range(len(rows)):
        store(grid.floats, _AU + 16 * k, rows[k])
    return facing


@helper
def _with_points(grid: Grid, box: Any, columns: int) -> Any:
    """A bit for each cluster of a group whose box may have a point in it."""
    spans, occupied, tried = grid.spans, unsigned(0), 0
    left, right = smallest(load16(spans, _LEFT)), largest(load16(spans, _RIGHT)) + 1
    for strip in range(smallest(load16(spans, _BOTTOM)), largest(load16(spans, _TOP)) + 1):
        first = grid.starts[unsigned(strip * columns + left)]
        end = grid.starts[unsigned(strip * columns + right)]
        tried += signed(end) - signed(first)
        if tried > _FEW:
            return unsigned(0xFFFF)
        for i in range(first, end):
            u, v = grid.u[i], grid.v[i]
            occupied |= (box[0] < u) & (box[1] > u) & (box[2] < v) & (box[3] > v)
    return occupied


@helper
def _in_strip(grid: Grid, at: int, strip: int, columns: int) -> tuple[int, int]:
    """The first point of a strip in the columns of the span `at`, and the first beyond them."""
    left, right = grid.spans[unsigned(at + _LEFT)], grid.spans[unsigned(at + _RIGHT)]
    first = grid.starts[unsigned(strip * columns + left)]
    return signed(first), signed(grid.starts[unsigned(strip * columns + right + 1)])


@helper
def _through_box(grid: Grid, at: int, lane: int, slopes: Any) -> tuple[Any, Any]:
    """The w at which the lines through 16 points enter a cluster's box, and leave it."""
    u, v, rows = load16(grid.u, at), load16(grid.v, at), grid.floats
    x, y = u * slopes[0][0] + v * slopes[0][1], u * slopes[1][0] + v * slopes[1][1]
    z = u * slopes[2][0] + v * slopes[2][1]
    low, high = _ENTRY + lane, _EXIT + lane
    entry = maximum(maximum(x + rows[low + X], y + rows[low + Y]), z + rows[low + Z])
    return entry, minimum(minimum(x + rows[high + X], y + rows[high + Y]), z + rows[high + Z])


@helper
def _find_points(grid: Grid, lane: int, slopes: Any, columns: int, enough: int) -> int:
    """List in `runs` the points that a cluster may matter to, and count the runs, or _TOO_MANY."""
    span, found, runs = _OF_CLUSTER + lane, 0, 0
    for strip in range(grid.spans[span + _BOTTOM], grid.spans[span + _TOP] + 1):
        at, end = _in_strip(grid, span, strip, columns)
        while at < end:
            entry, leave = _through_box(grid, at, lane, slopes)
            # A side that has enough hits needs no more.
            w = load16(grid.w, at)
            entry = where(load16(grid.behind, at) < enough, entry, maximum(entry, w))
            leave = where(load16(grid.ahead, at) < enough, leave, minimum(leave, w))
            wanted = (entry < leave) & unsigned((1 << min(end - at, 16)) - 1)
            found += count_bits(wanted)
            if found > _FEW:
                return _TOO_MANY
            grid.runs[unsigned(runs), 0], grid.runs[unsigned(runs), 1] = at, wanted
            runs += wanted != 0
            at += 16
    return runs


def _crossing_test(load: Any) -> Any:
    @helper
    def crossings(rows: Array, at: int, u: Any, v: Any, w: Any) -> tuple[Any, Any]:
        """A bit for each lane whose triangle is ahead of its point, and the same for behind."""
        du, dv = load(rows, at + _AU) - u, load(rows, at + _AV) - v
        b = dv * load(rows, at + _CU) - du * load(rows, at + _CV)
        c = du * load(rows, at + _BV) - dv * load(rows, at + _BU)
        # The least barycentric weight, and the plane's distance.
        inside = minimum(minimum(b, c), spread16(np.float32(1)) - b - c)
        distance = du * load(rows, at + _NU) + dv * load(rows, at + _NV)
        distance = distance + (load(rows, at + _AW) - w) * load(rows, at + _NW)
        # One comparison serves both tests, since gathering its bits is the slow part.
        clear = spread16(np.float32(-_COPLANAR - _OVERLAP))
        ahead, behind = minimum(inside, clear + distance), minimum(inside, clear - distance)
        return ahead > -_OVERLAP, behind > -_OVERLAP

    return crossings


@helper
def _repeated(array: Array, at: int) -> Any:
    return spread16(array[unsigned(at)])


_cross_cluster = _crossing_test(load16)
_cross_triangle = _crossing_test(_repeated)


@helper
def _test_by_point(grid: Grid, runs: int) -> None:
    for run in range(runs):
        wanted = unsigned(grid.runs[run, 1])
        while wanted:
            i = unsigned(grid.runs[run, 0] + lowest_bit(wanted))
            wanted = without_lowest(wanted)
            ahead, behind = _cross_cluster(grid.floats, 0, grid.u[i], grid.v[i], grid.w[i])
            grid.ahead[i] += count_bits(ahead)
            grid.behind[i] += count_bits(behind)


@helper
def _test_by_triangle(grid: Grid, triangles: Any, columns: int) -> None:
    zero = spread16(np.int32(0))
    while triangles:
        lane = lowest_bit(triangles)
        triangles = without_lowest(triangles)
        span, at = _OF_TRIANGLE + lane, 0
        for strip in range(grid.spans[span + _BOTTOM], grid.spans[span + _TOP] + 1):
            first, end = _in_strip(grid, span, strip, columns)
            # Testing a point outside the box does no harm, but testing one twice would.
            at = max(at, first & -16)
            while (at < end) & (first < end):
                u, v, w = load16(grid.u, at), load16(grid.v, at), load16(grid.w, at)
                ahead, behind = _cross_triangle(grid.floats, lane, u, v, w)
                store(grid.ahead, at, load16(grid.ahead, at) + where(ahead, 1, zero))
                store(grid.behind, at, load16(grid.behind, at) + where(behind, 1, zero))
                at += 16
