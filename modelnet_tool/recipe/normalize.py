"""Centre a shape and scale it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelnet_tool.execution.workers import Rehearsal
from modelnet_tool.geometry.normalize import hardly_moved, normalize_mesh, normalize_points
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.step import Item, Step, require_as_inherited


@dataclass(frozen=True)
class Normalize(Step):
    """Centre and scale a mesh or a cloud. A cloud already normalised this way is left unchanged.

    center, scale: the values of --center and --scale.
    inherited: whichever of the two the user did not set, and so follows the source's first cloud.
    """

    center: str
    scale: str | float
    inherited: dict[str, Any]

    def __call__(self, item: Item) -> Item:
        shape = item.shape
        if isinstance(shape, Mesh):
            return item.with_shape(normalize_mesh(shape, self.center, self.scale))
        said_to_be_done = False
        if shape.history.center:
            require_as_inherited(shape, self.inherited)
            recorded = (shape.history.center, shape.history.scale)
            said_to_be_done = recorded == (self.center, self.scale)
        if said_to_be_done and item.copy:
            # An augmented copy stays in its original's frame, though its jitter reaches outside.
            return item
        normalized = normalize_points(shape, self.center, self.scale)
        if said_to_be_done and hardly_moved(shape, normalized):
            return item
        return item.with_shape(normalized)

    def rehearsals(self) -> list[Rehearsal]:
        return [partial(normalize_points, Cloud(np.eye(3)), self.center)]


@dataclass(frozen=True)
class NormalizeAgain(Step):
    """Normalise a cloud that was normalised when it was read, and has been thinned since."""

    def __call__(self, item: Item) -> Item:
        before = item.history_as_read
        if item.sampled or not before.center or item.shape.history.center:
            return item
        return item.with_shape(normalize_points(item.cloud, before.center, before.scale))
