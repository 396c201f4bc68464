"""Find the files that an earlier run has finished, in OUT or in staging."""

import hashlib
import json
from collections.abc import Iterator

from modelnet_tool.jobs.task import Task
from modelnet_tool.layouts.layout import Unit
from modelnet_tool.settings import BYTES
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.store import File
from modelnet_tool.storage.output import Output
from modelnet_tool.storage.record import Opened, Record
from modelnet_tool.storage.staging import Staging
from modelnet_tool.version import RECIPE_VERSION


class Reuse:
    def __init__(self, task: Task, output: Output, staging: Staging) -> None:
        self._layout, self._store = task.layout, task.reader.store
        self._has_earlier = bool(output.earlier or staging.records)
        self._finders = (output.reusable, staging.take)
        settings = self._layout.settings
        recipe = [
            RECIPE_VERSION,
            settings.command,
            settings.changing(BYTES),
            self._layout.describe(),
            self._layout.parts.ids,
            self._layout.parts.kind,
        ]
        self._recipe = hashlib.sha256(json.dumps(recipe).encode())

    def key(self, unit: Unit) -> str:
        """A hash of all that is known beforehand to decide the unit's bytes."""
        digest = self._recipe.copy()
        digest.update(ascii(unit.name).encode())
        for entry in unit.entries:
            class_name, split, name, file, known, copy = entry
            text = f"{class_name}/{split}/{name}{entry.suffix}/{copy} {self._layout.label(entry)}"
            digest.update(f"{text} {file.stamp} {known}\0".encode("utf-8", "surrogateescape"))
        return digest.hexdigest()[:32]

    def finished(self, unit: Unit, done: dict[str, Record]) -> Record | None:
        """`done` has the records that this run has come by already, under their keys."""
        if not (done or self._has_earlier):
            return None
        key = self.key(unit)
        for record in filter(None, (find(key) for find in (done.get, *self._finders))):
            if all(each == self._stamp(each.folder, each.name)[0] for each in record.opened):
                return record
        return None

    def opened(self, entry: Entry, found: dict[str, File | None]) -> Iterator[Opened]:
        """Stamps of what a worker found, taken here since another machine may see other inodes."""
        folder = entry.file.path.rpartition("/")[0]
        for name, seen in found.items():
            opened, file = self._stamp(folder, name)
            if (file and file[:3]) != (seen and seen[:3]):
                raise self._store.changed(f"{folder}/{name}")
            yield opened

    def _stamp(self, folder: str, name: str) -> tuple[Opened, File | None]:
        file = self._store.find(folder, name)
        return Opened(folder, name, *((file.path, file.stamp) if file else ("", ""))), file
