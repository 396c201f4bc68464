"""Look at every shape before any is made, for what must be known of the whole set.

Part ids depend on all the parts that there are. And where a scene is cut into rows of shards, the
shards can be planned only once it is known how many rows each scene gives.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.jobs.part_advice import no_parts_error
from modelnet_tool.jobs.settle import Job, readable_shapes
from modelnet_tool.jobs.task import naming_failures, read_item
from modelnet_tool.layouts.layout import Assignment
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe import numbering
from modelnet_tool.recipe.label import ChooseParts, FoundPart, require_few_colors
from modelnet_tool.recipe.part_ids import PartIds, is_no_label
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.step import Item, Step, run_steps
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.reader import Reader
from modelnet_tool.sources.readers.file_reader import FileReader
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.tables.part_map import PartMapTable

# Reading a file, whatever its size, costs about as much as this many bytes of it.
_FILE_WEIGHT = 10_000


class Survey(NamedTuple):
    """What the job knows afterwards.

    assignments: one for each shape, with its rows counted if the layout needs that.
    choose_parts: the step that applies `part_ids`.
    bad: by id, the shapes whose rows could not be counted. They can have no place in any shard.
    """

    assignments: list[Assignment]
    choose_parts: ChooseParts | None
    part_ids: PartIds
    notes: list[Text]
    bad: Mapping[str, DataError] = {}


class _Seen(NamedTuple):
    """The parts that one shape has, and how many rows of shards it gives."""

    parts: set[FoundPart]
    rows: int


@dataclass(frozen=True)
class _Look:
    """Runs in a worker. Finds one shape's parts, and counts the rows that `steps` make, if any."""

    reader: Reader
    choose_parts: ChooseParts
    steps: tuple[Step, ...]

    def __call__(self, assignment: Assignment) -> _Seen | DataError:
        parts: set[FoundPart] = set()
        rows = 0
        try:
            with naming_failures(self.reader, assignment.entry):
                for member in assignment.entry.members():
                    rows += self._look_at(assignment, member, parts)
        except DataError as error:
            return error
        return _Seen(parts, rows or assignment.rows)

    def _look_at(self, assignment: Assignment, member: Entry, parts: set[FoundPart]) -> int:
        """Add the parts of a member (the shape, a copy or a block) to `parts`; count its rows."""
        item = self._item(assignment, member)
        parts |= numbering.parts_in(self.choose_parts, item)
        if not self.steps:
            return 0
        *earlier, last = self.steps
        items = run_steps(earlier, item)
        # Hold no reference here, so that a large scan is freed once a step has replaced it.
        del item
        return sum(map(last.count_results, items))

    def _item(self, assignment: Assignment, member: Entry) -> Item:
        if not self.steps and isinstance(self.reader, FileReader):
            labels = self.reader.labels_only(member)
            if labels is not None:
                return Item(labels, member, labels.history, assignment.part_map)
        return read_item(self.reader, assignment, member, {})


def survey(
    job: Job,
    source: Source,
    assignments: list[Assignment],
    part_map: PartMapTable | None,
    workers: Workers,
    progress: Progress | None,
) -> Survey:
    """Learn what the job needs of its source. A job with no parts reads no shape here."""
    if not job.finds_parts:
        return Survey(assignments, None, numbering.stored_ids(source), [])
    kind, is_mesh = _first_kind(job, source)
    notes: list[Text] = []
    has_part_files = bool(source.entries[0].part_names)
    if is_mesh and kind in ("label", "group", "material") and not has_part_files:
        notes.append(f"Parts are taken from each mesh's {kind}s (see " + Flag("parts") + ").")

    of_scenes = job.layout.part_numbering == "of scenes"
    has_own_labels = job.settings.parts in (None, "auto", "label")
    stored_names: tuple[str | None, ...] = ()
    if has_own_labels:
        stored_names = _stored_names(source)
    step = ChooseParts(kind, stored_names, are_optional=of_scenes or not job.numbers_parts)
    if not job.numbers_parts:
        return Survey(assignments, step, PartIds(), notes)
    if part_map and not of_scenes and any(map(is_no_label, part_map.targets)):
        reason = " makes a part -1, which means no label only in scenes; write - to remove a part"
        raise UsageError(Flag("part_map") + reason)
    keeps_ids = all([has_own_labels, part_map is None, not is_mesh])
    if keeps_ids and not of_scenes and numbering.is_shapenet_part(source):
        ids = numbering.official_ids(source)
        return Survey(assignments, ChooseParts(kind, ids=ids), ids, notes)

    seen = _look_at_all(job, source, assignments, step, workers, progress)
    has_two_parts = any(isinstance(each, _Seen) and len(each.parts) > 1 for each in seen)
    if job.layout.part_numbering == "by class" and not has_two_parts:
        _refuse_lack_of_parts(job, source, kind)
    found = _parts_by_class(source, assignments, seen)
    if kind == "color":
        require_few_colors(len(set().union(*found.values())))

    if part_map:
        notes += _unmapped_parts(found, part_map)

    ids = _number(found, source, part_map, keeps_ids, of_scenes)
    step = replace(step, ids=ids)
    if not job.layout.counts_rows:
        # The build will report any bad shape.
        return Survey(assignments, step, ids, notes)
    pairs = zip(assignments, seen, strict=True)
    bad = {each.entry.id: error for each, error in pairs if isinstance(error, DataError)}
    return Survey(list(_with_rows(assignments, seen)), step, ids, notes, bad)


