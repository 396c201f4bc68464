"""Find this tool's own output among a source's files. It is passed over, or is the source."""

from collections.abc import Callable
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import File, Store
from modelnet_tool.sources.tables.classes import sorted_classes
from modelnet_tool.storage.manifest import (
    MANIFEST,
    PUBLISHING,
    STAGING,
    UNFINISHED,
    Manifest,
    is_ours,
    parse_manifest,
)

# A folder that holds one of these was written by this tool.
_MARKERS = (MANIFEST, PUBLISHING, STAGING)


class SourceFiles(NamedTuple):
    """A source's files, less any output of this tool that lies among them.

    manifest: the source's manifest, if the source is itself an output of this tool.
    home: the folder that holds the manifest, as a prefix of paths: "out/", or "" for the root.
    """

    files: list[File]
    manifest: Manifest | None = None
    home: str = ""


def without_inner_output(
    store: Store, files: list[File], has_shapes: Callable[[list[File]], bool]
) -> SourceFiles:
    """Drop the folders that we wrote. If there are no other shapes, one of them is the source."""
    markers = _markers_by_folder(store, files)
    if not markers:
        return SourceFiles(files)
    inner = sorted(folder for folder in markers if folder)
    home = ""
    if inner and "" not in markers:
        is_one_output = all(folder.startswith(inner[0]) for folder in inner)
        if is_one_output and not has_shapes(_outside(inner, files)):
            home = inner.pop(0)
    staging = (home + STAGING, home + PUBLISHING)
    rest = [file for file in _outside(inner, files) if file.path not in staging]

    own_markers = markers.get(home, {})
    if file := own_markers.get(MANIFEST):
        return SourceFiles(rest, parse_manifest(store.read(file), store.show(file.path)), home)
    if PUBLISHING in own_markers:
        raise DataError(f"the folder is incomplete: {UNFINISHED}", path=store.show(home))
    if STAGING in own_markers and not has_shapes(rest):
        problem = "the run that writes it has not finished; run that command again"
        raise DataError(f"the folder is incomplete: {problem}", path=store.show(home))
    return SourceFiles(rest)


def inherit_records(source: Source, ours: Source) -> None:
    """Where --pattern has listed an output of ours, add what our records say of its files.

    ours: the same output, listed by its manifest.
    """
    originals = {entry.files[0].path: entry for entry in ours.entries}
    taken = {entry.files[0].path for entry in source.entries}
    # A copy stays in its original's `others`, so that the two can't end up in different splits.
    paths_of_others: set[str] = set()
    for path in taken.intersection(originals):
        paths_of_others.update(other.files[0].path for other in originals[path].others)

    entries = []
    for entry in source.entries:
        path = entry.files[0].path
        if path in paths_of_others:
            continue
        if path in originals and not entry.part_names:
            entry = _with_record(entry, originals[path])
        entries.append(entry)
    source.entries = entries
    source.mark_taken([*ours.lists, *paths_of_others])
    source.manifest = ours.manifest
    source.predates_table = ours.predates_table
    source.has_part_ids = ours.has_part_ids
    source.part_names = ours.part_names
    source.has_splits = ours.has_splits or any(entry.split != "train" for entry in entries)
    source.notes += ours.notes
    if ours.manifest and not ours.manifest.is_pack:
        source.classes = ours.classes + sorted_classes(set(source.classes) - set(ours.classes))
        source.synsets = ours.synsets


def _with_record(entry: Entry, recorded: Entry) -> Entry:
    return recorded._replace(class_name=entry.class_name, split=entry.split, name=entry.name)


def _markers_by_folder(store: Store, files: list[File]) -> dict[str, dict[str, File]]:
    """For each folder that we wrote, such as "out/", the files of `_MARKERS` that it holds."""
    markers: dict[str, dict[str, File]] = {}
    for file in files:
        if not file.path.endswith(_MARKERS):
            continue
        marker = next(marker for marker in _MARKERS if file.path.endswith(marker))
        folder = file.path.removesuffix(marker)
        if folder and not folder.endswith("/"):
            continue
        if marker == MANIFEST and (file.size <= 0 or not is_ours(store.read(file))):
            continue
        markers.setdefault(folder, {})[marker] = file
    return markers


def _outside(folders: list[str], files: list[File]) -> list[File]:
    prefixes = tuple(folders)
    return [file for file in files if not file.path.startswith(prefixes)]
