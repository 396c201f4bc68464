"""Join meshes into one, with their colours, alpha and parts."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import (
    DEFAULT_PART,
    AlphaMaterial,
    CornerValues,
    Details,
    Material,
    Paint,
    Parts,
    Transparency,
)
from modelnet_tool.model.mesh import Mesh, Polygons
from modelnet_tool.model.notes import merged


def join_meshes(meshes: Sequence[Mesh], part_names: Sequence[str]) -> Mesh:
    """Join the meshes of a shape's files, in order. The first gives the name and the history.

    Its parts by "label" are `part_names`, one for each mesh. Equal names are one part.
    """
    if sum(len(mesh.vertices) for mesh in meshes) > np.iinfo(np.int32).max:
        raise DataError("its files have over 2 billion vertices together; simplify them")
    triangles = []
    face_ids = []
    vertex_count = face_count = 0
    for mesh in meshes:
        triangles.append(mesh.triangles + np.int32(vertex_count))
        face_ids.append(mesh.face_ids + np.int32(face_count))
        vertex_count += len(mesh.vertices)
        face_count += mesh.face_count
    vertices = np.concatenate([mesh.vertices for mesh in meshes])
    return Mesh.unchecked(vertices, np.concatenate(triangles), np.concatenate(face_ids)).updated(
        name=meshes[0].name,
        history=meshes[0].history,
        notes=merged(mesh.notes for mesh in meshes),
        polygons=_join_polygons(meshes),
        details=_JoinedDetails(meshes, part_names),
    )


def join_paints(paints: Sequence[Paint], counts: Sequence[int]) -> Paint:
    """The paint of several runs of triangles, one after another. `counts` are their lengths."""
    materials, material_ids = _join_lists(
        [paint.materials for paint in paints], [paint.material_ids for paint in paints], counts
    )
    joined = Paint(
        materials,
        material_ids,
        uvs=_join_corner_values([paint.uvs for paint in paints], counts),
        colors=_join_corner_values([paint.colors for paint in paints], counts),
    )
    lost: set[str] = set()
    unreadable: set[str] = set()
    unknown_materials: set[str] = set()
    for paint in paints:
        lost.update(paint.lost)
        unreadable.update(paint.unreadable)
        unknown_materials.update(paint.unknown_materials)
    joined.lost = tuple(sorted(lost))
    joined.unreadable = tuple(sorted(unreadable))
    joined.unknown_materials = tuple(sorted(unknown_materials))

    is_linear = [paint.linear for paint in paints]
    joined.linear = all(is_linear)
    if any(is_linear) and not joined.linear:
        joined.linear_triangles = np.repeat(is_linear, counts)
    return joined


class _JoinedDetails(Details):
    """The details of each file, which are read and joined only when they are asked for."""

    def __init__(self, meshes: Sequence[Mesh], part_names: Sequence[str]) -> None:
        self._files = [mesh.details for mesh in meshes]
        self._counts = [len(mesh.triangles) for mesh in meshes]
        self._part_names = list(part_names)
        self.has_vertex_colors = any(details.has_vertex_colors for details in self._files)

    def paint(self) -> Paint | None:
        found = [details.paint() for details in self._files]
        if not any(found):
            return None
        paints = []
        for number, paint in enumerate(found):
            paint = paint or Paint()
            paints.append(replace(paint, materials=_with_file_number(paint.materials, number)))
        return join_paints(paints, self._counts)

    def transparency(self) -> Transparency | None:
        found = [details.transparency() for details in self._files]
        if not any(found):
            return None
        files = []
        for number, (file, count) in enumerate(zip(found, self._counts, strict=True)):
            file = file or Transparency([], np.full(count, -1, np.int32))
            files.append(replace(file, materials=_with_file_number(file.materials, number)))
        materials, material_ids = _join_lists(
            [file.materials for file in files], [file.material_ids for file in files], self._counts
        )
        uvs = _join_corner_values([file.uvs for file in files], self._counts)
        alphas = _join_corner_values([file.alphas for file in files], self._counts)
        return Transparency(materials, material_ids, uvs, alphas)

    def parts(self, kind: str) -> Parts | None:
        if kind == "label":
            return parts_of_runs(self._part_names, self._counts)
        if kind not in ("group", "material"):
            return None
        found = [details.parts(kind) for details in self._files]
        if not any(found):
            return None
        names = []
        labels = []
        for parts, count in zip(found, self._counts, strict=True):
            parts = parts or parts_of_runs([DEFAULT_PART], [count])
            names.append(parts.names or ())
            labels.append(parts.labels)
        all_names, all_labels = _join_lists(names, labels, self._counts)
        return Parts(all_labels, tuple(all_names))


def parts_of_runs(names: Sequence[str], counts: Sequence[int]) -> Parts:
    """The parts of a mesh whose triangles come in runs, each with a name and a length.

    The names ["leg", "seat", "leg"] and the counts [2, 1, 1] give the labels [0, 0, 1, 0].
    """
    label_of = {name: label for label, name in enumerate(dict.fromkeys(names))}
    labels = np.array([label_of[name] for name in names], np.int32)
    return Parts(labels.repeat(counts), tuple(label_of))


def _with_file_number[AnyMaterial: (Material, AlphaMaterial)](
    materials: list[AnyMaterial], number: int
) -> list[AnyMaterial]:
    """Mark each texture with its file's number, since another file's may have the same name."""
    marked = []
    for material in materials:
        if material.texture:
            material = material._replace(texture=material.texture._replace(file_number=number))
        marked.append(material)
    return marked


def _join_polygons(meshes: Sequence[Mesh]) -> Polygons | None:
    if not any(mesh.polygons for mesh in meshes):
        return None
    sizes = []
    corners = []
    vertex_count = 0
    for mesh in meshes:
        polygons = mesh.polygons or Polygons(np.full(mesh.face_count, 3), mesh.triangles.ravel())
        sizes.append(polygons.sizes)
        corners.append(polygons.corners + vertex_count)
        vertex_count += len(mesh.vertices)
    return Polygons(np.concatenate(sizes, dtype=np.int32), np.concatenate(corners, dtype=np.int32))


def _join_lists[Item: Hashable](
    lists: Sequence[Sequence[Item]], ids: Sequence[Array | None], counts: Sequence[int]
) -> tuple[list[Item], Array]:
    """Merge lists, such as of materials. Gives one list, and each triangle's (t,) int32 id in it.

    The k-th run of triangles has `counts[k]` of them, whose `ids[k]` are indices of `lists[k]`.
    Equal items become one. The id -1, and a run with no ids, stand for no item.
    """
    id_of: dict[Item, int] = {}
    joined = []
    for items, old_ids, count in zip(lists, ids, counts, strict=True):
        if old_ids is None:
            old_ids = np.full(count, -1)
        new_ids = [id_of.setdefault(item, len(id_of)) for item in items]
        joined.append(np.array([*new_ids, -1], np.int32).take(old_ids))
    return list(id_of), np.concatenate(joined)


def _join_corner_values(
    runs: Sequence[CornerValues | None], counts: Sequence[int]
) -> CornerValues | None:
    if not any(runs):
        return None
    values = []
    corners = []
    row_count = 0
    for run, count in zip(runs, counts, strict=True):
        if run is None:
            corners.append(np.full((count, 3), -1, np.int32))
            continue
        values.append(run.values)
        corners.append(np.where(run.corners < 0, -1, run.corners + row_count))
        row_count += len(run.values)
    return CornerValues(np.concatenate(values), np.concatenate(corners, dtype=np.int32))
