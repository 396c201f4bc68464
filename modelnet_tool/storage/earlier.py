"""The output that a folder holds from an earlier run, and whether it is still as it was written."""

import errno
import itertools
import os
from pathlib import Path

from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Finished
from modelnet_tool.storage.table import TABLE

# Stands for the checksum of something that is there, but is no file that can be read.
_UNREADABLE = "unreadable"
# These errors mean that a path is missing or can't be read, and not that the machine has failed.
_ABOUT_THE_PATH = (
    errno.ENOENT,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.EACCES,
    errno.EPERM,
    errno.EINVAL,
)


class EarlierOutput:
    """What an earlier run published in a folder.

    manifest: None if the folder has no manifest of ours.
    listed: the checksum that the manifest gives for each file.
    """

    def __init__(self, folder: Path, manifest: Manifest | None) -> None:
        self.folder = folder
        self.manifest = manifest
        self.listed = manifest.checksums() if manifest else {}
        # The size, times and inode of each file whose checksum matched, so it is read only once.
        self._verified: dict[str, tuple[int, ...]] = {}
        self._units = self._read_units(manifest) if manifest else {}

    def _read_units(self, manifest: Manifest) -> dict[str, Finished]:
        """The groups of files that were made together, by key. Reuse needs the table of shapes."""
        if not self.is_intact(TABLE):
            return {}
        lines = iter((self.folder / TABLE).read_bytes().decode().splitlines(keepends=True))
        units: dict[str, Finished] = {}
        for record in manifest.files:
            unit = units.setdefault(record.key, Finished([], []))
            unit.records.append(record)
            unit.lines.extend(itertools.islice(lines, record.rows))
        return units

    def reusable(self, key: str) -> Finished | None:
        """The published unit of this key, if all of its files are as they were written."""
        unit = self._units.get(key)
        if unit and all(self.is_intact(record.file) for record in unit.records):
            return unit
        return None

    def is_intact(self, name: str) -> bool:
        """Whether the manifest lists this file, and it still has its checksum."""
        return name in self.listed and self.checksum(name) == self.listed[name]

    def checksum(self, name: str) -> str | None:
        """The checksum of this file as it is on the disk; None if there is no such file."""
        path = f"{self.folder}/{name}"
        try:
            status = os.stat(path)
            stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
            if self._verified.get(name) == stamp:
                return self.listed[name]
            checksum = sha256_of(path) if os.path.isfile(path) else _UNREADABLE
        except OSError as error:
            if error.errno not in _ABOUT_THE_PATH:
                raise
            return _UNREADABLE if os.path.lexists(path) else None
        if checksum == self.listed.get(name):
            self._verified[name] = stamp
        return checksum
