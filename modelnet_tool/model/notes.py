"""What was assumed or left out in reading and making shapes, which the summary then tells."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any

from modelnet_tool.messages import Flag, Text, some


class Note(StrEnum):
    """A kind of note. Its value is its key in a manifest."""

    PADDED = "padded"
    EDITED = "edited"
    COLUMNS_USED = "columns"
    COLUMNS_UNUSED = "unused"
    NO_RETURN = "no_return"
    NO_NORMAL = "no_normal"
    WITHHELD = "withheld"
    LOOSE_POINTS = "loose_points"
    NOT_FINITE_FACES = "not_finite_faces"
    CLEAR_FACES = "clear_faces"
    PARTLY_CLEAR_FACES = "partly_clear_faces"
    ALL_CLEAR = "all_clear"
    PRINTING_AIDS = "printing_aids"
    LOST_FILES = "lost_files"
    UNKNOWN_MATERIALS = "unknown_materials"
    UNREADABLE_COLORS = "unreadable_colors"
    COLORLESS = "colorless"
    DROPPED_COLORS = "dropped_colors"
    STRIPPED = "stripped"
    LAID_DOWN = "laid_down"
    REMOVED_FACES = "removed_faces"
    REMOVED_POINTS = "removed_points"
    SMALL_BLOCKS = "small_blocks"
    VAST_SCENES = "vast_scenes"


# For each kind that applies: a count, which adds up over shapes, or a tuple of names.
Notes = dict[Note, Any]

# How the sentence for each kind begins. Its count or its names follow.
_OPENINGS: dict[Note, Text] = {
    Note.PADDED: "Shapes with too few points, which are repeated to fill them",
    Note.EDITED: "Shapes edited since their manifest was written, and so taken as new",
    Note.COLUMNS_USED: "Columns used",
    Note.NO_RETURN: "Rows dropped, since they have no position",
    Note.NO_NORMAL: "Points with no normal, which get 0, 0, 0",
    Note.WITHHELD: "Points dropped, since their file marks them as withheld",
    Note.LOOSE_POINTS: "Left out, since only faces are sampled",
    Note.NOT_FINITE_FACES: "Faces left out, since a vertex is not finite",
    Note.CLEAR_FACES: "Faces left out, since they are transparent",
    Note.PARTLY_CLEAR_FACES: "Faces that are sampled only where they are not transparent",
    Note.ALL_CLEAR: "Shapes that are transparent all over, and so count as opaque",
    Note.PRINTING_AIDS: "Supports and slicer's modifiers left out",
    Note.LOST_FILES: "Missing or unreadable, so a plain colour stands in",
    Note.UNKNOWN_MATERIALS: "Materials that are used but not in any library",
    Note.UNREADABLE_COLORS: "Colours that can't be read, so grey stands in",
    Note.COLORLESS: "Shapes with no colour, which are grey",
    Note.DROPPED_COLORS: "Shapes whose colours were dropped (see " + Flag("colors") + ")",
    Note.STRIPPED: "Left out, since meshes are written as bare geometry (pack the originals)",
    Note.LAID_DOWN: "Shapes that stood upright by their format, and that "
    + Flag("axes")
    + " lays on their side or upside down",
    Note.REMOVED_FACES: "Faces removed by " + Flag("part_map"),
    Note.REMOVED_POINTS: "Points removed by " + Flag("part_map"),
    Note.SMALL_BLOCKS: "Blocks left out, since they have under 100 points",
    Note.VAST_SCENES: "Scenes so large that float32 may move a point by over 0.001 (see "
    + Flag("block")
    + ")",
    Note.COLUMNS_UNUSED: "Columns left out",
}
_UNITS = {Note.LOOSE_POINTS: " points"}


def merged(each: Iterable[Notes]) -> Notes:
    """The notes of many shapes as one: counts are added, and names gathered.

    A note with a count of 0, or with no names, is left out.
    """
    counts: dict[Note, int] = {}
    names: dict[Note, set[str]] = {}
    for notes in each:
        for kind, value in notes.items():
            if isinstance(value, int):
                counts[kind] = counts.get(kind, 0) + value
            else:
                names.setdefault(kind, set()).update(value)
    combined: Notes = dict(counts)
    for kind, gathered in names.items():
        combined[kind] = tuple(sorted(gathered))
    return {kind: combined[kind] for kind in sorted(combined) if combined[kind]}


def sentences(notes: Notes) -> Iterator[Text]:
    """A sentence for each note."""
    for kind, opening in _OPENINGS.items():
        value = notes.get(kind)
        if value:
            shown = f"{value:,}" if isinstance(value, int) else some(value, 10)
            yield opening + f": {shown}{_UNITS.get(kind, '')}."
