"""Take a source's splits, its order of classes and its synsets from the lists that lie in it."""

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.sources.entry import UNLABELED, Entry, suffix_of
from modelnet_tool.sources.shapenet import CATEGORIES, read_categories
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import File
from modelnet_tool.sources.tables.classes import read_class_list, sorted_classes
from modelnet_tool.sources.tables.split_lists import (
    ALL_FILES,
    CLASS_LIST,
    Listed,
    find_split_lists,
    follow_lists,
    note_overlaps,
)


def apply_own_lists(source: Source, root: str, files: list[File]) -> None:
    """Apply the lists among `files`, which are not shapes. `root` is where the pattern starts."""
    at_root = {}
    for file in files:
        folder, slash, name = file.path.rpartition("/")
        is_list = name in (ALL_FILES, CATEGORIES) or CLASS_LIST.fullmatch(name)
        if is_list and folder + slash == root:
            at_root[name] = file
    split_lists = find_split_lists(root, files, source)
    source.lists = [file.path for file in at_root.values()]
    source.lists += [split_list.file.path for split_list in split_lists]

    set_name = None
    if split_lists and not source.has_splits:
        listed = follow_lists(source.store, root, split_lists, source)
        note_overlaps(source, listed)
        source.entries = listed.entries + _missing_entries(source, root, listed)
        source.has_splits = True
        set_name = listed.set_name

    if CATEGORIES in at_root:
        _name_synsets(source, at_root[CATEGORIES])
        class_lists = {root + CATEGORIES: list(source.synsets)}
    else:
        class_lists = _read_class_lists(source, at_root, set_name)
    source.classes = _class_order(source, class_lists)


def _missing_entries(source: Source, root: str, listed: Listed) -> list[Entry]:
    """An unreadable entry for each listed name with no file, so that no shape is lost unnoticed.

    The lists may be for a larger data set, so names in classes that the source lacks get only a
    note.
    """
    example_of = {entry.class_name: entry for entry in source.entries}
    names_tell_class = all(
        entry.name.rpartition("_")[0] == entry.class_name for entry in source.entries
    )
    missing = {}
    passed_over = []
    for listed_name in listed.absent:
        path = listed_name.text.replace("\\", "/")
        if suffix_of(path) in FORMATS:
            path = path.rpartition(".")[0]
        *folders, name = path.split("/")
        if UNLABELED in example_of and not folders:
            class_name = UNLABELED
        elif listed.is_dashed:
            class_name, _, name = name.partition("-")
        elif folders:
            class_name = folders[-1]
        else:
            class_name = name.rpartition("_")[0]
        class_is_told = bool(class_name) and (listed.is_dashed or folders or names_tell_class)

        if class_name in example_of and name:
            file = File(_path_beside(example_of[class_name], name))
        elif class_is_told:
            passed_over.append(listed_name.text)
            continue
        else:
            # Its class is unknown, so it is reported where the list names it.
            class_name = min(example_of)
            file = File(root + name)
        missing[file.path, listed_name.split] = Entry.of_file(
            class_name, listed_name.split, name, file
        )
    source.note_names("Names in the source's lists of no class or shape that it has", passed_over)
    return list(missing.values())


def _path_beside(example: Entry, name: str) -> str:
    """Where a shape of this name would lie, going by an example from its class.

    For the name `b`, `chair/a.off` gives `chair/b.off`, and `chair/a/m.obj` gives `chair/b/m.obj`.
    """
    *folders, file_name = example.id.split("/")
    suffix = suffix_of(file_name)
    stem = file_name[: len(file_name) - len(suffix)]
    if stem != example.name and example.name in folders:
        depth = len(folders) - 1 - folders[::-1].index(example.name)
        folders[depth] = name
    else:
        before, _, after = stem.rpartition(example.name)
        file_name = before + name + after + suffix
    return "/".join([*folders, file_name])


def _name_synsets(source: Source, categories: File) -> None:
    """Call the classes by the names that ShapeNet-part's list gives their folders."""
    source.synsets = read_categories(source.store, categories)
    name_of = {synset: name for name, synset in source.synsets.items()}
    for index, entry in enumerate(source.entries):
        class_name = name_of.get(entry.class_name, entry.class_name)
        source.entries[index] = entry._replace(class_name=class_name)


def _read_class_lists(
    source: Source, files: dict[str, File], set_name: str | None
) -> dict[str, list[str]]:
    """The lists of classes, by path.

    If one belongs to the chosen set of split lists, as `modelnet10_shape_names.txt` does to the
    set `modelnet10`, the others are left out.
    """
    all_lists = []
    lists_of_set = []
    for name, file in files.items():
        if found := CLASS_LIST.fullmatch(name):
            all_lists.append(file)
            if (found["prefix"] or "").lower() == set_name:
                lists_of_set.append(file)
    present = {entry.class_name for entry in source.entries}
    lists = {}
    for file in lists_of_set or all_lists:
        data = source.store.read(file)
        lists[file.path] = read_class_list(data, source.store.show(file.path), present)
    return lists


def _class_order(source: Source, class_lists: dict[str, list[str]]) -> list[str]:
    """The shortest of the lists that has every class, or else the sorted classes."""
    present = {entry.class_name for entry in source.entries}
    if not class_lists:
        return sorted_classes(present)
    complete_lists = [classes for classes in class_lists.values() if present <= set(classes)]
    if complete_lists:
        return min(complete_lists, key=len)
    longest = max(class_lists, key=lambda path: len(class_lists[path]))
    lacking = min(present - set(class_lists[longest]))
    message = f"it lacks the class {lacking!r}; add that, or remove the list"
    raise DataError(message, path=source.store.show(longest))
