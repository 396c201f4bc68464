"""Make partial scans of a mesh."""

import math
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.distinct import first_equal, is_first
from modelnet_tool.geometry.random import key_of
from modelnet_tool.geometry.sampling import OpacityTest
from modelnet_tool.geometry.scanning.camera import Camera, random_direction
from modelnet_tool.geometry.scanning.rasterizer import Rasterizer
from modelnet_tool.geometry.scanning.thinning import thinned_pixels
from modelnet_tool.geometry.surface import Samples, Surface
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

LEAST_POINTS = 64
# From the centre of the box, as a multiple of its longest side.
_CAMERA_DISTANCE = 1.4
# A scan is thinned to one point in each cube of this side, as a share of the box's diagonal.
_CUBE_SIDE = 0.01
# A view with too few points is replaced by another. The first retries keep the camera level, if
# that was asked for. The later ones may look from any direction.
_RETRIES = 8
_RETRIES_FROM_ANYWHERE = 24


class PartialScan(NamedTuple):
    """What one camera sees of a mesh.

    points: (n, 3) float64. viewpoint: the camera's x, y, z, and its quaternion's w, x, y, z.
    """

    points: Array
    viewpoint: tuple[float, ...]


class Scanner:
    """Scans one mesh, with a camera that looks at the centre of a box.

    box: (2, 3), its least and its greatest corner, which must differ.
    opaque: a hit that fails this test gives no point, though it hides what lies behind it.
    with_ids: whether to record the triangle of each hit, which the method `hits` needs.

    It draws and thins in a frame in which the box's centre is the origin and its diagonal is 1.
    """

    def __init__(
        self, mesh: Mesh, box: Array, opaque: OpacityTest | None, with_ids: bool = False
    ) -> None:
        low, high = box
        self._center = low / 2 + high / 2
        longest_side = float((high - low).max())
        x, y, z = ((high - low) / longest_side).tolist()
        self._diagonal = longest_side * math.sqrt(x * x + y * y + z * z)
        self._distance = _CAMERA_DISTANCE * longest_side / self._diagonal
        self._opaque = opaque

        with_ids = with_ids or opaque is not None
        vertices, triangles, self._triangle_ids = _without_repeats(mesh)
        vertices = (vertices - self._center) / self._diagonal
        self._rasterizer = Rasterizer(vertices, triangles, with_ids)
        self._surface = Surface(mesh) if with_ids else None

    def hits(self, eye: Array) -> Samples:
        """Every hit that is seen from the (3,) point `eye`, row by row."""
        x, y, z = ((eye - self._center) / self._diagonal).tolist()
        if not (x or y or z):
            raise DataError("eye is the centre of the mesh's box, so it looks nowhere; move it")
        camera = Camera.at((x, y, z))
        self._draw(camera)
        return self._located(camera, np.flatnonzero(self._rasterizer.image))

    def random_scan(self, key: int, level: bool) -> PartialScan:
        """A thinned scan from a random direction. With `level`, side views are tried first."""
        image = self._rasterizer.image
        for attempt in range(1 + _RETRIES + _RETRIES_FROM_ANYWHERE):
            x, y, z = random_direction(key_of(key, attempt), level and attempt <= _RETRIES)
            camera = Camera.at((x * self._distance, y * self._distance, z * self._distance))
            self._draw(camera)
            pixels = thinned_pixels(image, camera, _CUBE_SIDE, key)
            if len(pixels) >= LEAST_POINTS:
                placed = camera.placed(self._center, self._diagonal)
                viewpoint = (*placed.eye, *camera.quaternion())
                return PartialScan(placed.points(image, pixels), viewpoint)
        raise DataError(
            f"it is too thin to scan: none of {attempt + 1} views has {LEAST_POINTS} points; "
            "thicken it, or remove any part that lies far from the rest"
        )

    def _draw(self, camera: Camera) -> None:
        self._rasterizer.draw(camera)
        if self._opaque:
            pixels = np.flatnonzero(self._rasterizer.image)
            is_opaque = self._opaque(self._located(camera, pixels))
            self._rasterizer.image[pixels[~is_opaque]] = 0

    def _located(self, camera: Camera, pixels: Array) -> Samples:
        """The hits of (n,) pixels, with their places on their triangles."""
        assert self._surface
        points = camera.placed(self._center, self._diagonal).points(self._rasterizer.image, pixels)
        triangle_ids = self._triangle_ids[self._rasterizer.triangle_ids[pixels]]
        return self._surface.locate(points, triangle_ids)


def rehearse() -> None:
    """Scan one triangle, so that the kernels are compiled."""
    mesh = Mesh(np.eye(3), [[0, 1, 2]])
    Scanner(mesh, np.array([[0.0, 0, 0], [1, 1, 1]]), None).random_scan(0, level=True)


def _without_repeats(mesh: Mesh) -> tuple[Array, Array, Array]:
    """The mesh without repeats: its vertices, its triangles, and each triangle's original index.

    Models from CAD often have each vertex several times, and each triangle in both windings.
    """
    firsts = first_equal(mesh.vertices)
    is_new = firsts == np.arange(len(firsts))
    new_ids = is_new.cumsum(dtype=np.int32) - 1
    triangles = new_ids.take(firsts).take(mesh.triangles)

    a, b, c = triangles.T.astype(np.int64, order="C")
    least = np.minimum(np.minimum(a, b), c)
    greatest = np.maximum(np.maximum(a, b), c)
    # The sorted corners are a key's digits. Beyond two million vertices it wraps, and is a hash.
    base = len(firsts) | 1
    keys = (least * base + (a + b + c - least - greatest)) * base + greatest
    ids = np.flatnonzero(is_first(keys[:, None]))
    return mesh.vertices.compress(is_new, axis=0), triangles.take(ids, axis=0), ids
