"""What the manifest, and the journal of unfinished work, say of one finished file."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from modelnet_tool.model.history import History
from modelnet_tool.model.notes import Note, Notes, merged
from modelnet_tool.storage.system import is_file_name


class Facts(NamedTuple):
    """What is known of one stored shape, or of many together.

    attributes: the names of what is stored for each point; None for a mesh.
    axes: the turns that stood the shapes upright; empty if it is not known which way is up.
    history: what the stored shape has been through. In a pack that has no table of shapes,
    `history.axes` is as it was before the shape was turned.
    part_points: how many points have each part id, where the job numbered parts.
    """

    attributes: tuple[str, ...] | None
    axes: tuple[str, ...]
    history: History
    notes: Notes
    part_points: dict[int, int] | None = None

    @classmethod
    def together(cls, each: Sequence[Facts]) -> Facts:
        """The facts of many shapes as one. A sampling option in which they differ becomes None."""
        if len(each) == 1:
            return each[0]
        samples = [facts.history.sample for facts in each if facts.history.sample]
        common = dict(samples[0]) if samples else None
        for sample in samples:
            if common and sample != common:
                common |= {name: None for name in common if sample[name] != common[name]}
        axes = sorted({turn for facts in each for turn in facts.axes})
        history = each[0].history._replace(sample=common)
        notes = merged(facts.notes for facts in each if facts.notes)
        part_points: Counter[int] = Counter()
        for facts in each:
            if facts.part_points:
                part_points.update(facts.part_points)
        part_counts = dict(sorted(part_points.items())) or None
        return cls(each[0].attributes, tuple(axes), history, notes, part_counts)

    def as_dict(self) -> dict[str, Any]:
        """The facts as they are stored."""
        stored: dict[str, Any] = {
            "attributes": self.attributes,
            "axes": " and ".join(self.axes) or None,
            "steps": self.history.as_dict(),
            "remarks": self.notes,
        }
        if self.part_points:
            stored["part_points"] = self.part_points
        return stored

    @classmethod
    def from_dict(cls, item: dict[str, Any]) -> Facts:
        """Read stored facts, of any format version."""
        attributes = item.get("attributes", [])
        if item.get("normals"):
            # Format version 1 has only this flag.
            attributes = ["normals"]
        axes = []
        if item.get("axes"):
            axes = item["axes"].split(" and ")
        notes = {Note(kind): value for kind, value in item.get("remarks", {}).items()}
        part_points = {int(part): count for part, count in item.get("part_points", {}).items()}
        return cls(
            attributes=None if attributes is None else tuple(attributes),
            axes=tuple(axes),
            history=History.from_dict(item.get("steps", {})),
            notes=merged([notes]),
            part_points=part_points or None,
        )


class Companion(NamedTuple):
    """A file, such as a texture, that a shape in `folder` referred to as `name`.

    path: where the file was found. stamp: its size, time and inode. Both are "" if it was missing.
    """

    folder: str
    name: str
    path: str
    stamp: str


class Record(NamedTuple):
    """One finished file.

    rows: how many lines it has in the table of shapes. 0 for a further file of the shape before it.
    key: a hash of all that decides its bytes, except the files in `opened`. Files that are made
    together share it.
    source: the id of its first shape's entry.
    opened: the files that its shapes referred to. Of files made together, only the first has them.
    """

    file: str
    rows: int
    bytes: int
    sha256: str
    key: str
    source: str
    facts: Facts
    opened: tuple[Companion, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The record as it is stored."""
        padded = self.facts.notes.get(Note.PADDED, 0)
        return self._asdict() | {"facts": self.facts.as_dict(), "padded": padded}

    @classmethod
    def from_dict(cls, item: dict[str, Any]) -> Record:
        """Read a stored record. A damaged one raises ValueError, TypeError or KeyError."""
        return cls(
            file=require_inside(item["file"]),
            rows=item["rows"],
            bytes=item["bytes"],
            sha256=item["sha256"],
            key=item["key"],
            source=item["source"],
            facts=Facts.from_dict(item["facts"]),
            opened=tuple(Companion(*each) for each in item.get("opened", ())),
        )


class Finished(NamedTuple):
    """Files that were made together, and are kept or made again together.

    lines: their lines of the table of shapes.
    """

    records: list[Record]
    lines: list[str]

    @property
    def key(self) -> str:
        """The key that its records share."""
        return self.records[0].key


def require_inside(name: str) -> str:
    """The files that a manifest names get replaced, so none may lie outside its folder."""
    if not is_file_name(name):
        raise ValueError(f"{name!r} is not a file of this folder")
    return name
