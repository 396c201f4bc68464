"""What a worker does with one shape of the output."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from modelnet_tool.errors import DataError, JobError
from modelnet_tool.jobs.parts import parts_of
from modelnet_tool.jobs.recipe import Wanted, axes_for, process, remarks_of
from modelnet_tool.layouts.layout import Layout
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.sources.entry import Companions, Entry, Reader
from modelnet_tool.sources.store import File
from modelnet_tool.storage.record import Facts


class Made(NamedTuple):
    """companions: what each name that the shape referred to led to."""

    encoded: Any
    facts: Facts
    companions: dict[str, File | None]


@dataclass(frozen=True)
class Task:
    """`folder` is where the output is staged, if the worker can reach it."""

    reader: Reader
    layout: Layout
    folder: str | None
    numbers_parts: bool

    def __call__(self, item: tuple[str, Entry]) -> Made | DataError:
        (name, entry), layout, store = item, self.layout, self.reader.store
        companions = Companions(store, entry)
        try:
            shape, parts = self.reader.read(entry, companions), None
            if self.numbers_parts:
                parts = parts_of(shape, layout.parts.kind or "label", companions.seg)
                ids = layout.parts.lookup(
                    layout.synsets[entry.class_name], parts.labels, parts.names
                )
                parts = parts._replace(labels=ids)
            shape = process(shape, layout.settings, entry, Wanted(layout.stores, parts))
            encoded = layout.encode(shape, entry)
        except DataError as error:
            return error.at(store.show(entry.id))
        except MemoryError:
            advice = "allow more, or lower --workers"
            raise JobError(f"{store.show(entry.id)}: out of memory; {advice}") from None
        if self.folder:
            encoded = layout.deposit(f"{self.folder}/{name}", encoded)
        stored = None
        if isinstance(shape, Cloud):
            stored = tuple(name for name in layout.stores if name in shape.point_data)
        packs = layout.settings.command == "pack"
        axes = packs and axes_for(shape.history, layout.settings, entry.suffix)
        facts = Facts(
            stored, (axes,) if axes else (), shape.history, remarks_of(shape, layout.stores)
        )
        return Made(encoded, facts.shared(), companions.found)
