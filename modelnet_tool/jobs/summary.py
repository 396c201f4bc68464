"""What a finished job has to tell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from modelnet_tool.axes import mirrors

if TYPE_CHECKING:
    from modelnet_tool.jobs.build import Build
    from modelnet_tool.sources.entry import Source
    from modelnet_tool.storage.manifest import Manifest


def summarize(
    source: Source,
    manifest: Manifest,
    counts: dict[str, dict[str, int]],
    build: Build,
    out: str,
    changes: Iterable[str],
) -> dict[str, Any]:
    opened = {each.path for record in manifest.files for each in record.opened}
    source.not_taken = [path for path in source.not_taken if path not in opened]
    padded = sum(record.padded for record in manifest.files)
    notes = [*source_notes(source), *gaps(counts), *shape_notes(padded, build.unused)]
    notes += changes
    if build.edited:
        notes.append("Shapes edited since their manifest was written were taken as new.")
    return {
        "out": out,
        "layout": manifest.layout,
        "shapes": sum(manifest.splits.values()),
        "splits": manifest.splits,
        "classes": {name: sum(row[name] for row in counts.values()) for name in source.classes},
        "points": manifest.settings.get("points"),
        "axes": " and ".join(sorted(build.turns)) or None,
        "mirrored": any(map(mirrors, build.turns)),
        "files": len(manifest.files),
        "bytes": sum(record.bytes for record in manifest.files),
        "made": build.made,
        "padded": padded,
        "not_taken": len(source.not_taken),
        "skipped": [error.as_dict() for _, error in sorted(build.bad.items())],
        "notes": notes,
    }


def source_notes(source: Source) -> Iterator[str]:
    yield from source.notes
    if not source.has_splits:
        yield "The source has no splits, so every shape is in train (see --test-fraction)."
    if source.not_taken:
        yield f"Files not taken: {len(source.not_taken):,} ({some(source.not_taken)})."


def gaps(counts: dict[str, dict[str, int]]) -> Iterator[str]:
    """Name the classes that a split lacks."""
    for split, row in counts.items():
        if missing := [name for name, count in row.items() if not count]:
            yield f"Classes missing from {split}: {some(missing, 8)}."


def shape_notes(padded: int, unused: Iterable[str]) -> Iterator[str]:
    if padded:
        yield f"Shapes with too few points, which are repeated to fill them: {padded:,}."
    if unused:
        yield f"Columns left out: {', '.join(sorted(unused))}."


def some(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
