"""List a source by its names, lists and manifest, without opening a shape."""

import os
import re
from collections import defaultdict

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.sources.arrangement import EXPECTED, arrange
from modelnet_tool.sources.classes import read_class_list
from modelnet_tool.sources.entry import Entry, Known, Reader, Source, suffix_of
from modelnet_tool.sources.shapenet import CATEGORIES, read_categories
from modelnet_tool.sources.split_lists import CLASS_LIST, apply_lists, is_list
from modelnet_tool.sources.store import File, Store
from modelnet_tool.storage.manifest import (
    MANIFEST,
    PUBLISHING,
    STAGING,
    UNFINISHED,
    Manifest,
    is_ours,
    parse_manifest,
)

_PROSE = re.compile(r"(.*/)?(readme|licen[cs]e|citation)[^/]*\.txt", re.IGNORECASE)


def list_source(where: str | os.PathLike[str]) -> Source:
    store = Store.at(where)
    files, manifest, home = _without_our_output(store, store.files())
    holds = {FORMATS[suffix].holds for f in files if (suffix := suffix_of(f.path)) in FORMATS}
    suffixes = [s for s, form in FORMATS.items() if form.holds != "text" or "mesh" not in holds]
    shapes = [
        file
        for file in files
        if suffix_of(file.path) in suffixes and not _PROSE.fullmatch(file.path)
    ]
    if manifest and manifest.settings["command"] != "pack":
        present = {file.path for file in shapes}
        shapes += [File(home + r.file) for r in manifest.files if home + r.file not in present]
    root, places = arrange(file.path for file in shapes if not _may_be_list(file))

    entries = []
    for file in shapes:
        folder, _, name = file.path.rpartition("/")
        if place := places.get(folder):
            stem = place.name or name.rpartition(".")[0]
            entries.append(Entry(place.class_name, place.split or "train", stem, file))
    if not entries:
        raise DataError(
            f"found no shapes among its {len(files):,} files. Expected one of\n"
            f"{EXPECTED}\nwhere a shape's suffix is one of {' '.join(FORMATS)}",
            path=store.shown,
        )
    _check_names(store, entries)
    has_splits = any(place.split for place in places.values())
    source = Source(Reader(store), entries, [], has_splits)
    _read_lists(source, root, files)
    if manifest and manifest.settings["command"] != "pack":
        _apply_manifest(source, manifest, home)

    source.entries.sort(key=lambda entry: (entry.class_name, entry.name, entry.split))
    taken = {entry.file.path for entry in source.entries}
    taken.update(source.lists, [home + MANIFEST] if manifest else [])
    source.not_taken = [file.path for file in files if file.path not in taken]
    for path in filter(lambda path: path.endswith("/"), source.not_taken):
        message = "the folder can't be listed; check its permissions"
        source.unlisted[path] = DataError(message, path=store.show(path))
    return source


def _may_be_list(file: File) -> bool:
    name = file.path.rpartition("/")[2]
    return name[-1] in "tT" and (is_list(name) or name == CATEGORIES)


def _without_our_output(store: Store, files: list[File]) -> tuple[list[File], Manifest | None, str]:
    """Drop subfolders that we wrote. Also give the source's own manifest, and its folder."""
    outputs: dict[str, dict[str, File]] = defaultdict(dict)
    for file in files:
        for marker in (MANIFEST, PUBLISHING, STAGING) if file.path[-1] in "nl" else ():
            if f"/{file.path}".endswith(f"/{marker}") and (
                marker != MANIFEST or (file.size > 0 and is_ours(store.read(file)))
            ):
                outputs[file.path.removesuffix(marker)][marker] = file
    if not outputs:
        return files, None, ""
    home = ""
    ours = tuple(folder for folder in outputs if folder)
    rest = [file for file in files if not file.path.startswith(ours)]
    if ours and not any("/" in f.path and suffix_of(f.path) in FORMATS for f in rest):
        # With no other shapes, one such folder is the source itself in a wrapping.
        home = min(ours) if all(folder.startswith(min(ours)) for folder in ours) else ""
        ours = tuple(folder for folder in ours if folder != home)
        rest = [file for file in files if not file.path.startswith(ours)]
    markers = outputs[home]
    rest = [file for file in rest if file.path not in (home + STAGING, home + PUBLISHING)]
    if file_ := markers.get(MANIFEST):
        return rest, parse_manifest(store.read(file_), store.show(file_.path)), home
    if PUBLISHING in markers:
        raise DataError(f"the folder is incomplete: {UNFINISHED}", path=store.show(home))
    return rest, None, home


