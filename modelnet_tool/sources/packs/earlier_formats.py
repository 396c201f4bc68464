"""What can be known of an output of format version 1 or 2, which has no table of shapes.

A pack is an output of `pack`. A tree is another command's: `<class>/<split>/<name>.<format>`.
"""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from modelnet_tool.axes import UNTURNED, axes_by_suffix
from modelnet_tool.errors import DataError
from modelnet_tool.geometry.random import key_of
from modelnet_tool.model.history import History
from modelnet_tool.settings import SAMPLING_OPTIONS
from modelnet_tool.sources.entry import Entry, Stored, suffix_of
from modelnet_tool.sources.packs.grouping import rows_by_shape
from modelnet_tool.sources.store import File, Store
from modelnet_tool.sources.tables.split_lists import read_split_list
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Record

# The lists of splits of the layouts npy, text and part-text.
_SPLIT_LIST = re.compile(
    r"(?P<prefix>modelnet\d+_|train_test_split/shuffled_|)(?P<split>train|test|val)"
    r"(\.txt|_file_list\.json)"
)


def has_copies(manifest: Manifest) -> bool:
    """Whether it is an augmented pack with no table to say which rows are the copies."""
    return not manifest.has_table and bool(manifest.settings.get("augment"))


def shard_history(manifest: Manifest, record: Record, suffix: str) -> History:
    """The history of a shard's row that came from a file with this suffix."""
    settings = manifest.settings
    sample = {name: settings.get(name) for name in SAMPLING_OPTIONS}
    center = None if settings.get("no_normalize") else settings.get("center", "centroid")
    turns = record.facts.axes
    if not turns:
        return History(sample=sample, center=center)
    turned = turns[0]
    if len(turns) > 1:
        origin = suffix[1:].lower()
        by_format = History.from_dict({"origin": origin}).axes
        turned = _given_turn(manifest, origin) or by_format or UNTURNED
    return History(axes=UNTURNED, sample=sample, center=center, turned=turned)


def number_shard_copies(rows: list[Entry], manifest: Manifest) -> list[Entry]:
    """The rows, given in stored order, with the number of each copy.

    Rows were sorted by a hash of class, name and that number, so their order reveals the number.
    """
    settings = manifest.settings
    numbered = []
    for group in rows_by_shape(rows):
        first = group[0]
        copies = list(range(1 + settings["augment"]))
        if len(group) != len(copies):
            numbered += group
            continue
        if not settings.get("no_shuffle"):
            hashed_words = ("order", settings["seed"], first.class_name, first.name)
            keyed_copies = sorted((key_of(*hashed_words, copy), copy) for copy in copies)
            copies = [copy for _, copy in keyed_copies]
        numbered += [row._replace(copy=copy) for row, copy in zip(group, copies, strict=True)]
    return numbered


def stored_file(manifest: Manifest, record: Record) -> Stored:
    """What the manifest says of the shape in one file.

    A tree's shapes keep the steps in their history. A pack's shapes don't, and so are centred
    anew, as each layout wants.
    """
    facts = record.facts
    history = facts.history
    if manifest.is_pack:
        history = History(axes=UNTURNED if facts.axes else None)
    elif turn := _given_turn(manifest, suffix_of(record.source)[1:], history.origin):
        history = history._replace(turned=turn)
    return Stored(history, sha256=record.sha256, attributes=facts.attributes or ())


def spelt_classes(manifest: Manifest) -> dict[str, str]:
    """Each class of a pack of files, as its lists spell it, and what stands for it in paths."""
    classes = {}
    for name in manifest.classes:
        if manifest.layout == "npy":
            classes[name.replace("-", "_")] = name.replace("-", "_")
        elif manifest.layout == "part-text":
            synset = manifest.synsets.get(name, name)
            classes["_".join(name.split())] = "_".join(synset.split())
        else:
            classes[name] = name
    return classes


def listed_splits(
    store: Store, home: str, manifest: Manifest, files: dict[str, File]
) -> dict[str, str]:
    """The split of each file of a pack, by its path from the pack's folder `home`.

    Only the pack's lists of splits tell that.
    """
    lists = [found for name in manifest.sidecars if (found := _SPLIT_LIST.fullmatch(name))]
    splits: dict[str, str] = {}
    for found in lists:
        file = files.get(home + found[0])
        # Lists whose prefix differs from the first list's are ModelNet10's, and repeat names.
        if file is None or found["prefix"] != lists[0]["prefix"]:
            continue
        for _, line in read_split_list(store, file):
            path = _path_of_line(manifest.layout, line)
            if splits.setdefault(path, found["split"]) != found["split"]:
                problem = f"{line} is listed for both {splits[path]} and {found['split']}"
                raise DataError(f"{problem}; keep it in one", path=store.show(file.path))
    return splits


def number_file_copies(rows: list[Entry], home: str, manifest: Manifest) -> list[Entry]:
    """The rows, given in stored order, with each copy numbered and named as its original."""
    source_of = {home + record.file: record.source for record in manifest.files}
    groups = defaultdict(list)
    for row in rows:
        groups[source_of.get(row.id, row.id), row.class_name, row.split].append(row)
    numbered = []
    for (source, _, _), group in groups.items():
        # The original kept its name if the layout allowed that. If not, it came first.
        stem = PurePosixPath(source).stem
        original = next((row for row in group if row.name == stem), group[0])
        copies = [row for row in group if row is not original]
        numbered.append(original)
        for number, row in enumerate(copies, 1):
            numbered.append(row._replace(name=original.name, copy=number))
    return numbered


def _given_turn(manifest: Manifest, suffix: str, origin: str | None = None) -> str | None:
    """The turn that the option `axes` gave to a file, by its suffix or the format of its mesh."""
    axes = manifest.settings.get("axes")
    turns = axes_by_suffix(axes) if axes else {}
    return turns.get(suffix) or turns.get(origin or "") or turns.get("")


def _path_of_line(layout: str, line: str) -> str:
    """The file that a list's line means: in `text`, `chair_0001` is `chair/chair_0001.txt`."""
    if layout == "npy":
        return f"shapenet_pc/{line}"
    if layout == "part-text":
        return line.removeprefix("shape_data/") + ".txt"
    class_name = line.rpartition("_")[0]
    return f"{class_name}/{line}.txt"
