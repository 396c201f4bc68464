"""The values in the further columns of --labels: numbers if a whole column is, and else text."""

import math
import re
from collections.abc import Sequence

Value = str | int | float | None

# With a leading zero it is an id, such as 007. So it is with more digits than 64 bits hold.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]{0,17})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


def column_values(cells: Sequence[str], separator: str) -> list[Value]:
    """The values of one column. An empty cell is None, and among numbers so are NaN and N/A."""
    return as_numbers(cells, separator) or [cell or None for cell in cells]


def as_numbers(cells: Sequence[str], separator: str) -> list[Value]:
    """A column's numbers: all int or all float, with None for no value. [] unless it is numbers."""
    given = {cell: cell for cell in cells if cell.lower() not in _NO_VALUE}
    # Spreadsheets part cells by semicolons where the comma is the decimal mark.
    if separator == ";" and not any("." in cell for cell in given):
        given = {cell: cell.replace(",", ".") for cell in given}
    if not given or not all(map(_DECIMAL.fullmatch, given.values())):
        return []
    kind = int if all(map(_INTEGER.fullmatch, given.values())) else float
    numbers = {cell: kind(text) for cell, text in given.items()}
    if not all(map(math.isfinite, numbers.values())):
        return []
    return [numbers.get(cell) for cell in cells]
