"""Find the rows of an array that repeat."""

import numpy as np

from modelnet_tool.geometry.random import bits
from modelnet_tool.kernels.compiled import helper, kernel, signed
from modelnet_tool.model.arrays import Array, plain


def first_equal(rows: Array) -> Array:
    """(n,) int64: for each of (n, k) rows of numbers, the index of the first row equal to it."""
    # Adding 0 turns -0 into 0, so that equal numbers have equal bits.
    words = (plain(rows, np.float64) + 0.0).view(np.int64)
    firsts = np.empty(len(rows), np.int64)
    _look_up(words, np.full(2 << len(rows).bit_length(), -1, np.int32), firsts)
    return firsts


def is_first(rows: Array) -> Array:
    """(n,) bool: which rows repeat no earlier one."""
    return first_equal(rows) == np.arange(len(rows))


@helper
def hash_of_row(words: Array, row: int) -> int:
    """A 64-bit hash of one row of (n, k) int64."""
    mixed = 0
    for k in range(words.shape[1]):
        mixed = signed(bits(words[row, k] ^ mixed, k))
    return mixed


@kernel
def _look_up(words: Array, table: Array, firsts: Array) -> None:
    for i in range(len(words)):
        slot = hash_of_row(words, i)
        while True:
            slot = (slot & (len(table) - 1)) + 1 & (len(table) - 1)
            if table[slot] < 0:
                table[slot] = i
            same = True
            for k in range(words.shape[1]):
                same &= words[table[slot], k] == words[i, k]
            if same:
                firsts[i] = table[slot]
                break
