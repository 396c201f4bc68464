"""What an inspection finds."""

from collections.abc import Callable
from dataclasses import dataclass, field

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag, Text
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Counts


@dataclass
class Item:
    """One shape of a source or pack, to be loaded if it is looked at.

    suffix: its file's suffix, such as ".stl", since --axes may give each suffix its own turn.
    load_scans: in a completion set, gives the (n, 3) points of each of its partial scans.
    """

    class_name: str
    name: str
    load: Callable[[], Mesh | Cloud]
    suffix: str = ""
    load_scans: Callable[[], list[Array]] | None = None


@dataclass
class SetFacts:
    """The facts of a source or a pack.

    twins: the ids of the shapes in each group of twins, which are copies of each other.
    leaked: how many test shapes have a twin outside test.
    twins_sought: which kinds of copy the search could have found.
    shapes: how many there are in all. classes, splits: how many shapes each one has.
    classes_by_split: for each class, its number of shapes in each split.
    """

    twins: list[list[str]] = field(default_factory=list)
    leaked: int = 0
    twins_sought: str = "only equal rows are sought; for near copies, inspect the meshes"
    shapes: int = 0
    classes: dict[str, int] = field(default_factory=dict)
    splits: dict[str, int] = field(default_factory=dict)
    classes_by_split: dict[str, dict[str, int]] = field(default_factory=dict)

    def count(self, counts: Counts, classes: list[str]) -> None:
        """Fill in the totals, given each split's number of shapes of each class."""
        for name in classes:
            by_split = {split: row[name] for split, row in counts.items()}
            self.classes_by_split[name] = by_split
            self.classes[name] = sum(by_split.values())
        self.splits = {split: sum(row.values()) for split, row in counts.items()}
        self.shapes = sum(self.splits.values())


@dataclass
class Report:
    """What `inspect` found. A problem makes the data unusable or wrong; a note is worth knowing.

    kind: "mesh", "cloud", "source", "shard" or "pack".
    facts: a dataclass for its kind, whose fields become keys of the JSON report.
    row: the index, class, name and facts of the shape that --row asks for.

    The other fields are not printed. They are for drawing the picture and writing the table:
    row_classes: the class of each shape, in the order in which --row counts them.
    entries: every shape of the set. twin_groups: the groups of entries that are copies.
    part_names: the name of each part id, in a set that numbers its parts.
    of_scenes: whether its rows are scenes, or blocks of them.
    inputs: the paths of the files that shapes were read from or referred to.
    """

    kind: str
    path: str
    facts: object = None
    problems: list[DataError] = field(default_factory=list)
    notes: list[DataError] = field(default_factory=list)
    row: dict[str, object] | None = None
    row_classes: list[str] = field(default_factory=list, repr=False)
    entries: list[Entry] = field(default_factory=list, repr=False)
    twin_groups: list[list[Entry]] = field(default_factory=list, repr=False)
    part_names: dict[int, str] = field(default_factory=dict, repr=False)
    of_scenes: bool = field(default=False, repr=False)
    inputs: set[str] = field(default_factory=set, repr=False)
    _item: Callable[[int], Item] | None = field(default=None, repr=False)

    def problem(self, message: Text, path: object = None, line: int | None = None) -> None:
        """Add a problem. It is in the inspected path itself, unless another is given."""
        self.problems.append(DataError(message, line, path or self.path))

    def note(self, message: Text, path: object = None, line: int | None = None) -> None:
        """Add a note. It is about the inspected path itself, unless another is given."""
        self.notes.append(DataError(message, line, path or self.path))

    def offer(self, classes: list[str], item: Callable[[int], Item]) -> None:
        """Make shapes available to --row and --plot.

        classes: the class of each row. item: gives the shape of a row, by its index.
        """
        self.row_classes = classes
        self._item = item

    def item(self, row: int) -> Item:
        """The shape in this row, among those given to `offer`."""
        count = len(self.row_classes)
        if self._item is None or not 0 <= row < count:
            raise UsageError(Flag("row", row) + f": there are {count:,} rows, counted from 0")
        return self._item(row)