def _unmapped_parts(found: numbering.PartsByClass, part_map: PartMapTable) -> Iterator[Text]:
    """A note on the parts that a map which renames has missed, since each becomes a label."""
    names = {str(each.part) for parts in found.values() for each in parts}
    missed = sorted(names.difference(part_map.targets))
    if missed and part_map.targets:
        opening = "Parts that no row of " + Flag("part_map") + " fits, and that keep their names"
        yield opening + f": {len(missed):,} ({some(missed, 10)})."


def _number(
    found: numbering.PartsByClass,
    source: Source,
    part_map: PartMapTable | None,
    keeps_ids: bool,
    of_scenes: bool,
) -> PartIds:
    """Ids for the parts that were found. With `keeps_ids`, the source's ids stay if they can."""
    stored = numbering.stored_ids(source, of_scenes)
    if keeps_ids and stored.names and numbering.covers(stored, found):
        return stored
    order: tuple[str, ...] = ()
    if part_map:
        order = part_map.targets
    are_ids = False
    if keeps_ids:
        are_ids = source.has_part_ids or bool(source.part_names)
    return numbering.number_parts(
        found, source.synsets, order=order, are_ids=are_ids, of_scenes=of_scenes
    )


def _first_kind(job: Job, source: Source) -> tuple[str, bool]:
    """What makes a part, and whether the first shape that can be read is a mesh."""
    reader = source.reader
    if isinstance(reader, FileReader) and reader.is_cloud(source.entries[0]):
        other_suffixes = {entry.suffix for entry in source.entries} - {source.entries[0].suffix}
        if not other_suffixes:
            # Any cloud gives the same answer, so a large scan need not be read for it.
            return numbering.kind_of_parts(Cloud([[0, 0, 0]]), job.settings.parts), False
    first = next((shape for _, shape in readable_shapes(source, source.entries)), None)
    return numbering.kind_of_parts(first, job.settings.parts), isinstance(first, Mesh)


def _stored_names(source: Source) -> tuple[str | None, ...]:
    """The name of each part id that this tool gave the source; None for an unused id."""
    return tuple(
        class_and_name[1] if class_and_name else None for class_and_name in source.part_names
    )


def _look_at_all(
    job: Job,
    source: Source,
    assignments: list[Assignment],
    step: ChooseParts,
    workers: Workers,
    progress: Progress | None,
) -> list[_Seen | DataError]:
    steps = []
    if job.layout.counts_rows:
        steps = job.layout.recipe(Steps(job.settings, job.fixed, job.stores, step))
    weights = [each.entry.size + _FILE_WEIGHT for each in assignments]
    look = _Look(source.reader, step, tuple(steps))
    return list(workers.map(look, assignments, weights, progress))


def _refuse_lack_of_parts(job: Job, source: Source, kind: str) -> None:
    """Refuse a source where no shape has two parts. If none can be read, the build says so."""
    for entry, shape in readable_shapes(source, source.entries):
        raise no_parts_error(source, entry, shape, kind, job.settings)


def _parts_by_class(
    source: Source, assignments: list[Assignment], seen: list[_Seen | DataError]
) -> numbering.PartsByClass:
    found: numbering.PartsByClass = {name: set() for name in source.classes}
    for assignment, each in zip(assignments, seen, strict=True):
        if isinstance(each, _Seen):
            found[assignment.entry.class_name] |= each.parts
    return found


def _with_rows(
    assignments: list[Assignment], seen: list[_Seen | DataError]
) -> Iterator[Assignment]:
    for assignment, each in zip(assignments, seen, strict=True):
        yield assignment._replace(rows=each.rows) if isinstance(each, _Seen) else assignment
