"""List a folder or zip of shape files: an entry for each shape, by a pattern."""

import itertools
import os
import re
from collections import Counter, defaultdict

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds.binary import require_whole_rows
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.messages import Flag, Text, counted, some
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources import packs
from modelnet_tool.sources.entry import Entry, suffix_of
from modelnet_tool.sources.folders import file_kinds
from modelnet_tool.sources.folders.arrangement import Arrangement, choose_pattern
from modelnet_tool.sources.folders.label_paths import LabelFiles
from modelnet_tool.sources.folders.own_output import inherit_records, without_inner_output
from modelnet_tool.sources.folders.patterns import (
    Place,
    best_matches,
    filled,
    matcher,
    place_of,
    spelt_suffix,
    wrapping_folders,
)
from modelnet_tool.sources.folders.source_lists import apply_own_lists
from modelnet_tool.sources.folders.suggestions import pattern_advice
from modelnet_tool.sources.readers.file_reader import FileReader
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import File, Store
from modelnet_tool.sources.tables.split_lists import is_list_name


def list_files(store: Store, settings: SourceSettings) -> Source:
    """The source in a folder or zip that has files of shapes, and not shards."""
    pattern = settings.pattern
    if pattern and "{name}" not in pattern:
        raise UsageError(Flag("pattern") + " needs {name}, as in '{class}/{name}.ply'")
    own_suffix = spelt_suffix(pattern or "")
    files, manifest, home = without_inner_output(
        store,
        store.files(),
        has_shapes=lambda others: bool(file_kinds.shape_files(store, others, own_suffix)),
    )
    label_files = LabelFiles(store, settings.parts, files)
    if manifest and not pattern:
        source = packs.list_our_files(store, home, manifest, settings)
    else:
        inputs = store.paths_within(settings.tables()) | label_files.paths
        files = _without_split_lists(store, files, settings.labels)
        candidates = [file for file in files if file.path not in inputs]
        shapes = file_kinds.shape_files(store, candidates, own_suffix)
        if not shapes:
            raise _no_shapes(store, candidates, label_files)
        source = _list_by_pattern(store, settings, shapes, files)
        source.mark_taken(inputs)
        if manifest:
            inherit_records(source, packs.list_our_files(store, home, manifest, settings))
    label_files.attach(source)
    return source


def find_namesakes(source: Source) -> tuple[Entry, Entry] | None:
    """Sort the entries, and give two different shapes of one class, split and name, if any."""
    source.sort()
    for first, second in itertools.pairwise(source.entries):
        if first.name != second.name or first.id == second.id:
            continue
        if (first.class_name, first.split) == (second.class_name, second.split):
            return first, second
    return None


def _list_by_pattern(
    store: Store, settings: SourceSettings, shapes: list[File], files: list[File]
) -> Source:
    """List by --pattern, or else by a built-in one. `shapes`: the `files` that may be shapes."""
    if not settings.pattern:
        shapes = file_kinds.of_one_kind(store, shapes)
    paths = [file.path for file in shapes]
    if settings.pattern:
        root, pattern, matches = _arrangement_by(settings.pattern, paths)
    else:
        root, pattern, matches = choose_pattern(paths, store.shown)
    match_of = {match.string: match for match in matches}
    taken = [file for file in shapes if file.path in match_of]
    if settings.pattern:
        taken = file_kinds.of_one_kind(store, taken)
    store.require_readable(taken)

    if "{part}" in pattern:
        entries = _entries_of_parts(root, pattern, taken, match_of)
    else:
        entries = [Entry.of_file(*place_of(match_of[file.path]), file) for file in taken]
    reader = FileReader.of(store, settings)
    source = Source(reader, root + pattern, entries, classes=[], has_splits="{split}" in pattern)
    _require_unique_names(source, paths)
    if spelt_suffix(pattern) == ".bin":
        _require_whole_rows(source, taken)

    shape_paths = set(paths)
    apply_own_lists(source, root, [file for file in files if file.path not in shape_paths])
    source.sort()
    used = {file.path for entry in source.entries for file in entry.files}
    used.update(source.lists)
    unused = [file.path for file in files if file.path not in used]
    source.not_taken = file_kinds.without_companions(unused, taken)
    source.note_unlisted(unused)
    return source


