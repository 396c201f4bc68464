"""The sampling methods: where on a mesh its points go."""

import itertools

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.random import key_of, shuffled
from modelnet_tool.geometry.surface import Samples, Surface
from modelnet_tool.geometry.visibility import Scene
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

FARTHEST = ("fps", "vertex-fps")
_AT_VERTICES = ("vertex", "vertex-fps")
_NOTHING_VISIBLE = "almost none of the surface can be seen from outside; use --surface all"


def sample_surface(
    mesh: Mesh, count: int, key: int, *, method: str, oversample: int, outward: bool, visible: bool
) -> tuple[Samples, Array]:
    """At most `count` points of a mesh, and their (n, 3) float32 unit normals."""
    surface = Surface(mesh)
    scene = Scene(surface) if outward or visible else None
    screen = scene if visible else None

    def probes(samples: Samples) -> tuple[Array, Array]:
        points, triangle_ids, _ = samples
        if method in _AT_VERTICES:
            # A vertex lies on several faces; a little way into its own, it lies on that alone.
            points = surface.inward(points, triangle_ids)
        return points, surface.normals(triangle_ids)

    if method in ("fps", "area"):
        candidates = count * (oversample if method == "fps" else 1)
        samples = _uniform_points(surface, screen, candidates, key)
    else:
        find = _vertices if method in _AT_VERTICES else _face_centers
        samples = surface.locate(*find(mesh, surface))
        order = shuffled(len(samples.points), key)
        if screen:
            order = order[screen.visible(*probes(samples), samples.triangle_ids)[order]]
            if not len(order):
                raise DataError(_NOTHING_VISIBLE)
        samples = samples.take(order)

    count = min(count, len(samples.points))
    chosen = farthest_points(samples.points, count) if method in FARTHEST else np.arange(count)
    samples = samples.take(chosen)
    places, normals = probes(samples)
    if scene and outward:
        normals = scene.outward(places, normals, samples.triangle_ids)
    return samples, normals


def _uniform_points(surface: Surface, screen: Scene | None, count: int, key: int) -> Samples:
    """Uniform points; with a screen, only such as can be seen."""
    if screen is None:
        return surface.draw(count, key)
    batches = []
    drawn = kept = 0
    faces = np.count_nonzero(surface.areas > surface.areas.max() * 1e-9)
    for attempt in itertools.count():
        if kept >= count:
            break
        if drawn > 1000 * (kept + 1000):
            raise DataError(_NOTHING_VISIBLE)
        needed = (count - kept) * (drawn + 1) / (kept + 1)
        # Each batch goes through all the triangles, so a large mesh is worth more spare points.
        spare = needed / 32 + min(needed / 2, faces / 8) + 64
        size = min(int(needed + spare), 1 << 19)
        samples = surface.draw(size, key_of(key, attempt))
        normals = surface.normals(samples.triangle_ids)
        seen = np.flatnonzero(screen.visible(samples.points, normals, samples.triangle_ids))
        batches.append(samples.take(seen[: count - kept]))
        drawn, kept = drawn + size, kept + len(seen)
    return (
        batches[0]
        if len(batches) == 1
        else Samples(*map(np.concatenate, zip(*batches, strict=True)))
    )


def _vertices(mesh: Mesh, surface: Surface) -> tuple[Array, Array]:
    """Each different position that a triangle with an area uses, and the first such triangle."""
    solid = np.flatnonzero(surface.areas)
    triangle_ids = np.full(len(mesh.vertices), len(mesh.triangles))
    np.minimum.at(triangle_ids, mesh.triangles.take(solid, axis=0).ravel(), solid.repeat(3))
    used = np.flatnonzero(triangle_ids < len(mesh.triangles))
    used = used[is_first(mesh.vertices.take(used, axis=0))]
    return mesh.vertices.take(used, axis=0), triangle_ids[used]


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
