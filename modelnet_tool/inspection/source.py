"""Inspect every shape of a source."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.report import Item, Report, SetFacts
from modelnet_tool.remarks import Remarks, merged, sentences
from modelnet_tool.shapes import Mesh
from modelnet_tool.sources.entry import Entry, Reader, count_by_class, missing_classes
from modelnet_tool.sources.listing import list_source
from modelnet_tool.sources.store import Store

_SIZES = ("bytes", "points", "faces", "longest side")


class _Seen(NamedTuple):
    """sizes: as _SIZES names them. normals: None for a mesh."""

    digest: bytes
    sizes: tuple[float, ...]
    normals: bool | None
    remarks: Remarks


@dataclass
class SourceFacts(SetFacts):
    not_taken: int = 0
    sizes: dict[str, dict[str, float]] = field(default_factory=dict)


def inspect_source(path: Path, workers: Workers, progress: Progress | None) -> Report:
    source = list_source(path)
    store, entries = source.store, source.entries
    facts, counts = (
        SourceFacts(not_taken=len(source.not_taken)),
        count_by_class(source.classes, entries),
    )
    facts.count(counts, source.classes)
    report = Report("source", str(path), facts, [*source.unlisted.values()])
    report.offer(
        [entry.class_name for entry in entries],
        lambda row: Item(
            entries[row].class_name, entries[row].name, partial(source.reader.read, entries[row])
        ),
    )

    twins: dict[bytes, list[Entry]] = defaultdict(list)
    sizes = np.full((len(entries), len(_SIZES)), np.nan)
    example: dict[bool | None, str] = {}
    remarks = []
    weights = [entry.file.size // 2 + 20_000 for entry in entries]
    results = workers.map(partial(_look, source.reader), entries, weights, progress)
    for index, (entry, seen) in enumerate(zip(entries, results, strict=True)):
        if isinstance(seen, DataError):
            report.problems.append(seen)
            continue
        twins[seen.digest].append(entry)
        sizes[index] = seen.sizes
        example.setdefault(seen.normals, store.show(entry.file.path))
        remarks += [seen.remarks] if seen.remarks else []

    facts.sizes = {
        name: _spread(known, name != _SIZES[-1])
        for name, column in zip(_SIZES, sizes.T, strict=True)
        if len(known := column[~np.isnan(column)])
    }
    if False in example and (other := example.get(True) or example.get(None)):
        report.problem(
            f"it has no normals, but {other} has; give them to all or none", example[False]
        )
    for text in (*source.all_notes(), *missing_classes(counts), *sentences(merged(remarks))):
        report.note(text)
    _note_twins(report, store, [group for group in twins.values() if len(group) > 1])
    return report


def _look(reader: Reader, entry: Entry) -> _Seen | DataError:
    try:
        shape = reader.read(entry)
        if isinstance(shape, Mesh):
            Surface(shape)
    except DataError as error:
        return error.at(reader.store.show(entry.id))
    points = shape.vertices if isinstance(shape, Mesh) else in_space(shape.points)
    digest = hashlib.sha256((points + 0.0).data)
    low, high = bounds(points).tolist()
    side = max(b - a for a, b in zip(low, high, strict=True))
    if isinstance(shape, Mesh):
        digest.update(shape.triangles.data)
        sizes = (entry.file.size, len(points), shape.face_count, side)
        return _Seen(digest.digest()[:16], sizes, None, shape.remarks)
    sizes = (entry.file.size, len(points), np.nan, side)  # type: ignore[assignment]
    return _Seen(digest.digest()[:16], sizes, shape.normals is not None, shape.remarks)


def _spread(values: np.ndarray, whole: bool) -> dict[str, float]:
    marks = np.quantile(values, [0, 0.1, 0.5, 0.9, 1], method="nearest")
    numbers = (marks.astype(int) if whole else marks).tolist()
    return dict(zip(("min", "10%", "median", "90%", "max"), numbers, strict=True))


def _note_twins(report: Report, store: Store, groups: list[list[Entry]]) -> None:
    """Those that leak across splits come first, then those whose labels disagree."""

    def spans(group: list[Entry]) -> tuple[bool, bool]:
        return len({e.split for e in group}) > 1, len({e.class_name for e in group}) > 1

    for group in sorted(groups, key=spans, reverse=True):
        first, *others = (store.show(entry.file.path) for entry in group)
        kinds = [word for word, on in zip(("splits", "classes"), spans(group), strict=True) if on]
        across = f", across {' and '.join(kinds)}" if kinds else ""
        report.note(f"identical to {', '.join(others)}{across}", first)
