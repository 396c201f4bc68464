"""Ask of points on a mesh whether they can be seen from outside, and from which side."""

from collections.abc import Callable

import numpy as np

from modelnet_tool.geometry.frame import frame_of_box
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.visibility.islands import find_islands
from modelnet_tool.geometry.visibility.occluders import Occluders, arrange
from modelnet_tool.geometry.visibility.own_frame import OwnFrame, own_axes
from modelnet_tool.geometry.visibility.screening import find_visible
from modelnet_tool.geometry.visibility.sightlines import Sightlines, sightlines
from modelnet_tool.geometry.visibility.votes import Votes, count_votes
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array

# Hidden points follow the winding if this share of the seen points agree on which way it faces.
_CONSISTENT = 0.98
# At most this many views vote on which way a normal points.
_NORMAL_VIEWS = 12

# A question about some points. It gives one or more arrays with a value for each point.
_Question = Callable[[Occluders, Sightlines], tuple[Array, ...]]


class Scene:
    """The triangles of a surface, as things that block the view.

    Its methods take (n, 3) float64 points on the surface, their (n, 3) float32 normals, and the
    (n,) triangles that they lie on. Parts that are too far apart to hide each other (*islands*)
    each get a scene of their own.
    """

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        is_used, low, high = surface.used_box()
        center, factor = frame_of_box(low, high)
        self._frame = OwnFrame(center, own_axes(surface), factor)
        vertices, box = self._frame.place_vertices(surface.vertices, is_used)
        self._island_labels = find_islands(surface, vertices, box, factor)
        if self._island_labels is None:
            self._occluders = arrange(surface, vertices, box, factor)
        else:
            # Most specks never get a point, so an island's scene is made only when it does.
            self._islands: dict[int, Scene] = {}
            self._ids_in_island = np.empty(len(surface.areas), np.int64)

    def visible(self, points: Array, normals: Array, triangle_ids: Array) -> Array:
        """(n,) bool: which points can be seen from outside."""
        (is_seen,) = self._ask(_which_are_seen, points, normals, triangle_ids)
        return is_seen

    def outward(self, points: Array, normals: Array, triangle_ids: Array) -> Array:
        """The normals, each turned to the side from which its point can be seen."""
        votes = Votes(*self._ask(_which_side_is_open, points, normals, triangle_ids))
        open_in_front = votes.lead > 0
        open_behind = votes.lead < 0
        is_hidden = ~votes.seen
        kept = np.count_nonzero(open_in_front)
        flipped = np.count_nonzero(open_behind)
        if max(kept, flipped) < _CONSISTENT * (kept + flipped):
            # Outside a closed solid, a line of sight crosses its surface an even number of times.
            flip = open_behind | (is_hidden & (votes.parity < 0))
        else:
            is_inside_out = flipped > kept
            if is_inside_out:
                flip = open_behind | is_hidden
                (dissenters,) = open_in_front.nonzero()
            else:
                flip = open_behind
                (dissenters,) = open_behind.nonzero()
            # A point at the very edge of its face can see through the next face. One that would
            # overrule a sound winding must do so from further in, too.
            if len(dissenters):
                lead = self._lead_further_in(
                    points[dissenters], normals[dissenters], triangle_ids[dissenters]
                )
                is_unconfirmed = lead * votes.lead[dissenters] <= 0
                flip[dissenters[is_unconfirmed]] = is_inside_out
        outward = np.empty(normals.shape, np.float32)
        _flip(normals, flip, outward)
        return outward

    def _lead_further_in(self, points: Array, normals: Array, triangle_ids: Array) -> Array:
        """`Votes.lead` for the points, each moved a little toward its triangle's centre."""
        further_in = self._surface.inward(points, triangle_ids)
        return Votes(*self._ask(_which_side_is_open, further_in, normals, triangle_ids)).lead

    def _ask(
        self, question: _Question, points: Array, normals: Array, triangle_ids: Array
    ) -> tuple[Array, ...]:
        """Put a question about each point to the island that it lies on."""
        if self._island_labels is None:
            placed = self._frame.place_points(points, normals, self._occluders.reach)
            return question(self._occluders, sightlines(*placed))

        labels = self._island_labels.take(triangle_ids)
        answers: tuple[Array, ...] = ()
        for label in np.flatnonzero(np.bincount(labels)).tolist():
            island = self._island(label)
            rows = np.flatnonzero(labels == label)
            ids_in_island = self._ids_in_island.take(triangle_ids.take(rows))
            if len(rows) == len(points):
                return island._ask(question, points, normals, ids_in_island)
            found = island._ask(question, points[rows], normals[rows], ids_in_island)
            if not answers:
                answers = tuple(np.empty(len(points), values.dtype) for values in found)
            for answer, values in zip(answers, found, strict=True):
                answer[rows] = values
        return answers

    def _island(self, label: int) -> Scene:
        if label not in self._islands:
            members = np.flatnonzero((self._island_labels == label) & (self._surface.areas > 0))
            self._ids_in_island[members] = np.arange(len(members))
            self._islands[label] = Scene(self._surface.part(members))
        return self._islands[label]


def _which_are_seen(occluders: Occluders, lines: Sightlines) -> tuple[Array]:
    return (find_visible(occluders, lines),)


def _which_side_is_open(occluders: Occluders, lines: Sightlines) -> Votes:
    return count_votes(occluders, lines, _NORMAL_VIEWS)


@kernel
def _flip(normals: Array, flip: Array, out: Array) -> None:
    for i in range(len(normals)):
        sign = np.float32(1 - 2 * flip[i])
        for axis in range(3):
            # Adding 0 turns -0 into 0, which compresses and prints better.
            out[i, axis] = normals[i, axis] * sign + np.float32(0)
