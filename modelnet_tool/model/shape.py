"""What meshes and clouds have in common."""

from typing import Any, Self

from modelnet_tool.model.arrays import Array
from modelnet_tool.model.history import History
from modelnet_tool.model.notes import Notes, merged


class BaseShape:
    """The base of Mesh and Cloud.

    Our own code never changes a shape in place once it has handed it on: it uses `updated`.

    name: seeds the sampling, together with the seed.
    center, scale: once it is normalised, `position * scale + center` is the original position.
    history: what it has been through. notes: what was assumed or left out on the way.
    """

    name: str = ""
    center: Array | None = None
    scale: float | None = None
    history: History = History()
    notes: Notes = {}  # noqa: RUF012

    def updated(self, **changes: Any) -> Self:
        """A copy with these attributes changed. Nothing is checked, and arrays are shared."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def noting(self, notes: Notes) -> Self:
        """A copy with these further notes."""
        return self.updated(notes=merged([self.notes, notes]))

    def without_steps(self) -> Self:
        """The shape as one that has been neither sampled nor normalised."""
        return self.updated(center=None, scale=None, history=self.history.without_steps())
