"""What can be seen from outside: outward normals, and the visible surface.

The mesh is looked at along a series of directions, each of which shows for every point still in
question whether it lies open at either end. Nothing is assumed of topology or winding.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.geometry.frame import bounds, frame, to_float32
from modelnet_tool.geometry.islands import find_islands
from modelnet_tool.geometry.occluders import Probes, along, cluster
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import kernel, signed
from modelnet_tool.shapes import Array

# A view that meets a face at a smaller cosine than this says nothing about it.
_GRAZING = 0.1
# A normal is settled when one side leads by this much. A view's vote weighs its cosine.
_SETTLED = 0.7
# The winding is believed for hidden points if this share of the seen ones agree about it.
_CONSISTENT = 0.98
_NORMAL_VIEWS = 12
# More would keep more surface that shows only through narrow gaps.
_SURFACE_VIEWS = 32


def _views(count: int) -> Array:
    """(count, 3, 3) rotations whose last rows are the axes, and then spread over a hemisphere."""
    views: list[Any] = [np.roll(np.eye(3), shift, axis=0) for shift in (2, 1, 0)]
    for index in range(count - 3):
        # A two-dimensional golden-ratio sequence, of which every prefix is well spread.
        height = (0.6 + index * 0.5698402909980532) % 1
        turn = 2 * math.pi * (0.11 + index * 0.7548776662466927)
        ring, c, s = math.sqrt(1 - height * height), math.cos(turn), math.sin(turn)
        views.append([(-s, c, 0), (-height * c, -height * s, ring), (ring * c, ring * s, height)])
    # Rounding hides any difference between maths libraries.
    return np.round(views, 6)


_VIEWS = _views(_SURFACE_VIEWS)


class _Votes(NamedTuple):
    """For each point; a positive vote is for the side that its normal points to."""

    lead: Array  # the weight of open views from that side, less that from the other
    seen: Array  # whether any view was open
    parity: Array  # views with an even number of surfaces on that side only, less the reverse


class Scene:
    """The triangles of a surface, as things that block the view."""

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        self._whole = _Island(surface)

    def visible(self, points: Array, normals: Array, triangle_ids: Array) -> Array:
        """(n,) bool: which of (n, 3) float64 surface points can be seen from outside."""
        return self._whole.survey(points, normals, triangle_ids, until_seen=True).seen

    def outward(self, points: Array, normals: Array, triangle_ids: Array) -> Array:
        """(n, 3) float32 normals, each turned to the side from which its point can be seen."""
        votes = self._whole.survey(points, normals, triangle_ids, until_seen=False)
        flip = votes.lead < 0
        kept, turned = np.count_nonzero(votes.lead > 0), np.count_nonzero(flip)
        if max(kept, turned) >= _CONSISTENT * (kept + turned):
            inside_out = turned > kept
            flip[~votes.seen] = inside_out
            # A point at the very edge of its face can see through the next face. One that would
            # overrule a sound winding must do so from further in, too.
            odd = np.flatnonzero(votes.lead > 0 if inside_out else votes.lead < 0)
            if len(odd):
                inner = self._surface.inward(points[odd], triangle_ids[odd])
                lead = self._whole.survey(inner, normals[odd], triangle_ids[odd], False).lead
                flip[odd[lead * votes.lead[odd] <= 0]] = inside_out
        else:
            # Outside a closed solid, a line of sight crosses its surface an even number of times.
            flip |= ~votes.seen & (votes.parity < 0)
        return normals * (1 - 2 * flip.view(np.int8)).repeat(3).reshape(-1, 3) + np.float32(0)


class _Island:
    """A surface in a frame of its own, or the smaller islands that it falls into."""

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        box = bounds(surface.used_vertices())
        self._frame = frame(box)
        unit = to_float32(surface.vertices, *self._frame)
        self._labels = find_islands(surface, unit, to_float32(box, *self._frame), self._frame[1])
        # Most specks never get a point, so a smaller island is made only when it does.
        self._parts: dict[int, tuple[Array, _Island]] = {}
        if self._labels is None:
            self._clusters = cluster(surface, unit)
            x, y, z = _own_axes(surface)
            views = _VIEWS[..., :1] * x + _VIEWS[..., 1:2] * y + _VIEWS[..., 2:] * z
            self._views = views.astype(np.float32)

    def survey(
        self, points: Array, normals: Array, triangle_ids: Array, until_seen: bool
    ) -> _Votes:
        count = len(points)
        votes = _Votes(np.zeros(count), np.zeros(count, np.bool_), np.zeros(count, np.int32))
        if self._labels is not None:
            labels = self._labels[triangle_ids]
            for label in np.flatnonzero(np.bincount(labels)).tolist():
                if label not in self._parts:
                    members = np.flatnonzero((self._labels == label) & (self._surface.areas > 0))
                    self._parts[label] = members, _Island(self._surface.part(members))
                (members, part), rows = self._parts[label], np.flatnonzero(labels == label)
                own_ids = members.searchsorted(triangle_ids[rows])
                found = part.survey(points[rows], normals[rows], own_ids, until_seen)
                for column, values in zip(votes, found, strict=True):
                    column[rows] = values
            return votes
        probes = Probes(to_float32(points, *self._frame))
        active = np.arange(count, dtype=np.uint32)
        for view in self._views[: _SURFACE_VIEWS if until_seen else _NORMAL_VIEWS]:
            probes.look(self._clusters, view, active, count)
            looked = probes.point_ids, probes.hits, count
            count = _vote(normals, view, *looked, until_seen, *votes, active)
            if not count:
                break
        return votes


def _own_axes(surface: Surface) -> Array:
    """(3, 3) axes along the normal of the largest face, and of the largest at right angles to it.

    Made things open along their own axes, however they lie, so these views settle most points.
    """
    areas = surface.areas
    large = np.flatnonzero(areas >= areas.max() / 64)
    large = large[:: len(large) // 256 + 1]
    normals = surface.normals(large).astype(np.float64)
    x, y, z = first = normals[areas[large].argmax()]
    upright = np.abs(normals[:, 0] * x + normals[:, 1] * y + normals[:, 2] * z) < 0.02
    other = (
        normals[(areas[large] * upright).argmax()]
        if upright.any()
        else np.eye(3)[np.abs(first).argmin()]
    )
    u, v, w = other.tolist()
    u, v, w = y * w - z * v, z * u - x * w, x * v - y * u
    length = math.sqrt(u * u + v * v + w * w)
    u, v, w = u / length, v / length, w / length
    return np.array([(x, y, z), (v * z - w * y, w * x - u * z, u * y - v * x), (u, v, w)])


@kernel
def _vote(
    normals: Array,
    view: Array,
    point_ids: Array,
    hits: Array,
    count: int,
    until_seen: bool,
    lead: Array,
    seen: Array,
    parity: Array,
    active: Array,
) -> int:
    """Add a view's votes, put the points still in question in `active`, and count them."""
    left = 0
    for i in range(count):
        point, ahead, behind = point_ids[i], hits[i, 0], hits[i, 1]
        cosine = along(normals[point, 0], normals[point, 1], normals[point, 2], view, 2)
        side = signed(cosine > _GRAZING) - signed(cosine < -_GRAZING)
        lead[point] += cosine * (side * side * (signed(ahead == 0) - signed(behind == 0)))
        seen[point] |= (side != 0) & ((ahead == 0) | (behind == 0))
        parity[point] += side * ((behind & 1) - (ahead & 1))
        active[np.uint32(left)] = point
        left += not seen[point] if until_seen else abs(lead[point]) < _SETTLED
    return left
