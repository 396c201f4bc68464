"""Inspect one mesh or cloud."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import format_of
from modelnet_tool.geometry.back_to_back import repeated_faces
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps_order import is_in_fps_order
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.parts import PartList, listed_parts, no_parts
from modelnet_tool.inspection.report import Item, Report
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Image, Paint
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import sentences
from modelnet_tool.recipe.painting import has_color
from modelnet_tool.recipe.transparency import without_clear_faces
from modelnet_tool.settings import InspectSettings
from modelnet_tool.sources.readers.file_reader import read_lone_file
from modelnet_tool.sources.selection import refuse_cloud_options


@dataclass(frozen=True)
class MeshFacts:
    """What `inspect` says of a mesh.

    faces: how many its file has. triangles: how many there are once polygons are cut.
    edges: the count in an OFF file's header.
    area: the total area, without faces that are transparent all over.
    bounds: the least and the greatest corner of its box.
    textures: for each image's name, whether its file is found.
    lost_materials: material files that are missing, kinds of colour that can't be read, and
    materials that are used but not defined.
    parts: the names or numbers of the parts that --parts finds.
    fields: the further properties of its faces or vertices, any of which --parts may name.
    """

    vertices: int
    faces: int
    triangles: int
    edges: int | None
    area: float
    bounds: list[list[float]]
    zero_area_faces: int
    repeated_faces: int
    back_to_back_faces: int
    has_color: bool
    materials: list[str]
    textures: dict[str, bool]
    lost_materials: list[str]
    groups: list[str]
    unused_vertices: int
    parts: PartList | None
    fields: list[str]


@dataclass(frozen=True)
class CloudFacts:
    """What `inspect` says of a cloud.

    bounds: the least and the greatest corner of its box.
    radius: the distance of its farthest point from its centre.
    normals, face_ids, colors: whether it has them.
    fields: its further values for each point, any of which --keep or --parts may name.
    steps: the options with which this tool sampled and normalised it.
    """

    points: int
    dimensions: int
    bounds: list[list[float]]
    radius: float
    normals: bool
    face_ids: bool
    parts: PartList | None
    colors: bool
    fields: list[str]
    fps_order: bool
    repeated_points: int
    steps: dict[str, str | int | float]


def inspect_shape(path: Path, settings: InspectSettings) -> Report:
    """The report on a file that holds one shape."""
    suffix = path.suffix.lower()
    likely_kind = "mesh" if format_of(suffix).holds == "mesh" else "cloud"
    report = Report(likely_kind, str(path))
    try:
        shape = read_lone_file(path, settings)
        facts = shape_facts(shape, settings.parts)
        notes = as_seen(shape).notes
    except DataError as error:
        report.problems.append(error.at(path))
        return report

    if isinstance(shape, Mesh):
        refuse_cloud_options(settings)
    report.kind = "mesh" if isinstance(shape, Mesh) else "cloud"
    report.facts = facts
    item = Item("", path.name, lambda: shape, suffix)
    report.offer([""], lambda _: item)
    if settings.parts and facts.parts is None:
        report.problems.append(no_parts(shape, settings.parts).at(path))
    for what, count in _oddities(facts).items():
        if count:
            report.note(f"{what}: {count:,}")
    for sentence in sentences(notes):
        report.note(sentence)
    return report


def as_seen(shape: Mesh | Cloud) -> Mesh | Cloud:
    """The shape less any faces that are transparent, and with notes that count them."""
    if isinstance(shape, Cloud):
        return shape
    mesh, _ = without_clear_faces(shape)
    return mesh


def shape_facts(shape: Mesh | Cloud, parts: str | None) -> MeshFacts | CloudFacts:
    """The facts of a shape. `parts` is the value of --parts."""
    if isinstance(shape, Mesh):
        return _mesh_facts(shape, parts)
    return _cloud_facts(shape, parts)


def _oddities(facts: MeshFacts | CloudFacts) -> dict[str, int]:
    """The counts that are worth a note unless they are 0."""
    if isinstance(facts, CloudFacts):
        return {"repeated points": facts.repeated_points}
    back_to_back = "back-to-back faces, which repeat another with the opposite winding"
    return {
        "faces with zero area, which are never drawn": facts.zero_area_faces,
        "repeated faces, which are drawn from twice as often": facts.repeated_faces,
        back_to_back: facts.back_to_back_faces,
        "unused vertices": facts.unused_vertices,
    }


def _mesh_facts(mesh: Mesh, parts: str | None) -> MeshFacts:
    surface = Surface(mesh)
    face_areas = np.bincount(mesh.face_ids, surface.areas, mesh.face_count)
    repeated, back_to_back = repeated_faces(mesh, surface)
    corners = mesh.polygons.corners if mesh.polygons else mesh.triangles.ravel()
    vertex_uses = np.bincount(corners, minlength=len(mesh.vertices))
    opaque, _ = without_clear_faces(mesh)

    paint = mesh.details.paint() or Paint()
    images = {each.texture.name: each.texture for each in paint.materials if each.texture}
    textures = {name: _is_found(images[name]) for name in sorted(images)}
    materials = {each.name for each in paint.materials if each.name}
    group_names: list[str] = []
    groups = mesh.details.parts("group")
    if groups and groups.names:
        group_names = sorted(groups.names)
    return MeshFacts(
        vertices=len(mesh.vertices),
        faces=mesh.face_count,
        triangles=len(mesh.triangles),
        edges=mesh.edges,
        area=Surface(opaque).area,
        bounds=_box(mesh.vertices),
        zero_area_faces=int(np.count_nonzero(face_areas == 0)),
        repeated_faces=repeated,
        back_to_back_faces=back_to_back,
        has_color=has_color(mesh),
        materials=sorted(materials),
        textures=textures,
        lost_materials=sorted([*paint.lost, *paint.unreadable, *paint.unknown_materials]),
        groups=group_names,
        unused_vertices=int(np.count_nonzero(vertex_uses == 0)),
        parts=listed_parts(mesh, parts),
        fields=list(mesh.details.field_names()),
    )


def _is_found(image: Image) -> bool:
    try:
        image.read()
    except DataError:
        return False
    return True


def _cloud_facts(cloud: Cloud, parts: str | None) -> CloudFacts:
    steps = cloud.history.options() | {"from": cloud.history.origin}
    return CloudFacts(
        points=len(cloud),
        dimensions=cloud.points.shape[1],
        bounds=_box(cloud.points),
        radius=_radius(cloud),
        normals=cloud.normals is not None,
        face_ids=cloud.face_ids is not None,
        parts=listed_parts(cloud, parts),
        colors=cloud.colors is not None,
        fields=[*cloud.fields, *cloud.spare_fields],
        fps_order=is_in_fps_order(cloud.points),
        repeated_points=int(np.count_nonzero(~is_first(cloud.points))),
        steps={name: value for name, value in steps.items() if value is not None},
    )


def _radius(cloud: Cloud) -> float:
    """The farthest point's distance from the origin if we normalised it, or else from the mean."""
    offsets = cloud.points
    if not cloud.history.center:
        # Dividing before adding keeps the sum of huge coordinates finite.
        offsets = cloud.points - (cloud.points / len(cloud)).sum(axis=0)
    return float(np.hypot.reduce(offsets, axis=1).max())


def _box(points: Array) -> list[list[float]]:
    return [points.min(axis=0).tolist(), points.max(axis=0).tolist()]
