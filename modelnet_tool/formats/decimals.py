"""Read one decimal number, to the same float64 that Python's `float` gives."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelnet_tool.geometry.compiled import helper
from modelnet_tool.geometry.lanes import (
    float64_of_bits,
    high_product,
    leading_zeros,
    load_word,
    lowest_bit,
)
from modelnet_tool.shapes import Array

U = np.uint64
_TENS = np.array([10.0**k for k in range(23)])
_WHOLE_TENS = np.array([10**k for k in range(9)], np.uint64)
_FARTHEST_POWER = 64


def _leading_bits(power: int) -> int:
    """The first 64 binary digits of 10 ** power, rounded down."""
    scaled = (10 ** max(power, 0) << 320) // 10 ** max(-power, 0)
    return scaled >> (scaled.bit_length() - 64)


_WIDE_TENS = np.array(
    [_leading_bits(power) for power in range(-_FARTHEST_POWER, _FARTHEST_POWER + 1)], np.uint64
)


@helper
def _digits(data: Array, at: int, value: Any) -> tuple[Any, int]:
    """Append the digits from `at` to the uint64 `value`, eight at a time; also give their end."""
    while True:
        word = load_word(data, at) ^ U(0x3030303030303030)
        others = ((word + U(0x7676767676767676)) | word) & U(0x8080808080808080)
        count = lowest_bit(others) >> 3
        # Shift out what follows the digits, then fold them in pairs, fours and eights.
        word = (word << U(32 - 4 * count)) << U(32 - 4 * count)
        word = (word * U(2561)) >> U(8) & U(0x00FF00FF00FF00FF)
        word = (word * U(6553601)) >> U(16) & U(0x0000FFFF0000FFFF)
        value = value * _WHOLE_TENS[U(count)] + ((word * U(42949672960001)) >> U(32))
        at += count
        if count < 8:
            return value, at


@helper
def _rounded(digits: Any, power: int) -> float:
    """digits * 10 ** power by one wide product, or NaN if that is too near halfway to tell.

    This is the first step of the Eisel-Lemire method. The product is short by less than 2.
    """
    if digits == 0:
        return 0.0
    if abs(power) > _FARTHEST_POWER:
        return np.nan
    spare = leading_zeros(digits)
    product = high_product(digits << U(spare), _WIDE_TENS[power + _FARTHEST_POWER])
    dropped = 10 + np.int64(product >> U(63))
    rest, half = np.int64(product & U((1 << dropped) - 1)), 1 << (dropped - 1)
    if half - 2 <= rest <= half:
        return np.nan
    # 217706 / 2 ** 16 is log2(10). The mantissa's leading bit adds the last 1 to the exponent.
    exponent = ((217706 * power) >> 16) + 1075 + dropped - spare
    return float64_of_bits((exponent << 52) + np.int64(product >> U(dropped)) + (rest > half))


@helper
def read_number(data: Array, start: int) -> tuple[float, int]:
    """The number at `start` and where it ends. NaN if there is none, or it needs `float`."""
    negative = data[U(start)] == 45
    first = start + (negative | (data[U(start)] == 43))
    digits, at = _digits(data, first, U(0))
    count, power = at - first, 0
    if data[U(at)] == 46:
        digits, end = _digits(data, at + 1, digits)
        power = at + 1 - end
        count, at = count - power, end
    if data[U(at)] | 32 == 101:
        minus = data[at + 1] == 45
        after = at + 1 + (minus | (data[at + 1] == 43))
        exponent, at = _digits(data, after, U(0))
        if not 0 < at - after < 9:
            return np.nan, at
        power += -np.int64(exponent) if minus else np.int64(exponent)
    if not 0 < count <= 19:
        # 19 digits always fit, and leading zeros take no room.
        while count > 19 and (data[first] == 48 or data[first] == 46):
            count -= data[first] == 48
            first += 1
        if count != 19:
            return np.nan, at

    # Where both factors are exact, one rounding gives the right answer.
    if digits > U(1 << 53) or abs(power) > 22:
        value = _rounded(digits, power)
    elif power < 0:
        value = np.int64(digits) / _TENS[U(-power)]
    else:
        value = np.int64(digits) * _TENS[U(power)]
    return -value if negative else value, at
