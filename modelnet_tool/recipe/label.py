"""Find a shape's parts, rename or remove them by --part-map, and give each point its part id."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag, Text
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.batches import batches, without_rows
from modelnet_tool.recipe.face_labels import (
    color_codes,
    parts_by_color,
    parts_of_codes,
    point_parts,
)
from modelnet_tool.recipe.part_ids import NO_LABEL, Part, PartIds
from modelnet_tool.recipe.step import Item, Step, require_not_stripped
from modelnet_tool.sources.tables.part_map import REMOVED

MOST_COLORS = 64
# Blender numbers the copies of an object, as in leg.001.
_COPY_NUMBER = re.compile(r"(?<=.)\.\d{3}$")
# Labels that span no more than this are looked up in a table, which needs no sorting.
_WIDEST_TABLE = 1 << 20


class FoundPart(NamedTuple):
    """A part of a shape.

    part: its name or number, after any renaming by --part-map.
    number: its label in the file; None if the file names it, or if --part-map renames it.
    """

    part: Part
    number: int | None


@dataclass(frozen=True)
class ChooseParts(Step):
    """Find the parts of a mesh or cloud, remove those that --part-map drops, and number the rest.

    kind: what makes a part in a mesh, as for `parts_of`.
    stored_names: the name of each id, if the source's labels are ids that this tool gave.
    ids: the data set's numbering; None if its parts are not stored.
    are_optional: whether a shape may have no parts.
    """

    kind: str
    stored_names: tuple[str | None, ...] = ()
    ids: PartIds | None = None
    are_optional: bool = False

    def __call__(self, item: Item) -> Item:
        parts = self.parts_of(item.shape)
        if parts is None:
            return item
        present = distinct_labels(parts.labels)
        found = self.name_labels(item, parts, present)
        removed = [label for label in present if found[label].part == REMOVED]
        shape = item.shape
        if self.ids is not None:
            ids = dict.fromkeys(removed, NO_LABEL)
            for label in present:
                if label not in ids:
                    ids[label] = self.ids.id_of(item.entry.class_name, found[label].part)
            labels = _ids_of_labels(parts.labels, ids)
            if isinstance(shape, Mesh):
                item = item._replace(mesh_parts=Parts(labels, None, parts.on_vertices))
            else:
                shape = shape.with_data({"parts": labels}).updated(part_names=None)
        return item.with_shape(_without(shape, parts, removed) if removed else shape)

    def parts_of(self, shape: Mesh | Cloud) -> Parts | None:
        """The shape's parts. If it has none: None where they are optional, else a DataError."""
        require_not_stripped(shape, "parts")
        parts = parts_of(shape, self.kind)
        is_unusable = isinstance(shape, Cloud) and "parts" in shape.unusable
        if parts is None and (is_unusable or not self.are_optional):
            raise DataError(why_no_parts(shape, self.kind))
        return parts

    def name_labels(self, item: Item, parts: Parts, labels: list[int]) -> dict[int, FoundPart]:
        """The part that each of these values of `parts.labels` stands for."""
        found = {}
        for label in labels:
            if parts.names:
                written = parts.names[label]
                in_file = FoundPart(without_copy_number(written), None)
            else:
                written = str(label)
                in_file = FoundPart(self._stored_name(item.shape, label), label)
            target = item.part_map.target(str(in_file.part), written) if item.part_map else None
            found[label] = in_file if target is None else FoundPart(target, None)
        return found

    def _stored_name(self, shape: Mesh | Cloud, label: int) -> Part:
        """The name that the source's table has for an id, or else the number itself."""
        if isinstance(shape, Cloud) and 0 <= label < len(self.stored_names):
            return self.stored_names[label] or label
        return label


@dataclass(frozen=True)
class LabelPoints(Step):
    """Give each point that was sampled from a mesh the part id of its face."""

    def __call__(self, item: Item) -> Item:
        if not (item.sampled and item.mesh_parts):
            return item
        ids = point_parts(item.mesh_parts, item.sampled.mesh, item.sampled.samples)
        return item.with_shape(item.cloud.with_data({"parts": ids}))


def parts_of(shape: Mesh | Cloud, kind: str) -> Parts | None:
    """A shape's parts as its files give them, if they do.

    kind: "color", or for a mesh "label", "group", "material" or the name of a property. For a cloud
    any kind but "color" gives `cloud.parts`, where the reader has put what was asked for.
    """
    if kind == "color":
        parts = parts_by_color(shape) if isinstance(shape, Mesh) else _cloud_parts_by_color(shape)
        require_few_colors(len(parts.names or ()) if parts else 0)
        return parts
    if isinstance(shape, Mesh):
        return shape.details.parts(kind)
    if shape.parts is None:
        return None
    return Parts(shape.parts, shape.part_names)


