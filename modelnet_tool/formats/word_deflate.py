"""Compress an array of 4-byte numbers to a zlib stream (RFC 1950, 1951) that any reader inflates.

Compressing is most of the work of writing blocks of scenes. In such an array, nearly all that
repeats is whole numbers: a colour, or a height in a survey's centimetres. So this looks up each
*word* of four bytes once, where a library searches from every byte. And it uses one fixed set of
Huffman codes, so that it needs only one pass.

A *code* is a string of bits to write, kept as one integer: `bits << 8 | number_of_bits`.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import deflate
import numpy as np

from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import store
from modelnet_tool.model.arrays import Array

_ZLIB_HEADER = b"\x78\x01"
# Deflate can refer back 32,768 bytes.
_WINDOW_WORDS = 8192
_HASH_BITS = 14
_HASH_FACTOR = 0x9E3779B1
# A row that was padded repeats itself whole. Such repeats are written as runs of this many words.
_RUN_WORDS = 64

# Deflate's symbols, after the 256 for bytes: the end of the block, a repeat of one word, and a
# repeat of a run. A run's symbol is followed by 5 bits, which hold its length in bytes less 227.
_END = 256
_ONE_WORD = 258
_RUN = 284
_RUN_EXTRA = 4 * _RUN_WORDS - 227
# The highest bytes of float32 from 1/8 to 512, and from -1/2 to -32; and some other usual bytes.
_COMMON_BYTES = (0x3E, 0x3F, 0x40, 0x41, 0x42, 0xBF, 0xC0)
_LESS_COMMON_BYTES = (0x00, 0x3C, 0x3D, 0x43, 0xBE, 0xC1)


class _Codes(NamedTuple):
    """The fixed codes. `_deflate` takes all but `header`, in this order.

    header: the whole bytes that begin the stream. rest_of_header: the code of the bits left over.
    of_bytes: (256,) codes, one for each byte.
    of_distances: entry k is the code for the distance of a repeat from k words back.
    one_word, run, end: the codes of _ONE_WORD, _RUN and _END.
    """

    header: bytes
    rest_of_header: int
    of_bytes: Array
    of_distances: Array
    one_word: int
    run: int
    end: int


def zlib_compress_words(array: Array) -> bytes:
    """The zlib stream of a C-ordered array whose items have four bytes."""
    words = array.reshape(-1).view("<u4")
    codes = _codes()
    # A word takes at most 36 bits, and the kernel writes eight bytes at a time.
    out = np.empty(5 * len(words) + 16, np.uint8)
    last_seen = np.zeros(1 << _HASH_BITS, np.int32)
    length = _deflate(words, last_seen, out, *codes[1:])
    checksum = deflate.adler32(words).to_bytes(4, "big")
    return b"".join([codes.header, out[:length].data, checksum])


@cache
def _codes() -> _Codes:
    """The fixed codes. In each of the two sets, the sum of 2 ** -length must be exactly 1."""
    symbol_lengths = [9] * (_END + 1) + [0] * (_RUN - _END)
    for symbol in _LESS_COMMON_BYTES:
        symbol_lengths[symbol] = 8
    for symbol in (*_COMMON_BYTES, _RUN):
        symbol_lengths[symbol] = 5
    symbol_lengths[_ONE_WORD] = 2
    distance_lengths = [7] * 16 + [4] * 14
    symbols = _huffman_codes(symbol_lengths)
    distances = _huffman_codes(distance_lengths)

    header = _block_header(symbol_lengths, distance_lengths)
    whole_bytes, spare_bits = divmod(sum(count for _, count in header), 8)
    header_bits = _joined(header) >> 8
    header_bytes = header_bits.to_bytes(whole_bytes + 1, "little")
    of_distances = [_distance_code(4 * words, distances) for words in range(1, _WINDOW_WORDS + 1)]
    return _Codes(
        header=_ZLIB_HEADER + header_bytes[:-1],
        rest_of_header=_joined([(header_bytes[-1], spare_bits)]),
        of_bytes=np.array([_joined([symbol]) for symbol in symbols[:_END]], np.uint32),
        of_distances=np.array([0, *of_distances], np.uint32),
        one_word=_joined([symbols[_ONE_WORD]]),
        run=_joined([symbols[_RUN], (_RUN_EXTRA, 5)]),
        end=_joined([symbols[_END]]),
    )


def _huffman_codes(lengths: Sequence[int]) -> list[tuple[int, int]]:
    """The bits and the length of each symbol's code. Deflate writes their highest bit first."""
    codes = [(0, 0)] * len(lengths)
    value = 0
    for length in range(1, max(lengths) + 1):
        for symbol, symbol_length in enumerate(lengths):
            if symbol_length == length:
                codes[symbol] = (int(f"{value:0{length}b}"[::-1], 2), length)
                value += 1
        value *= 2
    return codes


