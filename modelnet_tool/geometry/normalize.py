"""Centre a shape, scale it into the unit sphere, and turn its axes."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from modelnet_tool.geometry.compiled import kernel
from modelnet_tool.geometry.frame import frame, in_space
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.settings import parse_axes
from modelnet_tool.shapes import Array, Cloud, Mesh


def normalize_points(cloud: Cloud, center: str) -> Cloud:
    """The cloud about its mean or its box's centre, with its farthest point at a distance of 1."""
    width = cloud.points.shape[1]
    points = in_space(cloud.points)
    middle, factor = frame(points)
    unit, shift = np.empty_like(points), np.zeros(3)
    radius = _normalize(points, middle, factor, center == "centroid", shift, unit)
    origin, scale = (middle + shift / factor)[:width], radius / factor
    if cloud.center is not None and cloud.scale is not None:
        origin, scale = origin * cloud.scale + cloud.center, scale * cloud.scale
    steps = replace(cloud.steps, center=center)
    unit = np.ascontiguousarray(unit[:, :width])
    return cloud.with_trusted(points=unit, center=origin, scale=scale, steps=steps)


def normalize_mesh(mesh: Mesh, center: str) -> Mesh:
    """The mesh about its surface's centroid or its box's centre, reaching a distance of 1.

    Only faces with an area count, so a stray vertex neither moves nor shrinks it.
    """
    surface = Surface(mesh)
    used = surface.used_vertices()
    middle, factor = frame(used)
    vertices, shift = (mesh.vertices - middle) * factor, np.zeros(3)
    if center == "centroid":
        _surface_centroid(vertices, surface.triangles, surface.areas, shift)
    x, y, z = ((used - middle) * factor - shift).T
    radius = math.sqrt((x * x + y * y + z * z).max())
    steps = replace(mesh.steps, center=center)
    return replace(mesh, vertices=(vertices - shift) / radius, steps=steps)


def turn_axes(cloud: Cloud, axes: str) -> Cloud:
    """The cloud with the source axes `axes` as its x, y and z. Normals keep their side."""
    if axes == "x,y,z":
        return cloud
    columns, signs = parse_axes(axes)

    def turn(vectors: Array | None) -> Array | None:
        if vectors is None:
            return None
        turned = np.empty_like(vectors)
        for axis, (column, sign) in enumerate(zip(columns, signs, strict=True)):
            turned[..., axis] = vectors[..., column] if sign > 0 else 0 - vectors[..., column]
        return turned

    changes = {name: turn(getattr(cloud, name)) for name in ("points", "normals", "center")}
    return cloud.with_trusted(**changes)


@kernel
def _normalize(
    points: Array, middle: Array, factor: float, by_mean: bool, shift: Array, out: Array
) -> float:
    for k in range(3):
        total = 0.0
        for i in range(len(points)):
            out[i, k] = (points[i, k] - middle[k]) * factor
            total += out[i, k]
        shift[k] = total / len(points) if by_mean else 0.0
    reach = 0.0
    for i in range(len(points)):
        x, y, z = out[i, 0] - shift[0], out[i, 1] - shift[1], out[i, 2] - shift[2]
        square = x * x + y * y + z * z
        reach = square if square > reach else reach
    # Points that all coincide have no size to scale, and keep a scale of 1.
    radius = math.sqrt(reach) if reach > 0 else factor
    for i in range(len(points)):
        for k in range(3):
            out[i, k] = (out[i, k] - shift[k]) / radius
    return radius


@kernel
def _surface_centroid(vertices: Array, triangles: Array, areas: Array, out: Array) -> None:
    x = y = z = total = 0.0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        x += areas[t] * (vertices[a, 0] + vertices[b, 0] + vertices[c, 0])
        y += areas[t] * (vertices[a, 1] + vertices[b, 1] + vertices[c, 1])
        z += areas[t] * (vertices[a, 2] + vertices[b, 2] + vertices[c, 2])
        total += 3 * areas[t]
    out[0], out[1], out[2] = x / total, y / total, z / total