def _arrangement_by(pattern: str, paths: list[str]) -> Arrangement:
    root, matches = best_matches(matcher(pattern), paths, wrapping_folders(paths))
    if not matches:
        problem = Flag("pattern") + f" {pattern!r} takes none of the shapes, such as {paths[0]}"
        raise UsageError(problem + "; say how they lie" + pattern_advice(paths))
    return Arrangement(root, pattern, matches)


def _entries_of_parts(
    root: str, pattern: str, files: list[File], match_of: dict[str, re.Match[str]]
) -> list[Entry]:
    """An entry for each group of files of one class, split and name. `files` are sorted."""
    files_at: dict[Place, list[File]] = defaultdict(list)
    for file in files:
        files_at[place_of(match_of[file.path])].append(file)
    entries = []
    for place, part_files in files_at.items():
        words = match_of[part_files[0].path].groupdict() | {"part": "*"}
        entry = Entry(
            *place,
            id=root + filled(pattern, words),
            files=tuple(part_files),
            size=sum(max(file.size, 0) for file in part_files),
            part_names=tuple(match_of[file.path]["part"] for file in part_files),
        )
        entries.append(entry)
    return entries


def _require_unique_names(source: Source, paths: list[str]) -> None:
    if namesakes := find_namesakes(source):
        first, second = namesakes
        shape = f"{second.class_name}/{second.name}"
        problem = f"it and {source.store.show(first.id)} both name the shape {shape}"
        advice = "; rename one, or say how the files lie" + pattern_advice(paths)
        raise DataError(problem + advice, path=source.store.show(second.id))


def _require_whole_rows(source: Source, files: list[File]) -> None:
    """Refuse the whole source if any .bin file is not a whole number of rows.

    If --columns is wrong, some files still divide into rows by chance, and would be misread.
    """
    for file in files:
        try:
            require_whole_rows(max(file.size, 0), source.reader.columns)
        except DataError as error:
            raise error.at(source.store.show(file.path)) from None


def _without_split_lists(store: Store, files: list[File], labels: str | None) -> list[File]:
    """The files, less the split lists in the folder that --labels names, which may be the root."""
    if not labels or not os.path.isdir(labels):
        return files
    for folder in store.paths_within([labels]):
        prefix = "" if folder == "." else f"{folder}/"
        inside = [file for file in files if file.path.startswith(prefix)]
        named = [file for file in inside if is_list_name(file.path, of_splits=True)]
        lists = set(named).difference(file_kinds.shape_files(store, named))
        files = [file for file in files if file not in lists]
    return files


def _no_shapes(store: Store, files: list[File], label_files: LabelFiles) -> DataError:
    """The refusal of a source in which no file has a suffix that we read."""
    suffixes = Counter(suffix_of(file.path) for file in files)
    problem = f"found no shapes among its {counted(len(files), 'file')}"
    if suffixes:
        counts = [
            f"{count:,} {suffix or 'with no suffix'}" for suffix, count in suffixes.most_common()
        ]
        problem += f" ({some(counts, 5)})"
    advice: Text
    if label_files.paths:
        count = len(label_files.paths)
        advice = Flag("parts") + f" takes {count:,} more as labels, so make its path narrower"
    elif not suffixes.keys().isdisjoint(file_kinds.CONTAINER_SUFFIXES):
        advice = "unpack its archives, or name the folder of its shards"
    else:
        advice = (
            f"convert them to one of {' '.join(FORMATS)}, or read them in Python and give "
            "pack a list of Shape"
        )
        advice += _advice_on_unknown_suffix(store, files, suffixes)
    return DataError(f"{problem}; " + advice, path=store.shown)


def _advice_on_unknown_suffix(store: Store, files: list[File], suffixes: Counter[str]) -> Text:
    """How to take the files as they are, if they may be clouds."""
    for suffix, _ in suffixes.most_common(3):
        with_suffix = [file for file in files if suffix_of(file.path) == suffix]
        paths = [file.path for file in with_suffix]
        if suffix == ".bin":
            for columns in ("x,y,z,-", "x,y,z", "x,y,z,-,-"):
                row_size = 4 * len(columns.split(","))
                if all(file.size % row_size == 0 for file in with_suffix):
                    about_columns = ". If they are rows of float32, name every column, as in "
                    about_pattern = ", and say how they lie" + pattern_advice(paths)
                    return about_columns + Flag("columns", columns) + about_pattern
        elif suffix and file_kinds.looks_like_cloud(store, with_suffix[0]):
            return f". The {suffix} files look like text clouds: take them" + pattern_advice(paths)
    return ""
