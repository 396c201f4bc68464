"""One shape of a source, and how to read it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import parse
from modelnet_tool.formats.reading import Reading, no_companion
from modelnet_tool.remarks import some
from modelnet_tool.settings import SPLITS
from modelnet_tool.shapes import Cloud, Mesh
from modelnet_tool.sources.shapenet import read_part_labels
from modelnet_tool.sources.store import File, Store
from modelnet_tool.steps import Steps
from modelnet_tool.storage.disk import sha256_of_bytes


class Known(NamedTuple):
    """What a manifest says of a file, for as long as the file has this checksum."""

    steps: Steps
    sha256: str


class Entry(NamedTuple):
    """One shape. With `copy` above 0, it stands for an augmented copy."""

    class_name: str
    split: str
    name: str
    file: File
    known: Known | None = None
    copy: int = 0

    @property
    def id(self) -> str:
        """Where the shape is, from the source's root."""
        return self.file.path

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def suffix(self) -> str:
        return suffix_of(self.file.path)


@dataclass
class Source:
    """entries: by class and name. classes: in label order. synsets: of the classes that have one.

    not_taken: the paths of files that are neither shapes nor lists.
    unlisted: the error of each folder that can't be listed.
    """

    reader: Reader
    entries: list[Entry]
    classes: list[str]
    has_splits: bool
    synsets: dict[str, str] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unlisted: dict[str, DataError] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        return self.reader.store

    def synset_of(self, class_name: str) -> str:
        return self.synsets.get(class_name, class_name)

    def mark_taken(self, paths: Iterable[str]) -> None:
        taken = set(paths)
        self.not_taken = [path for path in self.not_taken if path not in taken]

    def all_notes(self) -> Iterator[str]:
        yield from self.notes
        if not self.has_splits:
            yield "The source has no splits, so every shape is in train (see --test-fraction)."
        if self.not_taken:
            yield f"Files not taken: {len(self.not_taken):,} ({some(self.not_taken)})."


def suffix_of(path: str) -> str:
    return path[path.rfind(".") :].lower() if "." in path else ""


def count_by_class(classes: list[str], entries: Iterable[Entry]) -> dict[str, dict[str, int]]:
    """For each split that has shapes, how many it has of each class."""
    counts = {split: dict.fromkeys(classes, 0) for split in SPLITS}
    for entry in entries:
        counts[entry.split][entry.class_name] += 1
    return {split: row for split, row in counts.items() if any(row.values())}


def missing_classes(counts: dict[str, dict[str, int]]) -> Iterator[str]:
    for split, row in counts.items():
        if missing := [name for name, count in row.items() if not count]:
            yield f"Classes missing from {split}: {some(missing, 8)}."


class Companions:
    """Reads the files that a shape refers to, and keeps in `found` what each name led to."""

    def __init__(self, store: Store, entry: Entry) -> None:
        self._store, self.folder = store, entry.file.path.rpartition("/")[0]
        self.found: dict[str, File | None] = {}

    def find(self, name: str) -> File | None:
        return self.found.setdefault(name, self._store.find(self.folder, name))

    def read(self, name: str) -> bytes:
        if file := self.find(name):
            return self._store.read(file)
        raise no_companion(name)


@dataclass(frozen=True)
class Reader:
    """The part of a source that travels to the workers. This one's entries are files."""

    store: Store

    def read(self, entry: Entry, companions: Companions | None = None) -> Mesh | Cloud:
        companions = companions or Companions(self.store, entry)
        try:
            data = self.store.read(entry.file)
            shape = parse(data, entry.suffix, entry.name, Reading(companions.read))
            has_labels = isinstance(shape, Cloud) and companions.folder.endswith("/points")
            if has_labels and (file := companions.find(f"../points_label/{entry.name}.seg")):
                shape.parts = read_part_labels(self.store, file, len(shape.points))  # type: ignore[union-attr]
        except DataError as error:
            raise error.at(self.store.show(entry.id)) from None
        if entry.known and sha256_of_bytes(data) == entry.known.sha256:
            shape.steps = entry.known.steps
        elif entry.known:
            shape.remarks = shape.remarks | {"edited": 1}
            shape = shape.without_steps() if isinstance(shape, Cloud) else shape
        return shape
