"""Flatten a graph of placed meshes into one, for glTF, DAE and 3MF.

A transform is (3, 4) float64, the top three rows of its matrix. Products are written out, since
BLAS rounds differently from CPU to CPU.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.details import Details, Parts
from modelnet_tool.model.mesh import Mesh

MAX_TRIANGLES = 100_000_000
MAX_PLACED_NODES = 10_000_000
IDENTITY = np.eye(4)[None, :3].copy()

Node = TypeVar("Node")


class Piece(NamedTuple):
    """A mesh that a scene shows once for each of its (k, 3, 4) transforms.

    vertices: (v, 3) float64. triangles: (t, 3) int32.
    """

    vertices: Array
    triangles: Array
    transforms: Array
    group: str
    material: str | None = None


class SceneDetails(Details):
    """The group and material of each run of triangles."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.runs = [len(piece.triangles) * len(piece.transforms) for piece in pieces]
        self.names: dict[str, list[str | None]] = {
            "group": [piece.group for piece in pieces],
            "material": [piece.material for piece in pieces],
        }

    def parts(self, kind: str) -> Parts | None:
        if not any(self.names.get(kind, ())):
            return None
        labels: dict[str, int] = {}
        each = [labels.setdefault(name or "default", len(labels)) for name in self.names[kind]]
        return Parts(np.array(each, np.int32).repeat(self.runs), tuple(labels))


def placements(
    roots: Sequence[Node],
    children: Callable[[Node], Sequence[Node]],
    size: Callable[[Node], int],
    transform: Callable[[Node], Array],
) -> dict[Node, Array]:
    """The (k, 3, 4) transforms of each node that shows anything, one for each path to it.

    size: the triangles or points of the node itself. transform: its own, as (1, 3, 4).
    """
    below = _bottom_up(roots, children)
    sizes = {node: size(node) for node in below}
    shown: dict[Node, int] = {}
    placed: dict[Node, int] = {}
    for node, own in below.items():
        shown[node] = sizes[node] + sum(shown[child] for child in own)
        placed[node] = bool(shown[node]) + sum(placed[child] for child in own)
        _check_size(shown[node], placed[node])
    _check_size(sum(shown[root] for root in roots), sum(placed[root] for root in roots))

    above: dict[Node, list[Array]] = {node: [] for node in below}
    for root in roots:
        above[root].append(IDENTITY)
    found = {}
    for node in reversed(below):
        if shown[node]:
            parents = above.pop(node)
            joined = parents[0] if len(parents) == 1 else np.concatenate(parents)
            transforms = compose(joined, transform(node))
            if sizes[node]:
                found[node] = transforms
            for child in below[node]:
                if shown[child]:
                    above[child].append(transforms)
    return found


def _bottom_up(
    roots: Sequence[Node], children: Callable[[Node], Sequence[Node]]
) -> dict[Node, Sequence[Node]]:
    """Each node's children. Read backwards, a tree's nodes are in the order of its file."""
    done: dict[Node, Sequence[Node]] = {}
    path: dict[Node, Sequence[Node]] = {}
    stack = [(root, False) for root in roots]
    while stack:
        node, leaving = stack.pop()
        if leaving:
            done[node] = path.pop(node)
        elif node in path:
            raise DataError("a part of the scene contains itself; export the scene again")
        elif node not in done:
            path[node] = children(node)
            stack += [(node, True), *((child, False) for child in path[node])]
    return done


def _check_size(triangles: int, nodes: int) -> None:
    for count, most, what in (
        (triangles, MAX_TRIANGLES, "triangles or points"),
        (nodes, MAX_PLACED_NODES, "nodes"),
    ):
        if count > most:
            raise DataError(
                f"once instanced, the scene has over {most // 10**6} million {what}; "
                "export a part of it, or simplify it"
            )


def affine(numbers: Iterable[float], by_columns: bool = False) -> Array:
    """(1, 3, 4) from the 16 numbers of a matrix."""
    matrix = np.array(numbers, np.float64).reshape(4, 4, order="F" if by_columns else "C")
    x, y, z, w = matrix[3].tolist()
    if not abs(x) + abs(y) + abs(z) + abs(w - 1) < 1e-4:
        raise DataError("a node's matrix has perspective: it must end in the row 0 0 0 1")
    return matrix[None, :3].copy()


def compose(outer: Array, inner: Array) -> Array:
    """(j * k, 3, 4): each of (k, 3, 4) transforms, followed by each of (j, 3, 4)."""
    if inner is IDENTITY:
        return outer
    products = np.empty((len(outer) * len(inner), 3, 4))
    _compose(outer, inner, products)
    return products


