"""Read what we wrote beside the shapes of an output: the table of shapes, and the part names."""

import json

from modelnet_tool.errors import DataError
from modelnet_tool.messages import Flag, some
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store
from modelnet_tool.storage.disk import sha256_of_bytes
from modelnet_tool.storage.manifest import MANIFEST, PART_NAMES, PATH_LIST, Manifest
from modelnet_tool.storage.table import TABLE, TableRow, parse_table

_WAY_OUT = (
    "; restore it, or make this folder again with "
    + Flag("overwrite", True)
    + f". Or remove {MANIFEST}, and the files are read as anyone's"
)


class ShapeTable:
    """The table of shapes (`shapes.jsonl`) in the folder `home`, checked against the manifest."""

    def __init__(self, store: Store, home: str, manifest: Manifest) -> None:
        self._shown = store.show(home + TABLE)
        file = store.find(home, TABLE)
        if file is None:
            raise DataError("the table of shapes is missing" + _WAY_OUT, path=self._shown)
        data = store.read(file)
        lines = data.splitlines(keepends=True)
        is_as_written = sha256_of_bytes(data) == manifest.sidecar_sha256.get(TABLE)
        if not is_as_written or len(lines) != sum(record.rows for record in manifest.files):
            problem = "the table of shapes was changed, so it no longer fits the manifest"
            raise DataError(problem + _WAY_OUT, path=self._shown)

        self._lines: dict[str, list[bytes]] = {}
        start = 0
        for record in manifest.files:
            self._lines[record.file] = lines[start : start + record.rows]
            start += record.rows

    def rows_of(self, file: str) -> list[TableRow]:
        """The rows of one of the manifest's files."""
        return parse_table(b"".join(self._lines[file]), self._shown)


def read_part_names(store: Store, home: str, manifest: Manifest) -> list[list[str] | None]:
    """The class and the name of each part id; None for an id that no part has."""
    file = store.find(home, PART_NAMES) if PART_NAMES in manifest.sidecars else None
    if file is None:
        return []
    data = store.read(file)
    try:
        pairs = json.loads(data)
    except ValueError, RecursionError:
        pairs = None
    if not isinstance(pairs, list) or not all(map(_is_part_name, pairs)):
        message = "expected a JSON list of [class, name]; mend it, or make this folder again"
        raise DataError(message, path=store.show(file.path))
    return pairs


def note_edited_lists(source: Source, home: str, manifest: Manifest) -> None:
    """Add a note if the output's lists were edited, since only the table of shapes is followed."""
    edited = []
    for name, checksum in manifest.sidecar_sha256.items():
        if name == PART_NAMES or PATH_LIST.fullmatch(name) or not name.endswith((".txt", ".json")):
            continue
        file = source.store.find(home, name)
        if file and sha256_of_bytes(source.store.read(file)) != checksum:
            edited.append(name)
    if edited:
        source.notes.append(
            f"Edited lists are not followed ({some(edited)}): names, classes and splits come from "
            f"{TABLE}. To change them, use " + Flag("labels") + " or " + Flag("exclude") + "."
        )


def _is_part_name(pair: object) -> bool:
    if pair is None:
        return True
    if not isinstance(pair, list) or len(pair) != 2:
        return False
    return all(isinstance(word, str) for word in pair)
