"""Numbers to text, with the digits that `%.6f` and its like give.

Digits are made eight at a time, as the bytes of a uint64, so every buffer has eight bytes to spare.
"""

from typing import Any

import numpy as np

from modelnet_tool.formats.text.characters import LETTER_F, LINE_FEED, MINUS, POINT, SPACE, ZERO
from modelnet_tool.formats.text.decimals import TENS, ZEROS
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import float64_bits, lowest_bit, store
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Polygons

_SPARE_BYTES = 8
_TEN_TO_THE_8 = unsigned(100_000_000)
# From here on, float64 has no fractions. So adding it rounds to a whole number, halves to even.
_NO_FRACTIONS = 2.0**52
# Multiplying by this splits a float64 into two halves, whose products are exact.
_SPLITTER = 2.0**27 + 1


def print_rows(table: Array, decimals: list[int], separator: str, lead: str = "") -> bytes:
    """A line for each row of an (n, k) float64 table. Column j gets `decimals[j]` decimals.

    lead: a letter to start each line with, such as OBJ's "v".
    """
    if max(decimals) < len(TENS):
        # Room for a number: 16 digits, or its decimals if more; a sign, a point and a separator.
        longest_line = 2 + sum(max(places + 3, 19) for places in decimals)
        out = np.empty(len(table) * longest_line + _SPARE_BYTES, np.uint8)
        size = _print_rows(table, np.array(decimals), ord(separator), ord(lead or "\0"), out)
        if size >= 0:
            return out[:size].tobytes()
    # Python has the long arithmetic that a number of more than 15 digits needs.
    line = separator.join(f"%.{places}f" for places in decimals) + "\n"
    if lead:
        line = f"{lead} {line}"
    return ((line * len(table)) % tuple(table.ravel().tolist())).encode()


def print_faces(polygons: Polygons, obj: bool) -> bytes:
    """A line for each face: `3 0 1 2` as in OFF, or `f 1 2 3` as in OBJ."""
    numbers = len(polygons.sizes) + len(polygons.corners)
    # An int32 has at most ten digits.
    out = np.empty(11 * numbers + _SPARE_BYTES, np.uint8)
    size = _print_faces(polygons.sizes, polygons.corners, obj, out)
    return out[:size].tobytes()


@helper
def _eight_digits(value: Any) -> Any:
    """The digits of a uint64 under 10 ** 8, a byte each: split in fours, in pairs, then singly."""
    high = value // unsigned(10_000)
    fours = high | (value - high * unsigned(10_000)) << unsigned(32)
    # Times 5243 / 2 ** 19 divides by 100, and times 103 / 2 ** 10 by 10.
    high = (fours * unsigned(5243)) >> unsigned(19) & unsigned(0x0000007F0000007F)
    pairs = high | (fours - high * unsigned(100)) << unsigned(16)
    high = (pairs * unsigned(103)) >> unsigned(10) & unsigned(0x000F000F000F000F)
    return high | (pairs - high * unsigned(10)) << unsigned(8)


@helper
def _put_short(out: Array, at: int, value: Any, width: int) -> int:
    """As `_put`, for a value under 10 ** 8 and a width of 1 to 8."""
    digits = _eight_digits(value)
    first_needed = unsigned(1) << unsigned(8 * (8 - width))
    skipped = lowest_bit(digits | first_needed) >> 3
    store(out, at, (digits | ZEROS) >> unsigned(8 * skipped))
    return at + 8 - skipped


@helper
def _put(out: Array, at: int, value: Any, width: int) -> int:
    """Write a uint64 under 10 ** 16 with zeros before it to fill `width`; give where it ends."""
    while width > 16:
        out[at] = ZERO
        at += 1
        width -= 1
    if value >= _TEN_TO_THE_8 or width > 8:
        at = _put_short(out, at, value // _TEN_TO_THE_8, width - 8 if width > 8 else 1)
        value %= _TEN_TO_THE_8
        width = 8
    return _put_short(out, at, value, width)


@helper
def _product_error(a: float, b: float) -> float:
    """Exactly what rounding took from a * b, by Dekker's splitting."""
    a_high = a * _SPLITTER - (a * _SPLITTER - a)
    b_high = b * _SPLITTER - (b * _SPLITTER - b)
    a_low = a - a_high
    b_low = b - b_high
    return ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


@kernel
def _print_rows(table: Array, decimals: Array, separator: int, lead: int, out: Array) -> int:
    """Write the rows to `out`. Give the text's length, or -1 if a number has too many digits."""
    at = 0
    for i in range(len(table)):
        if lead:
            out[at] = lead
            out[at + 1] = SPACE
            at += 2
        for k in range(table.shape[1]):
            magnitude = abs(table[i, k])
            unit = TENS[unsigned(decimals[k])]
            scaled = magnitude * unit
            if not scaled < _NO_FRACTIONS:
                return -1
            rounded = (scaled + _NO_FRACTIONS) - _NO_FRACTIONS
            if abs(rounded - scaled) == 0.5:
                # It may be a tie only because the product was rounded.
                lost = _product_error(magnitude, unit)
                if lost > 0:
                    rounded = scaled + 0.5
                elif lost < 0:
                    rounded = scaled - 0.5
            whole = signed(magnitude)
            # Rounding may carry into the whole part.
            whole += (whole + 1) * unit <= rounded

            # The minus is always written, and then overwritten unless the sign bit is set.
            out[unsigned(at)] = MINUS
            at += float64_bits(table[i, k]) < 0
            if whole < 10:
                out[unsigned(at)] = ZERO + whole
                at += 1
            else:
                at = _put(out, at, unsigned(whole), 1)
            if decimals[k]:
                out[unsigned(at)] = POINT
                at = _put(out, at + 1, unsigned(signed(rounded - whole * unit)), decimals[k])
            out[unsigned(at)] = separator
            at += 1
        out[unsigned(at - 1)] = LINE_FEED
    return at


@kernel
def _print_faces(sizes: Array, corners: Array, obj: bool, out: Array) -> int:
    """Write the faces to `out`, and give the text's length."""
    first_index = 1 if obj else 0
    at = corner = 0
    for face in range(len(sizes)):
        if obj:
            out[at] = LETTER_F
            at += 1
        else:
            at = _put(out, at, unsigned(sizes[face]), 1)
        for _ in range(sizes[face]):
            out[unsigned(at)] = SPACE
            at = _put(out, at + 1, unsigned(corners[unsigned(corner)] + first_index), 1)
            corner += 1
        out[unsigned(at)] = LINE_FEED
        at += 1
    return at
