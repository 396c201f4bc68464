"""Draw the depth image of a mesh, seen from either side of its faces.

Vertices are put in the camera's homogeneous coordinates, in which the ray of a pixel is (column,
row, 1). An edge and the eye span a plane, and the ray meets a triangle if it lies on the inner side
of all three such planes. That also holds for a triangle that reaches behind the eye, so none is
clipped. In each row the three planes give the *span* of pixels that a triangle covers. Spans are
listed first and filled afterwards, so a sliver's many empty rows cost little.

Each triangle is widened by a millionth of a pixel. That is far more than any rounding, so no ray
slips between two triangles, even if they share no vertices.
"""

from typing import Any

import numpy as np

from modelnet_tool.geometry.scanning.camera import (
    FOCAL_LENGTH,
    HEIGHT,
    MIDDLE_COLUMN,
    MIDDLE_ROW,
    WIDTH,
    Camera,
)
from modelnet_tool.geometry.vectors import Vector, cross, dot, greatest, least, minus, row, times
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import aligned_zeros, load16, maximum, minimum, store, where
from modelnet_tool.model.arrays import Array

# 0, 1, 2, ...: loading from this gives 16 column numbers at once, as lanes (see `kernels.lanes`).
COUNTING = np.arange(WIDTH, dtype=np.float32)

# In pixels: how much each triangle is widened.
_MARGIN = 1e-6
# A minimum with the 16 values from the index WIDTH - n keeps the first n lanes, and zeroes the
# others. That cuts off a span at its end.
_CEILINGS = np.repeat(np.array([np.inf, 0], np.float32), [WIDTH, 16])
# At most this many spans are listed before they are filled.
_MOST_SPANS = 4096
# A span is three numbers: its first pixel, its length, and its triangle's index in `candidates`.
_PIXEL, _LENGTH, _CANDIDATE = 0, 1, 2
# A vertex's *place* has two numbers of 16 bits, for the column and for the row. Each is 2k + 1 if
# the vertex is on the pixels' line k, and 2k if it is between the lines k - 1 and k.
_ROW_SHIFT = 16
_COLUMN_MASK = (1 << _ROW_SHIFT) - 1
_ON_LINES = 1 << _ROW_SHIFT | 1


class Rasterizer:
    """Draws one mesh: (v, 3) float64 vertices, of a size near 1, and (t, 3) int32 triangles.

    image: flat float32, 1 over the depth of each pixel's first hit, or 0 for none.
    triangle_ids: flat int32, the triangle of each hit; empty unless `with_ids`.
    """

    def __init__(self, vertices: Array, triangles: Array, with_ids: bool) -> None:
        # The last span may be filled with lanes that reach beyond it.
        self.image = aligned_zeros(HEIGHT * WIDTH + 16)
        self.triangle_ids = np.empty(len(self.image) if with_ids else 0, np.int32)
        self._vertices = vertices
        self._triangles = triangles.view(np.uint32)
        self._seen = np.empty_like(vertices)
        self._places = np.empty(len(vertices), np.int32)
        self._candidates = np.empty(len(triangles), np.uint32)
        self._spans = np.empty(3 * _MOST_SPANS, np.uint32)
        self._planes = np.empty((_MOST_SPANS, 3))

    def draw(self, camera: Camera) -> None:
        """Replace the image with what this camera sees."""
        self.image.view(np.uint8).fill(0)
        _project(self._vertices, *camera, self._seen, self._places)
        count = _find_candidates(self._triangles, self._places, self._candidates)
        done = 0
        while done < count:
            candidates = self._candidates[done:count]
            taken, span_count = _list_spans(
                self._seen, self._places, self._triangles, candidates, self._spans, self._planes
            )
            spans = self._spans[: 3 * span_count]
            _fill_spans(
                spans, self._planes, candidates, COUNTING, _CEILINGS, self.image, self.triangle_ids
            )
            done += taken


@helper
def _place(position: float, size: int) -> int:
    """The column or row number of a vertex's place. Beyond the image, it is 0 or `2 * size`."""
    position = least(greatest(position, -0.5), size - 0.5)
    return signed(position + (1 - _MARGIN)) + signed(position + (1 + _MARGIN))


@kernel
def _project(
    vertices: Array,
    eye: Vector,
    right: Vector,
    down: Vector,
    ahead: Vector,
    seen: Array,
    places: Array,
) -> None:
    """Write each vertex's homogeneous coordinates to `seen`, and its place to `places`."""
    for i in range(len(vertices)):
        offset = minus(row(vertices, i), eye)
        z = dot(offset, ahead)
        x = dot(offset, right) * FOCAL_LENGTH + z * MIDDLE_COLUMN
        y = dot(offset, down) * FOCAL_LENGTH + z * MIDDLE_ROW
        seen[i, 0], seen[i, 1], seen[i, 2] = x, y, z
        column = _place(x * (1 / z), WIDTH)
        line = _place(y * (1 / z), HEIGHT)
        places[i] = line << _ROW_SHIFT | column if z > 0 else _ON_LINES


@kernel
def _find_candidates(triangles: Array, places: Array, out: Array) -> int:
    """List and count the *candidates*: triangles that meet both a column and a row of pixels."""
    count = 0
    for t in range(len(triangles)):
        a, b, c = places[triangles[t, 0]], places[triangles[t, 1]], places[triangles[t, 2]]
        meets = (a ^ b) | (a ^ c) | ((a | b | c) & _ON_LINES)
        # Any other triangle is overwritten by the next.
        out[unsigned(count)] = t
        count += (meets & _COLUMN_MASK != 0) & (meets > _COLUMN_MASK)
    return count


