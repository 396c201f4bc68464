"""Read decimal numbers, to the same float64 that Python's `float` gives.

`read_short` takes plain decimals of up to 15 characters, 16 numbers at a time. `read_long` takes
the rest, such as exponents. Both leave NaN for a word that they can't round with certainty.

Both work on chunks: eight bytes of text as one uint64, with the first byte lowest. A chunk is
XORed with "00000000", so that a digit's byte is its value. A place in a chunk is given as a mark,
which is a 1 in that byte; `mark - 1` then masks the bytes before it, and `mark * 255` that byte.
"""

from typing import Any

import numpy as np

from modelnet_tool.formats.text.characters import (
    HASH,
    LETTER_E,
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    SPACE,
    ZERO,
)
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

# How many numbers `read_short` takes at a time.
BATCH = 16
# The powers of ten that float64 holds exactly.
TENS = np.array([10.0**k for k in range(23)])
# Eight of the digit 0, as one chunk.
ZEROS = unsigned(0x3030303030303030)

_ALL_LANES = (1 << BATCH) - 1
_WHOLE_TENS = np.array([10**k for k in range(9)], np.uint64)
# A number whose power of ten is beyond this, either way, is left to Python.
_FARTHEST_POWER = 64
# This many digits always fit in a uint64.
_MOST_DIGITS = 19


def _leading_bits(power: int) -> int:
    """The first 64 binary digits of 10 ** power, rounded down."""
    scaled = (10 ** max(power, 0) << 320) // 10 ** max(-power, 0)
    return scaled >> (scaled.bit_length() - 64)


_WIDE_TENS = np.array(
    [_leading_bits(power) for power in range(-_FARTHEST_POWER, _FARTHEST_POWER + 1)], np.uint64
)


@helper
def _not_digits(chunk: Any) -> Any:
    """The top bit of the first byte that is not a digit, and maybe of later ones."""
    return ((chunk + unsigned(0x7676767676767676)) | chunk) & unsigned(0x8080808080808080)


@helper
def _fold(chunk: Any) -> Any:
    """The number that eight digits make: they are joined in pairs, in fours, and then all."""
    pairs = (chunk * unsigned(10 * 2**8 + 1)) >> unsigned(8) & unsigned(0x00FF00FF00FF00FF)
    fours = (pairs * unsigned(100 * 2**16 + 1)) >> unsigned(16) & unsigned(0x0000FFFF0000FFFF)
    return (fours * unsigned(10_000 * 2**32 + 1)) >> unsigned(32)


@helper
def _end_of_digits(chunk: Any) -> Any:
    """The mark of the first byte that is not a digit; 0 if all are digits."""
    others = _not_digits(chunk)
    return (others ^ (others & (others - 1))) >> 7


@kernel
def read_short(text: Array, places: Array, separator: int, values: Array) -> int:
    """Read the words at `places` into `values`, and count those left NaN.

    The length of `places` is a multiple of BATCH. Each variable is a vector with an element (a
    lane) for each word of a batch. A comparison gives an integer with a bit for each lane.
    `head` is a word's first chunk, and `tail` its second.
    """
    left = 0
    for at in range(0, len(places), BATCH):
        head = gather_words(text, places, at, 0) ^ ZEROS
        end = _end_of_digits(head)
        ends_in_space = (head ^ ZEROS) & end * 255 < end * (SPACE + 1)
        if ends_in_space & (end > 1) == _ALL_LANES:
            # All are short whole numbers, as in the faces that make up most of a mesh. Folding
            # a mark gives the power of ten that makes up for the digits that are missing.
            digits = to_float64(_fold(head & (end - 1)))
            store(values, at, digits / (to_float64(_fold(end)) * 10))
            continue

        # Take the sign away.
        tail = gather_words(text, places, at, 8) ^ ZEROS
        negative = head & 255 == MINUS ^ ZERO
        head = where(negative, head >> 8 | tail << 56, head)
        tail = where(negative, tail >> 8, tail)

        # Close the gap where the point is.
        point = _end_of_digits(head)
        has_point = head & point * 255 == point * (POINT ^ ZERO)
        shifted = head >> 8 | tail << 56
        head = where(has_point, shifted ^ ((shifted ^ head) & (point - 1)), head)
        tail = where(has_point, tail >> 8, tail)

        # The digits must be followed by white space or the separator.
        head_end = _end_of_digits(head)
        tail_end = _end_of_digits(tail)
        runs_on = head_end == 0
        end = where(runs_on, tail_end, head_end)
        after = (where(runs_on, tail, head) ^ ZEROS) & end * 255
        ends_there = (after < end * (SPACE + 1)) | (after == end * separator)
        good = ends_there & (end > 0) & (point > 0) & ~(head_end == 1)

        # With zeros added to make 15 digits, the number and its divisor are both exact.
        tail = where(~runs_on, 0, tail & (tail_end - 1)) << 8
        digits = to_float64(_fold(head & (head_end - 1))) * 1e7 + to_float64(_fold(tail))
        divisor = to_float64(_fold(point)) * 1e8
        divisor = where(negative, divisor * -1, divisor)
        store(values, at, where(~good, np.nan, digits / divisor))
        left += BATCH - count_bits(good)
    return left


