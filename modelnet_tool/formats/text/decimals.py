"""Read decimal numbers, to the same float64 that Python's `float` gives.

`read_short` takes plain decimals of up to 15 characters, 16 at a time. `read_long` takes what it
leaves, such as exponents. Both leave NaN for a word that they can't round with certainty.
"""

from typing import Any

import numpy as np

from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import (
    count_bits,
    float64_of_bits,
    gather_words,
    high_product,
    leading_zeros,
    load_word,
    lowest_bit,
    store,
    to_float64,
    where,
)
from modelnet_tool.model.arrays import Array

# The powers of ten that float64 holds exactly.
TENS = np.array([10.0**k for k in range(23)])
_WHOLE_TENS = np.array([10**k for k in range(9)], np.uint64)
_FARTHEST_POWER = 64
# Eight of the digit 0, as one word.
ZEROS = unsigned(0x3030303030303030)


def _leading_bits(power: int) -> int:
    """The first 64 binary digits of 10 ** power, rounded down."""
    scaled = (10 ** max(power, 0) << 320) // 10 ** max(-power, 0)
    return scaled >> (scaled.bit_length() - 64)


_WIDE_TENS = np.array(
    [_leading_bits(power) for power in range(-_FARTHEST_POWER, _FARTHEST_POWER + 1)], np.uint64
)


@helper
def _not_digits(word: Any) -> Any:
    """The top bit of the first byte that is not a digit, and maybe of later ones.

    A word here is eight bytes of text less the digit 0, so that a digit's byte is its value.
    """
    return ((word + unsigned(0x7676767676767676)) | word) & unsigned(0x8080808080808080)


@helper
def _fold(word: Any) -> Any:
    """The number that eight digits make: they are joined in pairs, in fours, and then all."""
    word = (word * unsigned(2561)) >> unsigned(8) & unsigned(0x00FF00FF00FF00FF)
    word = (word * unsigned(6553601)) >> unsigned(16) & unsigned(0x0000FFFF0000FFFF)
    return (word * unsigned(42949672960001)) >> unsigned(32)


@helper
def _end_of_digits(word: Any) -> Any:
    """A 1 in the first byte that is not a digit. One less than that masks the digits."""
    others = _not_digits(word)
    return (others ^ (others & (others - 1))) >> 7


@kernel
def read_short(text: Array, places: Array, separator: int, values: Array) -> int:
    """Read the words at `places`, whose length is a multiple of 16, and count those left NaN."""
    left = 0
    for at in range(0, len(places), 16):
        head = gather_words(text, places, at, 0) ^ ZEROS
        end = _end_of_digits(head)
        if ((head ^ ZEROS) & end * 255 < end * 33) & (end > 1) == 0xFFFF:
            # All are short whole numbers, as in the faces that make up most of a mesh.
            store(values, at, to_float64(_fold(head & (end - 1))) / (to_float64(_fold(end)) * 10))
            continue
        tail = gather_words(text, places, at, 8) ^ ZEROS
        negative = head & 255 == 45 ^ 48
        head, tail = where(negative, head >> 8 | tail << 56, head), where(negative, tail >> 8, tail)
        # Close the gap where the point is.
        point = _end_of_digits(head)
        has_point = head & point * 255 == point * (46 ^ 48)
        shifted = head >> 8 | tail << 56
        head = where(has_point, shifted ^ ((shifted ^ head) & (point - 1)), head)
        tail = where(has_point, tail >> 8, tail)

        head_end, tail_end = _end_of_digits(head), _end_of_digits(tail)
        runs_on = head_end == 0
        end = where(runs_on, tail_end, head_end)
        after = (where(runs_on, tail, head) ^ ZEROS) & end * 255
        is_whole = (after < end * 33) | (after == end * separator)
        good = is_whole & (end > 0) & (point > 0) & ~(head_end == 1)
        # With zeros added to make 15 digits, the number and its divisor are both exact.
        tail = where(~runs_on, 0, tail & (tail_end - 1)) << 8
        digits = to_float64(_fold(head & (head_end - 1))) * 1e7 + to_float64(_fold(tail))
        divisor = to_float64(_fold(point)) * 1e8
        store(values, at, where(~good, np.nan, digits / where(negative, divisor * -1, divisor)))
        left += 16 - count_bits(good)
    return left


@kernel
def read_long(text: Array, places: Array, separator: int, values: Array) -> int:
    """Read the words that are still NaN, and count those that stay so."""
    left = 0
    for i in range(len(values)):
        if values[i] != values[i]:
            value, end = _read_number(text, signed(places[i]))
            after = text[unsigned(end)]
            # Old Windows programs write NaN as 1.#QNAN, which is not a 1 and a comment.
            if after <= 32 or after == separator or (after == 35 and text[end - 1] != 46):
                values[i] = value
            left += values[i] != values[i]
    return left


@helper
def _digits(data: Array, at: int, value: Any) -> tuple[Any, int]:
    """Append the digits from `at` to the uint64 `value`, eight at a time; also give their end."""
    while True:
        word = load_word(data, at) ^ ZEROS
        count = lowest_bit(_not_digits(word)) >> 3
        word = (word << unsigned(32 - 4 * count)) << unsigned(32 - 4 * count)
        value = value * _WHOLE_TENS[unsigned(count)] + _fold(word)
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
    product = high_product(digits << unsigned(spare), _WIDE_TENS[power + _FARTHEST_POWER])
    dropped = 10 + signed(product >> unsigned(63))
    rest, half = signed(product & unsigned((1 << dropped) - 1)), 1 << (dropped - 1)
    if half - 2 <= rest <= half:
        return np.nan
    # 217706 / 2 ** 16 is log2(10). The mantissa's leading bit adds the last 1 to the exponent.
    exponent = ((217706 * power) >> 16) + 1075 + dropped - spare
    return float64_of_bits((exponent << 52) + signed(product >> unsigned(dropped)) + (rest > half))


@helper
def _read_number(data: Array, start: int) -> tuple[float, int]:
    """The number at `start` and where it ends. NaN if there is none, or it needs `float`."""
    negative = data[unsigned(start)] == 45
    first = start + (negative | (data[unsigned(start)] == 43))
    digits, at = _digits(data, first, unsigned(0))
    count, power = at - first, 0
    if data[unsigned(at)] == 46:
        digits, end = _digits(data, at + 1, digits)
        power = at + 1 - end
        count, at = count - power, end
    if data[unsigned(at)] | 32 == 101:
        minus = data[at + 1] == 45
        after = at + 1 + (minus | (data[at + 1] == 43))
        exponent, at = _digits(data, after, unsigned(0))
        if not 0 < at - after < 9:
            return np.nan, at
        power += -signed(exponent) if minus else signed(exponent)
    if not 0 < count <= 19:
        # 19 digits always fit, and leading zeros take no room.
        while count > 19 and (data[first] == 48 or data[first] == 46):
            count -= data[first] == 48
            first += 1
        if count != 19:
            return np.nan, at

    # Where both factors are exact, one rounding gives the right answer.
    if digits > unsigned(1 << 53) or abs(power) > 22:
        value = _rounded(digits, power)
    elif power < 0:
        value = signed(digits) / TENS[unsigned(-power)]
    else:
        value = signed(digits) * TENS[unsigned(power)]
    return -value if negative else value, at
