"""What a step is, and what it works on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from modelnet_tool.errors import UsageError
from modelnet_tool.execution.workers import Rehearsal
from modelnet_tool.geometry.sampling import OpacityTest
from modelnet_tool.geometry.surface import Samples
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.tables.part_map import PartMap


class Sampled(NamedTuple):
    """Where a cloud's points lie on its mesh, in the mesh's own coordinates.

    opaque: tells which points of the mesh are not transparent; None if all are opaque.
    """

    mesh: Mesh
    samples: Samples
    opaque: OpacityTest | None


class Item(NamedTuple):
    """A shape on its way through the steps.

    history_as_read: the shape's history before the first step.
    part_map: the rows of --part-map that can apply to this shape.
    copy: 0 for an original, or else its number as an augmented copy.
    stored_copies: how many augmented copies of the shape its source holds already.
    tag: tells apart the clouds that one shape is made into, such as a scene's blocks.
    is_extra: whether it only goes with the cloud before it, as a scan goes with its complete cloud.
    mesh_parts: the part ids of its mesh's triangles or vertices, once they are chosen.
    sampled: set once its mesh has become a cloud.
    upright_by: the turn that stood it upright, such as "x,z,-y", once it has been given one.
    """

    shape: Mesh | Cloud
    entry: Entry
    history_as_read: History
    part_map: PartMap | None = None
    copy: int = 0
    stored_copies: int = 0
    tag: str = ""
    is_extra: bool = False
    mesh_parts: Parts | None = None
    sampled: Sampled | None = None
    upright_by: str | None = None

    @property
    def cloud(self) -> Cloud:
        """The shape, for a step that comes after sampling."""
        assert isinstance(self.shape, Cloud)
        return self.shape

    def with_shape(self, shape: Mesh | Cloud) -> Item:
        """The item with another shape."""
        return Item(shape, *self[1:])


@dataclass(frozen=True)
class Step(ABC):
    """One thing that is done to each shape.

    A step is a frozen dataclass, and must depend on nothing but its fields and the item. Its repr
    is part of the reuse key, so an output file is made again whenever a field changes.
    """

    @abstractmethod
    def __call__(self, item: Item) -> Item | Iterator[Item]:
        """What the item becomes: one item, or several. A DataError makes it a bad shape."""

    def count_results(self, item: Item) -> int:
        """How many items the item becomes. A step may know that without making them."""
        return sum(1 for _ in run_steps([self], item))

    def rehearsals(self) -> list[Rehearsal]:
        """Calls on tiny inputs, with which idle workers compile the step's kernels ahead."""
        return []


def run_steps(steps: Sequence[Step], item: Item) -> Iterator[Item]:
    """Run the steps on an item. Results come one at a time, so a large scene is not held twice."""
    for index, step in enumerate(steps):
        result = step(item)
        if not isinstance(result, Item):
            for each in result:
                yield from run_steps(steps[index + 1 :], each)
            return
        item = result
    yield item


def require_as_inherited(cloud: Cloud, inherited: dict[str, object]) -> None:
    """Refuse a cloud that was made with a different value of any `inherited` option.

    Those are the options that the user did not set, which the job took from its first cloud.
    """
    made_with = cloud.history.options()
    for name, value in inherited.items():
        if made_with.get(name) not in (None, value):
            raise UsageError(
                f"{cloud.name} was made with "
                + Flag(name, made_with[name])
                + f", and other shapes with {value}; choose one with "
                + Flag(name)
            )


def require_not_stripped(shape: Mesh | Cloud, what: str) -> None:
    """Refuse to look for "colours" or "parts" in a mesh that `normalize` wrote without them."""
    if what in shape.history.stripped:
        raise UsageError(
            f"{shape.name} lost its {what} when it was normalised as a mesh; start from the "
            "original meshes, which pack normalises itself"
        )
