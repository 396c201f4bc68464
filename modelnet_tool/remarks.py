"""What was assumed or left out in reading and making shapes, which the summary then tells."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

# For each key of TEXTS that applies: a count, which adds up over shapes, or a tuple of names.
Remarks = dict[str, Any]

TEXTS = {
    "padded": "Shapes with too few points, which are repeated to fill them: {}.",
    "edited": "Shapes edited since their manifest was written, and so taken as new: {}.",
    "columns": "Columns used: {}.",
    "no_return": "Rows dropped, since they have no position or no normal: {}.",
    "loose_points": "Left out, since only faces are sampled: {} points.",
    "lost_files": "Missing or unreadable, so a plain colour stands in: {}.",
    "colorless": "Shapes with no colour, which are grey: {}.",
    "dropped_colors": "Shapes whose colours were dropped (see --colors): {}.",
    "unused": "Columns left out: {}.",
}


def merged(each: Iterable[Remarks]) -> Remarks:
    counts: dict[str, int] = {}
    names: dict[str, set[str]] = {}
    for remarks in each:
        for key, value in remarks.items():
            if isinstance(value, int):
                counts[key] = counts.get(key, 0) + value
            else:
                names.setdefault(key, set()).update(value)
    both = {**counts, **{key: tuple(sorted(own)) for key, own in names.items()}}
    return {key: both[key] for key in sorted(both) if both[key]}


def sentences(remarks: Remarks) -> Iterator[str]:
    for key, text in TEXTS.items():
        if value := remarks.get(key):
            yield text.format(f"{value:,}" if isinstance(value, int) else some(value, 10))


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
