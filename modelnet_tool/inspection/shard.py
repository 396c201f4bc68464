"""Inspect shards: what each holds, and what in it would make training go badly."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.inspection.pieces import Form, Tally, cut, holds_points, measure, read_forms
from modelnet_tool.inspection.report import Item, Report
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.point_data import ATTRIBUTES
from modelnet_tool.settings import BATCH
from modelnet_tool.shards.reading import read_row
from modelnet_tool.sources.shard_files import row_names
from modelnet_tool.sources.shards import cloud_of_row

_USUAL_TYPES = {
    "data": ("float32",),
    **{a.dataset: (np.dtype(a.dtype).name,) for a in ATTRIBUTES},
    "label": ("uint8", "uint16"),
    "pid": ("uint8", "uint16"),
}
_ROW_NOTES = {
    "outside": "reach outside the unit sphere",
    "inside": "don't touch the unit sphere",
    "unordered": "are not in FPS order, so their first points don't cover them evenly",
    "zero_padded": "have zero padding: several points at the origin",
    "repeats": "have repeated points",
    "bad_normals": "have normals that are not of unit length",
}


@dataclass
class ShardFacts:
    """radius: the least and greatest of the shapes'. extent: their mean along each axis."""

    shapes: int = 0
    radius: dict[str, float] | None = None
    extent: dict[str, float] | None = None
    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass
class Shard:
    """rows: for each measure, an array with an item for each shape. names: from id2file."""

    path: Path
    forms: dict[str, Form]
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    rows: dict[str, Array] = field(default_factory=dict)
    names: list[str] | None = None

    def __len__(self) -> int:
        return self.forms["data"].shape[0] if holds_points(self.forms) else 0

    def facts(self) -> ShardFacts:
        datasets = {}
        for name, form in self.forms.items():
            tally = self.tallies[name]
            mean = tally.total / tally.count if tally.count else None
            datasets[name] = {"shape": list(form.shape), "dtype": form.dtype.name}
            datasets[name] |= {"min": tally.least, "max": tally.most, "mean": mean}  # type: ignore[dict-item]
        return replace(geometry_facts([self]), datasets=datasets)

    def row_classes(self, classes: list[str] | None) -> list[str]:
        """The class of each row, by name if it has one."""
        labels = self.rows.get("label", np.empty(0))
        if len(labels) != len(self):
            return [""] * len(self)
        names = dict(enumerate(classes or ()))
        return [names.get(label, f"{label:g}") for label in labels.tolist()]

    def item(self, row: int, class_name: str) -> Item:
        name = self.names[row].rpartition("/")[2] if self.names else f"{self.path.name} row {row}"
        return Item(class_name, name, partial(self._load, row))

    def _load(self, row: int) -> Cloud:
        try:
            return cloud_of_row(read_row(str(self.path), row))
        except DataError as error:
            raise DataError(f"row {row}: {error.message}", path=self.path) from None


def read_shards(
    report: Report, paths: list[Path], workers: Workers, progress: Progress | None
) -> list[Shard]:
    """Measure the shards that can be read. The others become problems."""
    shards = {}
    for path in paths:
        try:
            shards[path] = Shard(path, read_forms(path))
        except DataError as error:
            report.problems.append(error)
    pieces = [piece for shard in shards.values() for piece in cut(shard.path, shard.forms)]
    rows: dict[Path, dict[str, list[Array]]] = {path: defaultdict(list) for path in shards}
    done, total = 0, sum(piece.stop - piece.start for piece in pieces)
    results = workers.map(measure, pieces, [4 << 20] * len(pieces))
    for piece, found in zip(pieces, results, strict=True):
        done += piece.stop - piece.start
        if progress:
            progress(done, total)
        if piece.path not in shards:
            continue
        if isinstance(found, DataError):
            report.problems.append(found)
            del shards[piece.path]
        else:
            for name, tally in found.tallies.items():
                shards[piece.path].tallies[name].add(tally)
            for name, values in found.rows.items():
                rows[piece.path][name].append(values)
    for path, shard in shards.items():
        shard.rows = {name: np.concatenate(parts) for name, parts in rows[path].items()}
    return list(shards.values())