def require_few_colors(count: int) -> None:
    """Refuse to take parts from very many colours, which are shading and not marks of parts."""
    if count > MOST_COLORS:
        raise UsageError(
            Flag("parts", "color")
            + f" takes at most {MOST_COLORS} colours, but the source has {count:,} or more; paint "
            "each part in one flat colour, or take the parts from elsewhere"
        )


_MESH_LACKS = {
    "label": "its faces and vertices have no labels, and no .seg file lies beside it",
    "group": "it has no groups, objects or nodes",
    "material": "it has no materials",
    "color": "it has no colours",
}


def why_no_parts(shape: Mesh | Cloud, kind: str) -> Text:
    """The message for a shape that has no parts of this kind."""
    if isinstance(shape, Mesh):
        reason = _MESH_LACKS.get(kind, f"it has no property {kind!r}")
        return f"{reason}; say what makes a part with " + Flag("parts")
    if kind == "color":
        return "it has no colours; say what makes a part with " + Flag("parts")
    if "parts" in shape.unusable:
        return "it has no part labels: " + shape.unusable["parts"]
    advice = "name their column, as with " + Flag("columns", columns_with_label(shape))
    return "it has no part labels: no column is known to hold them; " + advice


def columns_with_label(cloud: Cloud) -> str:
    """A value for --columns that takes a cloud's last unnamed column as its label.

    If that is column 6, it is `x,y,z,-,-,label`.
    """
    skipped = max(cloud.spare_columns, default=4) - 4
    return ",".join(["x,y,z", *["-"] * skipped, "label"])


def without_copy_number(name: str) -> str:
    """A part's name without the ending that Blender gives to copies, as in `leg.001`."""
    return _COPY_NUMBER.sub("", name)


def distinct_labels(labels: Array) -> list[int]:
    """The different values among (n,) int32 labels, in order."""
    least, most = int(labels.min()), int(labels.max())
    if most - least > _WIDEST_TABLE:
        return np.unique(labels).tolist()
    is_present = np.zeros(most - least + 1, bool)
    for batch in batches(len(labels)):
        is_present[np.subtract(labels[batch], least, dtype=np.intp)] = True
    return (np.flatnonzero(is_present) + least).tolist()


def _ids_of_labels(labels: Array, ids: dict[int, int]) -> Array:
    """(n,) int32: the id of each label."""
    known_labels = np.array(sorted(ids))
    their_ids = np.array([ids[key] for key in known_labels.tolist()], np.int32)
    least = int(known_labels[0])
    if known_labels[-1] - least > _WIDEST_TABLE:
        return their_ids[known_labels.searchsorted(labels)]
    table = np.zeros(known_labels[-1] - least + 1, np.int32)
    table[known_labels - least] = their_ids
    result = np.empty(len(labels), np.int32)
    for batch in batches(len(labels)):
        result[batch] = table.take(labels[batch] - least)
    return result


def _cloud_parts_by_color(cloud: Cloud) -> Parts | None:
    if cloud.colors is None:
        return None
    return parts_of_codes(color_codes(cloud.colors))


def _without(shape: Mesh | Cloud, parts: Parts, labels: list[int]) -> Mesh | Cloud:
    """The shape without the faces or points that have these labels."""
    is_dropped = np.isin(parts.labels, labels)
    if isinstance(shape, Mesh) and parts.on_vertices:
        # A face is dropped with any of its vertices, so that no point is nearest to a dropped one.
        faces = shape.face_ids[is_dropped[shape.triangles].any(axis=1)]
        is_dropped = np.isin(shape.face_ids, faces)
    if is_dropped.all():
        raise DataError(Flag("part_map") + " removes all of it")
    if isinstance(shape, Mesh):
        count = len(np.unique(shape.face_ids[is_dropped]))
        return shape.without_triangles(is_dropped).noting({Note.REMOVED_FACES: count})
    return _without_points(shape, is_dropped)


def _without_points(cloud: Cloud, is_dropped: Array) -> Cloud:
    """The cloud without the points in an (n,) bool mask. Its `kept_rows` says which rows stay."""
    kept_rows = ~is_dropped
    if cloud.kept_rows is not None:
        kept_rows = cloud.kept_rows.copy()
        kept_rows[cloud.kept_rows] = ~is_dropped
    point_data = {
        name: without_rows(values, is_dropped) for name, values in cloud.point_data.items()
    }
    cloud = cloud.updated(
        points=without_rows(cloud.points, is_dropped),
        point_data=point_data,
        kept_rows=kept_rows,
        # What is left is no longer the sample that its history describes.
        history=cloud.history._replace(sample=None, center=None),
    )
    return cloud.noting({Note.REMOVED_POINTS: int(is_dropped.sum())})
