"""The values in the columns of --labels other than name, class and split.

A column is read as numbers if all its cells are numbers, and else as text.
A number with its thousands grouped stays text, since 1.200 and 1,200 can each be read in two ways.
"""

import math
import re
from collections.abc import Iterable, Sequence

Value = str | int | float | None

# Digits with a leading zero, such as 007, are an id and stay text. So do more than 64 bits hold.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]{0,17})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WITH_DECIMAL_COMMA = re.compile(r"[-+]?[0-9.]+,[0-9]+([eE][-+]?[0-9]+)?")
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """A table's decimal mark. Spreadsheets with decimal commas separate cells by semicolons."""
    if separator == ";" and any(map(_WITH_DECIMAL_COMMA.fullmatch, cells)):
        return ","
    return "."


def column_values(cells: Sequence[str], mark: str) -> list[Value]:
    """The values of one column. An empty cell is None, and among numbers so are NaN and N/A."""
    if numbers := as_numbers(cells, mark):
        return numbers
    return [cell or None for cell in cells]


def as_numbers(cells: Sequence[str], mark: str = ".") -> list[Value]:
    """A column's numbers: all int or all float, with None for no value. [] if it isn't numbers."""
    texts = {}
    for cell in cells:
        if mark == "," and "." in cell:
            return []
        if cell.lower() not in _NO_VALUE:
            texts[cell] = cell.replace(mark, ".").replace("\N{MINUS SIGN}", "-")
    if not texts or not all(map(_DECIMAL.fullmatch, texts.values())):
        return []
    kind = int if all(map(_INTEGER.fullmatch, texts.values())) else float
    numbers = {cell: kind(text) for cell, text in texts.items()}
    if not all(map(math.isfinite, numbers.values())):
        return []
    return [numbers.get(cell) for cell in cells]
