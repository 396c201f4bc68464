"""A glTF primitive's faces and attributes, with its morph targets and skin applied."""

from collections.abc import Sequence

import numpy as np

from modelnet_tool.formats.meshes.faces import strip_triangles
from modelnet_tool.formats.meshes.gltf.compression import DRACO, draco_face_count
from modelnet_tool.formats.meshes.gltf.document import Document
from modelnet_tool.formats.meshes.gltf.validity import Json, damaged, extension, whole_number
from modelnet_tool.formats.meshes.scene import used_rows
from modelnet_tool.formats.meshes.transforms import determinant
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array

# A primitive's modes. Those from 1 to 3 are lines.
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6


def size_of(document: Document, primitive: Json) -> int:
    """How many triangles or points a primitive has, without reading them. Lines count as 0."""
    mode = _mode_of(primitive)
    attributes = primitive.get("attributes", {})
    if "POSITION" not in attributes or POINTS < mode < TRIANGLES:
        return 0
    draco = extension(primitive, DRACO)
    if draco and mode != POINTS:
        return draco_face_count(document.view(draco["bufferView"]))
    accessor = document.item("accessors", primitive.get("indices", attributes["POSITION"]))
    corner_count = whole_number(accessor, "count")
    if mode == POINTS:
        return corner_count
    if mode == TRIANGLES:
        return corner_count // 3
    return max(corner_count - 2, 0)


class Primitive:
    """Faces or points with one material. Its v vertices are only those that it uses.

    triangles: (t, 3) int32; none for points.
    """

    def __init__(self, document: Document, json: Json, morph_weights: Sequence[float]) -> None:
        self.document = document
        self.json = json
        self._morph_weights = morph_weights
        self._draco = extension(json, DRACO)
        self._stored_count = len(self._stored("POSITION", 0))
        mode = _mode_of(json)
        self._used_rows, corners = used_rows(self._corners(mode), self._stored_count)
        self.triangles = np.empty((0, 3), np.int32) if mode == POINTS else corners

    def has(self, name: str) -> bool:
        """Whether it has an attribute, such as "COLOR_0"."""
        return name in self.json["attributes"]

    def values(self, name: str, widths: tuple[int, ...]) -> Array:
        """(v, k) float64 values of an attribute, where k must be one of `widths`."""
        stored = self._stored(name, self._stored_count)
        values = self._floats(name, self.json["attributes"][name], stored, widths)
        for weight, target in zip(self._morph_weights, self.json.get("targets", ()), strict=False):
            if weight and name in target:
                stored = self.document.accessor(target[name], self._stored_count)
                shifts = self._floats(name, target[name], stored, widths)
                values[:, : shifts.shape[1]] += weight * shifts
        return values

    def skinned(self, vertices: Array, joints: Array) -> tuple[Array, Array]:
        """The vertices and triangles in the pose of the joints' (j, 3, 4) transforms."""
        set_count = 0
        while self.has(f"JOINTS_{set_count}"):
            set_count += 1
        joint_ids = np.hstack([self.values(f"JOINTS_{n}", (4,)) for n in range(set_count)])
        weights = np.hstack([self.values(f"WEIGHTS_{n}", (4,)) for n in range(set_count)])
        # As in viewers, a vertex with no weight follows its first joint.
        weights[~weights.any(axis=1), 0] = 1
        joint_ids[weights == 0] = 0
        if not 0 <= joint_ids.min() <= joint_ids.max() < len(joints):
            raise damaged(
                f"a vertex uses joint {joint_ids.max():g}, but its skin has {len(joints)}"
            )

        posed = np.empty_like(vertices)
        is_mirrored = np.empty(len(vertices), np.bool_)
        blend = np.empty((3, 4))
        _skin(vertices, joint_ids.astype(np.int32), weights, joints, blend, posed, is_mirrored)
        if not is_mirrored.any():
            return posed, self.triangles
        is_inside_out = is_mirrored[self.triangles].sum(axis=1, keepdims=True) > 1
        return posed, np.where(is_inside_out, self.triangles[:, ::-1], self.triangles)

    def _corners(self, mode: int) -> Array:
        """(t, 3) indices of stored vertices, or (n,) for points."""
        if self._draco and mode != POINTS:
            # Draco decodes a strip to triangles too.
            return self.document.draco_mesh(self._draco["bufferView"]).corners.reshape(-1, 3)
        if "indices" in self.json and not self._draco:
            indices = self.document.accessor(self.json["indices"])
            if indices.dtype.kind == "f" or indices.shape[1] != 1:
                raise damaged("a primitive's indices are not single whole numbers")
            corners = indices[:, 0]
        else:
            corners = np.arange(self._stored_count, dtype=np.int32)
        if mode == POINTS:
            return corners
        if mode != TRIANGLES:
            return strip_triangles(corners, fan=mode == FAN)
        if len(corners) % 3:
            raise damaged(f"a primitive's {len(corners):,} corners don't make whole triangles")
        return corners.reshape(-1, 3)

    def _stored(self, name: str, expected_rows: int) -> Array:
        """An attribute's numbers as the file has them, for every vertex."""
        accessor = self.json["attributes"][name]
        if name in self._draco.get("attributes", ()):
            attribute_id = self._draco["attributes"][name]
            return self.document.draco_attribute(self._draco["bufferView"], attribute_id, accessor)
        return self.document.accessor(accessor, expected_rows)

    def _floats(self, name: str, accessor: int, stored: Array, widths: tuple[int, ...]) -> Array:
        if len(stored) < self._stored_count or stored.shape[1] not in widths:
            wanted = self._stored_count, widths[0]
            raise damaged(f"a primitive's {name} has the shape {stored.shape}, not {wanted}")
        return self.document.floats(accessor, stored[self._used_rows])


def _mode_of(primitive: Json) -> int:
    mode = whole_number(primitive, "mode", TRIANGLES)
    if mode > FAN:
        raise damaged(f"a primitive has the unknown mode {mode}")
    return mode


@kernel
def _skin(
    vertices: Array,
    joint_ids: Array,
    weights: Array,
    joints: Array,
    blend: Array,
    posed: Array,
    is_mirrored: Array,
) -> None:
    """Move each vertex by the weighted mean of its joints. `blend` is (3, 4) scratch space."""
    for i in range(len(vertices)):
        total = 0.0
        for row in range(3):
            for k in range(4):
                blend[row, k] = 0.0
        for j in range(joint_ids.shape[1]):
            weight = weights[i, j]
            joint = joints[joint_ids[i, j]]
            if weight:
                total += weight
                for row in range(3):
                    for k in range(4):
                        blend[row, k] += weight * joint[row, k]
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        for k in range(3):
            moved = x * blend[k, 0] + y * blend[k, 1] + z * blend[k, 2] + blend[k, 3]
            posed[i, k] = moved / total
        is_mirrored[i] = determinant(blend) < 0
