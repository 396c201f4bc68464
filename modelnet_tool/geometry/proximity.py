"""How near points and triangles are to a surface.

There are two searches. For a few points, one pass over the triangles takes under half the time of
building a tree. For many triangles, the tree is worth its cost.
"""

import numpy as np

from modelnet_tool.geometry.spatial_order import spatial_order
from modelnet_tool.geometry.vectors import Vector, cross, dot, greatest, least, minus, row, times
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

_TRIANGLES_PER_LEAF = 4
_STACK_SIZE = 128


def distances_to_surface(points: Array, vertices: Array, triangles: Array) -> Array:
    """(n,) distances from a few (n, 3) points to (t, 3) triangles of (v, 3) vertices."""
    squares = np.full(len(points), np.inf)
    columns = np.ascontiguousarray(points.T)
    _scan_triangles(columns, vertices, triangles, np.empty(len(points)), squares)
    return np.sqrt(squares)


class TriangleTree:
    """A tree of boxes over triangles, given as (t, 3, 3) float64 corners.

    Box 1 is the root, and box n holds the boxes 2n and 2n + 1. A box is its least x, y and z, and
    then its greatest.
    """

    def __init__(self, corners: Array) -> None:
        centers = (corners[:, 0] + corners[:, 1] + corners[:, 2]).astype(np.float32)
        self._corners = corners.take(spatial_order(centers, crowded=8), axis=0)
        leaves = 1 << ((len(corners) - 1) // _TRIANGLES_PER_LEAF).bit_length()
        self._boxes = np.full((2 * leaves, 6), np.inf)
        self._boxes[:, 3:] = -np.inf
        _fit_boxes(self._corners, self._boxes)

    def find_stray(self, corners: Array, reach: float, fineness: float) -> int:
        """The index of the first of (t, 3, 3) triangles that strays from this surface, or -1.

        A triangle strays if any part of it is out of `reach`. To tell, it is cut into pieces. A
        piece whose sides are shorter than `fineness` is judged by its centre alone, so a point may
        pass though it is up to two thirds of `fineness` out of reach.
        """
        pieces = np.empty((_STACK_SIZE, 3, 3))
        nodes = np.empty(_STACK_SIZE, np.int64)
        corners = np.ascontiguousarray(corners)
        return _find_stray(self._corners, self._boxes, corners, reach, fineness, pieces, nodes)


@helper
def _corner(corners: Array, t: int, k: int) -> Vector:
    return corners[t, k, 0], corners[t, k, 1], corners[t, k, 2]


@helper
def _span(a: float, b: float, c: float) -> tuple[float, float]:
    """The least and the greatest of three numbers."""
    return least(least(a, b), c), greatest(greatest(a, b), c)


@helper
def _squared_to_range(x: float, low: float, high: float) -> float:
    beyond = least(least(x - low, high - x), 0.0)
    return beyond * beyond


@helper
def _squared_to_box(point: Vector, boxes: Array, n: int) -> float:
    square = _squared_to_range(point[0], boxes[n, 0], boxes[n, 3])
    square += _squared_to_range(point[1], boxes[n, 1], boxes[n, 4])
    return square + _squared_to_range(point[2], boxes[n, 2], boxes[n, 5])


@helper
def _squared_to_side(point: Vector, side: Vector) -> float:
    """The squared distance from a point to the line from the origin to `side`."""
    share = dot(point, side) / (dot(side, side) + 1e-300)
    nearest = times(side, least(greatest(share, 0.0), 1.0))
    offset = minus(point, nearest)
    return dot(offset, offset)


@helper
def _squared_to_triangle(p: Vector, a: Vector, b: Vector, c: Vector) -> float:
    ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
    ap, bp, cp = minus(p, a), minus(p, b), minus(p, c)
    normal = cross(ab, bc)
    inside = least(dot(cross(ab, ap), normal), dot(cross(bc, bp), normal))
    inside = least(inside, dot(cross(ca, cp), normal))
    is_sliver = dot(normal, normal) <= 1e-24 * dot(ab, ab) * dot(bc, bc)
    if inside > 0 and not is_sliver:
        return dot(ap, normal) * dot(ap, normal) / dot(normal, normal)
    square = least(_squared_to_side(ap, ab), _squared_to_side(bp, bc))
    return least(square, _squared_to_side(cp, ca))


@kernel
def _scan_triangles(
    columns: Array, vertices: Array, triangles: Array, to_box: Array, squares: Array
) -> None:
    """Lower `squares` to the squared distances of the (3, n) points from the triangles.

    to_box: (n,), room for the points' squared distances from one triangle's box.
    """
    # A first pass over a few triangles from all over leaves the second little to measure.
    for step in (len(triangles) // 64 + 1, 1):
        for t in range(0, len(triangles), step):
            i, j, k = row(triangles, t)
            a, b, c = row(vertices, i), row(vertices, j), row(vertices, k)
            x0, x1 = _span(a[0], b[0], c[0])
            y0, y1 = _span(a[1], b[1], c[1])
            z0, z1 = _span(a[2], b[2], c[2])
            may_be_nearer = False
            for n in range(len(squares)):
                square = _squared_to_range(columns[0, n], x0, x1)
                square += _squared_to_range(columns[1, n], y0, y1)
                to_box[n] = square + _squared_to_range(columns[2, n], z0, z1)
                may_be_nearer |= to_box[n] < squares[n]
            if not may_be_nearer:
                continue
            for n in range(len(squares)):
                if to_box[n] < squares[n]:
                    point = columns[0, n], columns[1, n], columns[2, n]
                    squares[n] = least(_squared_to_triangle(point, a, b, c), squares[n])


@kernel
def _fit_boxes(corners: Array, boxes: Array) -> None:
    leaves = len(boxes) // 2
    for k in range(3):
        for t in range(len(corners)):
            low, high = _span(corners[t, 0, k], corners[t, 1, k], corners[t, 2, k])
            n = leaves + t // _TRIANGLES_PER_LEAF
            boxes[n, k] = least(boxes[n, k], low)
            boxes[n, k + 3] = greatest(boxes[n, k + 3], high)
        for n in range(leaves - 1, 0, -1):
            boxes[n, k] = least(boxes[2 * n, k], boxes[2 * n + 1, k])
            boxes[n, k + 3] = greatest(boxes[2 * n, k + 3], boxes[2 * n + 1, k + 3])


@helper
def _most_near_one_triangle(
    corners: Array, boxes: Array, probes: tuple, wanted: int, reach: float, nodes: Array
) -> int:
    """The largest n for which the points `probes[:n]` are all in reach of a single triangle.

    The search ends as soon as n is `wanted`. `nodes` is a stack of boxes still to be opened.
    """
    leaves = len(boxes) // 2
    most = 0
    nodes[0] = 1
    waiting = 1
    while waiting:
        waiting -= 1
        n = nodes[waiting]
        if _squared_to_box(probes[0], boxes, n) > reach * reach:
            continue
        if n < leaves:
            nodes[waiting] = 2 * n
            nodes[waiting + 1] = 2 * n + 1
            waiting += 2
            continue
        first = (n - leaves) * _TRIANGLES_PER_LEAF
        for t in range(first, least(first + _TRIANGLES_PER_LEAF, len(corners))):
            a, b, c = _corner(corners, t, 0), _corner(corners, t, 1), _corner(corners, t, 2)
            near = 0
            while _squared_to_triangle(probes[near], a, b, c) <= reach * reach:
                near += 1
                if near == wanted:
                    return near
            most = greatest(most, near)
    return most


@helper
def _longest_side(pieces: Array, top: int) -> tuple[int, float]:
    """The corner at which a piece's longest side starts, and that side's squared length."""
    start = 0
    longest = 0.0
    for k in range(3):
        side = minus(_corner(pieces, top, k), _corner(pieces, top, (k + 1) % 3))
        if dot(side, side) > longest:
            start = k
            longest = dot(side, side)
    return start, longest


@helper
def _copy_triangle(source: Array, t: int, target: Array, place: int) -> None:
    for k in range(3):
        for axis in range(3):
            target[place, k, axis] = source[t, k, axis]


@kernel
def _find_stray(
    corners: Array,
    boxes: Array,
    others: Array,
    reach: float,
    fineness: float,
    pieces: Array,
    nodes: Array,
) -> int:
    """The index of the first triangle of `others` that has a point out of reach, or -1.

    A piece whose three corners are near one triangle is near it all over. Any other is halved,
    until it is small enough to be judged by its centre. `pieces` is a stack of pieces to be judged.
    """
    for other in range(len(others)):
        _copy_triangle(others, other, pieces, 0)
        top = 0
        while top >= 0:
            a, b, c = _corner(pieces, top, 0), _corner(pieces, top, 1), _corner(pieces, top, 2)
            center = (a[0] + b[0] + c[0]) / 3, (a[1] + b[1] + c[1]) / 3, (a[2] + b[2] + c[2]) / 3
            start, longest = _longest_side(pieces, top)
            wanted = 1 if longest < fineness * fineness else 4
            near = _most_near_one_triangle(corners, boxes, (center, a, b, c), wanted, reach, nodes)
            if near == 0:
                return other
            if near == wanted:
                top -= 1
                continue

            # Halve the piece across its longest side.
            _copy_triangle(pieces, top, pieces, top + 1)
            end = (start + 1) % 3
            for axis in range(3):
                middle = (pieces[top, start, axis] + pieces[top, end, axis]) / 2
                pieces[top, start, axis] = middle
                pieces[top + 1, end, axis] = middle
            top += 1
    return -1
