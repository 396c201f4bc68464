"""Turn a mesh or a cloud into the coloured points that every kind of picture is made of."""

import math
from typing import Literal, NamedTuple

import numpy as np

from modelnet_tool.axes import UNTURNED, parse_axes, without_mirror
from modelnet_tool.geometry.frame import frame, in_space
from modelnet_tool.geometry.sampling import sample_surface
from modelnet_tool.inspection.parts import find_parts
from modelnet_tool.inspection.pictures.legend import Legend
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.face_labels import point_parts
from modelnet_tool.recipe.painting import has_color, point_colors
from modelnet_tool.recipe.transparency import without_clear_faces

Coloring = Literal["own", "parts", "normals", "height"]

_MOST_OF_A_CLOUD = 50_000
_LOW_COLOR = (0.1, 0.25, 0.6)
_HIGH_COLOR = (0.95, 0.6, 0.1)


class Subject(NamedTuple):
    """A shape to draw.

    turn: the change of axes that makes y its up axis, such as "x,z,-y", if that is known.
    parts: the value of --parts. With it, parts are shown in place of the shape's own colours.
    """

    shape: Mesh | Cloud
    turn: str | None = None
    parts: str | None = None


class Dots(NamedTuple):
    """A shape as coloured points.

    points: (n, 3), upright and within the unit sphere. normals: (n, 3), if the shape has any.
    colors: (n, 3), in 0 to 1. coloring: what the colours show; "own" is the shape's real colours.
    is_surface: whether the points stand for a mesh, and are to be drawn with no gaps between.
    """

    points: Array
    normals: Array | None
    colors: Array
    coloring: Coloring
    is_surface: bool


def dots_of(subject: Subject, count: int, legend: Legend) -> Dots:
    """A mesh gives `count` dots, and a cloud its own points. Their parts join the legend.

    Their colours are the shape's own, or else show the part, the normal or the height.
    """
    is_surface = isinstance(subject.shape, Mesh)
    if isinstance(subject.shape, Mesh):
        cloud = _points_of_mesh(subject.shape, count, subject.parts)
    else:
        cloud = _points_of_cloud(subject.shape, subject.parts)

    # A mirror would show lettering backwards, and a left shoe as a right one.
    columns, signs = parse_axes(without_mirror(subject.turn or UNTURNED))
    points = _in_unit_sphere(in_space(cloud.points))[:, columns] * signs
    normals = None if cloud.normals is None else cloud.normals[:, columns] * signs

    shows_parts = cloud.parts is not None and (subject.parts is not None or cloud.colors is None)
    if shows_parts:
        colors = legend.colors(cloud.parts, cloud.part_names)
        return Dots(points, normals, colors, "parts", is_surface)
    if cloud.colors is not None:
        return Dots(points, normals, cloud.colors / 255, "own", is_surface)
    if normals is not None:
        # A mesh's winding is often wrong, so both sides of a face get one colour.
        directions = np.abs(normals) if is_surface else normals.clip(-1, 1)
        return Dots(points, normals, 0.45 + 0.42 * directions, "normals", is_surface)
    height = (points[:, 1:2] + 1) / 2
    colors = (1 - height) * _LOW_COLOR + height * _HIGH_COLOR
    return Dots(points, None, colors, "height", is_surface)


def _points_of_mesh(mesh: Mesh, count: int, parts_option: str | None) -> Cloud:
    """Points on what is not transparent, with their parts if asked for, or else their colours."""
    parts = find_parts(mesh, parts_option)
    is_painted = parts is None and has_color(mesh)
    mesh, opacity_test = without_clear_faces(mesh)
    # The two sides of a sheet may differ in colour, so painted points need their outward normals.
    samples, normals = sample_surface(
        mesh,
        count,
        0,
        method="area",
        oversample=1,
        outward=is_painted,
        visible=False,
        opaque=opacity_test,
    )
    cloud = Cloud.unchecked(samples.points, {"normals": normals})
    if parts is not None:
        cloud = cloud.with_data({"parts": point_parts(parts, mesh, samples)})
        return cloud.updated(part_names=parts.names)
    if is_painted:
        colors, _ = point_colors(mesh, samples, normals)
        return cloud.with_data({"colors": colors})
    return cloud


def _points_of_cloud(cloud: Cloud, parts_option: str | None) -> Cloud:
    """The cloud with the parts that are asked for, thinned to evenly spaced rows if it is large."""
    parts = find_parts(cloud, parts_option)
    if parts is not None:
        cloud = cloud.with_data({"parts": parts.labels}).updated(part_names=parts.names)
    step = math.ceil(len(cloud) / _MOST_OF_A_CLOUD)
    return cloud.take(np.arange(0, len(cloud), step))


def _in_unit_sphere(points: Array) -> Array:
    """(n, 3) points about the centre of their box, scaled so that the farthest is at 1."""
    center, factor = frame(points)
    centered = (points - center) * factor
    radius = np.linalg.norm(centered, axis=1).max()
    return centered / (radius or 1)
