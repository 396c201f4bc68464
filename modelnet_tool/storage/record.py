"""What the manifest, and the journal of unfinished work, say of one finished file."""

from __future__ import annotations

import json
import operator
import pickle
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from modelnet_tool.model.history import History
from modelnet_tool.model.notes import Notes, merged
from modelnet_tool.storage.system import is_file_name

_BLOCK = 512
_recent: deque[Facts] = deque(maxlen=8)


class Facts(NamedTuple):
    """Of one shape, or of many together.

    attributes: those stored for each point; None for a mesh.
    axes: the turns that `pack` gave; none if it didn't know which way is up.
    """

    attributes: tuple[str, ...] | None
    axes: tuple[str, ...]
    history: History
    notes: Notes

    def shared(self) -> Facts:
        """One object for the many shapes that have these facts, which is then held or sent once."""
        for earlier in tuple(_recent):
            if earlier == self:
                return earlier
        _recent.appendleft(self)
        return self

    @classmethod
    def together(cls, each: list[Facts]) -> Facts:
        """A sampling option in which the shapes differ becomes None."""
        if len(each) == 1:
            return each[0].shared()
        distinct = {id(facts): facts for facts in each}.values()
        samples = [facts.history.sample for facts in distinct if facts.history.sample] or [{}]
        common = {k: v if all(s[k] == v for s in samples) else None for k, v in samples[0].items()}
        axes = tuple(sorted({turn for facts in distinct for turn in facts.axes}))
        steps = each[0].history._replace(sample=common or None)
        return cls(each[0].attributes, axes, steps, merged(facts.notes for facts in each))

    def as_dict(self) -> dict[str, Any]:
        axes = " and ".join(self.axes) or None
        steps = self.history.as_dict()
        return {"attributes": self.attributes, "axes": axes, "steps": steps, "remarks": self.notes}

    @classmethod
    def from_dict(cls, item: dict[str, Any]) -> Facts:
        return cls._parsed(json.dumps(item))

    @classmethod
    @lru_cache(maxsize=64)
    def _parsed(cls, text: str) -> Facts:
        """Most records of a manifest have the same facts, which are checked only once."""
        item = json.loads(text)
        # Format version 1 has a flag for normals, and no remarks.
        attributes = item.get("attributes", ["normals"] * item.get("normals", False))
        axes = tuple(item["axes"].split(" and ")) if item.get("axes") else ()
        steps, remarks = History.from_dict(item.get("steps", {})), merged([item.get("remarks", {})])
        return cls(None if attributes is None else tuple(attributes), axes, steps, remarks)


class Opened(NamedTuple):
    """The file that a shape in `folder` called `name`: its path and stamp, or "" if none."""

    folder: str
    name: str
    path: str
    stamp: str


class Record(NamedTuple):
    """One finished shard or shape file.

    key: a hash of all that decides its bytes, but for the files in `opened`.
    source: the id of its first shape's entry.
    """

    file: str
    rows: int
    bytes: int
    sha256: str
    key: str
    source: str
    facts: Facts
    opened: tuple[Opened, ...] = ()

    def as_json(self) -> str:
        padded = self.facts.notes.get("padded", 0)
        return json.dumps(self._asdict() | {"facts": self.facts.as_dict(), "padded": padded})

    @classmethod
    def from_dict(cls, item: dict[str, Any]) -> Record:
        plain = (item[name] for name in ("rows", "bytes", "sha256", "key", "source"))
        opened = tuple(Opened(*each) for each in item.get("opened", ()))
        return cls(inside(item["file"]), *plain, Facts.from_dict(item["facts"]), opened)  # type: ignore[call-arg]


class Records:
    """Records in order, most of them kept compressed: a tree may have millions."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._blocks: list[bytes] = []
        self._latest: list[Record] = []
        for record in records:
            self.append(record)

    def append(self, record: Record) -> None:
        self._latest.append(record)
        if len(self._latest) == _BLOCK:
            self._blocks.append(zlib.compress(pickle.dumps([*map(tuple, self._latest)]), 1))
            self._latest = []

    def __iter__(self) -> Iterator[Record]:
        for block in self._blocks:
            yield from map(Record._make, pickle.loads(zlib.decompress(block)))
        yield from self._latest

    def __len__(self) -> int:
        return _BLOCK * len(self._blocks) + len(self._latest)

    def __eq__(self, other: Any) -> bool:
        return len(self) == len(other) and all(map(operator.eq, self, other))


def inside(name: str) -> str:
    """The files that a manifest names get replaced, so none may lie outside its folder."""
    if not is_file_name(name):
        raise ValueError(f"{name!r} is not a file of this folder")
    return name
