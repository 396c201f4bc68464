"""What a job needs of a layout, and the part that is common to those with a file for each shape."""

import hashlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.layouts.loading import load_any
from modelnet_tool.layouts.part_ids import PartIds
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Entry, Source
from modelnet_tool.storage.output import Namesakes
from modelnet_tool.storage.system import require_file_names, start_writing


class Unit(NamedTuple):
    """One output file, which is made, kept and reused whole. `name` is its path less the suffix."""

    name: str
    entries: list[Entry]


class Written(NamedTuple):
    """A unit's file. The job takes the checksum, if there is none."""

    suffix: str
    size: int
    sha256: str = ""


class Layout(ABC):
    """Travels to the workers with each batch, so it holds nothing that grows with the source.

    stores: the per-point attributes that its files keep.
    must_agree: those that all its shapes must have, or none.
    pattern: how its files lie, for when it is a source in its turn.
    """

    name: str
    suffix: str
    stores: tuple[str, ...] = ATTRIBUTE_NAMES
    must_agree: tuple[str, ...] = ("normals",)
    needs_parts = False
    pattern: str | None = None
    namesakes = Namesakes()

    def __init__(self, settings: Settings, source: Source, out: Path, parts: PartIds) -> None:
        self.settings, self.classes, self.parts = settings, source.classes, parts
        self.synsets = {name: source.synset_of(name) for name in source.classes}

    @abstractmethod
    def plan(self, entries: list[Entry], bad: Container[str]) -> Iterable[Unit]:
        """Share out the entries, less those whose ids are in `bad`, among the output files.

        The result is gone through several times.
        """

    @abstractmethod
    def encode(self, shape: Any, entry: Entry) -> Any:
        """In a worker: turn a finished shape into what is stored of it."""

    def deposit(self, stem: str, encoded: Any) -> Any:
        """In a worker that can reach the output: write early whatever needs no other shape."""
        return encoded

    @abstractmethod
    def write(self, stem: str, encoded: Iterable[Any], most: int) -> Written | None:
        """Make the file `stem` plus a suffix from at most `most` shapes; None if there are none."""

    def sidecars(self, units: Iterable[Unit]) -> Iterator[tuple[str, bytes]]:
        """The name and content of each list that goes beside the units."""
        return iter(())

    def derived(self) -> list[str]:
        """The names of sidecars that are made from the units' own files."""
        return []

    def derive(
        self, name: str, units: Iterable[Unit], paths: Iterable[str], map_: Any
    ) -> Iterable[bytes]:
        """One of those, in pieces. `paths` has each unit's file, and `map_` is the workers'."""
        return ()

    @staticmethod
    def load(folder: Path, split: str, names: bool) -> dict[str, Array]:
        """What `load_split` gives."""
        return load_any(folder, split, names)

    def notes(self, units: Iterable[Unit]) -> Iterator[str]:
        """What the summary should say of these files."""
        return iter(())

    def describe(self) -> dict[str, Any]:
        """What decides its files' bytes, besides the settings and the entries."""
        return {}

    def label(self, entry: Entry) -> object:
        """What a shape's bytes take from the list of classes."""
        return None


class FileLayout(Layout):
    """A file for each shape: `encode` gives its suffix and its content."""

    def plan(self, entries: list[Entry], bad: Container[str]) -> Iterable[Unit]:
        """Names are given out before bad entries go, so that they are those of a mended source."""
        require_file_names(name for name, _ in self.name_files(entries))
        taken: dict[str, str] = {}
        for name in self.classes:
            if "/" in (folder := self.folder_of(name)) or taken.setdefault(folder, name) != name:
                raise DataError(f"the class {name!r} can't be written as {folder!r}; rename it")
        return _Files(self, entries, frozenset(e.id for e in entries if e.id in bad))

    @abstractmethod
    def name_files(self, entries: list[Entry]) -> Iterable[tuple[str, Entry]]:
        """The path, less its suffix, of each entry's file."""

    def folder_of(self, class_name: str) -> str:
        """What stands for a class in paths."""
        return class_name

    def deposit(self, stem: str, encoded: tuple[str, bytes]) -> Written:
        suffix, content = encoded
        if not os.path.isdir(folder := os.path.dirname(stem)):
            os.makedirs(folder, exist_ok=True)
        with open(stem + suffix, "wb") as stream:
            stream.write(content)
            start_writing(stream)
        return Written(suffix, len(content), hashlib.sha256(content).hexdigest())

    def write(self, stem: str, encoded: Iterable[Any], most: int) -> Written | None:
        files = [one if isinstance(one, Written) else self.deposit(stem, one) for one in encoded]
        return files[0] if files else None


class _Files:
    """Units that are made as they are needed, which saves memory for each shape."""

    def __init__(self, layout: FileLayout, entries: list[Entry], bad: frozenset[str]) -> None:
        self._layout, self._entries, self._bad = layout, entries, bad

    def __iter__(self) -> Iterator[Unit]:
        for name, entry in self._layout.name_files(self._entries):
            if not (self._bad and entry.id in self._bad):
                yield Unit(name, [entry])


def distinct_names(entries: list[Entry], name_of: Callable[[Entry], str]) -> Iterator[str]:
    """A name of one line for each entry. Where one is taken, as by a copy, a number is added."""

    def names() -> Iterator[str]:
        return (" ".join(name_of(entry).splitlines()).strip() for entry in entries)

    # Hashes stand in for the names, which would take ten times the memory.
    wanted = np.sort(np.fromiter(map(hash, names()), np.int64, len(entries)))
    repeated, numbers = set(wanted[1:][wanted[1:] == wanted[:-1]].tolist()), dict[str, int]()
    for name in names():
        own = name
        while name in numbers and wanted[wanted.searchsorted(hash(own)) % len(wanted)] == hash(own):
            numbers[name] += 1
            own = f"{name}_{numbers[name]}"
        if hash(name) in repeated:
            numbers.setdefault(name, 1)
        yield own


def lines(items: Iterable[str]) -> bytes:
    text = io.BytesIO()
    text.writelines(f"{item}\n".encode("utf-8", "surrogateescape") for item in items)
    return text.getvalue()


def names_in(units: Iterable[Unit], split: str) -> Iterator[str]:
    return (unit.name for unit in units if unit.entries[0].split == split)
