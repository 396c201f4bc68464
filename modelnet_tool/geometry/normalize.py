"""Centre a shape, scale it, and turn its axes.

center: "centroid" for the mean, or the centre of the "box" or of the smallest enclosing "sphere".
scale: divide by the "radius" about that centre, by the box's "diagonal", or by a number in the
units of the shape's first source: the original file, before any normalising.
"""

import math

import numpy as np

from modelnet_tool.axes import UNTURNED, mirrors, parse_axes
from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import bounds, frame, in_space
from modelnet_tool.geometry.sphere import sphere_center
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh


def normalize_points(cloud: Cloud, center: str, scale: str | float = "radius") -> Cloud:
    """The cloud, centred and scaled. Its `points * scale + center` are the first source's."""
    width = cloud.points.shape[1]
    points = in_space(cloud.points)
    middle, factor = frame(points)
    shift = np.zeros(3)
    if center == "centroid":
        _mean(points, middle, factor, shift)
    elif center == "sphere":
        shift = sphere_center((points - middle) * factor)
    centered = np.empty_like(points)
    radius = _center(points, middle, factor, shift, centered.ravel())
    divisor = _divisor(cloud, scale, centered, radius, factor)
    centered /= divisor
    cloud = cloud.updated(points=np.ascontiguousarray(centered[:, :width]))
    origin = (middle + shift / factor)[:width]
    return _recorded(cloud, origin, divisor / factor, center, scale)


def normalize_mesh(mesh: Mesh, center: str, scale: str | float = "radius") -> Mesh:
    """The mesh, centred and scaled as a cloud is. Its centroid is that of its surface.

    Only faces with an area count, so a stray vertex neither moves nor shrinks it.
    """
    surface = Surface(mesh)
    used = surface.used_vertices()
    middle, factor = frame(used)
    shift = np.zeros(3)
    if center == "centroid":
        _surface_centroid(mesh.vertices, surface.triangles, surface.areas, middle, factor, shift)
    elif center == "sphere":
        shift = sphere_center((used - middle) * factor)
    centered = np.empty_like(used)
    radius = _center(used, middle, factor, shift, centered.ravel())
    divisor = _divisor(mesh, scale, centered, radius, factor)
    vertices = np.empty_like(mesh.vertices)
    _center(mesh.vertices, middle, factor, shift, vertices.ravel())
    mesh = mesh.updated(vertices=vertices / divisor)
    return _recorded(mesh, middle + shift / factor, divisor / factor, center, scale)


def is_normalized(cloud: Cloud, center: str) -> bool:
    """Whether a cloud is already centred in this way, and scaled as its history says."""
    return hardly_moved(cloud, normalize_points(cloud, center, cloud.history.scale))


def hardly_moved(before: Cloud, after: Cloud) -> bool:
    """Whether normalising changed a cloud by no more than the rounding of a file would."""
    moved = np.abs(after.points - before.points).max()
    return bool(moved < 1e-5 or moved < 1e-5 * np.abs(after.points).max())


def _divisor(
    shape: Mesh | Cloud, scale: str | float, centered: Array, radius: float, factor: float
) -> float:
    """What to divide the (n, 3) centred points by. They and `radius` include `factor` already."""
    if not isinstance(scale, str):
        divisor = scale / (shape.scale or 1.0) * factor
        if radius and not 1e-30 < radius / (divisor or math.nan) < 1e30:
            raise DataError(Flag("scale", scale) + " gives it a size that float32 can't hold")
        return divisor
    if not radius:
        # Points that all coincide have no size to scale, and keep a scale of 1.
        return factor
    if scale == "radius":
        return radius
    low, high = bounds(centered)
    x, y, z = (high - low).tolist()
    return math.sqrt(x * x + y * y + z * z)


