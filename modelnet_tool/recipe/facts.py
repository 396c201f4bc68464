"""What is recorded of a shape that has been through its steps."""

import numpy as np

from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note, Notes, merged
from modelnet_tool.model.point_data import is_stored
from modelnet_tool.recipe.batches import batches
from modelnet_tool.recipe.step import Item
from modelnet_tool.storage.record import Facts
from modelnet_tool.storage.table import Placement, TableRow


def facts_of(item: Item, stores: tuple[str, ...], counts_parts: bool = False) -> Facts:
    """The facts of a finished item, in an output that keeps the attributes in `stores`."""
    shape = item.shape
    axes = tuple(filter(None, [item.upright_by]))
    if isinstance(shape, Mesh):
        return Facts(None, axes, shape.history, shape.notes)
    attributes = tuple(name for name in shape.point_data if is_stored(name, stores))
    part_points = None
    if counts_parts and "parts" in attributes:
        part_points = _points_by_part(shape)
    return Facts(attributes, axes, shape.history, _notes_of(shape, attributes), part_points)


def table_row_of(item: Item) -> TableRow:
    """A finished item's line in the table of shapes."""
    shape, entry = item.shape, item.entry
    if shape.center is None or shape.scale is None:
        width = shape.points.shape[1] if isinstance(shape, Cloud) else 3
        placement = Placement(shape.history.turned, (0.0,) * width, 1.0)
    else:
        placement = Placement(shape.history.turned, tuple(shape.center.tolist()), shape.scale)
    return TableRow(
        entry.name, entry.class_name, entry.split, item.copy, entry.source, placement, entry.columns
    )


def _notes_of(cloud: Cloud, stored: tuple[str, ...]) -> Notes:
    """The cloud's notes, and more if it repeats points or has data that the output doesn't keep."""
    more: Notes = {}
    if cloud.history.padded:
        more[Note.PADDED] = 1
    if len(stored) < len(cloud.point_data):
        left_out = [name for name in cloud.fields if name not in stored]
        if cloud.parts is not None and "parts" not in stored:
            left_out.append("the part label")
        if left_out:
            more[Note.COLUMNS_UNUSED] = tuple(left_out)
        if cloud.colors is not None and "colors" not in stored:
            more[Note.DROPPED_COLORS] = 1
    return merged([cloud.notes, more]) if more else cloud.notes


def _points_by_part(cloud: Cloud) -> dict[int, int]:
    """How many points have each part id. Ids start at -1, so id k is counted at index k + 1."""
    counts = np.zeros(int(cloud.parts.max()) + 2, np.int64)
    for batch in batches(len(cloud)):
        counts += np.bincount(cloud.parts[batch] + 1, minlength=len(counts))
    (present,) = counts.nonzero()
    return dict(zip((present - 1).tolist(), counts[present].tolist(), strict=True))
