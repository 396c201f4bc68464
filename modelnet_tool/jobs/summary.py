"""What a finished job has to tell."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from modelnet_tool.axes import UNTURNED, mirrors
from modelnet_tool.errors import DataError
from modelnet_tool.jobs.build import Built
from modelnet_tool.layouts.layout import Layout
from modelnet_tool.messages import Text
from modelnet_tool.model.notes import Note, sentences
from modelnet_tool.recipe.part_ids import NO_LABEL, PartIds
from modelnet_tool.sources.source import Counts, Source, missing_classes
from modelnet_tool.storage.manifest import Manifest
from modelnet_tool.storage.record import Facts


@dataclass(kw_only=True)
class Summary:
    """What every job reports.

    shapes: how many shapes the output has, counting each copy or block.
    points: per shape; None where shapes differ in size, or are meshes.
    padded: how many shapes had too few points, and repeat some.
    changed: False if OUT was already up to date.
    noun: what `shapes` counts, such as "block".
    """

    out: str
    shapes: int
    points: int | None
    bytes: int
    padded: int
    notes: list[Text]
    changed: bool = True
    seconds: float = 0.0
    noun: str = field(default="shape", repr=False)


@dataclass
class PartCount:
    """One part id, and how many points have it. Scenes have no class, and -1 is "no label"."""

    id: int
    class_name: str | None
    name: str
    points: int


@dataclass(kw_only=True)
class FolderSummary(Summary):
    """What a job that writes a folder reports besides.

    pattern: how the source's files are arranged, as --pattern would say it.
    classes: the number of shapes of each class, in label order.
    axes: the --axes that were applied, such as "x,z,y"; None if the layout has no up axis.
    up: the layout's up axis. up_known: whether the shapes are known to stand on it.
    laid_down: how many shapes were known to be upright until --axes turned them over.
    made: how many shapes this run made, and did not reuse.
    not_taken: how many of the source's files were not used at all.
    skipped: the error of each bad file that --skip-bad left out.
    """

    layout: str
    pattern: str
    splits: dict[str, int]
    classes: dict[str, int]
    parts: list[PartCount]
    axes: str | None
    mirrored: bool
    up: str | None
    up_known: bool
    laid_down: int
    files: int
    made: int
    not_taken: int
    skipped: list[DataError]


def summarize(
    layout: Layout, source: Source, manifest: Manifest, built: Built, facts: Facts, counts: Counts
) -> FolderSummary:
    """The summary of a finished job.

    facts: those of all its files, merged. counts: the number of shapes, by split and class.
    """
    classes = {name: sum(row[name] for row in counts.values()) for name in source.classes}
    axes = " and ".join(facts.axes) or UNTURNED
    # Axes are recorded only for shapes whose format or --axes says which way is up.
    up_known = bool(facts.axes) and Note.LAID_DOWN not in facts.notes
    skipped = [error for _, error in sorted(built.bad.items())]
    return FolderSummary(
        out=str(layout.out),
        layout=manifest.layout,
        pattern=source.pattern,
        shapes=sum(manifest.splits.values()),
        noun=layout.noun,
        splits=manifest.splits,
        classes=classes,
        parts=_part_counts(layout.part_ids, facts.part_points),
        points=layout.points_per_shape,
        axes=axes if layout.up else None,
        mirrored=any(map(mirrors, facts.axes)),
        up=layout.up,
        up_known=up_known,
        laid_down=facts.notes.get(Note.LAID_DOWN, 0),
        files=len(manifest.files),
        bytes=sum(record.bytes for record in manifest.files),
        made=built.made,
        padded=facts.notes.get(Note.PADDED, 0),
        not_taken=len(source.not_taken),
        skipped=skipped,
        notes=[*source.all_notes(), *missing_classes(counts), *_shape_notes(layout, facts)],
    )


def _shape_notes(layout: Layout, facts: Facts) -> Iterator[Text]:
    """The notes of all shapes as sentences. None offers --colors to a layout that refuses it."""
    notes = dict(facts.notes)
    if "colors" not in layout.stores and notes.pop(Note.DROPPED_COLORS, 0):
        yield "This layout has no place for colours, so the source's colours were dropped."
    yield from sentences(notes)


def _part_counts(part_ids: PartIds, points: dict[int, int] | None) -> list[PartCount]:
    if points is None:
        return []
    counts = []
    for part_id, class_and_name in enumerate(part_ids.names):
        if class_and_name:
            class_name, name = class_and_name
            owner = None if part_ids.of_scenes else class_name
            counts.append(PartCount(part_id, owner, name, points.get(part_id, 0)))
    if NO_LABEL in points:
        counts.append(PartCount(NO_LABEL, None, "no label", points[NO_LABEL]))
    return counts
