"""How near points and triangles are to a surface."""

from typing import Any

import numpy as np

from modelnet_tool.geometry.spatial_order import spatial_order
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

Point = tuple[float, float, float]
_LEAF = 4
_MOST_DEPTH = 128


def distances_to_surface(points: Array, vertices: Array, triangles: Array) -> Array:
    """(n,) distances from a few (n, 3) points to (t, 3) triangles of (v, 3) vertices."""
    squares = np.full(len(points), np.inf)
    _nearest(np.ascontiguousarray(points.T), vertices, triangles, np.empty(len(points)), squares)
    return np.sqrt(squares)


class TriangleTree:
    """A tree of boxes over (t, 3, 3) float64 corners. Box n holds the boxes 2n and 2n + 1."""

    def __init__(self, corners: Array) -> None:
        centers = (corners[:, 0] + corners[:, 1] + corners[:, 2]).astype(np.float32)
        self._corners = corners.take(spatial_order(centers, crowded=8), axis=0)
        leaves = 1 << ((len(corners) - 1) // _LEAF).bit_length()
        self._boxes = np.tile([np.inf] * 3 + [-np.inf] * 3, (2 * leaves, 1))
        _fit_boxes(self._corners, self._boxes)

    def find_stray(self, corners: Array, reach: float, fineness: float) -> int:
        """The first of (t, 3, 3) triangles that doesn't lie within `reach`, or -1.

        A piece whose sides are shorter than `fineness` is judged by its centre, so a point may be
        two thirds of that further away.
        """
        room = np.empty((_MOST_DEPTH, 3, 3)), np.empty(_MOST_DEPTH, np.int64)
        corners = np.ascontiguousarray(corners)
        return _find_stray(self._corners, self._boxes, corners, reach, fineness, *room)


@helper
def _point(rows: Array, row: int, corner: int) -> Point:
    return rows[row, corner, 0], rows[row, corner, 1], rows[row, corner, 2]


@helper
def _minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def _least(a: Any, b: Any) -> Any:
    return a if a < b else b


@helper
def _span(a: float, b: float, c: float) -> tuple[float, float]:
    return _least(_least(a, b), c), -_least(_least(-a, -b), -c)


@helper
def _outside(x: float, low: float, high: float) -> float:
    """The square of how far x is outside a range."""
    beyond = _least(_least(x - low, high - x), 0.0)
    return beyond * beyond


@helper
def _to_side(p: Point, side: Point) -> float:
    t = _dot(p, side) / (_dot(side, side) + 1e-300)
    t = 0.0 if t < 0 else _least(t, 1.0)
    off = (p[0] - t * side[0], p[1] - t * side[1], p[2] - t * side[2])
    return _dot(off, off)


@helper
def _to_triangle(p: Point, a: Point, b: Point, c: Point) -> float:
    """The squared distance from a point to a triangle."""
    ab, bc, ca = _minus(b, a), _minus(c, b), _minus(a, c)
    ap, bp, cp, normal = _minus(p, a), _minus(p, b), _minus(p, c), _cross(ab, bc)
    inside = _least(
        _least(_dot(_cross(ab, ap), normal), _dot(_cross(bc, bp), normal)),
        _dot(_cross(ca, cp), normal),
    )
    if inside > 0 and _dot(normal, normal) > 1e-24 * _dot(ab, ab) * _dot(bc, bc):
        return _dot(ap, normal) * _dot(ap, normal) / _dot(normal, normal)
    return _least(_least(_to_side(ap, ab), _to_side(bp, bc)), _to_side(cp, ca))


@kernel
def _nearest(
    points: Array, vertices: Array, triangles: Array, to_box: Array, squares: Array
) -> None:
    # A first pass over a few triangles from all over leaves the second little to measure.
    for step in (len(triangles) // 64 + 1, 1):
        for t in range(0, len(triangles), step):
            i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            a = (vertices[i, 0], vertices[i, 1], vertices[i, 2])
            b = (vertices[j, 0], vertices[j, 1], vertices[j, 2])
            c = (vertices[k, 0], vertices[k, 1], vertices[k, 2])
            x0, x1 = _span(a[0], b[0], c[0])
            y0, y1 = _span(a[1], b[1], c[1])
            z0, z1 = _span(a[2], b[2], c[2])
            nearer = False
            for n in range(len(squares)):
                flat = _outside(points[0, n], x0, x1) + _outside(points[1, n], y0, y1)
                to_box[n] = flat + _outside(points[2, n], z0, z1)
                nearer |= to_box[n] < squares[n]
            for n in range(len(squares) if nearer else 0):
                if to_box[n] < squares[n]:
                    p = (points[0, n], points[1, n], points[2, n])
                    squares[n] = _least(_to_triangle(p, a, b, c), squares[n])


@kernel
def _fit_boxes(corners: Array, boxes: Array) -> None:
    leaves = len(boxes) // 2
    for k in range(3):
        for t in range(len(corners)):
            low, high = _span(corners[t, 0, k], corners[t, 1, k], corners[t, 2, k])
            n = leaves + t // _LEAF
            boxes[n, k], boxes[n, k + 3] = (
                _least(boxes[n, k], low),
                -_least(-boxes[n, k + 3], -high),
            )
        for n in range(leaves - 1, 0, -1):
            boxes[n, k] = _least(boxes[2 * n, k], boxes[2 * n + 1, k])
            boxes[n, k + 3] = -_least(-boxes[2 * n, k + 3], -boxes[2 * n + 1, k + 3])


@helper
def _is_near(p: Point, corners: Array, t: int, square: float) -> bool:
    return (
        _to_triangle(p, _point(corners, t, 0), _point(corners, t, 1), _point(corners, t, 2))
        <= square
    )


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
    """One of the other triangles that has a point out of reach, or -1.

    A piece whose three corners are near one triangle is near it all over. Any other is halved,
    until it is so small that its centre speaks for it.
    """
    leaves, square = len(boxes) // 2, reach * reach
    for other in range(len(others)):
        for k in range(9):
            pieces[0, k // 3, k % 3] = others[other, k // 3, k % 3]
        top = 0
        while top >= 0:
            a, b, c = _point(pieces, top, 0), _point(pieces, top, 1), _point(pieces, top, 2)
            p = ((a[0] + b[0] + c[0]) / 3, (a[1] + b[1] + c[1]) / 3, (a[2] + b[2] + c[2]) / 3)
            longest, corner = 0.0, 0
            for k in range(3):
                side = _minus(_point(pieces, top, k), _point(pieces, top, (k + 1) % 3))
                if _dot(side, side) > longest:
                    longest, corner = _dot(side, side), k
            needed = 1 if longest < fineness * fineness else 4
            nodes[0], waiting, touched, covered = 1, 1, False, False
            while waiting and not covered:
                waiting -= 1
                n = nodes[waiting]
                flat = _outside(p[0], boxes[n, 0], boxes[n, 3]) + _outside(
                    p[1], boxes[n, 1], boxes[n, 4]
                )
                if flat + _outside(p[2], boxes[n, 2], boxes[n, 5]) > square:
                    continue
                if n < leaves:
                    nodes[waiting], nodes[waiting + 1] = 2 * n, 2 * n + 1
                    waiting += 2
                    continue
                for t in range(
                    (n - leaves) * _LEAF, _least((n - leaves + 1) * _LEAF, len(corners))
                ):
                    near = 0
                    for q in (p, a, b, c):
                        if covered or near == needed or not _is_near(q, corners, t, square):
                            break
                        near += 1
                    touched, covered = touched or near > 0, covered or near == needed
            if not touched:
                return other
            if covered:
                top -= 1
                continue
            for k in range(9):
                pieces[top + 1, k // 3, k % 3] = pieces[top, k // 3, k % 3]
            for k in range(3):
                middle = (pieces[top, corner, k] + pieces[top, (corner + 1) % 3, k]) / 2
                pieces[top, corner, k] = pieces[top + 1, (corner + 1) % 3, k] = middle
            top += 1
    return -1
