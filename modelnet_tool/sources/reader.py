"""What reads an entry's shape. It is the part of a source that travels to the workers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from modelnet_tool.execution.workers import Workers
from modelnet_tool.formats.clouds.column_names import parse_columns
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.option_kinds import PART_KINDS
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources.entry import Entry, Stored
from modelnet_tool.sources.store import File, Store

# The files, such as textures, that a shape referred to while it was read. The key is the shape's
# folder and the name as written, and the value is None if there is no such file.
Opened = dict[tuple[str, str], File | None]


@dataclass(frozen=True)
class Reader(ABC):
    """Reads the shapes of one source.

    Its repr is part of the reuse key, the hash that says whether earlier output can be kept. So
    the repr must show every field that can change a shape.

    columns, keep: the values of --columns and --keep.
    parts: the value of --parts, or None if no parts are wanted.
    """

    store: Store = field(repr=False)
    columns: tuple[str, ...] | None = None
    parts: str | None = None
    keep: tuple[str, ...] = ()

    @classmethod
    def of(cls, store: Store, settings: SourceSettings) -> Reader:
        """The reader that these options ask for."""
        return cls(store, columns_of(settings), settings.parts, settings.keep)

    @abstractmethod
    def read(self, entry: Entry, opened: Opened | None = None) -> Mesh | Cloud:
        """The shape of one entry, without `entry.others`. A DataError names the file at fault.

        The shape has the entry's name, and what `entry.stored` says of it. Parts from files of
        labels, or from a file for each part, are a cloud's `parts` or a mesh's "label" parts.
        Textures are read only when they are needed, so `opened` may grow after this returns.
        """

    def prepared(self, entries: list[Entry], folder: Path, workers: Workers) -> Reader:
        """A reader that is quick for these entries in any order. It may put files in `folder`."""
        return self


def is_label_path(parts: str | None) -> bool:
    """Whether --parts names files of labels, as 'labels/{name}.txt' does."""
    return parts is not None and "{name}" in parts


def label_field(parts: str | None) -> str | None:
    """The field, column or dataset that --parts names, if it names one."""
    if parts in PART_KINDS or is_label_path(parts):
        return None
    return parts


def columns_of(settings: SourceSettings) -> tuple[str, ...] | None:
    """The checked names in --columns. They may include the fields that --keep and --parts name."""
    if not settings.columns:
        return None
    fields = list(settings.keep)
    if label := label_field(settings.parts):
        fields.append(label)
    return parse_columns(settings.columns, fields)


def as_stored(shape: Mesh | Cloud, stored: Stored) -> Mesh | Cloud:
    """The shape with its recorded history, and the centre and scale that undo its normalising."""
    shape = shape.updated(history=stored.history)
    was_never_moved = stored.scale == 1 and not any(stored.center or ())
    if stored.center is None or was_never_moved:
        return shape
    return shape.updated(center=np.array(stored.center, np.float64), scale=stored.scale)
