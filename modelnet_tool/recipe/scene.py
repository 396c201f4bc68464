"""Make a scene of a scan or a mesh: a cloud of any size, z up, whose points have ids and labels."""

import math
from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.geometry.surface import Samples, Surface
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.part_ids import NO_LABEL
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.sample import Sample
from modelnet_tool.recipe.step import Item, Sampled, Step
from modelnet_tool.recipe.transparency import without_clear_faces
from modelnet_tool.recipe.turn import StandOnZ
from modelnet_tool.settings import MAX_CANDIDATES, Settings

_METHODS = ("area", "vertex")
# A mesh gets this many points for each voxel x voxel of its area.
_POINTS_PER_VOXEL = 4
# Row k: the barycentric weights of a triangle's second and third corner, for a point at corner k.
_WEIGHTS_AT_CORNER = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])


def scene_steps(steps: Steps) -> list[Step]:
    """All that a scene goes through before it is thinned and cut."""
    settings = steps.settings
    if settings.method == "vertex":
        to_cloud: Step = TakeVertices()
    else:
        to_cloud = SampleByArea(settings.voxel, steps.sample())
    return [
        *steps.choosing_parts(),
        to_cloud,
        *steps.labels_and_colors(),
        StandOnZ(settings.axes),
        FillIds(),
    ]


def require_scene_method(settings: Settings) -> None:
    """Refuse the methods that choose a fixed number of points."""
    if settings.method not in _METHODS:
        raise UsageError(
            Flag("method", settings.method)
            + " can't apply to scenes; thin them with "
            + Flag("voxel")
            + ", or take a mesh's vertices with "
            + Flag("method", "vertex")
        )


@dataclass(frozen=True)
class SampleByArea(Step):
    """Draw enough points on a mesh to fill its voxels. A point's id is its face."""

    voxel: float | None
    sample: Sample

    def __call__(self, item: Item) -> Item:
        mesh = item.shape
        if not isinstance(mesh, Mesh):
            return item
        count = self._count(mesh)
        item = self.sample.sampled(item, mesh, count)
        cloud = item.cloud
        return item.with_shape(cloud.with_data({"point_ids": cloud.face_ids, "face_ids": None}))

    def _count(self, mesh: Mesh) -> int:
        scale = mesh.scale or 1.0
        area = Surface(mesh).area * scale * scale
        if self.voxel is None:
            raise UsageError(
                f"{mesh.name} is a mesh, with an area of {area:.3g}; say how far apart its points "
                "are to be, as with "
                + Flag("voxel", _voxel_for(area, 1_000_000))
                + ", or take its vertices with "
                + Flag("method", "vertex")
            )
        count = _POINTS_PER_VOXEL * area / self.voxel / self.voxel
        if count > MAX_CANDIDATES:
            raise DataError(
                f"its area of {area:.3g} needs {count:.3g} points, over the limit of "
                f"{MAX_CANDIDATES:,}; use " + Flag("voxel", _voxel_for(area, MAX_CANDIDATES))
            )
        return max(math.ceil(count), 1)


@dataclass(frozen=True)
class TakeVertices(Step):
    """Make a cloud of the vertices that a mesh's faces use. A point's id is its vertex."""

    def __call__(self, item: Item) -> Item:
        if not isinstance(item.shape, Mesh):
            return item
        mesh, opaque = without_clear_faces(item.shape)
        surface = Surface(mesh)
        vertex_ids, corners = _first_corners(mesh, surface)
        triangle_ids, corner_in_triangle = np.divmod(corners, 3)
        points = mesh.vertices.take(vertex_ids, axis=0)
        samples = Samples(points, triangle_ids, _WEIGHTS_AT_CORNER[corner_in_triangle])
        point_data = {"normals": surface.normals(triangle_ids), "point_ids": vertex_ids}
        cloud = Cloud.unchecked(points, point_data).updated(
            name=mesh.name,
            center=mesh.center,
            scale=mesh.scale,
            history=mesh.history,
            notes=mesh.notes,
        )
        cloud = cloud.noting({Note.LOOSE_POINTS: len(mesh.vertices) - len(points)})
        return item._replace(shape=cloud, sampled=Sampled(mesh, samples, opaque))


@dataclass(frozen=True)
class FillIds(Step):
    """If a cloud has no point ids, use its rows in the source. If it has no parts, use NO_LABEL."""

    def __call__(self, item: Item) -> Item:
        cloud = item.cloud
        if "point_ids" not in cloud.point_data:
            cloud = cloud.with_data({"point_ids": _source_rows(cloud)})
        if cloud.parts is None:
            cloud = cloud.with_data({"parts": np.full(len(cloud), NO_LABEL, np.int32)})
        # No later step needs the mesh or the samples on it, and they may be large.
        return item._replace(shape=cloud, sampled=None, mesh_parts=None)


def round_up(length: float) -> float:
    """The least of ..., 0.5, 1, 2, 5, 10, ... that is at least this length."""
    exponent = math.floor(math.log10(length))
    candidates = (float(f"{digits}e{exponent}") for digits in (1, 2, 5, 10, 20))
    rounded = next(each for each in candidates if each >= length)
    return int(rounded) if 1 <= rounded < 1e15 else rounded


def _voxel_for(area: float, most_points: int) -> float:
    """A round voxel size with which a mesh of this area gets at most `most_points` points."""
    side = math.sqrt(_POINTS_PER_VOXEL * area / most_points)
    if not 0 < side < math.inf:
        raise DataError("its size is beyond what float32 can hold; scale it")
    return round_up(side)


def _first_corners(mesh: Mesh, surface: Surface) -> tuple[Array, Array]:
    """The (n,) int32 vertices that triangles with an area use, and the first corner to use each.

    The corners of triangle t are 3t, 3t + 1 and 3t + 2.
    """
    solid_corners = np.flatnonzero(np.repeat(surface.areas > 0, 3))
    no_corner = mesh.triangles.size
    first = np.full(len(mesh.vertices), no_corner, np.int64)
    np.minimum.at(first, mesh.triangles.ravel()[solid_corners], solid_corners)
    used = np.flatnonzero(first < no_corner)
    return used.astype(np.int32), first[used]


def _source_rows(cloud: Cloud) -> Array:
    """(n,) int32: the row that each point had before any were dropped."""
    if cloud.kept_rows is None:
        return np.arange(len(cloud), dtype=np.int32)
    return np.arange(len(cloud.kept_rows), dtype=np.int32)[cloud.kept_rows]
