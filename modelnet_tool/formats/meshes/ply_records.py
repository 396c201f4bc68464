"""Find the records of each element in the body of a PLY file, and read their properties.

Text is scanned first. Its numbers are then a binary body in which every type is float64.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.columns import table_of
from modelnet_tool.formats.meshes.ply_header import (
    BIG,
    ENCODING,
    GAP,
    ITEM_BYTES,
    SIZE_BYTES,
    TEXT,
    Element,
    Header,
    Layout,
    Property,
)
from modelnet_tool.formats.reading import refuse_text_mode
from modelnet_tool.formats.text.scanner import Table, scan
from modelnet_tool.kernels.compiled import helper, kernel, signed, unsigned
from modelnet_tool.kernels.lanes import float64_of_bits, load16, load_word, store
from modelnet_tool.model.arrays import Array

_COMMENT = re.compile(rb"(?<![^\r\n])[ \t]*(?:comment|obj_info)\b[^\r\n]*", re.IGNORECASE)
_NO_LISTS = np.empty((0, 0), np.int32)
# The bytes of a number of a text body, and those that are copied at once.
_WORD, _CHUNK = 8, 16


@dataclass
class Records:
    """`count` records of an element, from `start` in `body`, which is (k,) uint8.

    If they have lists, `sizes`, (lists, n) int32, has their lengths, and `anchors`, (up to lists
    + 1, n) int64, has the start of each record and the end of each list that a property follows.
    """

    layout: Layout
    count: int
    body: Array
    start: int
    anchors: Array
    sizes: Array

    def table(self, scalars: Sequence[Property]) -> Array:
        """(n, k) float64 values of k properties that are not lists."""
        count, body, start, stride = self.count, self.body, self.start, (self.layout.tail,)
        if self.layout.lists:
            return table_of([self._gathered(p, np.ones(count, np.int32), count) for p in scalars])
        if tuple(scalars) == self.layout.scalars and len({p.stored for p in scalars}) == 1:
            # The records are such a table already, and one pass over them is several times faster.
            with np.errstate(invalid="ignore"):
                return np.ndarray((count, len(scalars)), scalars[0].stored, body, start).astype(
                    "f8"
                )
        return table_of(
            [np.ndarray(count, p.stored, body, start + p.offset, stride) for p in scalars]
        )

    def items(self, field: Property) -> tuple[Array, Array]:
        """The (n,) int32 lengths of a list, and all its items."""
        sizes = self.sizes[field.lists_before]
        return sizes, self._gathered(field, sizes, int(sizes.sum(dtype=np.int64)))

    def _gathered(self, field: Property, sizes: Array, total: int) -> Array:
        width = field.stored.itemsize
        out = np.empty(total * width + _CHUNK, np.uint8)
        _gather(self.body, self.anchors[field.lists_before], field.offset, sizes, width, out)
        return out[:-_CHUNK].view(field.stored)


@dataclass
class Body:
    """records: by their element's name. table: of a text file."""

    records: dict[str, Records]
    table: Table | None

    def error(self, name: str, index: int, message: str) -> DataError:
        """An error in a record of the element `name`: on its line, or else with its index."""
        if self.table is None:
            return DataError(f"{name} {index} (from 0): {message}")
        own = self.records[name]
        place = own.anchors[0, index] if own.layout.lists else own.start + index * own.layout.tail
        return self.table.error(self.table.row_of(place // _WORD), message)


def read_body(data: bytes, header: Header) -> Body:
    table = _scan(data, header.end) if header.is_text else None
    body = np.frombuffer(data, np.uint8) if table is None else table.values.view(np.uint8)
    at, found = header.end if table is None else 0, {}
    for element in header.elements:
        name, count, layout = element
        if not count or not layout.least:
            continue
        if name in found and name in ("vertex", "face", "tristrips"):
            raise DataError(f"the header has two elements {name}; export them as one", 1)
        found[name], whole, at = _locate(element, body, at)
        # A strip may be a whole mesh, and run over many lines.
        if table is not None and name != "tristrips":
            _check_lines(table, name, found[name], whole, at)
        if whole < count:
            message = (
                f"the file is truncated, or its header is wrong: it ends after {whole:,} of its "
                f"{count:,} {name} records; get it again"
            )
            raise DataError(message) if table is None else table.error(len(table), message)
    if table is not None:
        table.refuse_text(at // _WORD)
        _check_rest(table, at // _WORD)
    elif data[header.end - 2] == ord("\r"):
        refuse_text_mode(data, header.end, len(data) - at)
    return Body(found, table)


def _scan(data: bytes, start: int) -> Table:
    # Spare bytes may follow the last line. If they begin too early, the counts will tell.
    zero = data.find(b"\0", start)
    if zero >= 0 and (data[zero - 1] <= ord(" ") or not data[zero:].strip(b"\0")):
        data = data[:zero]
    table = scan(data, start)
    if table.words and _COMMENT.search(data, start):
        table = scan(_COMMENT.sub(lambda line: b" " * len(line[0]), data), start)
    return table


def _locate(element: Element, body: Array, start: int) -> tuple[Records, int, int]:
    """The records from `start`, how many of them are whole, and where those end."""
    _, count, layout = element
    # Nothing is allocated for more records than could fit.
    whole = min(count, (len(body) - start) // layout.least)
    anchors, sizes, end = _NO_LISTS, _NO_LISTS, start + whole * layout.tail
    if layout.lists:
        anchors = np.empty((len(layout.lists) + (layout.tail > 0), whole), np.int64)
        sizes = np.empty((len(layout.lists), whole), np.int32)
        whole, end = _walk(body, start, layout.steps, layout.tail, anchors, sizes)
    return Records(layout, count, body, start, anchors, sizes), whole, end


def _check_lines(table: Table, name: str, records: Records, whole: int, end: int) -> None:
    """Each record must fill one line, or a number too few would shift all the rest."""
    if records.layout.lists:
        starts = np.append(records.anchors[0, :whole], end) // _WORD
    else:
        starts = np.arange(records.start // _WORD, end // _WORD + 1, records.layout.tail // _WORD)
    first = table.row_of(starts[0])
    lines = table.rows[first : first + whole + 1]
    wrong = starts[: len(lines)] != lines
    row = first + (max(int(wrong.argmax()) - 1, 0) if wrong.any() else whole)
    if row < len(table) and (wrong.any() or whole < records.count):
        table.refuse_text(table.rows[row + 1])
        count = len(table.row(row))
        message = f"the line's {count} numbers don't match the header's properties of a {name}"
        cause = "the file is truncated" if row == len(table) - 1 else "mend it, or the counts"
        raise table.error(row, f"{message}; {cause}")


def _check_rest(table: Table, used: int) -> None:
    """After the records, a line may begin with anything but a number."""
    if used < len(table.values):
        row = table.row_of(used)
        if not (text := table.is_text()[table.rows[row:-1]]).all():
            message = "there are more lines than the header counts; mend the counts"
            raise table.error(row + int(text.argmin()), message)


@helper
def _length(body: Array, at: int, size: int, encoding: int) -> int:
    """The length of a list, or -1 if that is not a whole number."""
    if size == 1:
        return signed(body[unsigned(at)])
    if encoding == TEXT:
        value = float64_of_bits(signed(load_word(body, at)))
        return signed(value) if 0 <= value < 2.0**31 and value == signed(value) else -1
    length = 0
    for k in range(size):
        length = length << 8 | body[at + (k if encoding == BIG else size - 1 - k)]
    return length if length < 2**31 else -1


@kernel
def _walk(
    body: Array, at: int, steps: Array, tail: int, anchors: Array, sizes: Array
) -> tuple[int, int]:
    """Fill in `anchors` and `sizes`. Give the number of whole records, and where they end."""
    record = size = length = 0
    while record < sizes.shape[1]:
        start = at
        for k in range(len(steps)):
            anchors[k, record] = at
            size = steps[k, SIZE_BYTES]
            at += steps[k, GAP] + size
            length = _length(body, at - size, size, steps[k, ENCODING]) if at <= len(body) else -1
            if length < 0:
                return record, start
            sizes[k, record] = length
            at += length * steps[k, ITEM_BYTES]
        if tail:
            anchors[len(steps), record] = at
        at += tail
        if at > len(body):
            return record, start
        record += 1
        # Most faces are as long as the one before. Then the CPU need not wait for each length.
        span, gap = at - start, steps[0, GAP]
        while len(steps) == 1 and record < sizes.shape[1] and at + span <= len(body):
            if _length(body, at + gap, size, steps[0, ENCODING]) != length:
                break
            anchors[0, unsigned(record)], sizes[0, unsigned(record)] = at, length
            record, at = record + 1, at + span
            if tail:
                anchors[1, record - 1] = at - tail
    return record, at


@kernel
def _gather(body: Array, places: Array, offset: int, sizes: Array, width: int, out: Array) -> None:
    """Join `sizes` items of `width` bytes from each place. `out` has a chunk to spare."""
    filled = 0
    for record in range(len(sizes)):
        at, length = places[record] + offset, sizes[record] * width
        if at + length + _CHUNK > len(body):
            for k in range(length):
                out[filled + k] = body[at + k]
        else:
            # Copying too much is quicker, and the next record overwrites it.
            store(out, filled, load16(body, at))
            k = _CHUNK
            while k < length:
                store(out, filled + k, load16(body, at + k))
                k += _CHUNK
        filled += length
