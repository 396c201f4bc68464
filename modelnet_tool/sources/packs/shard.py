"""What a shard, and the files beside it, say of each of its rows. No points are read."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.model.arrays import Array
from modelnet_tool.shards.contents import Contents, as_text, contents_of, one_hot_labels
from modelnet_tool.shards.lists import CLASS_LIST, read_id2file
from modelnet_tool.shards.opening import Datasets, flush_if_open, open_shard
from modelnet_tool.sources.entry import UNLABELED
from modelnet_tool.sources.packs.folder import Pack
from modelnet_tool.sources.store import File
from modelnet_tool.storage.table import TableRow

# With no list of classes, each number up to the greatest label becomes a class.
_MOST_UNLISTED_CLASSES = 1 << 16
_FILE_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,4}$")


@dataclass
class Shard:
    """One shard. Each list and array has an item for each row.

    classes: the name of each row's class.
    labels: (n,) numbers or text, as they are stored, if it has a label for each shape.
    centers, scales: (n, 3) and (n,) float64, if they are known.
    id2file: the names in its id2file, which lists the file that each row came from, if it has one.
    table: its rows in the table of shapes, if we wrote it and they still describe it.
    faults: what is wrong with its labels or names. Such a shard can be inspected, but not packed.
    """

    file: File
    path: Path
    contents: Contents
    classes: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    labels: Array | None = None
    centers: Array | None = None
    scales: Array | None = None
    id2file: list[str] | None = None
    table: list[TableRow] | None = None
    faults: list[DataError] = field(default_factory=list)

    @property
    def has_text_labels(self) -> bool:
        """Whether its labels are the names of classes."""
        return self.labels is not None and self.labels.dtype.kind == "U"

    def file_name(self, row: int) -> str:
        """A row's name, with the suffix that id2file gives it."""
        name = self.names[row]
        if self.id2file is None or self.id2file[row].endswith(f"/{name}"):
            return name
        suffix = _FILE_SUFFIX.search(self.id2file[row])
        return name + suffix[0] if suffix else name


def read_shard(pack: Pack, name: str) -> Shard:
    """One of a pack's shards. Raises DataError if it can't be opened, or has no points."""
    shard = read_own_datasets(pack, name)
    add_names(pack, shard)
    return shard


def read_own_datasets(pack: Pack, name: str) -> Shard:
    """The first half of `read_shard`: all that the shard says itself. Its rows have no names."""
    path = Path(pack.store.show(name))
    flush_if_open(path)
    with open_shard(path) as datasets:
        contents = contents_of(datasets, path)
        shard = Shard(File.of(name, os.stat(path)), path, contents)
        if contents.has_placement():
            shard.centers = datasets["center"][:].astype(np.float64)
            shard.scales = datasets["scale"][:].astype(np.float64).ravel()
        try:
            shard.labels = _read_labels(datasets, contents)
        except DataError as error:
            shard.faults.append(error.at(path))
    shard.classes = _classes_of_labels(shard, pack.classes)
    shard.splits = [pack.shards[name] or "train"] * contents.rows
    return shard


def add_names(pack: Pack, shard: Shard) -> None:
    """The second half of `read_shard`: what its id2file and the table of shapes say."""
    try:
        shard.id2file = read_id2file(shard.path, shard.contents.rows)
    except DataError as error:
        shard.faults.append(error)
    shard.table = _table_rows(pack, shard)
    if shard.table is None:
        shard.names = _names_without_table(pack, shard)
    else:
        _describe_by_table(shard, shard.table)


def class_order(pack: Pack, shards: Iterable[Shard]) -> list[str]:
    """Every class, in label order. With no list, label 3 is the class "3", and stays label 3."""
    greatest_label = -1
    others: set[str] = set()
    for shard in shards:
        is_numbered = shard.labels is not None and not shard.has_text_labels
        if is_numbered and not pack.classes and not shard.faults:
            greatest_label = max([greatest_label, *map(int, set(shard.classes))])
        others.update(shard.classes)
    classes = pack.classes or [str(label) for label in range(greatest_label + 1)]
    others.difference_update(classes)
    if all(name.isdecimal() for name in others):
        return classes + sorted(others, key=lambda name: (int(name), name))
    return classes + sorted(others)


