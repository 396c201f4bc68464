"""What an inspection finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh


@dataclass
class Item:
    """One shape of a source or pack, to be loaded if it is looked at."""

    class_name: str
    name: str
    load: Callable[[], Mesh | Cloud]


@dataclass
class SetFacts:
    """Of a source or a pack. `classes` and `splits` go from name to count.

    twins: groups of paths. leaked: the test shapes that have a twin outside test.
    """

    twins: list[list[str]] = field(default_factory=list)
    leaked: int = 0
    twins_sought: str = "only equal rows are sought"
    shapes: int = 0
    classes: dict[str, int] = field(default_factory=dict)
    splits: dict[str, int] = field(default_factory=dict)
    classes_by_split: dict[str, dict[str, int]] = field(default_factory=dict)

    def count(self, counts: dict[str, dict[str, int]], classes: list[str]) -> None:
        """`counts` has, for each split, the number of shapes of each class."""
        self.classes_by_split = {
            c: {split: row[c] for split, row in counts.items()} for c in classes
        }
        self.classes = {name: sum(row.values()) for name, row in self.classes_by_split.items()}
        self.splits = {split: sum(row.values()) for split, row in counts.items()}
        self.shapes = sum(self.splits.values())


@dataclass
class Report:
    """A problem makes the data unusable or wrong; a note is only worth knowing.

    facts: a dataclass for its kind. row: the shape that `--row` asks for, and its facts.
    """

    kind: str
    path: str
    facts: Any = None
    problems: list[DataError] = field(default_factory=list)
    notes: list[DataError] = field(default_factory=list)
    row: dict[str, Any] | None = None
    row_classes: list[str] = field(default_factory=list, repr=False)
    _item: Callable[[int], Item] | None = field(default=None, repr=False)

    def problem(self, message: str, path: object = None, line: int | None = None) -> None:
        self.problems.append(DataError(message, line, path or self.path))

    def note(self, message: str, path: object = None, line: int | None = None) -> None:
        self.notes.append(DataError(message, line, path or self.path))

    def offer(self, classes: list[str], item: Callable[[int], Item]) -> None:
        """The class of each shape, in the order that `--row` counts, and a way to get one."""
        self.row_classes, self._item = classes, item

    def item(self, row: int) -> Item:
        if self._item is None or not 0 <= row < len(self.row_classes):
            raise UsageError(
                f"--row {row}: there are {len(self.row_classes):,} rows, counted from 0"
            )
        return self._item(row)
