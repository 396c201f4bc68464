"""Walk the nodes of glTF's default scene, to find what it shows, where, and under which name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modelnet_tool.formats.meshes.gltf.document import Document
from modelnet_tool.formats.meshes.gltf.primitives import Primitive, size_of
from modelnet_tool.formats.meshes.gltf.validity import Json, damaged, extension, whole_number
from modelnet_tool.formats.meshes.scene import Piece, placements
from modelnet_tool.formats.meshes.transforms import IDENTITY, affine, compose, from_trs
from modelnet_tool.model.arrays import Array

# The values that leave a node where it is. The rotation is a quaternion.
_AT_REST = {
    "translation": (0.0, 0.0, 0.0),
    "rotation": (0.0, 0.0, 0.0, 1.0),
    "scale": (1.0, 1.0, 1.0),
}
# What exporters call a node that its maker didn't name, or that they add around the whole scene.
_MADE_UP_NAME = re.compile(
    r"""
      (object|node|nodes|mesh|meshes|geometry|primitive|node_id|id) [\d\W_]*
    | defaultMaterial [\d\W_]*
    | (root|_rootJoint|RootNode|GLTF_SceneRootNode|Sketchfab_model|Sketchfab_Scene|world) [\d\W_]*
    | (scene|OSG_Scene|AuxScene|Collada\ visual\ scene\ group) [\d\W_]*
    | .* \. (gles|osgb?|fbx|obj|dae|blend|gltf|glb)
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Shown(NamedTuple):
    """A primitive, and the piece of the scene that one node makes of it."""

    primitive: Primitive
    piece: Piece


