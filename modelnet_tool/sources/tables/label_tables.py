"""Read the file of --labels: a table, JSON from classes to names, or a PCN.json."""

import json
import re
import unicodedata
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.reading import read_file
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.folders.patterns import SPLIT_WORDS
from modelnet_tool.sources.store import decoded_lines
from modelnet_tool.sources.tables.classes import WHOLE_NUMBER
from modelnet_tool.sources.tables.label_columns import as_numbers, column_values, decimal_mark
from modelnet_tool.sources.tables.spreadsheet import (
    SEPARATORS,
    TOP_LINES,
    Header,
    Row,
    as_header,
    header_word,
    split_rows,
)
from modelnet_tool.storage.table import Columns

# The titles that each column may have, best first: a table may have both `name` and a numeric `id`.
_NAME_WORDS = ("name", "file", "filename", "modelid", "id", "path", "filepath")
_CLASS_WORDS = ("class", "label", "category", "synsetid")
_SPLIT_WORDS = ("split",)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
# What `decoded_lines` makes of bytes that are not UTF-8.
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]\"])")
_SYNSET_DIGITS = 8


class Label(NamedTuple):
    """What the file says of one shape. `class_name` and `split` are "" where it says nothing."""

    line: int | None
    name: str
    class_name: str = ""
    split: str = ""
    columns: Columns = MappingProxyType({})


class LabelTable(NamedTuple):
    """All that the file says.

    classes: in label order; empty if the file gives no order.
    synsets: ShapeNet's number for each class that has one.
    """

    labels: list[Label]
    classes: list[str]
    synsets: dict[str, str]


def read_labels(path: Path) -> LabelTable:
    """The labels in a file of any of the three forms."""
    data = read_file(path)
    if not _JSON_START.match(data):
        return LabelTable(_labels_of_table(decoded_lines(data, path), path), classes=[], synsets={})
    try:
        content = json.loads(data)
        if isinstance(content, dict):
            return LabelTable(_labels_by_class(content), classes=[], synsets={})
        return _labels_of_pcn(content)
    except (ValueError, RecursionError) as error:
        message = f"expected JSON from each class to a list of names, or a PCN.json ({error})"
        advice = "; or give a CSV table with the columns name and class"
        raise DataError(message + advice, getattr(error, "lineno", None), path) from None


def _labels_by_class(content: dict[str, Any]) -> list[Label]:
    labels = []
    for class_name, names in content.items():
        if not isinstance(names, list):
            raise ValueError(f"{class_name!r} has no list")
        labels += [Label(None, str(name), class_name) for name in names]
    return labels


def _labels_of_pcn(categories: list[Any]) -> LabelTable:
    table = LabelTable(labels=[], classes=[], synsets={})
    for category in categories:
        if not isinstance(category, dict) or "taxonomy_id" not in category:
            raise ValueError("an item of the list has no taxonomy_id")
        synset = str(category["taxonomy_id"])
        class_name = str(category.get("taxonomy_name") or synset)
        if class_name in table.classes:
            raise ValueError(f"the class {class_name!r} is there twice")
        table.classes.append(class_name)
        if class_name != synset:
            table.synsets[class_name] = synset
        for split in SPLITS:
            names = category.get(split, [])
            if not isinstance(names, list):
                raise ValueError(f"{class_name!r} has no list for {split}")
            table.labels.extend(Label(None, f"{synset}/{n}", class_name, split) for n in names)
    return table


def _labels_of_table(lines: list[str], path: Path) -> list[Label]:
    header = _find_header(lines, path)
    name_at, class_at, split_at = _known_columns(header)
    assert name_at is not None
    rows = _rows_with_labels(lines, header, path)
    if class_at is not None:
        _unify_accents(rows, class_at)
        _check_classes(rows, header, class_at, path)
    columns = _further_columns(rows, header, path)

    labels = []
    for (line, cells), row_columns in zip(rows, columns, strict=True):
        label = Label(line, cells[name_at], columns=row_columns)
        if class_at is not None:
            label = label._replace(class_name=cells[class_at])
            if header.words[class_at] == "synsetid":
                label = _in_its_synset(label)
        if split_at is not None:
            split = SPLIT_WORDS.get(cells[split_at].lower())
            if split is None:
                message = f"the split must be train, test or val, not {cells[split_at]!r}"
                raise DataError(message, line, path)
            label = label._replace(split=split)
        labels.append(label)
    return labels


def _known_columns(header: Header) -> list[int | None]:
    """The indexes of the columns of names, classes and splits; None for any that is missing."""
    return [header.column(words) for words in (_NAME_WORDS, _CLASS_WORDS, _SPLIT_WORDS)]


