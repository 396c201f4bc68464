"""Find the records of one element in the body of a PLY file, and read their properties.

Records without lists are all of one size, so a property is a strided view of the body. Otherwise
one walk over the records finds the lengths of their lists, which tell where each property lies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelnet_tool.formats.clouds.blocks import stacked
from modelnet_tool.formats.meshes.ply.header import (
    BIG_ENDIAN,
    GAP,
    ITEM_BYTES,
    LENGTH_BYTES,
    TEXT,
    Layout,
    Property,
)
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import float64_of_bits, load16, load_word, store
from modelnet_tool.model.arrays import Array

# How many bytes are copied at once.
_CHUNK = 16
_NO_LISTS = np.empty((0, 0), np.int32)


class Records(NamedTuple):
    """`size` whole records, from `start` to `end` in `body`, which is (k,) uint8.

    lengths: (lists, size) int32, the length of each list in each record.
    """

    layout: Layout
    size: int
    body: Array
    start: int
    end: int
    lengths: Array

    def column(self, scalar: Property) -> Array:
        """The (n,) values of a scalar property, in its stored type."""
        if self.layout.lists:
            return self._gathered(scalar, False, self.size * scalar.stored.itemsize)
        strides = (self.layout.least_bytes,)
        return np.ndarray(self.size, scalar.stored, self.body, self.start + scalar.offset, strides)

    def table(self, scalars: Sequence[Property]) -> Array:
        """The (n, k) float64 values of k scalar properties."""
        if not self.layout.is_table or scalars != self.layout.scalars:
            return stacked([self.column(scalar) for scalar in scalars], np.float64)
        # The records are such a table already, and one pass over them is several times faster.
        stored = np.ndarray((self.size, len(scalars)), scalars[0].stored, self.body, self.start)
        with np.errstate(invalid="ignore"):
            return stored.astype(np.float64)

    def items(self, field: Property) -> tuple[Array, Array]:
        """The (n,) int32 lengths of a list property, and all its items in their stored type."""
        bytes_in_lists = self.end - self.start - self.size * self.layout.least_bytes
        return self.lengths[field.lists_before], self._gathered(field, True, bytes_in_lists)

    def sizes_in_bytes(self) -> Array:
        """(n,) int64: the size of each record."""
        sizes = np.full(self.size, self.layout.least_bytes, np.int64)
        for lengths, step in zip(self.lengths, self.layout.steps, strict=True):
            sizes += lengths * step[ITEM_BYTES]
        return sizes

    def _gathered(self, field: Property, is_list: bool, most_bytes: int) -> Array:
        out = np.empty(most_bytes + _CHUNK, np.uint8)
        filled = _gather(
            self.body,
            self.start + field.offset,
            self.layout.least_bytes,
            self.layout.steps,
            self.lengths,
            field.lists_before,
            0 if is_list else field.stored.itemsize,
            out,
        )
        return np.ndarray(filled // field.stored.itemsize, field.stored, out)


def find_records(layout: Layout, wanted: int, body: Array, start: int) -> Records:
    """The `wanted` records from `start`, or as many of them as are whole."""
    # Nothing is allocated for more records than could fit.
    size = min(wanted, (len(body) - start) // layout.least_bytes)
    if not layout.lists:
        return Records(layout, size, body, start, start + size * layout.least_bytes, _NO_LISTS)
    lengths = np.empty((len(layout.lists), size), np.int32)
    whole, end = _walk(body, start, layout.steps, layout.tail, layout.encoding, lengths)
    if whole < size:
        lengths = lengths[:, :whole].copy()
    return Records(layout, whole, body, start, end, lengths)


@helper
def _length(body: Array, at: int, width: int, encoding: int) -> int:
    """The length of a list, in `width` bytes at `at`; -1 if it is not a whole number in range."""
    if width == 1:
        return signed(body[unsigned(at)])
    if encoding == TEXT:
        value = float64_of_bits(signed(load_word(body, at)))
        return signed(value) if 0 <= value < 2.0**31 and value == signed(value) else -1
    length = 0
    for k in range(width):
        length = length << 8 | body[at + (k if encoding == BIG_ENDIAN else width - 1 - k)]
    return length if 0 <= length < 2**31 else -1


@kernel
def _walk(
    body: Array, at: int, steps: Array, tail: int, encoding: int, lengths: Array
) -> tuple[int, int]:
    """Fill in `lengths` from `at`. Give the number of whole records, and where they end."""
    record_count = lengths.shape[1]
    record = width = length = 0
    while record < record_count:
        start = at
        for k in range(len(steps)):
            width = steps[k, LENGTH_BYTES]
            at += steps[k, GAP] + width
            length = _length(body, at - width, width, encoding) if at <= len(body) else -1
            if length < 0:
                return record, start
            lengths[k, record] = length
            at += length * steps[k, ITEM_BYTES]
        at += tail
        if at > len(body):
            return record, start
        record += 1

        # Most faces are as long as the one before. Then the CPU need not wait for each length.
        record_bytes = at - start
        gap = steps[0, GAP]
        while len(steps) == 1 and record < record_count and at + record_bytes <= len(body):
            if _length(body, at + gap, width, encoding) != length:
                break
            lengths[0, unsigned(record)] = length
            record += 1
            at += record_bytes
    return record, at


@kernel
def _gather(
    body: Array,
    at: int,
    least_bytes: int,
    steps: Array,
    lengths: Array,
    lists_before: int,
    scalar_bytes: int,
    out: Array,
) -> int:
    """Copy one property of every record to `out`, and give the number of bytes filled.

    at: where the first record would have the property, if its lists were empty.
    out: must have _CHUNK bytes to spare.
    scalar_bytes: the size of the property, or 0 if it is a list.
    """
    record_count = lengths.shape[1]
    record = filled = 0
    while record < record_count:
        place = at
        size = scalar_bytes
        record_bytes = least_bytes
        for k in range(len(steps)):
            list_bytes = lengths[k, record] * steps[k, ITEM_BYTES]
            record_bytes += list_bytes
            if k < lists_before:
                place += list_bytes
            elif k == lists_before and not scalar_bytes:
                size = list_bytes

        _copy(body, place, size, out, filled)
        filled += size
        at += record_bytes
        record += 1

        # Most faces are short, and as long as the one before. Those take one chunk each.
        if len(steps) > 1 or size > _CHUNK:
            continue
        length = lengths[0, record - 1]
        last_place = len(body) - _CHUNK - record_bytes
        while record < record_count and place <= last_place:
            if lengths[0, unsigned(record)] != length:
                break
            place += record_bytes
            store(out, filled, load16(body, place))
            filled += size
            at += record_bytes
            record += 1
    return filled


@helper
def _copy(body: Array, place: int, size: int, out: Array, at: int) -> None:
    """Copy `size` bytes from `place` in `body` to `at` in `out`, and perhaps up to a chunk more."""
    # Copying too much is quicker, and the next record overwrites it.
    copied = 0
    while copied < size and place + copied + _CHUNK <= len(body):
        store(out, at + copied, load16(body, place + copied))
        copied += _CHUNK
    while copied < size:
        out[unsigned(at + copied)] = body[unsigned(place + copied)]
        copied += 1
