"""Lists of the shapes in each split, such as train.txt: in a source, or in a folder for --labels.

A folder may hold several sets of lists, as the official ModelNet text set has for ModelNet10
and for ModelNet40. The smallest set that names every class counts.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.sources.entry import Entry, suffix_of
from modelnet_tool.sources.folders.patterns import ANY_SPLIT, SPLIT_WORDS
from modelnet_tool.sources.shapenet import CATEGORIES
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import File, Store
from modelnet_tool.sources.tables.names import NameIndex

_TEXT_LIST = re.compile(rf"(?:(?P<prefix>.*)_)?{ANY_SPLIT}\.(?:txt|lst)", re.IGNORECASE)
_JSON_LIST = re.compile(rf"shuffled_{ANY_SPLIT}_file_list\.json", re.IGNORECASE)
CLASS_LIST = re.compile(r"(?:(?P<prefix>[^/]*)_)?shape_names\.txt", re.IGNORECASE)
# The official ModelNet text set lists all its files in this, which tells nothing more.
ALL_FILES = "filelist.txt"
# ShapeNet55 has a folder for each set of lists.
_SET_FOLDER = re.compile(r"ShapeNet-\w+", re.IGNORECASE)
_SET_IN_CLASS_FOLDERS = "<class>/"


class SplitList(NamedTuple):
    """The file that lists one split.

    set_name: shared by the lists that belong together: `modelnet40` for `modelnet40_train.txt`.
    class_name: the class whose folder it lies in, or "".
    """

    file: File
    split: str
    set_name: str
    class_name: str = ""


class ListedName(NamedTuple):
    """One name in a list.

    text: as written, but with `<class>/` before it if the list is for one class.
    line, path: where it is written, for messages. A JSON list gives no line.
    """

    text: str
    split: str
    line: int | None
    path: str


@dataclass
class Listed:
    """What one set of lists makes of a source.

    entries: the shapes that it names, each in its listed split. absent: names that have no shape.
    is_dashed: whether its lines are `<class>-<name>`, as in ShapeNet55.
    line_count: how many names its lists have.
    faults: errors that are raised only if this set is chosen.
    """

    set_name: str
    entries: list[Entry] = field(default_factory=list)
    absent: list[ListedName] = field(default_factory=list)
    line_count: int = 0
    is_dashed: bool = False
    faults: list[DataError] = field(default_factory=list)


def is_list_name(path: str, of_splits: bool = False) -> bool:
    """Whether a file has the name of a list. With `of_splits`, only lists of splits count."""
    name = path.rpartition("/")[2]
    if _TEXT_LIST.fullmatch(name) or _JSON_LIST.fullmatch(name):
        return True
    if of_splits:
        return False
    return name in (ALL_FILES, CATEGORIES) or CLASS_LIST.fullmatch(name) is not None


def find_split_lists(root: str, files: list[File], source: Source) -> list[SplitList]:
    """The lists among these files that lie in a known place under the prefix `root`."""
    class_folders = {source.synset_of(entry.class_name) for entry in source.entries}
    lists = []
    for file in files:
        folder, _, name = file.path[len(root) :].rpartition("/")
        found = _TEXT_LIST.fullmatch(name) or _JSON_LIST.fullmatch(name)
        if not found or not file.path.startswith(root):
            continue
        split = SPLIT_WORDS[found["split"].lower()]
        prefix = found.groupdict().get("prefix") or ""
        if folder == "" or (folder == "train_test_split" and found.re is _JSON_LIST):
            lists.append(SplitList(file, split, prefix.lower()))
        elif _SET_FOLDER.fullmatch(folder) and not prefix:
            lists.append(SplitList(file, split, folder.lower()))
        elif folder in class_folders and not prefix:
            lists.append(SplitList(file, split, _SET_IN_CLASS_FOLDERS, folder))
    return lists


def follow_lists(store: Store, root: str, lists: list[SplitList], source: Source) -> Listed:
    """What the right set among these lists, which lie in `store`, makes of the source."""
    sets: dict[str, list[SplitList]] = defaultdict(list)
    for split_list in lists:
        sets[split_list.set_name].append(split_list)
    index = NameIndex(source.entries, source.synsets)
    results = [_follow_set(store, lists_of_set, source, index) for lists_of_set in sets.values()]
    chosen = _choose_set(results, source, store.show(root))
    if chosen.faults:
        raise chosen.faults[0]
    if not chosen.entries:
        first = source.entries[0]
        example = f"{source.synset_of(first.class_name)}/{first.name}"
        message = f"the lists of splits name none of the shapes; a line is like {example}"
        raise DataError(message, path=store.show(root))
    return chosen


def note_overlaps(source: Source, listed: Listed) -> None:
    """Say where official lists, which are followed as given, put one model in two splits."""
    splits_of: dict[str, set[str]] = defaultdict(set)
    for entry in listed.entries:
        splits_of[entry.id].add(entry.split)
    in_two = sum(len(splits) > 1 for splits in splits_of.values())
    if in_two:
        source.notes.append(f"Shapes that the source's lists put in two splits: {in_two:,}.")
    # Only in ShapeNet's lists is a name known to mean one model in whichever class it stands.
    if listed.is_dashed:
        in_train = {entry.name for entry in listed.entries if entry.split == "train"}
        in_test = [entry for entry in listed.entries if entry.split == "test"]
        leaked = [f"{entry.class_name}/{entry.name}" for entry in in_test if entry.name in in_train]
        what = "Test models that the lists also put in train, under another class"
        source.note_names(what, sorted(leaked))


def _follow_set(store: Store, lists: list[SplitList], source: Source, index: NameIndex) -> Listed:
    result = Listed(lists[0].set_name)
    splits_of: dict[str, list[str]] = defaultdict(list)
    for name in _names_in(store, lists):
        found = [source.entries[at] for at in index.find(name.text, split=name.split)]
        if not found and name.text.startswith("#"):
            continue
        result.line_count += 1
        if not found:
            result.absent.append(name)
            continue
        entry = found[0]
        class_folder = source.synset_of(entry.class_name)
        result.is_dashed |= f"{class_folder}-{entry.name}" in name.text
        splits = splits_of[entry.id]
        if name.split not in splits:
            splits.append(name.split)
            result.entries.append(entry._replace(split=name.split))

        fault = None
        if any(other.id != entry.id for other in found):
            fault = f"{name.text} is in several classes; write it as {class_folder}/{entry.name}"
        # ShapeNet-part's own JSON lists overlap, and published results count each listing.
        elif len(splits) > 1 and name.line is not None:
            fault = f"{name.text} is listed for both {splits[0]} and {splits[1]}; keep it in one"
        if fault:
            result.faults.append(DataError(fault, name.line, name.path))
    return result


def _choose_set(results: list[Listed], source: Source, where: str) -> Listed:
    """The smallest set that names every class."""
    if len(results) == 1:
        return results[0]
    classes = {entry.class_name for entry in source.entries}
    complete_sets = []
    for listed in results:
        if classes <= {entry.class_name for entry in listed.entries}:
            complete_sets.append(listed)
    if not complete_sets:
        names = ", ".join(f"{listed.set_name}*" for listed in results)
        message = f"none of the sets of lists ({names}) names every class folder"
        raise DataError(f"{message}; keep only the one that you mean", path=where)
    chosen, *larger = sorted(complete_sets, key=lambda listed: listed.line_count)
    for other in larger:
        if other.line_count == chosen.line_count and _splits(other) != _splits(chosen):
            names = f"{chosen.set_name}* and {other.set_name}*"
            message = f"the lists {names} split the shapes differently"
            raise DataError(f"{message}; keep only those that you mean", path=where)
    return chosen


def _splits(listed: Listed) -> set[tuple[str, str]]:
    return {(entry.id, entry.split) for entry in listed.entries}


def _names_in(store: Store, lists: list[SplitList]) -> Iterator[ListedName]:
    for file, split, _, class_name in lists:
        path = store.show(file.path)
        for line, text in read_split_list(store, file):
            if class_name and "/" not in text and not text.startswith("#"):
                text = f"{class_name}/{text}"
            yield ListedName(text, split, line, path)


def read_split_list(store: Store, file: File) -> list[tuple[int | None, str]]:
    """The line number and text of each name. In a JSON list, the line number is None."""
    if suffix_of(file.path) != ".json":
        return [*store.lines(file)]
    data = store.read(file)
    try:
        return [(None, name.strip()) for name in json.loads(data)]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        message = f"expected a JSON list of names ({error}); get the file again"
        raise DataError(message, getattr(error, "lineno", None), store.show(file.path)) from None
