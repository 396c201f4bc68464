"""--exclude: leave out the shapes that a list or table names.

The file may be several joined end to end, some with a header and some without. So it is read a line
at a time, and a header holds only for the lines after it.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from modelnet_tool.errors import DataError
from modelnet_tool.formats.reading import read_file
from modelnet_tool.messages import Flag
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import decoded_lines
from modelnet_tool.sources.tables.names import NameIndex
from modelnet_tool.sources.tables.spreadsheet import SEPARATORS, Header, as_header, split_line

_NAME_WORDS = ("name", "file", "filename", "modelid")


def apply_exclusions(source: Source, path: Path, former_classes: Mapping[str, str]) -> None:
    """Leave out every shape that a line names. No class is dropped, so no label shifts.

    former_classes: by id, the class that each shape had before --labels.
    """
    index = NameIndex(source.entries, source.synsets, former_classes)
    excluded: set[int] = set()
    unknown = []
    header = None
    for number, line in enumerate(decoded_lines(read_file(path), path), 1):
        names = list(_possible_names(line, header))
        found = next(filter(None, map(index.find, names)), [])
        new_header = _as_header(line, number)
        # `007,file` looks like a header. But if it names a shape, its second cell is only a remark.
        if new_header and not (found and new_header.column(_NAME_WORDS)):
            header = new_header
        elif found:
            excluded.update(found)
        elif names[0].strip(",;|") and not line.lstrip(' "').startswith("#"):
            unknown.append(names[0])
    if len(excluded) == len(source.entries):
        raise DataError("it names every shape of the source, so nothing would be left", path=path)

    ids = [source.entries[position].id for position in sorted(excluded)]
    source.note_names("Left out by " + Flag("exclude"), ids)
    source.note_names("Lines of " + Flag("exclude") + " that name no shape", unknown)
    source.entries = [entry for at, entry in enumerate(source.entries) if at not in excluded]


def _as_header(line: str, number: int) -> Header | None:
    """The line as a header, if one of its cells is the title of a column of names."""
    readings = [as_header(line, number, separator) for separator in SEPARATORS]
    headers = [header for header in readings if header.column(_NAME_WORDS) is not None]
    return max(headers, key=lambda header: len(header.cells), default=None)


def _possible_names(line: str, header: Header | None) -> Iterator[str]:
    """The texts in a line that may be a shape's name, the likeliest first.

    In a row of the header's table, that is the cell in the column of names. In any other line it
    is the whole line, or else the first cell by each separator.
    """
    separators = [*SEPARATORS, " "]
    if header and len(header.cells) > 1:
        cells = split_line(line, header.separator)
        column = header.column(_NAME_WORDS) or 0
        if len(cells) > max(column, 1):
            yield cells[column]
            if column == 0 or len(cells) == len(header.cells):
                return
        # A name may hold a space, and its first word alone may name another shape.
        separators.remove(" ")
    yield line.strip()
    for separator in separators:
        yield next(filter(None, split_line(line, separator)), "")
