"""What a worker does with one row of the output."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from modelnet_tool.errors import DataError, JobError
from modelnet_tool.jobs import recipe
from modelnet_tool.layouts.layout import Layout, Row, WholeFile
from modelnet_tool.settings import Settings, Steps
from modelnet_tool.shapes import Cloud, Mesh
from modelnet_tool.sources.entry import Companions, read_entry
from modelnet_tool.sources.store import File, Store
from modelnet_tool.storage.manifest import facts_text

_WORTH_AN_EARLY_WRITE = 1 << 18
_PART_COLUMN = "the part label (a last column of whole numbers)"


class Made(NamedTuple):
    """facts: JSON text of what all rows should agree on, and of the columns left out."""

    encoded: Any
    facts: str
    padded: bool
    companions: dict[str, File | None]


class Saved(NamedTuple):
    suffix: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Task:
    """`folder` is where a row that is a whole file goes, if the worker can reach the output."""

    command: str
    store: Store
    layout: Layout
    folder: str | None

    def __call__(self, item: tuple[str, Row]) -> Made | DataError:
        name, row = item
        companions = Companions(self.store, row.entry)
        try:
            shape = read_entry(self.store, row.entry, companions)
            shape = process(self.command, shape, self.layout.settings, row.entry.suffix, row)
            encoded = self.layout.encode(shape, row)
        except DataError as error:
            return error.at(self.store.show(row.entry.file.path))
        except MemoryError:
            path = self.store.show(row.entry.file.path)
            raise JobError(f"{path}: out of memory; allow more, or lower --workers") from None
        if self.folder and isinstance(encoded, WholeFile):
            encoded = save(f"{self.folder}/{name}", encoded)
        return Made(encoded, self._facts(shape, row), shape.steps.padded, companions.found)

    def _facts(self, shape: Mesh | Cloud, row: Row) -> str:
        facts: dict[str, Any] = {"edited": "edited" in shape.remarks}
        if isinstance(shape, Cloud):
            dropped = self.layout.name in ("pointnet", "text") and shape.parts is not None
            facts["unused"] = [*shape.remarks.get("unused", ()), *[_PART_COLUMN] * dropped]
            facts["normals"] = shape.normals is not None
            if self.layout.joins_rows:
                facts["face ids"] = shape.face_ids is not None
        if self.command == "pack":
            facts["axes"] = (
                recipe.given_axes(shape.steps, self.layout.settings, row.entry.suffix)
                or shape.steps.axes
            )
            facts["steps"] = Steps(sample=shape.steps.sample)._asdict()
        else:
            facts["steps"] = shape.steps._asdict()
        return facts_text(facts)


def process(
    command: str, shape: Mesh | Cloud, settings: Settings, suffix: str, row: Row | None = None
) -> Mesh | Cloud:
    if command == "sample":
        return recipe.stood_up(recipe.resampled(shape, settings), settings, suffix)
    if command == "normalize":
        return recipe.stood_up(recipe.normalized(shape, settings), settings, suffix)
    assert row is not None
    return recipe.packed(shape, settings, row)


def save(name: str, file: WholeFile) -> Saved:
    if not os.path.isdir(folder := os.path.dirname(name)):
        os.makedirs(folder, exist_ok=True)
    with open(name + file.suffix, "wb") as stream:
        stream.write(file.content)
        if len(file.content) > _WORTH_AN_EARLY_WRITE and hasattr(os, "posix_fadvise"):
            # This starts the write to disk, so that the final sync has little left to wait for.
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return Saved(file.suffix, len(file.content), hashlib.sha256(file.content).hexdigest())