def _read_labels(datasets: Datasets, contents: Contents) -> Array | None:
    """(n,) numbers or text: the label of each shape, which may be stored one-hot."""
    name = contents.labels()
    if name is None:
        return None
    form = contents.forms[name]
    points = contents.forms[contents.points]
    if form.shape[:1] != (contents.rows,):
        problem = (
            f"shapes disagree: {name} is {form.shape}, but {contents.points} is {points.shape}"
        )
        raise DataError(f"{problem}; write the shard again")
    is_one_each = all(length == 1 for length in form.shape[1:])
    if is_one_each and form.is_text:
        return np.char.strip(as_text(datasets[name][:].ravel()))
    if is_one_each and form.is_numeric:
        return datasets[name][:].ravel()
    if len(form.shape) == 2 and form.is_numeric:
        return one_hot_labels(datasets[name][:])
    raise DataError(
        f"shapes disagree: {name} is {form.shape} {form.dtype.name}, but must have a label for "
        f"each shape or point of {contents.points} {points.shape}; write the shard again"
    )


def _classes_of_labels(shard: Shard, listed: list[str]) -> list[str]:
    """The class of each row. A label with no class adds a fault, and is used as the name."""
    if shard.labels is None:
        return [UNLABELED] * shard.contents.rows
    if shard.has_text_labels:
        classes = [label or UNLABELED for label in shard.labels.tolist()]
        unlisted = set(classes).difference(listed)
        if listed and unlisted:
            problem = f"the label {min(unlisted)!r} is not in the list of classes ({CLASS_LIST})"
            shard.faults.append(DataError(f"{problem}; add it there", path=shard.path))
        return classes

    labels = shard.labels.astype(np.float64)
    count = len(listed) or _MOST_UNLISTED_CLASSES
    is_class = (labels >= 0) & (labels < count) & (labels == np.floor(labels))
    if not is_class.all():
        row = is_class.argmin()
        rule = f"labels are whole numbers from 0 to {count - 1:,}; mend it"
        if listed:
            rule = f"the list of classes ({CLASS_LIST}) has {count}, counted from 0; mend either"
        problem = f"row {row} has the label {labels[row]:g}, but {rule}"
        shard.faults.append(DataError(problem, path=shard.path))
    name_of = dict(enumerate(listed))
    return [name_of.get(label) or f"{label:g}" for label in labels.tolist()]


def _table_rows(pack: Pack, shard: Shard) -> list[TableRow] | None:
    """The shard's rows in the table of shapes.

    None if it has none there, or was edited so that its row count or labels differ from the table.
    """
    if pack.table is None or shard.file.path not in pack.records:
        return None
    rows = pack.table.rows_of(shard.file.path)
    if len(rows) != shard.contents.rows:
        return None
    if shard.labels is not None and shard.classes != [row.class_name for row in rows]:
        return None
    return rows


def _describe_by_table(shard: Shard, rows: list[TableRow]) -> None:
    shard.classes = [row.class_name for row in rows]
    shard.splits = [row.split for row in rows]
    shard.names = [row.name for row in rows]
    if shard.centers is None:
        shard.centers = np.array([row.placement.center for row in rows], np.float64)
        shard.scales = np.array([row.placement.scale for row in rows], np.float64)


def _names_without_table(pack: Pack, shard: Shard) -> list[str]:
    """The names in id2file, or else the shard's own name and each row's number."""
    if shard.id2file is not None:
        return [_FILE_SUFFIX.sub("", name.rpartition("/")[2]) for name in shard.id2file]
    stem = shard.path.stem
    # Shards in different folders may share a name, but their rows are different shapes.
    if pack.name_counts[shard.path.name] > 1:
        stem = os.path.splitext(shard.file.path)[0].replace("/", "_")
    return [f"{stem}_{row:04d}" for row in range(shard.contents.rows)]
