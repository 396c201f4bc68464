"""Patterns to offer where a source's arrangement is unclear.

The files in a folder can be read in three ways: one is the shape and the rest go with it; each is
a part of one shape; or each is a shape. Patterns are made up for each reading and tried on the real
paths, so every one that is offered works, and its counts are true.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from modelnet_tool.messages import Flag, Text, counted, joined
from modelnet_tool.sources.entry import suffix_of
from modelnet_tool.sources.folders.folder_levels import are_descriptive, levels_of_splits
from modelnet_tool.sources.folders.patterns import (
    Place,
    best_matches,
    matcher,
    place_of,
    wrapping_folders,
)

_MOST_OFFERS = 3
# Patterns are made up from the files at this many of the commonest depths.
_DEPTHS_TRIED = 3
# For files that lie at many depths.
_AT_ANY_DEPTH = ("{class}/**/{name}", "*/{class}/**/{name}", "**/{class}/{name}", "**/{name}")
_WITH_SPLITS_AT_ANY_DEPTH = (
    "{split}/{class}/**/{name}",
    "{class}/{split}/**/{name}",
    "**/{split}/**/{name}",
)
# Of the files in a model's folder, one with such a name is likely the shape itself.
_MAIN_FILE = re.compile(r"cloud|coord|mesh|model|scene", re.IGNORECASE)


class Offer(NamedTuple):
    """A pattern that works.

    places: the class, split and name of each shape that it gives.
    left: how many files it doesn't take.
    """

    pattern: str
    places: frozenset[Place]
    left: int

    @property
    def class_count(self) -> int:
        """How many classes it gives."""
        return len({place.class_name for place in self.places})

    def line(self) -> Text:
        """The option to give, and what comes of it."""
        classes = "1 class" if self.class_count == 1 else f"{self.class_count:,} classes"
        shapes = counted(len(self.places), "shape")
        outcome = f"  ({shapes} in {classes}; leaves {counted(self.left, 'file')})"
        return Flag("pattern", self.pattern) + outcome


def pattern_advice(paths: list[str]) -> Text:
    """The end of a sentence that asks for --pattern, with the best ones for these files."""
    return advice_of(offers_for(paths))


def advice_of(offers: list[Offer]) -> Text:
    """The end of a sentence that asks for --pattern, with a line for each of the first offers."""
    if not offers:
        return " with " + Flag("pattern")
    lines = [offer.line() for offer in offers[:_MOST_OFFERS]]
    return ", as with\n  " + joined("\n  ", lines)


def offers_for(paths: list[str]) -> list[Offer]:
    """Patterns for a source's shape files, the likeliest first. No two give the same shapes."""
    trial = _Trial(paths)
    by_depth: dict[int, list[str]] = defaultdict(list)
    for path in paths:
        by_depth[path.count("/")].append(path)
    commonest = sorted(by_depth.values(), key=len, reverse=True)[:_DEPTHS_TRIED]
    trees = [_Tree(paths_at_depth) for paths_at_depth in commonest]

    patterns = [pattern for tree in trees for pattern in tree.each_file_a_shape()]
    if len(by_depth) > 1:
        patterns += _at_any_depth(paths)
    each_file = trial.ranked(patterns)

    one_file: list[Offer] = []
    parts: list[Offer] = []
    models = trees[0].model_folders()
    if models and 2 * len(commonest[0]) > len(paths):
        if models.main_file:
            one_file = trial.ranked(trees[0].each_folder_a_shape(models, models.main_file))[:1]
        if models.has_several_files:
            part_file = trees[0].part_file()
            parts = trial.ranked(trees[0].each_folder_a_shape(models, part_file))[:1]
    if models and models.look_like_parts:
        return _distinct([*parts, *one_file, *each_file])
    return _distinct([*one_file, *each_file[:1], *parts, *each_file[1:]])