def _check_names(store: Store, entries: list[Entry]) -> None:
    entries.sort(key=lambda entry: (entry.class_name, entry.name, entry.split))
    for before, entry in zip([None, *entries], entries, strict=False):
        if before and before[:3] == entry[:3]:
            raise DataError(
                f"it and {store.show(before.file.path)} both name the shape "
                f"{entry.class_name}/{entry.name}; remove or rename one",
                path=store.show(entry.file.path),
            )
    for group in {entry.class_name for entry in entries}:
        if group.splitlines() != [group.strip()]:
            message = f"the class {group!r} can't be a line of a list; rename its folder"
            raise DataError(message, path=store.shown)


def _read_lists(source: Source, root: str, files: list[File]) -> None:
    """Set the splits, the classes and the synsets from the lists in the source's root."""
    store = source.store
    lists = {
        name: file
        for file in files
        if file.path.startswith(root)
        and file.path[-1] in "tTnN"
        and (is_list(name := file.path[len(root) :]) or name == CATEGORIES)
    }
    source.lists = [file.path for file in lists.values()]
    listed = None if source.has_splits else apply_lists(store, root, lists, source.entries)
    if listed:
        source.entries, source.has_splits = listed.entries, True
        if count := listed.in_two_splits:
            source.notes.append(f"Shapes that the source's lists put in two splits: {count:,}.")
        if not listed.entries:
            message = "the lists of splits name none of the shapes; a line is <class>/<name>"
            raise DataError(message, path=store.show(root))

    found = {entry.class_name for entry in source.entries}
    options = {}
    if CATEGORIES in lists:
        source.synsets = read_categories(store, lists[CATEGORIES])
        names = {synset: name for name, synset in source.synsets.items()}
        source.entries = [
            e._replace(class_name=names.get(e.class_name, e.class_name)) for e in source.entries
        ]
        found = {names.get(group, group) for group in found}
        options[CATEGORIES] = list(source.synsets)
    else:
        prefixes = {n: (m["prefix"] or "").lower() for n in lists if (m := CLASS_LIST.fullmatch(n))}
        own = [name for name, prefix in prefixes.items() if listed and prefix == listed.prefix]
        for name in own or prefixes:
            options[name] = read_class_list(store.read(lists[name]), store.show(root + name), found)
    whole = [classes for classes in options.values() if found <= set(classes)]
    if options and not whole:
        name, classes = max(options.items(), key=lambda option: len(option[1]))
        message = f"it lacks the class {min(found - set(classes))!r}; add that, or remove the list"
        raise DataError(message, path=store.show(root + name))
    source.classes = min(whole, key=len) if whole else sorted(found)


def _apply_manifest(source: Source, manifest: Manifest, home: str) -> None:
    records = {home + record.file: record for record in manifest.files}
    for index, entry in enumerate(source.entries):
        if record := records.get(entry.file.path):
            source.entries[index] = entry._replace(known=Known(record.facts.steps, record.sha256))
    source.classes = manifest.classes + sorted({*source.classes} - {*manifest.classes})
    source.synsets = manifest.synsets
    source.has_splits = manifest.has_splits or any(e.split != "train" for e in source.entries)
    if manifest.skipped:
        source.notes.append(f"The source was made without {len(manifest.skipped):,} bad files.")
