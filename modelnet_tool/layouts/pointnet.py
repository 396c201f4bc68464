"""PointNet's classification set: `ply_data_<split>N.h5` and the lists beside them."""

from __future__ import annotations

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.random import key_of
from modelnet_tool.layouts.hdf5 import ShardRow, encode_row, write_shard
from modelnet_tool.layouts.layout import Layout, Row, Unit, lines
from modelnet_tool.layouts.reading import id2file_name, list_names
from modelnet_tool.settings import BATCH, SPLITS, Settings
from modelnet_tool.shapes import Array, Cloud, Mesh
from modelnet_tool.storage.output import Namesakes


class PointNetLayout(Layout):
    name = "pointnet"
    joins_rows = True
    suffix = ".h5"
    namesakes = Namesakes(
        rivals=r"ply_data_(train|test|val)([0-9]+\.h5|_[0-9]+_id2file\.json)",
        globbed=r"ply_data_(train|test|val).*\.h5",
    )

    def __init__(self, settings: Settings, classes: list[str]) -> None:
        super().__init__(settings, classes)
        self._labels = {name: label for label, name in enumerate(classes)}
        # h5py would clamp a label that its type can't hold.
        self._label_type = np.min_scalar_type(len(classes) - 1)
        self._compress = settings.compression == "gzip"

    def plan(self, rows: list[Row], bad: set[str]) -> list[Unit]:
        size, seed = self.settings.shard_size, self.settings.seed
        least = BATCH if size >= 2 * BATCH else 1
        units = []
        for split in SPLITS:
            own = [row for row in rows if row.entry.split == split]
            if not self.settings.no_shuffle:
                own.sort(key=lambda r: key_of("order", seed, r.entry.group, r.entry.name, r.copy))
            # Bad rows go after the cut, so that the other shards are those of a mended source.
            shards = _even_out(
                [own[at : at + size] for at in range(0, len(own), size)], least, size
            )
            shards = [[row for row in shard if row.entry.file.path not in bad] for shard in shards]
            for index, shard in enumerate(_even_out(shards, least, size)):
                units.append(Unit(f"ply_data_{split}{index}", shard))
        return units

    def encode(self, shape: Mesh | Cloud, row: Row) -> ShardRow:
        assert isinstance(shape, Cloud)
        small = {
            "label": np.array([self.label(row)], self._label_type),
            "center": np.zeros(3) if shape.center is None else shape.center,
            "scale": np.array(shape.scale or 1.0),
        }
        return encode_row(self.per_point(shape, row), small, self._compress)

    def per_point(self, cloud: Cloud, row: Row) -> dict[str, Array]:
        if self.settings.no_normalize:
            _require_float32(cloud.points)
        data = cloud.points.astype(np.float32)
        columns = {"data": data, "normal": cloud.normals, "faceId": cloud.face_ids}
        return {name: values for name, values in columns.items() if values is not None}

    def write(self, path: Path, encoded: Iterable[Any], most: int) -> str:
        write_shard(path, encoded, most, self._compress)
        return ".h5"

    def sidecars(self, units: list[Unit]) -> Iterator[tuple[str, bytes]]:
        shards = defaultdict(list)
        for unit in units:
            shards[unit.rows[0].entry.split].append(f"{unit.name}.h5")
            entries = (row.entry for row in unit.rows)
            names = [f"{e.group}/{e.name}{e.file.path[-len(e.suffix) :]}" for e in entries]
            yield id2file_name(f"{unit.name}.h5"), json.dumps(names).encode()
        yield from self.lists(shards)

    def lists(self, shards: dict[str, list[str]]) -> Iterator[tuple[str, bytes]]:
        yield "shape_names.txt", lines(self.classes)
        prefix = self.settings.list_prefix or ""
        for split, names in shards.items():
            yield list_names(split)[0], lines(posixpath.join(prefix, name) for name in names)

    def describe(self) -> dict[str, Any]:
        return {"compression": self.settings.compression, "label_type": self._label_type.name}

    def label(self, row: Row) -> int:
        return self._labels[row.entry.group]


def _require_float32(points: Array) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        moved = np.hypot.reduce(points.astype(np.float32) - points, axis=1).max()
        radius = np.hypot.reduce(points - points.mean(axis=0), axis=1).max()
    if not np.isfinite(moved) or 0 < radius < 1000 * moved:
        raise DataError(
            f"it doesn't fit float32, which would move points by {moved:.3g} in a shape of radius "
            f"{radius:.3g}; leave out --no-normalize"
        )


def _even_out(shards: list[list[Row]], least: int, size: int) -> list[list[Row]]:
    """Drop empty shards, and make each of under `least` rows join or borrow from its neighbour."""
    result: list[list[Row]] = []
    for shard in filter(None, shards):
        if result and min(len(result[-1]), len(shard)) < least:
            rows = result.pop() + shard
            cut = len(rows) - least if len(shard) < least else least
            result += [rows] if len(rows) <= size else [rows[:cut], rows[cut:]]
        else:
            result.append(shard)
    return result
