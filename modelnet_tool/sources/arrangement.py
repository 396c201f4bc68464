"""Tell each shape's class, split and name from the folders that it lies in."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from modelnet_tool.settings import SPLITS

EXPECTED = """\
  <class>/<split>/<name>.off    where <split> is train, test or val
  <split>/<class>/<name>.off
  <class>/<name>.off            with or without train.txt and test.txt
  <class>/<name>/.../model.obj"""

Folder = tuple[str, ...]


class Place(NamedTuple):
    """What a folder says of the shapes in it. `name` is None if each file's own name counts."""

    class_name: str
    split: str | None
    name: str | None


def arrange(paths: Iterable[str]) -> tuple[str, dict[str, Place]]:
    """The wrapping folder (as a prefix), and the place of each folder whose shapes are taken."""
    counts: Counter[str] = Counter()
    names: set[str] = set()
    for path in paths:
        folder, _, name = path.rpartition("/")
        counts[folder] += 1
        if len(names) < 2:
            names.add(name)
    folders = {tuple(folder.split("/")): count for folder, count in counts.items() if folder}
    root, places = _with_splits(list(folders))
    if not places:
        root, places = _without_splits(folders, names.pop() if len(names) == 1 else None)
    return "".join(f"{part}/" for part in root), {"/".join(f): place for f, place in places.items()}


def _with_splits(folders: list[Folder]) -> tuple[Folder, dict[Folder, Place]]:
    marks = {}
    for folder in folders:
        if found := [at for at, part in enumerate(folder) if part.lower() in SPLITS]:
            marks[folder] = found[-1]
    if not marks:
        return (), {}
    depth = Counter(marks.values()).most_common(1)[0][0]
    marked = [folder for folder in folders if folder[depth:] and folder[depth].lower() in SPLITS]
    if len(marked) == 1 and sum(folder[:-1] == marked[0][:depth] for folder in folders) > 1:
        # One such folder among others is a class, such as trains.
        return (), {}
    root: Folder = marked[0][:depth]
    while any(folder[: len(root)] != root for folder in marked):
        root = root[:-1]
    direct = sum(len(folder) == depth + 1 for folder in marked)
    if len(root) == depth and 2 * direct <= len(marked):
        group, first_inner = depth + 1, depth + 2
    elif depth and len(root) >= depth - 1:
        root, group, first_inner = root[: depth - 1], depth - 1, depth + 1
    else:
        return (), {}
    return root, {
        folder: Place(folder[group], folder[depth].lower(), _inner_name(folder, first_inner))
        for folder in marked
        if len(folder) >= first_inner
    }


def _without_splits(
    folders: dict[Folder, int], only_name: str | None
) -> tuple[Folder, dict[Folder, Place]]:
    root: Folder = ()
    while True:
        inside = {f: count for f, count in folders.items() if f[: len(root)] == root and f != root}
        children = {folder[len(root)] for folder in inside}
        if len(children) != 1:
            break
        child = (*root, children.pop())
        # A lone folder is a wrapping, unless most shapes lie directly in it: then it is the class.
        if 2 * inside.get(child, 0) >= sum(inside.values()):
            break
        root = child

    tails = {folder[len(root) + 1 :] for folder in inside}
    if root and only_name and len(tails) == 1:
        # Folders that each hold the same one path are the shapes of one class, not classes.
        generic = posixpath.splitext(only_name)[0].lower().startswith(("model", "mesh", "scene"))
        if generic or tails != {()}:
            root = root[: -2 if children == set() and child[-1] == "models" else -1]
    if root and {folder[len(root) :] for folder in inside} == {("points",)}:
        root = root[:-1]
    return root, {f: Place(f[len(root)], None, _inner_name(f, len(root) + 1)) for f in inside}


def _inner_name(folder: Folder, depth: int) -> str | None:
    """The name that a folder in a class gives its shape. ShapeNet-part's `points` gives none."""
    return folder[depth] if folder[depth:] not in ((), ("points",)) else None
