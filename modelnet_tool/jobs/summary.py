"""What a finished job has to tell."""

from dataclasses import dataclass

from modelnet_tool.axes import UNTURNED, mirrors
from modelnet_tool.errors import DataError
from modelnet_tool.jobs.build import Built
from modelnet_tool.model.notes import sentences
from modelnet_tool.sources.entry import Source, missing_classes
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Facts


@dataclass(kw_only=True)
class Summary:
    out: str
    shapes: int
    points: int | None
    bytes: int
    padded: int
    notes: list[str]
    changed: bool = True
    seconds: float = 0.0


@dataclass(kw_only=True)
class FolderSummary(Summary):
    """made: the shapes that this run made, and did not reuse."""

    layout: str
    pattern: str
    splits: dict[str, int]
    classes: dict[str, int]
    axes: str | None
    mirrored: bool
    up_known: bool
    files: int
    made: int
    not_taken: int
    skipped: list[DataError]


def summarize(
    out: str,
    source: Source,
    manifest: Manifest,
    built: Built,
    facts: Facts,
    counts: dict[str, dict[str, int]],
) -> FolderSummary:
    source.mark_taken(each.path for record in manifest.files for each in record.opened)
    packed = manifest.settings["command"] == "pack"
    return FolderSummary(
        out=out,
        layout=manifest.layout,
        pattern=source.pattern,
        shapes=sum(manifest.splits.values()),
        splits=manifest.splits,
        classes={name: sum(row[name] for row in counts.values()) for name in source.classes},
        points=manifest.settings.get("points"),
        axes=" and ".join(facts.axes or [UNTURNED]) if packed else None,
        mirrored=any(map(mirrors, facts.axes)),
        up_known=bool(facts.axes),
        files=len(manifest.files),
        bytes=sum(record.bytes for record in manifest.files),
        made=built.made,
        padded=facts.notes.get("padded", 0),
        not_taken=len(source.not_taken),
        skipped=[error for _, error in sorted(built.bad.items())],
        notes=[*source.all_notes(), *missing_classes(counts), *sentences(facts.notes)],
    )