def geometry_facts(shards: list[Shard]) -> ShardFacts:
    if not (measured := [shard.rows for shard in shards if "radius" in shard.rows]):
        return ShardFacts()
    radii, extents = (np.concatenate([rows[n] for rows in measured]) for n in ("radius", "extent"))
    radius = {"min": float(radii.min()), "max": float(radii.max())}
    return ShardFacts(
        len(radii), radius, dict(zip("xyz", extents.mean(axis=0).tolist(), strict=True))
    )


def check_shard(report: Report, shard: Shard, classes: list[str] | None) -> None:
    path, forms, count = shard.path, shard.forms, len(shard)
    for name, tally in shard.tallies.items():
        if tally.bad_row is not None:
            report.problem(f"{name} has values that are not finite, from row {tally.bad_row}", path)
    if not count:
        found = f"data is {forms['data'].shape}" if "data" in forms else "there is no dataset data"
        report.problem(f"{found}, but loaders need points of the shape (n, points, 3)", path)
        return
    _check_forms(report, shard)
    _check_labels(report, shard, classes)

    if count < BATCH:
        text = (
            f"its rows ({count}) are under one batch of {BATCH}, so PointNet's loop divides by zero"
        )
        report.note(text, path)
    radii = shard.rows["radius"]
    flags = {**shard.rows, "outside": radii > 1.001, "inside": radii < 0.999}
    for name, text in _ROW_NOTES.items():
        if name in flags and flags[name].any():
            first = int(flags[name].argmax())
            radius = f", of radius {radii[first]:.4g}" if name in ("outside", "inside") else ""
            report.note(
                f"{flags[name].sum():,} of {count:,} shapes {text} (row {first}{radius})", path
            )


def _check_forms(report: Report, shard: Shard) -> None:
    count, points, _ = data = shard.forms["data"].shape
    allowed: dict[str, list[tuple[int, ...]]] = {
        "label": [(count, 1), (count,), (count, points), (count, points, 1)],
        **{
            a.dataset: [(count, points, *a.shape), (count, points, len(a.columns))]
            for a in ATTRIBUTES
        },
        "center": [(count, 3)],
        "scale": [(count,), (count, 1)],
    }
    if "label" not in shard.forms:
        report.problem("there is no dataset label", shard.path)
    for name, form in shard.forms.items():
        if form.shape not in allowed.get(name, [form.shape]):
            report.problem(
                f"shapes disagree: {name} is {form.shape}, but data is {data}", shard.path
            )
        usual = _USUAL_TYPES.get(name, (form.dtype.name,))
        if form.dtype.name not in usual:
            report.note(
                f"{name} has the unusual type {form.dtype.name}, not {usual[0]}", shard.path
            )


def _check_labels(report: Report, shard: Shard, classes: list[str] | None) -> None:
    labels = shard.rows.get("label", np.empty(0))
    bad = (
        (labels < 0)
        | (labels >= (len(classes) if classes else np.inf))
        | (np.floor(labels) < labels)
    )
    if bad.any():
        known = f"the list of classes (shape_names.txt) has {len(classes)}" if classes else ""
        text = f"row {bad.argmax()} has the label {labels[bad.argmax()]:g}"
        report.problem(f"{text}, but {known or 'labels count'} from 0", shard.path)

    try:
        names = shard.names = row_names(shard.path, len(shard)) or []
    except DataError as error:
        report.problems.append(error)
        return
    # With no list of classes, a class must still keep to the label that it first had.
    expected = {name: float(label) for label, name in enumerate(classes or ())}
    for row, (name, label) in enumerate(zip(names, labels.tolist(), strict=False)):
        class_name = name.rpartition("/")[0].rpartition("/")[2]
        if (
            class_name
            and (expected.get(class_name) if classes else expected.setdefault(class_name, label))
            != label
        ):
            text = f"row {row} has the label {label:g}"
            report.problem(f"{text}, but id2file says that it is {name}", shard.path)
            return
