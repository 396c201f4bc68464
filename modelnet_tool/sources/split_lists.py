"""Splits and classes that a source gives in lists beside its class folders."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.sources.classes import read_class_list
from modelnet_tool.sources.entry import UNLABELED, Entry, Source, suffix_of
from modelnet_tool.sources.patterns import SPLIT_WORDS
from modelnet_tool.sources.shapenet import CATEGORIES, read_categories
from modelnet_tool.sources.store import File, Store

_SPLIT_LIST = re.compile(
    rf"(?:(?P<prefix>[^/]*)_|(?P<folder>ShapeNet-\w+)/)?(?P<split>{'|'.join(SPLIT_WORDS)})\.txt"
    r"|train_test_split/shuffled_(?P<part_split>train|test|val)_file_list\.json",
    re.IGNORECASE,
)
_CLASS_LIST = re.compile(r"(?:(?P<prefix>[^/]*)_)?shape_names\.txt", re.IGNORECASE)


def is_list(path: str) -> bool:
    """Whether a path, from the source's root, names a list of shapes or of classes."""
    return path in ("filelist.txt", CATEGORIES) or bool(
        _SPLIT_LIST.fullmatch(path) or _CLASS_LIST.fullmatch(path)
    )


@dataclass
class Listed:
    """What one set of lists makes of a source's entries."""

    prefix: str
    entries: list[Entry] = field(default_factory=list)
    lines: int = 0
    in_two_splits: int = 0
    faults: list[DataError] = field(default_factory=list)


def read_lists(source: Source, root: str, files: list[File]) -> None:
    """Set the splits, the classes and the synsets from the lists in the source's root."""
    store = source.store
    lists = {
        name: file
        for file in files
        if file.path.startswith(root)
        and file.path[-1] in "tTnN"
        and is_list(name := file.path[len(root) :])
    }
    source.lists = [file.path for file in lists.values()]
    listed = None if source.has_splits else _apply_lists(store, root, lists, source.entries)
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
        found = {names.get(class_name, class_name) for class_name in found}
        options[CATEGORIES] = list(source.synsets)
    else:
        prefixes = {
            n: (m["prefix"] or "").lower() for n in lists if (m := _CLASS_LIST.fullmatch(n))
        }
        own = [name for name, prefix in prefixes.items() if listed and prefix == listed.prefix]
        for name in own or prefixes:
            options[name] = read_class_list(store.read(lists[name]), store.show(root + name), found)
    whole = [classes for classes in options.values() if found <= set(classes)]
    if options and not whole:
        name, classes = max(options.items(), key=lambda option: len(option[1]))
        message = f"it lacks the class {min(found - set(classes))!r}; add that, or remove the list"
        raise DataError(message, path=store.show(root + name))
    source.classes = min(whole, key=len) if whole else sorted(found)


def _apply_lists(
    store: Store, root: str, lists: dict[str, File], entries: list[Entry]
) -> Listed | None:
    """The entries with their listed splits, by the smallest set of lists that names every class.

    A listed name with no file becomes an entry that can't be read, unless its class is absent.
    """
    sets: dict[str, list[tuple[str, File]]] = defaultdict(list)
    for path, file in lists.items():
        if found := _SPLIT_LIST.fullmatch(path):
            split = SPLIT_WORDS[(found["split"] or found["part_split"]).lower()]
            sets[(found["prefix"] or found["folder"] or "").lower()].append((split, file))
    if not sets:
        return None
    results = [_apply(store, root, prefix, files, entries) for prefix, files in sets.items()]
    classes = {entry.class_name for entry in entries}
    whole = [listed for listed in results if {e.class_name for e in listed.entries} >= classes]
    if not whole and len(results) > 1:
        message = f"none of the sets of lists ({', '.join(sets)}) names every class folder"
        raise DataError(f"{message}; keep only the one that you mean", path=store.show(root))
    chosen, *others = sorted(whole or results, key=lambda listed: listed.lines)
    if others and others[0].lines == chosen.lines and {*others[0].entries} != {*chosen.entries}:
        message = (
            f"the lists {chosen.prefix}_* and {others[0].prefix}_* split the shapes differently"
        )
        raise DataError(f"{message}; keep only those that you mean", path=store.show(root))
    if chosen.faults:
        raise chosen.faults[0]
    return chosen


def _apply(
    store: Store, root: str, prefix: str, files: list[tuple[str, File]], entries: list[Entry]
) -> Listed:
    by_name: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_name[entry.name].append(entry)
        if (stem := f"{entry.class_name}-{entry.name}") in entry.file.path:
            by_name[stem].append(entry)
    classes = folder_of = {e.class_name: e.file.path[: e.file.path.rfind("/") + 1] for e in entries}
    names_tell_class = all(entry.name.rpartition("_")[0] == entry.class_name for entry in entries)
    dashed = all(f"{e.class_name}-{e.name}" in by_name for e in entries)
    result = Listed(prefix)
    splits: dict[tuple[str, str], list[str]] = defaultdict(list)
    for split, file in files:
        for number, line in _read_list(store, file):
            # A name may itself begin with # or hold a backslash.
            *folders, name = line.split("/")
            if name not in by_name and name.rpartition(".")[0] not in by_name:
                if line.startswith("#"):
                    continue
                *folders, name = line.replace("\\", "/").split("/")
            result.lines += 1
            if name not in by_name and suffix_of(name) in FORMATS:
                name = name.rpartition(".")[0]
            found = [
                e
                for e in by_name.get(name, ())
                if not folders or e.class_name in (folders[-1], UNLABELED)
            ]
            class_name = (
                folders[-1]
                if folders
                else name.partition("-")[0]
                if dashed
                else name.rpartition("_")[0]
            )
            fault = None
            if len(found) > 1:
                fault = f"{name} is in several classes; write it as <class>/{name}"
            elif not found and class_name in classes:
                found = [
                    Entry(
                        class_name,
                        split,
                        name,
                        File(f"{folder_of[class_name]}{name}{entries[0].suffix}"),
                    )
                ]
            elif not found and not folders and not ((names_tell_class or dashed) and class_name):
                # Its class is unknown, so it is reported where the list names it.
                found = [Entry(min(classes), split, name, File(f"{root}{name}"))]
            for entry in found[:1]:
                homes = splits[entry.class_name, entry.name]
                if split not in homes:
                    homes.append(split)
                    result.entries.append(entry._replace(split=split))
                # ShapeNet-part's own lists overlap, and published results count each listing.
                if len(homes) > 1 and number:
                    fault = f"{name} is listed for both {homes[0]} and {split}; keep it in one"
            if fault:
                result.faults.append(DataError(fault, number, store.show(file.path)))
    result.in_two_splits = sum(len(homes) > 1 for homes in splits.values())
    return result


def _read_list(store: Store, file: File) -> list[tuple[int | None, str]]:
    if suffix_of(file.path) != ".json":
        return [*store.lines(file)]
    data = store.read(file)
    try:
        return [(None, name.strip()) for name in json.loads(data)]
    except (ValueError, TypeError, AttributeError) as error:
        message = f"expected a JSON list of names ({error}); get the file again"
        raise DataError(message, getattr(error, "lineno", None), store.show(file.path)) from None