class Nodes:
    """The nodes of a document, each known by its index."""

    def __init__(self, document: Document) -> None:
        self._document = document
        # For each mesh, the number of triangles or points in each of its primitives.
        self._sizes: dict[int, list[int]] = {}
        # For each mesh and set of morph weights, the primitives and their vertices.
        self._primitives: dict[tuple[int, tuple[float, ...]], list[tuple[Primitive, Array]]] = {}
        self._poses: dict[int, Array] = {}
        self._transforms_of_all_nodes: dict[int, Array] = {}

    def shown(self) -> Iterator[Shown]:
        """What the default scene shows, in the order of the file."""
        roots = self._visible(self._roots())
        placed = placements(roots, self._visible_children, self._size, self._transform)
        inherited_names = self._inherited_names(roots)
        for index, transforms in placed.items():
            node = self._node(index)
            name = self._part_name(index, inherited_names[index])
            instances = self._instances(node)
            copies = compose(transforms, instances)
            for primitive, vertices in self._primitives_of(node):
                if "skin" in node and primitive.has("JOINTS_0"):
                    # The joints alone place a skinned mesh; its node's transform doesn't count.
                    posed, triangles = primitive.skinned(vertices, self._pose(node["skin"]))
                    yield Shown(primitive, Piece(posed, triangles, instances, name))
                else:
                    yield Shown(primitive, Piece(vertices, primitive.triangles, copies, name))

    def _node(self, index: int) -> Json:
        return self._document.item("nodes", index)

    def _roots(self) -> list[int]:
        json = self._document.json
        if json.get("scenes") or "scene" in json:
            return self._document.item("scenes", json.get("scene", 0)).get("nodes", [])
        return self._parentless()

    def _parentless(self) -> list[int]:
        indices = range(len(self._document.json.get("nodes", ())))
        children = {child for index in indices for child in self._children(index)}
        return [index for index in indices if index not in children]

    def _children(self, index: int) -> list[int]:
        return self._node(index).get("children", [])

    def _visible_children(self, index: int) -> list[int]:
        return self._visible(self._children(index))

    def _visible(self, indices: list[int]) -> list[int]:
        return [
            index
            for index in dict.fromkeys(indices)
            if extension(self._node(index), "KHR_node_visibility").get("visible", True)
        ]

    def _inherited_names(self, roots: list[int]) -> dict[int, str]:
        """For each node of the scene, the nearest name that a person gave a node above, or ""."""
        inherited = dict.fromkeys(roots, "")
        waiting = list(roots)
        while waiting:
            parent = waiting.pop()
            children = self._children(parent)
            if not children:
                continue
            name = _given_name(self._node(parent)) or inherited[parent]
            for child in children:
                if child not in inherited:
                    inherited[child] = name
                    waiting.append(child)
        return inherited

    def _part_name(self, index: int, inherited_name: str) -> str:
        """The name that a person gave a node, its mesh or a node above; else whatever it has."""
        node = self._node(index)
        mesh = self._document.item("meshes", node["mesh"])
        given = _given_name(node) or _given_name(mesh) or inherited_name
        return given or str(node.get("name") or mesh.get("name") or f"node_{index}")

    def _size(self, index: int) -> int:
        """How many triangles or points the node shows, not counting its children."""
        node = self._node(index)
        if "mesh" not in node:
            return 0
        if node["mesh"] not in self._sizes:
            primitives = self._document.item("meshes", node["mesh"]).get("primitives", ())
            self._sizes[node["mesh"]] = [size_of(self._document, each) for each in primitives]
        return sum(self._sizes[node["mesh"]]) * self._instance_count(node)

    def _primitives_of(self, node: Json) -> list[tuple[Primitive, Array]]:
        """The primitives that show anything, and their (v, 3) vertices."""
        mesh = self._document.item("meshes", node["mesh"])
        weights = tuple(map(float, node.get("weights") or mesh.get("weights") or ()))
        key = (node["mesh"], weights)
        if key not in self._primitives:
            self._primitives[key] = []
            for json, size in zip(mesh["primitives"], self._sizes[node["mesh"]], strict=True):
                if size:
                    primitive = Primitive(self._document, json, weights)
                    self._primitives[key].append((primitive, primitive.values("POSITION", (3,))))
        return self._primitives[key]

    def _transform(self, index: int) -> Array:
        """(1, 3, 4): the node's place within its parent."""
        node = self._node(index)
        if "matrix" in node:
            return affine(node["matrix"], by_columns=True)
        if _AT_REST.keys().isdisjoint(node):
            return IDENTITY
        steps = [
            np.array(node.get(key, at_rest), np.float64).reshape(1, len(at_rest))
            for key, at_rest in _AT_REST.items()
        ]
        return from_trs(*steps)

    def _instance_count(self, node: Json) -> int:
        accessors = list(_instancing(node).values())
        if not accessors:
            return 1
        return whole_number(self._document.item("accessors", accessors[0]), "count")

    def _instances(self, node: Json) -> Array:
        """(k, 3, 4): the transforms of the k copies that GPU instancing makes within a node."""
        accessors = _instancing(node)
        if not accessors:
            return IDENTITY
        given = {
            name.lower(): self._document.floats(index, self._document.accessor(index))
            for name, index in accessors.items()
        }
        count = self._instance_count(node)
        steps = [given.get(key, np.tile(at_rest, (count, 1))) for key, at_rest in _AT_REST.items()]
        if [step.shape for step in steps] != [(count, 3), (count, 4), (count, 3)]:
            raise damaged("the attributes of a node's instances differ in number or in type")
        return from_trs(*steps)

    def _pose(self, index: int) -> Array:
        """(j, 3, 4): how each joint of a skin moves the vertices that are bound to it."""
        if index not in self._poses:
            self._poses[index] = self._read_pose(self._document.item("skins", index))
        return self._poses[index]

    def _read_pose(self, skin: Json) -> Array:
        if not self._transforms_of_all_nodes:
            # A joint counts even if it is hidden, or outside the scene.
            self._transforms_of_all_nodes = placements(
                self._parentless(), self._children, lambda _: 1, self._transform
            )
        if not self._transforms_of_all_nodes.keys() >= set(skin["joints"]):
            raise damaged("a skin has a joint that is not a node")
        joints = [self._transforms_of_all_nodes[joint][:1] for joint in skin["joints"]]
        if "inverseBindMatrices" not in skin:
            return np.concatenate(joints)
        by_columns = self._document.accessor(skin["inverseBindMatrices"])[: len(joints)]
        matrices = by_columns.reshape(len(joints), 1, 4, 4).transpose(0, 1, 3, 2)
        binds = np.array(matrices[:, :, :3], np.float64, order="C")
        return np.concatenate(list(map(compose, joints, binds, strict=True)))


def _given_name(item: Json) -> str:
    """The name of a node or a mesh, or "" if it has none or an exporter made it up."""
    name = str(item.get("name") or "")
    return "" if _MADE_UP_NAME.fullmatch(name) else name


def _instancing(node: Json) -> Json:
    """The accessors that place a node's copies, by names such as "TRANSLATION". Often empty."""
    return extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
