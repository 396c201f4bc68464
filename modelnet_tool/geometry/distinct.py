"""Find the rows of an array that repeat, and the faces of a mesh that do."""

import numpy as np

from modelnet_tool.geometry.random import bits
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.mesh import Polygons

_EMPTY = -1


def first_equal(rows: Array) -> Array:
    """(n,) int64: for each of (n, k) rows of numbers, the index of the first row equal to it."""
    table = np.full(2 << len(rows).bit_length(), _EMPTY, np.int32)
    firsts = np.empty(len(rows), np.int64)
    _look_up(_as_words(rows), table, firsts)
    return firsts


def is_first(rows: Array) -> Array:
    """(n,) bool: which of (n, k) rows repeat no earlier one."""
    return first_equal(rows) == np.arange(len(rows))


def face_keys(vertices: Array, faces: Polygons) -> tuple[Array, Array]:
    """Two (f,) int64 hashes of each face: as it is wound, and with its corners reversed.

    Faces have the same key if their corners have the same positions among the (v, 3) vertices, in
    the same cycle. Which corner comes first doesn't matter, and nor do the vertices' indices.
    """
    vertex_hashes = np.empty(len(vertices), np.int64)
    forward, backward = np.empty((2, len(faces.sizes)), np.int64)
    _hash_faces(_as_words(vertices), vertex_hashes, faces.sizes, faces.corners, forward, backward)
    return forward, backward


def _as_words(rows: Array) -> Array:
    """The rows as int64, to be hashed and compared. Equal numbers give equal integers."""
    if rows.dtype.kind in "iu":
        return plain(rows, np.int64)
    # Adding 0 turns -0 into 0, so that equal numbers have equal bits.
    return (plain(rows, np.float64) + 0.0).view(np.int64)


@helper
def hash_of_row(words: Array, row: int) -> int:
    """A 64-bit hash of one row of (n, k) int64."""
    mixed = 0
    for k in range(words.shape[1]):
        mixed = signed(bits(words[row, k] ^ mixed, k))
    return mixed


@kernel
def _look_up(words: Array, table: Array, firsts: Array) -> None:
    """Fill in `firsts` by way of a hash table of row indices, whose size is a power of two."""
    last_slot = len(table) - 1
    for i in range(len(words)):
        slot = hash_of_row(words, i) & last_slot
        while True:
            if table[slot] == _EMPTY:
                table[slot] = i
            same = True
            for k in range(words.shape[1]):
                same &= words[table[slot], k] == words[i, k]
            if same:
                firsts[i] = table[slot]
                break
            slot = (slot + 1) & last_slot


@kernel
def _hash_faces(
    words: Array, hashes: Array, sizes: Array, corners: Array, forward: Array, backward: Array
) -> None:
    """Hash each face as a sum over its directed edges, so that any corner may come first."""
    for v in range(len(words)):
        hashes[v] = hash_of_row(words, v)
    start = 0
    for face in range(len(sizes)):
        end = start + sizes[face]
        along = against = unsigned(0)
        previous = end - 1
        for corner in range(start, end):
            tail, head = hashes[corners[previous]], hashes[corners[corner]]
            along += bits(tail, head)
            against += bits(head, tail)
            previous = corner
        forward[face], backward[face] = signed(along), signed(against)
        start = end
