"""Flatten a graph of placed meshes into one, for glTF, DAE and 3MF."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.faces import drop_non_finite
from modelnet_tool.formats.meshes.transforms import IDENTITY, are_mirrors, compose, determinant
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.details import DEFAULT_PART, CornerValues, Details, Paint, Parts
from modelnet_tool.model.joining import join_paints, parts_of_runs
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note

MAX_TRIANGLES = 100_000_000
MAX_PLACED_NODES = 10_000_000


class Piece(NamedTuple):
    """A mesh that a scene shows once for each of its (k, 3, 4) transforms.

    vertices: (v, 3) float64. triangles: (t, 3) int32. group: its name, as a part of the shape.
    """

    vertices: Array
    triangles: Array
    transforms: Array
    group: str


class SceneDetails(Details):
    """The parts by "group" of a mesh that is made of pieces.

    triangle_counts: how many of the mesh's triangles each piece gives, with all its copies.
    """

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.triangle_counts = [len(piece.triangles) * len(piece.transforms) for piece in pieces]
        self._groups = [piece.group for piece in pieces]

    def parts(self, kind: str) -> Parts | None:
        if kind == "group":
            return parts_of_runs(self._groups, self.triangle_counts)
        return None


class PaintedSceneDetails(SceneDetails):
    """Adds colours, and parts by "material". A painter reads the paint for one copy of a piece."""

    def __init__(self, pieces: Sequence[Piece], painters: Sequence[Callable[[], Paint]]) -> None:
        super().__init__(pieces)
        self._painters = painters
        self._transforms = [piece.transforms for piece in pieces]

    def paint(self) -> Paint:
        paints = [
            _for_all_copies(read_paint(), transforms)
            for read_paint, transforms in zip(self._painters, self._transforms, strict=True)
        ]
        return join_paints(paints, self.triangle_counts)

    def parts(self, kind: str) -> Parts | None:
        if kind != "material":
            return super().parts(kind)
        paint = self.paint()
        if paint.material_ids is None or (paint.material_ids < 0).all():
            return None
        # The last name is for the id -1.
        names = [*(material.name for material in paint.materials), DEFAULT_PART]
        used_ids, places = np.unique(paint.material_ids, return_inverse=True)
        used_names = [names[number] for number in used_ids.tolist()]
        by_material = parts_of_runs(used_names, [1] * len(used_names))
        return Parts(by_material.labels[places], by_material.names)


def placements[Node](
    roots: Sequence[Node],
    children: Callable[[Node], Sequence[Node]],
    size: Callable[[Node], int],
    transform: Callable[[Node], Array],
) -> dict[Node, Array]:
    """The (k, 3, 4) transforms of each node that shows anything, one for each path to it.

    size: gives the number of triangles or points in a node, not counting its children.
    transform: gives a node's (1, 3, 4) transform within its parent.
    """
    children_of = _bottom_up(roots, children)
    own_size = {node: size(node) for node in children_of}
    total_size = _total_sizes(roots, children_of, own_size)

    # For each node, the transforms of each of its parents.
    inherited: dict[Node, list[Array]] = {node: [] for node in children_of}
    for root in roots:
        inherited[root].append(IDENTITY)
    found = {}
    for node in reversed(children_of):
        if not total_size[node]:
            continue
        parents = inherited.pop(node)
        above = parents[0] if len(parents) == 1 else np.concatenate(parents)
        transforms = compose(above, transform(node))
        if own_size[node]:
            found[node] = transforms
        for child in children_of[node]:
            if total_size[child]:
                inherited[child].append(transforms)
    return found


def used_rows(corners: Array, count: int) -> tuple[Array | slice, Array]:
    """Which of `count` vertices the corners use, and the corners renumbered to match, as int32.

    The corners [7, 2, 7] give the rows [2, 7] and the corners [1, 0, 1].
    Many small meshes may share one long list of vertices, which must not be copied for each.
    """
    low, high = int(corners.min()), int(corners.max())
    if low < 0 or high >= count:
        raise DataError(
            f"a face uses vertex {low if low < 0 else high}, but there are only {count} "
            f"(0 to {count - 1}); export the mesh again"
        )
    corners = plain(corners, np.int32)
    # Most meshes use every vertex of a range, which is quicker to check than to sort them.
    if high - low < corners.size:
        is_used = np.zeros(high + 1 - low, np.bool_)
        shifted = corners - np.int32(low) if low else corners
        is_used[shifted] = True
        if is_used.all():
            return slice(low, high + 1), shifted
    rows, places = np.unique(corners, return_inverse=True)
    return rows, places.astype(np.int32).reshape(corners.shape)


def flatten(pieces: Sequence[Piece]) -> tuple[Array, Array]:
    """All vertices and triangles, piece by piece and copy by copy.

    A mirrored copy has its corners reversed, so that its faces still point outward.
    """
    vertex_count = sum(len(piece.vertices) * len(piece.transforms) for piece in pieces)
    triangle_count = sum(len(piece.triangles) * len(piece.transforms) for piece in pieces)
    vertices = np.empty((vertex_count, 3))
    triangles = np.empty((triangle_count, 3), np.int32)
    filled = (0, 0)
    for piece in pieces:
        filled = _place(
            piece.vertices, piece.triangles, piece.transforms, vertices, triangles, *filled
        )
    return vertices, triangles


def mesh_of(pieces: Sequence[Piece]) -> Mesh:
    """The geometry of all pieces as one mesh. The reader gives it its details."""
    if not pieces:
        raise DataError("the scene shows no faces; export it again, as a mesh")
    vertices, triangles, dropped = drop_non_finite(*flatten(pieces))
    mesh = Mesh.unchecked(vertices, triangles, np.arange(len(triangles), dtype=np.int32))
    if dropped:
        mesh.notes = {Note.NOT_FINITE_FACES: dropped}
    return mesh


def _bottom_up[Node](
    roots: Sequence[Node], children: Callable[[Node], Sequence[Node]]
) -> dict[Node, Sequence[Node]]:
    """The children of each node. In the keys, a node comes after all its children.

    Read backwards, the keys are in the file's order.
    """
    done: dict[Node, Sequence[Node]] = {}
    path: dict[Node, Sequence[Node]] = {}
    # Each node is met twice: on the way down, and again when its children are done.
    stack = [(root, False) for root in roots]
    while stack:
        node, is_leaving = stack.pop()
        if is_leaving:
            done[node] = path.pop(node)
        elif node in path:
            raise DataError("a part of the scene contains itself; export the scene again")
        elif node not in done:
            path[node] = children(node)
            stack.append((node, True))
            stack.extend((child, False) for child in path[node])
    return done


def _total_sizes[Node](
    roots: Sequence[Node], children_of: dict[Node, Sequence[Node]], own_size: dict[Node, int]
) -> dict[Node, int]:
    """How many triangles or points lie at and below each node. Refuses a scene over the limits."""
    sizes: dict[Node, int] = {}
    node_counts: dict[Node, int] = {}
    for node, children in children_of.items():
        sizes[node] = own_size[node] + sum(sizes[child] for child in children)
        node_counts[node] = sum(node_counts[child] for child in children)
        if sizes[node]:
            node_counts[node] += 1
        _require_within_limits(sizes[node], node_counts[node])
    size = sum(sizes[root] for root in roots)
    _require_within_limits(size, sum(node_counts[root] for root in roots))
    return sizes


def _require_within_limits(size: int, node_count: int) -> None:
    if size > MAX_TRIANGLES:
        excess = f"{MAX_TRIANGLES // 10**6} million triangles or points"
    elif node_count > MAX_PLACED_NODES:
        excess = f"{MAX_PLACED_NODES // 10**6} million nodes"
    else:
        return
    raise DataError(
        f"once instanced, the scene has over {excess}; export a part of it, or simplify it"
    )


def _for_all_copies(paint: Paint, transforms: Array) -> Paint:
    """A piece's paint for the triangles that `flatten` makes of it."""
    material_ids = paint.material_ids
    if material_ids is not None:
        material_ids = np.tile(material_ids, len(transforms))
    return replace(
        paint,
        material_ids=material_ids,
        uvs=_corners_of_copies(paint.uvs, transforms),
        colors=_corners_of_copies(paint.colors, transforms),
    )


def _corners_of_copies(values: CornerValues | None, transforms: Array) -> CornerValues | None:
    if values is None:
        return None
    is_mirror = are_mirrors(transforms)[:, None, None]
    corners = np.where(is_mirror, values.corners[:, ::-1], values.corners)
    return CornerValues(values.values, corners.reshape(-1, 3))


@kernel
def _place(
    vertices: Array,
    triangles: Array,
    transforms: Array,
    all_vertices: Array,
    all_triangles: Array,
    v: int,
    t: int,
) -> tuple[int, int]:
    """Write each copy of a piece, from vertex `v` and triangle `t` on. Gives the next v and t."""
    for copy in range(len(transforms)):
        m = transforms[copy]
        first = 2 if determinant(m) < 0 else 0
        for i in range(len(triangles)):
            all_triangles[t + i, 0] = v + triangles[i, first]
            all_triangles[t + i, 1] = v + triangles[i, 1]
            all_triangles[t + i, 2] = v + triangles[i, 2 - first]
        for i in range(len(vertices)):
            x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
            for k in range(3):
                all_vertices[v + i, k] = x * m[k, 0] + y * m[k, 1] + z * m[k, 2] + m[k, 3]
        v += len(vertices)
        t += len(triangles)
    return v, t
