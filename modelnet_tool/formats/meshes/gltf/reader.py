"""Read glTF's default scene, as a viewer shows it before any animation."""

from collections.abc import Iterator

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.columns import cloud_of_columns
from modelnet_tool.formats.meshes import scene
from modelnet_tool.formats.meshes.gltf.document import (
    Document,
    Json,
    damaged,
    extension,
    valid_json,
    whole,
)
from modelnet_tool.formats.meshes.gltf.materials import GltfDetails, colors_of_points, material_name
from modelnet_tool.formats.meshes.gltf.primitives import Primitive, size_of
from modelnet_tool.formats.meshes.scene import IDENTITY, Piece
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh

_AT_REST = {"translation": (0.0,) * 3, "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0,) * 3}

Shown = list[tuple[Primitive, Piece]]


def read_gltf(data: bytes, reading: Reading) -> Mesh | Cloud:
    with valid_json():
        shown = list(_Scene(Document(data, reading.open)).shown())
        faces = [(primitive, piece) for primitive, piece in shown if len(piece.triangles)]
        if shown and not faces:
            return _cloud(shown, reading)
        primitives, pieces = [each[0] for each in faces], [each[1] for each in faces]
        mesh = scene.mesh_of(pieces)
        mesh.details = GltfDetails(pieces, primitives, mesh.triangles)
    if loose := sum(len(p.vertices) * len(p.transforms) for _, p in shown if not len(p.triangles)):
        mesh.notes = {"loose_points": loose}
    return mesh


class _Scene:
    """The nodes of a document, each known by its index."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._sizes: dict[int, list[int]] = {}
        self._primitives: dict[tuple, list[tuple[Primitive, Array]]] = {}
        self._poses: dict[int, Array] = {}
        self._everywhere: dict[int, Array] = {}

    def shown(self) -> Iterator[tuple[Primitive, Piece]]:
        root = self.document.json
        if root.get("scenes") or "scene" in root:
            roots = self.document.item("scenes", root.get("scene", 0)).get("nodes", ())
        else:
            roots = self._orphans()
        placed = scene.placements(
            self._visible(roots),
            lambda index: self._visible(self._children(index)),
            self._size,
            self._transform,
        )
        for index, transforms in placed.items():
            node = self._node(index)
            name = node.get("name") or self.document.item("meshes", node["mesh"]).get("name")
            instances = self._instances(node)
            copies = scene.compose(transforms, instances)
            for primitive, vertices in self._mesh(node):
                triangles, places = primitive.triangles, copies
                if "skin" in node and primitive.has("JOINTS_0"):
                    # The joints alone place a skinned mesh; its node's transform doesn't count.
                    vertices, triangles = primitive.skinned(vertices, self._pose(node["skin"]))
                    places = instances
                group = str(name or f"node_{index}")
                yield primitive, Piece(vertices, triangles, places, group, material_name(primitive))

    def _node(self, index: int) -> Json:
        return self.document.item("nodes", index)

    def _children(self, index: int) -> list[int]:
        return self._node(index).get("children", [])

    def _orphans(self) -> list[int]:
        every = range(len(self.document.json.get("nodes", ())))
        children = {child for index in every for child in self._children(index)}
        return [index for index in every if index not in children]

    def _visible(self, indices: list[int]) -> list[int]:
        return [
            index
            for index in dict.fromkeys(indices)
            if extension(self._node(index), "KHR_node_visibility").get("visible", True)
        ]

    def _size(self, index: int) -> int:
        node = self._node(index)
        if "mesh" not in node:
            return 0
        if node["mesh"] not in self._sizes:
            primitives = self.document.item("meshes", node["mesh"]).get("primitives", ())
            self._sizes[node["mesh"]] = [size_of(self.document, each) for each in primitives]
        return sum(self._sizes[node["mesh"]]) * self._copies(node)

    def _mesh(self, node: Json) -> list[tuple[Primitive, Array]]:
        """The primitives that show anything, and their vertices."""
        mesh = self.document.item("meshes", node["mesh"])
        weights = tuple(map(float, node.get("weights") or mesh.get("weights") or ()))
        if (key := (node["mesh"], weights)) not in self._primitives:
            sized = zip(mesh["primitives"], self._sizes[node["mesh"]], strict=True)
            primitives = [Primitive(self.document, each, weights) for each, size in sized if size]
            self._primitives[key] = [(each, each.values("POSITION", (3,))) for each in primitives]
        return self._primitives[key]

    def _transform(self, index: int) -> Array:
        node = self._node(index)
        if "matrix" in node:
            return scene.affine(node["matrix"], by_columns=True)
        if _AT_REST.keys().isdisjoint(node):
            return IDENTITY
        return scene.from_trs(
            *(
                np.array(node.get(key, rest), np.float64).reshape(1, len(rest))
                for key, rest in _AT_REST.items()
            )
        )

    def _copies(self, node: Json) -> int:
        for index in _instancing(node).values():
            return whole(self.document.item("accessors", index), "count")
        return 1

    def _instances(self, node: Json) -> Array:
        if not (accessors := _instancing(node)):
            return IDENTITY
        given = {
            name.lower(): self.document.floats(index, self.document.accessor(index))
            for name, index in accessors.items()
        }
        count = self._copies(node)
        columns = [given.get(key, np.tile(rest, (count, 1))) for key, rest in _AT_REST.items()]
        if [column.shape for column in columns] != [(count, 3), (count, 4), (count, 3)]:
            raise damaged("the attributes of a node's instances differ in number or in type")
        return scene.from_trs(*columns)

    def _pose(self, index: int) -> Array:
        """(j, 3, 4): how each joint of a skin moves the vertices that are bound to it."""
        if index not in self._poses:
            # A joint counts even if it is hidden, or outside the scene.
            self._everywhere = self._everywhere or scene.placements(
                self._orphans(), self._children, lambda _: 1, self._transform
            )
            skin = self.document.item("skins", index)
            if not self._everywhere.keys() >= set(skin["joints"]):
                raise damaged("a skin has a joint that is not a node")
            joints = [self._everywhere[joint][:1] for joint in skin["joints"]]
            if "inverseBindMatrices" in skin:
                stored = self.document.accessor(skin["inverseBindMatrices"])[: len(joints)]
                binds = stored.reshape(len(joints), 1, 4, 4).transpose(0, 1, 3, 2)[:, :, :3]
                joints = [*map(scene.compose, joints, np.array(binds, np.float64, order="C"))]
            self._poses[index] = np.concatenate(joints)
        return self._poses[index]


def _instancing(node: Json) -> Json:
    return extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})


def _cloud(shown: Shown, reading: Reading) -> Cloud:
    columns, names = [scene.flatten([piece for _, piece in shown])[0]], ["x", "y", "z"]
    for more, read in ((["nx", "ny", "nz"], _normals), (["red", "green", "blue"], _colors)):
        try:
            with valid_json():
                values = read(shown)
        except DataError:
            # A value that may never be used must not spoil the positions.
            continue
        if values is not None:
            columns, names = [*columns, values], names + more
    dtypes = [each.dtype for each in columns for _ in range(3)]
    return cloud_of_columns(np.hstack(columns), names, reading.columns, dtypes)


def _normals(shown: Shown) -> Array | None:
    if not all(each.has("NORMAL") and not each.has("JOINTS_0") for each, _ in shown):
        return None
    pieces = []
    for primitive, piece in shown:
        # Normals turn by the inverse transpose, which is the cofactors over the determinant.
        rows, turns = piece.transforms[:, :, :3], np.zeros_like(piece.transforms)
        cofactors = np.cross(np.roll(rows, -1, axis=1), np.roll(rows, -2, axis=1))
        turns[:, :, :3] = cofactors / (cofactors * rows)[:, 0].sum(axis=1)[:, None, None]
        pieces.append(piece._replace(vertices=primitive.values("NORMAL", (3,)), transforms=turns))
    return scene.flatten(pieces)[0]


def _colors(shown: Shown) -> Array | None:
    if not any(primitive.has("COLOR_0") for primitive, _ in shown):
        return None
    return np.concatenate(
        [
            np.tile(colors_of_points(primitive, len(piece.vertices)), (len(piece.transforms), 1))
            for primitive, piece in shown
        ]
    )