class _ModelFolders(NamedTuple):
    """The level of a tree that may have a folder for each shape, and what those folders hold.

    level: counted from 0. In `chair/a/model.obj` it is 1.
    main_file: the name of a file that most of the folders have, or "".
    has_several_files: whether any folder holds more than one file.
    look_like_parts: whether a folder's files seem to be the parts of one shape.
    """

    level: int
    main_file: str
    has_several_files: bool
    look_like_parts: bool


class _Tree:
    """Paths that all have the same depth. Level 0 is their first folder.

    folders: for each level, how many paths have each folder name there.
    files: how many paths have each file name.
    free_levels: all levels of folders but the one that is the splits.
    """

    def __init__(self, paths: list[str]) -> None:
        self.paths = [path.split("/") for path in paths]
        *self.folders, self.files = map(Counter, zip(*self.paths, strict=True))
        self.split_level = min(levels_of_splits(paths), default=None)
        self.free_levels = [
            level for level in range(len(self.folders)) if level != self.split_level
        ]
        self.suffixes = _suffixes_to_try(paths)

    def each_file_a_shape(self) -> Iterator[str]:
        """Patterns in which a file's own name is the shape's."""
        for suffix in self.suffixes:
            for folders in self._folders_above(len(self.folders)):
                yield "/".join([*folders, "{name}" + suffix])

    def each_folder_a_shape(self, models: _ModelFolders, file: str) -> Iterator[str]:
        """Patterns in which a folder's name is the shape's, and that end in `file`."""
        below = [self._commonest(level) for level in range(models.level + 1, len(self.folders))]
        if self.split_level is not None and self.split_level > models.level:
            below[self.split_level - models.level - 1] = "{split}"
        for folders in self._folders_above(models.level):
            yield "/".join([*folders, "{name}", *below, file])

    def part_file(self) -> str:
        """The pattern of a part's file. `chair_1` and `chair_2` are two files of one part."""
        are_numbered = all(re.search(r"\D_\d+\.\w+$", name) for name in self.files)
        kinds = {name.rpartition("_")[0] for name in self.files}
        stem = "{part}_*" if are_numbered and len(kinds) > 1 else "{part}"
        return stem + self.suffixes[0]

    def model_folders(self) -> _ModelFolders | None:
        """None unless the folders at some level look like one for each shape."""
        if not self.free_levels:
            return None
        # Take the level with the most names. A tie goes to the deepest above the files' own folder.
        last = len(self.folders) - 1
        level = max(self.free_levels, key=lambda at: (len(self.folders[at]), at != last, at))
        model_count = len({tuple(parts[: level + 1]) for parts in self.paths})
        common_files = []
        if model_count > 1:
            common_files = [name for name, count in self.files.items() if 2 * count > model_count]
        below = self.folders[level + 1 :]
        have_one_subfolder = any(max(words.values()) > len(self.paths) / 2 for words in below)
        if not common_files and not have_one_subfolder:
            return None

        stems = {name.rpartition(".")[0] for name in common_files}
        main_file = ""
        if common_files and are_descriptive(stems):
            main_file = _as_literal(min(common_files, key=self._unlikeliness))
        has_several_files = len(self.paths) > model_count
        are_numbered = all(name.rpartition(".")[0].isdigit() for name in self.files)
        are_few_kinds = main_file != "" and len(self.files) <= 3
        go_with_main_file = _MAIN_FILE.search(main_file) is not None or are_few_kinds
        names_repeat = bool(common_files) or model_count == 1
        look_like_parts = not are_numbered and not go_with_main_file and names_repeat
        return _ModelFolders(level, main_file, has_several_files, look_like_parts)

    def _folders_above(self, end: int) -> Iterator[list[str]]:
        """Ways to write the levels before `end`, with {class} at each varying level, or at none."""
        free = [level for level in self.free_levels if level < end]
        varying = [level for level in free if len(self.folders[level]) > 1]
        # Where none varies, the nearest folder is the class, as in the built-in patterns.
        class_levels: list[int | None] = [*reversed(varying or free[-1:]), None]
        for class_level in class_levels:
            yield self._folders(end, class_level, starred=varying)
            if class_level is not None:
                yield self._folders(end, class_level, starred=[])

    def _folders(self, end: int, class_level: int | None, starred: list[int]) -> list[str]:
        """The levels before `end`. A level that has no role is written as its commonest name."""
        words = []
        for level in range(end):
            if level == self.split_level:
                words.append("{split}")
            elif level == class_level:
                words.append("{class}")
            elif level in starred:
                words.append("*")
            else:
                words.append(self._commonest(level))
        return words

    def _commonest(self, level: int) -> str:
        words = self.folders[level]
        return _as_literal(min(words, key=lambda word: (-words[word], word)))

    def _unlikeliness(self, file_name: str) -> tuple[bool, int, int, str]:
        """Sorts first the file that is likeliest to be the shape of its folder."""
        is_other = _MAIN_FILE.search(file_name) is None
        return is_other, -self.files[file_name], len(file_name), file_name


