"""The tables of --labels and --exclude, as people and spreadsheets save them."""

import csv
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.formats.reading import read_file
from modelnet_tool.messages import some
from modelnet_tool.sources.entry import Entry, Source, suffix_of
from modelnet_tool.sources.patterns import SPLIT_WORDS
from modelnet_tool.sources.store import text_lines

# In the order of preference, since a table may have both `name` and a numeric `id`.
_NAME, _CLASS = ("name", "file", "filename", "id"), ("class", "label", "category")
_SEPARATORS = (",", ";", "\t", "|", " ")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")


class _Label(NamedTuple):
    line: int | None
    name: str
    class_name: str
    split: str = ""


class _Finder:
    """Finds shapes by a name, which may carry its suffix and the folders above it."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries, self._by_name = entries, defaultdict(list)
        for index, entry in enumerate(entries):
            name = entry.id.rpartition("/")[2]
            for key in {entry.name, name, name.rpartition(".")[0] or name}:
                self._by_name[key].append(index)
            self._by_name[f"{entry.class_name}/{entry.name}"].append(index)
            self._by_name[f"/{entry.id}"].append(index)

    def find(self, text: str, any_folder: bool) -> list[int]:
        """With `any_folder`, folders only choose among shapes of one name."""
        for path in (text, text.replace("\\", "/").removeprefix("./")):
            bare = path.rpartition(".")[0] if suffix_of(path) in FORMATS else path
            for key in (f"/{path}", path, bare):
                if key in self._by_name:
                    return self._by_name[key]
        *folders, name = bare.split("/")
        found = self._by_name.get(name, [])
        depths = [self._depth(self._entries[index], folders) for index in found]
        least = max([*depths, 0 if any_folder else 1])
        return [index for index, depth in zip(found, depths, strict=True) if depth == least]

    @staticmethod
    def _depth(entry: Entry, folders: list[str]) -> int:
        return len({entry.class_name, *entry.id.split("/")[:-1]}.intersection(folders))


def apply_labels(source: Source, path: Path) -> None:
    """Give each shape the class, and any split, that a table has for it."""
    data = read_file(path)
    is_json = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    finder, chosen, unknown = _Finder(source.entries), {}, []  # type: ignore[var-annotated]
    for label in _json_labels(data, path) if is_json else _table_labels(data, path):
        found = finder.find(label.name, any_folder=True)
        if len(found) > 1:
            own = [source.entries[index] for index in found]
            if (
                len(found := [i for i, e in zip(found, own, strict=True) if e.split == label.split])
                != 1
            ):
                message = f"{label.name!r} could be {some([e.id for e in own])}; add its folders"
                raise DataError(message, label.line, path)
        if not found:
            unknown.append(label.name)
        elif (first := chosen.setdefault(found[0], label))[2:] != label[2:]:
            both = " and ".join(repr(" ".join(each[2:]).strip()) for each in (first, label))
            raise DataError(f"{label.name!r} is listed as both {both}; keep one", label.line, path)
    if not chosen:
        message = f"it names none of the source's shapes, such as {source.entries[0].name!r}"
        raise DataError(message, path=path)

    lacking = [entry.id for index, entry in enumerate(source.entries) if index not in chosen]
    source.entries = [
        (entry := source.entries[index])._replace(
            class_name=label.class_name, split=label.split or entry.split
        )
        for index, label in chosen.items()
    ]
    source.has_splits |= any(label.split for label in chosen.values())
    source.classes, source.synsets = sorted({entry.class_name for entry in source.entries}), {}
    source.part_names = []
    source.check_names()
    source.count("Left out, since --labels lacks them", lacking)
    source.count("Names in --labels with no shape", unknown)


def apply_exclusions(source: Source, path: Path) -> None:
    """Leave out the shapes that the first column names. Their classes keep their labels."""
    finder, lines = _Finder(source.entries), text_lines(read_file(path), path)
    header = _header(lines, _NAME[:3])
    excluded, unknown = set(), []
    for number, line in lines:
        if header and number <= header[0]:
            continue
        if header and len(header[2]) > 1:
            names = _cells(line, header[1], number, path)[_column(header[2], _NAME) :][:1]
        else:
            firsts = (next(filter(None, _cells(line, s, number, path)), "") for s in _SEPARATORS)
            names = [line.strip(), *firsts]
        found = next(filter(None, (finder.find(name, any_folder=False) for name in names)), [])
        excluded.update(found)
        unknown += (
            []
            if found or line.startswith("#")
            else [name for name in names[:1] if name.strip(",;")]
        )
    if len(excluded) == len(source.entries):
        raise DataError("it names every shape of the source, so nothing would be left", path=path)
    source.count("Left out by --exclude", [source.entries[index].id for index in sorted(excluded)])
    source.count("Lines of --exclude that name no shape", unknown)
    source.entries = [entry for index, entry in enumerate(source.entries) if index not in excluded]


def _cells(line: str, separator: str, number: int, path: object) -> list[str]:
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error as error:
        raise DataError(f"this is not a line of a table ({error})", number, path) from None


def _column(names: list[str], words: tuple[str, ...]) -> int | None:
    return next((names.index(word) for word in words if word in names), None)


def _header(
    lines: list[tuple[int, str]], *needs: tuple[str, ...]
) -> tuple[int, str, list[str]] | None:
    """The number, separator and names of the first line that has a column for each need."""
    for number, line in lines[:30]:
        for separator in _SEPARATORS[: 5 if len(needs) > 1 else 4]:
            names = [
                re.sub(r"[\W_]", "", c.lower()) for c in _cells(line[:999], separator, number, None)
            ]
            if all(_column(names, words) is not None for words in needs):
                return number, separator, names
    return None


def _table_labels(data: bytes, path: Path) -> Iterator[_Label]:
    if not (header := _header(lines := text_lines(data, path, strip=False), _NAME, _CLASS)):
        raise DataError(
            "found no header; its columns are name, class and optionally split", 1, path
        )
    start, separator, names = header
    columns = [_column(names, words) for words in (_NAME, _CLASS, ("split",))]
    spellings: dict[str, str] = {}
    for number, line in lines:
        cells = _cells(line, separator, number, path) if number > start else []
        name, class_name, split = (
            cells[k] if k is not None and k < len(cells) else "" for k in columns
        )
        if not (name and class_name) or (name.lower() in _NAME and class_name.lower() in _CLASS):
            continue
        if any(cells[len(names) :]):
            fault = f"there are more cells than in the header; quote names that hold {separator!r}"
        elif _SPREADSHEET_ERROR.fullmatch(class_name) or re.search("[\udc80-\udcff]", class_name):
            fault = f"the class {class_name!a} is a spreadsheet's error, or not UTF-8; mend it"
        elif (other := spellings.setdefault(_plain(class_name), class_name)) != class_name:
            fault = f"the class {class_name!r} is {other!r} further up; spell it in one way"
        elif columns[2] is not None and split.lower() not in SPLIT_WORDS:
            fault = f"the split must be train, test or val, not {split!r}"
        else:
            yield _Label(number, name, class_name, SPLIT_WORDS.get(split.lower(), ""))
            continue
        raise DataError(fault, number, path)


def _plain(name: str) -> str:
    """Less what a hurried typist changes. Single letters may well be classes in both cases."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".") if name[1:] else name


def _json_labels(data: bytes, path: Path) -> Iterator[_Label]:
    try:
        for class_name, names in json.loads(data).items():
            if not isinstance(names, list):
                raise ValueError(f"{class_name!r} has no list")
            yield from (_Label(None, str(name), class_name) for name in names)
    except ValueError as error:
        message = f"expected JSON from each class to a list of names ({error})"
        raise DataError(message, getattr(error, "lineno", None), path) from None
