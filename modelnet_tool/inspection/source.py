"""Inspect every shape of a source."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.report import Item, Report
from modelnet_tool.jobs.summary import gaps, shape_notes, source_notes
from modelnet_tool.shapes import Mesh
from modelnet_tool.sources.entry import Entry, count_by_class, read_entry
from modelnet_tool.sources.listing import list_source
from modelnet_tool.sources.store import Store

_SIZES = ("bytes", "points", "faces", "longest side")


class _Seen(NamedTuple):
    """sizes: as _SIZES names them. normals: None for a mesh."""

    digest: bytes
    sizes: tuple[float, ...]
    normals: bool | None
    unused: tuple[str, ...]


def inspect_source(path: Path, workers: Workers, progress: Progress | None) -> Report:
    source = list_source(path)
    store, entries = source.store, source.entries
    report = Report("source", str(path))
    counts = count_by_class(source.classes, entries)
    report.facts = {
        "shapes": len(entries),
        "splits": {split: sum(row.values()) for split, row in counts.items()},
        "not_taken": len(source.not_taken),
    }
    report.problems += source.unlisted.values()
    report.add_counts(counts, source.classes)
    report.groups = [entry.group for entry in entries]
    report.item = lambda row: Item(
        entries[row].group, entries[row].name, partial(read_entry, store, entries[row])
    )

    twins: dict[bytes, list[Entry]] = defaultdict(list)
    sizes = np.full((len(entries), len(_SIZES)), np.nan)
    example: dict[bool | None, str] = {}
    unused: set[str] = set()
    weights = [entry.file.size // 2 + 20_000 for entry in entries]
    results = workers.map(partial(_look, store), entries, weights, progress)
    for index, (entry, seen) in enumerate(zip(entries, results, strict=True)):
        if isinstance(seen, DataError):
            report.problems.append(seen)
            continue
        twins[seen.digest].append(entry)
        sizes[index] = seen.sizes
        example.setdefault(seen.normals, store.show(entry.file.path))
        unused.update(seen.unused)

    report.facts["sizes"] = {
        name: _spread(known, name != _SIZES[-1])
        for name, column in zip(_SIZES, sizes.T, strict=True)
        if len(known := column[~np.isnan(column)])
    }
    if False in example and (other := example.get(True) or example.get(None)):
        report.problem(
            f"it has no normals, but {other} has; give them to all or none", example[False]
        )
    for text in (*source_notes(source), *gaps(counts), *shape_notes(0, unused)):
        report.note(text)
    _note_twins(report, store, [group for group in twins.values() if len(group) > 1])
    return report


def _look(store: Store, entry: Entry) -> _Seen | DataError:
    try:
        shape = read_entry(store, entry)
        if isinstance(shape, Mesh):
            Surface(shape)
    except DataError as error:
        return error.at(store.show(entry.file.path))
    points = shape.vertices if isinstance(shape, Mesh) else in_space(shape.points)
    digest = hashlib.sha256((points + 0.0).data)
    low, high = bounds(points).tolist()
    side = max(b - a for a, b in zip(low, high, strict=True))
    if isinstance(shape, Mesh):
        digest.update(shape.triangles.data)
        sizes = (entry.file.size, len(points), shape.face_count, side)
        return _Seen(digest.digest()[:16], sizes, None, ())
    sizes = (entry.file.size, len(points), np.nan, side)  # type: ignore[assignment]
    return _Seen(
        digest.digest()[:16], sizes, shape.normals is not None, shape.remarks.get("unused", ())
    )


def _spread(values: np.ndarray, whole: bool) -> dict[str, float]:
    marks = np.quantile(values, [0, 0.1, 0.5, 0.9, 1], method="nearest")
    numbers = (marks.astype(int) if whole else marks).tolist()
    return dict(zip(("min", "10%", "median", "90%", "max"), numbers, strict=True))


def _note_twins(report: Report, store: Store, groups: list[list[Entry]]) -> None:
    """Those that leak across splits come first, then those whose labels disagree."""

    def spans(group: list[Entry]) -> tuple[bool, bool]:
        return len({e.split for e in group}) > 1, len({e.group for e in group}) > 1

    for group in sorted(groups, key=spans, reverse=True):
        first, *others = (store.show(entry.file.path) for entry in group)
        kinds = [word for word, on in zip(("splits", "classes"), spans(group), strict=True) if on]
        across = f", across {' and '.join(kinds)}" if kinds else ""
        report.note(f"identical to {', '.join(others)}{across}", first)
