"""Make rotated and jittered copies of each training shape."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import UsageError
from modelnet_tool.geometry.augment import augmented
from modelnet_tool.geometry.random import key_of
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.recipe.step import Item, Step


@dataclass(frozen=True)
class Augment(Step):
    """Give each shape, and after each original in the train split, `count` copies of it.

    rotate: whether copies are turned about y, besides being jittered.
    is_centered: whether shapes are centred on the origin. If not, each turns about its mean point.
    """

    count: int
    seed: int
    rotate: bool
    jitter: float
    jitter_clip: float
    is_centered: bool

    def __call__(self, item: Item) -> Iterator[Item]:
        if self.rotate:
            _require_up(item)
        yield item
        if item.copy:
            return
        # Copies get no notes, so that the summary counts those of a shape only once.
        cloud = item.cloud.updated(notes={})
        pivot = self._pivot(item)
        for number in new_copy_numbers(item.entry.split, item.stored_copies, self.count):
            key = key_of("augment", self.seed, item.entry.class_name, cloud.name, number)
            copy = augmented(cloud, key, pivot, self.jitter, self.jitter_clip)
            yield item._replace(shape=copy, copy=number)

    def _pivot(self, item: Item) -> Array | None:
        """A point on the upright line about which copies turn; None if they don't."""
        if not self.rotate:
            return None
        return np.zeros(3) if self.is_centered else item.cloud.points.mean(axis=0)


def new_copy_numbers(split: str, stored_copies: int, count: int) -> range:
    """The numbers of an original's new copies: 3, 4, 5 if 2 are stored and 3 are asked for."""
    if split != "train":
        return range(0)
    return range(stored_copies + 1, stored_copies + count + 1)


def _require_up(item: Item) -> None:
    """Refuse to rotate a shape whose up axis is not known."""
    # The loaders of shards turn each row about y, so by convention a row stands on y.
    is_row_of_shard = item.entry.row is not None
    if not (item.upright_by or is_row_of_shard):
        raise UsageError(
            Flag("augment")
            + " turns shapes about the up axis, but this format doesn't say which that is; add "
            + Flag("axes", "x,y,z")
            + " if they stand on y, or "
            + Flag("axes", "x,z,-y")
            + " if on z"
        )
