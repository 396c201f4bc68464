"""Make each file of a layout that is not finished already. One loop serves every command."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from modelnet_tool.errors import BadFilesError, DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.jobs.task import Made, Task, save
from modelnet_tool.layouts.layout import Row, Unit, WholeFile
from modelnet_tool.sources.entry import suffix_of
from modelnet_tool.storage.disk import sha256_of, sync
from modelnet_tool.storage.manifest import Opened, Record, facts_text, shared_text
from modelnet_tool.storage.output import Output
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
        self.turns: set[str] = set()
        self.samplings: list[dict[str, Any]] = []
        self.edited = False
        self.facts: dict[str, tuple[Any, str]] = {}
        self.unused: set[str] = set()
        self.made = 0

    def run(self, rows: list[Row], why: str) -> tuple[list[Unit], list[Record]]:
        """The final units, and the record of each."""
        self._retry_suspects(rows)
        units = self._layout.plan(rows, set(self.bad))
        self._foresee = partial(self._plan, units)
        self._foresee(None, why)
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
        return units, final

    def _plan(self, units: list[Unit], made: Record | None, why: str = "") -> None:
        """Refuse as soon as it is plain that --overwrite is needed, and not after hours of work."""
        earlier = self._output.earlier.files if self._output.earlier else []
        names = {record.file.rpartition(".")[0]: record.file for record in earlier}
        files = (names.get(unit.name, unit.name + self._layout.suffix) for unit in units)
        sums = {made.file: made.sha256} if made else {}
        sidecars = dict(self._layout.sidecars(units))
        self._output.plan(((file, sums.get(file)) for file in files), sidecars, why)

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
            group, split, stem, file, steps, sha256 = row.entry
            shape = f"{group}/{split}/{stem}{row.entry.suffix}/{row.copy}"
            text = f"{shape} {label(row)} {file.stamp}"
            digest.update(f"{text} {steps} {sha256}\0".encode("utf-8", "surrogateescape"))
        return digest.hexdigest()[:32]

    def _finished(self, unit: Unit) -> Record | None:
        key = self._key(unit.name, unit.rows)
        record = self._output.reusable(key)
        if not (record and record.file.rpartition(".")[0] == unit.name and self._holds(record)):
            record = self._staged.get(key) or self._staging.take(key)
            if not (record and self._holds(record)):
                return None
            record = record._replace(file=unit.name + os.path.splitext(record.file)[1])
            self._staged[key] = record
        if record:
            self._agree(record.facts, record.source)
        return record

    def _holds(self, record: Record) -> bool:
        return all(self._opened(each.folder, each.name) == each for each in record.opened)

    def _opened(self, folder: str, name: str) -> Opened:
        file = self._task.store.find(folder, name)
        return Opened(folder, name, *((file.path, file.stamp) if file else ("", "")))

    def _companions(self, row: Row, made: Made) -> Iterator[Opened]:
        """Stamped here, since a worker on another machine may see other inodes."""
        folder, store = row.entry.file.path.rpartition("/")[0], self._task.store
        for name, seen in made.companions.items():
            file = store.find(folder, name)
            if (file and file[:3]) != (seen and seen[:3]):
                raise store.changed(f"{folder}/{name}")
            yield self._opened(folder, name)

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
            unit.name + file.suffix,
            1,
            file.size,
            file.sha256,
            key,
            source,
            facts,
            padded,
            (*self._companions(unit.rows[0], made),),
        )
        self._staging.add(record)
        return record

    def _write_shard(self, unit: Unit, good: Iterator[tuple[Row, Made]]) -> Record | None:
        rows: list[Row] = []
        facts: dict[str, None] = {}
        padded = 0
        opened: dict[Opened, None] = {}

        def encoded() -> Iterator[Any]:
            nonlocal padded
            for row, made in good:
                rows.append(row)
                facts[made.facts] = None
                padded += made.padded
                opened.update(dict.fromkeys(self._companions(row, made)))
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
        samplings = [item["steps"]["sample"] for item in each]
        sample = {
            k: v if all(s[k] == v for s in samplings) else None for k, v in samplings[0].items()
        }
        steps = {**each[0]["steps"], "sample": sample}
        axes = " and ".join(sorted({item["axes"] or "" for item in each})) or None
        edited = any(item["edited"] for item in each)
        joined = facts_text(
            {**each[0], "unused": unused, "steps": steps, "axes": axes, "edited": edited}
        )
        return Record(
            unit.name + suffix,
            len(rows),
            size,
            "",
            key,
            rows[0].entry.file.path,
            joined,
            padded,
            (*opened,),
        )

    def _seal(self, draft: Record) -> Record:
        path = self._staging.path(draft)
        record = draft._replace(sha256=sha256_of(path))
        sync(path)
        self._staging.add(record)
        return record

    def _keep(self, record: Record) -> Record:
        self._staged[record.key] = record
        if not (self.bad or self._layout.settings.overwrite) and self._output.would_change(record):
            self._foresee(record)
        return record

    def _agree(self, text: str, path: str) -> None:
        if text in self._seen_facts:
            return
        self._seen_facts.add(text)
        facts, show = json.loads(text), self._task.store.show
        self.unused.update(facts.get("unused", ()))
        self.edited |= facts["edited"]
        self.samplings += [facts["steps"]["sample"]] if facts["steps"]["sample"] else []
        if "axes" in facts:
            self.turns.update((facts["axes"] or "x,y,z").split(" and "))
            facts["axes"] = facts["axes"] is not None
        for name in ("axes", "normals", "face ids"):
            if name not in facts:
                continue
            value, first = self.facts.setdefault(name, (facts[name], path))
            if value == facts[name]:
                continue
            has, lacks = (first, path) if value else (path, first)
            if name == "axes":
                raise UsageError(
                    f"it is known which way is up in {show(has)}, but not in {show(lacks)}; "
                    f"say so with --axes {suffix_of(lacks)[1:]}=x,y,z if that stands on y, "
                    "or =x,z,-y if on z"
                )
            message = f"it has no {name}, but {show(has)} has; give them to all shapes or to none"
            raise DataError(message, path=show(lacks))

    def _bad_files(self, rows: list[Row]) -> BadFilesError:
        shapes = sum(not row.copy for row in rows)
        them = "it" if len(self.bad) == 1 else "them"
        advice = f"Mend {them}, or add --skip-bad." if len(self.bad) < shapes else f"Mend {them}."
        message = f"{len(self.bad):,} of {shapes:,} shapes can't be used; nothing was published."
        return BadFilesError(f"{message} {advice}", [self.bad[path] for path in sorted(self.bad)])
