"""The sampling methods: where on a mesh its points go."""

import itertools
from collections.abc import Callable

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.random import key_of, shuffled
from modelnet_tool.geometry.surface import Samples, Surface
from modelnet_tool.geometry.visibility import Scene
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

# For n points on a mesh, gives (n,) bool: True where the surface is opaque, and so really there.
OpacityTest = Callable[[Samples], Array]

# The methods that end in farthest point sampling.
FARTHEST = ("fps", "vertex-fps")
_AT_VERTICES = ("vertex", "vertex-fps")
_NOTHING_VISIBLE = "almost none of the surface can be seen from outside; use " + Flag(
    "surface", "all"
)
_NOTHING_OPAQUE = (
    "under 0.01% of the surface is opaque; crop its transparent faces, or make them opaque"
)
# Drawing stops if each point that is kept takes more tries than this.
_MOST_TRIES_TO_BE_VISIBLE = 1000
_MOST_TRIES_TO_BE_OPAQUE = 10_000
_LARGEST_BATCH = 1 << 19


def sample_surface(
    mesh: Mesh,
    count: int,
    key: int,
    *,
    method: str,
    oversample: int,
    outward: bool,
    visible: bool,
    opaque: OpacityTest | None = None,
) -> tuple[Samples, Array]:
    """At most `count` points of a mesh, and their (n, 3) float32 unit normals.

    key: seeds the random numbers.
    oversample: for "fps", how many uniform points are drawn for each that is kept.
    outward: turn each normal to the side from which its point can be seen.
    visible: keep only points that can be seen from outside.
    opaque: keep only points that pass this test.
    """
    surface = Surface(mesh)
    scene = Scene(surface) if outward or visible else None
    screen = scene if visible else None

    if method == "fps":
        samples = _uniform_points(surface, count * oversample, key, screen, opaque)
    elif method == "area":
        samples = _uniform_points(surface, count, key, screen, opaque)
    else:
        samples = _mesh_points(mesh, surface, method, key, screen, opaque)

    count = min(count, len(samples.points))
    if method in FARTHEST:
        samples = samples.take(farthest_points(samples.points, count))
    elif count < len(samples.points):
        samples = samples.take(np.arange(count))
    normals = surface.normals(samples.triangle_ids)
    if scene and outward:
        places = _places_to_look_from(surface, samples, method)
        normals = scene.outward(places, normals, samples.triangle_ids)
    return samples, normals


def _places_to_look_from(surface: Surface, samples: Samples, method: str) -> Array:
    """(n, 3) positions at which to ask whether the points can be seen."""
    if method in _AT_VERTICES:
        # A vertex lies on several faces. Moved a little into its triangle, it lies on only one.
        return surface.inward(samples.points, samples.triangle_ids)
    return samples.points


def _uniform_points(
    surface: Surface, count: int, key: int, screen: Scene | None, opaque: OpacityTest | None
) -> Samples:
    """`count` points, uniform over the surface that is opaque and visible.

    screen: the scene in which a point must be visible, or None to keep hidden points too.
    """
    if screen is None and opaque is None:
        return surface.draw(count, key)
    batches = []
    drawn_count = opaque_count = kept_count = 0
    face_count = np.count_nonzero(surface.areas > surface.areas.max() * 1e-9)
    for attempt in itertools.count():
        if kept_count >= count:
            break
        if drawn_count > _MOST_TRIES_TO_BE_OPAQUE * (opaque_count + 1000):
            raise DataError(_NOTHING_OPAQUE)
        if opaque_count > _MOST_TRIES_TO_BE_VISIBLE * (kept_count + 1000):
            raise DataError(_NOTHING_VISIBLE)
        needed = (count - kept_count) * (drawn_count + 1) / (kept_count + 1)
        # Each batch goes through all the triangles, so a large mesh is worth more spare points.
        spare = needed / 32 + min(needed / 2, face_count / 8) + 64
        batch = surface.draw(min(int(needed + spare), _LARGEST_BATCH), key_of(key, attempt))
        drawn_count += len(batch.points)

        if opaque:
            batch = batch.take(np.flatnonzero(opaque(batch)))
        opaque_count += len(batch.points)

        kept = np.arange(len(batch.points))
        if screen and len(kept):
            normals = surface.normals(batch.triangle_ids)
            kept = np.flatnonzero(screen.visible(batch.points, normals, batch.triangle_ids))
        batches.append(batch.take(kept[: count - kept_count]))
        kept_count += len(kept)
    if len(batches) == 1:
        return batches[0]
    return Samples(*map(np.concatenate, zip(*batches, strict=True)))


