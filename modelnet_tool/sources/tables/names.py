"""Find the shapes that a written name means, for every list and table.

A name may be written with a suffix, with its class, or as a path from anywhere:

    a1    a1.off    chair/a1    /data/chair/train/a1.off    chair-a1.npy

Each shape is indexed by every ending of its path, so a look-up doesn't slow down where many files
have one name.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping

from modelnet_tool.formats.files import FORMATS
from modelnet_tool.sources.entry import UNLABELED, Entry, suffix_of
from modelnet_tool.sources.folders.patterns import SPLIT_WORDS

# The start of a spreadsheet's formula. Apostrophes before the sign are included, so that `as_cell`
# can always be undone.
_FORMULA = re.compile(r"'*[=+\-@]")

# For each word, the positions of the entries that it applies to.
_Positions = dict[str, set[int]]


def shape_reference(entry: Entry, ambiguous: bool) -> str:
    """How a table names a shape, so that --exclude finds it with or without --labels.

    ambiguous: whether another shape of the source has the same class and name.
    """
    is_file = bool(entry.files) and entry.row is None
    # Any other class may have come from --labels, and so may not be there next time.
    class_is_a_folder = entry.class_name in entry.id.split("/")[:-1]
    if ambiguous or (is_file and not class_is_a_folder):
        return entry.id
    return f"{entry.class_name}/{entry.name}"


def as_cell(text: str) -> str:
    """Text that a spreadsheet won't take for a formula. `NameIndex.find` reads it back."""
    return f"'{text}" if _FORMULA.match(text) else text


class NameIndex:
    """Finds entries by a written name, and gives their positions in the list that it was made of.

    synsets: ShapeNet's number for each class that has one.
    former_classes: by id, the class that each shape had before --labels.
    A written name may use either in place of the class.
    """

    def __init__(
        self,
        entries: list[Entry],
        synsets: Mapping[str, str] | None = None,
        former_classes: Mapping[str, str] | None = None,
    ) -> None:
        self._by_id: _Positions = defaultdict(set)
        self._by_whole_path: _Positions = defaultdict(set)
        self._by_ending: _Positions = defaultdict(set)
        self._by_class: _Positions = defaultdict(set)
        self._by_split: _Positions = defaultdict(set)
        self._by_folder: _Positions = defaultdict(set)
        self._by_suffix: _Positions = defaultdict(set)
        synsets = synsets or {}
        former_classes = former_classes or {}
        for position, entry in enumerate(entries):
            synset = synsets.get(entry.class_name, entry.class_name)
            former = former_classes.get(entry.id, entry.class_name)
            self._add(position, entry, {entry.class_name, synset, former})

    def find(
        self, text: str, *, any_folder: bool = False, class_name: str = "", split: str = ""
    ) -> list[int]:
        """The positions of all the entries that fit a written name best.

        any_folder: accept any folders before the name, so that `lamp/1` can find `chair/1`.
        class_name, split: these only choose among several that fit.
        """
        for spelling in _spellings(text):
            found = self._by_id.get(spelling) or self._find_path(spelling, any_folder)
            if found:
                found = _narrowed(found, self._by_class.get(_key(class_name)))
                return sorted(_narrowed(found, self._by_split.get(split)))
        return []

    def _without_suffix(self, path: str) -> str:
        """A path less its suffix, if that is a shape's and not part of a name like `v1.2`."""
        suffix = suffix_of(path)
        if suffix and (suffix in FORMATS or suffix in self._by_suffix):
            return path[: -len(suffix)]
        return path

    def _add(self, position: int, entry: Entry, classes: set[str]) -> None:
        name = _key(entry.name)
        self._by_id[entry.id].add(position)
        self._by_split[entry.split].add(position)
        self._by_suffix[suffix_of(entry.file_name)].add(position)
        self._by_ending[name].add(position)
        for class_name in map(_key, classes):
            self._by_class[class_name].add(position)
            self._by_ending[f"{class_name}/{name}"].add(position)
            self._by_ending[f"{class_name}-{name}"].add(position)
        for path in _paths_of(entry):
            parts = path.split("/")
            self._by_whole_path[path].add(position)
            for folder in parts[:-1]:
                self._by_folder[folder].add(position)
            # An ending must reach up to the name: `models/model` would fit all of ShapeNet.
            depths = [depth for depth, part in enumerate(parts) if part == name]
            name_depth = max(depths, default=len(parts) - 1)
            for depth in range(name_depth + 1):
                self._by_ending["/".join(parts[depth:])].add(position)

    def _find_path(self, written: str, any_folder: bool) -> set[int]:
        path = _key(written)
        found = self._find_ending(path, any_folder)
        if not found:
            found = self._find_ending(self._without_suffix(path), any_folder)
            found = _narrowed(found, self._by_suffix.get(suffix_of(path)))
        return found

    def _find_ending(self, path: str, any_folder: bool) -> set[int]:
        """The entries that share the longest ending with a path."""
        parts = path.split("/")
        for depth in range(len(parts)):
            ending = "/".join(parts[depth:])
            if ending not in self._by_ending:
                continue
            found = self._by_ending[ending]
            folders = parts[:depth]
            if folders and ending in self._by_whole_path:
                found = self._by_whole_path[ending]
            elif not any_folder and not all(map(self._is_split, folders)):
                found = self._of_written_class(found, parts)
            for folder in reversed(folders):
                found = _narrowed(found, self._by_folder.get(folder))
                found = _narrowed(found, self._by_class.get(folder))
                found = _narrowed(found, self._by_split.get(SPLIT_WORDS.get(folder.lower(), "")))
            if found:
                return found
        return set()

    def _is_split(self, folder: str) -> bool:
        return folder.lower() in SPLIT_WORDS and folder not in self._by_class

    def _of_written_class(self, found: set[int], parts: list[str]) -> set[int]:
        """The entries in `found` that have no class, or whose class is written in a path.

        parts: the path, split at its slashes. Both `chair/x/a` and `x/chair-a` have `chair`.
        """
        kept: set[int] = set()
        for word in (UNLABELED, *parts[:-1], parts[-1].partition("-")[0]):
            kept |= found & self._by_class.get(word, set())
        return kept


def _spellings(text: str) -> Iterator[str]:
    """What a written name may stand for, the likeliest first."""
    if text.startswith("'") and _FORMULA.match(text):
        yield text[1:]
    # A name may itself hold a backslash.
    yield text
    tidied = text.replace("\\", "/").removeprefix("./").rstrip("/")
    if tidied != text:
        yield tidied


def _paths_of(entry: Entry) -> set[str]:
    """An entry's path in this source and in the one that it first came from, without suffixes."""
    paths = set()
    if entry.files and entry.row is None:
        paths.add(entry.id)
    if entry.source:
        paths.add(entry.source)
    return {_key(path[: len(path) - len(suffix_of(path))]) for path in paths}


def _key(text: str) -> str:
    """Text for comparing. macOS stores an accent apart from its letter, and tables trim cells."""
    return unicodedata.normalize("NFC", text).strip()


def _narrowed(found: set[int], preferred: set[int] | None) -> set[int]:
    """The positions in `found` that are preferred, or all of them if none is."""
    if len(found) < 2 or not preferred:
        return found
    return (found & preferred) or found