class _Merit(NamedTuple):
    """How likely a pattern is to be the right one. A greater merit is better.

    files_taken: their number, or a tenth of it if the shapes' names repeat a lot.
    has_real_classes: whether there is one class, or at least two shapes a class on average.
    """

    keeps_splits: bool
    files_taken: float
    has_real_classes: bool


class _Trial:
    """Tries patterns on the paths of a source's shapes, just as listing would apply them."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        self.roots = wrapping_folders(paths)

    def ranked(self, patterns: Iterable[str]) -> list[Offer]:
        """An offer for each pattern that works, the best first. Ties stay in their order."""
        offers = map(self._offer, dict.fromkeys(patterns))
        return sorted(filter(None, offers), key=self._merit, reverse=True)

    def _offer(self, pattern: str) -> Offer | None:
        _, matches = best_matches(matcher(pattern), self.paths, self.roots)
        places = frozenset(map(place_of, matches))
        names_a_shape_twice = len(places) < len(matches) and "{part}" not in pattern
        # With `*/{name}/{part}.txt`, Area_1/office and Area_2/office would become one shape.
        homes = {match.string[: match.end("name")] for match in matches}
        if not places or names_a_shape_twice or len(homes) > len(places):
            return None
        return Offer(pattern, places, len(self.paths) - len(matches))

    def _merit(self, offer: Offer) -> _Merit:
        shape_count = len(offer.places)
        files: float = len(self.paths) - offer.left
        if 2 * len({place.name for place in offer.places}) <= shape_count:
            # Repeated names say little: PCN calls the eight scans of every shape 00 to 07.
            files /= 10
        has_real_classes = offer.class_count == 1 or 1.5 * offer.class_count <= shape_count
        return _Merit("{split}" in offer.pattern, files, has_real_classes)


def _at_any_depth(paths: list[str]) -> list[str]:
    starts = _WITH_SPLITS_AT_ANY_DEPTH if levels_of_splits(paths) else _AT_ANY_DEPTH
    return [start + suffix for suffix in _suffixes_to_try(paths) for start in starts]


def _suffixes_to_try(paths: list[str]) -> list[str]:
    """The commonest suffixes, and then any suffix if there are several."""
    counts = Counter(map(suffix_of, paths))
    suffixes = [suffix for suffix, _ in counts.most_common(_MOST_OFFERS)]
    if len(suffixes) > 1:
        suffixes.append(".*")
    return suffixes


def _as_literal(name: str) -> str:
    """A name as a part of a pattern, which has no way to write braces and stars."""
    return re.sub(r"[{}*]+", "*", name)


def _distinct(offers: list[Offer]) -> list[Offer]:
    """Drop each offer that has the same shape names and the same counts as an earlier one."""
    first: dict[tuple[frozenset[str], int, int, int], Offer] = {}
    for offer in offers:
        names = frozenset(place.name for place in offer.places)
        first.setdefault((names, len(offer.places), offer.class_count, offer.left), offer)
    return list(first.values())
