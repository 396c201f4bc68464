"""The colours of a COLLADA geometry, as one node shows it.

A list of faces names its material by a *symbol*. The node's <instance_geometry> *binds* each symbol
to a <material>, so two nodes may show one geometry in different colours.
"""

from collections.abc import Callable
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.dae.document import Document, whole_number
from modelnet_tool.formats.meshes.dae.geometries import FaceList, Geometry, vertex_offset
from modelnet_tool.formats.meshes.dae.materials import Look, material_name, read_look
from modelnet_tool.formats.meshes.scene import used_rows
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import CornerValues, Material, Paint
from modelnet_tool.model.joining import join_paints

# Colours run from 0 to 1, but some exporters write 0 to 255. Rounding never gives over this.
_BRIGHTEST_FRACTION = 2


class _Input(NamedTuple):
    """An <input>, and which of a corner's indices is for it."""

    element: Element
    offset: int


class Painter:
    """Reads each material and each source of values once, however many faces use it."""

    def __init__(self, document: Document, open_file: Callable[[str], bytes]) -> None:
        self._document = document
        self._open_file = open_file
        self._looks: dict[Element, Look] = {}
        self._sources: dict[tuple[Element, str, int], Array] = {}

    def paint(self, geometry: Geometry, instance: Element) -> Paint:
        """The paint of a geometry's triangles, with the materials of an <instance_geometry>."""
        links = instance.findall("bind_material/technique_common/instance_material")
        bindings = {link.get("symbol", ""): link for link in links}
        symbols = {faces.element.get("material", "") for faces in geometry.face_lists}
        if len(links) == 1 and len(symbols) == 1:
            # Some exporters leave out or misspell the symbol of their only material.
            bindings = {symbols.pop(): links[0]}
        paints = [
            self._paint_faces(geometry.mesh, faces, bindings) for faces in geometry.face_lists
        ]
        return join_paints(paints, [len(faces.corners) for faces in geometry.face_lists])

    def _paint_faces(self, mesh: Element, faces: FaceList, bindings: dict[str, Element]) -> Paint:
        """The material's colour or texture, and otherwise the vertex colours."""
        symbol = faces.element.get("material", "")
        binding = bindings.get(symbol)
        paint = Paint()
        if binding is not None or symbol:
            paint = self._paint_of_material(mesh, faces, symbol, binding)
        if any(material.color for material in paint.materials):
            return paint
        try:
            paint.colors = self._vertex_colors(mesh, faces)
        except DataError:
            paint.unreadable += ("damaged vertex colours",)
        return paint

    def _paint_of_material(
        self, mesh: Element, faces: FaceList, symbol: str, binding: Element | None
    ) -> Paint:
        material_ids = np.zeros(len(faces.corners), np.int32)
        url = symbol if binding is None else binding.get("target", "")
        name = url.lstrip("#")
        try:
            material = self._document.find(url, "material")
        except DataError:
            # A symbol that is bound to nothing is common in files that have no materials at all.
            if binding is None:
                return Paint([Material(name)], material_ids)
            return Paint([Material(name)], material_ids, lost=(f"material {name}",))

        name = material_name(material)
        try:
            look = self._look(material)
            paint = Paint([look.material], material_ids)
            if look.material.texture:
                paint.uvs = self._texture_coordinates(mesh, faces, look, binding)
        except DataError:
            return Paint([Material(name)], material_ids, lost=(f"material {name}",))
        if not look.is_readable:
            paint.unreadable = ("a shader program",)
        elif look.material.texture and paint.uvs is None and not look.material.color:
            paint.unreadable = ("a texture with no coordinates",)
        return paint

    def _look(self, material: Element) -> Look:
        if material not in self._looks:
            self._looks[material] = read_look(self._document, material, self._open_file)
        return self._looks[material]

    def _texture_coordinates(
        self, mesh: Element, faces: FaceList, look: Look, binding: Element | None
    ) -> CornerValues | None:
        """The set of coordinates that is bound to the texture, or else the first set."""
        inputs = _inputs(mesh, faces, "TEXCOORD")
        if not inputs:
            return None
        bound_set = _bound_set(binding, look.texcoord)
        bound = [each for each in inputs if each.element.get("set") == bound_set]
        chosen = bound[0] if bound else inputs[0]
        uvs, corners = self._values(mesh, faces, chosen, 2)
        with np.errstate(over="ignore", invalid="ignore"):
            u, v = (uvs * look.scale + look.offset).T
        # COLLADA's v runs up the image.
        return CornerValues(np.column_stack([u, 1 - v]), corners)

    def _vertex_colors(self, mesh: Element, faces: FaceList) -> CornerValues | None:
        inputs = _inputs(mesh, faces, "COLOR")
        if not inputs:
            return None
        return self._values(mesh, faces, inputs[0], 3)

    def _values(self, mesh: Element, faces: FaceList, link: _Input, width: int) -> CornerValues:
        """The values at the corners of these faces, from the <source> that an input names."""
        key = (mesh, link.element.get("source", ""), width)
        if key not in self._sources:
            values = self._document.source_values(link.element, mesh, width, "values")
            is_color = link.element.get("semantic") == "COLOR"
            if is_color and (values > _BRIGHTEST_FRACTION).any():
                values = values / 255
            self._sources[key] = values
        values = self._sources[key]
        # An index of -1 is how some exporters say that a corner has no value.
        corners = faces.corners[:, :, link.offset]
        rows, places = used_rows(corners.clip(min=0), len(values))
        return CornerValues(values[rows], np.where(corners < 0, -1, places))


def _inputs(mesh: Element, faces: FaceList, semantic: str) -> list[_Input]:
    """The inputs of one kind: the face list's own, and then those that go with the vertices."""
    inputs = []
    for link in faces.element.findall(f"input[@semantic='{semantic}']"):
        inputs.append(_Input(link, whole_number(link, "offset", 0)))
    for link in mesh.findall(f"vertices/input[@semantic='{semantic}']"):
        inputs.append(_Input(link, vertex_offset(faces.element)))
    return inputs


def _bound_set(binding: Element | None, texcoord: str) -> str:
    """The number of the coordinate set that an <instance_material> binds to `texcoord`, or ""."""
    if binding is None:
        return ""
    for link in binding.findall("bind_vertex_input"):
        if link.get("semantic") == texcoord:
            return link.get("input_set", "")
    return ""
