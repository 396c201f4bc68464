"""The lists beside shards, as PointNet's data sets have them and their loaders read them."""

import json
import re
from pathlib import Path

from modelnet_tool.errors import DataError

CLASS_LIST = "shape_names.txt"
# The part layout's list of classes: a name, a tab and a synset on each line.
CATEGORY_LIST = "all_object_categories.txt"


def pointnet_list_name(split: str) -> str:
    """What a split's list of shards is called in the pointnet layout."""
    return f"{split}_files.txt"


def part_list_name(split: str) -> str:
    """What a split's list of shards is called in the part layout."""
    return f"{split}_hdf5_file_list.txt"


def shard_of_line(line: str) -> str:
    """The shard that a line of a list names. Its folder is often that of another machine."""
    return line.replace("\\", "/").rpartition("/")[2]


def globbed_shards(folder: Path, split: str) -> list[str]:
    """The shards that a loader finds if it globs, as DGCNN's does."""
    return in_number_order([path.name for path in folder.glob(f"ply_data_{split}*.h5")])


def in_number_order(names: list[str]) -> list[str]:
    """Names sorted so that shard 10 comes after shard 9."""
    return sorted(names, key=lambda name: (len(name), name))


def id2file_name(shard: str) -> str:
    """The file that names a shard's rows: `ply_data_train_0_id2file.json` for the first."""
    return re.sub(r"(\d*)\.h5$", r"_\1_id2file.json", shard, count=1)


def read_id2file(shard: Path, rows: int) -> list[str] | None:
    """`<class>/<file name>` for each of a shard's rows, if it has an id2file."""
    path = shard.with_name(id2file_name(shard.name))
    if path == shard or not path.is_file():
        return None
    try:
        names = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"this id2file is not JSON ({error}); mend or remove it", path=path
        ) from None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DataError("this id2file is not a JSON list of names; mend or remove it", path=path)
    if len(names) != rows:
        problem = f"id2file names {len(names):,} shapes, but there are {rows:,}"
        raise DataError(f"{problem}; mend or remove it", path=path)
    # Windows separates folders by backslashes. In a name that has a slash, they are just text.
    return [name if "/" in name else name.replace("\\", "/") for name in names]