def _find_header(lines: list[str], path: Path) -> Header:
    """The line near the top that is most like a header. It must have a column of names."""
    top = [(number, line) for number, line in enumerate(lines, 1) if line.strip()][:TOP_LINES]
    headers = []
    for number, line in top:
        for separator in (*SEPARATORS, " "):
            header = as_header(line, number, separator)
            if header.column(_NAME_WORDS) is not None:
                headers.append(header)
    if not headers:
        message = (
            "found no header with a column called name, file or id; "
            "begin the table with a line such as name,class"
        )
        raise DataError(message, 1, path)
    header = max(headers, key=_likeliness)
    for column in _known_columns(header):
        if column is not None and header.words.count(header.words[column]) > 1:
            message = f"two columns are called {header.cells[column]!r}; rename one"
            raise DataError(message, header.line, path)
    return header


def _likeliness(header: Header) -> tuple[bool, int, int, bool]:
    """A sort key: how much a line looks like the header.

    A title above the table may have the word "name" too, but it is prose with fewer known columns.
    """
    known = sum(column is not None for column in _known_columns(header))
    width = sum(map(bool, header.cells))
    is_table = width > 1 and header.separator != " "
    return is_table, known, width, header.separator == ","


def _rows_with_labels(lines: list[str], header: Header, path: Path) -> list[Row]:
    """The rows that have a name and, if there is such a column, a class, padded to full width."""
    name_at, class_at, _ = _known_columns(header)
    needed = [column for column in (name_at, class_at) if column is not None]
    width = len(header.cells)
    rows = []
    for line, written_cells in split_rows(lines, header.separator, path, start=header.line):
        cells = written_cells + [""] * (width - len(written_cells))
        if not all(cells[column] for column in needed):
            continue
        # Tables that were joined end to end have the header again.
        if all(header_word(cell) == word for cell, word in zip(cells, header.words, strict=False)):
            continue
        if any(cells[width:]):
            message = "there are more cells than in the header; quote those that hold "
            raise DataError(message + repr(header.separator), line, path)
        rows.append(Row(line, cells))
    return rows


def _unify_accents(rows: list[Row], column: int) -> None:
    """Spell each class as its first row does: Unicode can store an accented letter in two ways."""
    first_forms: dict[str, str] = {}
    for _, cells in rows:
        composed = unicodedata.normalize("NFC", cells[column])
        cells[column] = first_forms.setdefault(composed, cells[column])


def _check_classes(rows: list[Row], header: Header, column: int, path: Path) -> None:
    """Refuse cells that would silently make extra classes, such as #N/A, or Chair beside chair."""
    first_line: dict[str, int] = {}
    for line, cells in rows:
        first_line.setdefault(cells[column], line)
    spellings: dict[str, str] = {}
    for name, line in first_line.items():
        if _SPREADSHEET_ERROR.fullmatch(name):
            raise DataError(f"the class {name!r} is a spreadsheet's error; mend it", line, path)
        if _NOT_UTF8.search(name):
            message = f"the class {name!a} is not UTF-8; in Excel, save the table as CSV UTF-8"
            raise DataError(message, line, path)
        other = spellings.setdefault(_plain(name), name)
        if other != name:
            message = f"the class {name!r} is {other!r} further up; spell it in one way"
            raise DataError(message, line, path)

    # Whichever the separator, a class such as "1,5" is a fraction.
    numbers = as_numbers([name.replace(",", ".") for name in first_line])
    for (name, line), number in zip(first_line.items(), numbers, strict=False):
        if isinstance(number, float) and not number.is_integer():
            message = (
                f"{name} in the column {header.cells[column]!r} is a measurement, not a class; "
                "call the column something else, such as value, and it is carried with each shape"
            )
            raise DataError(message, line, path)


def _plain(name: str) -> str:
    """A class's name for comparing: `Chair.` gives `chair`, and `1.0` gives `1`.

    A single letter keeps its case, since `A` and `a` may well be two classes.
    """
    if number := WHOLE_NUMBER.fullmatch(name):
        return number[1]
    if len(name) == 1:
        return name
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _further_columns(rows: list[Row], header: Header, path: Path) -> list[Columns]:
    """For each row, its values in the other columns. Columns with no title are left out."""
    known = _known_columns(header)
    mark = decimal_mark((cell for row in rows for cell in row.cells), header.separator)
    values = {}
    for column, title in enumerate(header.cells):
        if column in known or not title:
            continue
        if title in values:
            raise DataError(f"two columns are called {title!r}; rename one", header.line, path)
        for line, cells in [Row(header.line, header.cells), *rows]:
            if _NOT_UTF8.search(cells[column]):
                message = f"{cells[column]!a} is not UTF-8; save the table as CSV UTF-8"
                raise DataError(message, line, path)
        values[title] = column_values([row.cells[column] for row in rows], mark)
    return [{title: values[title][index] for title in values} for index in range(len(rows))]


def _in_its_synset(label: Label) -> Label:
    """ShapeNet has some models under several synsets, so the synset is part of the name."""
    synset = label.class_name
    if synset.isdigit():
        # A spreadsheet drops the leading zero.
        synset = synset.zfill(_SYNSET_DIGITS)
    return label._replace(name=f"{synset}/{label.name}", class_name=synset)