def from_trs(translations: Array, rotations: Array, scales: Array) -> Array:
    """(k, 3, 4) from (k, 3) shifts, (k, 4) quaternions x, y, z, w and (k, 3) factors."""
    transforms = np.empty((len(translations), 3, 4))
    _from_trs(translations, rotations, scales, transforms)
    return transforms


def cos_sin(turns: float) -> tuple[float, float]:
    """Of an angle in whole turns, by a series: the system's functions differ in the last bit."""
    quarters = round(4 * turns)
    angle = (turns - quarters / 4) * math.tau
    cos = sin = 1.0
    for k in range(20, 0, -2):
        cos, sin = 1 - cos * angle * angle / (k * (k - 1)), 1 - sin * angle * angle / (k * (k + 1))
    sin *= angle
    return ((cos, sin), (-sin, cos), (-cos, -sin), (sin, -cos))[quarters % 4]


def used_rows(corners: Array, count: int) -> tuple[Array | slice, Array]:
    """Which of `count` vertices the corners use, and the corners as int32 indices of those.

    Many small meshes may share one long list of vertices, which must not be copied for each.
    """
    low, high = int(corners.min()), int(corners.max())
    if low < 0 or high >= count:
        raise DataError(
            f"a face uses vertex {low if low < 0 else high}, but there are only {count} "
            f"(0 to {count - 1}); export the mesh again"
        )
    corners = plain(corners, np.int32)
    if high - low < corners.size:
        used = np.zeros(high + 1 - low, np.bool_)
        shifted = corners - np.int32(low) if low else corners
        used[shifted] = True
        if used.all():
            return slice(low, high + 1), shifted
    rows, places = np.unique(corners, return_inverse=True)
    return rows, places.astype(np.int32).reshape(corners.shape)


def strip_triangles(corners: Array, fan: bool) -> Array:
    """(n - 2, 3): the triangles of a strip or a fan of (n,) corners, all wound alike."""
    triangles = np.stack([corners[:-2], corners[1:-1], corners[2:]], axis=1)
    if fan:
        triangles[:, 0] = corners[:1]
    else:
        triangles[1::2] = triangles[1::2, [0, 2, 1]]
    return triangles


def flatten(pieces: Sequence[Piece]) -> tuple[Array, Array]:
    """All vertices and triangles, piece by piece and copy by copy. A mirror keeps faces outward."""
    vertices = np.empty((sum(len(p.vertices) * len(p.transforms) for p in pieces), 3))
    triangles = np.empty((sum(len(p.triangles) * len(p.transforms) for p in pieces), 3), np.int32)
    filled = (0, 0)
    for piece in pieces:
        filled = _place(*piece[:3], vertices, triangles, *filled)
    return vertices, triangles


def mesh_of(pieces: Sequence[Piece]) -> Mesh:
    if not pieces:
        raise DataError("the scene shows no faces; export it again, as a mesh")
    vertices, triangles = flatten(pieces)
    require_finite(vertices)
    face_ids = np.arange(len(triangles), dtype=np.int32)
    return Mesh.unchecked(vertices, triangles, face_ids).updated(details=SceneDetails(pieces))


def require_finite(vertices: Array) -> None:
    if not np.isfinite(vertices).all():
        raise DataError("a vertex or a transform is not a finite number; export the mesh again")


@kernel
def _compose(outer: Array, inner: Array, out: Array) -> None:
    for i in range(len(out)):
        a, b = outer[i // len(inner)], inner[i % len(inner)]
        for row in range(3):
            for k in range(4):
                out[i, row, k] = a[row, 0] * b[0, k] + a[row, 1] * b[1, k] + a[row, 2] * b[2, k]
            out[i, row, 3] += a[row, 3]


@kernel
def _from_trs(translations: Array, rotations: Array, scales: Array, out: Array) -> None:
    for i in range(len(out)):
        x, y, z, w = rotations[i, 0], rotations[i, 1], rotations[i, 2], rotations[i, 3]
        # Files round their quaternions, which must not scale the mesh.
        square = x * x + y * y + z * z + w * w
        s = 2 / square if square else 0.0
        turn = (
            (1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)),
            (s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)),
            (s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)),
        )
        for row in range(3):
            for k in range(3):
                out[i, row, k] = turn[row][k] * scales[i, k]
            out[i, row, 3] = translations[i, row]


@helper
def determinant(m: Array) -> float:
    return (
        m[0, 0] * (m[1, 1] * m[2, 2] - m[1, 2] * m[2, 1])
        + m[0, 1] * (m[1, 2] * m[2, 0] - m[1, 0] * m[2, 2])
        + m[0, 2] * (m[1, 0] * m[2, 1] - m[1, 1] * m[2, 0])
    )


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
        v, t = v + len(vertices), t + len(triangles)
    return v, t