@kernel
def read_long(text: Array, places: Array, separator: int, values: Array) -> int:
    """Read the words at `places` whose values are still NaN, and count those that stay so."""
    left = 0
    for i in range(len(values)):
        if values[i] == values[i]:
            continue
        value, end = _read_number(text, signed(places[i]))
        after = text[unsigned(end)]
        ends_there = after <= SPACE or after == separator
        # Old Windows programs write NaN as 1.#QNAN, which is not a 1 and a comment.
        if ends_there or (after == HASH and text[end - 1] != POINT):
            values[i] = value
        left += values[i] != values[i]
    return left


@helper
def _append_digits(text: Array, at: int, value: Any) -> tuple[Any, int]:
    """Append the digits from `at` to the uint64 `value`, eight at a time; also give their end."""
    while True:
        chunk = load_word(text, at) ^ ZEROS
        count = lowest_bit(_not_digits(chunk)) >> 3
        # Two shifts, since one of all 64 bits is undefined.
        half_shift = unsigned(32 - 4 * count)
        chunk = (chunk << half_shift) << half_shift
        value = value * _WHOLE_TENS[unsigned(count)] + _fold(chunk)
        at += count
        if count < 8:
            return value, at


@helper
def _rounded(digits: Any, power: int) -> float:
    """digits * 10 ** power by one wide product, or NaN if that is too near halfway to tell.

    This is the first step of the Eisel-Lemire method. The product is too small by less than 2.
    """
    if digits == 0:
        return 0.0
    if abs(power) > _FARTHEST_POWER:
        return np.nan
    spare_bits = leading_zeros(digits)
    product = high_product(digits << unsigned(spare_bits), _WIDE_TENS[power + _FARTHEST_POWER])
    dropped_bits = 10 + signed(product >> unsigned(63))
    rest = signed(product & unsigned((1 << dropped_bits) - 1))
    half = 1 << (dropped_bits - 1)
    if half - 2 <= rest <= half:
        return np.nan
    mantissa = signed(product >> unsigned(dropped_bits)) + (rest > half)
    # 217706 / 2 ** 16 is log2(10). The mantissa's leading bit adds the last 1 to the exponent.
    exponent = ((217706 * power) >> 16) + 1075 + dropped_bits - spare_bits
    return float64_of_bits((exponent << 52) + mantissa)


@helper
def _read_sign(text: Array, at: int) -> tuple[bool, int]:
    """Whether there is a minus at `at`, and the place after any sign."""
    negative = text[unsigned(at)] == MINUS
    return negative, at + (negative | (text[unsigned(at)] == PLUS))


@helper
def _read_number(text: Array, start: int) -> tuple[float, int]:
    """The number at `start` and where it ends. NaN if there is none, or it needs `float`."""
    negative, first = _read_sign(text, start)
    digits, at = _append_digits(text, first, unsigned(0))
    count = at - first
    power = 0
    if text[unsigned(at)] == POINT:
        digits, end = _append_digits(text, at + 1, digits)
        power = at + 1 - end
        count -= power
        at = end
    if text[unsigned(at)] | LOWER_CASE == LETTER_E:
        is_negative_exponent, exponent_start = _read_sign(text, at + 1)
        exponent, at = _append_digits(text, exponent_start, unsigned(0))
        if not 0 < at - exponent_start < 9:
            return np.nan, at
        power += -signed(exponent) if is_negative_exponent else signed(exponent)
    if not 0 < count <= _MOST_DIGITS:
        # Leading zeros take no room.
        while count > _MOST_DIGITS and (text[first] == ZERO or text[first] == POINT):
            count -= text[first] == ZERO
            first += 1
        if count != _MOST_DIGITS:
            return np.nan, at

    # Where both factors are exact, one rounding gives the right answer.
    if digits > unsigned(1 << 53) or abs(power) >= len(TENS):
        value = _rounded(digits, power)
    elif power < 0:
        value = signed(digits) / TENS[unsigned(-power)]
    else:
        value = signed(digits) * TENS[unsigned(power)]
    return -value if negative else value, at
