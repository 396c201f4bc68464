"""List a tree, or a pack with files for each shape, from its manifest and its table of shapes.

A pack is an output of `pack`. A tree is another command's: `<class>/<split>/<name>.<format>`.
A row is the entry of one stored mesh or cloud, before copies are grouped with their originals.
"""

import os

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.messages import Flag, counted
from modelnet_tool.model.history import History
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources.entry import Entry, Stored, suffix_of
from modelnet_tool.sources.folders.patterns import TREE, matcher, place_of
from modelnet_tool.sources.packs import earlier_formats
from modelnet_tool.sources.packs.folder import is_shard
from modelnet_tool.sources.packs.grouping import as_shapes
from modelnet_tool.sources.packs.scenes import holds_scenes
from modelnet_tool.sources.packs.sidecars import ShapeTable, note_edited_lists, read_part_names
from modelnet_tool.sources.readers.file_reader import FileReader
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import File, Store
from modelnet_tool.sources.tables.classes import sorted_classes
from modelnet_tool.storage.manifest import MANIFEST, STAGING, Manifest
from modelnet_tool.storage.record import Record

# Format version 1 recorded no pattern, and had one layout of files besides trees.
_FIRST_TEXT_PATTERN = "{class}/{name}.txt"


def list_our_files(store: Store, home: str, manifest: Manifest, settings: SourceSettings) -> Source:
    """The output that lies in a folder or zip under the prefix `home`, such as "out/" or "".

    A listed file that is gone stays an entry, which can't be read. Files that a user added to a
    tree are taken too, unless --pattern is given, in which case the caller chooses among them.
    """
    if any(is_shard(record.file) for record in manifest.files):
        if settings.pattern:
            # The pattern takes files other than the shards, and our records say nothing of them.
            return Source(FileReader.of(store, settings), settings.pattern, [], [], False)
        raise _shards_out_of_reach(store, home)
    recorded = [home + record.file for record in manifest.files]
    files = _files_of_output(store, home, set(recorded), settings)
    pattern = manifest.file_pattern or (_FIRST_TEXT_PATTERN if manifest.is_pack else TREE)
    source = Source(
        reader=FileReader.of(store, settings),
        pattern=home + pattern,
        entries=[],
        classes=manifest.classes,
        has_splits=manifest.has_splits,
        synsets=manifest.synsets,
        manifest=manifest,
        predates_table=earlier_formats.has_copies(manifest),
        part_names=read_part_names(store, home, manifest),
    )
    if manifest.has_table:
        rows = _rows_of_table(store, home, manifest, files)
        note_edited_lists(source, home, manifest)
    elif manifest.is_pack:
        rows = _rows_of_earlier_pack(source, home, manifest, files, pattern)
    else:
        rows = _rows_of_earlier_tree(home, manifest, files)
    if not manifest.is_pack and not settings.pattern:
        rows += _added_to_tree(home, files, set(recorded))
        _require_one_file_a_shape(store, rows)
    if not rows:
        raise DataError("its lists name no shapes; make this folder again", path=store.show(home))
    store.require_readable(file for row in rows for file in row.files)

    source.entries = as_shapes(rows)
    source.sort()
    added_classes = {row.class_name for row in rows}.difference(source.classes)
    source.classes = source.classes + sorted_classes(added_classes)
    source.has_splits |= any(row.split != "train" for row in rows)
    # `rows_in_order` follows the order of these.
    source.lists = [*recorded, home + MANIFEST, *(home + name for name in manifest.sidecars)]
    _account_for_other_files(source, files, rows)
    if manifest.skipped:
        skipped = counted(len(manifest.skipped), "bad file")
        source.notes.append(f"The source was made without {skipped}.")
    return source


def _shards_out_of_reach(store: Store, home: str) -> DataError:
    if not os.path.isdir(store.root):
        return DataError("shards can't be read in a zip; unpack it first", path=store.shown)
    if home:
        return DataError(f"name the folder of its shards, {store.show(home)}", path=store.shown)
    advice = "; pack the set again with " + Flag("overwrite", True)
    return DataError("its shards are missing" + advice, path=store.shown)


def _files_of_output(
    store: Store, home: str, recorded: set[str], settings: SourceSettings
) -> dict[str, File]:
    """The store's files by path, less the tables that options name and other outputs of ours."""
    files = store.files()
    nested = []
    for file in files:
        folder, _, name = file.path.rpartition("/")
        is_below_home = len(folder) > len(home)
        if is_below_home and name in (MANIFEST, STAGING):
            nested.append(f"{folder}/")
    left_out = {home + STAGING, *store.paths_within(settings.tables())}
    outputs = tuple(nested)
    kept = (file for file in files if file.path in recorded or not file.path.startswith(outputs))
    return {file.path: file for file in kept if file.path not in left_out}


