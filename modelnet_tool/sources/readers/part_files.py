"""Join the files of a shape that has one for each part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.srgb import GREY
from modelnet_tool.messages import Text
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.history import History
from modelnet_tool.model.joining import join_meshes
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note, Notes, merged
from modelnet_tool.model.point_data import attribute_of
from modelnet_tool.sources.readers.label_files import with_parts

# The value for the points of a file that lacks an attribute which the shape's other files have.
_FILLERS = {"normals": 0, "colors": GREY}
# These ids count within one file, and mean nothing in the joined shape.
_OF_ONE_FILE = ("face_ids", "point_ids")


class PartFile(NamedTuple):
    """One part's file: its path as messages show it, the part's name, and what the file holds."""

    path: str
    part: str
    shape: Mesh | Cloud


def join_files(files: Sequence[PartFile], own_labels: bool) -> Mesh | Cloud:
    """Join files that share a coordinate system into one shape, in which each file is a part.

    own_labels: for clouds, keep the part labels in the files, and ignore the files' part names.
    """
    first = files[0]
    for file in files:
        if _kind(file.shape) != _kind(first.shape):
            message = (
                f"it is a {_kind(file.shape)}, but {first.path} of the same shape is a "
                f"{_kind(first.shape)}; save all its parts alike, or move one away"
            )
            raise DataError(message, path=file.path)
    # Which way is up is known only if all the files agree.
    history = first.shape.history.without_steps()
    if any(file.shape.history.axes != history.axes for file in files):
        history = History(history.origin)
    meshes = [file.shape for file in files if isinstance(file.shape, Mesh)]
    if meshes:
        mesh = join_meshes(meshes, [file.part for file in files])
        return mesh.updated(history=history)
    clouds = {}
    for path, part, cloud in files:
        assert isinstance(cloud, Cloud)
        if not own_labels:
            cloud = with_parts(cloud, Parts(np.zeros(len(cloud), np.int32), (part,)))
        clouds[path] = cloud
    return _join_clouds(clouds).updated(history=history)


def _kind(shape: Mesh | Cloud) -> str:
    if isinstance(shape, Mesh):
        return "mesh"
    return "cloud" if shape.points.shape[1] == 3 else "cloud in the plane"


def _join_clouds(by_path: dict[str, Cloud]) -> Cloud:
    """All the points, file after file, with each attribute that can be had for all of them."""
    clouds = list(by_path.values())
    unusable = _unusable(by_path)
    present = dict.fromkeys(name for cloud in clouds for name in cloud.point_data)
    names = [name for name in present if name not in unusable and name not in _OF_ONE_FILE]

    point_data = {}
    for name in names:
        if name != "parts":
            point_data[name] = np.concatenate([_values(cloud, name) for cloud in clouds])
    points = np.concatenate([cloud.points for cloud in clouds])
    joined = Cloud.unchecked(points, {}).with_data(point_data)
    if "parts" in names:
        joined = with_parts(joined, _joined_parts(clouds))

    spare_fields = dict.fromkeys(name for cloud in clouds for name in cloud.spare_fields)
    return joined.updated(
        notes=merged(_notes(cloud, names) for cloud in clouds) | _color_note(clouds, names),
        unusable=unusable,
        spare_fields=tuple(spare_fields),
        spare_columns=clouds[0].spare_columns,
        kept_rows=_kept_rows(clouds),
    )


def _unusable(by_path: dict[str, Cloud]) -> dict[str, Text]:
    """For each attribute that the joined cloud can't have, the file at fault and the reason."""
    present = dict.fromkeys(name for cloud in by_path.values() for name in cloud.point_data)
    needed = [name for name in present if name not in (*_FILLERS, *_OF_ONE_FILE)]
    unusable: dict[str, Text] = {}
    for path, cloud in by_path.items():
        for name, reason in cloud.unusable.items():
            unusable.setdefault(name, f"in {path}, " + reason)
        for name in needed:
            if name not in cloud.point_data:
                unusable.setdefault(name, f"{path} has none, though other files of the shape do")
    return unusable


def _values(cloud: Cloud, name: str) -> Array:
    """The cloud's values of an attribute, or fillers if it has none."""
    if name in cloud.point_data:
        return cloud.point_data[name]
    attribute = attribute_of(name)
    return np.full((len(cloud), *attribute.shape), _FILLERS[name], attribute.dtype)


def _joined_parts(clouds: list[Cloud]) -> Parts:
    """All the clouds' labels. If any cloud's are words, the others' numbers become words too."""
    if not any(cloud.part_names for cloud in clouds):
        return Parts(np.concatenate([cloud.parts for cloud in clouds]))
    labels_and_words = [_in_words(cloud) for cloud in clouds]
    names = tuple(sorted({word for _, words in labels_and_words for word in words}))
    label_of = {name: label for label, name in enumerate(names)}
    pieces = []
    for labels, words in labels_and_words:
        new_labels = np.array([label_of[word] for word in words], np.int32)
        pieces.append(new_labels[labels])
    return Parts(np.concatenate(pieces), names)


def _in_words(cloud: Cloud) -> tuple[Array, Sequence[str]]:
    """(n,) labels that count from 0, and the word for each."""
    if cloud.part_names:
        return cloud.parts, cloud.part_names
    numbers, labels = np.unique(cloud.parts, return_inverse=True)
    return labels, [str(number) for number in numbers.tolist()]


def _notes(cloud: Cloud, names: list[str]) -> Notes:
    """One file's notes for the summary. `names` are the attributes of the joined cloud."""
    if "normals" in names and cloud.normals is None:
        return cloud.notes | {Note.NO_NORMAL: len(cloud)}
    return cloud.notes


def _color_note(clouds: list[Cloud], names: list[str]) -> Notes:
    if "colors" in names and any(cloud.colors is None for cloud in clouds):
        return {Note.COLORLESS: 1}
    return {}


def _kept_rows(clouds: list[Cloud]) -> Array | None:
    """For each row of all the files, whether it became a point. None if every row did."""
    if all(cloud.kept_rows is None for cloud in clouds):
        return None
    masks = []
    for cloud in clouds:
        masks.append(np.ones(len(cloud), bool) if cloud.kept_rows is None else cloud.kept_rows)
    return np.concatenate(masks)
