"""Settle whether two meshes are twins, by the distance from each surface to the other."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.distinct import face_keys, first_equal
from modelnet_tool.geometry.proximity import TriangleTree
from modelnet_tool.geometry.twins.fitting import TURNS, Turn, fit
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh, Polygons

# Lengths are shares of the diagonal of a mesh's box. Twins lie within 0.001 of each other, and
# fitting them by their boxes can more than double that. Judging the finest pieces by their centres
# stretches this limit to 0.0025, so two twins of one mesh are within 0.005.
_NEAR = 0.0024
# Triangles are judged whole first, since that shows most differences at little cost. Then they
# are cut into pieces, down to sides of this length.
_WHOLE = 1.0
_FINEST = 0.00015
# The side of a cell whose diagonal is just under _NEAR.
_CELL = _NEAR / 1.74


def are_twins(one: Mesh, other: Mesh, turns: list[int]) -> bool:
    """Whether one of the turns, as `turns_between` gives them, lays the first mesh on the other."""
    comparison = _Comparison(one, other)
    return any(comparison.fits(TURNS[turn]) for turn in turns)


class _Side:
    """One of the two meshes, centred and scaled. Most copies never need `corners` or `tree`."""

    def __init__(self, mesh: Mesh) -> None:
        self.vertices, self.triangles, _ = fit(mesh)

    @cached_property
    def corners(self) -> Array:
        return self.vertices.take(self.triangles, axis=0)

    @cached_property
    def tree(self) -> TriangleTree:
        return TriangleTree(self.corners)

    def cell_keys(self, turn: Turn) -> Array:
        """(t,) int64, equal for triangles whose corners lie in the same cells after the turn."""
        # Many vertices lie at 0, which must not be a cell's border.
        cells = np.floor(turn.apply(self.vertices) / _CELL + 0.5)
        sizes = np.full(len(self.triangles), 3, np.int32)
        forward, backward = face_keys(cells, Polygons(sizes, self.triangles.ravel()))
        return np.minimum(forward, backward)


class _Triangles(NamedTuple):
    """Some triangles of the first mesh or of the second, by their (n,) indices."""

    of_first: bool
    ids: Array


class _Comparison:
    """Two meshes, to be tried under several turns of the first."""

    def __init__(self, first: Mesh, second: Mesh) -> None:
        self._first = _Side(first)
        self._second = _Side(second)
        self._second_keys = self._second.cell_keys(TURNS[0])
        self._last_stray: _Triangles | None = None

    def fits(self, turn: Turn) -> bool:
        """Whether each mesh is near the other all over, when the first is turned."""
        # A triangle that strays under one turn most likely strays under the next, so it goes first.
        if self._last_stray and self._find_stray(self._last_stray, turn, _FINEST):
            return False
        unmatched = self._unmatched(turn)
        for fineness in (_WHOLE, _FINEST):
            for triangles in unmatched:
                stray = self._find_stray(triangles, turn, fineness)
                if stray:
                    self._last_stray = stray
                    return False
        return True

    def _unmatched(self, turn: Turn) -> list[_Triangles]:
        """Each mesh's triangles that have no counterpart with its corners in the same cells.

        Most of a copy's triangles have a counterpart. They are within _NEAR of it all over, and
        need no measuring.
        """
        count = len(self._first.triangles)
        keys = np.concatenate([self._first.cell_keys(turn), self._second_keys])
        firsts = first_equal(keys[:, None])
        is_in_second = np.zeros(len(keys), np.bool_)
        is_in_second[firsts[count:]] = True
        only_in_first = np.flatnonzero(~is_in_second[firsts[:count]])
        only_in_second = np.flatnonzero(firsts[count:] >= count)
        return [_Triangles(True, only_in_first), _Triangles(False, only_in_second)]

    def _find_stray(self, triangles: _Triangles, turn: Turn, fineness: float) -> _Triangles | None:
        """One of these triangles that is not near the other mesh all over, if there is one."""
        if not len(triangles.ids):
            return None
        if triangles.of_first:
            corners = turn.apply(self._first.corners.take(triangles.ids, axis=0))
            index = self._second.tree.find_stray(corners, _NEAR, fineness)
        else:
            corners = turn.undo(self._second.corners.take(triangles.ids, axis=0))
            index = self._first.tree.find_stray(corners, _NEAR, fineness)
        if index < 0:
            return None
        return _Triangles(triangles.of_first, triangles.ids[index : index + 1])
