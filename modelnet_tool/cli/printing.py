"""A job's summary as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelnet_tool.axes import Z_UP_MIRRORED
from modelnet_tool.messages import as_flag, counted, some, spell

if TYPE_CHECKING:
    from modelnet_tool.jobs.summary import FolderSummary, PartCount, Summary

_CLASSES_SHOWN = 10
_PARTS_SHOWN = 12


def summary_lines(summary: Summary) -> Iterator[str]:
    """What was written; the splits, classes and axes, so that a wrong guess shows; the notes."""
    from modelnet_tool.jobs.summary import FolderSummary

    verb = "Wrote" if summary.changed else "Up to date:"
    shapes = counted(summary.shapes, summary.noun)
    if summary.points:
        shapes += f" of {counted(summary.points, 'point')}"
    yield f"{verb} {shapes} in {summary.out} ({size_text(summary.bytes)}, {summary.seconds:.1f} s)"
    if isinstance(summary, FolderSummary):
        for title, text in _folder_facts(summary):
            yield f"  {title:9}{text}"
    for note in summary.notes:
        yield spell(note, as_flag)


def _folder_facts(summary: FolderSummary) -> Iterator[tuple[str, str]]:
    yield "source", summary.pattern
    yield "splits", ", ".join(f"{split} {count:,}" for split, count in summary.splits.items())
    classes = [
        f"{label} = {name} ({count:,})"
        for label, (name, count) in enumerate(summary.classes.items())
    ]
    are_scenes = summary.noun != "shape"
    # What matters in a scene is its points' labels, and most have no class.
    if not are_scenes or len(classes) > 1:
        yield "classes", f"{len(classes):,}: {some(classes, _CLASSES_SHOWN)}"
    if summary.parts:
        yield "labels" if are_scenes else "parts", _parts_text(summary.parts)
    if summary.axes:
        yield "axes", _axes_text(summary)
    if summary.changed and summary.made < summary.shapes:
        yield "reused", counted(summary.shapes - summary.made, summary.noun)
    if summary.skipped:
        yield "skipped", f"{counted(len(summary.skipped), 'bad file')}, named in the manifest"


def _parts_text(parts: list[PartCount]) -> str:
    """The first parts, each with its points and their share. Scenes show all of their labels."""
    total = sum(part.points for part in parts)
    classes = {part.class_name for part in parts}
    items = []
    for part in parts:
        name = f"{part.class_name}/{part.name}" if len(classes) > 1 else part.name
        share = part.points / total
        items.append(f"{part.id} = {name} ({counted(part.points, 'point')}, {share:.1%})")
    are_scene_labels = classes == {None}
    shown = len(parts) if are_scene_labels else _PARTS_SHOWN
    count = sum(part.id >= 0 for part in parts)
    return f"{count:,}: {some(items, shown)}"


def _axes_text(summary: FolderSummary) -> str:
    if summary.up_known:
        why = ", as in the official ModelNet set" if summary.axes == Z_UP_MIRRORED else ""
        return f"{summary.axes}: {summary.up} is up{why}"
    if summary.laid_down:
        return f"{summary.axes}, as --axes asks, which lays upright shapes down"
    unchanged = f"{summary.axes}: unchanged, since the files don't say which way is up"
    if summary.up == "z":
        return f"{unchanged}. Models want z; only if they stand on y, add --axes x,y,z"
    return f"{unchanged}. Models want y; if they stand on z, add --axes x,z,-y"


def size_text(size: float) -> str:
    """A number of bytes, in a fitting unit."""
    for unit in ("bytes", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.2f} GB"
