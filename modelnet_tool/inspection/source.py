"""Inspect every shape of a source."""

import hashlib
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modelnet_tool.axes import UNTURNED, parse_axes
from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.geometry.twins import signature
from modelnet_tool.inspection.report import Item, Report, SetFacts
from modelnet_tool.inspection.twins import find_twins, report_twins, write_twins
from modelnet_tool.inspection.upright import sideways_notes
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Notes, merged, sentences
from modelnet_tool.recipe.painting import has_color
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import (
    Companions,
    Entry,
    Reader,
    Source,
    count_by_class,
    missing_classes,
)
from modelnet_tool.sources.selection import open_source

_SIZES = ("bytes", "points", "faces", "longest side")


class _Seen(NamedTuple):
    """sizes: as _SIZES names them. normals: None for a mesh. extents: as it would be packed."""

    digest: bytes
    sizes: tuple[float, ...]
    normals: bool | None
    notes: Notes
    extents: tuple[float, ...]
    signature: Array | None
    opened: list[str]
    colored: bool


@dataclass
class SourceFacts(SetFacts):
    pattern: str = ""
    colored: int = 0
    not_taken: int = 0
    sizes: dict[str, dict[str, float]] = field(default_factory=dict)


def inspect_source(
    path: Path, settings: Settings, workers: Workers, progress: Progress | None
) -> Report:
    source = open_source(path, settings)
    entries, facts, reader = source.entries, SourceFacts(pattern=source.pattern), source.reader
    counts = count_by_class(source.classes, entries)
    facts.count(counts, source.classes)
    report = Report("source", str(path), facts, [*source.unlisted.values()])
    report.offer(
        [entry.class_name for entry in entries],
        lambda row: Item(
            entries[row].class_name, entries[row].name, partial(reader.read, entries[row])
        ),
    )

    with tempfile.TemporaryDirectory() as folder:
        quick = reader.prepared(entries, Path(folder), workers.map)
        weights = [entry.size + 20_000 for entry in entries]
        results = list(workers.map(partial(_look, quick), entries, weights, progress))
    report.problems += [seen for seen in results if isinstance(seen, DataError)]
    good = {row: seen for row, seen in enumerate(results) if isinstance(seen, _Seen)}

    signatures = {row: seen.signature for row, seen in good.items() if seen.signature is not None}
    twins = find_twins(
        source.entries,
        {row: seen.digest for row, seen in good.items()},
        signatures,
        reader,
        workers,
    )
    report_twins(report, twins)
    if signatures:
        facts.twins_sought = "at any size, place and quarter turn"
        facts.twins_sought += "; among clouds, only equal rows" * (len(signatures) < len(good))
    if settings.twins:
        write_twins(Path(settings.twins), source.entries, twins)
    if good:
        _add_facts(report, source, good)
    facts.not_taken = len(source.not_taken)
    for text in (*source.all_notes(), *missing_classes(counts)):
        report.note(text)
    return report


def _add_facts(report: Report, source: Source, good: dict[int, _Seen]) -> None:
    entries, seen = [source.entries[row] for row in good], list(good.values())
    source.mark_taken(path for each in seen for path in each.opened)
    report.facts.colored = sum(each.colored for each in seen)
    report.facts.sizes = {
        name: _spread(known, name != _SIZES[-1])
        for name, column in zip(_SIZES, np.array([each.sizes for each in seen]).T, strict=True)
        if len(known := column[~np.isnan(column)])
    }
    example = {
        each.normals: entry.id for entry, each in zip(entries[::-1], seen[::-1], strict=True)
    }
    if False in example and (other := example.get(True) or example.get(None)):
        message = f"it has no normals, but {source.store.show(other)} has; give them to all or none"
        report.problem(message, source.store.show(example[False]))
    extents = np.array([each.extents for each in seen])
    for text in (
        *sideways_notes(entries, extents),
        *sentences(merged(each.notes for each in seen)),
    ):
        report.note(text)


def _look(reader: Reader, entry: Entry) -> _Seen | DataError:
    companions = Companions(reader.store, entry)
    try:
        shape = reader.read(entry, companions)
        outline = signature(shape) if isinstance(shape, Mesh) else None
        colored = has_color(shape) if isinstance(shape, Mesh) else shape.colors is not None
    except DataError as error:
        return error.at(reader.store.show(entry.id))
    points = shape.vertices if isinstance(shape, Mesh) else in_space(shape.points)
    digest, (low, high) = hashlib.sha256((points + 0.0).data), bounds(points).tolist()
    extents = tuple(high[k] - low[k] for k in parse_axes(shape.history.axes or UNTURNED)[0])
    faces, normals = np.nan, None
    if isinstance(shape, Mesh):
        digest.update(shape.triangles.data)
        faces = shape.face_count
    else:
        normals = shape.normals is not None
    sizes = (entry.size, len(points), faces, max(extents))
    opened = [file.path for file in companions.found.values() if file]
    return _Seen(
        digest.digest()[:16], sizes, normals, shape.notes, extents, outline, opened, colored
    )


def _spread(values: np.ndarray, whole: bool) -> dict[str, float]:
    marks = np.quantile(values, [0, 0.1, 0.5, 0.9, 1], method="nearest")
    numbers = (marks.astype(int) if whole else marks).tolist()
    return dict(zip(("min", "10%", "median", "90%", "max"), numbers, strict=True))
