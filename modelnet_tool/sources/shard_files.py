"""The files of a pack, ours or anyone's: which shards it has, and the lists beside them."""

import json
import os
import re
from pathlib import Path

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.settings import SPLITS
from modelnet_tool.sources.entry import suffix_of
from modelnet_tool.sources.patterns import SPLIT_WORDS
from modelnet_tool.sources.store import SHARD_SUFFIXES, text_lines
from modelnet_tool.storage.manifest import Manifest, read_manifest
from modelnet_tool.storage.system import quoted

_SPLIT_IN_NAME = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_WORDS)})(?![a-z])", re.IGNORECASE)


def is_shard(path: str) -> bool:
    return path.lower().endswith(SHARD_SUFFIXES)


def split_of(shard: str) -> str | None:
    return SPLIT_WORDS[found[1].lower()] if (found := _SPLIT_IN_NAME.search(shard)) else None


def list_names(split: str) -> tuple[str, str]:
    """What a split's list of shards is called in the pointnet layout, and in the part layout."""
    return f"{split}_files.txt", f"{split}_hdf5_file_list.txt"


def id2file_name(shard: str) -> str:
    return re.sub(r"(\d*)\.h5$", r"_\1_id2file.json", shard, count=1)


def globbed_shards(folder: Path, split: str) -> list[str]:
    """The shards that DGCNN's glob finds, with shard 10 after shard 9."""
    names = (path.name for path in folder.glob(f"ply_data_{split}*.h5"))
    return sorted(names, key=lambda name: (len(name), name))


def listed_shards(folder: Path, split: str) -> tuple[Path, list[tuple[int, str]]] | None:
    """A split's list, and the number and text of each of its lines."""
    for path in (folder / name for name in list_names(split)):
        if path.is_file():
            lines = text_lines(path.read_bytes(), path)
            return (path, lines) if any(is_shard(line) for _, line in lines) else None
    return None


def shard_of_line(line: str) -> str:
    """Lists often carry the prefix of the machine that made them, so only the name counts."""
    return line.replace("\\", "/").rpartition("/")[2]


def recorded_shards(manifest: Manifest, split: str) -> list[str]:
    return [r.file for r in manifest.files if is_shard(r.file) and split_of(r.file) == split]


def find_shards(folder: Path) -> dict[str, str | None]:
    """Each shard of a folder and its split, in order: by its manifest, its lists or their names."""
    manifest, shards = read_manifest(folder), {}  # type: ignore[var-annotated]
    for split in SPLITS:
        if manifest:
            names = recorded_shards(manifest, split)
        elif listed := listed_shards(folder, split):
            names = [shard_of_line(line) for _, line in listed[1]]
        else:
            names = globbed_shards(folder, split)
        shards |= dict.fromkeys(names, split)
    if shards or manifest:
        return shards
    present = [name for name in os.listdir(folder) if not name.startswith(".")]
    names = sorted(filter(is_shard, present), key=lambda name: (len(name), name))
    below = (name for _, _, own in os.walk(folder) for name in own if suffix_of(name) in FORMATS)
    if not names or any(not name.endswith((".txt", ".csv")) for name in below):
        return {}
    # ScanObjectNN keeps several variants of its data in one folder.
    variants = sorted(
        {re.sub(r"\d+(?=\.\w+$)", "*", _SPLIT_IN_NAME.sub("{split}", n, 1)) for n in names}
    )
    if len(variants) > 1:
        raise DataError(
            f"its shards are of {len(variants)} sets ({', '.join(variants[:10])}); choose one, "
            f"as with --pattern {quoted(variants[0])}",
            path=folder,
        )
    return {name: split_of(name) for name in names}


def classes_and_synsets(folder: Path) -> dict[str, str]:
    """Each class in label order, with its synset or else its name. Empty if there is no list."""
    if (path := folder / "shape_names.txt").is_file():
        return {line: line for _, line in text_lines(path.read_bytes(), path)}
    if (path := folder / "all_object_categories.txt").is_file():
        rows = (
            line.rsplit("\t" if "\t" in line else None, 1)
            for _, line in text_lines(path.read_bytes(), path)
        )
        return {row[0]: row[-1] for row in rows}
    return {}


def row_names(shard: Path, rows: int) -> list[str] | None:
    """`<class>/<file name>` for each row, if the shard has an id2file."""
    sidecar = shard.with_name(id2file_name(shard.name))
    if sidecar == shard or not sidecar.is_file():
        return None
    try:
        names = [n if "/" in n else n.replace("\\", "/") for n in json.loads(sidecar.read_bytes())]
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(
            f"this id2file is not a JSON list of names ({error})", path=sidecar
        ) from None
    if len(names) != rows:
        raise DataError(
            f"id2file names {len(names):,} shapes, but there are {rows:,}", path=sidecar
        )
    return names