@helper
def _lines_between(a: Any, b: Any, c: Any) -> tuple[int, int]:
    """The first and last column (or row) of pixels between three vertices, from their places."""
    return least(least(a, b), c) >> 1, (greatest(greatest(a, b), c) - 1) >> 1


@helper
def _edge(a: Vector, b: Vector, side: float) -> tuple[Vector, float]:
    """The widened line of an edge, and about its length in the image.

    The line is three numbers: its slope in columns per row, and the left and the right limit that
    it sets in row 0. An edge limits only one side, and the other limit is infinite.
    """
    x, y, z = times(cross(a, b), side)
    length = abs(x) + abs(y)
    # A level edge is tilted imperceptibly, so that it too has a column in each row.
    factor = -1 / (x if x != 0 else 1e-100)
    column = (z + _MARGIN * length) * factor
    # The triangle lies to the right of the edge if the factor is negative.
    limit = np.inf * factor
    return (y * factor, least(column, -limit), greatest(column, -limit)), length


@kernel
def _list_spans(
    seen: Array, places: Array, triangles: Array, candidates: Array, spans: Array, planes: Array
) -> tuple[int, int]:
    """List the spans of as many candidates as fit. Gives the numbers of candidates and of spans.

    The dot product of a candidate's row of `planes` and a pixel's ray is its inverse depth there.
    """
    count = 0
    for i in range(len(candidates)):
        if count > _MOST_SPANS - HEIGHT or i == _MOST_SPANS:
            return i, count
        corners = row(triangles, candidates[i])
        a, b, c = row(seen, corners[0]), row(seen, corners[1]), row(seen, corners[2])
        normal = cross(minus(b, a), minus(c, a))
        volume = dot(normal, a)
        side = np.copysign(1.0, volume)
        edge_a, length_a = _edge(b, c, side)
        edge_b, length_b = _edge(c, a, side)
        edge_c, length_c = _edge(a, b, side)
        # A triangle that is thinner than the margin has no depth to speak of. Its neighbours'
        # margins cover it.
        girth = length_a * abs(a[2]) + length_b * abs(b[2]) + length_c * abs(c[2])
        is_in_front = greatest(greatest(a[2], b[2]), c[2]) > 0
        if not (abs(volume) > _MARGIN / 4 * girth and is_in_front):
            continue
        planes[i, 0], planes[i, 1], planes[i, 2] = times(normal, 1 / volume)

        place_a, place_b, place_c = places[corners[0]], places[corners[1]], places[corners[2]]
        first_column, last_column = _lines_between(
            place_a & _COLUMN_MASK, place_b & _COLUMN_MASK, place_c & _COLUMN_MASK
        )
        top, bottom = _lines_between(
            place_a >> _ROW_SHIFT, place_b >> _ROW_SHIFT, place_c >> _ROW_SHIFT
        )
        if least(least(a[2], b[2]), c[2]) <= 0:
            # A triangle that reaches behind the eye may cover any pixel.
            first_column, last_column = 0, WIDTH - 1
            top, bottom = 0, HEIGHT - 1
        for line in range(top, bottom + 1):
            at_a, at_b, at_c = line * edge_a[0], line * edge_b[0], line * edge_c[0]
            left = greatest(at_a + edge_a[1], float(first_column))
            left = greatest(left, greatest(at_b + edge_b[1], at_c + edge_c[1]))
            right = least(at_a + edge_a[2], float(last_column))
            right = least(right, least(at_b + edge_b[2], at_c + edge_c[2]))
            first = WIDTH - signed(greatest(WIDTH - left, 0.0))
            length = signed(greatest(right + 1, 0.0)) - first
            spans[unsigned(3 * count + _PIXEL)] = line * WIDTH + first
            spans[unsigned(3 * count + _LENGTH)] = length
            spans[unsigned(3 * count + _CANDIDATE)] = i
            count += length > 0
    return len(candidates), count


@kernel
def _fill_spans(
    spans: Array,
    planes: Array,
    candidates: Array,
    counting: Array,
    ceilings: Array,
    image: Array,
    triangle_ids: Array,
) -> None:
    """Draw each span wherever it is nearer than what the image has."""
    for i in range(len(spans) // 3):
        pixel = spans[unsigned(3 * i + _PIXEL)]
        length = spans[unsigned(3 * i + _LENGTH)]
        candidate = spans[unsigned(3 * i + _CANDIDATE)]
        slope, per_row, constant = row(planes, candidate)
        start = slope * (pixel % WIDTH) + per_row * (pixel // WIDTH) + constant
        triangle = candidates[candidate]
        if length <= 2:
            # Most spans are this short. Loading 16 pixels would wait for the last span's store.
            _fill_pixel(image, triangle_ids, pixel, start, triangle)
            last = np.uint32(pixel + length - 1)
            _fill_pixel(image, triangle_ids, last, start + slope * (length - 1), triangle)
            continue
        done = 0
        while done < length:
            at = pixel + done
            drawn = load16(counting, done) * slope + start
            drawn = minimum(drawn, load16(ceilings, WIDTH - length + done))
            before = load16(image, at)
            store(image, at, maximum(drawn, before))
            if len(triangle_ids):
                store(triangle_ids, at, where(drawn > before, triangle, load16(triangle_ids, at)))
            done += 16


@helper
def _fill_pixel(
    image: Array, triangle_ids: Array, pixel: Any, inverse_depth: float, triangle: int
) -> None:
    drawn = np.float32(inverse_depth)
    before = image[pixel]
    image[pixel] = greatest(drawn, before)
    if len(triangle_ids) and drawn > before:
        triangle_ids[pixel] = triangle
