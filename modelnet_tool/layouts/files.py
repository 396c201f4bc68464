"""What is common to the layouts that have a file, or several, for each shape."""

import hashlib
import os
from abc import abstractmethod
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.layouts.layout import Assignment, Encoder, Layout, Product, Slot, Unit, Written
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.recipe.step import Item
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.staging import Folders
from modelnet_tool.storage.system import require_file_names, start_writing

# The content of each file, by its path in OUT. A large one may come in pieces, to spare a copy.
Files = dict[str, bytes | tuple[bytes | Array, ...]]


@dataclass(frozen=True)
class FileEncoder(Encoder):
    """Encodes each item as one or more files. Workers that can reach staging write them there."""

    @abstractmethod
    def encode(self, item: Item, label: int | None, stem: str) -> Files:
        """The item's files. The first is the one that has a line in the table of shapes."""

    def set_down(
        self, content: Files, assignment: Assignment, folders: Folders
    ) -> list[_StagedFile]:
        return [_stage(folders, path, data) for path, data in content.items()]


class _StagedFile(NamedTuple):
    """A file that waits in staging. `path` is the one that it will have in OUT."""

    path: str
    size: int
    sha256: str


def _stage(folders: Folders, path: str, data: bytes | tuple[bytes | Array, ...]) -> _StagedFile:
    staged = f"{folders.files}/{path}"
    if not os.path.isdir(os.path.dirname(staged)):
        os.makedirs(os.path.dirname(staged), exist_ok=True)
    digest = hashlib.sha256()
    pieces = data if isinstance(data, tuple) else (data,)
    with open(staged, "wb") as stream:
        for piece in pieces:
            view = memoryview(piece)
            digest.update(view)
            stream.write(view)
        start_writing(stream)
        return _StagedFile(path, stream.tell(), digest.hexdigest())


class FileLayout(Layout):
    """A unit for each shape, with the files of all that comes of it."""

    @abstractmethod
    def stems(self, shapes: list[tuple[Entry, int]]) -> list[str]:
        """A different path, without a suffix, for each pair of an entry and a copy's number."""

    def known_files(self, stem: str, entry: Entry) -> list[str]:
        """The files of one stem whose names are known before the shape is read."""
        return []

    def folder_of(self, class_name: str) -> str:
        """How a class is spelt in paths."""
        return class_name

    def plan(self, assignments: list[Assignment], bad: Container[str]) -> list[Unit]:
        self._require_class_folders()
        shapes = [(each.entry, version.copy) for each in assignments for version in each.versions]
        # Bad shapes get names too, so that no other shape's name changes when they are mended.
        all_stems = self.stems(shapes)
        require_file_names(all_stems)
        unused_stems = iter(all_stems)
        units = []
        for assignment in assignments:
            entry = assignment.entry
            if "/" in entry.name:
                raise DataError(f"the name {entry.name!r} has a slash, so it can't name a file")
            stems = tuple(next(unused_stems) for _ in assignment.versions)
            if entry.id not in bad:
                files = [file for stem in stems for file in self.known_files(stem, entry)]
                units.append(Unit(tuple(files), [Slot(assignment._replace(stems=stems))]))
        return units

    def write(self, unit: Unit, products: Iterable[Product], folders: Folders) -> list[Written]:
        written = []
        for product in products:
            rows = 0 if product.line is None else 1
            facts = product.facts
            for file in product.content:
                written.append(Written(file.path, rows, file.size, file.sha256, facts))
                # A cloud's row, notes and part counts go with its first file only.
                rows = 0
                facts = facts._replace(notes={}, part_points=None)
        return written

    def _require_class_folders(self) -> None:
        owners: dict[str, str] = {}
        for name in self.classes:
            folder = self.folder_of(name)
            if "/" in folder:
                advice = "rename it, or write shards with " + Flag("layout", "pointnet")
                raise DataError(
                    f"the class {name!r} has a slash, so it can't name files; " + advice
                )
            other = owners.setdefault(folder, name)
            if other != name:
                raise DataError(
                    f"the classes {other!r} and {name!r} would both be written as {folder!r}; "
                    "rename one"
                )


def distinct_names(wanted: Iterable[str]) -> list[str]:
    """The names, each made one line and unique: `a, b, a` gives `a, b, a_2`."""
    names = [" ".join(name.splitlines()).strip() for name in wanted]
    taken = set(names)
    last_numbers: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        if name in last_numbers:
            while unique in taken:
                last_numbers[name] += 1
                unique = f"{name}_{last_numbers[name]}"
            taken.add(unique)
        else:
            last_numbers[name] = 1
        result.append(unique)
    return result


def stems_in(units: list[Unit], split: str) -> Iterator[str]:
    """The stem of each shape and copy of a split, in order."""
    for unit in units:
        if unit.first_entry.split == split:
            yield from unit.slots[0].assignment.stems
