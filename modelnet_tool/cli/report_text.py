"""The report of `inspect` as text."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, is_dataclass

from modelnet_tool.errors import DataError, grouped
from modelnet_tool.inspection.report import Report, SetFacts
from modelnet_tool.messages import as_flag, counted, some

Facts = Mapping[str, object]
# By the name of each row, its value in each column.
Table = Mapping[str, Facts]

_MOST_NAMES = 20
_DIGITS = 6
_LARGE = 10_000


def report_lines(report: Report) -> Iterator[str]:
    """Plain facts first, then the row that was asked for, then each table, then the notes."""
    yield f"{report.path}: {report.kind}"
    facts = _worded_facts(report.facts)
    sections = {name: value for name, value in facts.items() if _needs_section(value)}
    plain = {name: value for name, value in facts.items() if name not in sections}
    yield from _fact_lines(plain, "  ")
    if report.row:
        yield "\n  row"
        yield from _fact_lines(report.row, "    ")
    for name, section in sections.items():
        assert isinstance(section, dict)
        yield ""
        yield from _section_lines(name.replace("_", " "), section)
    if report.notes:
        yield ""
    for line in grouped([_without_own_path(note, report) for note in report.notes], as_flag):
        yield f"note: {line}"


def _worded_facts(facts: object) -> Facts:
    """The facts by name. For a set, twins and leaks become phrases, and classes a count."""
    if not is_dataclass(facts) or isinstance(facts, type):
        return {}
    values = asdict(facts)
    if isinstance(facts, SetFacts):
        values["twins"] = f"{counted(len(facts.twins), 'group')} ({facts.twins_sought})"
        values["leaked"] = f"{counted(facts.leaked, 'test shape')} with a twin outside test"
        values["classes"] = len(facts.classes) or None
        del values["twins_sought"]
    return values


def _without_own_path(note: DataError, report: Report) -> DataError:
    """The note without its path, if that is the inspected path, which the first line shows."""
    return DataError(note.reason) if note.path == report.path else note


def _needs_section(value: object) -> bool:
    """Whether a fact is too much for one line: it has a row or a list for each of some names."""
    return isinstance(value, dict) and any(isinstance(row, dict | list) for row in value.values())


def _fact_lines(facts: Facts, indent: str) -> Iterator[str]:
    shown = {name: value for name, value in facts.items() if value not in (None, {}, [])}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        text = _box_text(value) if name == "bounds" and isinstance(value, list) else _text(value)
        yield f"{indent}{name.replace('_', ' '):{width}}  {text}"


def _section_lines(title: str, section: Facts) -> Iterator[str]:
    table = {name: row for name, row in section.items() if isinstance(row, dict)}
    if table:
        yield from _table_lines(title, table)
        return
    yield f"  {title}"
    width = max(map(len, section))
    for name, values in section.items():
        yield f"    {name:{width}}  {_text(values)}"


def _table_lines(title: str, table: Table) -> Iterator[str]:
    """The lines of a table, with names aligned to the left and values to the right."""
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    lines = [[title, *columns]]
    for name, row in table.items():
        lines.append([name, *(_text(row.get(column)) for column in columns)])
    name_width, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    for name, *cells in lines:
        aligned = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
        yield "  " + "  ".join([name.ljust(name_width), *aligned])


def _text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return _number_text(value)
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        if value and isinstance(value[0], str):
            return some(value, _MOST_NAMES)
        return f"({some([str(number) for number in value], _MOST_NAMES)})"
    return str(value)


def _number_text(value: float) -> str:
    """Six significant digits; but a large number, such as a map coordinate, keeps 3 decimals."""
    if _LARGE <= abs(value) < 1e12:
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return f"{value:.{_DIGITS}g}"


def _box_text(corners: list[list[float]]) -> str:
    """A box from its least corner to its greatest.

    Six digits would say nothing of a shape that lies far from the origin, as a land survey does. So
    a coordinate that is large, or far larger than the box, is given in full.
    """
    low, high = corners
    longest_side = max(end - start for start, end in zip(low, high, strict=True))
    texts = []
    for corner in corners:
        numbers = [_coordinate_text(value, longest_side) for value in corner]
        texts.append(f"({', '.join(numbers)})")
    return " to ".join(texts)


def _coordinate_text(value: float, longest_side: float) -> str:
    is_far = abs(value) > 10 * longest_side or abs(value) >= _LARGE
    # A float64 holds 15 decimal digits for certain. Any more would show its rounding.
    return f"{value:.{15 if is_far else _DIGITS}g}"
