"""Measure the numbers in shards, a batch of rows at a time."""

import hashlib
import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps_order import is_in_fps_order
from modelnet_tool.model.arrays import Array
from modelnet_tool.shards.contents import Contents
from modelnet_tool.shards.opening import open_shard
from modelnet_tool.sources.packs.shard import Shard

_BATCH_BYTES = 4 << 20


class Batch(NamedTuple):
    """The rows of a shard from `start` up to `stop`."""

    path: Path
    contents: Contents
    start: int
    stop: int


@dataclass
class Tally:
    """The least, greatest, sum and count of the finite values in one HDF5 dataset.

    bad_row: the first row that has a NaN or an infinity, if any does.
    """

    least: float = math.inf
    most: float = -math.inf
    total: float = 0.0
    count: int = 0
    bad_row: int | None = None

    def add(self, later: Tally) -> None:
        """Take in the tally of later rows."""
        self.least = min(self.least, later.least)
        self.most = max(self.most, later.most)
        self.total += later.total
        self.count += later.count
        if self.bad_row is None:
            self.bad_row = later.bad_row


class CloudMeasures(NamedTuple):
    """What is measured of one row.

    radius: its greatest distance from the origin. extent: its size along x, y and z.
    digest: a hash of its points.
    zero_padded: whether several points lie at the origin. repeats: whether any point comes twice.
    unordered: whether the points are out of farthest-point order.
    bad_normals: whether any normal has a length other than 1 or 0.
    """

    radius: float
    extent: list[float]
    digest: bytes
    zero_padded: bool
    repeats: bool
    unordered: bool
    bad_normals: bool


@dataclass
class Measures:
    """A tally for each dataset of numbers, and the measures of each row."""

    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    rows: list[CloudMeasures] = field(default_factory=list)


def measure_shards(
    shards: list[Shard], workers: Workers, progress: Progress | None
) -> list[Measures | DataError]:
    """For each shard its measures, or the error that was met in reading it."""
    batches = [batch for shard in shards for batch in batches_of(shard.path, shard.contents)]
    measures = {shard.path: Measures() for shard in shards}
    errors: dict[Path, DataError] = {}
    total = sum(shard.contents.rows for shard in shards)
    done = 0
    results = workers.map(_measure_batch, batches, [_BATCH_BYTES] * len(batches))
    for batch, found in zip(batches, results, strict=True):
        done += batch.stop - batch.start
        if progress:
            progress(done, total)
        if isinstance(found, DataError):
            errors.setdefault(batch.path, found)
            continue
        measures[batch.path].rows += found.rows
        for name, tally in found.tallies.items():
            measures[batch.path].tallies[name].add(tally)
    return [errors.get(shard.path) or measures[shard.path] for shard in shards]


def batches_of(path: Path, contents: Contents) -> list[Batch]:
    """A shard's rows in batches of a few megabytes, rounded up to whole HDF5 chunks."""
    forms = [form for form in contents.forms.values() if form.shape]
    row_bytes = sum(form.row_bytes for form in forms)
    step = max(_BATCH_BYTES // row_bytes, 1)
    # A chunk is inflated whole, so one that spans many rows must not be cut into many batches.
    per_point = [form for form in forms if contents.point_count in form.shape[1:]]
    chunk_rows = max(form.chunk_rows for form in per_point)
    step = math.ceil(step / chunk_rows) * chunk_rows
    starts = range(0, contents.rows, step)
    return [Batch(path, contents, start, min(start + step, contents.rows)) for start in starts]


def _measure_batch(batch: Batch) -> Measures | DataError:
    contents = batch.contents
    numeric = [name for name, form in contents.forms.items() if form.shape and form.is_numeric]
    is_last = batch.stop == contents.rows
    # Another dataset may have more rows than the points have. The last batch takes all the rest.
    rows = slice(batch.start, None if is_last else batch.stop)
    try:
        with open_shard(batch.path) as datasets:
            arrays = {name: datasets[name][rows] for name in numeric}
    except DataError as error:
        return error

    tallies = {name: _tally(values, batch.start) for name, values in arrays.items()}
    tables = contents.point_rows(arrays[contents.points])
    normals: Array | list[None] = [None] * len(tables)
    if name := contents.attributes().get("normals"):
        normals = contents.attribute_rows(arrays[name], "normals")
    with np.errstate(all="ignore"):
        measured = [_measure_cloud(*row) for row in zip(tables, normals, strict=True)]
    return Measures(tallies, measured)


def _tally(values: Array, start: int) -> Tally:
    """The tally of some rows, the first of which has the number `start`."""
    bad_row = None
    is_finite = np.isfinite(values)
    if not is_finite.all():
        row_is_finite = is_finite.reshape(len(values), -1).all(axis=1)
        bad_row = start + int(row_is_finite.argmin())
        values = values[is_finite]
    if not values.size:
        return Tally(bad_row=bad_row)
    total = float(values.sum(dtype=np.float64))
    return Tally(values.min().item(), values.max().item(), total, values.size, bad_row)


def _measure_cloud(table: Array, normals: Array | None) -> CloudMeasures:
    """Measure one row. table: (n, 3 or more), with x, y, z first. normals: (n, 3), if any."""
    points = np.array(table[:, :3], np.float64, order="C")
    squares = _squared_lengths(points)
    if not np.isfinite(squares).all():
        points = np.nan_to_num(points, nan=0, posinf=0, neginf=0)
        squares = _squared_lengths(points)
    columns = np.ascontiguousarray(points.T)
    return CloudMeasures(
        radius=math.sqrt(squares.max()),
        extent=(columns.max(axis=1) - columns.min(axis=1)).tolist(),
        digest=hashlib.sha256(points.data).digest()[:16],
        zero_padded=bool(np.count_nonzero(squares == 0) > 1),
        repeats=not is_first(points).all(),
        unordered=not is_in_fps_order(points),
        bad_normals=normals is not None and _has_bad_normals(normals),
    )


def _has_bad_normals(normals: Array) -> bool:
    """Whether any normal is not of length 1. A point with no normal has 0, 0, 0, which passes."""
    lengths = np.sqrt(_squared_lengths(normals.astype(np.float32, copy=False)))
    return bool(((np.abs(lengths - 1) > 0.01) & (lengths != 0)).any())


def _squared_lengths(vectors: Array) -> Array:
    return np.einsum("nk,nk->n", vectors, vectors)
