"""Read the whole visual scene of a COLLADA file, or refuse it and name what can't be read."""

import math
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from modelnet_tool.axes import UNTURNED, Z_UP
from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes import scene
from modelnet_tool.formats.meshes.dae.document import Document, damaged, numbers, unread
from modelnet_tool.formats.meshes.dae.geometries import Geometry, read_geometry
from modelnet_tool.formats.meshes.dae.painter import Painter
from modelnet_tool.formats.meshes.transforms import IDENTITY, affine, compose, cos_sin, from_trs
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh

_AXES = {"X_UP": "-y,x,z", "Y_UP": UNTURNED, "Z_UP": Z_UP}
# How many numbers each kind of transform has.
_TRANSFORM_SIZES = {"matrix": 16, "translate": 3, "scale": 3, "rotate": 4}


def read_dae(data: bytes, reading: Reading) -> Mesh:
    """The faces in a .dae file, each where its node puts it."""
    document = Document(data)
    nodes = _Nodes(document)
    painter = Painter(document, reading.open)
    placed = scene.placements([nodes.root()], nodes.children, nodes.size, _transform)
    pieces = []
    painters = []
    for node, transforms in placed.items():
        name = node.get("name") or node.get("id") or scene.DEFAULT_PART
        for instance, geometry in nodes.geometries(node):
            pieces.append(scene.Piece(geometry.vertices, geometry.triangles, transforms, name))
            painters.append(partial(painter.paint, geometry, instance))
    mesh = scene.mesh_of(pieces)
    mesh.details = scene.PaintedSceneDetails(pieces, painters)
    mesh.history = History(axes=_AXES.get(document.up_axis))
    return mesh


class _Nodes:
    """The nodes of a document. Each geometry is read once, however many of them show it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._geometries: dict[Element, Geometry | None] = {}

    def root(self) -> Element:
        """The visual scene that the file names, or else its first."""
        instance = self._document.root.find("scene/instance_visual_scene")
        if instance is not None:
            return self._instanced(instance, "visual_scene")
        first = self._document.root.find("library_visual_scenes/visual_scene")
        if first is None:
            raise DataError("the DAE has no visual scene; export it again, as a mesh")
        return first

    def children(self, node: Element) -> list[Element]:
        self._document.require_same_frame(node)
        controlled = node.find("instance_controller")
        if controlled is not None:
            is_morph = self._instanced(controlled, "controller").find("morph") is not None
            raise unread("a morph" if is_morph else "a skin")
        instanced = [self._instanced(each, "node") for each in node.findall("instance_node")]
        return node.findall("node") + instanced

    def size(self, node: Element) -> int:
        """How many triangles the node shows, not counting its children."""
        return sum(len(geometry.triangles) for _, geometry in self.geometries(node))

    def geometries(self, node: Element) -> Iterator[tuple[Element, Geometry]]:
        """Each <instance_geometry> of the node itself that has faces, and its geometry."""
        for instance in node.findall("instance_geometry"):
            element = self._instanced(instance, "geometry")
            if element not in self._geometries:
                self._geometries[element] = read_geometry(self._document, element)
            geometry = self._geometries[element]
            if geometry is not None:
                yield instance, geometry

    def _instanced(self, instance: Element, tag: str) -> Element:
        return self._document.find(instance.get("url", ""), tag)


def _transform(node: Element) -> Array:
    """(1, 3, 4): a node's place within its parent. Its last step is applied first."""
    transform = IDENTITY
    for step in node:
        if step.tag in ("lookat", "skew"):
            raise unread(f"a mesh that is placed by <{step.tag}>")
        if step.tag in _TRANSFORM_SIZES:
            transform = compose(transform, _step(step))
    return transform


def _step(step: Element) -> Array:
    """(1, 3, 4) from a <matrix>, <translate>, <scale> or <rotate>."""
    values = numbers(step.text)
    if len(values) != _TRANSFORM_SIZES[step.tag]:
        raise damaged(f"a <{step.tag}> has {len(values)} numbers")
    if step.tag == "matrix":
        return affine(values)
    transform = IDENTITY.copy()
    if step.tag == "translate":
        transform[0, :, 3] = values
    elif step.tag == "scale":
        transform[0, :, :3] *= values
    elif values[:3].any():
        axis = values[:3] / math.hypot(*values[:3])
        # A quaternion holds half of the angle, which the file gives in degrees.
        cos, sin = cos_sin(float(values[3]) / 720)
        quaternion = np.append(axis * sin, cos)
        transform = from_trs(np.zeros((1, 3)), quaternion[None], np.ones((1, 3)))
    return transform
