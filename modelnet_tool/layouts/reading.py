"""Read a folder of shards, ours or anyone's."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError, ModelNetError, UsageError
from modelnet_tool.settings import SPLITS
from modelnet_tool.shapes import Array
from modelnet_tool.sources.store import text_lines
from modelnet_tool.storage.manifest import Manifest, read_manifest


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
            return path, text_lines(path.read_bytes(), path)
    return None


def shard_of_line(line: str) -> str:
    """Lists often carry the prefix of the machine that made them, so only the name counts."""
    return line.replace("\\", "/").rpartition("/")[2]


def recorded_shards(manifest: Manifest, split: str) -> list[str]:
    return [record.file for record in manifest.files if record.file.startswith(f"ply_data_{split}")]


def class_names(folder: Path) -> list[str] | None:
    for name in ("shape_names.txt", "all_object_categories.txt"):
        if (path := folder / name).is_file():
            lines = (line for _, line in text_lines(path.read_bytes(), path))
            return [line if name[0] == "s" else line.rsplit("\t", 1)[0] for line in lines]
    return None


@contextmanager
def open_shard(path: Path) -> Iterator[dict[str, Any]]:
    """A shard's datasets by name. Whatever goes wrong in reading them names the file."""
    import h5py

    if not path.exists():
        raise DataError("the shard is missing; pack or download the set again", path=path)
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield {name: file[name] for name in file if isinstance(file[name], h5py.Dataset)}
    except ModelNetError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split())
        message = f"the shard is torn or not HDF5 ({cause}); pack or download it again"
        raise DataError(message, path=path) from None


def load_split(folder: str | os.PathLike[str], split: str = "train") -> dict[str, Array]:
    """Every dataset of a split's shards, joined in their listed order.

    Gives `data` (n, points, 3) and `label` (n, 1), and those of `normal`, `faceId`, `pid`,
    `center` and `scale` that the shards have. It also reads PointNet's own sets, wherever they are.
    """
    folder = Path(folder)
    if split not in SPLITS:
        raise UsageError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    if manifest := read_manifest(folder):
        names = recorded_shards(manifest, split)
    elif listed := listed_shards(folder, split):
        names = [shard_of_line(line) for _, line in listed[1]]
    else:
        names = globbed_shards(folder, split)
    if not names:
        raise DataError(f"there is no shard ply_data_{split}*.h5 here", path=folder)

    forms, counts = [], []
    for name in names:
        with open_shard(folder / name) as datasets:
            forms.append({key: (d.shape[1:], d.dtype) for key, d in datasets.items() if d.shape})
            lengths = {len(datasets[key]) for key in forms[-1]}
        if len(lengths) != 1 or forms[-1] != forms[0]:
            message = f"its datasets don't match each other or those of {names[0]}; inspect the set"
            raise DataError(message, path=folder / name)
        counts.append(lengths.pop())
    joined = {
        key: np.empty((sum(counts), *shape), dtype) for key, (shape, dtype) in forms[0].items()
    }
    start = 0
    for name, count in zip(names, counts, strict=True):
        with open_shard(folder / name) as datasets:
            for key, array in joined.items() if count else ():
                datasets[key].read_direct(array, dest_sel=np.s_[start : start + count])
        start += count
    return joined