def _mesh_points(
    mesh: Mesh,
    surface: Surface,
    method: str,
    key: int,
    screen: Scene | None,
    opaque: OpacityTest | None,
) -> Samples:
    """All vertices or face centres that are opaque, and visible if `screen` is given, shuffled."""
    if method in _AT_VERTICES:
        samples = surface.locate(*_vertices(mesh, surface))
    else:
        samples = surface.locate(*_face_centers(mesh, surface))
    order = shuffled(len(samples.points), key)
    if opaque:
        # A vertex often lies on the very edge of its texture, where the far edge would be read.
        just_inside = samples.barycentric + (1 / 3 - samples.barycentric) / 4096
        is_opaque = opaque(samples._replace(barycentric=just_inside))
        order = order[is_opaque[order]]
        if not len(order):
            raise DataError(
                "the mesh is transparent at every point of this method; use "
                + Flag("method", "fps")
            )
    if screen:
        places = _places_to_look_from(surface, samples, method)
        normals = surface.normals(samples.triangle_ids)
        is_visible = screen.visible(places, normals, samples.triangle_ids)
        order = order[is_visible[order]]
        if not len(order):
            raise DataError(_NOTHING_VISIBLE)
    return samples.take(order)


def _vertices(mesh: Mesh, surface: Surface) -> tuple[Array, Array]:
    """The distinct (n, 3) vertices of triangles with an area, and the first triangle of each."""
    solid = np.flatnonzero(surface.areas)
    triangle_ids = np.full(len(mesh.vertices), len(mesh.triangles))
    np.minimum.at(triangle_ids, mesh.triangles.take(solid, axis=0).ravel(), solid.repeat(3))
    used = np.flatnonzero(triangle_ids < len(mesh.triangles))
    used = used[is_first(mesh.vertices.take(used, axis=0))]
    return mesh.vertices.take(used, axis=0), triangle_ids[used]


def _face_centers(mesh: Mesh, surface: Surface) -> tuple[Array, Array]:
    """The centre of each face with an area, and the triangle that it lies on.

    If a concave or bent polygon's centre is not on it, the centre of its largest triangle is used.
    """
    solid = np.flatnonzero(surface.areas)
    centers = surface.centers(solid)
    if mesh.polygons is None:
        return centers, solid
    # For each face its first triangle, and for each triangle its face.
    _, firsts, faces = np.unique(mesh.face_ids[solid], return_index=True, return_inverse=True)
    areas = surface.areas[solid]
    origins = centers[firsts][faces]
    moments = [np.bincount(faces, areas * offsets) for offsets in (centers - origins).T]
    face_areas = np.bincount(faces, areas)
    centroids = origins + (np.stack(moments, axis=1) / face_areas[:, None])[faces]

    # A point is on a triangle if the three triangles that it makes with the sides add up to it.
    spokes = (mesh.vertices[mesh.triangles[solid]] - centroids[:, None]) * surface.factor
    pieces = np.cross(spokes, np.roll(spokes, 1, axis=1))
    twice_their_area = np.sqrt((pieces * pieces).sum(axis=2)).sum(axis=1)
    holds_centroid = twice_their_area <= 2 * areas * (1 + 1e-11)
    # For each face: a triangle that holds its centroid if there is one, and else its largest.
    best = np.lexsort((-areas, ~holds_centroid, faces))[firsts]
    return np.where(holds_centroid[best, None], centroids[best], centers[best]), solid[best]
