"""A source once it is listed: its entries, its classes, and how to read its shapes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from modelnet_tool.errors import DataError
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.reader import Reader
from modelnet_tool.sources.store import Store
from modelnet_tool.storage.manifest import Manifest

# For each split that has shapes, how many it has of each class.
Counts = dict[str, dict[str, int]]


@dataclass
class Source:
    """A listed source.

    pattern: how its files are arranged, such as `{class}/{name}.*`, for the summary.
    entries: sorted by class, name and split. classes: in label order.
    synsets: ShapeNet's number for each class that has one.
    manifest: the source's manifest, if this tool wrote the source.
    predates_table: whether it is an augmented pack from before there was a table of shapes.
    has_part_ids: whether its part labels are already ids that count across the whole data set.
    part_names: the class and name of each part id, if this tool numbered the parts.
    lists: the paths of the files, other than shapes, that were read to list it.
    not_taken: the paths of files that it doesn't use.
    unlisted: the error of each folder that can't be listed.
    """

    reader: Reader
    pattern: str
    entries: list[Entry]
    classes: list[str]
    has_splits: bool
    synsets: dict[str, str] = field(default_factory=dict)
    manifest: Manifest | None = None
    predates_table: bool = False
    has_part_ids: bool = False
    part_names: list[list[str] | None] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    notes: list[Text] = field(default_factory=list)
    unlisted: dict[str, DataError] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        """The folder or zip that holds its files."""
        return self.reader.store

    def synset_of(self, class_name: str) -> str:
        """The class's synset, or else its name."""
        return self.synsets.get(class_name, class_name)

    def sort(self) -> None:
        """Sort the entries by class, name and split."""
        self.entries.sort(key=lambda entry: (entry.class_name, entry.name, entry.split))

    def note_names(self, what: Text, names: list[str]) -> None:
        """Add a note with the count and the first few of these names, if there are any."""
        if names:
            self.notes.append(what + f": {len(names):,} ({some(names)}).")

    def note_unlisted(self, paths: Iterable[str]) -> None:
        """Record those of the store's paths that stand for folders which can't be listed."""
        for path in paths:
            if path.endswith("/"):
                message = "the folder can't be listed; check its permissions"
                self.unlisted[path] = DataError(message, path=self.store.show(path))

    def mark_taken(self, paths: Iterable[str]) -> None:
        """Remove these files from `not_taken`, since they were used after all."""
        taken = set(paths)
        self.not_taken = [path for path in self.not_taken if path not in taken]

    def all_notes(self) -> Iterator[Text]:
        """What a summary or a report should say of the source."""
        yield from self.notes
        if not self.has_splits:
            advice = Flag("test_fraction")
            yield "The source has no splits, so every shape is in train (see " + advice + ")."
        if self.not_taken:
            yield f"Files not taken: {len(self.not_taken):,} ({some(self.not_taken)})."


def count_by_class(classes: list[str], shapes: Iterable[tuple[str, str]]) -> Counts:
    """Count shapes, given as pairs of split and class."""
    counts = {split: dict.fromkeys(classes, 0) for split in SPLITS}
    for split, class_name in shapes:
        counts[split][class_name] += 1
    return {split: row for split, row in counts.items() if any(row.values())}


def missing_classes(counts: Counts) -> Iterator[str]:
    """A sentence for each split that lacks some of the classes."""
    for split, row in counts.items():
        if missing := [name for name, count in row.items() if not count]:
            yield f"Classes missing from {split}: {some(missing, 8)}."
