"""Notice shapes that lie on their side, by comparing them with others of their class.

A shape's proportions are the three sides of its box, scaled to a diagonal of 1. Those of a shape
that lies on its side fit its class only once its height is swapped with another side.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.model.arrays import Array
from modelnet_tool.sources.entry import Entry, suffix_of

# Every order of the three sides, and which of them give the shape another height.
_ORDERS = np.array(list(itertools.permutations(range(3))))
_TIPS_OVER = _ORDERS[:, 1] != 1
# Fewer shapes than this prove nothing.
_FEWEST = 3
# Two sets of proportions are alike at a distance under _ALIKE, and unlike at one over _UNLIKE.
_ALIKE = 0.12
_UNLIKE = 0.3
_TINY = 1e-300
_ADVICE = "; see " + Flag("axes")


def sideways_notes(entries: list[Entry], extents: Array) -> Iterator[Text]:
    """A note for each format, split or part of a class that seems to lie on its side.

    extents: (n, 3), each entry's size along x, y and z, with y up.
    """
    proportions = _proportions(extents)
    classes = [entry.class_name for entry in entries]
    rows_by_class = _rows_by_value(classes, range(len(entries)))
    traits = {
        "formats": [suffix_of(entry.file_name) for entry in entries],
        "splits": [entry.split for entry in entries],
    }
    explained = set()
    for trait, values in traits.items():
        for (odd, usual), names in _disagreements(values, rows_by_class, proportions).items():
            explained.update(names)
            yield (
                f"the {trait} {odd} and {usual} seem to have different axes: "
                f"one lies on its side in {some(names, 8)}" + _ADVICE
            )
    for name, rows in rows_by_class.items():
        if name not in explained and (count := _count_tipped_over(proportions[rows])):
            yield f"{count:,} of the {len(rows):,} in {name} seem to lie on their side" + _ADVICE


def _proportions(extents: Array) -> Array:
    # Dividing by the longest side first keeps the squares from overflowing.
    longest = extents.max(axis=1, keepdims=True)
    sides = np.nan_to_num(extents / longest.clip(_TINY))
    diagonals = np.linalg.norm(sides, axis=1, keepdims=True)
    return sides / diagonals.clip(_TINY)


def _rows_by_value(values: list[str], rows: Iterable[int]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[values[row]].append(row)
    return groups


def _disagreements(
    values: list[str], rows_by_class: dict[str, list[int]], proportions: Array
) -> dict[tuple[str, str], list[str]]:
    """Within each class, compare the shapes of each format (or split) with the commonest one's.

    values: each shape's format, or each one's split.
    Gives, for each pair of an odd value and the usual one, the classes in which they disagree.
    """
    classes = defaultdict(list)
    for name, rows in rows_by_class.items():
        groups = _rows_by_value(values, rows)
        usual, *others = sorted(groups, key=lambda value: -len(groups[value]))
        for other in others:
            if _lies_otherwise(proportions[groups[other]], proportions[groups[usual]]):
                classes[other, usual].append(name)
    return classes


def _misfits(proportions: Array, usual: Array) -> tuple[Array, Array]:
    """Two (n,) arrays: the least distance of (n, 3) proportions from the (3,) usual ones.

    The first is over the orders of the sides that keep the height, the second over all the others.
    """
    misfits = np.linalg.norm(proportions[:, _ORDERS] - usual, axis=2)
    upright = misfits[:, ~_TIPS_OVER].min(axis=1)
    tipped = misfits[:, _TIPS_OVER].min(axis=1)
    return upright, tipped


def _lies_otherwise(one: Array, other: Array) -> bool:
    """Whether two groups differ by far more than chance, and agree once one is tipped over."""
    if min(len(one), len(other)) < _FEWEST:
        return False
    upright, tipped = _misfits(np.median(one, axis=0, keepdims=True), np.median(other, axis=0))
    variance = one.var(axis=0).sum() / len(one) + other.var(axis=0).sum() / len(other)
    standard_error = np.sqrt(variance)
    return bool(upright[0] > max(2.5 * tipped[0], 3 * standard_error, 0.1))


def _count_tipped_over(proportions: Array) -> int:
    """How many shapes of a class are like most of the others, but only once tipped over.

    It is 0 unless the class clearly falls into those two groups.
    """
    # Try up to 32 shapes as the usual one, and take the one that most others match upright.
    candidates = proportions[:: len(proportions) // 32 + 1]
    tries = (_misfits(proportions, usual) for usual in candidates)
    upright, tipped = max(tries, key=lambda misfits: np.count_nonzero(misfits[0] < _ALIKE))

    standing = np.count_nonzero(upright < _ALIKE)
    lying = np.count_nonzero((tipped < _ALIKE) & (upright > _UNLIKE))
    enough_lie = lying >= max(_FEWEST, standing / 4)
    covers_most = standing + lying > len(proportions) / 2
    return int(lying) if enough_lie and covers_most else 0
