"""shapes.jsonl, the table of shapes: a line for each row or cloud of an output folder.

Its lines follow the manifest's `files`: each file has as many as its record's `rows`.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from modelnet_tool.errors import DataError

TABLE = "shapes.jsonl"

# The further columns of --labels: a number, text, or None for an empty cell.
Columns = Mapping[str, str | int | float | None]


class Placement(NamedTuple):
    """`data * scale + center` gives the points in the original file's frame, turned by `axes`."""

    axes: str
    center: tuple[float, ...]
    scale: float


class TableRow(NamedTuple):
    """One line of the table.

    copy: 0, or the number of an augmented copy.
    source: the shape's path in the original source, before any pack; None for a shape from Python.
    """

    name: str
    class_name: str
    split: str
    copy: int
    source: str | None
    placement: Placement
    columns: Columns

    def as_line(self) -> str:
        """The row as JSON, with its line end."""
        item = {
            "name": self.name,
            "class": self.class_name,
            "split": self.split,
            "copy": self.copy,
            "source": self.source,
            "axes": self.placement.axes,
            "center": self.placement.center,
            "scale": self.placement.scale,
            "columns": self.columns,
        }
        return json.dumps(item) + "\n"


def parse_table(data: bytes, path: object) -> list[TableRow]:
    """The rows in the bytes of a table."""
    rows = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            item = json.loads(line)
            placement = Placement(item["axes"], tuple(item["center"]), item["scale"])
            shape = item["name"], item["class"], item["split"], item["copy"], item["source"]
            rows.append(TableRow(*shape, placement, item["columns"]))
        except (ValueError, KeyError, TypeError) as error:
            message = f"the table of shapes is damaged ({error}); make this folder again"
            raise DataError(message, number, path) from None
    return rows
