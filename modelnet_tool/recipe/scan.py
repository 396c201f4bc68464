"""Follow each complete cloud with partial scans of its mesh."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelnet_tool.axes import UNTURNED
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Rehearsal
from modelnet_tool.geometry.frame import bounds
from modelnet_tool.geometry.normalize import turn_axes
from modelnet_tool.geometry.random import key_of
from modelnet_tool.geometry.scanning.scanner import Scanner, rehearse
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.step import Item, Step

NEEDS_MESHES = (
    "only meshes can be scanned; for completion from clouds use "
    + Flag("layout", "npy")
    + ", whose loaders crop as they go"
)


class ScanCloud(Cloud):
    """A partial scan. viewpoint: its camera's x, y, z, and its quaternion's w, x, y, z."""

    viewpoint: tuple[float, ...]


@dataclass(frozen=True)
class RequireMesh(Step):
    """Refuse a cloud before any work is spent on it."""

    def __call__(self, item: Item) -> Item:
        if isinstance(item.shape, Mesh):
            return item
        if not item.entry.files:
            raise UsageError(f"{item.entry.name} is a cloud, but " + NEEDS_MESHES)
        raise DataError("it is a cloud, but " + NEEDS_MESHES)


@dataclass(frozen=True)
class Scan(Step):
    """Give the complete cloud, and then its scans in the same frame, tagged "00", "01" and so on.

    views: how many scans a shape in train gets. A shape in any other split gets one.
    level: whether the camera looks from the side, and not from any direction.
    """

    views: int
    level: bool
    seed: int

    def __call__(self, item: Item) -> Iterator[Item]:
        assert item.sampled
        mesh = _in_frame_of_cloud(item.sampled.mesh, item)
        scanner = Scanner(mesh, _box(item.cloud, mesh), item.sampled.opaque)
        tags = view_tags(item.entry.split, self.views)
        keys = [key_of("scan", self.seed, item.cloud.name, tag) for tag in tags]
        # Scan before yielding anything, so that a shape which can't be scanned leaves no files.
        scans = [scanner.random_scan(key, self.level) for key in keys]
        yield item
        for tag, scan in zip(tags, scans, strict=True):
            cloud = ScanCloud.unchecked(scan.points, {}).updated(viewpoint=scan.viewpoint)
            yield item._replace(shape=cloud, tag=tag, is_extra=True)

    def rehearsals(self) -> list[Rehearsal]:
        return [rehearse]


def view_tags(split: str, views: int) -> list[str]:
    """The tag of each scan of a shape in this split."""
    count = views if split == "train" else 1
    return [f"{view:02d}" for view in range(count)]


def _in_frame_of_cloud(mesh: Mesh, item: Item) -> Mesh:
    """The mesh, turned, moved and scaled as the item's cloud has been. Its triangles stay."""
    cloud = item.cloud
    vertices = Cloud.unchecked(mesh.vertices, {}).updated(center=mesh.center)
    vertices = turn_axes(vertices, item.upright_by or UNTURNED)
    if cloud.center is None or cloud.scale is None:
        return mesh.updated(vertices=vertices.points)
    # The mesh's centre and scale, like the cloud's, lead back to the original file's coordinates.
    mesh_center = np.zeros(3) if vertices.center is None else vertices.center
    mesh_scale = mesh.scale or 1.0
    origin = (cloud.center - mesh_center) / mesh_scale
    return mesh.updated(vertices=(vertices.points - origin) / (cloud.scale / mesh_scale))


def _box(cloud: Cloud, mesh: Mesh) -> Array:
    """The (2, 3) box that the camera looks at.

    It is the cloud's box, which no stray speck or transparent margin widens. The mesh's is used
    only if the cloud has too few points to tell the shape's size.
    """
    if cloud.history.padded or len(cloud) == 1:
        return bounds(Surface(mesh).used_vertices())
    return bounds(cloud.points)
