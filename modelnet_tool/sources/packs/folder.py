"""Find the shards of a folder, with their splits and the list of classes. No shard is opened."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.messages import Flag, some
from modelnet_tool.settings import SPLITS
from modelnet_tool.shards import lists
from modelnet_tool.sources.entry import suffix_of
from modelnet_tool.sources.folders.patterns import ANY_SPLIT, SPLIT_WORDS, matcher
from modelnet_tool.sources.packs.sidecars import ShapeTable
from modelnet_tool.sources.store import SHARD_SUFFIXES, Store, text_lines
from modelnet_tool.sources.tables.classes import read_class_list
from modelnet_tool.storage.manifest import Manifest, read_manifest
from modelnet_tool.storage.record import Record

# Each shard's path from the folder, in order, and its split if that is known.
ShardSplits = dict[str, str | None]

_SPLIT_IN_NAME = re.compile(rf"(?<![a-z]){ANY_SPLIT}(?![a-z])", re.IGNORECASE)
# A name that says nothing but a split, as `test.h5` and `val_0.h5` do.
_ONLY_A_SPLIT = re.compile(rf"{ANY_SPLIT}[_-]?\d*\.(h5|hdf5)", re.IGNORECASE)
# The digits just before the suffix, as in `train0.h5`.
_SHARD_NUMBER = re.compile(r"\d+(?=\.\w+$)")


class ShardList(NamedTuple):
    """A split's list of shards: its path, and the number and text of each line."""

    path: Path
    lines: list[tuple[int, str]]


@dataclass
class Pack:
    """Some shards of a folder, and what lies beside them.

    records: the manifest's record of each file, if this tool wrote the folder.
    table: the table of shapes, if this tool wrote one.
    classes: in label order; empty if nothing lists them.
    not_taken: the folder's other shards.
    """

    store: Store
    shards: ShardSplits
    manifest: Manifest | None = None
    records: dict[str, Record] = field(default_factory=dict)
    table: ShapeTable | None = None
    classes: list[str] = field(default_factory=list)
    synsets: dict[str, str] = field(default_factory=dict)
    not_taken: list[str] = field(default_factory=list)

    @cached_property
    def name_counts(self) -> Counter[str]:
        """How many of its shards, in whatever folders, have each file name."""
        return Counter(path.rpartition("/")[2] for path in self.shards)


def is_shard(path: str) -> bool:
    """Whether a path has the suffix of a shard."""
    return path.lower().endswith(SHARD_SUFFIXES)


def find_pack(store: Store, pattern: str | None = None) -> Pack | None:
    """The pack, if the store is a shard or a folder of shards. A pattern chooses among them."""
    if is_shard(store.shown) and os.path.isfile(store.root):
        parent, name = os.path.split(store.shown)
        folder = Store(os.path.realpath(parent), parent)
        return _pack_of(folder, {name: _split_of(name)}, read_manifest(Path(parent)))
    if not os.path.isdir(store.root) or (pattern and not is_shard(pattern)):
        return None

    path = Path(store.shown)
    present = shards_present(Path(store.root))
    if not present and not pattern:
        return None
    manifest = read_manifest(path)
    shards = _matching(store, pattern) if pattern else find_shards(path, manifest)
    if not shards:
        return None
    pack = _pack_of(store, shards, manifest)
    pack.not_taken = [name for name in present if name not in shards]
    return pack


def find_shards(folder: Path, manifest: Manifest | None) -> ShardSplits:
    """The shards of a folder: by its manifest, or as loaders find them, or else by their names."""
    if manifest:
        files = [record.file for record in manifest.files]
        return {name: _split_of(name) for name in files if is_shard(name)}
    by_split = {split: _as_loaders_find(folder, split) for split in SPLITS}
    if not any(by_split.values()):
        return _by_their_names(folder)

    # A split in which loaders find nothing may still have shards with a plain name, like `val.h5`.
    taken = {name for names in by_split.values() for name in names}
    plain = [name for name in shards_present(folder) if _ONLY_A_SPLIT.fullmatch(name)]
    shards: ShardSplits = {}
    for split, names in by_split.items():
        if not names:
            names = [name for name in plain if _split_of(name) == split and name not in taken]
        for name in names:
            if shards.setdefault(name, split) != split:
                problem = f"{name} is listed for both {shards[name]} and {split}"
                raise DataError(f"{problem}; keep it in one list", path=folder)
    return shards


