"""The sampling methods: a mesh to a cloud, and a cloud to a smaller one."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.random import key_of, shuffled
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.visibility import Scene
from modelnet_tool.settings import SAMPLING_OPTIONS, Settings, Steps
from modelnet_tool.shapes import Array, Cloud, Mesh

_FARTHEST = ("fps", "vertex-fps")
_AT_VERTICES = ("vertex", "vertex-fps")
_NOTHING_VISIBLE = "almost none of the surface can be seen from outside; use --surface all"


def sample_surface(mesh: Mesh, settings: Settings) -> Cloud:
    """`settings.points` points of a mesh, in its own coordinates, with normals and face ids."""
    surface = Surface(mesh)
    looks = settings.normals == "outward" or settings.surface == "visible"
    scene = Scene(surface) if looks else None
    screen = scene if settings.surface == "visible" else None
    key = key_of("sample", settings.seed, mesh.name)

    def probes(points: Array, owners: Array) -> tuple[Array, Array]:
        if settings.method in _AT_VERTICES:
            # A vertex lies on several faces; a little way into its own, it lies on that alone.
            points = surface.inward(points, owners)
        return points, surface.normals(owners)

    if settings.method in ("fps", "area"):
        points, owners = _uniform_points(surface, screen, settings.candidates, key)
    else:
        find = _vertices if settings.method in _AT_VERTICES else _face_centers
        points, owners = find(mesh, surface)
        order = shuffled(len(points), key)
        if screen:
            order = order[screen.visible(*probes(points, owners))[order]]
            if not len(order):
                raise DataError(_NOTHING_VISIBLE)
        points, owners = points.take(order, axis=0), owners[order]

    count = min(settings.points, len(points))
    chosen = farthest_points(points, count) if settings.method in _FARTHEST else np.arange(count)
    points, owners = points.take(chosen, axis=0), owners[chosen]
    places, normals = probes(points, owners)
    if scene and settings.normals == "outward":
        normals = scene.outward(places, normals, owners)
    steps = Steps(mesh.steps.origin, settings.pick(*SAMPLING_OPTIONS))
    cloud = Cloud(points, normals, mesh.face_ids[owners], name=mesh.name, steps=steps, trusted=True)
    return cloud if count == settings.points else _take(cloud, np.arange(count), settings.points)


def thin(cloud: Cloud, settings: Settings) -> Cloud:
    """`settings.points` points of a cloud: by FPS from its first point, or a random subset."""
    count = min(settings.points, len(cloud.points))
    if settings.method in _FARTHEST:
        chosen = farthest_points(cloud.points, count)
    else:
        chosen = shuffled(len(cloud.points), key_of("thin", settings.seed, cloud.name))[:count]
    thinned = _take(cloud, chosen, settings.points)
    padded = thinned.steps.padded and not is_first(thinned.points).all()
    sample = settings.pick(*SAMPLING_OPTIONS)
    thinned.steps = replace(cloud.steps, sample=sample, center=None, padded=bool(padded))
    return thinned


def _take(cloud: Cloud, chosen: Array, count: int) -> Cloud:
    """The chosen points, over and over if they are fewer than `count`."""
    rows = np.resize(chosen, count)
    columns = {name: values.take(rows, axis=0) for name, values in cloud.columns().items()}
    steps = replace(cloud.steps, padded=cloud.steps.padded or len(chosen) < count)
    return cloud.with_trusted(**columns, steps=steps)


def _uniform_points(
    surface: Surface, screen: Scene | None, count: int, key: int
) -> tuple[Array, Array]:
    """Uniform points and their triangles; with a screen, only such as can be seen."""
    if screen is None:
        return surface.draw(count, key)
    batches = []
    drawn = kept = 0
    for attempt in itertools.count():
        if kept >= count:
            break
        if drawn > 1000 * (kept + 1000):
            raise DataError(_NOTHING_VISIBLE)
        size = min(int(1.1 * (count - kept) * (drawn + 1) / (kept + 1)) + 64, 1 << 19)
        points, owners = surface.draw(size, key_of(key, attempt))
        seen = screen.visible(points, surface.normals(owners))
        batches.append((points.compress(seen, axis=0), owners[seen]))
        drawn, kept = drawn + size, kept + int(np.count_nonzero(seen))
    points, owners = (np.concatenate(column)[:count] for column in zip(*batches, strict=True))
    return points, owners


def _vertices(mesh: Mesh, surface: Surface) -> tuple[Array, Array]:
    """Each different position that a triangle with an area uses, and the first such triangle."""
    solid = np.flatnonzero(surface.areas)
    owners = np.full(len(mesh.vertices), len(mesh.triangles))
    np.minimum.at(owners, mesh.triangles.take(solid, axis=0).ravel(), solid.repeat(3))
    used = np.flatnonzero(owners < len(mesh.triangles))
    used = used[is_first(mesh.vertices.take(used, axis=0))]
    return mesh.vertices.take(used, axis=0), owners[used]


def _face_centers(mesh: Mesh, surface: Surface) -> tuple[Array, Array]:
    """The centre of each face with an area, and the triangle that it lies on.

    A concave or bent polygon's centre may not be on it; its largest triangle's stands in.
    """
    solid = np.flatnonzero(surface.areas)
    centers = surface.centers(solid)
    if mesh.polygons is None:
        return centers, solid
    _, starts, face = np.unique(mesh.face_ids[solid], return_index=True, return_inverse=True)
    areas, origin = surface.areas[solid], centers[starts][face]
    moments = np.stack([np.bincount(face, areas * k) for k in (centers - origin).T], axis=1)
    middle = origin + (moments / np.bincount(face, areas)[:, None])[face]

    # A point is on a triangle if it cuts it into three whose areas add up to the whole.
    spokes = (mesh.vertices[mesh.triangles[solid]] - middle[:, None]) * surface.factor
    pieces = np.cross(spokes, np.roll(spokes, 1, axis=1))
    holds = np.sqrt((pieces * pieces).sum(axis=2)).sum(axis=1) <= 2 * areas * (1 + 1e-11)
    best = np.lexsort((-areas, ~holds, face))[starts]
    return np.where(holds[best, None], middle[best], centers[best]), solid[best]
