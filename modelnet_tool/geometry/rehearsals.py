"""The slow-to-compile steps of sampling, each tried on a tiny input.

On a first run, `Workers.rehearse` gives these to workers that would otherwise wait. Each calls a
step as a job does, and so compiles that step's kernels without waiting for any other step's.
"""

from collections.abc import Callable

import numpy as np

from modelnet_tool.geometry.back_to_back import on_facing_side
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.visibility import Scene
from modelnet_tool.geometry.visibility.occluders import no_occluders
from modelnet_tool.geometry.visibility.screening import find_visible
from modelnet_tool.geometry.visibility.sightlines import Sightlines, sightlines
from modelnet_tool.geometry.visibility.votes import count_votes
from modelnet_tool.model.mesh import Mesh


def sampling_rehearsals(
    *, outward: bool, visible: bool, fps: bool, colors: bool
) -> list[Callable[[], object]]:
    """The rehearsals for a job that samples meshes, with the slowest to compile first.

    outward, visible, fps, colors: whether the job turns normals outward, keeps only the visible
    surface, picks the farthest points, and colours them.
    """
    rehearsals: list[Callable[[], object]] = []
    if visible:
        rehearsals.append(_screen)
    elif outward:
        rehearsals.append(_vote)
    rehearsals.append(_draw)
    if fps:
        rehearsals.append(_pick_farthest)
    if outward or visible:
        rehearsals.append(_arrange_scene)
    if colors:
        rehearsals.append(_find_facing_side)
    return rehearsals


def _screen() -> None:
    find_visible(no_occluders(), _unseen_point())


def _vote() -> None:
    count_votes(no_occluders(), _unseen_point(), views=1)


def _pick_farthest() -> None:
    farthest_points(np.eye(3), 2)


def _draw() -> None:
    _triangle().draw(1, key=0)


def _arrange_scene() -> None:
    Scene(_triangle())


def _find_facing_side() -> None:
    sheet = Mesh(np.eye(3), [[0, 1, 2], [2, 1, 0]])
    surface = Surface(sheet)
    samples = surface.draw(1, key=0)
    on_facing_side(sheet, samples, -surface.normals(samples.triangle_ids))


def _unseen_point() -> Sightlines:
    """One point with a normal of 0. It faces no view, so the search goes through all of them."""
    return sightlines(np.zeros((1, 3), np.float32), np.zeros((1, 3), np.float32))


def _triangle() -> Surface:
    return Surface(Mesh(np.eye(3), [[0, 1, 2]]))
