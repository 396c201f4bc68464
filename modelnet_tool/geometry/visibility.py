"""What can be seen from outside: outward normals, and the visible surface.

The mesh is looked at along a series of directions, each of which shows for a point whether it lies
open at either end. Nothing is assumed of topology or winding.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from modelnet_tool.geometry.frame import bounds, frame
from modelnet_tool.geometry.islands import find_islands
from modelnet_tool.geometry.occluders import Occluders, arrange
from modelnet_tool.geometry.screening import find_visible
from modelnet_tool.geometry.sightlines import Sightlines, sightlines
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.views import own_axes, turned
from modelnet_tool.geometry.votes import Votes, count_votes
from modelnet_tool.model.arrays import Array

# The winding is believed for hidden points if this share of the seen ones agree about it.
_CONSISTENT = 0.98
_NORMAL_VIEWS = 12

# Its answer is arrays with a value for each point.
_Question = Callable[[Occluders, Sightlines], tuple[Array, ...]]


class Scene:
    """The triangles of a surface, as things that block the view.

    Its methods take (n, 3) float64 points on the surface, their (n, 3) float32 normals, and the
    (n,) triangles that they lie on.
    """

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        used = surface.used_vertices()
        center, factor = frame(used)
        self._axes = own_axes(surface)
        self._frame = center, self._axes * factor
        unit = turned(surface.vertices, *self._frame)
        box = bounds(unit if used is surface.vertices else turned(used, *self._frame))
        self._labels = find_islands(surface, unit, box, factor)
        if self._labels is None:
            self._occluders = arrange(surface, unit, np.maximum(-box[0], box[1]), factor)
        else:
            # Most specks never get a point, so an island's scene is made only when it does.
            self._islands: dict[int, Scene] = {}
            self._ids_in_island = np.empty(len(surface.areas), np.int64)

    def visible(self, points: Array, normals: Array, triangle_ids: Array) -> Array:
        """(n,) bool: which points can be seen from outside."""
        return self._ask(lambda *given: (find_visible(*given),), points, normals, triangle_ids)[0]

    def outward(self, points: Array, normals: Array, triangle_ids: Array) -> Array:
        """The normals, each turned to the side from which its point can be seen."""
        votes = self._votes(points, normals, triangle_ids)
        flip = votes.lead < 0
        kept, flipped = np.count_nonzero(votes.lead > 0), np.count_nonzero(flip)
        if max(kept, flipped) >= _CONSISTENT * (kept + flipped):
            inside_out = flipped > kept
            flip[~votes.seen] = inside_out
            # A point at the very edge of its face can see through the next face. One that would
            # overrule a sound winding must do so from further in, too.
            odd = np.flatnonzero(votes.lead > 0 if inside_out else votes.lead < 0)
            if len(odd):
                further_in = self._surface.inward(points[odd], triangle_ids[odd])
                lead = self._votes(further_in, normals[odd], triangle_ids[odd]).lead
                flip[odd[lead * votes.lead[odd] <= 0]] = inside_out
        else:
            # Outside a closed solid, a line of sight crosses its surface an even number of times.
            flip |= ~votes.seen & (votes.parity < 0)
        return normals * (1 - 2 * flip.view(np.int8)).repeat(3).reshape(-1, 3) + np.float32(0)

    def _votes(self, points: Array, normals: Array, triangle_ids: Array) -> Votes:
        question = partial(count_votes, views=_NORMAL_VIEWS)
        return Votes(*self._ask(question, points, normals, triangle_ids))

    def _ask(
        self, question: _Question, points: Array, normals: Array, triangle_ids: Array
    ) -> tuple[Array, ...]:
        """Put a question about each point to the island that it lies on."""
        if self._labels is None:
            # Far from the origin, rounding can carry a point out of the box that the grids cover.
            points = turned(points, *self._frame, self._occluders.reach)
            normals = turned(normals, np.zeros(3), self._axes)
            return question(self._occluders, sightlines(points, normals))
        labels = self._labels.take(triangle_ids)
        answers: tuple[Array, ...] = ()
        for label in np.flatnonzero(np.bincount(labels)).tolist():
            if label not in self._islands:
                members = np.flatnonzero((self._labels == label) & (self._surface.areas > 0))
                self._ids_in_island[members] = np.arange(len(members))
                self._islands[label] = Scene(self._surface.part(members))
            rows = np.flatnonzero(labels == label)
            own_ids = self._ids_in_island.take(triangle_ids.take(rows))
            if len(rows) == len(points):
                return self._islands[label]._ask(question, points, normals, own_ids)
            found = self._islands[label]._ask(question, points[rows], normals[rows], own_ids)
            answers = answers or tuple(np.empty(len(points), values.dtype) for values in found)
            for answer, values in zip(answers, found, strict=True):
                answer[rows] = values
        return answers
