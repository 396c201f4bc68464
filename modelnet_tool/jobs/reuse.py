"""Find the units (a shard, or one shape's files) that an earlier run left in OUT or in staging."""

import hashlib
from collections.abc import Iterator

from modelnet_tool.jobs.task import Task
from modelnet_tool.layouts.layout import Unit
from modelnet_tool.sources.reader import Opened
from modelnet_tool.sources.store import File
from modelnet_tool.storage.earlier import EarlierOutput
from modelnet_tool.storage.record import Companion, Finished
from modelnet_tool.storage.staging import Staging
from modelnet_tool.version import RECIPE_VERSION


class Reuse:
    """A unit is reused if its key is unchanged, and so are its shapes' textures and the like."""

    def __init__(self, task: Task, earlier: EarlierOutput, staging: Staging) -> None:
        self._store = task.reader.store
        self._earlier = earlier
        self._staging = staging
        self._task_digest = hashlib.sha256(ascii((RECIPE_VERSION, task)).encode())

    def key(self, unit: Unit) -> str:
        """A hash of all that workers are told of the unit, with the sources' sizes and times."""
        digest = self._task_digest.copy()
        digest.update(ascii(unit.files).encode())
        for slot in unit.slots:
            digest.update(ascii(slot).encode())
        return digest.hexdigest()[:32]

    def finished(self, unit: Unit, at_hand: dict[str, Finished]) -> Finished | None:
        """The unit's files, if they need not be made. `at_hand` has this run's units, by key."""
        if not (at_hand or self._earlier.manifest or self._staging.finished):
            return None
        key = self.key(unit)
        for find in (at_hand.get, self._earlier.reusable, self._staging.take):
            finished = find(key)
            if finished and all(map(self._is_unchanged, finished.records[0].opened)):
                return finished
        return None

    def companions(self, opened: Opened) -> Iterator[Companion]:
        """A record of each file, such as a texture, that a worker looked for while reading a shape.

        The stamps (size, time and inode) are taken here, as another machine may see other inodes.
        """
        for (folder, name), seen in opened.items():
            file = self._store.find(folder, name)
            if _size_and_time(file) != _size_and_time(seen):
                raise self._store.changed(f"{folder}/{name}")
            yield _companion(folder, name, file)

    def _is_unchanged(self, companion: Companion) -> bool:
        file = self._store.find(companion.folder, companion.name)
        return companion == _companion(companion.folder, companion.name, file)


def _companion(folder: str, name: str, file: File | None) -> Companion:
    if file is None:
        return Companion(folder, name, "", "")
    return Companion(folder, name, file.path, file.stamp)


def _size_and_time(file: File | None) -> tuple[str, int, int] | None:
    return None if file is None else (file.path, file.size, file.version)
