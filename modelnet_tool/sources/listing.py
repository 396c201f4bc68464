"""List a folder or zip of shape files by their names, its lists and its manifest."""

import contextlib
import re
from collections import defaultdict

from modelnet_tool.axes import UNTURNED
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.model.history import History
from modelnet_tool.sources.entry import (
    PART_NAMES,
    UNLABELED,
    Entry,
    Known,
    Reader,
    Source,
    suffix_of,
)
from modelnet_tool.sources.patterns import SPLIT_WORDS, TREE, choose_pattern, find_root, matcher
from modelnet_tool.sources.split_lists import is_list, read_lists
from modelnet_tool.sources.store import ARCHIVES, SHARD_SUFFIXES, File, Store
from modelnet_tool.storage.manifest import (
    MANIFEST,
    PUBLISHING,
    STAGING,
    UNFINISHED,
    Manifest,
    is_ours,
    parse_manifest,
)

_NO_STEPS, _UPRIGHT = History(), History(axes=UNTURNED)
_BARE, _WITH_NORMALS = ("x", "y", "z", "label"), ("x", "y", "z", "nx", "ny", "nz", "label")
_PROSE = re.compile(r"(readme|licen[cs]e|citation).*\.txt", re.IGNORECASE)


def list_files(reader: Reader, pattern: str | None, tables: set[str]) -> Source:
    """`tables` are the paths, within the source, of files that options name."""
    store = reader.store
    files, manifest, home = _without_our_output(store, store.files())
    shapes = [file for file in files if _may_be_shape(file) and file.path not in tables]
    if manifest:
        present = {file.path for file in shapes}
        listed = (File(home + record.file) for record in manifest.files)
        shapes += [file for file in listed if file.path not in present and _may_be_shape(file)]
    if not shapes:
        archives = any(suffix_of(file.path) in (".zip", *ARCHIVES) for file in files)
        archives |= any(suffix_of(file.path) in SHARD_SUFFIXES for file in files)
        advice = (
            "unpack its archives, or name the folder of its shards"
            if archives
            else f"one ends in {' '.join(FORMATS)}"
        )
        raise DataError(
            f"found no shapes among its {len(files):,} files; {advice}", path=store.shown
        )

    if pattern and "{name}" not in pattern:
        raise UsageError("--pattern needs {name}, as in '{class}/{name}.ply'")
    if pattern:
        root = find_root(pattern, [file.path for file in shapes])
    elif manifest and (manifest.file_pattern or manifest.settings["command"] != "pack"):
        root, pattern = home, manifest.file_pattern or TREE
    else:
        shapes = _of_one_kind(reader, shapes)
        root, pattern = choose_pattern([file.path for file in shapes], store.shown)
    match = matcher(pattern).fullmatch
    taken = [file for file in shapes if file.path.startswith(root) and match(file.path, len(root))]
    if not taken:
        raise UsageError(
            f"--pattern {pattern!r} takes none of the shapes, such as {shapes[0].path}"
        )

    entries, classes = [], {}  # type: ignore[var-annotated]
    for file in taken if manifest else _of_one_kind(reader, taken):
        place = match(file.path, len(root)).groupdict()  # type: ignore[union-attr]
        class_name, split = place.get("class", UNLABELED), place.get("split", "train").lower()
        entries.append(
            Entry(
                classes.setdefault(class_name, class_name), SPLIT_WORDS[split], place["name"], file
            )
        )
    store.require_readable(entry.file for entry in entries)
    source = Source(reader, root + pattern, entries, [], has_splits="{split}" in pattern)
    source.check_names()
    read_lists(source, root, files)
    if manifest:
        _apply_manifest(source, manifest, home)
    source.entries.sort(key=lambda entry: (entry.class_name, entry.name, entry.split))

    used = {entry.file.path for entry in source.entries}
    used.update(
        source.lists,
        tables,
        [home + name for name in (MANIFEST, *manifest.sidecars)] if manifest else [],
    )
    source.not_taken = [file.path for file in files if file.path not in used]
    for path in filter(lambda path: path.endswith("/"), source.not_taken):
        message = "the folder can't be listed; check its permissions"
        source.unlisted[path] = DataError(message, path=store.show(path))
    return source


def _may_be_shape(file: File) -> bool:
    suffix, name = suffix_of(file.path), file.path.rpartition("/")[2]
    return suffix in FORMATS and not (
        suffix == ".txt" and (is_list(name) or _PROSE.fullmatch(name))
    )


def _of_one_kind(reader: Reader, shapes: list[File]) -> list[File]:
    """Text beside meshes is notes, unless there is more of it and it reads as clouds."""
    kinds = [FORMATS[suffix_of(file.path)].holds for file in shapes]
    if "mesh" not in kinds or "text" not in kinds:
        return shapes
    stray, texts = "text", [f for f, kind in zip(shapes, kinds, strict=True) if kind == "text"]
    for file in texts[:: len(texts) // 3 + 1] if len(texts) > kinds.count("mesh") else ():
        with contextlib.suppress(DataError):
            stray = "mesh" if len(reader.read(Entry("", "", "", file)).points) > 7 else stray  # type: ignore[union-attr]
    return [file for file, kind in zip(shapes, kinds, strict=True) if kind != stray]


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
    if ours and not any(map(_may_be_shape, rest)):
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


def _apply_manifest(source: Source, manifest: Manifest, home: str) -> None:
    """A tree's clouds keep their steps. A data set's are centred anew, as each layout wants."""
    records = {home + record.file: record for record in manifest.files}
    packed = manifest.settings["command"] == "pack"
    for index, entry in enumerate(source.entries):
        if record := records.get(entry.file.path):
            facts, columns = record.facts, None
            stored = facts.attributes or ()
            if FORMATS[entry.suffix].holds == "text" and "colors" not in stored:
                columns = _WITH_NORMALS if "normals" in stored else _BARE if packed else None
            steps = (_UPRIGHT if facts.axes else _NO_STEPS) if packed else facts.history
            source.entries[index] = entry._replace(known=Known(steps, record.sha256, columns))
    if PART_NAMES in manifest.sidecars:
        source.read_part_names(source.store.find(home, PART_NAMES))
    if not packed:
        source.classes = manifest.classes + sorted({*source.classes} - {*manifest.classes})
        source.synsets = manifest.synsets
    source.has_splits = manifest.has_splits or any(e.split != "train" for e in source.entries)
    if manifest.skipped:
        source.notes.append(f"The source was made without {len(manifest.skipped):,} bad files.")
