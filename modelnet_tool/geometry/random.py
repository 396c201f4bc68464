"""Random numbers that no library release or CPU can change.

A *key* is an integer seed. Its *stream* is the SplitMix64 sequence that starts from it, in which
the i-th number can be worked out without the earlier ones.
"""

import hashlib

import numpy as np

from modelnet_tool.kernels.compiled import helper, kernel, unsigned
from modelnet_tool.model.arrays import Array

_STEP = unsigned(0x9E3779B97F4A7C15)
_MIX_1 = unsigned(0xBF58476D1CE4E5B9)
_MIX_2 = unsigned(0x94D049BB133111EB)


def key_of(*words: object) -> int:
    """A 63-bit key that is a hash of the arguments as text, as in `key_of(key, attempt)`."""
    text = "\0".join(map(str, words)).encode("utf-8", "surrogateescape")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little") >> 1


def shuffled(count: int, key: int) -> Array:
    """(count,) int64: 0 to count - 1, in the random order of that key."""
    ranks = np.empty(count, np.uint64)
    _fill(ranks, key)
    # A stream never repeats a number, so every sorting algorithm gives the same order.
    return ranks.argsort()


@helper
def bits(key: int, index: int) -> np.uint64:
    """The 64 random bits at that index of a key's stream."""
    value = unsigned(key) + unsigned(index + 1) * _STEP
    value = (value ^ (value >> unsigned(30))) * _MIX_1
    value = (value ^ (value >> unsigned(27))) * _MIX_2
    return value ^ (value >> unsigned(31))


@helper
def uniform_pair(key: int, index: int) -> tuple[float, float]:
    """Two numbers strictly between 0 and 1, from the halves of `bits(key, index)`."""
    both = bits(key, index)
    first, second = np.uint32(both >> unsigned(32)), np.uint32(both)
    return (float(first) + 0.5) * 2.0**-32, (float(second) + 0.5) * 2.0**-32


@kernel
def _fill(out: Array, key: int) -> None:
    for index in range(len(out)):
        out[index] = bits(key, index)
