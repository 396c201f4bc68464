"""Inspect one mesh or cloud."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS, read_shape
from modelnet_tool.geometry.distinct import first_equal, is_first
from modelnet_tool.geometry.fps_order import is_in_fps_order
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.report import Item, Report
from modelnet_tool.remarks import sentences
from modelnet_tool.shapes import Array, Cloud, Mesh

_WORTH_A_NOTE = {
    "zero_area_faces": "faces with zero area, which are never drawn",
    "repeated_faces": "repeated faces, which are drawn from twice as often",
    "back_to_back_faces": "back-to-back faces, which repeat another with the opposite winding",
    "unused_vertices": "unused vertices",
    "repeated_points": "repeated points",
}


def inspect_shape(path: Path) -> Report:
    known = FORMATS.get(path.suffix.lower())
    report = Report("mesh" if known and known.holds == "mesh" else "cloud", str(path))
    try:
        shape = read_shape(path)
        report.facts = shape_facts(shape)
    except DataError as error:
        report.problems.append(error.at(path))
        return report
    report.kind = type(shape).__name__.lower()
    report.groups, report.item = [""], lambda _: Item("", path.name, lambda: shape)
    for name, text in _WORTH_A_NOTE.items():
        if report.facts.get(name):
            report.note(f"{text}: {report.facts[name]:,}")
    for text in sentences(shape.remarks):
        report.note(text)
    return report


def shape_facts(shape: Mesh | Cloud) -> dict[str, Any]:
    return _mesh_facts(shape) if isinstance(shape, Mesh) else _cloud_facts(shape)


def _mesh_facts(mesh: Mesh) -> dict[str, Any]:
    surface = Surface(mesh)
    solid = np.bincount(mesh.face_ids, surface.areas, mesh.face_count) > 0
    corners = mesh.polygons.corners if mesh.polygons else mesh.triangles.ravel()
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
    return {
        "vertices": len(mesh.vertices),
        "faces": mesh.face_count,
        "triangles": len(mesh.triangles),
        "edges": mesh.edges,
        "area": surface.area,
        "bounds": _box(mesh.vertices),
        "zero_area_faces": int((~solid).sum()),
        "repeated_faces": repeated,
        "back_to_back_faces": opposed,
        "unused_vertices": int((np.bincount(corners, minlength=len(mesh.vertices)) == 0).sum()),
    }


def _from_least(faces: Array) -> Array:
    """Each face's corners in the same cycle, from its least."""
    columns = (faces.argmin(axis=1)[:, None] + np.arange(faces.shape[1])) % faces.shape[1]
    return np.take_along_axis(faces, columns, axis=1)


def _cloud_facts(cloud: Cloud) -> dict[str, Any]:
    steps = {**(cloud.steps.sample or {}), "center": cloud.steps.center, "from": cloud.steps.origin}
    return {
        "points": len(cloud.points),
        "dimensions": cloud.points.shape[1],
        "bounds": _box(cloud.points),
        "radius": float(np.hypot.reduce(cloud.points, axis=1).max()),
        "normals": cloud.normals is not None,
        "face_ids": cloud.face_ids is not None,
        "parts": None if cloud.parts is None else np.unique(cloud.parts).tolist(),
        "fps_order": is_in_fps_order(cloud.points),
        "repeated_points": int((~is_first(cloud.points)).sum()),
        "steps": {name: value for name, value in steps.items() if value is not None},
    }


def _box(points: Array) -> list[list[float]]:
    return [points.min(axis=0).tolist(), points.max(axis=0).tolist()]
