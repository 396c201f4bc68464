"""Make each file of a layout that is not finished already. One loop serves every command."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from modelnet_tool.errors import BadFilesError, DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.jobs.output import Output
from modelnet_tool.jobs.task import Made, Task, save
from modelnet_tool.layouts.layout import Row, Unit, WholeFile
from modelnet_tool.storage.disk import sha256_of, sync
from modelnet_tool.storage.manifest import Record, facts_text, shared_text
from modelnet_tool.storage.staging import Staging
from modelnet_tool.version import RECIPE_VERSION

# A point, and a shape whatever its size, cost about as much as reading this many bytes.
_POINT_WEIGHT, _SHAPE_WEIGHT = 120, 100_000


class Build:
    """bad: the error of each source file that can't be used. made: how many rows this run made.

    facts: each thing that all shapes must agree on, with its value and the first file that had it.
    """

    def __init__(
        self,
        task: Task,
        recipe: dict[str, Any],
        workers: Workers,
        staging: Staging,
        output: Output,
        progress: Progress | None,
    ) -> None:
        self._task, self._layout, self._workers = task, task.layout, workers
        self._staging, self._output, self._progress = staging, output, progress
        self._recipe = json.dumps([RECIPE_VERSION, recipe]).encode()
        self._staged: dict[str, Record] = {}
        self._seen_facts: set[str] = set()
        self.bad: dict[str, DataError] = {}
        self.facts: dict[str, tuple[Any, str]] = {}
        self.unused: set[str] = set()
        self.made = 0

    def run(self, rows: list[Row]) -> tuple[list[Unit], list[Record], list[Record]]:
        """The final units, the record of each, and those records whose files are in staging."""
        self._retry_suspects(rows)
        units = self._layout.plan(rows, set(self.bad))
        while True:
            records = [self._finished(unit) for unit in units]
            todo = [unit for unit, record in zip(units, records, strict=True) if not record]
            known_bad = len(self.bad)
            made = iter(self._make(todo))
            if self.bad and not (self._layout.settings.skip_bad and any([*records, self._staged])):
                raise self._bad_files(rows)
            if len(self.bad) == known_bad:
                break
            # Without the bad rows, a shard may be so short that it must share with another.
            units = self._layout.plan(rows, set(self.bad))
        final = [record or next(made) for record in records]
        return units, final, [record for record in final if record.key in self._staged]

    def _retry_suspects(self, rows: list[Row]) -> None:
        """Files that were bad last time go first: shards made without them may still serve."""
        skipped = self._output.earlier.skipped if self._output.earlier else []
        paths = self._staging.suspects | {item["file"] for item in skipped}
        suspects = [
            Unit("", [row]) for row in rows if not row.copy and row.entry.file.path in paths
        ]
        task = Task(self._task.command, self._task.store, self._layout, None)
        for unit, result in zip(suspects, self._map(task, suspects, None), strict=True):
            if isinstance(result, DataError):
                self.bad[unit.rows[0].entry.file.path] = result

    def _key(self, name: str, rows: list[Row]) -> str:
        digest = hashlib.sha256(self._recipe)
        # A shard's bytes don't depend on its number, and a whole file is staged by its name.
        digest.update(b"" if self._layout.joins_rows else ascii(name).encode())
        label = self._layout.label
        for row in rows:
            group, split, stem, file, companions, steps = row.entry
            stamps = [(other.size, other.stamp) for other in companions]
            shape = f"{group}/{split}/{stem}{row.entry.suffix}/{row.copy}"
            text = f"{shape} {label(row)} {file.size} {file.stamp}"
            digest.update(f"{text} {stamps} {steps}\0".encode("utf-8", "surrogateescape"))
        return digest.hexdigest()[:32]

    def _finished(self, unit: Unit) -> Record | None:
        key = self._key(unit.name, unit.rows)
        record = self._output.reusable(key, unit.name)
        if not record and (record := self._staged.get(key) or self._staging.take(key)):
            record = record._replace(file=unit.name + os.path.splitext(record.file)[1])
            self._staged[key] = record
        if record:
            self._agree(record.facts, record.source)
        return record

    def _map(self, task: Task, units: list[Unit], progress: Progress | None) -> Iterator[Any]:
        fixed = _SHAPE_WEIGHT + _POINT_WEIGHT * self._layout.settings.points
        weights = [row.entry.file.size + fixed for unit in units for row in unit.rows]
        items = ((unit.name, row) for unit in units for row in unit.rows)
        return self._workers.map(task, items, weights, progress)

    def _make(self, units: list[Unit]) -> list[Record]:
        results = self._map(self._task, units, self._progress)
        records: list[Record] = []
        # A shard is summed and synced while the next is being filled.
        with ThreadPoolExecutor(2) as sealers:
            sealing: list[Future[Record]] = []
            for unit in units:
                good = self._good(unit, results)
                if self._layout.joins_rows:
                    if draft := self._write_shard(unit, good):
                        sealing.append(sealers.submit(self._seal, draft))
                else:
                    records += [self._keep(self._save(unit, made)) for _, made in good]
                while sealing and (sealing[0].done() or unit is units[-1]):
                    records.append(self._keep(sealing.pop(0).result()))
        return records

    def _good(self, unit: Unit, results: Iterator[Any]) -> Iterator[tuple[Row, Made]]:
        for row, result in zip(unit.rows, itertools.islice(results, len(unit.rows)), strict=True):
            path = row.entry.file.path
            if isinstance(result, DataError):
                self.bad[path] = result
                self._staging.add_bad(path)
            else:
                self._agree(result.facts, path)
                self.made += 1
                yield row, result

    def _save(self, unit: Unit, made: Made) -> Record:
        file = made.encoded
        if isinstance(file, WholeFile):
            file = save(f"{self._staging.files}/{unit.name}", file)
        key, source = self._key(unit.name, unit.rows), unit.rows[0].entry.file.path
        facts, padded = shared_text(made.facts), int(made.padded)
        record = Record(
            unit.name + file.suffix, 1, file.size, file.sha256, key, source, facts, padded
        )
        self._staging.add(record)
        return record

    def _write_shard(self, unit: Unit, good: Iterator[tuple[Row, Made]]) -> Record | None:
        rows: list[Row] = []
        facts: dict[str, None] = {}
        padded = 0

        def encoded() -> Iterator[Any]:
            nonlocal padded
            for row, made in good:
                rows.append(row)
                facts[made.facts] = None
                padded += made.padded
                yield made.encoded

        draft = self._staging.shards / "draft"
        try:
            suffix = self._layout.write(draft, encoded(), len(unit.rows))
            if not rows:
                return None
            key = self._key(unit.name, rows)
            size = draft.replace(self._staging.shards / key).stat().st_size
        finally:
            draft.unlink(missing_ok=True)
        each = [json.loads(text) for text in facts]
        unused = sorted({name for item in each for name in item["unused"]})
        joined = facts_text({**each[0], "unused": unused})
        return Record(
            unit.name + suffix, len(rows), size, "", key, rows[0].entry.file.path, joined, padded
        )

    def _seal(self, draft: Record) -> Record:
        path = self._staging.path(draft)
        record = draft._replace(sha256=sha256_of(path))
        sync(path)
        self._staging.add(record)
        return record

    def _keep(self, record: Record) -> Record:
        self._staged[record.key] = record
        if not self.bad:
            self._output.guard_file(record)
        return record

    def _agree(self, text: str, path: str) -> None:
        if text in self._seen_facts:
            return
        self._seen_facts.add(text)
        facts, show = json.loads(text), self._task.store.show
        self.unused.update(facts.get("unused", ()))
        for name in ("axes", "normals", "face ids"):
            if name not in facts:
                continue
            value, first = self.facts.setdefault(name, (facts[name], path))
            if value == facts[name]:
                continue
            if name == "axes":
                raise UsageError(
                    f"{show(first)} takes the axes {value} and {show(path)} takes {facts[name]}, "
                    "since only OFF meshes are known to stand on z; choose for all with --axes"
                )
            has, lacks = (first, path) if value else (path, first)
            message = f"it has no {name}, but {show(has)} has; give them to all shapes or to none"
            raise DataError(message, path=show(lacks))

    def _bad_files(self, rows: list[Row]) -> BadFilesError:
        shapes = sum(not row.copy for row in rows)
        them = "it" if len(self.bad) == 1 else "them"
        advice = f"Mend {them}, or add --skip-bad." if len(self.bad) < shapes else f"Mend {them}."
        message = f"{len(self.bad):,} of {shapes:,} shapes can't be used; nothing was published."
        return BadFilesError(f"{message} {advice}", [self.bad[path] for path in sorted(self.bad)])
