"""The output folder: what it holds already, and how a finished run takes that one's place."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.messages import some
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.manifest import MANIFEST, PATH_LIST, Manifest, read_manifest
from modelnet_tool.storage.plan import FOREIGN, Plan, plan_changes
from modelnet_tool.storage.publishing import finish_publishing, publish
from modelnet_tool.storage.record import Record
from modelnet_tool.storage.staging import Staging
from modelnet_tool.storage.system import sync_all

_NO_NAME = "(?!)"
_UNREADABLE = "unreadable"


class Namesakes(NamedTuple):
    """Regular expressions for the names in OUT that a layout's loaders give a meaning.

    rivals and caches: see `plan_changes`. globbed: any other name that a loader would take.
    """

    rivals: str = _NO_NAME
    caches: str = _NO_NAME
    globbed: str = _NO_NAME


class Output:
    """source: the source's real path. inputs: gives the path of each file that the run reads."""

    def __init__(
        self,
        out: Path,
        overwrite: bool,
        namesakes: Namesakes,
        source: str,
        inputs: Callable[[], Iterable[str]],
    ) -> None:
        self.folder, self._overwrite, self._namesakes = out, overwrite, namesakes
        self._source, self._inputs = source, inputs
        self._checked: dict[str, int] = {}
        finish_publishing(out)
        try:
            self.earlier = read_manifest(out)
        except DataError:
            if not overwrite:
                raise
            self.earlier = None
        self._records = {r.key: r for r in self.earlier.files} if self.earlier else {}
        self._listed = dict(self.earlier.checksums()) if self.earlier else {}

    def reusable(self, key: str) -> Record | None:
        """The published file for this key, if it is as it was written."""
        record = self._records.get(key)
        return record if record and self.intact(record.file) else None

    def intact(self, name: str) -> str | None:
        """The checksum of a listed file, if it still has it."""
        return checksum if (checksum := self._listed.get(name)) == self._checksum(name) else None

    def forbids(self, record: Record) -> bool:
        """Whether a new file shows that --overwrite is needed, and lacking."""
        return not self._overwrite and self._listed.get(record.file) not in (None, record.sha256)

    def plan(self, files: Iterable[tuple[str, str | None]], why: str = "") -> Plan:
        """What publishing these would do. Refuses what needs --overwrite, or is never done.

        `why` is a reason that is known already for the output to differ from the earlier one.
        """
        names = os.listdir(self.folder)
        # Some file systems ignore letter case.
        tops = {name.lower() for name in names}
        folders: dict[str, list[str]] = {}

        def present(name: str) -> str | None:
            if name.partition("/")[0].lower() not in tops:
                return None
            folders.setdefault(name.rpartition("/")[0], []).append(name)
            return self._checksum(name)

        plan = plan_changes(
            self._listed if self.earlier else None,
            files,
            present,
            rivals=sorted(filter(partial(re.fullmatch, self._namesakes.rivals), names)),
            caches=sorted(filter(partial(re.fullmatch, self._namesakes.caches), names)),
            is_path_list=PATH_LIST.fullmatch,
        )
        has_manifest = os.path.lexists(self.folder / MANIFEST)
        if has_manifest and not self.earlier:
            plan.losses[MANIFEST] = FOREIGN
        self._refuse_folders(f for f, own in folders.items() if not plan.keep.issuperset(own))
        self._refuse_files([*plan.remove, *[MANIFEST] * has_manifest])
        if (why or plan.changes or plan.losses) and not self._overwrite:
            raise self._refusal(plan, why)
        return plan

    def replace(self, manifest: Manifest, staging: Staging) -> Plan:
        """Publish a finished run, each of whose files is in place or in staging."""
        plan = self.plan(manifest.checksums())

        def fresh() -> Iterator[str]:
            return (name for name, _ in manifest.checksums() if name not in plan.keep)

        unchanged = not (any(fresh()) or plan.remove) and manifest == self.earlier
        if unchanged and not os.path.islink(self.folder / MANIFEST):
            os.utime(self.folder / MANIFEST)
            return plan

        for name in fresh() if self.earlier else ():
            if not os.path.exists(staging.files / name):
                raise JobError(f"{self.folder / name}: it changed during the run; run it again")
        plan.alters_data |= not all(map(PATH_LIST.fullmatch, fresh()))
        staging.prune(fresh())
        staging.put(MANIFEST, manifest.lines())
        sync_all(staging.files, chain(fresh(), [MANIFEST]))
        # Lists go before the files that they name.
        named = {record.file for record in self._records.values()}
        publish(
            self.folder,
            [MANIFEST, *sorted(plan.remove, key=named.__contains__)],
            chain(fresh(), [MANIFEST]),
        )
        return plan

    def notes(self, plan: Plan, manifest: Manifest) -> Iterator[str]:
        """Once a plan is carried out: what went that was not simply ours, and what may mislead."""
        for kind in sorted({*plan.losses.values()}):
            names = [name for name, own in plan.losses.items() if own == kind]
            yield f"Replaced or removed, as --overwrite allows ({kind}): {some(names, len(names))}."
        ours = {record.file for record in manifest.files if "/" not in record.file}
        strays = filter(partial(re.fullmatch, self._namesakes.globbed), os.listdir(self.folder))
        if names := sorted(set(strays) - ours):
            yield f"Not part of this output, but loaders that glob will take: {some(names, 10)}."

    def _checksum(self, name: str) -> str | None:
        """Of the file that has this name now. One that is as listed is read only once."""
        path = f"{self.folder}/{name}"
        try:
            status = os.stat(path)
            stamp = hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
            if self._checked.get(name) == stamp:
                return self._listed[name]
            checksum = sha256_of(path) if os.path.isfile(path) else _UNREADABLE
        except OSError:
            return _UNREADABLE if os.path.lexists(path) else None
        if checksum == self._listed.get(name):
            self._checked[name] = stamp
        return checksum

    def _refusal(self, plan: Plan, why: str) -> JobError:
        why = why or (f"{some(plan.changes)} would change" if plan.changes else "")
        lines = [f"{self.folder}: it holds other {f'output ({why})' if why else 'files'}."]
        if plan.losses:
            lines.append(f"These {len(plan.losses):,} would be removed or replaced:")
            lines += [f"  {name}: {kind}" for name, kind in list(plan.losses.items())[:10]]
        return JobError("\n".join([*lines, "Add --overwrite to go on, or choose another folder."]))

    def _refuse_folders(self, folders: Iterable[str]) -> None:
        """Folders in which something changes must be real ones, and none of the source's."""
        real = Path(os.path.realpath(self.folder))
        for folder in folders:
            if (real / folder).is_relative_to(self._source) and not real.is_relative_to(
                self._source
            ):
                raise UsageError(
                    f"{self.folder}: its folder {folder} is in the source; choose another"
                )
            for part in (Path(folder), *Path(folder).parents):
                path = self.folder / part
                if Path(os.path.realpath(path)) != real / part or path.is_file():
                    raise JobError(
                        f"{path}: a link or file is where the output needs a folder; move it"
                    )

    def _refuse_files(self, going: list[str]) -> None:
        """No folder may go, and no file that the run reads, whatever links lead to it."""
        real, paths = cache(os.path.realpath), set()
        for name in going:
            if os.path.isdir(path := f"{self.folder}/{name}") and not os.path.islink(path):
                raise JobError(f"{path}: a folder is in the way of an output file; move it")
            paths.add(os.path.normcase(f"{real(os.path.dirname(path))}/{os.path.basename(name)}"))
        for path in self._inputs() if set(going) - {MANIFEST} else ():
            if os.path.normcase(os.path.realpath(path)) in paths:
                raise UsageError(f"{path}: this input would be replaced; choose another folder")
