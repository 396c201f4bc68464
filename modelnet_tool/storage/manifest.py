"""manifest.json, which says that an output folder is whole and what it holds."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelnet_tool.errors import DataError, require_known_version
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.record import Record, Records, inside
from modelnet_tool.version import FORMAT_VERSION, RECIPE_VERSION, VERSION

MANIFEST = "manifest.json"
# The hidden folder in which output is finished, and the file there that is present while it moves.
STAGING = ".modelnet-tool"
PUBLISHING = f"{STAGING}/publishing.json"
UNFINISHED = "its last run was killed while publishing; run that command again to finish it"
# These lists only say where the folder is.
PATH_LIST = re.compile(r"(train|test|val)_files\.txt")
_TOOL = "modelnet-tool"


@dataclass
class Manifest:
    """`layout` is one of `pack`'s, or "tree" for the output of `sample` and `normalize`.

    file_pattern: how its files lie, if it has one for each shape.
    """

    layout: str
    file_pattern: str | None
    settings: dict[str, Any]
    classes: list[str]
    synsets: dict[str, str]
    has_splits: bool
    splits: dict[str, int]
    sidecars: list[str]
    sidecar_sha256: dict[str, str]
    skipped: list[dict[str, Any]]
    files: list[Record] | Records

    def checksums(self) -> Iterator[tuple[str, str]]:
        """Each file that it lists, with its checksum, or "" where format version 1 has none."""
        yield from ((record.file, record.sha256) for record in self.files)
        yield from ((name, self.sidecar_sha256.get(name, "")) for name in self.sidecars)

    def lines(self) -> Iterator[bytes]:
        """The JSON text, with a line for each key and each record."""
        head = {"tool": _TOOL, "format_version": FORMAT_VERSION, "tool_version": VERSION}
        yield b"{"
        for name, value in (head | {"recipe_version": RECIPE_VERSION} | vars(self)).items():
            yield b"" if name == "files" else f'\n "{name}": {json.dumps(value)},'.encode()
        yield b'\n "files": ['
        for index, record in enumerate(self.files):
            yield f"{',' * bool(index)}\n  {record.as_json()}".encode()
        yield b"\n ]\n}\n"


def is_ours(data: bytes) -> bool:
    """Whether a manifest.json, whole or not, is this tool's and not another program's."""
    return f'"{_TOOL}"'.encode() in data and b'"format_version"' in data


def parse_manifest(data: bytes, path: object) -> Manifest | None:
    if not is_ours(data):
        return None
    try:
        if version := re.search(rb'"format_version":\s*(\d+)', data):
            require_known_version(int(version[1]))
        content = {"sidecar_sha256": {}, "file_pattern": None} | json.loads(
            data, object_hook=_compact
        )
        manifest = Manifest(**{name: content[name] for name in Manifest.__dataclass_fields__})
        manifest.sidecars = [inside(name) for name in manifest.sidecars]
        dict(manifest.checksums())
    except DataError as error:
        raise error.at(path) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        message = f"the manifest is damaged ({error}); make this folder again with --overwrite"
        raise DataError(message, getattr(error, "lineno", None), path) from None
    return manifest


def _compact(item: dict[str, Any]) -> Any:
    """A tree's manifest has a record for each shape, too many to hold as dicts."""
    return Record.from_dict(item) if isinstance(item.get("facts"), dict) else item


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, if it has one of ours. Refuses a folder that is half published."""
    path = folder / MANIFEST
    if not path.is_file() and (folder / PUBLISHING).exists():
        raise DataError(f"the folder is incomplete: {UNFINISHED}", path=folder)
    manifest = parse_manifest(path.read_bytes(), path) if path.is_file() else None
    if manifest and not manifest.sidecar_sha256:
        # Format version 1 has no checksums of sidecars. A list of its very shards is unchanged.
        for name in filter(PATH_LIST.fullmatch, manifest.sidecars):
            shards = [r.file.encode() for r in manifest.files if name.partition("_")[0] in r.file]
            lines = (folder / name).read_bytes().splitlines() if (folder / name).is_file() else []
            if shards == [line.rpartition(b"/")[2] for line in lines]:
                manifest.sidecar_sha256[name] = sha256_of(folder / name)
    return manifest
