"""--labels: give shapes their classes, splits and further columns. Unlisted shapes are left out."""

from collections.abc import Iterator
from pathlib import Path

from modelnet_tool.errors import DataError
from modelnet_tool.messages import Flag, some
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.folders.file_kinds import shape_files
from modelnet_tool.sources.folders.listing import find_namesakes
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store
from modelnet_tool.sources.tables.classes import sorted_classes
from modelnet_tool.sources.tables.label_tables import Label, read_labels
from modelnet_tool.sources.tables.names import NameIndex
from modelnet_tool.sources.tables.split_lists import find_split_lists, follow_lists, note_overlaps


def apply_labels(source: Source, path: Path) -> None:
    """Apply a table, a JSON file or a folder of split lists."""
    ids_before = dict.fromkeys(entry.id for entry in source.entries)
    unknown = _apply_folder(source, path) if path.is_dir() else _apply_file(source, path)
    if namesakes := find_namesakes(source):
        first, second = namesakes
        shape = f"{second.class_name}/{second.name}"
        message = f"{first.id} and {second.id} would both name the shape {shape}"
        raise DataError(f"{message}; rename one, or leave it out of the labels", path=path)

    kept = {entry.id for entry in source.entries}
    lacking = [shape_id for shape_id in ids_before if shape_id not in kept]
    source.note_names("Left out, since " + Flag("labels") + " lacks them", lacking)
    source.note_names("Names in " + Flag("labels") + " with no shape", unknown)


def _apply_folder(source: Source, folder: Path) -> list[str]:
    """Follow the split lists in a folder. Gives the names that have no shape."""
    store = Store.at(folder)
    lists = find_split_lists("", store.files(), source)
    clouds = shape_files(store, [split_list.file for split_list in lists])
    lists = [split_list for split_list in lists if split_list.file not in clouds]
    if not lists:
        message = "the folder has no lists such as train.txt and test.txt; name a table in it"
        raise DataError(message, path=folder)
    listed = follow_lists(store, "", lists, source)
    note_overlaps(source, listed)
    source.entries = listed.entries
    source.has_splits = True
    listed_classes = {entry.class_name for entry in listed.entries}
    source.classes = [name for name in source.classes if name in listed_classes]
    return [name.text for name in listed.absent]


def _apply_file(source: Source, path: Path) -> list[str]:
    """Follow a table or JSON file. Gives the names that have no shape."""
    table = read_labels(path)
    chosen: dict[int, Label] = {}
    unknown = []
    repeated = []
    for label, positions in _matched(source, table.labels, path):
        if not positions and not label.name.startswith("#"):
            unknown.append(label.name)
        for position in positions:
            first = chosen.setdefault(position, label)
            _require_agreement(first, label, path)
            if first.columns != label.columns:
                repeated.append(label.name)
    if not chosen:
        raise _names_no_shape(source, table.labels, path)

    source.entries = [_labelled(source.entries[at], label) for at, label in chosen.items()]
    # A file that gives one shape a class, a split or a column gives it to all.
    example = next(iter(chosen.values()))
    source.has_splits |= bool(example.split)
    if example.class_name:
        source.classes = table.classes or sorted_classes(e.class_name for e in source.entries)
        source.synsets = dict(table.synsets)
    if example.columns:
        titles = some([_with_kind(title, table.labels) for title in example.columns], 10)
        source.notes.append("Columns carried from " + Flag("labels") + f": {titles}.")
    what = "Further rows of one shape in " + Flag("labels") + ", whose columns are left out"
    source.note_names(what, repeated)
    return unknown


def _matched(source: Source, labels: list[Label], path: Path) -> Iterator[tuple[Label, list[int]]]:
    """Each label, with the positions of the entries that it is for."""
    index = NameIndex(source.entries, source.synsets)
    # A table may have been written for other folders. But if some of its folders are the source's
    # classes, then `lamp/1` is a shape that the source lacks, and not its `chair/1`.
    with_folders = (label.name for label in labels if "/" in label.name or "\\" in label.name)
    any_folder = not any(map(index.find, with_folders))
    for label in labels:
        positions = index.find(
            label.name, any_folder=any_folder, class_name=label.class_name, split=label.split
        )
        ids = list(dict.fromkeys(source.entries[position].id for position in positions))
        if len(ids) > 1:
            message = f"{label.name!r} could be {some(ids)}; add its folders, as in {ids[0]}"
            raise DataError(message, label.line, path)
        # Overlapping lists give a shape an entry in each split. If the label has a split, keep one.
        yield label, positions[:1] if label.split else positions


def _with_kind(title: str, labels: list[Label]) -> str:
    """`mass (numbers)` or `mass (text)`, so that users see if one odd cell made a column text."""
    is_text = any(isinstance(label.columns[title], str) for label in labels)
    kind = "text" if is_text else "numbers"
    missing = sum(label.columns[title] is None for label in labels)
    return f"{title} ({kind}, {missing:,} missing)" if missing else f"{title} ({kind})"


def _require_agreement(first: Label, label: Label, path: Path) -> None:
    if (first.class_name, first.split) != (label.class_name, label.split):
        earlier = f"{first.class_name} {first.split}".strip()
        later = f"{label.class_name} {label.split}".strip()
        message = f"{label.name!r} is listed as both {earlier!r} and {later!r}; keep one"
        raise DataError(message, label.line, path)


def _labelled(entry: Entry, label: Label) -> Entry:
    return entry._replace(
        class_name=label.class_name or entry.class_name,
        split=label.split or entry.split,
        columns={**entry.columns, **label.columns},
    )


def _names_no_shape(source: Source, labels: list[Label], path: Path) -> DataError:
    entry = source.entries[0]
    problem = f"it names none of the source's shapes, such as {entry.name!r}"
    if not labels:
        return DataError(f"{problem}; add a row for each", path=path)
    index = NameIndex(source.entries)
    for title, value in labels[0].columns.items():
        if index.find(str(value), any_folder=True):
            advice = f"its column {title!r} does, so call that one name"
            return DataError(f"{problem}; {advice}", path=path)
    advice = f"its first name is {labels[0].name!r}; write the names as the source has them, or "
    return DataError(f"{problem}; {advice}say where they are with " + Flag("pattern"), path=path)
