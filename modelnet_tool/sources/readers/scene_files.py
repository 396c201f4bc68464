"""Read a scene, or a block of one, from the files that the pointcept layout gave it."""

import posixpath

import numpy as np

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds.buffers import checksum_of
from modelnet_tool.formats.clouds.scene_arrays import POINTS_FILE, file_of, read_array
from modelnet_tool.messages import Flag, some
from modelnet_tool.model.arrays import Array, labels_and_names
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import Note, merged
from modelnet_tool.model.point_data import attribute_of
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.reader import Reader, as_stored, label_field
from modelnet_tool.sources.store import File, Store


def is_scene_folder(entry: Entry) -> bool:
    """Whether the entry is a folder of a pointcept pack of ours."""
    if entry.stored is None or len(entry.files) < 2:
        return False
    return posixpath.basename(entry.files[0].path) == POINTS_FILE


def as_one_scene(entry: Entry) -> Entry:
    """For a scene that a pointcept pack holds in blocks, an entry that is read as the whole."""
    if not (entry.others and is_scene_folder(entry)):
        return entry
    blocks = (entry._replace(others=()), *entry.others)
    files = tuple(file for block in blocks for file in block.files)
    size = sum(block.size for block in blocks)
    return entry._replace(others=(), blocks=blocks, files=files, size=size)


def read_scene(reader: Reader, entry: Entry) -> Cloud:
    """The cloud in a scene's folder, or in the folders of all its `blocks`."""
    if not entry.blocks:
        return _read_folder(reader, entry)
    clouds = [_read_folder(reader, block) for block in entry.blocks]
    # The blocks of a vast scene each have an origin of their own.
    origins = np.array([block.stored.center for block in entry.blocks if block.stored])
    shifts = origins - origins[0]
    shifted = [cloud.points + shift for cloud, shift in zip(clouds, shifts, strict=True)]
    point_data = {}
    for name in clouds[0].point_data:
        if all(name in cloud.point_data for cloud in clouds):
            point_data[name] = np.concatenate([cloud.point_data[name] for cloud in clouds])
    notes = merged(cloud.notes for cloud in clouds)
    scene = clouds[0].updated(points=np.concatenate(shifted), point_data=point_data, notes=notes)
    if "point_ids" not in point_data:
        return scene
    # Thinning keeps the first point of each voxel, so the points get their first order back.
    return scene.take(point_data["point_ids"].argsort(kind="stable"))


def _read_folder(reader: Reader, entry: Entry) -> Cloud:
    """The cloud with all of its arrays. If its points were edited, it counts as new."""
    assert entry.stored
    store = reader.store
    if reader.columns:
        reason = " can't apply to a pointcept pack, whose arrays have names; leave it out"
        raise UsageError(Flag("columns") + reason)
    with store.mapped(entry.files[0]) as data:
        is_as_written = checksum_of(data) == entry.stored.sha256
        cloud = Cloud(read_array(data, float), name=entry.name)

    files = {posixpath.basename(file.path): file for file in entry.files}
    for name in entry.stored.attributes:
        values = _values_in(store, files[file_of(name)], cloud, name)
        cloud = cloud.with_data({name: values})
    try:
        cloud = _apply_keep_and_parts(cloud, reader)
    except DataError as error:
        raise error.at(store.show(entry.id)) from None
    if not is_as_written:
        return cloud.with_data({"point_ids": None}).noting({Note.EDITED: 1})
    placed = as_stored(cloud, entry.stored)
    assert isinstance(placed, Cloud)
    return placed


def _values_in(store: Store, file: File, cloud: Cloud, name: str) -> Array:
    """The cloud's attribute or further field of this name."""
    attribute = attribute_of(name)
    with store.mapped(file) as data:
        values = read_array(data, attribute.dtype)
        wanted = (len(cloud), *attribute.shape)
        if values.shape != wanted:
            problem = f"its shape is {values.shape}, but {POINTS_FILE} needs {wanted}"
            raise DataError(f"{problem}; pack the set again")
    return values


def _apply_keep_and_parts(cloud: Cloud, reader: Reader) -> Cloud:
    """Check that the cloud has the fields that --keep and --parts name, and set its labels.

    A scene's further fields are always read, so --keep adds nothing.
    """
    label = label_field(reader.parts)
    for name in (*reader.keep, label):
        if name and name not in cloud.fields:
            raise DataError(f"it has no field {name!r}, but {some([*cloud.fields], 20) or 'none'}")
    if label is None:
        return cloud
    parts, _ = labels_and_names(label, cloud.fields[label])
    return cloud.with_data({"parts": parts})
