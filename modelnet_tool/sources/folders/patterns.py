"""The language of --pattern, which reads a shape's class, split and name from its path."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from modelnet_tool.errors import UsageError
from modelnet_tool.messages import Flag
from modelnet_tool.sources.entry import UNLABELED

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "val": "val",
    "valid": "val",
    "validation": "val",
}
# Any of those words. In ASCII only, or ignoring case would also let Turkish letters stand for i.
ANY_SPLIT = f"(?P<split>(?a:{'|'.join(SPLIT_WORDS)}))"
TREE = "{class}/{split}/{name}.*"

_WILDCARD = re.compile(r"(\{\w*\}|\*\*/?|\*)")
_EXPRESSIONS = {
    "{name}": "(?P<name>[^/]+)",
    "{class}": "(?P<class>[^/]+?)",
    "{split}": ANY_SPLIT,
    "{part}": "(?P<part>[^/]+)",
    "*": "[^/]*",
    "**/": "(?:[^/]+/)*",
    "**": ".*",
}
# {part} takes the longest match, so wildcards before it in the same file or folder name take the
# shortest: `{name}_{part}` reads `a_left_arm` as the part `left_arm` of the shape `a`.
_BEFORE_PART = _EXPRESSIONS | {"{name}": "(?P<name>[^/]+?)", "*": "[^/]*?"}
_SPELT_SUFFIX = re.compile(r"\.[^./*{}]+$")


class Place(NamedTuple):
    """What tells one shape of a source from all the others."""

    class_name: str
    split: str
    name: str


@lru_cache(maxsize=64)
def matcher(pattern: str, option: str = "pattern") -> re.Pattern[str]:
    """A pattern as a regular expression, with a group for each word in braces.

    option: the option that gave the pattern, for the message if the pattern is wrong.
    """
    words = _WILDCARD.split(pattern.removeprefix("./"))
    wildcards = words[1::2]
    for word in wildcards:
        is_repeated = word.startswith("{") and words.count(word) > 1
        if word not in _EXPRESSIONS or is_repeated:
            allowed = "{class}, {split}, {name} and {part}"
            raise UsageError(Flag(option) + f" may have {allowed} once each, not {word}")
    expression = ""
    for index, word in enumerate(words):
        rest_of_level = "".join(words[index:]).partition("/")[0]
        expressions = _BEFORE_PART if "{part}" in rest_of_level else _EXPRESSIONS
        expression += expressions.get(word) or re.escape(word)
    return re.compile(expression, re.IGNORECASE | re.DOTALL)


def place_of(match: re.Match[str]) -> Place:
    """The class, split and name in a path that a pattern has matched."""
    groups = match.groupdict()
    split = SPLIT_WORDS[groups.get("split", "train").lower()]
    return Place(groups.get("class", UNLABELED), split, groups["name"])


def filled(pattern: str, words: dict[str, str]) -> str:
    """Fill a pattern's braces from `words`, or with `*` where it has no word.

    `{class}/{name}.ply` with {"name": "a"} gives `*/a.ply`.
    """
    return re.sub(r"\{(\w+)\}", lambda found: words.get(found[1], "*"), pattern.removeprefix("./"))


def spelt_suffix(pattern: str) -> str:
    """The suffix that a pattern ends in, in lower case, or "" if it leaves that open."""
    found = _SPELT_SUFFIX.search(pattern)
    return found[0].lower() if found else ""


def wrapping_folders(paths: list[str]) -> list[str]:
    """Where a pattern may start: "", then each folder that holds nine in ten of the paths."""
    roots = [""]
    while True:
        root = roots[-1]
        inside = (path for path in paths if path.startswith(root))
        counts = Counter(path[: path.find("/", len(root)) + 1] for path in inside)
        del counts[""]
        if not counts:
            return roots
        folder, count = counts.most_common(1)[0]
        if count < 0.9 * len(paths):
            return roots
        roots.append(folder)


def matches_under(root: str, pattern: re.Pattern[str], paths: list[str]) -> list[re.Match[str]]:
    """Match what follows `root` in each path. A match's `string` is still the whole path."""
    found = (pattern.fullmatch(path, len(root)) for path in paths if path.startswith(root))
    return [match for match in found if match]


def best_matches(
    pattern: re.Pattern[str], paths: list[str], roots: list[str]
) -> tuple[str, list[re.Match[str]]]:
    """The first of the roots from which a pattern takes the most paths, and its matches there."""
    best_root = ""
    best: list[re.Match[str]] = []
    for root in roots:
        matches = matches_under(root, pattern, paths)
        if len(matches) > len(best):
            best_root = root
            best = matches
        if len(best) == len(paths):
            break
    return best_root, best
