"""Make each unit of a layout that is not finished already. One loop serves every command.

A *unit* is one shard, or all the files of one shape. Each of its *slots* takes one row of a shape,
or the whole shape.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from modelnet_tool.errors import BadFilesError, DataError, JobError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.formats.files import format_of
from modelnet_tool.jobs.reuse import Reuse
from modelnet_tool.jobs.task import Made, Task
from modelnet_tool.layouts.layout import Assignment, Layout, Product, Slot, Unit
from modelnet_tool.messages import Flag
from modelnet_tool.recipe.agreement import Agreement
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.output import Output
from modelnet_tool.storage.record import Companion, Finished, Record
from modelnet_tool.storage.staging import Staging

# A point, and a row whatever its size, cost about as much as reading this many bytes.
_POINT_WEIGHT = 120
_ROW_WEIGHT = 100_000

# Raises if the units could not be published, as when --overwrite is needed. The records are those
# of files that have just been made, if any.
Foresee = Callable[[list[Unit], list[Record]], None]


@dataclass
class Built:
    """The outcome of a build.

    bad: the error of each unusable shape, by id. finished: the files of each of `units`.
    made: how many rows or clouds this run made, and did not reuse.
    """

    bad: dict[str, DataError]
    units: list[Unit] = field(default_factory=list)
    finished: list[Finished] = field(default_factory=list)
    made: int = 0

    @property
    def records(self) -> list[Record]:
        """The records of all the files, in order."""
        return [record for unit in self.finished for record in unit.records]


class Supply:
    """Hands out the workers' results as slots ask for them. Each shape is made only once.

    Shapes are made in the order in which they are first needed. One that has rows in later units
    waits here, while the rows themselves wait on the disk.
    """

    def __init__(self, units: list[Unit]) -> None:
        # For each shape, how many slots have yet to ask for it.
        self._claims: Counter[tuple[str, str]] = Counter()
        self.assignments = []
        for unit in units:
            for assignment, _ in unit.slots:
                shape_key = _shape_key(assignment)
                if shape_key not in self._claims:
                    self.assignments.append(assignment)
                self._claims[shape_key] += 1
        self.results: Iterator[Made | DataError] = iter(())
        self._waiting: dict[tuple[str, str], Made | DataError] = {}

    def take(self, slot: Slot) -> Made | DataError:
        """What the slot's shape gave. Slots must ask in the order of their units."""
        shape_key = _shape_key(slot.assignment)
        result = self._waiting.pop(shape_key, None) or next(self.results)
        self._claims[shape_key] -= 1
        if self._claims[shape_key]:
            self._waiting[shape_key] = result
        return result


def _shape_key(assignment: Assignment) -> tuple[str, str]:
    """A shape's id and split. ShapeNet-part's lists put some ids in two splits."""
    return assignment.entry.id, assignment.entry.split


