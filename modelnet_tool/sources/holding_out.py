"""--test-fraction and --val-fraction: move a share of each class's training shapes to a split."""

from collections import Counter, defaultdict

from modelnet_tool.errors import UsageError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.geometry.random import key_of
from modelnet_tool.messages import Flag, Text
from modelnet_tool.sources.entry import suffix_of
from modelnet_tool.sources.folders.suggestions import Offer, advice_of, offers_for
from modelnet_tool.sources.source import Source


def hold_out(source: Source, split: str, fraction: float) -> None:
    """Move `fraction` of each class's training shapes to `split`: at least one, but never all.

    They are chosen by a hash of their names, so neither the seed nor the format matters.
    """
    training: dict[str, list[str]] = defaultdict(list)
    already_there = set()
    for entry in source.entries:
        if entry.split == "train":
            training[entry.class_name].append(entry.name)
        elif entry.split == split:
            already_there.add((entry.class_name, entry.name))

    moved: set[tuple[str, str]] = set()
    for class_name, names in training.items():
        count = min(max(round(fraction * len(names)), 1), len(names) - 1)
        movable = [name for name in names if (class_name, name) not in already_there]
        movable.sort(key=lambda name: key_of(split, name))
        moved.update((class_name, name) for name in movable[:count])
    if not moved and not already_there:
        raise _empty_split(source, split)

    for index, entry in enumerate(source.entries):
        if entry.split == "train" and (entry.class_name, entry.name) in moved:
            source.entries[index] = entry._replace(split=split)
    source.has_splits = True
    source.sort()


def _empty_split(source: Source, split: str) -> UsageError:
    option = Flag(f"{split}_fraction")
    if len(source.entries) == 1:
        return UsageError(
            option + " can't split a source of one shape or scan. Splits go by scene, so all the "
            "blocks of a scan stay in one; cut it into several files first, or add more"
        )
    problem = option + f" would leave {split} empty, since no class has two shapes in train"
    advice: Text = "; add shapes, or leave it out"
    if offers := _offers_with_larger_classes(source):
        advice = "; if its folders are not classes, say how the files lie" + advice_of(offers)
    return UsageError(problem + advice)


def _offers_with_larger_classes(source: Source) -> list[Offer]:
    """Other patterns to try, if most classes have one shape."""
    sizes = Counter(entry.class_name for entry in source.entries)
    one_shape_classes = sum(size == 1 for size in sizes.values())
    are_files = all(entry.files and entry.row is None for entry in source.entries)
    if 2 * one_shape_classes <= len(sizes) or not are_files or source.manifest:
        return []
    paths = [file.path for entry in source.entries for file in entry.files]
    paths += [path for path in source.not_taken if suffix_of(path) in FORMATS]
    offers = []
    for offer in offers_for(sorted(paths)):
        in_train = Counter(place.class_name for place in offer.places if place.split == "train")
        if max(in_train.values(), default=0) > 1:
            offers.append(offer)
    return offers
