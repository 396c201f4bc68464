"""Notice shapes that lie on their side, by comparing them with others of their class."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from modelnet_tool.messages import some
from modelnet_tool.model.arrays import Array
from modelnet_tool.sources.entry import Entry, suffix_of

_ORDERS = np.array(list(itertools.permutations(range(3))))
_TIPS = _ORDERS[:, 1] != 1
_FEWEST = 3


def sideways_notes(entries: list[Entry], extents: Array) -> Iterator[str]:
    """`extents` is (n, 3): each entry's along x, y and z, with y up."""
    classes = [entry.class_name for entry in entries]
    traits = {
        "formats": [suffix_of(e.file_name) for e in entries],
        "splits": [e.split for e in entries],
    }
    extents = np.nan_to_num(extents / extents.max(axis=1, keepdims=True).clip(1e-300))
    extents = extents / np.linalg.norm(extents, axis=1, keepdims=True).clip(1e-300)
    members = _groups(classes, np.arange(len(classes)))
    told = set()
    for trait, values in traits.items():
        odd = defaultdict(list)
        for name, rows in members.items():
            usual, *others = sorted(_groups(values, rows).items(), key=lambda group: -len(group[1]))
            for value, own in others:
                if _lies_otherwise(extents[own], extents[usual[1]]):
                    odd[value, usual[0]].append(name)
        for (value, usual_value), names in odd.items():
            told.update(names)
            yield (
                f"the {trait} {value} and {usual_value} seem to have different axes: "
                f"one lies on its side in {some(names, 8)}; see --axes"
            )
    for name, rows in members.items():
        if name not in told and (count := _tipped_over(extents[rows])):
            yield f"{count:,} of the {len(rows):,} in {name} seem to lie on their side; see --axes"


def _groups(values: list[str], rows: Array) -> dict[str, Array]:
    groups = defaultdict(list)
    for row in rows.tolist():
        groups[values[row]].append(row)
    return {value: np.array(own) for value, own in groups.items()}


def _misfits(extents: Array, usual: Array) -> tuple[Array, Array]:
    """How far (n, 3) extents are from the usual ones at best: left upright, and tipped over."""
    misfit = np.linalg.norm(extents[:, _ORDERS] - usual, axis=2)
    return misfit[:, ~_TIPS].min(axis=1), misfit[:, _TIPS].min(axis=1)


def _lies_otherwise(one: Array, other: Array) -> bool:
    """Whether two groups differ by far more than chance, and agree once one is tipped over."""
    if min(len(one), len(other)) < _FEWEST:
        return False
    (upright,), (tipped,) = _misfits(np.median(one, axis=0)[None], np.median(other, axis=0))
    chance = np.sqrt(one.var(axis=0).sum() / len(one) + other.var(axis=0).sum() / len(other))
    return bool(upright > max(2.5 * tipped, 3 * chance, 0.1))


def _tipped_over(extents: Array) -> int:
    """The size of the smaller camp, if a class falls into two that are each other tipped over."""
    tries = (_misfits(extents, usual) for usual in extents[:: len(extents) // 32 + 1])
    upright, tipped = max(tries, key=lambda both: np.count_nonzero(both[0] < 0.12))
    fits, count = int((upright < 0.12).sum()), int(((tipped < 0.12) & (upright > 0.3)).sum())
    return count if count >= max(_FEWEST, fits / 4) and fits + count > len(extents) / 2 else 0
