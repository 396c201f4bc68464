"""Divide the body of a PLY file among its elements, and check it against the header.

Text is scanned first. Its numbers are then a binary body in which every type is float64.
"""

import re
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.meshes.ply.header import Element, Header
from modelnet_tool.formats.meshes.ply.records import Records, find_records
from modelnet_tool.formats.reading import refuse_text_mode
from modelnet_tool.formats.text.characters import RETURN, SPACE
from modelnet_tool.formats.text.scanner import Table, scan
from modelnet_tool.messages import Text

_COMMENT = re.compile(rb"(?<![^\r\n])[ \t]*(?:comment|obj_info)\b[^\r\n]*", re.IGNORECASE)
# The bytes of one number of a scanned text.
NUMBER_BYTES = 8


class Body(NamedTuple):
    """All that follows the header.

    records: by their element's name, such as "vertex". table: the scanned text, or None if binary.
    """

    records: dict[str, Records]
    table: Table | None

    def error(self, name: str, index: int, message: Text) -> DataError:
        """An error in a record of the element `name`: on its line, or else with its index."""
        if self.table is None:
            return DataError(f"{name} {index} (from 0): " + message)
        records = self.records[name]
        place = records.start + int(records.sizes_in_bytes()[:index].sum())
        return self.table.error(self.table.row_of(place // NUMBER_BYTES), message)


def read_binary_body(data: FileData, header: Header) -> Body:
    """The records of every element of a binary file."""
    body = np.frombuffer(data, np.uint8)
    found = {}
    at = header.end
    for element in header.elements:
        records = find_records(element.layout, element.size, body, at)
        if records.size < element.size:
            raise DataError(truncated(element, records.size))
        found[element.name] = records
        at = records.end
    if at < len(data) and data[header.end - 2] == RETURN:
        refuse_text_mode(data[:], header.end, len(data) - at)
    return Body(found, None)


def plain_text(data: bytes, start: int) -> bytes:
    """A text without spare bytes after its last line, and with comments from `start` blanked."""
    # If cutting at a zero byte loses records, the check against the header's counts finds that.
    zero = data.find(b"\0", start)
    if zero >= 0 and (zero == start or data[zero - 1] <= SPACE or not data[zero:].strip(b"\0")):
        data = data[:zero]
    # `comment` and `obj_info` have an o, and no number has. Finding one is far faster than a regex.
    if data.find(b"o", start) >= 0 or data.find(b"O", start) >= 0:
        data = _COMMENT.sub(lambda line: b" " * len(line[0]), data)
    return data


def read_text_body(data: bytes, header: Header) -> Body:
    """The records of every element of a text file."""
    table = scan(plain_text(data, header.end), header.end)
    found = {}
    at = 0
    for element in header.elements:
        records = find_lines(table, element, at)
        found[element.name] = records
        at = records.end
    used = at // NUMBER_BYTES
    table.refuse_text(used)

    # After the records, a line may begin with anything but a number.
    if used < len(table.values):
        row = table.row_of(used)
        begins_with_text = table.is_text()[table.rows[row:-1]]
        if not begins_with_text.all():
            message = "there are more lines than the header counts; mend the counts"
            raise table.error(row + int(begins_with_text.argmin()), message)
    return Body(found, table)


def find_lines(table: Table, element: Element, start: int) -> Records:
    """All the records of an element, from the byte `start` of a table's values."""
    records = find_records(element.layout, element.size, table.values.view(np.uint8), start)
    # A strip may be a whole mesh, and run over many lines.
    if element.name != "tristrips":
        _require_a_line_each(table, element, records)
    if records.size < element.size:
        raise table.error(len(table), truncated(element, records.size))
    return records


def _require_a_line_each(table: Table, element: Element, records: Records) -> None:
    """Each record must fill one line, or a number too few would shift all the rest."""
    first_row = table.row_of(records.start // NUMBER_BYTES)
    line_widths = np.diff(table.rows[first_row : first_row + records.size + 1])
    record_widths = records.sizes_in_bytes()[: len(line_widths)] // NUMBER_BYTES
    is_wrong = line_widths != record_widths
    if is_wrong.any():
        row = first_row + int(is_wrong.argmax())
    elif records.size < element.size and first_row + records.size < len(table):
        # The line after the last whole record is not one.
        row = first_row + records.size
    else:
        return
    table.refuse_text(table.rows[row + 1])
    count = len(table.row(row))
    message = f"the line's {count} numbers don't match the header's properties of a {element.name}"
    cause = "the file is truncated" if table.is_last(row) else "mend it, or the counts"
    raise table.error(row, f"{message}; {cause}")


def truncated(element: Element, found: int) -> str:
    """The message for a file that ends after `found` records of an element."""
    return (
        f"the file is truncated, or its header is wrong: it ends after {found:,} of its "
        f"{element.size:,} {element.name} records; get it again"
    )
