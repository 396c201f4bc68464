"""The transforms that place the meshes of a scene.

A transform is (3, 4) float64, the top three rows of its matrix, and k of them are (k, 3, 4).
Products are written out, since BLAS rounds differently from CPU to CPU.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

IDENTITY = np.eye(4)[None, :3].copy()


def affine(numbers: ArrayLike, by_columns: bool = False) -> Array:
    """(1, 3, 4) from the 16 numbers of a matrix."""
    matrix = np.array(numbers, np.float64).reshape(4, 4, order="F" if by_columns else "C")
    x, y, z, w = matrix[3].tolist()
    if not abs(x) + abs(y) + abs(z) + abs(w - 1) < 1e-4:
        raise DataError("a node's matrix has perspective: it must end in the row 0 0 0 1")
    return matrix[None, :3].copy()


def compose(outer: Array, inner: Array) -> Array:
    """(j * k, 3, 4): each of k `inner` transforms, followed by each of j `outer` ones."""
    if inner is IDENTITY:
        return outer
    products = np.empty((len(outer) * len(inner), 3, 4))
    _compose(outer, inner, products)
    return products


def from_trs(translations: Array, rotations: Array, scales: Array) -> Array:
    """(k, 3, 4) from (k, 3) translations, (k, 4) quaternions x, y, z, w and (k, 3) scales."""
    transforms = np.empty((len(translations), 3, 4))
    _from_trs(translations, rotations, scales, transforms)
    return transforms


def are_mirrors(transforms: Array) -> Array:
    """(k,) bool: which transforms turn a mesh inside out."""
    mirrors = np.empty(len(transforms), np.bool_)
    _are_mirrors(transforms, mirrors)
    return mirrors


def cos_sin(turns: float) -> tuple[float, float]:
    """The cosine and sine of an angle in turns: 0.25 is a right angle.

    They come from Taylor's series, since the system's functions differ in the last bit.
    """
    quarters = round(4 * turns)
    angle = (turns - quarters / 4) * math.tau
    cos = sin = 1.0
    for k in range(20, 0, -2):
        cos = 1 - cos * angle * angle / (k * (k - 1))
        sin = 1 - sin * angle * angle / (k * (k + 1))
    sin *= angle
    for _ in range(quarters % 4):
        previous_cos = cos
        cos = -sin
        sin = previous_cos
    return cos, sin


@kernel
def _compose(outer: Array, inner: Array, out: Array) -> None:
    for i in range(len(out)):
        a = outer[i // len(inner)]
        b = inner[i % len(inner)]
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
    """The determinant of a (3, 4) transform's first three columns. It is negative for a mirror."""
    return (
        m[0, 0] * (m[1, 1] * m[2, 2] - m[1, 2] * m[2, 1])
        + m[0, 1] * (m[1, 2] * m[2, 0] - m[1, 0] * m[2, 2])
        + m[0, 2] * (m[1, 0] * m[2, 1] - m[1, 1] * m[2, 0])
    )


@kernel
def _are_mirrors(transforms: Array, mirrors: Array) -> None:
    for i in range(len(transforms)):
        mirrors[i] = determinant(transforms[i]) < 0
