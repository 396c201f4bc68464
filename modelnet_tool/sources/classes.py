"""Lists of classes, and choosing some of a source's."""

import os
import re
from pathlib import Path

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.sources.entry import Source
from modelnet_tool.sources.store import text_lines

_HEADING = re.compile(
    r"(shape|class|category)?[_ ]?(class|classes|names?|labels?|categor(y|ies))|.*[\s:=].*", re.I
)


def read_class_list(data: bytes, path: object, present: set[str]) -> list[str]:
    """The names in a file, one a line. A line that could shift the labels unnoticed is refused."""
    lines: dict[str, int] = {}
    for number, name in text_lines(data, path):
        if name not in present:
            name = name.rstrip(",;\t").strip('"')
            if not name or name.startswith("#"):
                continue
        if name in lines:
            raise DataError(f"{name!r} is listed twice; remove one", number, path)
        lines[name] = number
    spaced = any(" " in name for name in present)
    for index, (name, number) in enumerate(lines.items()):
        if name not in present and _HEADING.fullmatch(name) and not (spaced and index):
            message = f"{name!r} is no class of the source; if it is a title, put # before it"
            raise DataError(message, number, path)
    return list(lines)


def choose_classes(source: Source, wanted: str | tuple[str, ...]) -> None:
    """Keep only these classes, in this order: a file's path, `a,b,c`, or names."""
    by_synset = {synset: name for name, synset in source.synsets.items()}
    present = {entry.class_name for entry in source.entries}
    from_file = isinstance(wanted, str) and os.path.isfile(wanted)
    if not isinstance(wanted, str):
        names = list(wanted)
    elif from_file:
        names = read_class_list(Path(wanted).read_bytes(), wanted, present)
    else:
        names = [name.strip() for name in wanted.split(",") if name.strip()]
    names = [by_synset.get(name, name) for name in names]
    chosen = set(names)
    if len(chosen) < len(names):
        raise UsageError("--classes names a class twice")

    # A fuller list keeps its labels for a part of a data set. But an unknown name beside a class
    # that is left out is more likely that class, misspelt.
    unknown = [name for name in names if name not in source.classes]
    if not chosen & present or (unknown and not (from_file and chosen >= present)):
        what = f"{unknown[0]!r} is not a class" if unknown else "it names no class with shapes"
        where = f"{wanted}: " if from_file else "--classes takes a file or a,b,c, but "
        raise UsageError(f"{where}{what}; the source has {', '.join(sorted(present))}")
    entries = [entry for entry in source.entries if entry.class_name in chosen]
    left_out = len(source.entries) - len(entries)
    source.notes += [f"Left out by --classes: {left_out:,} shapes."] if left_out else []
    source.entries, source.classes = entries, names
