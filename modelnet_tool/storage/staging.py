"""The hidden folder in OUT where files are finished, and the journal that lets a run resume."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from modelnet_tool.errors import JobError
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.lock import Taken, locked
from modelnet_tool.storage.manifest import PUBLISHING, STAGING
from modelnet_tool.storage.record import Record
from modelnet_tool.storage.system import WINDOWS, sync


class Staging:
    """Each file waits in `files/`, under the path that it will have in OUT.

    The journal has a line for each finished file and each bad source file. It is never synced:
    a file is reused only if it still has the checksum that its line gives.
    """

    def __init__(self, out: Path) -> None:
        self.folder = out / STAGING
        self.files, self.scratch = self.folder / "files", self.folder / "scratch"
        self._journal = self.folder / "journal"
        self.files.mkdir(exist_ok=True)
        self._had_files = bool(os.listdir(self.files))
        self.scratch.mkdir(exist_ok=True)
        self.records: dict[str, Record] = {}
        self.suspects: set[str] = set()
        self._stream = self._journal.open("a+b", buffering=0)
        with self._journal.open("rb") as lines:
            for line in lines:
                # A kill or a full disk may have torn a line.
                with contextlib.suppress(ValueError, TypeError, KeyError):
                    item = json.loads(line)
                    if isinstance(item, str):
                        self.suspects.add(item)
                    else:
                        self.records[item["key"]] = Record.from_dict(item)

    def add(self, record: Record) -> Record:
        self._stream.write(f"\n{record.as_json()}".encode())
        return record

    def seal(self, draft: Record) -> Record:
        """Add a file that has no checksum yet."""
        sync(self.files / draft.file)
        return self.add(draft._replace(sha256=sha256_of(self.files / draft.file)))

    def put(self, name: str, pieces: Iterable[bytes]) -> str:
        """Write a sidecar, and give its checksum."""
        digest, path = hashlib.sha256(), self.files / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            for piece in pieces:
                digest.update(piece)
                stream.write(piece)
        return digest.hexdigest()

    def add_bad(self, path: str) -> None:
        self._stream.write(f"\n{json.dumps(path)}".encode())

    def take(self, key: str) -> Record | None:
        """The file that an earlier run finished for this key, if it is still whole."""
        record = self.records.pop(key, None)
        with contextlib.suppress(FileNotFoundError):
            if record and sha256_of(f"{self.files}/{record.file}") == record.sha256:
                return record
        return None

    def prune(self, names: Iterable[str]) -> None:
        """Remove from `files/` what earlier runs left, but for these."""
        if not self._had_files:
            return
        start, wanted = len(str(self.files)) + 1, set(names)
        for folder, _, own in os.walk(self.files, topdown=False):
            for name in own:
                if f"{folder}/{name}"[start:].replace(os.sep, "/") not in wanted:
                    os.unlink(f"{folder}/{name}")
            if folder != str(self.files) and not os.listdir(folder):
                os.rmdir(folder)

    def clear(self) -> None:
        self._stream.truncate(0)
        shutil.rmtree(self.files)

    def close(self) -> None:
        """Leave nothing behind, unless there is work to resume."""
        self._stream.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        if not self._journal.stat().st_size and not (self.folder.parent / PUBLISHING).exists():
            shutil.rmtree(self.files, ignore_errors=True)
            self._journal.unlink()


@contextlib.contextmanager
def claim(out: Path) -> Iterator[Staging]:
    """Be the one run that writes to OUT."""
    is_new = not os.path.lexists(out)
    if (out / STAGING).is_symlink():
        raise JobError(f"{out / STAGING}: a link is where the output needs a folder; move it")
    (out / STAGING).mkdir(parents=True, exist_ok=True)
    try:
        with locked(out / STAGING / "lock"), contextlib.closing(Staging(out)) as staging:
            yield staging
    except Taken:
        message = f"{out}: another run is writing to it; wait for that, or choose another folder"
        raise JobError(message) from None
    finally:
        with contextlib.suppress(OSError):
            if WINDOWS:
                # This fails, as it should, if another run has the file open.
                (out / STAGING / "lock").unlink()
            (out / STAGING).rmdir()
            if is_new:
                out.rmdir()
