"""The colours and parts of an OBJ mesh, which are worked out only when asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelnet_tool.formats.clouds.columns import unit_colors
from modelnet_tool.formats.meshes.faces import paint_of_colors, texture_coordinates
from modelnet_tool.formats.meshes.obj.lines import Lines
from modelnet_tool.formats.meshes.obj.materials import Definition, Libraries, read_libraries
from modelnet_tool.formats.meshes.obj.texture_rows import texture_rows
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import DEFAULT_PART, CornerValues, Details, Material, Paint, Parts
from modelnet_tool.model.mesh import Mesh

# ZBrush keeps its vertex colours in comments that begin so.
_POLYPAINT = b"\n#MRGB "


@dataclass(eq=False, repr=False)
class ObjDetails(Details):
    """What an OBJ file says of its mesh, besides the geometry.

    mesh: as it was read, without these details. open: gives the bytes of a library or an image.
    """

    mesh: Mesh
    lines: Lines
    open: Callable[[str], bytes]
    has_vertex_colors: bool = False

    def paint(self) -> Paint | None:
        paint = self._vertex_paint() or Paint()
        libraries = read_libraries(self.lines.names("mtllib"), self.open)
        paint.lost = libraries.lost
        self._add_materials(paint, libraries)
        if paint.colors or paint.materials or paint.lost or paint.unreadable:
            return paint
        return None

    def parts(self, kind: str) -> Parts | None:
        if kind == "material":
            names, labels = self._materials_in_use()
        elif kind == "group":
            names, labels = self._groups_in_use()
        else:
            return None
        if not names:
            return None
        if (labels < 0).any():
            if DEFAULT_PART not in names:
                names.append(DEFAULT_PART)
            labels[labels < 0] = names.index(DEFAULT_PART)
        return Parts(labels, tuple(names))

    def _vertex_paint(self) -> Paint | None:
        if self.has_vertex_colors:
            colors = self.lines.numbers("v", 3, 3)
            return paint_of_colors(colors, unit_colors(colors), self.mesh.triangles)
        if _POLYPAINT in self.lines.text:
            return Paint(unreadable=("ZBrush's polypaint",))
        return None

    def _add_materials(self, paint: Paint, libraries: Libraries) -> None:
        """Give `paint` the materials that faces use, and their texture coordinates."""
        if not self.lines.counts["usemtl"] and len(libraries.definitions) == 1:
            # Viewers show the only material on every face, and scanners' programs rely on that.
            names = list(libraries.definitions)
            material_ids = np.zeros(len(self.mesh.triangles), np.int32)
        else:
            names, material_ids = self._materials_in_use()
        if not names:
            return

        definitions = []
        unknown = []
        for name in names:
            definition = libraries.find(name)
            if definition is None:
                definition = Definition(Material(name))
                unknown.append(name)
            definitions.append(definition)
        paint.materials = [definition.material for definition in definitions]
        paint.material_ids = material_ids
        # A lost library is reported already, and may well define the unknown materials.
        if not libraries.lost:
            paint.unknown_materials = tuple(unknown)

        if any(material.texture for material in paint.materials):
            paint.uvs = self._uvs(definitions, material_ids)
        if paint.colors is None:
            paint.unreadable += _unreadable_kinds(definitions, has_uvs=paint.uvs is not None)

    def _uvs(self, definitions: list[Definition], material_ids: Array) -> CornerValues | None:
        """The texture coordinates, scaled and moved as each triangle's material says."""
        uvs = self.lines.numbers("vt", 0, 2)
        # The second coordinate is optional.
        uvs[np.isnan(uvs[:, 1]), 1] = 0
        corners = texture_rows(self.lines, self.mesh)
        scales = np.array([definition.scale for definition in definitions])
        offsets = np.array([definition.offset for definition in definitions])
        if len(uvs) and ((scales != 1).any() or offsets.any()):
            # Two materials may move one vt differently, so each corner gets a row of its own.
            with np.errstate(over="ignore", invalid="ignore"):
                moved = uvs[corners] * scales[material_ids, None] + offsets[material_ids, None]
            uvs = moved.reshape(-1, 2)
            corners = np.where(corners < 0, -1, np.arange(corners.size).reshape(-1, 3))
        return texture_coordinates(uvs, corners)

    def _materials_in_use(self) -> tuple[list[str], Array]:
        return self._in_use(self.lines.names("usemtl"), self._latest("usemtl"))

    def _groups_in_use(self) -> tuple[list[str], Array]:
        """As `_in_use`, for each face's group `g`, or its object `o` if it is in no group."""
        group_names = ["" if name == DEFAULT_PART else name for name in self.lines.names("g")]
        group_of_face = self._latest("g")
        object_of_face = self._latest("o")
        # The last entry is for the faces above every group, whose group is -1.
        is_named = np.array([*map(bool, group_names), False])
        is_grouped = is_named[group_of_face]
        if group_names and self.lines.counts["o"]:
            is_grouped &= ~self._has_group_ended(group_of_face, object_of_face)

        names = group_names + self.lines.names("o")
        object_place = np.where(object_of_face < 0, -1, len(group_names) + object_of_face)
        return self._in_use(names, np.where(is_grouped, group_of_face, object_place))

    def _has_group_ended(self, group_of_face: Array, object_of_face: Array) -> Array:
        """(f,) bool: whether a face's group was for an earlier object's faces, and ended there."""
        face_rows = self.lines.rows("f")
        group_rows = self.lines.rows("g")
        object_rows = self.lines.rows("o")
        began_in_an_object = group_rows[group_of_face] > object_rows[0]
        first_face_of_group = np.searchsorted(face_rows, group_rows)[group_of_face]
        first_face_of_object = np.searchsorted(face_rows, object_rows)[object_of_face]
        return began_in_an_object & (first_face_of_group < first_face_of_object)

    def _latest(self, keyword: str) -> Array:
        """(f,): for each face, k if the keyword's k-th line is the last above it; -1 if none is."""
        return np.searchsorted(self.lines.rows(keyword), self.lines.rows("f")) - 1

    def _in_use(self, names: list[str], place_of_face: Array) -> tuple[list[str], Array]:
        """The distinct names that triangles have, and each triangle's (t,) index among them.

        place_of_face: (f,) indices of `names`. A face with -1 or an empty name gives the index -1.
        """
        place_of_triangle = place_of_face[self.mesh.face_ids]
        # In both arrays, the last entry is for the place -1.
        is_used = np.zeros(len(names) + 1, bool)
        is_used[place_of_triangle] = True
        id_of_place = np.full(len(names) + 1, -1, np.int32)
        ids: dict[str, int] = {}
        for place in np.flatnonzero(is_used[:-1]).tolist():
            if names[place]:
                id_of_place[place] = ids.setdefault(names[place], len(ids))
        return list(ids), id_of_place[place_of_triangle]


def _unreadable_kinds(definitions: list[Definition], has_uvs: bool) -> tuple[str, ...]:
    """What we couldn't read, for each of these materials that is left with no colour at all."""
    kinds = set()
    for definition in definitions:
        material = definition.material
        if material.color or (material.texture and has_uvs):
            continue
        if material.texture:
            kinds.add("a texture with no coordinates")
        elif definition.has_unreadable_color:
            kinds.add("a Kd that is not r, g and b")
    return tuple(sorted(kinds))