def shards_present(folder: Path) -> list[str]:
    """The names of the shards at the top of a folder."""
    names = [name for name in os.listdir(folder) if is_shard(name) and not name.startswith(".")]
    return lists.in_number_order(names)


def read_shard_list(folder: Path, split: str) -> ShardList | None:
    """A split's list of shards, if the folder has one."""
    for name in (lists.pointnet_list_name(split), lists.part_list_name(split)):
        path = folder / name
        if path.is_file():
            lines = text_lines(path.read_bytes(), path)
            if any(is_shard(line) for _, line in lines):
                return ShardList(path, lines)
    return None


def read_classes(folder: Path) -> dict[str, str]:
    """Each class in label order, with its synset or else its name. Empty if there is no list."""
    path = folder / lists.CLASS_LIST
    if path.is_file():
        data = path.read_bytes()
        # Shards store only numbers, and their loaders take every line for a class.
        possible = {line for _, line in text_lines(data, path)}
        return {name: name for name in read_class_list(data, path, possible)}
    path = folder / lists.CATEGORY_LIST
    synsets = {}
    if path.is_file():
        for _, line in text_lines(path.read_bytes(), path):
            words = line.rsplit("\t" if "\t" in line else None, 1)
            synsets[words[0]] = words[-1]
    return synsets


def _pack_of(store: Store, shards: ShardSplits, manifest: Manifest | None) -> Pack:
    pack = Pack(store, shards)
    records = {record.file: record for record in manifest.files} if manifest else {}
    if manifest and any(name in records for name in shards):
        pack.manifest = manifest
        pack.records = records
        pack.classes = manifest.classes
        pack.synsets = manifest.synsets
        if manifest.has_table:
            pack.table = ShapeTable(store, "", manifest)
            return pack
    if listed := read_classes(Path(store.shown)):
        pack.classes = list(listed)
        pack.synsets = {name: synset for name, synset in listed.items() if synset != name}
    return pack


def _split_of(shard: str) -> str | None:
    """The split that a word in a shard's name gives."""
    found = _SPLIT_IN_NAME.search(shard)
    return SPLIT_WORDS[found[1].lower()] if found else None


def _as_loaders_find(folder: Path, split: str) -> list[str]:
    """A split's shards as training code finds them: by the split's list, or else by a glob."""
    listed = read_shard_list(folder, split)
    if listed is None:
        return lists.globbed_shards(folder, split)
    return [lists.shard_of_line(line) for _, line in listed.lines]


def _by_their_names(folder: Path) -> ShardSplits:
    """All the shards of a folder that has no other shapes, if they are of one set."""
    names = shards_present(folder)
    if not names or _has_shape_files(folder):
        return {}
    # ScanObjectNN keeps several variants of its data in one folder.
    variants = sorted({_pattern_of(name) for name in names})
    if len(variants) > 1:
        problem = f"its shards are of {len(variants)} sets ({some(variants, 10)})"
        advice = "; choose one, as with " + Flag("pattern", variants[0])
        raise DataError(problem + advice, path=folder)
    return {name: _split_of(name) for name in names}


def _pattern_of(shard: str) -> str:
    """A pattern for this shard in any split and number: `a_train0.h5` gives `a_{split}*.h5`."""
    return _SHARD_NUMBER.sub("*", _SPLIT_IN_NAME.sub("{split}", shard, count=1))


def _has_shape_files(folder: Path) -> bool:
    """Whether a folder has mesh or cloud files. Text beside shards counts as lists and notes."""
    for _, _, names in os.walk(folder):
        suffixes = {suffix_of(name) for name in names} - {".txt", ".csv"}
        if any(suffix in FORMATS for suffix in suffixes):
            return True
    return False


def _matching(store: Store, pattern: str) -> ShardSplits:
    shards: ShardSplits = {}
    for file in store.files():
        if found := matcher(pattern).fullmatch(file.path):
            word = found.groupdict().get("split", "")
            shards[file.path] = SPLIT_WORDS.get(word.lower())
    if not shards:
        raise UsageError(Flag("pattern", pattern) + f" takes none of the files in {store.shown}")
    return shards
