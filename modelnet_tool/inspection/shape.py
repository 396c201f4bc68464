"""Inspect one mesh or cloud."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS, read_shape
from modelnet_tool.geometry.distinct import first_equal, is_first
from modelnet_tool.geometry.fps_order import is_in_fps_order
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.report import Item, Report
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import sentences
from modelnet_tool.model.point_data import ATTRIBUTES
from modelnet_tool.recipe.painting import describe_details

_WORTH_A_NOTE = {
    "zero_area_faces": "faces with zero area, which are never drawn",
    "repeated_faces": "repeated faces, which are drawn from twice as often",
    "back_to_back_faces": "back-to-back faces, which repeat another with the opposite winding",
    "unused_vertices": "unused vertices",
    "repeated_points": "repeated points",
}


def inspect_shape(path: Path, columns: tuple[str, ...] | None) -> Report:
    known = FORMATS.get(path.suffix.lower())
    report = Report("mesh" if known and known.holds == "mesh" else "cloud", str(path))
    try:
        shape = read_shape(path, columns)
        report.facts = shape_facts(shape)
    except DataError as error:
        report.problems.append(error.at(path))
        return report
    report.kind = type(shape).__name__.lower()
    report.offer([""], lambda _: Item("", path.name, lambda: shape))
    for name, text in _WORTH_A_NOTE.items():
        if count := getattr(report.facts, name, 0):
            report.note(f"{text}: {count:,}")
    for text in sentences(shape.notes):
        report.note(text)
    return report


def shape_facts(shape: Mesh | Cloud) -> MeshFacts | CloudFacts:
    return MeshFacts(shape) if isinstance(shape, Mesh) else CloudFacts(shape)


@dataclass(init=False)
class MeshFacts:
    def __init__(self, mesh: Mesh) -> None:
        surface = Surface(mesh)
        solid = np.bincount(mesh.face_ids, surface.areas, mesh.face_count) > 0
        corners = mesh.polygons.corners if mesh.polygons else mesh.triangles.ravel()
        self.vertices, self.faces = len(mesh.vertices), mesh.face_count
        self.triangles, self.edges = len(mesh.triangles), mesh.edges
        self.area, self.bounds = surface.area, _box(mesh.vertices)
        self.zero_area_faces = int((~solid).sum())
        self.repeated_faces, self.back_to_back_faces = _repeats(mesh, corners, solid)
        vars(self).update(describe_details(mesh))
        self.unused_vertices = int((np.bincount(corners, minlength=self.vertices) == 0).sum())


def _repeats(mesh: Mesh, corners: Array, solid: Array) -> tuple[int, int]:
    sizes = mesh.polygons.sizes if mesh.polygons else np.full(mesh.face_count, 3)
    # Faces are compared by position, since ModelNet lists most vertices more than once.
    places, starts = first_equal(mesh.vertices)[corners], np.cumsum(sizes) - sizes
    repeated = opposed = 0
    for size in np.unique(sizes[solid]):
        faces = places[starts[solid & (sizes == size), None] + np.arange(size)]
        firsts = first_equal(np.vstack([_from_least(faces), _from_least(faces[:, ::-1])]))
        own, reverse = firsts[: len(faces)], firsts[len(faces) :]
        is_new = own == np.arange(len(faces))
        repeated += int((~is_new).sum())
        opposed += int((is_new & (reverse < own)).sum())
    return repeated, opposed


def _from_least(faces: Array) -> Array:
    """Each face's corners in the same cycle, from its least."""
    columns = (faces.argmin(axis=1)[:, None] + np.arange(faces.shape[1])) % faces.shape[1]
    return np.take_along_axis(faces, columns, axis=1)


@dataclass(init=False)
class CloudFacts:
    def __init__(self, cloud: Cloud) -> None:
        self.points, self.dimensions = cloud.points.shape
        self.bounds = _box(cloud.points)
        self.radius = float(np.hypot.reduce(cloud.points, axis=1).max())
        vars(self).update({a.name: a.name in cloud.point_data for a in ATTRIBUTES[:4]})
        self.parts = None if cloud.parts is None else np.unique(cloud.parts).tolist()
        self.fps_order = is_in_fps_order(cloud.points)
        self.repeated_points = int((~is_first(cloud.points)).sum())
        steps = cloud.history.options() | {"from": cloud.history.origin}
        self.steps = {name: value for name, value in steps.items() if value is not None}


def _box(points: Array) -> list[list[float]]:
    return [points.min(axis=0).tolist(), points.max(axis=0).tolist()]
