"""Summaries and reports as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from modelnet_tool.axes import Z_UP_MIRRORED
from modelnet_tool.errors import DataError, grouped
from modelnet_tool.messages import as_flag, some, spell
from modelnet_tool.results import plain_values

if TYPE_CHECKING:
    from modelnet_tool.inspection.report import Report
    from modelnet_tool.jobs.summary import Summary

_UP_UNKNOWN = "unchanged, since the files don't say which way is up. Models want y (see --axes)"


def summary_lines(summary: Summary) -> Iterator[str]:
    from modelnet_tool.jobs.summary import FolderSummary

    verb = "Wrote" if summary.changed else "Up to date:"
    points = f" of {_count(summary.points, 'point')}" if summary.points else ""
    size = f"{_size(summary.bytes)}, {summary.seconds:.1f} s"
    yield f"{verb} {_count(summary.shapes, 'shape')}{points} in {summary.out} ({size})"
    if isinstance(summary, FolderSummary):
        yield f"  source   {summary.pattern}"
        yield f"  splits   {_text(summary.splits)}"
        yield f"  classes  {len(summary.classes):,}"
        if summary.axes:
            official = summary.axes == Z_UP_MIRRORED
            why = ", as in the official ModelNet set" if official else ""
            known = summary.up_known
            yield f"  axes     {summary.axes}: " + (f"y is up{why}" if known else _UP_UNKNOWN)
        if summary.changed and summary.made < summary.shapes:
            yield f"  reused   {_count(summary.shapes - summary.made, 'shape')}"
        if summary.skipped:
            yield f"  skipped  {_count(len(summary.skipped), 'bad file')}, named in the manifest"
    yield from (spell(note, as_flag) for note in summary.notes)


def report_lines(report: Report) -> Iterator[str]:
    """Plain facts first, then each table, then the notes."""
    yield f"{report.path}: {report.kind}"
    facts = plain_values(report.facts) or {}
    facts |= {"classes": len(facts["classes"])} if facts.get("classes") else {}
    if "twins" in facts:
        first = {
            "twins": _count(len(facts.pop("twins")), "group") + f" ({facts.pop('twins_sought')})"
        }
        facts = (
            first
            | {"leaked": f"{_count(facts.pop('leaked'), 'test shape')} with a twin outside test"}
            | facts
        )
    tables: dict[str, Any] = {name: value for name, value in facts.items() if _is_table(value)}
    yield from _facts({name: value for name, value in facts.items() if name not in tables}, "  ")
    if report.row:
        yield "\n  row"
        yield from _facts(plain_values(report.row), "    ")
    for title, table in tables.items():
        yield ""
        yield from _table(title.replace("_", " "), table)
    if report.notes:
        yield ""
    notes = [DataError(n.reason) if n.path == report.path else n for n in report.notes]
    yield from (f"note: {line}" for line in grouped(notes, as_flag))


def _is_table(value: Any) -> bool:
    return bool(value) and isinstance(value, dict) and isinstance(next(iter(value.values())), dict)


def _facts(facts: dict[str, Any], indent: str) -> Iterator[str]:
    shown = {name: value for name, value in facts.items() if value not in (None, {}, [])}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        yield f"{indent}{name.replace('_', ' '):{width}}  {_text(value)}"


def _table(title: str, table: dict[str, dict[str, Any]]) -> Iterator[str]:
    columns = list({column: None for row in table.values() for column in row})
    rows = [[title, *columns]]
    rows += [[name, *(_text(row.get(column)) for column in columns)] for name, row in table.items()]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)])


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items())
    if isinstance(value, list) and value and isinstance(value[0], str):
        return some(value, 20)
    if isinstance(value, list):
        items = (str(item) if isinstance(item, int) else _text(item) for item in value)
        return (
            " to ".join(items) if value and isinstance(value[0], list) else f"({', '.join(items)})"
        )
    return "-" if value is None else str(value)


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _size(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.2f} GB"
