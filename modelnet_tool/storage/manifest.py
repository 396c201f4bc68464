"""manifest.json, which says that an output folder is whole and what it holds."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from modelnet_tool.errors import DataError, require_known_version
from modelnet_tool.messages import Flag
from modelnet_tool.storage.disk import sha256_of
from modelnet_tool.storage.record import Record, require_inside
from modelnet_tool.storage.table import TABLE
from modelnet_tool.version import FORMAT_VERSION, RECIPE_VERSION, VERSION

MANIFEST = "manifest.json"
# The class and the name of each part id, in outputs that have parts.
PART_NAMES = "part_names.json"
# The hidden folder in which output is finished.
STAGING = ".modelnet-tool"
# This file exists only while finished output is being moved into place.
PUBLISHING = f"{STAGING}/publishing.json"
UNFINISHED = "its last run was killed while publishing; run that command again to finish it"
# These lists of shards have the folder's path in them, so they can change while the data doesn't.
PATH_LIST = re.compile(r"(train|test|val|all)_files\.txt")
_TOOL = "modelnet-tool"


@dataclass
class Manifest:
    """What an output folder holds.

    layout: one of `pack`'s, or "tree" for the output of `sample` and `normalize`.
    file_pattern: the path of a shape's file, such as `{class}/{name}.txt`; None for shards.
    splits: the number of shapes in each split.
    sidecars: the files that hold no shapes, such as lists.
    skipped: the file, line and message of each bad shape that was left out.
    files: a record of each file that holds shapes.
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
    files: list[Record]

    @property
    def is_pack(self) -> bool:
        """Whether `pack` wrote it, and not `sample` or `normalize`."""
        return self.settings["command"] == "pack"

    @property
    def has_table(self) -> bool:
        """Whether it has a table of shapes. Releases before 0.3.0 wrote none."""
        return TABLE in self.sidecars

    def checksums(self) -> dict[str, str]:
        """Each file that it lists, with its checksum, or "" where format version 1 has none."""
        sidecars = {name: self.sidecar_sha256.get(name, "") for name in self.sidecars}
        return {record.file: record.sha256 for record in self.files} | sidecars

    def lines(self) -> Iterator[bytes]:
        """The JSON text, with a line for each key and each record."""
        head = {
            "tool": _TOOL,
            "format_version": FORMAT_VERSION,
            "tool_version": VERSION,
            "recipe_version": RECIPE_VERSION,
        }
        yield b"{"
        for name, value in (head | vars(self)).items():
            if name != "files":
                yield f'\n "{name}": {json.dumps(value)},'.encode()
        yield b'\n "files": ['
        for index, record in enumerate(self.files):
            comma = "," if index else ""
            yield f"{comma}\n  {json.dumps(record.as_dict())}".encode()
        yield b"\n ]\n}\n"


def is_ours(data: bytes) -> bool:
    """Whether a manifest.json, whole or not, is this tool's and not another program's."""
    return f'"{_TOOL}"'.encode() in data and b'"format_version"' in data


def parse_manifest(data: bytes, path: object) -> Manifest | None:
    """The manifest in a file's bytes, or None if it is another program's."""
    if not is_ours(data):
        return None
    try:
        if version := re.search(rb'"format_version":\s*(\d+)', data):
            require_known_version(int(version[1]))
        # Format version 1 lacks these two keys.
        content: dict[str, Any] = {"sidecar_sha256": {}, "file_pattern": None}
        content |= json.loads(data, object_hook=_record_or_dict)
        manifest = Manifest(**{each.name: content[each.name] for each in fields(Manifest)})
        for name in manifest.checksums():
            require_inside(name)
    except DataError as error:
        raise error.at(path) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        message = f"the manifest is damaged ({error}); make this folder again with "
        line = getattr(error, "lineno", None)
        raise DataError(message + Flag("overwrite", True), line, path) from None
    return manifest


def _record_or_dict(item: dict[str, Any]) -> Record | dict[str, Any]:
    return Record.from_dict(item) if isinstance(item.get("facts"), dict) else item


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, if it has one of ours. Refuses a folder that is half published."""
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / PUBLISHING).exists():
            raise DataError(f"the folder is incomplete: {UNFINISHED}", path=folder)
        return None
    manifest = parse_manifest(path.read_bytes(), path)
    if manifest and not manifest.sidecar_sha256:
        _recognise_path_lists(manifest, folder)
    return manifest


def _recognise_path_lists(manifest: Manifest, folder: Path) -> None:
    """Add checksums for lists of shards, which format version 1 did not record.

    A list counts as unedited, and gets one, if it names exactly the manifest's shards of its split.
    """
    for name in manifest.sidecars:
        if not (PATH_LIST.fullmatch(name) and (folder / name).is_file()):
            continue
        split = name.partition("_")[0]
        shards = [record.file.encode() for record in manifest.files if split in record.file]
        lines = (folder / name).read_bytes().splitlines()
        if shards == [line.rpartition(b"/")[2] for line in lines]:
            manifest.sidecar_sha256[name] = sha256_of(folder / name)
