"""One shape of a source, and how to read it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import parse
from modelnet_tool.formats.reading import Reading, no_companion
from modelnet_tool.messages import some
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.shapenet import read_part_labels
from modelnet_tool.sources.store import File, Store
from modelnet_tool.storage.disk import sha256_of_bytes

UNLABELED = "unlabeled"
PART_NAMES = "part_names.json"


class Known(NamedTuple):
    """What a manifest says of a file while the file has this checksum, or a pack of one row.

    columns: those of a text file. row_name: as id2file has it. row_size: its share of the shard.
    """

    history: History
    sha256: str = ""
    columns: tuple[str, ...] | None = None
    row: int | None = None
    row_name: str = ""
    row_size: int = 0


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
        row = self.known and self.known.row
        return self.file.path if row is None else f"{self.file.path} row {row}"

    @property
    def size(self) -> int:
        return (self.known and self.known.row_size) or self.file.size

    @property
    def file_name(self) -> str:
        """Its name, with the suffix of the file that it first came from."""
        own = self.known and self.known.row_name
        return own or self.name + self.file.path[-len(self.suffix) :]

    @property
    def suffix(self) -> str:
        return suffix_of(self.file.path)


@dataclass
class Source:
    """entries: by class and name. classes: in label order. synsets: of the classes that have one.

    has_part_ids: its part labels are ids of a data set already.
    part_names: the class and name of each of those ids, if this tool gave them.
    not_taken: the paths of files that are neither shapes nor lists.
    unlisted: the error of each folder that can't be listed.
    """

    reader: Reader
    pattern: str
    entries: list[Entry]
    classes: list[str]
    has_splits: bool
    has_part_ids: bool = False
    part_names: list[list[str] | None] = field(default_factory=list)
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

    def check_names(self) -> None:
        """Put the entries in order, and refuse two files that name one shape."""
        self.entries.sort(key=lambda entry: (entry.class_name, entry.name, entry.split))
        for before, entry in itertools.pairwise(self.entries):
            if before[:3] == entry[:3] and before.id != entry.id:
                raise DataError(
                    f"it and {self.store.show(before.id)} both name the shape {entry.class_name}/"
                    f"{entry.name}; rename one, or take only some with --pattern",
                    path=self.store.show(entry.id),
                )

    def read_part_names(self, file: File | None) -> None:
        try:
            pairs = json.loads(self.store.read(file)) if file else []
            self.part_names = [pair and [pair[0] + "", pair[1] + ""] for pair in pairs]
        except (ValueError, TypeError, LookupError) as error:
            message = f"expected a JSON list of [class, name] ({error}); make this folder again"
            raise DataError(message, path=self.store.show(file.path if file else "")) from None

    def count(self, what: str, names: list[str]) -> None:
        self.notes += [f"{what}: {len(names):,} ({some(names)})."] if names else []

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
        self._stem = entry.file.path.rpartition("/")[2].rpartition(".")[0]
        self.found: dict[str, File | None] = {}

    def find(self, name: str) -> File | None:
        return self.found.setdefault(name, self._store.find(self.folder, name))

    def seg(self) -> bytes | None:
        """The file of labels beside a mesh, if there is one."""
        file = self.find(f"{self._stem}.seg")
        return self._store.read(file) if file else None

    def read(self, name: str) -> bytes:
        if file := self.find(name):
            return self._store.read(file)
        raise no_companion(name)


@dataclass(frozen=True)
class Reader:
    """The part of a source that travels to the workers. This one's entries are files."""

    store: Store
    columns: tuple[str, ...] | None = None

    def prepared(self, entries: list[Entry], folder: Path, map_: Any) -> Reader:
        """One that reads these quickly in any order. It may put files in `folder` for that."""
        return self

    def read(self, entry: Entry, companions: Companions | None = None) -> Mesh | Cloud:
        companions = companions or Companions(self.store, entry)
        try:
            data = self.store.read(entry.file)
            known = (
                entry.known if entry.known and sha256_of_bytes(data) == entry.known.sha256 else None
            )
            reading = Reading(companions.read, self.columns or _columns(known, data))
            shape = parse(data, entry.suffix, entry.name, reading)
            has_labels = isinstance(shape, Cloud) and companions.folder.endswith("/points")
            if has_labels and (file := companions.find(f"../points_label/{entry.name}.seg")):
                shape.parts = read_part_labels(self.store, file, len(shape.points))  # type: ignore[union-attr]
        except DataError as error:
            raise error.at(self.store.show(entry.id)) from None
        if known:
            shape.history = known.history
        elif entry.known:
            shape.notes = shape.notes | {"edited": 1}
            shape = shape.without_steps() if isinstance(shape, Cloud) else shape
        return shape


def _columns(known: Known | None, data: bytes) -> tuple[str, ...] | None:
    """Those of the known columns that a text file has, since its label may be absent."""
    if not (known and known.columns):
        return None
    return known.columns[: len(data[data.rfind(b"\n", 0, -1) + 1 :].replace(b",", b" ").split())]
