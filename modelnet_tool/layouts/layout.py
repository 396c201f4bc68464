"""What a job needs of a layout."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from modelnet_tool.settings import Settings
from modelnet_tool.shapes import Cloud, Mesh
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.output import Namesakes


class Row(NamedTuple):
    """One shape of the output: an entry, or with `copy` above 0 an augmented copy of it."""

    entry: Entry
    copy: int = 0


class Unit(NamedTuple):
    """One output file, which is made, kept and reused whole. `name` is its path less the suffix."""

    name: str
    rows: list[Row]


class WholeFile(NamedTuple):
    """An encoded shape that is a file by itself."""

    suffix: str
    content: bytes


class Layout(ABC):
    """Travels to the workers with each batch, so it holds nothing that grows with the source."""

    name: str
    # Whether a unit joins many encoded rows through `write`; if not, each is a WholeFile.
    joins_rows = False
    suffix = ""
    namesakes = Namesakes()

    def __init__(self, settings: Settings, classes: list[str]) -> None:
        self.settings, self.classes = settings, classes

    @abstractmethod
    def plan(self, rows: list[Row], bad: set[str]) -> list[Unit]:
        """Share out the rows, less those whose files are in `bad`, among the output files."""

    @abstractmethod
    def encode(self, shape: Mesh | Cloud, row: Row) -> Any:
        """Turn a finished shape into what is stored of it."""

    def write(self, path: Path, encoded: Iterable[Any], most: int) -> str:
        """Join at most `most` encoded rows in a file, and give its suffix."""
        raise NotImplementedError

    def sidecars(self, units: list[Unit]) -> Iterator[tuple[str, bytes]]:
        """The name and content of each list that goes beside the units."""
        return iter(())

    def describe(self) -> dict[str, Any]:
        """What decides its files' bytes, besides the recipe's settings and the rows."""
        return {}

    def label(self, row: Row) -> object:
        """What a row's bytes take from the list of classes."""
        return None


def lines(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode("utf-8", "surrogateescape")
