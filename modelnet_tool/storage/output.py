"""The output folder: what a run may change in it, and how a finished run takes its place."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.storage.earlier import EarlierOutput
from modelnet_tool.storage.manifest import MANIFEST, PATH_LIST, Manifest, read_manifest
from modelnet_tool.storage.plan import FOREIGN, Plan, plan_changes
from modelnet_tool.storage.publishing import finish_publishing, publish
from modelnet_tool.storage.record import Record
from modelnet_tool.storage.staging import Staging
from modelnet_tool.storage.system import sync_all

_MATCHES_NOTHING = "(?!)"


class LoaderNames(NamedTuple):
    """Regular expressions for the names in OUT to which a layout's loaders give a meaning.

    rivals: files that a loader would take for part of the output.
    caches: files that a loader derives from the output, and would go on using after it changes.
    globbed: any other name that a loader would take, which is only pointed out.
    """

    rivals: str = _MATCHES_NOTHING
    caches: str = _MATCHES_NOTHING
    globbed: str = _MATCHES_NOTHING


class Inputs(NamedTuple):
    """What a run must not write to.

    root: the source's real path, or None if it has no files. paths: gives each file that is read.
    """

    root: str | None
    paths: Callable[[], Iterable[str]]


class Output:
    """The folder OUT, for the one run that has claimed it."""

    def __init__(self, out: Path, overwrite: bool, names: LoaderNames, inputs: Inputs) -> None:
        self.folder = out
        self._overwrite = overwrite
        self._names = names
        self._inputs = inputs
        finish_publishing(out)
        try:
            manifest = read_manifest(out)
        except DataError:
            if not overwrite:
                raise
            manifest = None
        self.earlier = EarlierOutput(out, manifest)

    def forbids(self, record: Record) -> bool:
        """Whether a new file differs from the earlier output, though --overwrite was not given."""
        if self._overwrite or not self.earlier.manifest:
            return False
        return self.earlier.listed.get(record.file) != record.sha256

    def plan(
        self, files: Mapping[str, str | None], sidecars: Container[str], why: str = ""
    ) -> Plan:
        """What publishing these files would do. Raises if that needs --overwrite, or is unsafe.

        files: the checksum of each file, or None if it is not made yet.
        sidecars: the files among them that hold no shapes.
        why: how the output differs from the earlier one, if that is known already.
        """
        names = os.listdir(self.folder)
        # Some file systems ignore letter case.
        top_names = {name.lower() for name in names}
        files_by_folder = defaultdict(list)

        def present(name: str) -> str | None:
            if name.partition("/")[0].lower() not in top_names:
                return None
            files_by_folder[name.rpartition("/")[0]].append(name)
            return self.earlier.checksum(name)

        plan = plan_changes(
            self.earlier.listed if self.earlier.manifest else None,
            files.items(),
            present,
            rivals=_matching(self._names.rivals, names),
            caches=_matching(self._names.caches, names),
            sidecars=sidecars,
            is_path_list=PATH_LIST.fullmatch,
        )
        to_remove = list(plan.remove)
        if os.path.lexists(self.folder / MANIFEST):
            to_remove.append(MANIFEST)
            if not self.earlier.manifest:
                plan.losses[MANIFEST] = FOREIGN
        for folder, folder_files in files_by_folder.items():
            if not plan.keep.issuperset(folder_files):
                self._require_own_folder(folder)
        self._require_removable(to_remove)
        if (why or plan.changes or plan.losses) and not self._overwrite:
            raise self._refusal(plan, why)
        return plan

    def replace(self, manifest: Manifest, staging: Staging) -> Plan:
        """Publish a finished run, each of whose files is in place or in staging."""
        files = manifest.checksums()
        if len(files) < len(manifest.files) + len(manifest.sidecars):
            raise JobError(f"{self.folder}: two files of the output would have the same name")
        plan = self.plan(files, manifest.sidecar_sha256)
        fresh = [name for name in files if name not in plan.keep]

        unchanged = not fresh and not plan.remove and manifest == self.earlier.manifest
        if unchanged and not os.path.islink(self.folder / MANIFEST):
            os.utime(self.folder / MANIFEST)
            return plan

        if self.earlier.manifest:
            for name in fresh:
                if not os.path.exists(staging.files / name):
                    raise JobError(f"{self.folder / name}: it changed during the run; run it again")
        if not all(map(PATH_LIST.fullmatch, fresh)):
            plan.alters_data = True
        staging.prune(fresh)
        staging.put(MANIFEST, manifest.lines())
        sync_all(staging.files, [*fresh, MANIFEST])
        publish(self.folder, [MANIFEST, *self._lists_first(plan.remove)], [*fresh, MANIFEST])
        return plan

    def notes(self, plan: Plan, manifest: Manifest) -> Iterator[Text]:
        """Notes on foreign or edited files that went, and on strays that a loader would take."""
        for kind in sorted(set(plan.losses.values())):
            names = ", ".join(name for name, its_kind in plan.losses.items() if its_kind == kind)
            yield "Replaced or removed, as " + Flag("overwrite") + f" allows ({kind}): {names}."
        strays = set(_matching(self._names.globbed, os.listdir(self.folder)))
        strays -= {record.file for record in manifest.files}
        if strays:
            shown = some(sorted(strays), 10)
            yield f"Not part of this output, but loaders that glob will take: {shown}."

    def _lists_first(self, names: list[str]) -> list[str]:
        """Lists are removed before the files that they name."""
        manifest = self.earlier.manifest
        if manifest is None:
            return names
        shape_files = {record.file for record in manifest.files}
        return sorted(names, key=shape_files.__contains__)

    def _refusal(self, plan: Plan, why: str) -> JobError:
        if plan.changes and not why:
            # The refusal may come before most files are made, so these need not be all.
            why = f"for a start, {some(plan.changes)} would change or be added"
        what = f"output ({why})" if why else "files"
        text = f"{self.folder}: it holds other {what}.\n"
        if plan.losses:
            text += f"These {len(plan.losses):,} would be removed or replaced:\n"
            for name, kind in list(plan.losses.items())[:10]:
                text += f"  {name}: {kind}\n"
        advice = "Add " + Flag("overwrite", True) + " to go on, or choose another folder."
        return JobError(text + advice)

    def _require_own_folder(self, folder: str) -> None:
        """A folder in which something changes must not be a link, nor lie in the source."""
        real_out = Path(os.path.realpath(self.folder))
        root = self._inputs.root
        if root and (real_out / folder).is_relative_to(root) and not real_out.is_relative_to(root):
            raise UsageError(f"{self.folder}: its folder {folder} is in the source; choose another")
        for part in (Path(folder), *Path(folder).parents):
            path = self.folder / part
            if Path(os.path.realpath(path)) != real_out / part or path.is_file():
                raise JobError(
                    f"{path}: a link or file is where the output needs a folder; move it"
                )

    def _require_removable(self, names: list[str]) -> None:
        """Refuse to remove a folder, or a file that the run reads, whatever links lead to it."""
        real_folder = cache(os.path.realpath)
        real_paths = set()
        for name in names:
            path = f"{self.folder}/{name}"
            if os.path.isdir(path) and not os.path.islink(path):
                raise JobError(f"{path}: a folder is in the way of an output file; move it")
            folder, file = os.path.split(path)
            real_paths.add(os.path.normcase(f"{real_folder(folder)}/{file}"))
        if set(names) <= {MANIFEST}:
            return
        for path in self._inputs.paths():
            if os.path.normcase(os.path.realpath(path)) in real_paths:
                raise UsageError(f"{path}: this input would be replaced; choose another folder")


def _matching(pattern: str, names: list[str]) -> list[str]:
    return sorted(name for name in names if re.fullmatch(pattern, name))
