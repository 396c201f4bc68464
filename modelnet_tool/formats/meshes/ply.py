"""Read PLY: a mesh with its colours and labels, or a cloud if the file has no faces."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.column_names import COLOR, POSITION, meaning
from modelnet_tool.formats.clouds.columns import cloud_of_columns, labels_of, table_of
from modelnet_tool.formats.meshes.faces import (
    build_mesh,
    face_colors,
    texture_coordinates,
    vertex_colors,
)
from modelnet_tool.formats.meshes.ply_header import Property, read_header
from modelnet_tool.formats.meshes.ply_records import Body, Records, read_body
from modelnet_tool.formats.reading import Reading
from modelnet_tool.geometry.triangulate import corner_places
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import CornerValues, Details, Image, Material, Paint, Parts
from modelnet_tool.model.mesh import Mesh, Polygons
from modelnet_tool.model.notes import merged

_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))


def read_ply(data: bytes, reading: Reading) -> Mesh | Cloud:
    header = read_header(data)
    body = read_body(data, header)
    vertex, face = body.records.get("vertex"), body.records.get("face")
    if not vertex:
        raise DataError("the header says that there are no vertices: the shape is empty", 1)
    if "tristrips" in body.records:
        polygons = _unstripped(*_lists(body, "tristrips", vertex.count))
        if face:
            both = zip(_lists(body, "face", vertex.count), polygons, strict=True)
            # The faces' own values would not cover the strips.
            polygons, face = Polygons(*map(np.concatenate, both)), None
    elif face:
        polygons = _lists(body, "face", vertex.count)
    else:
        return _cloud(vertex, reading)
    if not (axes := _find(vertex, POSITION)):
        raise DataError("a mesh's vertices must have the properties x, y and z; rename them", 1)
    mesh = build_mesh(
        vertex.table(axes), polygons, partial(body.error, "vertex"), partial(body.error, "face")
    )
    # Records hold on to the whole file, so they are kept only if they have more to tell.
    if vertex.layout.scalars[3:] or (face and (face.layout.scalars or face.layout.lists[1:])):
        mesh.details = _PlyDetails(copy(mesh), vertex, face, header.textures, reading.open)
    return mesh


def _cloud(vertex: Records, reading: Reading) -> Cloud:
    if not (scalars := vertex.layout.scalars):
        raise DataError("the vertices must have the properties x, y and z, not only lists", 1)
    names, dtypes = [p.name for p in scalars], [p.declared for p in scalars]
    cloud = cloud_of_columns(vertex.table(scalars), names, reading.columns, dtypes)
    cloud.notes = merged([cloud.notes, {"unused": [p.name for p in vertex.layout.lists]}])
    return cloud


def _find(
    records: Records, keys: tuple[str, ...], key_of: Callable[[str], str | None] = meaning
) -> list[Property]:
    """The property for each key; none unless all are there."""
    found = {key_of(p.name): p for p in reversed(records.layout.scalars)}
    return [found[key] for key in keys] if found.keys() >= set(keys) else []


def _lists(body: Body, name: str, vertex_count: int) -> Polygons:
    """The vertex indices of the element "face", or of "tristrips", which may have -1."""
    lists = body.records[name].layout.lists
    named = [p for p in lists if p.name.lower().startswith("vertex_ind")]
    if not (indices := named or [p for p in lists if p.name.lower() != "texcoord"]):
        raise DataError(f"the element {name} has no list vertex_indices; export the mesh again", 1)
    sizes, items = body.records[name].items(indices[0])
    corners, least = items, -1 if name == "tristrips" else 0
    if items.dtype != np.int32:
        with np.errstate(invalid="ignore"):
            corners = items.astype(np.int32)
        if least and items.dtype.str[1:] == "u4":
            items = corners  # Its -1 is written as the greatest number.
    # As unsigned, a negative index is a very large one.
    highest = (corners - least if least else corners).view(np.uint32).max(initial=0)
    if highest >= vertex_count - least or (corners is not items and (corners != items).any()):
        at = ((corners != items) | (corners < least) | (corners >= vertex_count)).argmax()
        message = (
            f"face uses vertex {items[at]:.15g}, but there are only {vertex_count} "
            f"(0 to {vertex_count - 1}); mend the index"
        )
        raise body.error(name, int(np.searchsorted(sizes.cumsum(), at, "right")), message)
    return Polygons(sizes, corners)


def _unstripped(sizes: Array, corners: Array) -> Polygons:
    """The triangles of strips, in which -1 starts a new one."""
    corners = np.insert(corners, sizes.cumsum() - sizes, -1)
    places = np.arange(len(corners))
    # Every other triangle of a strip is wound the other way.
    odd = ((places - np.maximum.accumulate(places * (corners < 0))) % 2 == 0)[:-2]
    a, b, c = corners[:-2], corners[1:-1], corners[2:]
    # A repeated vertex only joins two strips.
    real = (a >= 0) & (b >= 0) & (c >= 0) & (a != b) & (b != c) & (a != c)
    if not real.any():
        raise DataError("the mesh has no surface area: no strip has three corners")
    triangles = np.column_stack([np.where(odd, b, a), np.where(odd, a, b), c])[real]
    return Polygons(np.full(len(triangles), 3, np.int32), triangles.ravel())


@dataclass(eq=False, repr=False)
class _PlyDetails(Details):
    """mesh: as it was read, without these details."""

    mesh: Mesh
    vertex: Records
    face: Records | None
    textures: list[str]
    open: Callable[[str], bytes]

    def __post_init__(self) -> None:
        self.has_vertex_colors = bool(_find(self.vertex, COLOR))

    def paint(self) -> Paint | None:
        paint = Paint(colors=self._colors())
        if self.textures and (uvs := self._uvs()):
            images = [Image(name, partial(self.open, name)) for name in self.textures]
            paint.materials = [Material(image.name, texture=image) for image in images]
            paint.uvs, paint.material_ids = uvs, self._texture_numbers()
        return paint if paint.colors or paint.uvs else None

    def parts(self, kind: str) -> Parts | None:
        if kind == "material" and self.textures:
            used, labels = np.unique(self._texture_numbers(), return_inverse=True)
            names = [*self.textures, "default"]
            return Parts(labels.astype(np.int32), tuple(names[number] for number in used))
        for records in filter(None, (self.face, self.vertex) if kind == "label" else ()):
            if own := [p for p in records.layout.scalars if meaning(p.name) == "label"]:
                labels = labels_of([(p.name, records.table([p])[:, 0]) for p in own])
                if records is self.vertex:
                    return Parts(labels, on_vertices=True)
                return Parts(labels[self.mesh.face_ids])
        return None

    def _colors(self) -> CornerValues | None:
        colors = None
        if own := _find(self.vertex, COLOR):
            colors = vertex_colors(self.vertex.table(own), self.mesh.triangles, own[0].declared)
        if not colors and self.face and (own := _find(self.face, COLOR)):
            colors = face_colors(self.face.table(own), self.mesh.face_ids, own[0].declared)
        return colors

    def _uvs(self) -> CornerValues | None:
        mesh, lists = self.mesh, self.face.layout.lists if self.face else ()
        if self.face and (own := [p for p in lists if p.name.lower() == "texcoord"]):
            lengths, items = self.face.items(own[0])
            sizes = mesh.polygons.sizes if mesh.polygons else np.full(len(lengths), 3)
            # A face with no texture has an empty list.
            whole = lengths == 2 * sizes
            uvs = np.full((sizes.sum(), 2), np.nan)
            uvs[whole.repeat(sizes)] = table_of([items[whole.repeat(lengths)]]).reshape(-1, 2)
            return texture_coordinates(uvs, corner_places(mesh))
        for names in _UV_NAMES:
            if own := _find(self.vertex, names, str.lower):
                return texture_coordinates(self.vertex.table(own), mesh.triangles)
        return None

    def _texture_numbers(self) -> Array:
        """(t,) int32, each triangle's place in `textures`, or -1."""
        if not self.face or not (own := _find(self.face, ("texnumber",), str.lower)):
            return np.zeros(len(self.mesh.triangles), np.int32)
        numbers = self.face.table(own)[self.mesh.face_ids, 0]
        known = (numbers >= 0) & (numbers < len(self.textures))
        return np.where(known, numbers, -1).astype(np.int32)
