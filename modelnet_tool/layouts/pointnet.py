"""PointNet's classification set: `ply_data_<split>N.h5` and the lists beside them."""

import json
import os
import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.errors import UsageError
from modelnet_tool.formats.clouds.arrays import require_float32
from modelnet_tool.geometry.random import key_of
from modelnet_tool.layouts.layout import Layout, Unit, Written, lines
from modelnet_tool.layouts.part_ids import PartIds
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.point_data import attribute_of
from modelnet_tool.settings import BATCH, SPLITS, Settings
from modelnet_tool.shards.writing import ShardRow, encode_row, write_shard
from modelnet_tool.sources.entry import Entry, Source
from modelnet_tool.sources.shard_files import id2file_name, list_names
from modelnet_tool.storage.output import Namesakes


class PointNetLayout(Layout):
    name = "pointnet"
    stores = must_agree = tuple(name for name in Layout.stores if name != "parts")
    suffix = ".h5"
    namesakes = Namesakes(
        rivals=r"ply_data_(train|test|val)([0-9]+\.h5|_[0-9]+_id2file\.json)",
        globbed=r"ply_data_(train|test|val).*\.h5",
    )

    def __init__(self, settings: Settings, source: Source, out: Path, parts: PartIds) -> None:
        super().__init__(settings, source, out, parts)
        self._prefix = Path(
            out if settings.list_prefix is None else settings.list_prefix
        ).as_posix()
        self._labels = {name: label for label, name in enumerate(self.classes)}
        # h5py would clamp a label that its type can't hold.
        self._label_type = np.min_scalar_type(len(self.classes) - 1)
        self._compress = settings.compression == "gzip"

    def plan(self, entries: list[Entry], bad: Container[str]) -> list[Unit]:
        size, seed = self.settings.shard_size, self.settings.seed
        least = BATCH if size >= 2 * BATCH else 1
        units = []
        for split in SPLITS:
            own = [entry for entry in entries if entry.split == split]
            if not self.settings.no_shuffle:
                own.sort(key=lambda e: key_of("order", seed, e.class_name, e.name, e.copy))
            # Bad rows go after the cut, so that the other shards are those of a mended source.
            shards = _even_out(
                [own[at : at + size] for at in range(0, len(own), size)], least, size
            )
            shards = [[entry for entry in shard if entry.id not in bad] for shard in shards]
            for index, shard in enumerate(_even_out(shards, least, size)):
                units.append(Unit(f"ply_data_{split}{index}", shard))
        return units

    def encode(self, shape: Cloud, entry: Entry) -> ShardRow:
        small = {
            "label": np.array([self.label(entry)], self._label_type),
            "center": np.zeros(3) if shape.center is None else shape.center,
            "scale": np.array(shape.scale or 1.0),
        }
        return encode_row(self.per_point(shape, entry), small, self._compress)

    def per_point(self, cloud: Cloud, entry: Entry) -> dict[str, Array]:
        if self.settings.no_normalize:
            require_float32(cloud.points, "leave out --no-normalize")
        stored = {
            attribute_of(n).dataset: v for n, v in cloud.point_data.items() if n in self.stores
        }
        return {"data": cloud.points.astype(np.float32), **stored}

    def write(self, stem: str, encoded: Iterable[Any], most: int) -> Written | None:
        rows = write_shard(stem + self.suffix, encoded, most, self._compress)
        return Written(self.suffix, os.path.getsize(stem + self.suffix)) if rows else None

    def sidecars(self, units: Iterable[Unit]) -> Iterator[tuple[str, bytes]]:
        shards = defaultdict(list)
        for unit in units:
            shards[unit.entries[0].split].append(f"{unit.name}.h5")
            names = [f"{entry.class_name}/{entry.file_name}" for entry in unit.entries]
            yield id2file_name(f"{unit.name}.h5"), json.dumps(names).encode()
        yield from self.lists(shards)

    def lists(self, shards: dict[str, list[str]]) -> Iterator[tuple[str, bytes]]:
        yield "shape_names.txt", lines(self.classes)
        if self._prefix.splitlines() != [self._prefix]:
            raise UsageError(f"{self._prefix!r} can't be in a line of a list; give --list-prefix")
        prefix = "" if self._prefix == "." else self._prefix
        for split, names in shards.items():
            yield list_names(split)[0], lines(posixpath.join(prefix, name) for name in names)

    def notes(self, units: Iterable[Unit]) -> Iterator[str]:
        for unit in units:
            if unit.entries[0].split == "train" and len(unit.entries) < BATCH:
                yield (
                    f"{unit.name}{self.suffix} has {len(unit.entries)} shapes, under one batch of "
                    f"{BATCH}: PointNet's own training loop needs a smaller batch for it."
                )
                return

    def describe(self) -> dict[str, Any]:
        return {"label_type": self._label_type.name}

    def label(self, entry: Entry) -> int:
        return self._labels[entry.class_name]


def _even_out(shards: list[list[Entry]], least: int, size: int) -> list[list[Entry]]:
    """Drop empty shards, and make each of under `least` rows join or borrow from its neighbour."""
    result: list[list[Entry]] = []
    for shard in filter(None, shards):
        if result and min(len(result[-1]), len(shard)) < least:
            rows = result.pop() + shard
            cut = len(rows) - least if len(shard) < least else least
            result += [rows] if len(rows) <= size else [rows[:cut], rows[cut:]]
        else:
            result.append(shard)
    return result
