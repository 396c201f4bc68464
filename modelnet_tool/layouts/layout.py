"""What a job needs of a layout.

A layout names its recipe, shares the shapes among *units*, and writes the lists beside them. Its
*encoder* turns each finished cloud into bytes, in the workers. To add a layout, subclass
`FileLayout` or `ShardLayout`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from modelnet_tool.execution.workers import Workers
from modelnet_tool.messages import Flag, Text, joined
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES, FIELDS
from modelnet_tool.recipe.part_ids import PartIds
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.recipe.turn import StandOnY
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.tables.part_map import PartMap
from modelnet_tool.storage.output import LoaderNames
from modelnet_tool.storage.record import Facts
from modelnet_tool.storage.staging import Folders

# The name and the content of each file that holds no shapes.
Sidecars = Iterator[tuple[str, bytes]]


class Version(NamedTuple):
    """The original of a shape, or one of its copies.

    member: the index in `entry.members()` of the file or row that it is made from.
    copy: 0, or its number as an augmented copy.
    """

    member: int
    copy: int


class Assignment(NamedTuple):
    """All that a worker is told about one shape. Its repr is part of the reuse key.

    versions: the original, and the copies that its source holds or that are to be made.
    rows: how many rows of shards it gives; one for each version, unless it is cut up.
    label: the number of its class, where the layout stores that with the shape.
    stems: each version's path without the suffix, such as `chair/chair_0001`. Empty for shards.
    """

    entry: Entry
    versions: tuple[Version, ...]
    rows: int
    part_map: PartMap | None = None
    label: int | None = None
    stems: tuple[str, ...] = ()


class Slot(NamedTuple):
    """What a unit takes of one shape: the row of this number, or everything if `row` is None."""

    assignment: Assignment
    row: int | None = None


class Unit(NamedTuple):
    """Output that is made, kept and reused whole: one shard, or all the files of one shape.

    files: the paths of its files, as far as they are known before it is made.
    """

    files: tuple[str, ...]
    slots: list[Slot]

    @property
    def first_entry(self) -> Entry:
        """The entry of its first shape."""
        return self.slots[0].assignment.entry


class Product(NamedTuple):
    """One finished cloud or mesh.

    content: what the encoder's `encode` gave for it, or later what its `set_down` gave.
    line: its line of the table of shapes; None for an extra, such as a scan.
    """

    content: Any
    facts: Facts
    line: str | None


class Written(NamedTuple):
    """A file in staging. If `sha256` is "", the job works it out."""

    file: str
    rows: int
    size: int
    sha256: str
    facts: Facts


@dataclass(frozen=True)
class Encoder(ABC):
    """Runs in the workers. As with a step, its fields must hold all that decides the bytes."""

    @abstractmethod
    def encode(self, item: Item, label: int | None, stem: str) -> Any:
        """What is stored of a finished item, whose assignment has this label and this stem."""

    @abstractmethod
    def set_down(self, content: Any, assignment: Assignment, folders: Folders) -> Any:
        """Write what `encode` gave to the disk, if it should not wait in memory.

        Gives what `Layout.write` gets as the product's content: where it lies, or else itself.
        """


class Layout(ABC):
    """The files of one kind of output.

    command: the command that writes it.
    stores: the per-point attributes that its files keep, and FIELDS if they keep any other field.
    must_agree: the attributes that either every shape or no shape must have.
    part_numbering: "by class" gives each class ids of its own, and "of scenes" one set to all.
    "if asked" is "by class", but only with --parts. With None it stores no part ids.
    counts_rows: whether shapes must be read to learn how many rows each gives.
    needs_splits: the splits that its loaders open.
    up: the axis on which its shapes stand; None if it leaves them as they lie.
    pattern: the path of a shape's file, such as `{class}/{name}.txt`; None for shards.
    loader_names: the file names in OUT that mean something to its loaders.
    """

    name: ClassVar[str]
    command: ClassVar[str] = "pack"
    stores: tuple[str, ...] = (*ATTRIBUTE_NAMES, FIELDS)
    must_agree: tuple[str, ...] = ()
    part_numbering: ClassVar[Literal["by class", "of scenes", "if asked"] | None] = None
    counts_rows: ClassVar[bool] = False
    needs_splits: ClassVar[tuple[str, ...]] = ("train", "test")
    up: ClassVar[str | None] = "y"
    pattern: ClassVar[str | None] = None
    loader_names: ClassVar[LoaderNames] = LoaderNames()

    def __init__(self, settings: Settings, source: Source, out: Path, part_ids: PartIds) -> None:
        self.settings = settings
        self.classes = source.classes
        self.synsets = {name: source.synset_of(name) for name in source.classes}
        self.has_splits = source.has_splits
        self.out = out
        self.part_ids = part_ids

    @property
    def points_per_shape(self) -> int | None:
        """How many points each of its shapes has; None if they may differ."""
        return self.settings.points

    @property
    def noun(self) -> str:
        """What the summary calls one of its rows or clouds."""
        return "shape"

    @classmethod
    def stores_with(cls, settings: Settings) -> tuple[str, ...]:
        """`stores`, for a layout in which that depends on the settings."""
        return cls.stores

    @classmethod  # noqa: B027
    def check(cls, settings: Settings, source: Source) -> None:
        """Refuse, before any shape is read, settings or a source that the layout can't take."""

    @classmethod
    def entries_of(cls, source: Source) -> list[Entry]:
        """The source's shapes, as this layout takes them."""
        return source.entries

    @classmethod
    def recipe(cls, steps: Steps) -> list[Step]:
        """The steps that each shape goes through."""
        upright = StandOnY(steps.settings.axes)
        return [*steps.sampling(), *steps.normalizing(), upright, *steps.augmenting()]

    @abstractmethod
    def encoder(self) -> Encoder:
        """What turns this layout's finished items into bytes."""

    @abstractmethod
    def plan(self, assignments: list[Assignment], bad: Container[str]) -> list[Unit]:
        """Share the shapes among units, leaving out any whose entry's id is in `bad`."""

    @abstractmethod
    def write(self, unit: Unit, products: Iterable[Product], folders: Folders) -> list[Written]:
        """Finish a unit's files in staging. The products of bad shapes are missing."""

    def sidecars(self, units: list[Unit]) -> Sidecars:
        """The lists and tables that go beside the units' files."""
        return iter(())

    def derived_files(self) -> list[str]:
        """The names of sidecars that are made from the units' own files."""
        return []

    def derive(
        self, name: str, units: list[Unit], locate: Callable[[str], str], workers: Workers
    ) -> Iterable[bytes]:
        """The bytes of one of `derived_files`. `locate` gives a unit's file's path on the disk."""
        return ()

    def notes(self, units: list[Unit], facts: Facts) -> Iterator[Text]:
        """What the summary should say of the output. `facts` has those of all its files, merged."""
        present = {slot.assignment.entry.split for unit in units for slot in unit.slots}
        missing = [split for split in self.needs_splits if split not in present]
        # If the source has no splits the summary says so already. Layouts with parts say it anyway.
        if missing and (self.has_splits or self.part_numbering):
            yield _missing_splits(missing)


def _missing_splits(splits: list[str]) -> Text:
    text = f"There are no shapes in {' or '.join(splits)}, which this layout's trainers will miss"
    options = [Flag(f"{split}_fraction") for split in splits if split != "train"]
    if not options:
        return f"{text}."
    return f"{text} (see " + joined(" and ", options) + ")."


def lines(items: Iterable[str]) -> bytes:
    """A list's content: each item on a line."""
    return "".join(f"{item}\n" for item in items).encode("utf-8", "surrogateescape")
