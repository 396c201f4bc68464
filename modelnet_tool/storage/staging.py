"""The hidden folder in OUT where files are finished, and the journal that lets a run resume."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import JobError
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.lock import Taken, locked
from modelnet_tool.storage.manifest import PUBLISHING, STAGING
from modelnet_tool.storage.record import Finished, Record
from modelnet_tool.storage.system import WINDOWS, sync


class Folders(NamedTuple):
    """The two folders in staging.

    files: where each file waits, under the path that it will have in OUT.
    scratch: for temporary files, which no run keeps.
    """

    files: str
    scratch: str


class Staging:
    """Finished files that are not published yet.

    The journal has a line for each finished unit (a shard, or one shape's files) and each bad
    shape. It is never synced: a file is reused only if it still has the checksum in its line.

    finished: what earlier runs finished, by key. suspects: the ids of the shapes that were bad.
    """

    def __init__(self, out: Path) -> None:
        self.folder = out / STAGING
        self.files = self.folder / "files"
        self.scratch = self.folder / "scratch"
        self.folders = Folders(str(self.files), str(self.scratch))
        self.files.mkdir(exist_ok=True)
        # A killed run may have left much behind.
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        self._may_have_strays = bool(os.listdir(self.files))
        self.finished: dict[str, Finished] = {}
        self.suspects: set[str] = set()
        self._journal = self.folder / "journal"
        self._stream = self._journal.open("a+b", buffering=0)
        self._read_journal()

    def _read_journal(self) -> None:
        with self._journal.open("rb") as lines:
            for line in lines:
                # A kill or a full disk may have torn a line.
                with contextlib.suppress(ValueError, TypeError, LookupError):
                    item = json.loads(line)
                    if isinstance(item, str):
                        self.suspects.add(item)
                    else:
                        records = [Record.from_dict(each) for each in item["records"]]
                        self.finished[records[0].key] = Finished(records, item["lines"])

    def add(self, finished: Finished) -> Finished:
        """Enter a unit in the journal."""
        records = [record.as_dict() for record in finished.records]
        self._append({"records": records, "lines": finished.lines})
        return finished

    def seal(self, draft: Finished) -> Finished:
        """Sync a unit's files, work out their checksums, and enter the unit in the journal."""
        records = []
        for record in draft.records:
            sync(self.files / record.file)
            records.append(record._replace(sha256=sha256_of(self.files / record.file)))
        return self.add(Finished(records, draft.lines))

    def add_bad(self, entry_id: str) -> None:
        """Enter a bad shape in the journal. It may have left some of its files."""
        self._append(entry_id)
        self._may_have_strays = True

    def _append(self, item: object) -> None:
        self._stream.write(f"\n{json.dumps(item)}".encode())

    def put(self, name: str, pieces: Iterable[bytes]) -> str:
        """Write a file that holds no shapes, such as a list, and give its checksum."""
        digest = hashlib.sha256()
        path = self.files / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            for piece in pieces:
                digest.update(piece)
                stream.write(piece)
        return digest.hexdigest()

    def take(self, key: str) -> Finished | None:
        """The unit that an earlier run finished for this key, if its files are still whole."""
        finished = self.finished.pop(key, None)
        if finished and all(map(self._is_whole, finished.records)):
            return finished
        return None

    def _is_whole(self, record: Record) -> bool:
        try:
            return sha256_of(f"{self.files}/{record.file}") == record.sha256
        except FileNotFoundError:
            return False

    def prune(self, wanted: Iterable[str]) -> None:
        """Remove from `files/` all that is not wanted, since whole folders may be moved from it."""
        if not self._may_have_strays:
            return
        paths = {self.files / name for name in wanted}
        for folder, _, names in os.walk(self.files, topdown=False):
            for name in names:
                if Path(folder, name) not in paths:
                    Path(folder, name).unlink()
            if Path(folder) != self.files and not os.listdir(folder):
                os.rmdir(folder)

    def clear(self) -> None:
        """Forget all work, once it is published."""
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
    """Lock OUT against other runs, and give its staging folder."""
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
