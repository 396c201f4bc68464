"""Count the triangles ahead of points and behind them, in one view.

In a view, u runs across, v up and w ahead. Triangles come in clusters of 16, and clusters in groups
of 16 (see `occluders`). *Lanes* are 16 numbers that are worked on at once (see `kernels.lanes`).

The points are sorted into a grid across the view, so each cluster can find the points in its box.
If they are few, each point is tested against all 16 triangles at once. If they are many, each
triangle is tested against the points in its own box, 16 at once.
"""

from typing import Any

import numpy as np

from modelnet_tool.geometry.vectors import Vector, dot, greatest, least
from modelnet_tool.geometry.visibility.grid import FEW_POINTS, Cells, Grid
from modelnet_tool.geometry.visibility.occluders import (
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
from modelnet_tool.geometry.visibility.views import View, extent, in_cells
from modelnet_tool.kernels.compiled import helper, signed, unsigned
from modelnet_tool.kernels.lanes import (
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

# A face whose plane passes this near a point, in a mesh scaled to about 1, doesn't hide the point:
# it is the point's own face, or a coplanar one that differs by the rounding in the file.
_COPLANAR = 2e-5
# Triangles overlap by this share of their size, so that no line slips between two of them.
_OVERLAP = 1e-5
_TOO_MANY = -1
# A line that runs along a box's side is taken to meet it at this angle.
_LEAST_SLOPE = np.float32(1e-6)

# Rows of 16 in the grid's `floats`. For a group's clusters, the w at which the line u = v = 0
# enters and leaves their range of x, then of y and of z.
_ENTRY, _EXIT = 0, 48
# For a cluster's triangles: a corner, the edges from it divided by their cross product, and the
# normal that points ahead.
_AU, _AV, _AW, _BU, _BV, _CU, _CV, _NU, _NV, _NW = range(96, 256, 16)
# Rows of 16 in its `spans`: the first and last column and strip, of those clusters and triangles.
_LEFT, _RIGHT, _BOTTOM, _TOP = range(0, 64, 16)
_OF_CLUSTER, _OF_TRIANGLE = 0, 64


@helper
def sweep(
    occluders: Occluders, first: int, end: int, view: View, cells: Cells, grid: Grid, enough: int
) -> None:
    """Add the hits on the clusters `first` up to `end` to the grid's `ahead` and `behind`.

    Once a count has reached `enough`, further hits may be left out of it.
    """
    columns = cells[2]
    slopes = _slope(view, 0), _slope(view, 1), _slope(view, 2)
    for group in range(first >> 4, (end + 15) >> 4):
        box = _project_boxes(occluders.groups, group * GROUP, view, slopes, cells, grid)
        occupied = _with_points(grid, box, columns)
        while occupied:
            cluster = 16 * group + lowest_bit(occupied)
            occupied = without_lowest(occupied)
            if not first <= cluster < end:
                continue
            runs = _find_points(grid, cluster & 15, slopes, columns, enough)
            if not runs:
                continue
            facing = _project_triangles(occluders.clusters, cluster * CLUSTER, view, cells, grid)
            if runs == _TOO_MANY:
                _test_by_triangle(grid, facing, columns)
            else:
                _test_by_point(grid, runs)


@helper
def _store_spans(spans: Array, at: int, box: Any, cells: Cells) -> None:
    """Store the columns and strips that 16 boxes span. A box is its left, right, bottom and top."""
    store(spans, at + _LEFT, as_int32(in_cells(box[0], cells[0])))
    store(spans, at + _RIGHT, as_int32(in_cells(box[1], cells[0])))
    store(spans, at + _BOTTOM, as_int32(in_cells(box[2], cells[1])))
    store(spans, at + _TOP, as_int32(in_cells(box[3], cells[1])))


@helper
def _in_view(array: Array, at: int, view: View) -> Vector:
    """Lanes of the u, v and w of 16 stored vectors."""
    xyz = vectors(array, at)
    return dot(xyz, view[0]), dot(xyz, view[1]), dot(xyz, view[2])


@helper
def _slope(view: View, axis: int) -> Vector:
    """Factors a, b and c for where a line of sight meets the plane `xyz[axis] = p`.

    The line through u, v meets it at w = a * u + b * v + c * p.
    """
    w = view[2][axis]
    scale = np.float32(1) / (w if abs(w) > _LEAST_SLOPE else _LEAST_SLOPE)
    return -view[0][axis] * scale, -view[1][axis] * scale, scale


@helper
def _project_boxes(
    groups: Array, at: int, view: View, slopes: Any, cells: Cells, grid: Grid
) -> Any:
    """Put a group's boxes in the grid's rows, and give their left, right, bottom and top."""
    center, half = vectors(groups, at + CENTER), vectors(groups, at + HALF)
    u, v = dot(center, view[0]), dot(center, view[1])
    du, dv = extent(half, view[0]), extent(half, view[1])
    box = u - du, u + du, v - dv, v + dv
    _store_spans(grid.spans, _OF_CLUSTER, box, cells)
    for axis in range(3):
        w, dw = center[axis] * slopes[axis][2], half[axis] * abs(slopes[axis][2])
        store(grid.floats, _ENTRY + 16 * axis, w - dw)
        store(grid.floats, _EXIT + 16 * axis, w + dw)
    return box


@helper
def _project_triangles(clusters: Array, at: int, view: View, cells: Cells, grid: Grid) -> Any:
    """Put a cluster's triangles in the grid's rows, and give a bit for each that isn't edge-on."""
    au, av, aw = _in_view(clusters, at + A, view)
    bu, bv, _ = _in_view(clusters, at + B, view)
    cu, cv, _ = _in_view(clusters, at + C, view)
    nu, nv, nw = _in_view(clusters, at + NORMAL, view)
    left, right = minimum(minimum(au, bu), cu), maximum(maximum(au, bu), cu)
    bottom, top = minimum(minimum(av, bv), cv), maximum(maximum(av, bv), cv)
    _store_spans(grid.spans, _OF_TRIANGLE, (left, right, bottom, top), cells)

    bu, bv, cu, cv = bu - au, bv - av, cu - au, cv - av
    cross = bu * cv - bv * cu
    facing = (cross * cross > 0) & (nw * nw > 1e-12)
    one = spread16(np.float32(1))
    # With a normal of 0, a triangle is neither ahead of a point nor behind it.
    sign = where(~facing, 0, where(nw < 0, -1, one))
    scale = one / cross
    bu, bv, cu, cv = bu * scale, bv * scale, cu * scale, cv * scale
    rows = au, av, aw, bu, bv, cu, cv, nu * sign, nv * sign, nw * sign
    for k in range(len(rows)):
        store(grid.floats, _AU + 16 * k, rows[k])
    return facing


@helper
def _with_points(grid: Grid, box: Any, columns: int) -> Any:
    """A bit for each cluster of a group whose box may have a point in it."""
    spans = grid.spans
    occupied = unsigned(0)
    tried = 0
    left = smallest(load16(spans, _LEFT))
    right = largest(load16(spans, _RIGHT)) + 1
    for strip in range(smallest(load16(spans, _BOTTOM)), largest(load16(spans, _TOP)) + 1):
        first = grid.starts[unsigned(strip * columns + left)]
        end = grid.starts[unsigned(strip * columns + right)]
        tried += signed(end) - signed(first)
        if tried > FEW_POINTS:
            return unsigned(0xFFFF)
        for i in range(first, end):
            u, v = grid.u[i], grid.v[i]
            occupied |= (box[0] < u) & (box[1] > u) & (box[2] < v) & (box[3] > v)
    return occupied


@helper
def _in_strip(grid: Grid, at: int, strip: int, columns: int) -> tuple[int, int]:
    """The start and end of the points of one strip that lie in the columns of the span `at`."""
    left, right = grid.spans[unsigned(at + _LEFT)], grid.spans[unsigned(at + _RIGHT)]
    first = grid.starts[unsigned(strip * columns + left)]
    return signed(first), signed(grid.starts[unsigned(strip * columns + right + 1)])


@helper
def _through_box(grid: Grid, at: int, lane: int, slopes: Any) -> tuple[Any, Any]:
    """The w at which the lines through 16 points enter a cluster's box, and leave it."""
    rows = grid.floats
    u, v = load16(grid.u, at), load16(grid.v, at)
    x = u * slopes[0][0] + v * slopes[0][1]
    y = u * slopes[1][0] + v * slopes[1][1]
    z = u * slopes[2][0] + v * slopes[2][1]
    low, high = _ENTRY + lane, _EXIT + lane
    entry = maximum(maximum(x + rows[low + X], y + rows[low + Y]), z + rows[low + Z])
    leave = minimum(minimum(x + rows[high + X], y + rows[high + Y]), z + rows[high + Z])
    return entry, leave


@helper
def _find_points(grid: Grid, lane: int, slopes: Any, columns: int, enough: int) -> int:
    """List in `grid.runs` the points whose lines of sight may hit a cluster, and count the runs.

    lane: the cluster's place in its group. Gives _TOO_MANY for more than FEW_POINTS points.
    """
    span = _OF_CLUSTER + lane
    found = 0
    runs = 0
    for strip in range(grid.spans[span + _BOTTOM], grid.spans[span + _TOP] + 1):
        at, end = _in_strip(grid, span, strip, columns)
        while at < end:
            entry, leave = _through_box(grid, at, lane, slopes)
            # A side that has enough hits needs no more.
            w = load16(grid.w, at)
            entry = where(load16(grid.behind, at) < enough, entry, maximum(entry, w))
            leave = where(load16(grid.ahead, at) < enough, leave, minimum(leave, w))
            in_strip = unsigned((1 << least(end - at, 16)) - 1)
            wanted = (entry < leave) & in_strip
            found += count_bits(wanted)
            if found > FEW_POINTS:
                return _TOO_MANY
            grid.runs[unsigned(runs), 0], grid.runs[unsigned(runs), 1] = at, wanted
            runs += wanted != 0
            at += 16
    return runs


def _crossing_test(load: Any) -> Any:
    """Make a helper that tests lines against triangles. `load` puts the triangles into lanes."""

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
        ahead = minimum(inside, clear + distance)
        behind = minimum(inside, clear - distance)
        return ahead > -_OVERLAP, behind > -_OVERLAP

    return crossings


@helper
def _repeated(array: Array, at: int) -> Any:
    return spread16(array[unsigned(at)])


# 16 triangles against one point, and one triangle against 16 points.
_cross_cluster = _crossing_test(load16)
_cross_triangle = _crossing_test(_repeated)


@helper
def _test_by_point(grid: Grid, runs: int) -> None:
    """Test each point that is listed in `runs` against all of the cluster's triangles."""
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
    """Test each triangle that has a bit in `triangles` against the points in its own box."""
    zero = spread16(np.int32(0))
    while triangles:
        lane = lowest_bit(triangles)
        triangles = without_lowest(triangles)
        span = _OF_TRIANGLE + lane
        at = 0
        for strip in range(grid.spans[span + _BOTTOM], grid.spans[span + _TOP] + 1):
            first, end = _in_strip(grid, span, strip, columns)
            # Testing a point outside the box does no harm, but testing one twice would.
            at = greatest(at, first & -16)
            while (at < end) & (first < end):
                u, v, w = load16(grid.u, at), load16(grid.v, at), load16(grid.w, at)
                ahead, behind = _cross_triangle(grid.floats, lane, u, v, w)
                store(grid.ahead, at, load16(grid.ahead, at) + where(ahead, 1, zero))
                store(grid.behind, at, load16(grid.behind, at) + where(behind, 1, zero))
                at += 16
