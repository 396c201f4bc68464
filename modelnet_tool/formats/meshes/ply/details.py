"""The colours and parts of a PLY mesh, which are worked out only when asked for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.blocks import stacked
from modelnet_tool.formats.clouds.column_names import find_field, meaning
from modelnet_tool.formats.clouds.columns import labels_of, unit_colors
from modelnet_tool.formats.meshes.faces import (
    corners_of_faces,
    face_sizes,
    paint_of_colors,
    texture_coordinates,
)
from modelnet_tool.formats.meshes.ply.header import Property
from modelnet_tool.formats.meshes.ply.records import Records
from modelnet_tool.geometry.triangulate import corner_places
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import (
    DEFAULT_PART,
    CornerValues,
    Details,
    Image,
    Material,
    Paint,
    Parts,
)
from modelnet_tool.model.mesh import Mesh

_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
# Colours in forms that we don't read: packed in one number, in a list, in an element `material`,
# or as a Gaussian splat's f_dc_0.
_OTHER_COLOR = re.compile(r"rgba?|(vertex_)?colou?rs?|material_index|f_dc_0", re.IGNORECASE)


@dataclass(eq=False, repr=False)
class PlyDetails(Details):
    """What a PLY file says of its mesh, besides the geometry.

    mesh: as it was read, without these details. open: gives the bytes of an image.
    vertex, face: the records of those elements. textures: the names of the images.
    """

    mesh: Mesh
    vertex: Records
    face: Records | None
    textures: list[str]
    open: Callable[[str], bytes]

    def __post_init__(self) -> None:
        self.has_vertex_colors = bool(self.vertex.layout.color)

    def paint(self) -> Paint | None:
        paint = _colors(self.vertex, self.mesh.triangles) or Paint()
        if paint.colors is None and self.face:
            paint = _colors(self.face, corners_of_faces(self.mesh.face_ids)) or paint
        if self.textures:
            paint.uvs = self._uvs_of_corners() or self._uvs_of_vertices()
        if paint.uvs:
            images = [Image(name, partial(self.open, name)) for name in self.textures]
            paint.materials = [Material(image.name, texture=image) for image in images]
            paint.material_ids = self._texture_numbers()
        if paint.colors or paint.uvs:
            return paint
        paint.unreadable += self._other_colors()
        return paint if paint.unreadable else None

    def parts(self, kind: str) -> Parts | None:
        if kind == "material" and self.textures:
            used, labels = np.unique(self._texture_numbers(), return_inverse=True)
            # The last name is for the number -1.
            names = [*self.textures, DEFAULT_PART]
            return Parts(labels.astype(np.int32), tuple(names[number] for number in used))
        if self.face:
            face_labels = _labels(self.face, kind)
            if face_labels is not None:
                return Parts(face_labels[self.mesh.face_ids])
        vertex_labels = _labels(self.vertex, kind)
        if vertex_labels is not None:
            return Parts(vertex_labels, on_vertices=True)
        return None

    def field_names(self) -> tuple[str, ...]:
        uv_names = {name for pair in _UV_NAMES for name in pair}
        names = []
        for records in self._elements():
            for scalar in records.layout.scalars:
                is_further = meaning(scalar.name) in (None, "label", "face_id")
                if is_further and scalar.name.lower() not in (*uv_names, "alpha"):
                    names.append(scalar.name)
        return tuple(dict.fromkeys(names))

    def _elements(self) -> list[Records]:
        return [self.face, self.vertex] if self.face else [self.vertex]

    def _other_colors(self) -> tuple[str, ...]:
        """The kinds of colour that the file has, where none could be read."""
        kinds = []
        if self.textures:
            kinds.append("a texture with no coordinates")
        for records in self._elements():
            for field in (*records.layout.scalars, *records.layout.lists):
                if _OTHER_COLOR.fullmatch(field.name):
                    kinds.append(f"the property {field.name}")
        return tuple(dict.fromkeys(kinds))

    def _uvs_of_corners(self) -> CornerValues | None:
        """The texture coordinates in the faces' list `texcoord`: u and v for each corner."""
        texcoord = _named(self.face.layout.lists, "texcoord") if self.face else None
        if self.face is None or texcoord is None:
            return None
        lengths, items = self.face.items(texcoord)
        sizes = face_sizes(self.mesh)
        # A face with no texture has an empty list.
        has_uvs = lengths == 2 * sizes
        given = stacked([items[has_uvs.repeat(lengths)]], np.float64)
        uvs = np.full((sizes.sum(), 2), np.nan)
        uvs[has_uvs.repeat(sizes)] = given.reshape(-1, 2)
        return texture_coordinates(uvs, corner_places(self.mesh))

    def _uvs_of_vertices(self) -> CornerValues | None:
        for u_name, v_name in _UV_NAMES:
            u = _named(self.vertex.layout.scalars, u_name)
            v = _named(self.vertex.layout.scalars, v_name)
            if u and v:
                return texture_coordinates(self.vertex.table((u, v)), self.mesh.triangles)
        return None

    def _texture_numbers(self) -> Array:
        """(t,) int32, each triangle's index in `textures`, or -1."""
        texnumber = _named(self.face.layout.scalars, "texnumber") if self.face else None
        if self.face is None or texnumber is None:
            return np.zeros(len(self.mesh.triangles), np.int32)
        numbers = self.face.table((texnumber,))[self.mesh.face_ids, 0]
        is_known = (numbers >= 0) & (numbers < len(self.textures))
        return np.where(is_known, numbers, -1).astype(np.int32)


def _named(properties: tuple[Property, ...], name: str) -> Property | None:
    """The first property that has this name, in any letter case."""
    for field in properties:
        if field.name.lower() == name:
            return field
    return None


def _colors(records: Records, corners: Array) -> Paint | None:
    """The colours of an element, given the (t, 3) record of each corner of each triangle."""
    channels = records.layout.color
    if not channels:
        return None
    given = records.table(channels)
    return paint_of_colors(given, unit_colors(given, channels[0].declared), corners)


def _labels(records: Records, kind: str) -> Array | None:
    """(n,) int32 labels from the property called `kind`. For "label", a synonym will do too."""
    scalars = records.layout.scalars
    place = find_field(kind, [scalar.name for scalar in scalars])
    if place is not None:
        candidates = [scalars[place]]
    elif kind == "label":
        candidates = [scalar for scalar in scalars if meaning(scalar.name) == "label"]
    else:
        return None
    if not candidates:
        return None
    try:
        return labels_of([(scalar.name, records.column(scalar)) for scalar in candidates])
    except DataError as error:
        if len(candidates) == 1:
            raise DataError(error.reason + "; mend it") from None
        advice = "; choose with " + Flag("parts", candidates[-1].name)
        raise DataError(error.reason + advice) from None
