"""One shape of a source, and how to read it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import parse
from modelnet_tool.formats.reading import Reading, no_companion
from modelnet_tool.settings import SPLITS, Steps
from modelnet_tool.shapes import Cloud, Mesh
from modelnet_tool.sources.shapenet import read_part_labels
from modelnet_tool.sources.store import File, Store


class Entry(NamedTuple):
    """group: the class. steps, sha256: what a manifest says of the file."""

    group: str
    split: str
    name: str
    file: File
    steps: Steps | None = None
    sha256: str = ""

    @property
    def suffix(self) -> str:
        return suffix_of(self.file.path)


@dataclass
class Source:
    """entries: by class and name. classes: in label order. synsets: of the classes that have one.

    not_taken: the paths of files that are neither shapes nor lists.
    unlisted: the error of each folder that can't be listed.
    """

    store: Store
    entries: list[Entry]
    classes: list[str]
    has_splits: bool
    synsets: dict[str, str] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unlisted: dict[str, DataError] = field(default_factory=dict)


def suffix_of(path: str) -> str:
    return path[path.rfind(".") :].lower() if "." in path else ""


def count_by_class(classes: list[str], entries: list[Entry]) -> dict[str, dict[str, int]]:
    """For each split that has shapes, how many it has of each class."""
    counts = {split: dict.fromkeys(classes, 0) for split in SPLITS}
    for entry in entries:
        counts[entry.split][entry.group] += 1
    return {split: row for split, row in counts.items() if any(row.values())}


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


def read_entry(store: Store, entry: Entry, companions: Companions | None = None) -> Mesh | Cloud:
    companions = companions or Companions(store, entry)
    try:
        data = store.read(entry.file)
        shape = parse(data, entry.suffix, entry.name, Reading(companions.read))
        if isinstance(shape, Cloud) and companions.folder.endswith("/points"):
            labels = f"../points_label/{entry.name}.seg"
            if file := companions.find(labels):
                shape.parts = read_part_labels(store, file, len(shape.points))
    except DataError as error:
        raise error.at(store.show(entry.file.path)) from None
    if entry.steps and hashlib.sha256(data).hexdigest() == entry.sha256:
        shape.steps = entry.steps
    elif entry.steps:
        shape.remarks = shape.remarks | {"edited": 1}
        shape = shape.without_steps() if isinstance(shape, Cloud) else shape
    return shape
