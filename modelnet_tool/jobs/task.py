"""What a worker does with one shape: read it once, take it through the steps, and encode it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from modelnet_tool.errors import DataError, JobError
from modelnet_tool.layouts.layout import Assignment, Encoder, Product, Version
from modelnet_tool.messages import Flag
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.augment import new_copy_numbers
from modelnet_tool.recipe.facts import facts_of, table_row_of
from modelnet_tool.recipe.step import Item, Step, run_steps
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.reader import Opened, Reader
from modelnet_tool.sources.tables.part_map import PartMapTable
from modelnet_tool.storage.staging import Folders


class Made(NamedTuple):
    """The finished clouds or mesh of one shape, and the files it referred to, such as textures."""

    products: list[Product]
    opened: Opened


@dataclass(frozen=True)
class Task:
    """The function that workers call for each shape's assignment.

    Its repr and the assignment's are the reuse key, so they must show all that decides the bytes.

    stores: the attributes that the output keeps. counts_parts: whether to count each part's points.
    folders: the staging folders, if the workers can reach them.
    """

    reader: Reader
    steps: tuple[Step, ...]
    encoder: Encoder
    stores: tuple[str, ...]
    counts_parts: bool
    folders: Folders | None = field(default=None, repr=False)

    def __call__(self, assignment: Assignment) -> Made | DataError:
        opened: Opened = {}
        try:
            with naming_failures(self.reader, assignment.entry):
                return Made(list(self._products(assignment, opened)), opened)
        except DataError as error:
            return error

    def failure(self, assignment: Assignment) -> DataError | None:
        """Try to make a shape without keeping it. Gives the error, or None if there is none."""
        try:
            with naming_failures(self.reader, assignment.entry):
                for _, item in finished_items(self.reader, self.steps, assignment, {}):
                    self.encoder.encode(item, assignment.label or 0, "")
        except DataError as error:
            return error
        return None

    def _products(self, assignment: Assignment, opened: Opened) -> Iterator[Product]:
        stems = dict(zip(assignment.versions, assignment.stems, strict=False))
        for member, item in finished_items(self.reader, self.steps, assignment, opened):
            stem = stems[Version(member, item.copy)] if stems else ""
            content = self.encoder.encode(item, assignment.label, stem)
            if self.folders:
                content = self.encoder.set_down(content, assignment, self.folders)
            line = None if item.is_extra else table_row_of(item).as_line()
            yield Product(content, facts_of(item, self.stores, self.counts_parts), line)


def assignment_of(entry: Entry, augment: int, part_map: PartMapTable | None) -> Assignment:
    """What a worker needs of an entry, whatever the layout. `augment` is the number of copies."""
    stored_copies = _stored_copies(entry)
    versions = []
    for index, member in enumerate(entry.members()):
        versions.append(Version(index, member.copy))
        if augment and not member.copy:
            numbers = new_copy_numbers(entry.split, stored_copies, augment)
            versions += [Version(index, number) for number in numbers]
    shape_part_map = part_map.for_shape(entry.name) if part_map else None
    return Assignment(entry, tuple(versions), len(versions), shape_part_map)


def finished_items(
    reader: Reader, steps: tuple[Step, ...], assignment: Assignment, opened: Opened
) -> Iterator[tuple[int, Item]]:
    """All that the steps make of a shape, each with the index of the member that it came from.

    The members are the entry itself, and any copies or blocks that its source holds of it.
    """
    for index, member in enumerate(assignment.entry.members()):
        for item in run_steps(steps, read_item(reader, assignment, member, opened)):
            yield index, item


def read_item(reader: Reader, assignment: Assignment, member: Entry, opened: Opened) -> Item:
    """One member of an assignment's entry, ready for the first step."""
    shape = reader.read(member, opened)
    if Note.EDITED in shape.notes:
        # The file was edited after we wrote it, so what our manifest says of it no longer holds.
        member = member._replace(stored=None)
    stored_copies = _stored_copies(assignment.entry)
    return Item(shape, member, shape.history, assignment.part_map, member.copy, stored_copies)


@contextlib.contextmanager
def naming_failures(reader: Reader, entry: Entry) -> Iterator[None]:
    """Say which shape a DataError, or a lack of memory, came from."""
    try:
        yield
    except DataError as error:
        raise error.at(reader.store.show(entry.id)) from None
    except MemoryError:
        problem = f"{reader.store.show(entry.id)}: out of memory; allow more, or lower "
        raise JobError(problem + Flag("workers")) from None


def _stored_copies(entry: Entry) -> int:
    return max((other.copy for other in entry.others), default=0)
