"""Give each point of a cloud a colour, or take the colours away."""

from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.srgb import GREY
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.painting import point_colors
from modelnet_tool.recipe.step import Item, Sampled, Step, require_not_stripped


@dataclass(frozen=True)
class AddColors(Step):
    """Colour points from their mesh. A cloud keeps its own colours, or else becomes grey."""

    def __call__(self, item: Item) -> Item:
        cloud = item.cloud
        require_not_stripped(cloud, "colours")
        if item.sampled:
            cloud = _painted(cloud, item.sampled)
        elif cloud.colors is None:
            _require_no_hidden_colors(cloud)
            grey = np.full((len(cloud), 3), GREY, np.uint8)
            cloud = _recording_colors(cloud.with_data({"colors": grey}), True)
            cloud = cloud.noting({Note.COLORLESS: 1})
        return item.with_shape(cloud)


@dataclass(frozen=True)
class DropColors(Step):
    """Remove a cloud's colours, and note the loss if it or its mesh's vertices had any."""

    def __call__(self, item: Item) -> Item:
        cloud = item.cloud
        if cloud.colors is not None:
            cloud = _recording_colors(cloud.with_data({"colors": None}), False)
            # With the colours gone, drop any note that some of the shape's files had none.
            cloud = cloud.updated(notes=cloud.notes | {Note.COLORLESS: 0})
        elif not (item.sampled and item.sampled.mesh.details.has_vertex_colors):
            return item
        return item.with_shape(cloud.noting({Note.DROPPED_COLORS: 1}))


def _painted(cloud: Cloud, sampled: Sampled) -> Cloud:
    colors, notes = point_colors(sampled.mesh, sampled.samples, cloud.normals)
    lost = tuple(f"{name} of {cloud.name}" for name in notes.get(Note.LOST_FILES, ()))
    return cloud.with_data({"colors": colors}).noting(notes | {Note.LOST_FILES: lost})


def _recording_colors(cloud: Cloud, has_colors: bool) -> Cloud:
    """The cloud with a history that says whether it has colours."""
    if not cloud.history.sample:
        return cloud
    sample = cloud.history.sample | {"colors": has_colors}
    return cloud.updated(history=cloud.history._replace(sample=sample))


def _require_no_hidden_colors(cloud: Cloud) -> None:
    """Refuse to make a cloud grey if its file may have colours that were not read."""
    if "colors" in cloud.unusable:
        reason = cloud.unusable["colors"]
    elif len(cloud.spare_columns) >= 3:
        reason = f"they may be among columns {', '.join(map(str, cloud.spare_columns))}"
    else:
        return
    # The example takes the last three columns as colours, and skips all between those and x, y, z.
    skipped = max(cloud.spare_columns, default=7) - 6
    example = ",".join(["x,y,z", *["-"] * skipped, "r,g,b"])
    advice = "; name them, as with " + Flag("columns", example)
    raise DataError("its colours are unclear: " + reason + advice)
