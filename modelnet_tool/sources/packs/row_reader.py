"""Read one row of a shard as a cloud."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Workers
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.model.arrays import Array, labels_and_names
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import Note
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES, attribute_of
from modelnet_tool.shards.contents import Contents, as_text
from modelnet_tool.shards.reading import ShardIndex, Unpacked, index_of
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.reader import Opened, Reader, as_stored, label_field
from modelnet_tool.sources.store import File


class Wanted(NamedTuple):
    """The options that say what to read of a row.

    columns: the names in --columns.
    label: the dataset or column that --parts names.
    keep: the fields of --keep, and any further fields that our manifest lists for the shard.
    """

    columns: tuple[str, ...] | None
    label: str | None
    keep: tuple[str, ...]


class RowPlan(NamedTuple):
    """How the rows of one shard become clouds.

    attributes: the dataset of each standard attribute, such as "normals" or "parts".
    fields: the dataset of each further field to keep, such as "intensity".
    unused: the datasets that nothing reads.
    columns: how to read the columns of the points' dataset, if the user named them.
    """

    attributes: dict[str, str]
    fields: dict[str, str]
    unused: tuple[str, ...]
    columns: Reading | None

    def datasets(self, contents: Contents) -> list[str]:
        """The names of all the datasets to read."""
        names = [contents.points, *self.attributes.values(), *self.fields.values()]
        return list(dict.fromkeys(names))


@dataclass(frozen=True)
class RowReader(Reader):
    """Reads entries that are rows of shards.

    unpacked: by path, an uncompressed scratch copy of each shard that is slow to read by the row.
    """

    unpacked: Mapping[str, Unpacked] = field(default_factory=dict, repr=False)

    def read(self, entry: Entry, opened: Opened | None = None) -> Cloud:
        assert entry.stored and entry.row is not None
        file = entry.files[0]
        self.store.require_unchanged(file)
        try:
            index, plan, names = self._planned(file, entry.stored.attributes)
            row = index.read_row(entry.row, names, self.unpacked.get(file.path))
            cloud = _cloud_of_row(row, index.contents, plan)
        except DataError as error:
            raise DataError(error.reason, path=self.store.show(entry.id)) from None
        cloud.name = entry.name
        placed = as_stored(cloud, entry.stored)
        assert isinstance(placed, Cloud)
        return placed

    def prepared(self, entries: list[Entry], folder: Path, workers: Workers) -> RowReader:
        row_of_shard = {row.files[0].path: row for entry in entries for row in entry.members()}
        tasks = [(row, str(folder / f"{n}.rows")) for n, row in enumerate(row_of_shard.values())]
        weights = [row.files[0].size for row in row_of_shard.values()]
        copies = zip(row_of_shard, workers.map(self._unpack, tasks, weights), strict=True)
        return replace(self, unpacked={path: copy for path, copy in copies if copy})

    def wanted(self, attributes: tuple[str, ...]) -> Wanted:
        """What to read of a shard for which our manifest lists these attributes."""
        recorded_fields = [name for name in attributes if name not in ATTRIBUTE_NAMES]
        return Wanted(self.columns, label_field(self.parts), (*self.keep, *recorded_fields))

    def _planned(
        self, file: File, attributes: tuple[str, ...]
    ) -> tuple[ShardIndex, RowPlan, list[str]]:
        return _planned(f"{self.store.root}/{file.path}", file.stamp, self.wanted(attributes))

    def _unpack(self, task: tuple[Entry, str]) -> Unpacked | None:
        entry, scratch = task
        assert entry.stored
        file = entry.files[0]
        try:
            index, _, names = self._planned(file, entry.stored.attributes)
            unpacked = index.unpack(names, scratch)
        except DataError as error:
            raise DataError(error.reason, path=self.store.show(file.path)) from None
        self.store.require_unchanged(file)
        return unpacked


def plan_rows(contents: Contents, wanted: Wanted) -> RowPlan:
    """Choose the datasets to read. Refuses a name that the user gave and the shard lacks."""
    columns = wanted.columns or ()
    attributes = contents.attributes()
    label_column = wanted.label if wanted.label in columns else None
    if label_column:
        attributes.pop("parts", None)
    elif wanted.label:
        attributes["parts"] = _dataset_called(wanted.label, "parts", contents)
    in_datasets = [name for name in wanted.keep if name not in columns]
    fields = {name: _dataset_called(name, "keep", contents) for name in in_datasets}

    used = {contents.points, contents.labels(), *attributes.values(), *fields.values()}
    if contents.has_placement():
        used |= {"center", "scale"}
    with_rows = [
        name for name, form in contents.forms.items() if form.shape[:1] == (contents.rows,)
    ]
    unused = tuple(name for name in with_rows if name not in used)

    reading = None
    if columns:
        in_columns = tuple(name for name in wanted.keep if name in columns)
        reading = Reading(columns=columns, label=label_column, keep=in_columns)
    return RowPlan(attributes, fields, unused, reading)


@lru_cache(maxsize=4096)
def _planned(path: str, stamp: str, wanted: Wanted) -> tuple[ShardIndex, RowPlan, list[str]]:
    """A shard's index, its plan and the datasets to read, worked out once for all its rows."""
    index = index_of(path, stamp)
    plan = plan_rows(index.contents, wanted)
    return index, plan, plan.datasets(index.contents)


