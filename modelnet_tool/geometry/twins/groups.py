"""Gather twins into groups, with a bounded number of comparisons for each mesh.

A mesh's *look-alikes* are the meshes whose signatures (see `signatures`) are near its own. First
each mesh is compared with its nearest earlier look-alikes, until one proves to be its twin.
A chain of twins can drift, so that its ends are far apart. So a mesh then joins its twin's group
only if it is also a twin of that group's first mesh, its leader.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from modelnet_tool.geometry.twins.look_alikes import NOBODY, nearest_look_alikes
from modelnet_tool.geometry.twins.signatures import turns_between
from modelnet_tool.model.arrays import Array

# A mesh is compared with at most this many earlier look-alikes.
MOST_LOOK_ALIKES = 6


class Pair(NamedTuple):
    """Two meshes to compare, as rows of the signatures, and the turns for `are_twins` to try."""

    first: int
    second: int
    turns: list[int]


class Groups(NamedTuple):
    """What a search for twins found.

    groups: the rows of each group of two or more twins, sorted, as in [[0, 5], [2, 3, 9]].
    cut_short: how many meshes had no twin among MOST_LOOK_ALIKES look-alikes, but had more to try.
    """

    groups: list[list[int]]
    cut_short: int


Confirm = Callable[[list[Pair]], Iterable[bool]]


def find_groups(signatures: Array, confirm: Confirm) -> Groups:
    """The groups of twins among n meshes, given the (n, 3, 27) array of their signatures.

    confirm: says for each pair, in order, whether `are_twins(first, second, turns)`. It is called
    several times, never with an empty list, and may compare the pairs of a call in parallel.
    """
    if len(signatures) < 2:
        return Groups([], 0)
    # One more than will be compared, to tell whether any were left.
    look_alikes = nearest_look_alikes(signatures, MOST_LOOK_ALIKES + 1)

    earlier_twins: dict[int, int] = {}
    for rank in range(MOST_LOOK_ALIKES):
        earlier_twins |= _confirmed(_untried(look_alikes, rank, earlier_twins), signatures, confirm)
    cut_short = len(_untried(look_alikes, MOST_LOOK_ALIKES, earlier_twins))

    followers = defaultdict(list)
    for row, leader in _leaders(earlier_twins, signatures, confirm).items():
        followers[leader].append(row)
    groups = [[leader, *sorted(rows)] for leader, rows in followers.items()]
    return Groups(sorted(groups), cut_short)


def _untried(look_alikes: Array, rank: int, earlier_twins: dict[int, int]) -> dict[int, int]:
    """For each mesh with no twin yet, its look-alike of that rank (0 is the nearest), if any."""
    candidates = {}
    for row, other in enumerate(look_alikes[:, rank].tolist()):
        if other != NOBODY and row not in earlier_twins:
            candidates[row] = other
    return candidates


def _confirmed(candidates: dict[int, int], signatures: Array, confirm: Confirm) -> dict[int, int]:
    """Of a mapping from meshes to their possible twins, the items that are twins indeed."""
    pairs = []
    for row, other in candidates.items():
        turns = turns_between(signatures[other], signatures[row])
        if turns:
            pairs.append(Pair(other, row, turns))
    if not pairs:
        return {}
    verdicts = zip(pairs, confirm(pairs), strict=True)
    return {pair.second: pair.first for pair, is_twin in verdicts if is_twin}


def _leaders(earlier_twins: dict[int, int], signatures: Array, confirm: Confirm) -> dict[int, int]:
    """The leader of each mesh that joins a group. Chains are followed a link at a time."""
    later_twins = defaultdict(list)
    for row, twin in earlier_twins.items():
        later_twins[twin].append(row)

    leaders: dict[int, int] = {}
    settled = [row for row in later_twins if row not in earlier_twins]
    while settled:
        next_links = [row for twin in settled for row in later_twins[twin]]
        candidates = {}
        for row in next_links:
            twin = earlier_twins[row]
            if twin in leaders:
                candidates[row] = leaders[twin]
            else:
                leaders[row] = twin
        leaders |= _confirmed(candidates, signatures, confirm)
        settled = next_links
    return leaders
