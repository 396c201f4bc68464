"""A source's arrangement as a pattern, which tells each shape's class, split and name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.storage.system import quoted

SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation"), "val")
TREE = "{class}/{split}/{name}.*"
# Where several take the same files, the first counts.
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
_PIECES = {"{name}": "(?P<name>[^/]+)", "{class}": "(?P<class>[^/]+?)", "*": "[^/]*"}
_PIECES |= {"{split}": f"(?P<split>{'|'.join(SPLIT_WORDS)})", "**/": "(?:[^/]+/)*", "**": ".*"}
# Where every shape has this one name, it says what the file is, and a folder names the shape.
_GENERIC = re.compile(r"(model|mesh|scene|coord|point)\D*", re.IGNORECASE)
_ATTRIBUTE_FILES = re.compile(r"(.*/)?(coord|color|normal|segment)\.npy")


@lru_cache(maxsize=64)
def matcher(pattern: str) -> re.Pattern[str]:
    words = re.split(r"(\{\w*\}|\*\*/?|\*)", pattern.removeprefix("./"))
    for word in words[1::2]:
        if word not in _PIECES or (word[0] == "{" and words.count(word) > 1):
            raise UsageError(
                f"--pattern may have {{class}}, {{split}} and {{name}} once each, not {word}"
            )
    return re.compile("".join(_PIECES.get(w) or re.escape(w) for w in words), re.I | re.DOTALL)


def find_root(pattern: str, paths: list[str]) -> str:
    """The wrapping folder, as a prefix, under which a pattern takes the most."""
    match = matcher(pattern).fullmatch
    return max(
        _roots(paths), key=lambda r: sum(bool(p.startswith(r) and match(p, len(r))) for p in paths)
    )


def choose_pattern(paths: list[str], where: str) -> tuple[str, str]:
    """The wrapping folder and the built-in pattern that fit the paths of a source's shapes."""
    levels, most, best = _split_levels(paths), 0, None
    by_attribute = 2 * sum(bool(_ATTRIBUTE_FILES.fullmatch(path)) for path in paths) > len(paths)
    for pattern in () if by_attribute else BUILT_IN:
        for root in reversed(_roots(paths)):
            if most < 2 * len(paths) and (score := _score(pattern, root, paths, levels)) > most:
                most, best = score, (root, pattern)
    if not best:
        examples = "".join(f"\n  {path}" for path in paths[:: len(paths) // 4 + 1])
        raise DataError(
            f"no built-in pattern fits its {len(paths):,} shape files, such as{examples}\n"
            f"Say how they lie, as with --pattern {quoted(_suggestion(paths, levels))}",
            path=where,
        )
    return best


def _roots(paths: list[str]) -> list[str]:
    """The top, and each folder below it that holds nearly all the shapes."""
    roots = [""]
    while True:
        below = Counter(
            p[: p.find("/", len(roots[-1])) + 1] for p in paths if p.startswith(roots[-1])
        )
        if not (found := [f for f, count in below.items() if f and count >= 0.9 * len(paths)]):
            return roots
        roots += found


def _split_levels(paths: list[str]) -> dict[int, bool]:
    """Each depth whose folders are splits, and whether it has more than one folder."""
    folders: dict[int, dict[tuple[str, ...], str | None]] = defaultdict(dict)
    for parts in {tuple(folder.split("/")) for folder in {p.rpartition("/")[0] for p in paths}}:
        for depth, part in enumerate(parts if parts[0] else ()):
            folders[depth][parts[: depth + 1]] = SPLIT_WORDS.get(part.lower())
    # One such word among others is a class, as ShapeNet has one of trains.
    splits = {depth: [*filter(None, own.values())] for depth, own in folders.items()}
    return {
        d: len(folders[d]) > 1
        for d, own in splits.items()
        if len({*own}) > 1 or 2 * len(own) > len(folders[d])
    }


def _score(pattern: str, root: str, paths: list[str], levels: dict[int, bool]) -> int:
    """Twice the files that a pattern takes, less one if their name is generic. 0 if it won't do."""
    depth = root.count("/")
    own = {depth + k for k, part in enumerate(pattern.split("/")) if part == "{split}"}
    if own != {d for d, several in levels.items() if several or d >= depth or not own}:
        return 0
    match, spare, seen = matcher(pattern).fullmatch, len(paths) // 10, set()
    for path in paths:
        if found := path.startswith(root) and match(path, len(root)):
            seen.add(hash(found.groups()))
            name = found["name"]
        elif (spare := spare - 1) < 0:
            return 0
    if len(seen) + len(paths) // 10 - spare < len(paths):
        return 0
    names = (match(p, len(root)) for p in paths if p.startswith(root))
    generic = _GENERIC.fullmatch(name) and all(f["name"] == name for f in names if f)
    return 0 if generic and len(seen) > 1 else 2 * len(seen) - bool(generic)


def _suggestion(paths: list[str], levels: dict[int, bool]) -> str:
    depth = Counter(path.count("/") for path in paths).most_common(1)[0][0]
    columns = [
        *map(Counter, zip(*(p.split("/") for p in paths if p.count("/") == depth), strict=True))
    ]
    parts = [min(column, key=lambda word: (-column[word], word)) for column in columns]
    roles: Iterator[str] = iter(["{name}", "{class}"])
    if "coord.npy" in columns[-1]:
        parts[-1] = "coord.npy"
    elif len(columns[-1]) > 1 or not _GENERIC.fullmatch(parts[-1]):
        parts[-1] = f"{next(roles)}.{parts[-1].rpartition('.')[2]}"
    for level in reversed(range(depth)):
        if level in levels:
            parts[level] = "{split}"
        elif len(columns[level]) > 1 or not (level or "{name}" in "".join(parts)):
            parts[level] = next(roles, parts[level])
    return "/".join(parts)
