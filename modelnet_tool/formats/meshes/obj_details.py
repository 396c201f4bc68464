"""The colours and parts of an OBJ mesh, which are worked out only when asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelnet_tool.formats.meshes.faces import texture_coordinates, vertex_colors
from modelnet_tool.formats.meshes.mtl import Definition, read_libraries
from modelnet_tool.formats.meshes.obj_lines import Lines
from modelnet_tool.geometry.triangulate import corner_places
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import CornerValues, Details, Material, Paint, Parts
from modelnet_tool.model.mesh import Mesh

# The format's name for the group of faces that are in none.
_DEFAULT = "default"
_SLASH, _MINUS, _ZERO, _NINE, _SPACE = b"/-09 "


@dataclass(eq=False, repr=False)
class ObjDetails(Details):
    """mesh: as it was read, without these details."""

    mesh: Mesh
    lines: Lines
    open: Callable[[str], bytes]
    has_vertex_colors: bool = False

    def paint(self) -> Paint | None:
        paint = Paint()
        if self.has_vertex_colors:
            paint.colors = vertex_colors(self.lines.numbers("v", 3, 3), self.mesh.triangles)
        library, paint.lost = read_libraries(self.lines.names("mtllib"), self.open)
        names, ids = self._used(self.lines.names("usemtl"), self._latest("usemtl"))
        if names:
            definitions = [_look_up(library, name) for name in names]
            paint.materials, paint.material_ids = [d.material for d in definitions], ids
            if any(material.texture for material in paint.materials):
                paint.uvs = self._uvs(definitions, ids)
        return paint if paint.colors or paint.materials or paint.lost else None

    def parts(self, kind: str) -> Parts | None:
        if kind == "material":
            names, labels = self._used(self.lines.names("usemtl"), self._latest("usemtl"))
        elif kind == "group":
            names, labels = self._used(*self._groups())
        else:
            return None
        if not names:
            return None
        if (labels < 0).any():
            names += [_DEFAULT] * (_DEFAULT not in names)
            labels[labels < 0] = names.index(_DEFAULT)
        return Parts(labels, tuple(names))

    def _latest(self, keyword: str) -> Array:
        """(f,) for each face, which of the keyword's lines is the last above it, or -1."""
        return np.searchsorted(self.lines.rows(keyword), self.lines.rows("f")) - 1

    def _used(self, names: list[str], latest: Array) -> tuple[list[str], Array]:
        """From each face's place in `names`: the distinct ones in use, and each triangle's."""
        latest = latest[self.mesh.face_ids]
        used = np.zeros(len(names) + 1, bool)
        used[latest] = True
        distinct = dict.fromkeys(n for n, on in zip(names, used.tolist(), strict=False) if n and on)
        ids = {name: k for k, name in enumerate(distinct)}
        return list(ids), np.array([*(ids.get(n, -1) for n in names), -1], np.int32)[latest]

    def _groups(self) -> tuple[list[str], Array]:
        """The names of groups and objects, and the place there of each face's, or -1."""
        groups = ["" if name == _DEFAULT else name for name in self.lines.names("g")]
        group, owner = self._latest("g"), self._latest("o")
        grouped = np.array([*map(bool, groups), False])[group]
        if groups and len(objects := self.lines.rows("o")):
            # A group that was opened for the faces of one object ends with that object.
            rows, faces = self.lines.rows("g"), self.lines.rows("f")
            has_faces = np.searchsorted(faces, rows)[group] < np.searchsorted(faces, objects)[owner]
            grouped &= ~((rows[group] > objects[0]) & has_faces)
        latest = np.where(grouped, group, np.where(owner < 0, -1, len(groups) + owner))
        return groups + self.lines.names("o"), latest

    def _uvs(self, definitions: list[Definition], ids: Array) -> CornerValues | None:
        lines, mesh = self.lines, self.mesh
        uvs = lines.numbers("vt", 0, 2)
        # The second coordinate is optional.
        uvs[np.isnan(uvs[:, 1]), 1] = 0
        faces = lines.rows("f")
        sizes = mesh.polygons.sizes if mesh.polygons else np.full(len(faces), 3, np.int32)
        rows = np.empty(sizes.sum(), np.int32)
        text, seen = np.frombuffer(lines.text, np.uint8), np.searchsorted(lines.rows("vt"), faces)
        _texture_rows(text, lines.places[faces], sizes, seen, len(uvs), rows)
        corners = rows[corner_places(mesh)]
        scales = np.array([definition.scale for definition in definitions])
        offsets = np.array([definition.offset for definition in definitions])
        if len(uvs) and ((scales != 1).any() or offsets.any()):
            # Two materials may move one vt differently, so each corner gets a row of its own.
            with np.errstate(over="ignore", invalid="ignore"):
                uvs = (uvs[corners] * scales[ids, None] + offsets[ids, None]).reshape(-1, 2)
            corners = np.where(corners < 0, -1, np.arange(corners.size).reshape(-1, 3))
        return texture_coordinates(uvs, corners)


def _look_up(library: dict[str, Definition], name: str) -> Definition:
    # A # may start a comment, or be part of the name, as in 3ds Max's "Material #25".
    found = library.get(name) or library.get(name.partition("#")[0].strip())
    return found or Definition(Material(name))


@helper
def _byte(text: Array, at: int) -> int:
    return signed(text[unsigned(at)]) if at < len(text) else 0


@kernel
def _texture_rows(
    text: Array, places: Array, sizes: Array, seen: Array, count: int, rows: Array
) -> None:
    """For each corner `v/vt/vn` of the faces at `places`, its vt from 0, or -1 if it has none.

    seen: for each face, how many of the `count` lines vt stand above it.
    """
    corner = 0
    for face in range(len(places)):
        at = places[face] + 1
        for _ in range(sizes[face]):
            while at < len(text) and _byte(text, at) <= _SPACE:
                at += 1
            while _byte(text, at) > _SPACE and _byte(text, at) != _SLASH:
                at += 1
            row = -1
            if _byte(text, at) == _SLASH:
                negative = _byte(text, at + 1) == _MINUS
                at, number = at + 1 + negative, 0
                while _ZERO <= _byte(text, at) <= _NINE and number <= count:
                    at, number = at + 1, 10 * number + _byte(text, at) - _ZERO
                row = seen[face] - number if negative and number else number - 1
                while _byte(text, at) > _SPACE:
                    at += 1
            rows[unsigned(corner)] = row if 0 <= row < count else -1
            corner += 1