def _recorded[AnyShape: (Mesh, Cloud, Mesh | Cloud)](
    shape: AnyShape, origin: Array, size: float, center: str, scale: str | float
) -> AnyShape:
    """The shape, with a record that `origin` was subtracted and the rest divided by `size`.

    That is combined with any earlier normalising, so the record leads back to the first source.
    """
    if shape.center is not None and shape.scale is not None:
        origin = origin * shape.scale + shape.center
        size *= shape.scale
    if not isinstance(scale, str):
        size = scale
    history = shape.history._replace(center=center, scale=scale)
    return shape.updated(center=origin, scale=size, history=history)


def turn_axes[AnyShape: (Mesh, Cloud, Mesh | Cloud)](shape: AnyShape, axes: str) -> AnyShape:
    """Turn a shape: with "x,z,-y", its z becomes y and its -y becomes z.

    If the turn mirrors a mesh, its faces are rewound, so that outward stays outward.
    """
    if axes == UNTURNED:
        return shape
    center = None if shape.center is None else _turned(shape.center, axes)
    if isinstance(shape, Mesh):
        mesh = shape.updated(vertices=_turned(shape.vertices, axes), center=center)
        return mesh.rewound() if mirrors(axes) else mesh
    directions = {name: _turned(values, axes) for name, values in shape.directions().items()}
    points = _turned(shape.points, axes)
    return shape.updated(points=points, point_data=shape.point_data | directions, center=center)


def _turned(vectors: Array, axes: str) -> Array:
    turned = np.empty_like(vectors)
    _turn(vectors.reshape(-1, 3), *parse_axes(axes), turned.reshape(-1, 3))
    return turned


@kernel
def _turn(vectors: Array, columns: tuple[int, ...], signs: tuple[int, ...], out: Array) -> None:
    (x, y, z), (sx, sy, sz) = columns, signs
    for i in range(len(vectors)):
        # Adding 0 turns -0 into 0.
        out[i, 0] = vectors[i, x] * sx + 0.0
        out[i, 1] = vectors[i, y] * sy + 0.0
        out[i, 2] = vectors[i, z] * sz + 0.0


# The kernels below work on `(point - middle) * factor`, which is near 1 in size. So a shape that is
# huge, tiny or far from the origin loses no accuracy.


@kernel
def _mean(points: Array, middle: Array, factor: float, out: Array) -> None:
    """Write the mean of the points to `out`."""
    x = y = z = 0.0
    for i in range(len(points)):
        x += (points[i, 0] - middle[0]) * factor
        y += (points[i, 1] - middle[1]) * factor
        z += (points[i, 2] - middle[2]) * factor
    out[0], out[1], out[2] = x / len(points), y / len(points), z / len(points)


@kernel
def _surface_centroid(
    vertices: Array, triangles: Array, areas: Array, middle: Array, factor: float, out: Array
) -> None:
    """Write the mean of the surface, weighted by area, to `out`."""
    x = y = z = total = 0.0
    for t in range(len(triangles)):
        if areas[t] <= 0:
            continue
        for k in range(3):
            x += (vertices[triangles[t, k], 0] - middle[0]) * factor * areas[t]
            y += (vertices[triangles[t, k], 1] - middle[1]) * factor * areas[t]
            z += (vertices[triangles[t, k], 2] - middle[2]) * factor * areas[t]
        total += 3 * areas[t]
    out[0], out[1], out[2] = x / total, y / total, z / total


@kernel
def _center(points: Array, middle: Array, factor: float, shift: Array, out: Array) -> float:
    """Write the points less `shift` to the flat `out`, and give their greatest norm."""
    reach = 0.0
    for i in range(len(points)):
        x = (points[i, 0] - middle[0]) * factor - shift[0]
        y = (points[i, 1] - middle[1]) * factor - shift[1]
        z = (points[i, 2] - middle[2]) * factor - shift[2]
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = x, y, z
        square = x * x + y * y + z * z
        reach = square if square > reach else reach
    return math.sqrt(reach)
