"""What the names at each depth of a source's paths look like: splits, or kinds of file."""

import re
from collections import defaultdict
from collections.abc import Collection

from modelnet_tool.sources.patterns import SPLIT_WORDS

# Pointcept and its like keep each scene as a folder of these.
SCENE_ARRAYS = ("coord.npy", "color.npy", "normal.npy", "segment.npy")


def split_levels(paths: list[str]) -> dict[int, int]:
    """Each depth at which the folders are splits, with the number of folders there."""
    folders_at: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for folder in {path.rpartition("/")[0] for path in paths} - {""}:
        parts = tuple(folder.split("/"))
        for depth in range(len(parts)):
            folders_at[depth].add(parts[: depth + 1])
    levels = {}
    for depth, folders in folders_at.items():
        words = [parts[-1].lower() for parts in folders]
        splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
        # One such word among others is a class, as ShapeNet has one of trains.
        if len(set(splits)) > 1 or 2 * len(splits) > len(folders):
            levels[depth] = len(folders)
    return levels


def are_words(names: Collection[str]) -> bool:
    """Whether names say what their files are, as `raw_model` does, and don't only count them."""
    if not all(re.search(r"[^\W\d_]{2}", name) for name in names):
        return False
    without_numbers = {re.sub(r"\d", "", name) for name in names}
    return len(names) == 1 or len(without_numbers) > 1
