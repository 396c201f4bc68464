"""The order of classes, lists of them, and --classes."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.reading import read_file
from modelnet_tool.messages import Flag, Text, counted
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import text_lines

# pandas writes a column of whole numbers as 1.0, 2.0 if one of its cells is empty.
WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,100})(\.0+)?")
# A column's heading, such as `class`, `Labels` or `category_name`.
_HEADER = re.compile(
    r"(shape|class|category)?[_ ]?(class|classes|names?|labels?|categor(y|ies))", re.IGNORECASE
)
# A line with white space, a colon or an equals sign, such as `My classes:`.
_TITLE = re.compile(r".*[\s:=].*")


def sorted_classes(names: Iterable[str]) -> list[str]:
    """The different names in label order: by value if all are whole numbers, else by text."""
    by_text = sorted(set(names))
    values = {}
    for name in by_text:
        number = WHOLE_NUMBER.fullmatch(name)
        if not number:
            return by_text
        values[name] = int(number[1])
    return sorted(by_text, key=lambda name: values[name])


def read_class_list(data: bytes, path: object, present: Collection[str]) -> list[str]:
    """The names in a list of classes, one a line. `present` are the source's classes.

    A name's position is its label. So a line that looks like a title is refused, and not skipped
    or counted: either could shift every label unnoticed.
    """
    line_of: dict[str, int] = {}
    for number, line in text_lines(data, path):
        name = line
        if name not in present:
            name = line.rstrip(",;\t").strip('"')
            if not name or name.startswith("#"):
                continue
        if name in line_of:
            raise DataError(f"{name!r} is listed twice; remove one", number, path)
        line_of[name] = number

    classes_have_spaces = any(" " in name for name in present)
    for index, (name, number) in enumerate(line_of.items()):
        if name in present or (classes_have_spaces and index > 0):
            continue
        if _HEADER.fullmatch(name) or _TITLE.fullmatch(name):
            message = f"{name!r} is no class of the source; if it is a title, put # before it"
            raise DataError(message, number, path)
    return list(line_of)


def choose_classes(source: Source, wanted: str | tuple[str, ...]) -> None:
    """Keep only these classes, in this order: a file's path, `a,b,c`, or names."""
    present = {entry.class_name for entry in source.entries}
    is_file = False
    if not isinstance(wanted, str):
        names = list(wanted)
    elif os.path.isfile(wanted):
        is_file = True
        names = read_class_list(read_file(Path(wanted)), wanted, present)
    else:
        names = [name.strip() for name in wanted.split(",") if name.strip()]
    class_of_synset = {synset: name for name, synset in source.synsets.items()}
    names = [class_of_synset.get(name, name) for name in names]
    chosen = set(names)
    if len(chosen) < len(names):
        raise UsageError(Flag("classes") + " names a class twice")

    # A file may list more classes than the source has, so that a subset keeps the full data set's
    # labels. But if it also leaves a class out, an unknown name is more likely a misspelling.
    known = set(source.classes)
    unknown = [name for name in names if name not in known]
    is_fuller_list = chosen >= present and is_file
    if not chosen & present or (unknown and not is_fuller_list):
        fault = f"{unknown[0]!r} is not a class" if unknown else "it names no class with shapes"
        opening: Text = f"{wanted}: "
        if not is_file:
            opening = Flag("classes") + " takes a file or a,b,c, but "
        raise UsageError(opening + f"{fault}; the source has {', '.join(sorted_classes(present))}")

    kept = [entry for entry in source.entries if entry.class_name in chosen]
    left_out = len(source.entries) - len(kept)
    if left_out:
        source.notes.append("Left out by " + Flag("classes") + f": {counted(left_out, 'shape')}.")
    source.entries = kept
    source.classes = names


def require_listable_classes(source: Source) -> None:
    """Refuse a class that would not come back the same from a list of classes."""
    for name in source.classes:
        if name.splitlines() != [name.strip()]:
            message = f"the class {name!r} can't be a line of a list; rename it"
            raise DataError(message, path=source.store.shown or None)
