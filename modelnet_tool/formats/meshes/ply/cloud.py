"""Read a PLY file that has no faces as a cloud. A scan may be huge, so nothing is copied whole."""

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.clouds.text_pieces import gather_columns, in_file, line_of
from modelnet_tool.formats.meshes.ply.body import (
    NUMBER_BYTES,
    find_lines,
    plain_text,
    read_binary_body,
    read_text_body,
    truncated,
)
from modelnet_tool.formats.meshes.ply.header import Element, Header
from modelnet_tool.formats.meshes.ply.records import Records
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import scan
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud


def read_cloud(data: FileData, header: Header, vertex: Element, reading: Reading) -> Cloud:
    """The cloud whose columns are the scalar properties of the element `vertex`."""
    scalars = vertex.layout.scalars
    if not scalars:
        raise DataError("the vertices must have the properties x, y and z, not only lists", 1)
    if not header.is_text:
        records = read_binary_body(data, header).records["vertex"]
        columns = [records.column(scalar) for scalar in scalars]
    elif header.elements[0] is vertex:
        columns = _read_in_pieces(data, header)
    else:
        columns = _typed_columns(read_text_body(data[:], header).records["vertex"])
    names = [scalar.name for scalar in scalars]
    unread = [field.name for field in vertex.layout.lists]
    return cloud_from_columns(columns, names, reading, unread=unread)


def _read_in_pieces(data: FileData, header: Header) -> list[Array]:
    """The columns of the vertices, which come first in a text body. The rest is only checked."""
    vertex, *later_elements = header.elements
    scalars = vertex.layout.scalars
    position = [scalars.index(axis) for axis in vertex.layout.position]
    lines = _VertexLines(vertex, header.end)
    columns = gather_columns(data, header.end, len(scalars), position, lines.read_piece)
    if lines.missing:
        raise DataError(truncated(vertex, vertex.size - lines.missing), line_of(data, lines.last))
    try:
        read_text_body(data[lines.end :], header._replace(elements=later_elements, end=0))
    except DataError as error:
        raise in_file(error, data, min(lines.end, len(data) - 1)) from None
    return columns


class _VertexLines:
    """Takes the vertices from the pieces of a text body, which come in order.

    missing: how many vertices are yet to come. last: where the latest vertex starts in the file.
    end: where the text that is not yet taken starts.
    """

    def __init__(self, vertex: Element, start: int) -> None:
        self._vertex = vertex
        self._is_over = False
        self.missing = vertex.size
        self.last = start - 1
        self.end = start

    def read_piece(self, piece: bytes, is_last: bool) -> dict[int, Array]:
        """The columns of the vertices in a piece, by the index of each column."""
        if self._is_over:
            return {}
        text = plain_text(piece, 0)
        table = scan(text, 0)
        table.reaches_end = is_last
        count = min(self.missing, len(table))
        start = self.end
        self.end += int(table.places[count]) if count < len(table) else len(text)
        self.missing -= count
        has_spare_bytes = len(text) < len(piece)
        self._is_over = has_spare_bytes or not self.missing
        if not count:
            return {}
        self.last = start + int(table.places[count - 1])
        records = find_lines(table, self._vertex._replace(size=count), 0)
        table.refuse_text(records.end // NUMBER_BYTES)
        return dict(enumerate(_typed_columns(records)))


def _typed_columns(records: Records) -> list[Array]:
    """The scalars of scanned records. Bytes and shorts get their declared type, if they fit it.

    That saves memory, and tells the range of colours.
    """
    columns = []
    for scalar in records.layout.scalars:
        column = records.column(scalar)
        if scalar.declared.kind in "iu" and scalar.declared.itemsize <= 2:
            with np.errstate(invalid="ignore"):
                narrow = column.astype(scalar.declared)
            if (narrow == column).all():
                column = narrow
        columns.append(column)
    return columns
