"""Read shapes from files: an entry of a folder or a zip, or one file on its own."""

import glob
import posixpath
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData, checksum_of
from modelnet_tool.formats.clouds.las import labels_in
from modelnet_tool.formats.files import format_of, parse, read_shape, reads_maps
from modelnet_tool.formats.meshes.ply.header import read_header
from modelnet_tool.formats.reading import Reading, no_companion, read_file
from modelnet_tool.messages import Flag, some
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources.entry import Entry, Stored, suffix_of
from modelnet_tool.sources.reader import (
    Opened,
    Reader,
    as_stored,
    columns_of,
    is_label_path,
    label_field,
)
from modelnet_tool.sources.readers.label_files import LabelFile, with_labels
from modelnet_tool.sources.readers.part_files import PartFile, join_files
from modelnet_tool.sources.readers.scene_files import is_scene_folder, read_scene
from modelnet_tool.sources.store import File, Store

# The values of --parts with which a shape may take its labels from `<name>.seg`.
_PARTS_THAT_READ_SEG = ("auto", "label")
_USUAL_HEADER_BYTES = 1 << 14


@dataclass(frozen=True)
class FileReader(Reader):
    """Reads entries that are files of its store."""

    def read(self, entry: Entry, opened: Opened | None = None) -> Mesh | Cloud:
        if opened is None:
            opened = {}
        if entry.part_names:
            shape = self._read_parts(entry, opened)
        elif is_scene_folder(entry):
            shape = read_scene(self, entry)
        else:
            shape = self._read_file(entry, entry.files[0], opened)
        try:
            label_file = self._label_file(entry, shape, opened)
        except DataError as error:
            raise error.at(self.store.show(entry.id)) from None
        if label_file is None:
            return shape
        labels = LabelFile(self.store.show(label_file.path), self.store.read(label_file))
        return with_labels(shape, labels)

    def is_cloud(self, entry: Entry) -> bool:
        """Whether the entry is known to be a cloud, by its suffix or by the header of a PLY."""
        if entry.suffix != ".ply":
            return format_of(entry.suffix).holds != "mesh"
        try:
            header = read_header(self.store.read_start(entry.files[0], _USUAL_HEADER_BYTES))
        except DataError:
            return False
        return not {"face", "tristrips"} & {element.name for element in header.elements}

    def labels_only(self, entry: Entry) -> Cloud | None:
        """A stand-in cloud with one point for each distinct part label of the entry, or None.

        It is made only for LAS and LAZ, whose labels are much quicker to read than the whole scan.
        """
        file = entry.files[0]
        is_one_scan = entry.suffix in (".las", ".laz") and not entry.part_names
        has_label_file = is_label_path(self.parts) or _is_in_shapenet_folder(file)
        if not is_one_scan or has_label_file or self.parts == "color":
            return None
        with self.store.mapped(file) as data:
            labels = labels_in(data, self._reading(file, {}))
        if not len(labels):
            return None
        return Cloud(np.zeros((len(labels), 3)), parts=labels, name=entry.name)

    def _read_parts(self, entry: Entry, opened: Opened) -> Mesh | Cloud:
        """The shape of an entry that has a file for each part."""
        files = []
        for file, part in zip(entry.files, entry.part_names, strict=True):
            shape = self._read_file(entry, file, opened)
            files.append(PartFile(self.store.show(file.path), part, shape))
        try:
            joined = join_files(files, own_labels=label_field(self.parts) is not None)
        except DataError as error:
            raise error.at(self.store.show(entry.id)) from None
        return joined.updated(name=entry.name)

    def _read_file(self, entry: Entry, file: File, opened: Opened) -> Mesh | Cloud:
        """The shape in one of the entry's files."""
        suffix = suffix_of(file.path)
        reading = self._reading(file, opened)
        if reads_maps(suffix):
            with self.store.mapped(file) as data:
                return _parse_entry(data, suffix, entry, reading)
        try:
            return _parse_entry(self.store.read(file), suffix, entry, reading)
        except DataError as error:
            raise error.at(self.store.show(file.path)) from None

    def _reading(self, file: File, opened: Opened) -> Reading:
        open_companion = partial(_read_companion, self.store, opened, file)
        return Reading(open_companion, self.columns, label_field(self.parts), self.keep)

    def _label_file(self, entry: Entry, shape: Mesh | Cloud, opened: Opened) -> File | None:
        """The file that has the labels of the entry's shape, if they are in one."""
        if self.parts and is_label_path(self.parts):
            if entry.label_file is None:
                sought = self.parts.replace("{class}", entry.class_name)
                sought = sought.replace("{split}", entry.split).replace("{name}", entry.name)
                raise _no_label_file(self.store.show(sought))
            return entry.label_file
        if entry.part_names:
            return None
        file = entry.files[0]
        if isinstance(shape, Cloud) and self.parts in (None, *_PARTS_THAT_READ_SEG):
            name = f"../points_label/{entry.name}.seg"
            if _is_in_shapenet_folder(file) and (found := _find(self.store, opened, file, name)):
                return found
        if self.parts in _PARTS_THAT_READ_SEG and not _has_labels(shape):
            stem = posixpath.splitext(posixpath.basename(file.path))[0]
            return _find(self.store, opened, file, f"{stem}.seg")
        return None


