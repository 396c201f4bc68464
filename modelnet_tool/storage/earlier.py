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
_ABOUT_THE_PATH = (
    errno.ENOENT,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.EACCES,
    errno.EPERM,
    errno.EINVAL,
)


class EarlierOutput:
    """manifest: None if the folder has none of ours. listed: the checksum of each of its files."""

    def __init__(self, folder: Path, manifest: Manifest | None) -> None:
        self.folder = folder
        self.manifest = manifest
        self.listed = manifest.checksums() if manifest else {}
        # For each file found to be as listed, its status then, so that it is read only once.
        self._verified: dict[str, tuple[int, ...]] = {}
        self._units = self._read_units(manifest) if manifest else {}

    def _read_units(self, manifest: Manifest) -> dict[str, Finished]:
        """Its units by key. Without its table of shapes, none can be reused."""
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
        """The checksum of the file that has this name now; None if nothing has."""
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
