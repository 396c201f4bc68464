"""What OUT holds already: what may be reused, and what may be replaced."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.layouts.layout import Layout
from modelnet_tool.sources.entry import Source
from modelnet_tool.storage.disk import sha256_of, sync_many, write_synced
from modelnet_tool.storage.manifest import MANIFEST, STAGING, Manifest, Record, read_manifest
from modelnet_tool.storage.publishing import finish_publishing, publish
from modelnet_tool.storage.staging import Staging


def check_apart(source: Source, out: Path) -> None:
    """Refuse an OUT that is the source, or one of its folders of shapes."""
    real, root = out.resolve(), Path(source.store.root)
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out}: this is a file, but the output is a folder; choose another")
    if real.is_relative_to(root):
        inside = "".join(f"{part}/" for part in real.relative_to(root).parts)
        if any(entry.file.path.startswith(inside) for entry in source.entries):
            raise UsageError(f"{out}: it holds the source's shapes; choose another output folder")


class Output:
    def __init__(self, out: Path, source: Source, layout: Layout, staging: Staging) -> None:
        self.out, self._source, self._layout, self._staging = out, source, layout, staging
        self._overwrite = layout.settings.overwrite
        self.removed_caches: list[str] = []
        finish_publishing(out)
        try:
            self.earlier = read_manifest(out)
        except DataError:
            if not self._overwrite:
                raise
            self.earlier = None
        self._records = (
            {record.key: record for record in self.earlier.files} if self.earlier else {}
        )
        self._written = os.stat(out / MANIFEST).st_mtime_ns if self.earlier else 0
        self._present = set(os.listdir(out))

        # The source may lie within OUT, but not where files will be written.
        root, real = Path(source.store.root), out.resolve()
        if not layout.joins_rows and root != real and root.is_relative_to(real):
            top = root.relative_to(real).parts[0]
            if top in source.classes:
                raise UsageError(f"{out}: its folder {top} holds the source; choose another")

    def reusable(self, key: str, name: str) -> Record | None:
        """The published file for this key, if it has this name and is as it was written."""
        record = self._records.get(key)
        if record and record.file.rpartition(".")[0] == name:
            with contextlib.suppress(OSError):
                status = os.stat(f"{self.out}/{record.file}")
                untouched = status.st_ctime_ns < self._written and status.st_size == record.bytes
                if untouched or self._holds(record.file, record.sha256):
                    return record
        return None

    def guard_settings(self, settings: dict[str, object]) -> None:
        if self.earlier and self.earlier.settings != settings:
            before = self.earlier.settings
            name = next(n for n in [*settings, *before] if before.get(n) != settings.get(n))
            self._guard(f"it was made with {name} = {before.get(name)}, not {settings.get(name)}")

    def guard_file(self, record: Record) -> None:
        """Refuse as soon as a new file is seen to differ, and not after hours of work."""
        at_risk = not self._overwrite and self._exists(record.file)
        if at_risk and not self._holds(record.file, record.sha256):
            self._guard(f"{record.file} would change")

    def replace(self, manifest: Manifest, staged: list[Record], sidecars: dict[str, bytes]) -> bool:
        """Publish a finished run, whose other files are in place. Say whether the data changed."""
        owned = set(self._owned())
        owned.difference_update(sidecars, (record.file for record in manifest.files))
        stale = sorted(filter(self._exists, owned))
        fresh = [r for r in staged if not self._holds(r.file, r.sha256)]
        lists = {
            name: content
            for name, content in sidecars.items()
            if not self._holds(name, hashlib.sha256(content).hexdigest())
        }
        old_lists = [name for name in lists if self._exists(name)]
        old_files = [record.file for record in fresh if self._exists(record.file)]
        changed = [*stale, *old_files, *(n for n in old_lists if not self._layout.is_path_list(n))]
        if self.earlier:
            before = {record.file: record.sha256 for record in self.earlier.files}
            changed += [r.file for r in manifest.files if before.get(r.file) != r.sha256]
        elif self._exists(MANIFEST):
            changed.append(MANIFEST)
        self._refuse_inputs([*stale, *old_files, *old_lists, MANIFEST])
        if changed:
            self._guard(f"{changed[0]} would {'be removed' if stale else 'change'}")

        if not (fresh or lists or stale) and manifest == self.earlier:
            os.utime(self.out / MANIFEST)
            return False
        if changed or fresh:
            caches = (path for form in self._layout.caches for path in self.out.glob(form))
            self.removed_caches = sorted(path.name for path in caches)
        staging = self._staging
        staging.prune({record.file for record in fresh})
        for name, content in lists.items():
            write_synced(staging.files / name, [content])
        write_synced(staging.files / MANIFEST, manifest.lines())
        if not self._layout.joins_rows:
            sync_many(staging.files)

        start = len(str(staging.folder)) - len(STAGING)
        moves = itertools.chain(
            ((staging.path(record)[start:], record.file) for record in fresh),
            ((f"{STAGING}/files/{name}", name) for name in (*lists, MANIFEST)),
        )
        # Lists go before the files that they name.
        going = sorted([*stale, *old_files], key=lambda name: "/" in name or name.endswith(".h5"))
        publish(self.out, [MANIFEST, *old_lists, *self.removed_caches, *going], moves)
        return bool(changed or fresh)

    def _owned(self) -> Iterator[str]:
        if self.earlier:
            yield from self.earlier.sidecars
            yield from (record.file for record in self.earlier.files)
        for path in self._layout.leftovers(self.out, self.earlier is not None):
            yield path.relative_to(self.out).as_posix()

    def _exists(self, name: str) -> bool:
        return name.partition("/")[0] in self._present and os.path.lexists(f"{self.out}/{name}")

    def _holds(self, name: str, sha256: str) -> bool:
        path = f"{self.out}/{name}"
        return self._exists(name) and os.path.isfile(path) and sha256_of(path) == sha256

    def _guard(self, reason: str) -> None:
        if not self._overwrite:
            raise JobError(
                f"{self.out}: it holds other output ({reason}); add --overwrite to replace that, "
                "or choose another folder"
            )

    def _refuse_inputs(self, names: list[str]) -> None:
        """No file that the run read may go, whatever links lead to it."""
        going = {}
        for name in filter(self._exists, names):
            if os.path.isdir(path := f"{self.out}/{name}"):
                raise JobError(f"{path}: a folder is in the way of an output file; move it")
            going[os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(name))] = (
                name
            )
        if going.keys() <= {str(self.out.resolve() / MANIFEST)}:
            return
        root, classes = self._source.store.root, self._layout.settings.classes
        inputs = [root, *([classes] if isinstance(classes, str) else [])]
        if os.path.isdir(root):
            files = (file for e in self._source.entries for file in (e.file, *e.companions))
            inputs += [f"{root}/{path}" for path in (*self._source.lists, *(f.path for f in files))]
        for path in inputs:
            if os.path.realpath(path) in going:
                raise UsageError(
                    f"{path}: this input would be replaced; choose another output folder"
                )