def read_lone_file(path: Path, settings: SourceSettings) -> Mesh | Cloud:
    """The shape in a file outside any source. A path in --parts starts from the file's folder."""
    shape = read_shape(path, columns_of(settings), label_field(settings.parts), settings.keep)
    try:
        label_path = _lone_label_path(path, shape, settings.parts)
    except DataError as error:
        raise error.at(path) from None
    if label_path is None:
        return shape
    return with_labels(shape, LabelFile(str(label_path), read_file(label_path)))


def _lone_label_path(path: Path, shape: Mesh | Cloud, parts: str | None) -> Path | None:
    """The file that has the labels of a lone file's shape, if they are in one."""
    if parts in _PARTS_THAT_READ_SEG and not _has_labels(shape):
        beside = path.with_suffix(".seg")
        return beside if beside.is_file() else None
    if not parts or not is_label_path(parts):
        return None
    # A file on its own has no class or split, so any class or split in the path will do.
    sought = re.sub(r"\{class\}|\{split\}", "*", parts)
    pieces = [glob.escape(piece.replace("{name}", path.stem)) for piece in sought.split("*")]
    found = sorted(glob.glob("*".join(pieces), root_dir=path.parent, recursive=True))
    found = [name for name in found if path.parent / name != path]
    if not found:
        raise _no_label_file(str(path.parent / sought.replace("{name}", path.stem)))
    if len(found) > 1:
        message = f"several files could have its labels ({some(found)}); name one with "
        raise DataError(message + Flag("parts"))
    return path.parent / found[0]


def _no_label_file(sought: str) -> DataError:
    message = f"its labels should be in {sought}, but there is no such file; add it, or change "
    return DataError(message + Flag("parts"))


def _is_in_shapenet_folder(file: File) -> bool:
    """ShapeNet-part has `<class>/points/a.pts`, with labels in `<class>/points_label/a.seg`."""
    return posixpath.dirname(file.path).endswith("/points")


def _has_labels(shape: Mesh | Cloud) -> bool:
    if isinstance(shape, Cloud):
        return shape.parts is not None
    return shape.details.parts("label") is not None


def _find(store: Store, opened: Opened, file: File, name: str) -> File | None:
    """The file that the shape in `file` refers to as `name`. `opened` records the search."""
    folder = posixpath.dirname(file.path)
    if (folder, name) not in opened:
        opened[folder, name] = store.find(folder, name)
    return opened[folder, name]


def _read_companion(store: Store, opened: Opened, file: File, name: str) -> bytes:
    found = _find(store, opened, file, name)
    if found is None:
        raise no_companion(name)
    return store.read(found)


def _parse_entry(data: FileData, suffix: str, entry: Entry, reading: Reading) -> Mesh | Cloud:
    """The shape in one of an entry's files. If we wrote it and it was edited, it counts as new."""
    if entry.stored is None:
        return parse(data, suffix, entry.name, reading)
    if checksum_of(data) == entry.stored.sha256:
        return _parse_stored(data, entry, entry.stored, reading)
    edited = parse(data, suffix, entry.name, reading)
    return edited.without_steps().noting({Note.EDITED: 1})


def _parse_stored(data: FileData, entry: Entry, stored: Stored, reading: Reading) -> Mesh | Cloud:
    """The shape in a file that is unchanged since we wrote it, so that `stored` describes it."""
    if entry.suffix == ".ply":
        fields = [name for name in stored.attributes if name not in ATTRIBUTE_NAMES]
        reading = reading._replace(keep=tuple(dict.fromkeys([*reading.keep, *fields])))
    columns = None if reading.columns else _stored_columns(data, entry, stored)
    if columns is None:
        return as_stored(parse(data, entry.suffix, entry.name, reading), stored)
    cloud = parse(data, entry.suffix, entry.name, reading._replace(columns=columns))
    # The columns that were skipped are only zeros, so they need no note.
    notes = {kind: value for kind, value in cloud.notes.items() if kind != Note.COLUMNS_UNUSED}
    return as_stored(cloud.updated(notes=notes, spare_columns=()), stored)


def _stored_columns(data: FileData, entry: Entry, stored: Stored) -> tuple[str, ...] | None:
    """The columns of a file that we wrote, or None if the file says itself what they are."""
    if "colors" in stored.attributes:
        return ("x", "y", "z", "r", "g", "b") if entry.suffix == ".npy" else None
    if entry.suffix != ".txt" or data[:1] == b"#":
        return None
    first_line = data[: data.find(b"\n")]
    width = len(first_line.replace(b",", b" ").split())
    if width < 6:
        return ("x", "y", "z", "label")[:width]
    if "normals" in stored.attributes:
        return ("x", "y", "z", "nx", "ny", "nz", "label")[:width]
    # The text layouts write zeros for a cloud that has no normals.
    return ("x", "y", "z", "-", "-", "-", "label")[:width]