def _block_header(symbol_lengths: list[int], distance_lengths: list[int]) -> list[tuple[int, int]]:
    """The fields that begin the only block: its kind, and the lengths of all its codes.

    Each field is a value and its number of bits.
    """
    is_last_block = (1, 1)
    has_own_codes = (2, 2)
    counts = [(len(symbol_lengths) - 257, 5), (len(distance_lengths) - 1, 5), (19 - 4, 4)]
    # The lengths have codes too: none for the three kinds of repeat, and four bits for 0 to 15.
    lengths_of_lengths = [(0, 3)] * 3 + [(4, 3)] * 16
    code_of_length = _huffman_codes([4] * 16)
    lengths = [code_of_length[length] for length in symbol_lengths + distance_lengths]
    return [is_last_block, has_own_codes, *counts, *lengths_of_lengths, *lengths]


def _distance_code(distance: int, codes: list[tuple[int, int]]) -> int:
    """The code of a distance of 4 bytes or more: a symbol for its top two bits, then the rest."""
    offset = distance - 1
    extra_bits = offset.bit_length() - 2
    symbol = 2 * extra_bits + (offset >> extra_bits)
    return _joined([codes[symbol], (offset % (1 << extra_bits), extra_bits)])


def _joined(fields: Sequence[tuple[int, int]]) -> int:
    """One code from (value, number of bits) pairs. Its count is right only up to 255 bits."""
    bits = 0
    count = 0
    for value, length in fields:
        bits |= value << count
        count += length
    return bits << 8 | count % 256


@helper
def _then(first: int, second: int) -> int:
    """One code that writes `first` and then `second`."""
    count = first & 0xFF
    return first + (second >> 8 << 8 << count) + (second & 0xFF)


@helper
def _is_run(words: Array, at: int, earlier: int) -> bool:
    """Whether the _RUN_WORDS words from `at` are the same as those from `earlier`.

    They are compared backwards, since the last word is the likeliest to differ.
    """
    left = _RUN_WORDS
    while left and words[unsigned(at + left - 1)] == words[unsigned(earlier + left - 1)]:
        left -= 1
    return left == 0


@kernel
def _deflate(
    words: Array,
    last_seen: Array,
    out: Array,
    pending: int,
    of_bytes: Array,
    of_distances: Array,
    one_word: int,
    run: int,
    end: int,
) -> int:
    """Write the codes of the words, and give their size in bytes.

    last_seen: for each hash, the index of the latest word that had it.
    pending: the code of the bits that don't fill a byte yet.
    """
    size = 0
    at = 0
    while at < len(words):
        word = signed(words[unsigned(at)])
        slot = unsigned((word * _HASH_FACTOR & 0xFFFFFFFF) >> (32 - _HASH_BITS))
        earlier = signed(last_seen[slot])
        last_seen[slot] = at
        distance = at - earlier
        is_near = (distance > 0) & (distance <= _WINDOW_WORDS)
        back = signed(of_distances[unsigned(distance * is_near)])

        if at + _RUN_WORDS <= len(words) and _is_run(words, at, earlier) and is_near:
            code = _then(run, back)
            at += _RUN_WORDS
        else:
            code = signed(of_bytes[unsigned(word & 0xFF)])
            code = _then(code, signed(of_bytes[unsigned(word >> 8 & 0xFF)]))
            code = _then(code, signed(of_bytes[unsigned(word >> 16 & 0xFF)]))
            code = _then(code, signed(of_bytes[unsigned(word >> 24)]))
            # No processor can foresee whether a word repeats, so a mask chooses, and not a jump.
            mask = -signed(is_near & (words[unsigned(earlier)] == word))
            code = _then(one_word, back) & mask | code & ~mask
            at += 1

        pending = _then(pending, code)
        store(out, size, unsigned(pending >> 8))
        count = pending & 0xFF
        size += count >> 3
        pending = (pending >> 8 >> (count & ~7) << 8) + (count & 7)

    pending = _then(pending, end)
    store(out, size, unsigned(pending >> 8))
    return size + ((pending & 0xFF) + 7 >> 3)
