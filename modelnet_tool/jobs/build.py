"""Make each file of a layout that is not finished already. One loop serves every command."""

import itertools
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from modelnet_tool.errors import BadFilesError, DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.jobs.agreement import Agreement
from modelnet_tool.jobs.reuse import Reuse
from modelnet_tool.jobs.task import Task
from modelnet_tool.layouts.layout import Unit
from modelnet_tool.sources.entry import Entry
from modelnet_tool.storage.output import Output
from modelnet_tool.storage.record import Facts, Opened, Record, Records
from modelnet_tool.storage.staging import Staging

Units = Callable[[], Iterator[Unit]]
# A point, and a shape whatever its size, cost about as much as reading this many bytes.
_POINT_WEIGHT, _SHAPE_WEIGHT = 120, 100_000


@dataclass
class Built:
    """bad: the error of each unusable entry, by id. made: the shapes that this run made."""

    bad: dict[str, DataError]
    units: Iterable[Unit] = ()
    records: Records = field(default_factory=Records)
    made: int = 0


class Build:
    def __init__(
        self,
        task: Task,
        workers: Workers,
        staging: Staging,
        output: Output,
        progress: Progress | None,
    ) -> None:
        self._task, self._layout, self._workers = task, task.layout, workers
        self._staging, self._output, self._progress = staging, output, progress
        self._reuse = Reuse(task, output, staging)
        self._agreement = Agreement(task.layout.must_agree, task.reader.store.show)

    def run(
        self, entries: list[Entry], bad: dict[str, DataError], foresee: Callable[..., Any]
    ) -> Built:
        """`foresee(units, record)` refuses once it is plain that they can't be published."""
        built = self._built = Built(bad)
        self._retry_suspects(entries)
        built.units = self._layout.plan(entries, bad)
        foresee(built.units, None)
        done: dict[str, Record] = {}
        while True:
            known_bad = len(bad)
            found = [self._reuse.finished(unit, done) for unit in built.units]
            for record in filter(None, found):
                self._agreement.check(record.facts, record.source)
            made = Records()
            for record in self._make(partial(_unfinished, built.units, found)):
                made.append(record)
                if not bad and self._output.forbids(record):
                    foresee(built.units, record)
            if bad and not (self._layout.settings.skip_bad and (made or any(found))):
                raise _bad_files(bad, sum(not entry.copy for entry in entries))
            if len(bad) == known_bad:
                fresh = iter(made)
                built.records = (
                    Records(record or next(fresh) for record in found) if any(found) else made
                )
                return built
            # Without the bad entries, a shard may be so short that it must share with another.
            built.units = self._layout.plan(entries, bad)
            done = {record.key: record for record in (*found, *made) if record}

    def _retry_suspects(self, entries: list[Entry]) -> None:
        """Those that were bad last time go first: shards made without them may still serve."""
        skipped = self._output.earlier.skipped if self._output.earlier else []
        ids = self._staging.suspects | {item["file"] for item in skipped}
        units = [
            Unit("", [entry]) for entry in entries if ids and not entry.copy and entry.id in ids
        ]
        results = self._map(replace(self._task, folder=None), units.__iter__, None)
        for unit, result in zip(units, results, strict=True):
            if isinstance(result, DataError):
                self._built.bad[unit.entries[0].id] = result

    def _map(self, task: Task, units: Units, progress: Progress | None) -> Iterator[Any]:
        fixed = _SHAPE_WEIGHT + _POINT_WEIGHT * self._layout.settings.points
        weights = array("q", (entry.size + fixed for unit in units() for entry in unit.entries))
        items = ((unit.name, entry) for unit in units() for entry in unit.entries)
        return self._workers.map(task, items, weights, progress)

    def _make(self, units: Units) -> Iterator[Record]:
        results = self._map(self._task, units, self._progress)
        # A shard is summed and synced while the next is being filled.
        with ThreadPoolExecutor(2) as sealers:
            sealing: deque[Future[Record]] = deque()
            for unit in units():
                record = self._write(unit, itertools.islice(results, len(unit.entries)))
                if record and record.sha256:
                    yield self._staging.add(record)
                elif record:
                    sealing.append(sealers.submit(self._staging.seal, record))
                while sealing and sealing[0].done():
                    yield sealing.popleft().result()
            yield from (future.result() for future in sealing)

    def _write(self, unit: Unit, results: Iterator[Any]) -> Record | None:
        good: list[Entry] = []
        facts: list[Facts] = []
        opened: dict[Opened, None] = {}

        def encoded() -> Iterator[Any]:
            for entry, made in zip(unit.entries, results, strict=True):
                if isinstance(made, DataError):
                    self._built.bad[entry.id] = made
                    self._staging.add_bad(entry.id)
                    continue
                self._agreement.check(made.facts, entry.id)
                good.append(entry)
                facts.append(made.facts)
                if made.companions:
                    opened.update(dict.fromkeys(self._reuse.opened(entry, made.companions)))
                yield made.encoded

        file = self._layout.write(
            f"{self._staging.files}/{unit.name}", encoded(), len(unit.entries)
        )
        if not file:
            return None
        self._built.made += len(good)
        key, together = self._reuse.key(Unit(unit.name, good)), Facts.together(facts)
        name = unit.name + file.suffix
        return Record(
            name, len(good), file.size, file.sha256, key, good[0].id, together, (*opened,)
        )


def _unfinished(units: Iterable[Unit], found: list[Record | None]) -> Iterator[Unit]:
    return (unit for unit, record in zip(units, found, strict=True) if not record)


def _bad_files(bad: dict[str, DataError], shapes: int) -> BadFilesError:
    them = "it" if len(bad) == 1 else "them"
    advice = f"Mend {them}, or add --skip-bad." if len(bad) < shapes else f"Mend {them}."
    message = f"{len(bad):,} of {shapes:,} shapes can't be used; nothing was published."
    return BadFilesError(f"{message} {advice}", [bad[entry_id] for entry_id in sorted(bad)])
