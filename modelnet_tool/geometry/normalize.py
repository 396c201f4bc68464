"""Centre a shape, scale it into the unit sphere, and turn its axes."""

import math
from typing import TypeVar

import numpy as np

from modelnet_tool.axes import UNTURNED, mirrors, parse_axes
from modelnet_tool.geometry.frame import frame, in_space
from modelnet_tool.geometry.sphere import sphere_center
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh

Shape = TypeVar("Shape", bound=Mesh | Cloud)


def normalize_points(cloud: Cloud, center: str) -> Cloud:
    """The cloud about a centre, with its farthest point at a distance of 1.

    center: "centroid" for its mean, or the centre of its "box" or smallest enclosing "sphere".
    """
    width = cloud.points.shape[1]
    points = in_space(cloud.points)
    middle, factor = frame(points)
    unit, shift = np.empty_like(points), np.zeros(3)
    if center == "centroid":
        _mean(points, middle, factor, shift)
    elif center == "sphere":
        shift = sphere_center((points - middle) * factor)
    # Points that all coincide have no size to scale, and keep a scale of 1.
    radius = _center(points, middle, factor, shift, unit.ravel()) or factor
    unit /= radius
    origin, scale = (middle + shift / factor)[:width], radius / factor
    if cloud.center is not None and cloud.scale is not None:
        origin, scale = origin * cloud.scale + cloud.center, scale * cloud.scale
    steps = cloud.history._replace(center=center)
    unit = np.ascontiguousarray(unit[:, :width])
    return cloud.updated(points=unit, center=origin, scale=scale, history=steps)


def is_normalized(cloud: Cloud, center: str) -> bool:
    return bool(np.abs(normalize_points(cloud, center).points - cloud.points).max() < 1e-5)


def normalize_mesh(mesh: Mesh, center: str) -> Mesh:
    """The mesh about a centre as above, the centroid being its surface's, reaching a distance of 1.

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
    radius = _center(used, middle, factor, shift, np.empty(used.size))
    vertices = np.empty_like(mesh.vertices)
    _center(mesh.vertices, middle, factor, shift, vertices.ravel())
    return mesh.updated(vertices=vertices / radius, history=mesh.history._replace(center=center))


def turn_axes(shape: Shape, axes: str) -> Shape:
    """The shape with the source axes `axes` as its x, y and z. Outward stays outward."""
    if axes == UNTURNED:
        return shape

    def turn(vectors: Array) -> Array:
        turned = np.empty_like(vectors)
        _turn(vectors.reshape(-1, 3), *parse_axes(axes), turned.reshape(-1, 3))
        return turned

    if isinstance(shape, Mesh):
        mesh = shape.updated(vertices=turn(shape.vertices))
        return mesh.rewound() if mirrors(axes) else mesh  # type: ignore[return-value]
    center = None if shape.center is None else turn(shape.center)
    cloud = shape.updated(points=turn(shape.points), center=center)
    return cloud.with_data({name: turn(v) for name, v in shape.directions().items()})  # type: ignore[return-value]


@kernel
def _turn(vectors: Array, columns: tuple[int, ...], signs: tuple[int, ...], out: Array) -> None:
    (x, y, z), (sx, sy, sz) = columns, signs
    for i in range(len(vectors)):
        # Adding 0 turns -0 into 0.
        out[i, 0] = vectors[i, x] * sx + 0.0
        out[i, 1] = vectors[i, y] * sy + 0.0
        out[i, 2] = vectors[i, z] * sz + 0.0


# These work on `(point - middle) * factor`, where no size or origin costs accuracy.


@kernel
def _mean(points: Array, middle: Array, factor: float, out: Array) -> None:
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
    x = y = z = total = 0.0
    for t in range(len(triangles)):
        for k in range(3 if areas[t] > 0 else 0):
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
