"""One shape of a source, and how to read it."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import parse
from modelnet_tool.formats.reading import Reading
from modelnet_tool.settings import SPLITS, Steps
from modelnet_tool.shapes import Cloud, Mesh
from modelnet_tool.sources.shapenet import read_part_labels
from modelnet_tool.sources.store import File, Store


class Entry(NamedTuple):
    """group: the class. companions: its .seg labels or glTF buffers. steps: from a manifest."""

    group: str
    split: str
    name: str
    file: File
    companions: tuple[File, ...] = ()
    steps: Steps | None = None

    @property
    def suffix(self) -> str:
        return suffix_of(self.file.path)


@dataclass
class Source:
    """entries: by class and name. classes: in label order. synsets: of the classes that have one.

    not_taken: the paths of files that are neither shapes nor lists.
    """

    store: Store
    entries: list[Entry]
    classes: list[str]
    has_splits: bool
    synsets: dict[str, str] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def suffix_of(path: str) -> str:
    return path[path.rfind(".") :].lower() if "." in path else ""


def count_by_class(classes: list[str], entries: list[Entry]) -> dict[str, dict[str, int]]:
    """For each split that has shapes, how many it has of each class."""
    counts = {split: dict.fromkeys(classes, 0) for split in SPLITS}
    for entry in entries:
        counts[entry.split][entry.group] += 1
    return {split: row for split, row in counts.items() if any(row.values())}


def read_entry(store: Store, entry: Entry) -> Mesh | Cloud:
    def sibling(name: str) -> bytes:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(entry.file.path), name))
        for file in entry.companions:
            if file.path == path:
                return store.read(file)
        raise DataError(f"it refers to {name!r}, which is not a .bin file of its own in its folder")

    try:
        shape = parse(store.read(entry.file), entry.suffix, entry.name, Reading(sibling))
        if isinstance(shape, Cloud) and entry.companions:
            shape.parts = read_part_labels(store, entry.companions[0], len(shape.points))
        if entry.steps and entry.suffix != ".npz":
            count = entry.steps.sample and entry.steps.sample["points"]
            if count and isinstance(shape, Cloud) and len(shape.points) != count:
                raise DataError(
                    f"it has {len(shape.points):,} points, but the manifest says {count:,}: "
                    "it is truncated or edited; sample it again"
                )
            shape = replace(shape, steps=entry.steps)
    except DataError as error:
        raise error.at(store.show(entry.file.path)) from None
    return shape