def _dataset_called(name: str, option: str, contents: Contents) -> str:
    """The dataset that the option `parts` or `keep` names."""
    attribute = "parts" if option == "parts" else "a further field"
    usable = [each for each in contents.forms if contents.fits(each, attribute)]
    usable = [each for each in usable if each not in (contents.points, "center")]
    if option == "keep":
        # These are read anyway, and a further field can't have their names.
        taken = {*contents.attributes().values(), *ATTRIBUTE_NAMES}
        usable = [each for each in usable if each not in taken]
    for candidate in contents.named([name]):
        if candidate in usable:
            return candidate
    problem: Text = Flag(option, name) + " names no further dataset with one value for each point; "
    if usable:
        raise DataError(problem + f"it has {some(usable, 20)}, so try " + Flag(option, usable[0]))
    advice = f"if it is a column of {contents.points}, name those with " + Flag("columns")
    raise DataError(problem + advice)


def _cloud_of_row(row: dict[str, Array], contents: Contents, plan: RowPlan) -> Cloud:
    """`row` has one row of each dataset of the plan, with a first axis of length 1."""
    table = contents.point_rows(row[contents.points][0])
    point_data = {}
    for name, dataset in (plan.attributes | plan.fields).items():
        if name != "parts":
            values = contents.attribute_rows(row[dataset], name)[0]
            point_data[name] = _as_cloud_values(values, name)
    if plan.columns:
        cloud = cloud_from_columns(list(table.T), None, plan.columns, keep_rows=True)
        cloud = cloud.with_data(point_data).checked()
    else:
        cloud = Cloud.unchecked(table[:, :3], point_data).checked()
        if table.shape[1] > 3:
            cloud = _with_spare_columns(cloud, table.shape[1], contents.points)
    if "parts" in plan.attributes:
        cloud = _with_parts(cloud, row, contents, plan)
    if plan.unused:
        cloud = cloud.updated(spare_fields=plan.unused).noting({Note.COLUMNS_UNUSED: plan.unused})
    return cloud


def _with_spare_columns(cloud: Cloud, width: int, dataset: str) -> Cloud:
    spare = tuple(range(4, width + 1))
    titles = [f"column {number} of {dataset}" for number in spare]
    return cloud.updated(spare_columns=spare).noting({Note.COLUMNS_UNUSED: titles})


def _with_parts(cloud: Cloud, row: dict[str, Array], contents: Contents, plan: RowPlan) -> Cloud:
    """The cloud with its part labels. Bad labels are only noted, since the job may need none."""
    dataset = plan.attributes["parts"]
    try:
        labels = contents.attribute_rows(row[dataset], "parts")[0]
        if contents.forms[dataset].is_text:
            labels = as_text(labels)
        parts, part_names = labels_and_names(dataset, labels)
    except DataError as error:
        cloud = cloud.updated(unusable={**cloud.unusable, "parts": error.reason})
        return cloud.noting({Note.COLUMNS_UNUSED: [dataset]})
    return cloud.with_data({"parts": parts}).updated(part_names=part_names)


def _as_cloud_values(values: Array, name: str) -> Array:
    """An attribute's values as a Cloud takes them. Ids and colours may be stored as floats."""
    if values.dtype.kind in "iu" or attribute_of(name).dtype is np.float32:
        return values
    if name == "colors":
        return _byte_colors(values)
    return labels_and_names(name, values)[0]


def _byte_colors(colors: Array) -> Array:
    """Whole numbers from 0 to 255, from floats up to 1 or up to 255.

    A value that is out of range stays out of range, so that the cloud's check refuses it.
    """
    if not np.isfinite(colors).all():
        raise DataError("its colours are not all finite; mend them")
    factor = 255 if colors.max() <= 1 else 1
    return np.rint(colors * factor).clip(-1, 256).astype(np.int32)
