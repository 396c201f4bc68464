"""Read all that a 3MF prints (its build), or refuse the file and name what can't be read."""

from functools import partial

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes import scene
from modelnet_tool.formats.meshes.three_mf.colors import read_paint
from modelnet_tool.formats.meshes.three_mf.models import Model, Object, Use
from modelnet_tool.formats.meshes.three_mf.package import Package, damaged, unread
from modelnet_tool.formats.meshes.three_mf.slicers import (
    Volume,
    read_volumes,
    refuse_negative_volumes,
)
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note


def read_3mf(data: bytes, reading: Reading) -> Mesh:
    """The faces in a .3mf file, less supports and whatever only guides a slicer."""
    build = _Build(Package(data))
    placed = scene.placements(build.items(), build.components, build.size, _transform_of)
    if build.aid_count and not placed:
        raise DataError(
            "the 3MF has only supports or a slicer's modifiers; export the model itself"
        )
    pieces = []
    painters = []
    geometries: dict[Object, tuple[Array, Array]] = {}
    for use, transforms in placed.items():
        source = build.object(use)
        kept = build.kept_triangles(use)
        if source not in geometries:
            geometries[source] = _geometry(source, kept)
        pieces.append(scene.Piece(*geometries[source], transforms, source.name))
        painters.append(partial(read_paint, source, build.model(use.path).groups, kept))
    mesh = scene.mesh_of(pieces)
    mesh.details = scene.PaintedSceneDetails(pieces, painters)
    return mesh.noting({Note.PRINTING_AIDS: build.aid_count})


class _Build:
    """What a package builds. Its models are read when an item or a component first needs them.

    aid_count: how many supports, modifiers and the like have been left out so far.
    """

    def __init__(self, package: Package) -> None:
        self._package = package
        self._models: dict[str, Model] = {}
        self._root = self.model(package.root_model_path())
        self._volumes = read_volumes(package)
        self._components: dict[Object, list[Use]] = {}
        self._kept_triangles: dict[Object, Array] = {}
        self.aid_count = 0

    def model(self, path: str) -> Model:
        if path not in self._models:
            self._models[path] = Model(self._package, path)
        return self._models[path]

    def object(self, use: Use) -> Object:
        """The object that an item or a component places."""
        model = self.model(use.path)
        if use.object_id not in model.objects:
            raise damaged(f"it has a broken reference to object {use.object_id} of {use.path}")
        if model.unit != self._root.unit:
            raise unread("parts in different units")
        return model.objects[use.object_id]

    def items(self) -> list[Use]:
        return self._without_supports(self._root.build)

    def components(self, use: Use) -> list[Use]:
        """The components of an object that are part of the shape."""
        source = self.object(use)
        if source.unread_feature:
            raise unread(source.unread_feature)
        if source not in self._components:
            volumes = self._volumes_of(use)
            refuse_negative_volumes(volumes)
            printed = _without_aids(source.components, volumes)
            self.aid_count += len(source.components) - len(printed)
            self._components[source] = self._without_supports(printed)
        return self._components[source]

    def kept_triangles(self, use: Use) -> Array:
        """(t,) bool: which of an object's own triangles are part of the shape."""
        source = self.object(use)
        if source not in self._kept_triangles:
            kept = np.ones(source.triangle_count, np.bool_)
            for volume in self._volumes_of(use):
                if volume.triangles is None or not volume.is_aid():
                    continue
                if not 0 <= volume.triangles.start <= volume.triangles.stop <= len(kept):
                    raise damaged(f"a slicer's volume has triangles that {source.name!r} lacks")
                kept[volume.triangles.start : volume.triangles.stop] = False
                self.aid_count += 1
            self._kept_triangles[source] = kept
        return self._kept_triangles[source]

    def size(self, use: Use) -> int:
        return int(np.count_nonzero(self.kept_triangles(use)))

    def _volumes_of(self, use: Use) -> list[Volume]:
        if use.path != self._root.path:
            return []
        return self._volumes.get(use.object_id, [])

    def _without_supports(self, uses: list[Use]) -> list[Use]:
        kept = [use for use in uses if not self.object(use).is_support]
        self.aid_count += len(uses) - len(kept)
        return kept


def _without_aids(components: list[Use], volumes: list[Volume]) -> list[Use]:
    """The components that a slicer prints."""
    if [volume.component_id for volume in volumes] == [use.object_id for use in components]:
        # Volumes of different kinds may share one id, so pair by position if the lists agree.
        pairs = zip(components, volumes, strict=True)
        return [use for use, volume in pairs if not volume.is_aid()]
    aid_ids = {volume.component_id for volume in volumes if volume.is_aid()}
    return [use for use in components if use.object_id not in aid_ids]


def _transform_of(use: Use) -> Array:
    return use.transform


def _geometry(source: Object, kept: Array) -> tuple[Array, Array]:
    """The (v, 3) vertices and (t, 3) triangles of the kept ones among an object's triangles."""
    vertices = np.frombuffer(source.vertices, np.float64).reshape(-1, 3)
    corners = np.frombuffer(source.corners, np.intc).reshape(-1, 3)
    rows, triangles = scene.used_rows(corners.compress(kept, axis=0), len(vertices))
    return vertices[rows], triangles
