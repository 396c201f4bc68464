"""Choose the built-in pattern that fits a source, if one does beyond doubt."""

import re
from collections import defaultdict
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.sources.folders.folder_levels import are_descriptive, levels_of_splits
from modelnet_tool.sources.folders.patterns import (
    SPLIT_WORDS,
    TREE,
    matcher,
    matches_under,
    wrapping_folders,
)
from modelnet_tool.sources.folders.suggestions import pattern_advice

# Where several fit equally well, the first counts.
BUILT_IN = (
    "shapenet_pc/{class}-{name}.npy",
    TREE,
    "{split}/{class}/{name}.*",
    "{split}/{name}.*",
    "{class}/points/{name}.*",
    "{class}/{name}.*",
    "{class}/{name}/**/*.*",
    "{name}.*",
)
# If every file is called `model.obj` or the like, it is a folder that names the shape.
_GENERIC_NAME = re.compile(r"(model|mesh|scene|coord|point)\D*", re.IGNORECASE)
# Pointcept and its like keep each scene as a folder of these.
_SCENE_ARRAYS = ("coord.npy", "color.npy", "normal.npy", "segment.npy")


class Arrangement(NamedTuple):
    """How a source's files are arranged.

    root: the folder in which the pattern starts, such as "ModelNet40/", or "".
    matches: one for each file that the pattern takes.
    """

    root: str
    pattern: str
    matches: list[re.Match[str]]


class _Fit(NamedTuple):
    """How well a pattern fits. A greater fit is better.

    files: how many files it takes.
    has_real_names: False if the only name that it gives is generic, such as `model`.
    """

    files: int
    has_real_names: bool


def choose_pattern(paths: list[str], where: str) -> Arrangement:
    """The built-in pattern that best fits these shapes' paths. Errors name the source `where`."""
    best = None if _are_scene_arrays(paths) else _best_built_in(paths)
    if best is None:
        examples = "".join(f"\n  {path}" for path in paths[:: len(paths) // 4 + 1])
        problem = f"no built-in pattern is sure to fit its {len(paths):,} shape files, such as"
        advice = pattern_advice(paths)
        raise DataError(f"{problem}{examples}\nSay how they lie" + advice, path=where)
    return best


def _best_built_in(paths: list[str]) -> Arrangement | None:
    levels = levels_of_splits(paths)
    deepest_first = wrapping_folders(paths)[::-1]
    best = None
    best_fit = _Fit(files=0, has_real_names=True)
    for pattern in BUILT_IN:
        for root in deepest_first:
            if not _keeps_splits(pattern, root, levels):
                continue
            matches = matches_under(root, matcher(pattern), paths)
            fit = _fit(pattern, matches, len(paths))
            if fit and fit > best_fit:
                best = Arrangement(root, pattern, matches)
                best_fit = fit
            if best_fit == _Fit(files=len(paths), has_real_names=True):
                return best
    return best


def _keeps_splits(pattern: str, root: str, levels: dict[int, int]) -> bool:
    """Whether a pattern has {split} just where the source's folders are splits.

    levels: for each depth whose folders are splits, the number of folders there.
    """
    root_depth = root.count("/")
    parts = pattern.split("/")
    if "{split}" not in parts:
        return not levels
    # A lone folder above the pattern only wraps the source, even if it is called `training`.
    real_levels = [depth for depth, count in levels.items() if count > 1 or depth >= root_depth]
    return real_levels == [root_depth + parts.index("{split}")]


def _fit(pattern: str, matches: list[re.Match[str]], file_count: int) -> _Fit | None:
    """How well a pattern fits a source of `file_count` shape files, or None if it won't do."""
    takes_nine_in_ten = 10 * len(matches) >= 9 * file_count
    if not takes_nine_in_ten:
        return None
    names_a_shape_twice = len({match.groups() for match in matches}) < len(matches)
    if names_a_shape_twice or ("{class}" in pattern and _has_false_classes(pattern, matches)):
        return None
    names = {match["name"] for match in matches}
    is_generic = len(names) == 1 and _GENERIC_NAME.fullmatch(names.pop()) is not None
    if is_generic and len(matches) > 1:
        return None
    return _Fit(files=len(matches), has_real_names=not is_generic)


def _has_false_classes(pattern: str, matches: list[re.Match[str]]) -> bool:
    """Whether the folders that would be classes look like splits, or like one for each model."""
    for class_name in {match["class"] for match in matches}:
        if SPLIT_WORDS.get(class_name.lower()) in ("test", "val"):
            return True
    if not pattern.endswith("{class}/{name}.*"):
        return False
    names_in: dict[str, set[str]] = defaultdict(set)
    for match in matches:
        names_in[match.string[: match.start("name")]].add(match["name"])
    # Three or more folders with the same few files, such as `raw` and `normalized`, are models.
    names, *other_folders = names_in.values()
    if len(other_folders) < 2 or any(other != names for other in other_folders):
        return False
    return len(names) in (2, 3) and are_descriptive(names)


def _are_scene_arrays(paths: list[str]) -> bool:
    arrays = sum(path.rpartition("/")[2] in _SCENE_ARRAYS for path in paths)
    return 2 * arrays > len(paths)
