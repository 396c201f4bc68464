"""Find each shape's file of labels, where --parts is a path such as 'labels/{name}.txt'."""

from collections import Counter, defaultdict

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.sources.entry import UNLABELED, Entry, suffix_of
from modelnet_tool.sources.folders.patterns import (
    Place,
    best_matches,
    filled,
    matcher,
    place_of,
    wrapping_folders,
)
from modelnet_tool.sources.reader import is_label_path
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import File, Store

_LABEL_SUFFIXES = (".txt", ".npy", ".json", ".seg", ".csv", ".labels", ".label")


class LabelFiles:
    """The files of a source that --parts takes as labels. There are none unless it is a path."""

    def __init__(self, store: Store, parts: str | None, files: list[File]) -> None:
        self._store = store
        self._pattern = parts if parts and is_label_path(parts) else ""
        self._files = files
        # By path, the class, split and name that each label file's path gives.
        self._places: dict[str, Place] = {}
        if "{part}" in self._pattern:
            raise UsageError(Flag("parts") + " names one file for each shape, so it has no {part}")
        if self._pattern.startswith(("../", "/")):
            raise UsageError(
                Flag("parts") + " can't lead out of the source; name the folder that holds both "
                "the shapes and the labels, and say where the shapes are with " + Flag("pattern")
            )
        if self._pattern:
            paths = [file.path for file in files]
            expression = matcher(self._pattern, "parts")
            _, matches = best_matches(expression, paths, wrapping_folders(paths))
            self._places = {match.string: place_of(match) for match in matches}

    @property
    def paths(self) -> set[str]:
        """The paths of the label files, which are never taken as shapes."""
        return set(self._places)

    def attach(self, source: Source) -> None:
        """Give each entry its `label_file`. An entry with none fails later, when it is read."""
        if not self._pattern:
            return
        has_classes = any(entry.class_name != UNLABELED for entry in source.entries)
        by_class = "{class}" in self._pattern and has_classes
        by_split = "{split}" in self._pattern and source.has_splits

        def key(class_name: str, split: str, name: str) -> Place:
            return Place(class_name if by_class else "", split if by_split else "", name)

        files_at: dict[Place, list[File]] = defaultdict(list)
        for file in self._files:
            if file.path in self._places:
                files_at[key(*self._places[file.path])].append(file)

        # By a label file's path, the first entry that took it.
        owners: dict[str, Entry] = {}
        for index, entry in enumerate(source.entries):
            found = files_at.get(key(source.synset_of(entry.class_name), entry.split, entry.name))
            found = found or files_at.get(key(entry.class_name, entry.split, entry.name))
            if not found:
                continue
            owner = owners.setdefault(found[0].path, entry)
            if len(found) > 1 or owner.id != entry.id:
                raise self._unclear(entry, found, owner)
            source.entries[index] = entry._replace(label_file=found[0])
        if not owners and not source.manifest:
            raise self._none_found(source)
        source.mark_taken(self._places)

    def _unclear(self, entry: Entry, found: list[File], owner: Entry) -> DataError:
        if len(found) > 1:
            problem = f"several files could have its labels ({some([file.path for file in found])})"
        else:
            problem = f"it and {owner.id} would both take their labels from {found[0].path}"
        advice = "; tell them apart in " + Flag("parts") + ", by {class}, {split} or fewer stars"
        return DataError(problem + advice, path=self._store.show(entry.id))

    def _none_found(self, source: Source) -> UsageError:
        entry = source.entries[0]
        words = {"class": entry.class_name, "split": entry.split, "name": entry.name}
        sought = self._store.show(filled(self._pattern, words))
        problem = " finds no file of labels for any shape: "
        problem += f"those of {entry.id} should be in {sought}"
        advice: Text = "; its path starts from the source's root"
        if better := _likely_pattern(source, self._files):
            advice = "; try " + Flag("parts", better)
        return UsageError(Flag("parts") + problem + advice)


def _likely_pattern(source: Source, files: list[File]) -> str | None:
    """A path to suggest for --parts, from the files that are no shapes but have a shape's name.

    `labels/chair/a.txt` gives `labels/{class}/{name}.txt`. The commonest such pattern is chosen.
    """
    by_name = {entry.name: entry for entry in source.entries}
    classes = {source.synset_of(name) for name in source.classes}
    splits = {entry.split for entry in source.entries if source.has_splits}
    shapes = {file.path for entry in source.entries for file in entry.files}
    patterns: Counter[str] = Counter()
    for file in files:
        suffix = suffix_of(file.path)
        if suffix not in _LABEL_SUFFIXES or file.path in shapes:
            continue
        *folders, stem = file.path.removesuffix(suffix).split("/")
        if stem not in by_name:
            continue
        for depth, folder in enumerate(folders):
            if folder in splits and "{split}" not in folders:
                folders[depth] = "{split}"
            elif folder in classes and "{class}" not in folders:
                folders[depth] = "{class}"
            elif folder in stem:
                folders[depth] = "*"
        patterns["/".join([*folders, "{name}" + suffix])] += 1
    return max(patterns, key=lambda pattern: patterns[pattern], default=None)
