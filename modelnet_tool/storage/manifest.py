"""manifest.json, which says that an output folder is whole and what it holds."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from modelnet_tool.errors import DataError, require_known_version
from modelnet_tool.settings import Steps
from modelnet_tool.version import FORMAT_VERSION, RECIPE_VERSION, VERSION

MANIFEST = "manifest.json"
# The hidden folder in which output is finished, and the file there that is present while it moves.
STAGING = ".modelnet-tool"
PUBLISHING = f"{STAGING}/publishing.json"
UNFINISHED = "its last run was killed while publishing; run that command again to finish it"
_TOOL = "modelnet-tool"


class Opened(NamedTuple):
    """The file that a shape in `folder` called `name`: its path and stamp, or "" if none."""

    folder: str
    name: str
    path: str
    stamp: str


class Record(NamedTuple):
    """One finished shard or shape file.

    key: a hash of all that decides its bytes.
    source: the input file of its first row.
    facts: JSON text, shared between records, of what its rows have in common.
    padded: how many of its rows repeat points.
    opened: the other files that its shapes referred to.
    """

    file: str
    rows: int
    bytes: int
    sha256: str
    key: str
    source: str
    facts: str
    padded: int
    opened: tuple[Opened, ...] = ()

    def line(self) -> str:
        head = json.dumps(
            {name: value for name, value in self._asdict().items() if name != "facts"}
        )
        return f'{head[:-1]}, "facts": {self.facts}}}'

    @classmethod
    def from_dict(cls, item: dict[str, Any]) -> Record:
        opened = tuple(Opened(*each) for each in item.get("opened", ()))
        changes = {"file": _inside(item["file"]), "facts": facts_text(item["facts"])}
        return cls(**{**item, **changes, "opened": opened})


def facts_text(facts: dict[str, Any]) -> str:
    return shared_text(json.dumps(facts))


@lru_cache(maxsize=256)
def shared_text(text: str) -> str:
    """One copy of a text that many records hold."""
    return text


@lru_cache(maxsize=256)
def steps_in(facts: str) -> Steps | None:
    record = json.loads(facts).get("steps")
    return record and Steps.from_dict(record)


@dataclass
class Manifest:
    """`layout` is one of `pack`'s, or "tree" for the output of `sample` and `normalize`."""

    layout: str
    settings: dict[str, Any]
    classes: list[str]
    synsets: dict[str, str]
    has_splits: bool
    splits: dict[str, int]
    sidecars: list[str]
    skipped: list[dict[str, Any]]
    sidecar_sha256: dict[str, str]
    files: list[Record] = field(default_factory=list)

    def checksums(self) -> dict[str, str]:
        """Of each file that it lists. Format version 1 has none for its sidecars, which get ""."""
        sidecars = {name: self.sidecar_sha256.get(name, "") for name in self.sidecars}
        return {record.file: record.sha256 for record in self.files} | sidecars

    def lines(self) -> Iterator[bytes]:
        head = {
            "tool": _TOOL,
            "format_version": FORMAT_VERSION,
            "tool_version": VERSION,
            "recipe_version": RECIPE_VERSION,
            **{name: value for name, value in vars(self).items() if name != "files"},
        }
        yield (json.dumps(head, indent=1).removesuffix("\n}") + ',\n "files": [').encode()
        for index, record in enumerate(self.files):
            yield f"{',' * bool(index)}\n  {record.line()}".encode()
        yield b"\n ]\n}\n"


def is_ours(data: bytes) -> bool:
    """Whether a manifest.json, whole or not, is this tool's and not another program's."""
    return f'"{_TOOL}"'.encode() in data and b'"format_version"' in data


def parse_manifest(data: bytes, path: object) -> Manifest | None:
    if not is_ours(data):
        return None
    try:
        content = json.loads(data, object_hook=_compact)
        require_known_version(content["format_version"])
        content.setdefault("sidecar_sha256", {})
        manifest = Manifest(**{name: content[name] for name in Manifest.__dataclass_fields__})
        manifest.sidecars = [_inside(name) for name in manifest.sidecars]
        for record in manifest.files:
            steps_in(record.facts)
    except DataError as error:
        raise error.at(path) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        message = f"the manifest is damaged ({error}); make this folder again with --overwrite"
        raise DataError(message, getattr(error, "lineno", None), path) from None
    return manifest


def _compact(item: dict[str, Any]) -> Any:
    """A tree's manifest has a record for each shape, too many to hold as dicts."""
    is_record = item.keys() | {"opened"} == set(Record._fields) and isinstance(item["facts"], dict)
    return Record.from_dict(item) if is_record else item


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, if it has one of ours. Refuses a folder that is half published."""
    path = folder / MANIFEST
    if path.is_file():
        return parse_manifest(path.read_bytes(), path)
    if (folder / PUBLISHING).exists():
        raise DataError(f"the folder is incomplete: {UNFINISHED}", path=folder)
    return None


def _inside(name: str) -> str:
    """The files that a manifest names get replaced, so none may lie outside its folder."""
    if {"", ".."} & set(name.split("/")):
        raise ValueError(f"{name!r} is not a file of this folder")
    return name
