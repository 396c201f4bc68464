"""A glTF primitive's faces and attributes, with its morph targets and skin applied."""

import itertools
from collections.abc import Sequence

import numpy as np

from modelnet_tool.formats.meshes.gltf.document import (
    DRACO,
    Document,
    Json,
    damaged,
    extension,
    whole,
)
from modelnet_tool.formats.meshes.scene import determinant, strip_triangles, used_rows
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6


def mode_of(primitive: Json) -> int:
    mode = whole(primitive, "mode", TRIANGLES)
    if mode > FAN:
        raise damaged(f"a primitive has the unknown mode {mode}")
    return mode


def size_of(document: Document, primitive: Json) -> int:
    """How many triangles or points it has, known before they are read. Lines count for nothing."""
    mode, attributes = mode_of(primitive), primitive.get("attributes", {})
    if "POSITION" not in attributes or POINTS < mode < TRIANGLES:
        return 0
    if (draco := extension(primitive, DRACO)) and mode != POINTS:
        return len(document.draco(draco["bufferView"])[0]) // 3
    counted = document.item("accessors", primitive.get("indices", attributes["POSITION"]))
    count = whole(counted, "count")
    return count if mode == POINTS else count // 3 if mode == TRIANGLES else max(count - 2, 0)


class Primitive:
    """triangles: (t, 3) int32, none for points. They and `values` count only the used vertices.

    weights: of its morph targets.
    """

    def __init__(self, document: Document, json: Json, weights: Sequence[float]) -> None:
        self.document, self.json, self.weights = document, json, weights
        self._count = 0
        self._count = len(self._stored("POSITION"))
        mode, draco = mode_of(json), extension(json, DRACO)
        if draco and mode != POINTS:
            # Draco decodes a strip to triangles too.
            mode, corners = TRIANGLES, document.draco(draco["bufferView"])[0]
        elif "indices" in json and not draco:
            indices = document.accessor(json["indices"])
            if indices.dtype.kind == "f" or indices.shape[1] != 1:
                raise damaged("a primitive's indices are not single whole numbers")
            corners = indices[:, 0]
        else:
            corners = np.arange(self._count, dtype=np.int32)
        if mode == TRIANGLES:
            if len(corners) % 3:
                raise damaged(f"a primitive's {len(corners):,} corners don't make whole triangles")
            corners = corners.reshape(-1, 3)
        elif mode != POINTS:
            corners = strip_triangles(corners, fan=mode == FAN)
        self._rows, corners = used_rows(corners, self._count)
        self.triangles = np.empty((0, 3), np.int32) if mode == POINTS else corners

    def has(self, name: str) -> bool:
        return name in self.json["attributes"]

    def values(self, name: str, widths: tuple[int, ...]) -> Array:
        """(v, k) float64 values of an attribute, where k must be one of `widths`."""
        values = self._floats(name, self.json["attributes"][name], self._stored(name), widths)
        for weight, target in zip(self.weights, self.json.get("targets", ()), strict=False):
            if weight and name in target:
                shifts = self.document.accessor(target[name], self._count)
                shifts = self._floats(name, target[name], shifts, widths)
                values[:, : shifts.shape[1]] += weight * shifts
        return values

    def skinned(self, vertices: Array, joints: Array) -> tuple[Array, Array]:
        """The vertices and triangles in the pose of the joints' (j, 3, 4) transforms."""
        sets = [*itertools.takewhile(lambda n: self.has(f"JOINTS_{n}"), itertools.count())]
        ids = np.hstack([self.values(f"JOINTS_{n}", (4,)) for n in sets])
        weights = np.hstack([self.values(f"WEIGHTS_{n}", (4,)) for n in sets])
        # As in viewers, a vertex with no weight follows its first joint.
        weights[~weights.any(axis=1), 0] = 1
        ids[weights == 0] = 0
        if not 0 <= ids.min() <= ids.max() < len(joints):
            raise damaged(f"a vertex uses joint {ids.max():g}, but its skin has {len(joints)}")
        posed, mirrored = np.empty_like(vertices), np.empty(len(vertices), np.bool_)
        _skin(vertices, ids.astype(np.int32), weights, joints, np.empty((3, 4)), posed, mirrored)
        if not mirrored.any():
            return posed, self.triangles
        turned = mirrored[self.triangles].sum(axis=1, keepdims=True) > 1
        return posed, np.where(turned, self.triangles[:, ::-1], self.triangles)

    def _stored(self, name: str) -> Array:
        draco, accessor = extension(self.json, DRACO), self.json["attributes"][name]
        if name in draco.get("attributes", ()):
            number = draco["attributes"][name]
            return self.document.draco_attribute(draco["bufferView"], number, accessor)
        return self.document.accessor(accessor, self._count)

    def _floats(self, name: str, accessor: int, stored: Array, widths: tuple[int, ...]) -> Array:
        if len(stored) < self._count or stored.shape[1] not in widths:
            wanted = self._count, widths[0]
            raise damaged(f"a primitive's {name} has the shape {stored.shape}, not {wanted}")
        return self.document.floats(accessor, stored[self._rows])


@kernel
def _skin(
    vertices: Array,
    ids: Array,
    weights: Array,
    joints: Array,
    blend: Array,
    posed: Array,
    mirrored: Array,
) -> None:
    for i in range(len(vertices)):
        total = 0.0
        for row in range(3):
            for k in range(4):
                blend[row, k] = 0.0
        for j in range(ids.shape[1]):
            weight, joint = weights[i, j], joints[ids[i, j]]
            if weight:
                total += weight
                for row in range(3):
                    for k in range(4):
                        blend[row, k] += weight * joint[row, k]
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        for k in range(3):
            moved = x * blend[k, 0] + y * blend[k, 1] + z * blend[k, 2] + blend[k, 3]
            posed[i, k] = moved / total
        mirrored[i] = determinant(blend) < 0
