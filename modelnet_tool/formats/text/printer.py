"""Numbers to text, with the digits that `%.6f` and its like give."""

from typing import Any

import numpy as np

from modelnet_tool.formats.text.decimals import TENS, ZEROS
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import float64_bits, lowest_bit, store
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Polygons


def print_rows(table: Array, decimals: list[int], separator: str, lead: str = "") -> bytes:
    """A line for each row of an (n, k) float64 table; `lead` is a letter to start it with."""
    if max(decimals) < len(TENS):
        out = np.empty(len(table) * (2 + sum(max(d + 3, 19) for d in decimals)) + 8, np.uint8)
        size = _print_rows(table, np.array(decimals), ord(separator), ord(lead or "\0"), out)
        if size >= 0:
            return out[:size].tobytes()
    # Python has the long arithmetic that a number of more than 15 digits needs.
    line = f"{lead} ".lstrip() + separator.join(f"%.{places}f" for places in decimals) + "\n"
    return (line * len(table) % tuple(table.ravel().tolist())).encode()


def print_faces(polygons: Polygons, obj: bool) -> bytes:
    """A line for each face: `3 0 1 2` as in OFF, or `f 1 2 3` as in OBJ."""
    out = np.empty(11 * (len(polygons.sizes) + len(polygons.corners)) + 8, np.uint8)
    return out[: _print_faces(*polygons, obj, out)].tobytes()


@helper
def _eight_digits(value: Any) -> Any:
    """The digits of a uint64 under 10 ** 8, a byte each: split in fours, in pairs, then singly."""
    high = value // unsigned(10_000)
    word = high | (value - high * unsigned(10_000)) << unsigned(32)
    high = (word * unsigned(5243)) >> unsigned(19) & unsigned(0x0000007F0000007F)
    word = high | (word - high * unsigned(100)) << unsigned(16)
    high = (word * unsigned(103)) >> unsigned(10) & unsigned(0x000F000F000F000F)
    return high | (word - high * unsigned(10)) << unsigned(8)


@helper
def _put(out: Array, at: int, value: Any, width: int) -> int:
    """Write a uint64 under 10 ** 16 with zeros before it to fill `width`; give where it ends."""
    while width > 16:
        out[at] = 48
        at, width = at + 1, width - 1
    if value >= unsigned(100_000_000) or width > 8:
        word = _eight_digits(value // unsigned(100_000_000))
        skip = lowest_bit(word | unsigned(1) << unsigned(8 * (16 - width if width > 8 else 7))) >> 3
        store(out, at, (word | ZEROS) >> unsigned(8 * skip))
        at, value, width = at + 8 - skip, value % unsigned(100_000_000), 8
    word = _eight_digits(value)
    skip = lowest_bit(word | unsigned(1) << unsigned(8 * (8 - width))) >> 3
    store(out, at, (word | ZEROS) >> unsigned(8 * skip))
    return at + 8 - skip


@helper
def _product_error(a: float, b: float) -> float:
    """Exactly what rounding took from a * b, by Dekker's splitting."""
    a_high, b_high = a * 134217729.0, b * 134217729.0
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


@kernel
def _print_rows(table: Array, decimals: Array, separator: int, lead: int, out: Array) -> int:
    """Give the length of the text, or -1 if a number has too many digits."""
    at = 0
    for i in range(len(table)):
        if lead:
            out[at], out[at + 1] = lead, 32
            at += 2
        for k in range(table.shape[1]):
            size, unit = abs(table[i, k]), TENS[unsigned(decimals[k])]
            scaled = size * unit
            if not scaled < 2.0**52:
                return -1
            # Adding 2 ** 52 rounds to a whole number, halves to even.
            rounded = (scaled + 2.0**52) - 2.0**52
            if abs(rounded - scaled) == 0.5:
                lost = _product_error(size, unit)
                rounded = scaled + 0.5 if lost > 0 else scaled - 0.5 if lost < 0 else rounded
            whole = signed(size)
            whole += (whole + 1) * unit <= rounded
            out[unsigned(at)] = 45
            at += float64_bits(table[i, k]) < 0
            if whole < 10:
                out[unsigned(at)] = 48 + whole
                at += 1
            else:
                at = _put(out, at, unsigned(whole), 1)
            if decimals[k]:
                out[unsigned(at)] = 46
                at = _put(out, at + 1, unsigned(signed(rounded - whole * unit)), decimals[k])
            out[unsigned(at)] = separator
            at += 1
        out[unsigned(at - 1)] = 10
    return at


@kernel
def _print_faces(sizes: Array, corners: Array, obj: bool, out: Array) -> int:
    at = corner = 0
    for face in range(len(sizes)):
        if obj:
            out[at] = 102
            at += 1
        else:
            at = _put(out, at, unsigned(sizes[face]), 1)
        for _ in range(sizes[face]):
            out[unsigned(at)] = 32
            at = _put(out, at + 1, unsigned(corners[unsigned(corner)] + obj), 1)
            corner += 1
        out[unsigned(at)] = 10
        at += 1
    return at