class Build:
    """One run of a task over a layout's units."""

    def __init__(
        self,
        task: Task,
        layout: Layout,
        workers: Workers,
        staging: Staging,
        output: Output,
        progress: Progress | None,
    ) -> None:
        self._task = task
        self._layout = layout
        self._workers = workers
        self._staging = staging
        self._output = output
        self._progress = progress
        self._reuse = Reuse(task, output.earlier, staging)
        self._agreement = Agreement(layout.must_agree)
        self._show = task.reader.store.show
        self._built = Built({})

    def run(
        self, assignments: list[Assignment], bad: dict[str, DataError], foresee: Foresee
    ) -> Built:
        """Finish every unit in staging or find it in OUT. `bad` has the errors known so far."""
        built = self._built
        built.bad = bad
        self._retry_suspects(assignments)
        built.units = self._layout.plan(assignments, bad)
        foresee(built.units, [])
        finished_by_key: dict[str, Finished] = {}
        while True:
            bad_count_before = len(bad)
            built.finished = self._finish(built.units, finished_by_key, foresee)
            if bad and not (self._layout.settings.skip_bad and built.finished):
                raise _bad_files(bad, len(assignments))
            if len(bad) == bad_count_before:
                return built
            # Without the bad shapes, a shard may be so short that it must share with another.
            built.units = self._layout.plan(assignments, bad)
            finished_by_key = {finished.key: finished for finished in built.finished}

    def _retry_suspects(self, assignments: list[Assignment]) -> None:
        """Try first the shapes that were bad last time. If they still are, shards can be reused."""
        ids = set(self._staging.suspects)
        if self._output.earlier.manifest:
            ids.update(item["file"] for item in self._output.earlier.manifest.skipped)
        suspects = [each for each in assignments if each.entry.id in ids]
        failures = self._workers.map(self._task.failure, suspects, self._weights(suspects))
        for suspect, error in zip(suspects, failures, strict=True):
            if error:
                self._built.bad[suspect.entry.id] = error

    def _weights(self, assignments: list[Assignment]) -> list[int]:
        row_weight = _ROW_WEIGHT + _POINT_WEIGHT * self._layout.settings.points
        return [each.entry.size + each.rows * row_weight for each in assignments]

    def _finish(
        self, units: list[Unit], at_hand: dict[str, Finished], foresee: Foresee
    ) -> list[Finished]:
        """The files of each unit, found or made. A unit whose shapes are all bad has none."""
        finished = [self._reuse.finished(unit, at_hand) for unit in units]
        missing = []
        for index, found in enumerate(finished):
            if found:
                entry = units[index].first_entry
                self._agreement.check(found.records[0].facts, entry, self._show(entry.id))
            else:
                missing.append(index)
        made = self._make([units[index] for index in missing])
        for index, fresh in zip(missing, made, strict=True):
            finished[index] = fresh
            # With bad shapes, don't refuse yet: once the units are planned without those, the
            # shards may come out as in the earlier output.
            if fresh and not self._built.bad and any(map(self._output.forbids, fresh.records)):
                foresee(units, fresh.records)
        return [each for each in finished if each]

    def _make(self, units: list[Unit]) -> Iterator[Finished | None]:
        """Make each unit and enter it in the journal."""
        supply = Supply(units)
        if units and _is_mesh_file(units[0].first_entry):
            self._workers.rehearse(
                [each for step in self._task.steps for each in step.rehearsals()]
            )
        weights = self._weights(supply.assignments)
        supply.results = self._workers.map(self._task, supply.assignments, weights, self._progress)
        if self._task.folders is None:
            supply.results = map(self._set_down, supply.assignments, supply.results, strict=True)
        # A shard is checksummed and synced while the next is being filled.
        with ThreadPoolExecutor(2) as sealers:
            pending: deque[Future[Finished] | Finished | None] = deque()
            for unit in units:
                draft = self._write(unit, supply)
                if draft is None:
                    pending.append(None)
                elif draft.records[0].sha256:
                    pending.append(self._staging.add(draft))
                else:
                    pending.append(sealers.submit(self._staging.seal, draft))
                while pending and _is_ready(pending[0]):
                    yield _outcome(pending.popleft())
            yield from map(_outcome, pending)

    def _write(self, unit: Unit, supply: Supply) -> Finished | None:
        """Write a unit's files from those of its shapes that are good; None if none is."""
        good: list[Slot] = []
        lines: list[str] = []
        companions: dict[Companion, None] = {}

        def products() -> Iterator[Product]:
            for slot in unit.slots:
                made = supply.take(slot)
                if isinstance(made, DataError):
                    self._built.bad[slot.assignment.entry.id] = made
                    self._staging.add_bad(slot.assignment.entry.id)
                    continue
                good.append(slot)
                if made.opened:
                    companions.update(dict.fromkeys(self._reuse.companions(made.opened)))
                for product in self._products_for(slot, made):
                    if product.line:
                        lines.append(product.line)
                    yield product

        written = self._layout.write(unit, products(), self._staging.folders)
        if not written:
            return None
        self._built.made += len(lines)
        key = self._reuse.key(unit._replace(slots=good))
        source = good[0].assignment.entry.id
        records = [
            Record(file.file, file.rows, file.size, file.sha256, key, source, file.facts)
            for file in written
        ]
        records[0] = records[0]._replace(opened=tuple(companions))
        return Finished(records, lines)

    def _products_for(self, slot: Slot, made: Made) -> list[Product]:
        """The products that a slot claims, once they are checked against the other shapes."""
        assignment = slot.assignment
        entry = assignment.entry
        products = made.products
        if slot.row is not None:
            if len(products) != assignment.rows:
                raise JobError(f"{self._show(entry.id)}: it changed during the run; run it again")
            products = [products[slot.row]]
        for product in products:
            if product.line:
                self._agreement.check(product.facts, entry, self._show(entry.id))
        return products

    def _set_down(self, assignment: Assignment, made: Made | DataError) -> Made | DataError:
        """Write a shape's products to staging, which a cluster's worker can't reach."""
        if isinstance(made, DataError):
            return made
        products = []
        for product in made.products:
            content = self._task.encoder.set_down(
                product.content, assignment, self._staging.folders
            )
            products.append(product._replace(content=content))
        return made._replace(products=products)


def _is_mesh_file(entry: Entry) -> bool:
    """Whether its suffix makes it a mesh. A PLY file is as often a cloud."""
    return format_of(entry.suffix).holds == "mesh" and entry.suffix != ".ply"


def _is_ready(unit: Future[Finished] | Finished | None) -> bool:
    return not isinstance(unit, Future) or unit.done()


def _outcome(unit: Future[Finished] | Finished | None) -> Finished | None:
    return unit.result() if isinstance(unit, Future) else unit


def _bad_files(bad: dict[str, DataError], shapes: int) -> BadFilesError:
    them = "it" if len(bad) == 1 else "them"
    problem = f"{len(bad):,} of {shapes:,} shapes can't be used; nothing was published. Mend {them}"
    errors = [bad[entry_id] for entry_id in sorted(bad)]
    if len(bad) >= shapes:
        return BadFilesError(f"{problem}.", errors)
    return BadFilesError(f"{problem}, or add " + Flag("skip_bad", True) + ".", errors)
