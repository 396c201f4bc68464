"""What an inspection finds."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.shapes import Cloud, Mesh


@dataclass
class Item:
    """One shape of a source or pack, to be loaded if it is looked at."""

    group: str
    name: str
    load: Callable[[], Mesh | Cloud]


@dataclass
class Report:
    """A problem makes the data unusable or wrong; a note is only worth knowing.

    groups: the class of each shape, in the order that `--row` counts. item: gives one of them.
    """

    kind: str
    path: str
    facts: dict[str, Any] = field(default_factory=dict)
    problems: list[DataError] = field(default_factory=list)
    notes: list[DataError] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    item: Callable[[int], Item] | None = None

    def problem(self, message: str, path: object = None, line: int | None = None) -> None:
        self.problems.append(DataError(message, line, path or self.path))

    def note(self, message: str, path: object = None, line: int | None = None) -> None:
        self.notes.append(DataError(message, line, path or self.path))

    def row(self, index: int) -> Item:
        if self.item is None or not 0 <= index < len(self.groups):
            raise UsageError(f"--row {index}: there are {len(self.groups):,} rows, counted from 0")
        return self.item(index)

    def add_counts(self, counts: dict[str, dict[str, int]], classes: list[str]) -> None:
        """`counts` has, for each split, the number of shapes of each class."""
        table = {name: {split: row[name] for split, row in counts.items()} for name in classes}
        self.facts |= {
            "classes": {name: sum(row.values()) for name, row in table.items()},
            "classes_by_split": table,
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "path": self.path,
            **_finite(self.facts),
            "problems": [problem.as_dict() for problem in self.problems],
            "notes": [note.as_dict() for note in self.notes],
        }


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