def _rows_of_table(
    store: Store, home: str, manifest: Manifest, files: dict[str, File]
) -> list[Entry]:
    table = ShapeTable(store, home, manifest)
    rows: list[Entry] = []
    for record in manifest.files:
        file = _file_at(home + record.file, files)
        if not record.rows:
            # This is a further file of the shape before it, such as a partial scan.
            shape = rows[-1]
            rows[-1] = shape._replace(files=(*shape.files, file), size=shape.size + file.size)
            continue
        (row,) = table.rows_of(record.file)
        axes, center, scale = row.placement
        stored = Stored(
            history=_history_of(manifest, record)._replace(turned=axes),
            center=center,
            scale=scale,
            sha256=record.sha256,
            attributes=record.facts.attributes or (),
            source=row.source,
        )
        entry = Entry.of_file(row.class_name, row.split, row.name, file)
        rows.append(entry._replace(stored=stored, copy=row.copy, columns=row.columns))
    return rows


def _history_of(manifest: Manifest, record: Record) -> History:
    """The history to give a stored cloud, which says what steps need not be done again.

    A tree's clouds keep their steps. So do scenes, whose only step is to have colours or not. The
    clouds of any other pack are sampled and centred anew.
    """
    history = record.facts.history
    if manifest.is_pack and not holds_scenes(manifest):
        return History(axes=history.axes, scale=history.scale)
    return history


def _rows_of_earlier_pack(
    source: Source, home: str, manifest: Manifest, files: dict[str, File], pattern: str
) -> list[Entry]:
    """The rows of a pack with no table. Also sets the source's classes, as its lists spell them."""
    folders = earlier_formats.spelt_classes(manifest)
    source.classes = list(folders)
    source.synsets = {name: folder for name, folder in folders.items() if folder != name}
    class_of = {folder: name for name, folder in folders.items()}
    splits = earlier_formats.listed_splits(source.store, home, manifest, files)
    records = {record.file: record for record in manifest.files}
    rows = []
    for path in dict.fromkeys([*records, *splits]):
        place = matcher(pattern).fullmatch(path)
        if place is None or path not in splits:
            continue
        class_name = class_of.get(place["class"], place["class"])
        file = _file_at(home + path, files)
        entry = Entry.of_file(class_name, splits[path], place["name"], file)
        if path in records:
            entry = entry._replace(stored=earlier_formats.stored_file(manifest, records[path]))
        rows.append(entry)
    if source.predates_table:
        return earlier_formats.number_file_copies(rows, home, manifest)
    return rows


def _rows_of_earlier_tree(home: str, manifest: Manifest, files: dict[str, File]) -> list[Entry]:
    rows = []
    for record in manifest.files:
        if entry := _tree_entry(home, _file_at(home + record.file, files)):
            rows.append(entry._replace(stored=earlier_formats.stored_file(manifest, record)))
    return rows


def _added_to_tree(home: str, files: dict[str, File], recorded: set[str]) -> list[Entry]:
    """The shapes that a user has added to a tree since we wrote it."""
    added = []
    for path, file in files.items():
        is_new_shape = path not in recorded and suffix_of(path) in FORMATS
        if is_new_shape and path.startswith(home) and (entry := _tree_entry(home, file)):
            added.append(entry)
    return added


def _tree_entry(home: str, file: File) -> Entry | None:
    match = matcher(TREE).fullmatch(file.path, len(home))
    if match is None:
        return None
    return Entry.of_file(*place_of(match), file)


def _file_at(path: str, files: dict[str, File]) -> File:
    return files.get(path) or File(path)


def _require_one_file_a_shape(store: Store, rows: list[Entry]) -> None:
    """An added file must not take the name of another shape."""
    first: dict[tuple[str, str, str], Entry] = {}
    for row in rows:
        other = first.setdefault((row.class_name, row.name, row.split), row)
        if other is not row and row.stored is None:
            problem = (
                f"it and {store.show(other.id)} both name the shape {row.class_name}/{row.name}"
            )
            advice = "; rename one, or take only some with " + Flag("pattern")
            raise DataError(problem + advice, path=store.show(row.id))


def _account_for_other_files(source: Source, files: dict[str, File], rows: list[Entry]) -> None:
    used = {file.path for row in rows for file in row.files}
    used.update(source.lists)
    source.not_taken = [path for path in files if path not in used]
    source.note_unlisted(source.not_taken)
