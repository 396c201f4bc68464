"""Tell folders that are splits from those that are classes, and named files from numbered ones."""

import re
from collections import defaultdict
from collections.abc import Collection

from modelnet_tool.sources.folders.patterns import SPLIT_WORDS

_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")


def levels_of_splits(paths: list[str]) -> dict[int, int]:
    """For each depth whose folders are named for splits, how many folders it has in all.

    `chair/train/a.off` and `desk/test/b.off` give {1: 2}.
    """
    folders_at: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for folder in {path.rpartition("/")[0] for path in paths} - {""}:
        parts = tuple(folder.split("/"))
        for depth in range(len(parts)):
            folders_at[depth].add(parts[: depth + 1])
    levels = {}
    for depth, folders in folders_at.items():
        words = [parts[-1].lower() for parts in folders]
        splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
        # A lone `train` among many other folders is a class: ShapeNet has railway trains.
        has_several_splits = len(set(splits)) > 1
        most_are_splits = 2 * len(splits) > len(folders)
        if has_several_splits or most_are_splits:
            levels[depth] = len(folders)
    return levels


def are_descriptive(names: Collection[str]) -> bool:
    """Whether these file names, less suffixes, say what each file is and are not just a series.

    True for `raw_model` with `normalized_model`. False for `scan1` with `scan2`, or `a` with `b`.
    """
    if not all(_TWO_LETTERS.search(name) for name in names):
        return False
    without_numbers = {re.sub(r"\d", "", name) for name in names}
    return len(names) == 1 or len(without_numbers) > 1
