"""A pack as a source: each row of a shard, ours or anyone's, is an entry."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.axes import UNTURNED
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.point_data import ATTRIBUTES
from modelnet_tool.settings import SAMPLING_OPTIONS
from modelnet_tool.shards.reading import open_shard, read_row, unpack_shard
from modelnet_tool.sources import shard_files
from modelnet_tool.sources.entry import (
    PART_NAMES,
    UNLABELED,
    Companions,
    Entry,
    Known,
    Reader,
    Source,
)
from modelnet_tool.sources.patterns import SPLIT_WORDS, matcher
from modelnet_tool.sources.store import File, Store
from modelnet_tool.storage.manifest import Manifest, read_manifest

_FILE_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,4}$")


@dataclass(frozen=True)
class RowReader(Reader):
    """copies: where a shard has been unpacked, whose own chunks span many rows."""

    copies: dict[str, str] = field(default_factory=dict)

    def prepared(self, entries: list[Entry], folder: Path, map_: Any) -> RowReader:
        files = list({entry.file: None for entry in entries})
        pairs = [(f"{self.store.root}/{f.path}", f"{folder}/{n}.h5") for n, f in enumerate(files)]
        unpacked = map_(unpack_shard, pairs, [file.size for file in files])
        return replace(self, copies={f.path: c for f, c in zip(files, unpacked, strict=True) if c})

    def read(self, entry: Entry, companions: Companions | None = None) -> Cloud:
        assert entry.known and entry.known.row is not None
        self.store.require_unchanged(entry.file)
        path = self.copies.get(entry.file.path) or f"{self.store.root}/{entry.file.path}"
        try:
            cloud = cloud_of_row(read_row(path, entry.known.row), self.columns)
        except DataError as error:
            raise DataError(error.message, path=self.store.show(entry.id)) from None
        return cloud.updated(name=entry.name, history=entry.known.history)


def stem_of(row_name: str) -> str:
    return _FILE_SUFFIX.sub("", row_name)


def cloud_of_row(row: dict[str, Array], columns: tuple[str, ...] | None = None) -> Cloud:
    """`row` has one row of each dataset of a shard, by name."""
    data, label = row.pop("data"), row.pop("label", np.zeros(1))
    if label.size == len(data) > 1:
        row.setdefault("pid", label)
    found: dict[str, Any] = {}
    for a in ATTRIBUTES[:4]:
        if a.dataset in row and row[a.dataset].size == len(data) * len(a.columns):
            values = row.pop(a.dataset).reshape(len(data), *a.shape)
            if values.dtype.kind == "f" and not a.is_direction:
                values = np.rint(values * (255 if a.dtype is np.uint8 and values.max() <= 1 else 1))
            found[a.name] = (
                values if a.is_direction or values.dtype.kind in "iu" else values.astype(int)
            )
    if "center" in row and "scale" in row:
        found |= {"center": row.pop("center"), "scale": row.pop("scale").reshape(())}
    if columns:
        return (
            cloud_from_columns(list(data.T), None, Reading(str.encode, columns), keep_rows=True)
            .updated(center=found.pop("center", None), scale=found.pop("scale", None))
            .with_data(found)
            .checked()
        )
    unused = (*row, *(f"column {k + 1} of data" for k in range(3, data.shape[1])))
    return Cloud(data[:, :3], **found).noting({"unused": unused})


def list_rows(store: Store, pattern: str | None, columns: tuple[str, ...] | None) -> Source | None:
    """The source, if it is a shard or a folder of them."""
    if shard_files.is_shard(store.shown) and os.path.isfile(store.root):
        parent, name = os.path.split(store.shown)
        store, shards = Store(os.path.realpath(parent), parent), {name: shard_files.split_of(name)}
    elif not (shards := _shards_in(store, pattern)):
        return None

    folder = Path(store.shown)
    manifest = read_manifest(folder)
    synsets = shard_files.classes_and_synsets(folder)
    source = Source(
        RowReader(store, columns),
        pattern or "the rows of a pack",
        [],
        list(synsets),
        any(shards.values()),
    )
    source.synsets = {name: synset for name, synset in synsets.items() if synset != name}
    for name, split in shards.items():
        _add_rows(source, name, split or "train", manifest, bool(synsets))
    if not source.entries:
        raise DataError("its shards have no rows", path=store.shown)
    # Copies of a shape share their name in id2file, but each needs one of its own.
    seen: Counter[tuple[str, ...]] = Counter()
    for index, entry in enumerate(source.entries):
        seen[entry[:3]] += 1
        if seen[entry[:3]] > 1:
            source.entries[index] = entry._replace(name=f"{entry.name} ({seen[entry[:3]]})")
    source.lists = [*shards, *(n for n in os.listdir(store.root) if n.endswith((".txt", ".json")))]
    source.read_part_names(store.find("", PART_NAMES) if manifest else None)
    source.check_names()
    return source


def _shards_in(store: Store, pattern: str | None) -> dict[str, str | None]:
    """Each shard that a folder offers, and its split."""
    if not os.path.isdir(store.root) or (pattern and not shard_files.is_shard(pattern)):
        return {}
    if not pattern:
        has_any = any(map(shard_files.is_shard, os.listdir(store.root)))
        return shard_files.find_shards(Path(store.shown)) if has_any else {}
    matches = [m for file in store.files() if (m := matcher(pattern).fullmatch(file.path))]
    if not matches:
        raise UsageError(f"--pattern {pattern!r} takes none of the files in {store.shown}")
    return {m[0]: SPLIT_WORDS.get(m.groupdict().get("split", "").lower()) for m in matches}


def _add_rows(
    source: Source, shard: str, split: str, manifest: Manifest | None, listed: bool
) -> None:
    path = Path(source.store.show(shard))
    with open_shard(path) as datasets:
        shape: Any = datasets["data"].shape if "data" in datasets else ()
        if len(shape or ()) != 3 or shape[2] < 3:
            raise DataError("a shard needs `data` of the shape (n, points, 3)", path=path)
        if "label" in datasets and (datasets["label"].shape or ())[:1] != shape[:1]:
            raise DataError(f"`label` doesn't have the {shape[0]:,} rows of `data`", path=path)
        one_each = "label" in datasets and datasets["label"].size == shape[0]
        labels = datasets["label"][:].ravel() if one_each else None
        source.has_part_ids |= "pid" in datasets or ("label" in datasets and not one_each)
        steps = _steps(manifest, shard, shape[1], "color" in datasets)
    names = shard_files.row_names(path, shape[0]) or [
        f"{path.stem}_{n:04d}" for n in range(shape[0])
    ]
    file = File.of(shard, os.stat(path))
    classes = (
        _classes(source, labels, listed, path) if labels is not None else [UNLABELED] * len(names)
    )
    source.classes += [UNLABELED] * (UNLABELED in classes and UNLABELED not in source.classes)
    for row, (class_name, name) in enumerate(zip(classes, names, strict=True)):
        name = name.rpartition("/")[2]
        known = Known(steps, row=row, row_name=name, row_size=file.size // len(names))
        source.entries.append(Entry(class_name, split, stem_of(name), file, known))


def _classes(source: Source, labels: Array, listed: bool, path: Path) -> list[str]:
    """With no list of classes, each is called by its label, and so keeps it."""
    most = len(source.classes) if listed else 1 << 16
    if (bad := ~((labels >= 0) & (labels < most) & (labels % 1 == 0))).any():
        message = (
            f"row {bad.argmax()} has the label {labels[bad.argmax()]}, not one of 0 to {most - 1}"
        )
        raise DataError(f"{message}; check the list of classes", path=path)
    source.classes += map(str, range(len(source.classes), int(labels.max(initial=0)) + 1))
    return [source.classes[label] for label in labels.astype(int).tolist()]


def _steps(manifest: Manifest | None, shard: str, points: int, colors: bool) -> History:
    """A pack is sampled, normalised and upright already."""
    ours = manifest and any(record.file == shard for record in manifest.files)
    made = manifest.settings if manifest and ours else {}
    sample = {name: made.get(name) for name in SAMPLING_OPTIONS} | {
        "points": points,
        "colors": colors,
    }
    center = None if made.get("no_normalize") else made.get("center", "centroid")
    return History(None, UNTURNED, sample, center)
