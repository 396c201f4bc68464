"""Read one split of a data set into arrays."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.formats.hdf5 import Rows, locate_rows, open_shard
from modelnet_tool.settings import SPLITS
from modelnet_tool.shapes import Array
from modelnet_tool.sources.shard_files import find_shards

_ROWS_AT_ONCE = 256


def load_shards(folder: Path, split: str) -> dict[str, Array]:
    """Every dataset of a split's shards, joined in their listed order."""
    names = [name for name, own in find_shards(folder).items() if (own or "train") == split]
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
    with ThreadPoolExecutor(usable_cores()) as threads:
        start, filling = 0, []
        for name, count in zip(names, counts, strict=True):
            with open_shard(folder / name) as datasets:
                for key, array in joined.items() if count else ():
                    own = array[start : start + count]
                    if datasets[key].compression and (rows := locate_rows(datasets[key])):
                        firsts = range(0, count, _ROWS_AT_ONCE)
                        filling += [
                            threads.submit(_fill, own, folder / name, rows, n) for n in firsts
                        ]
                    else:
                        datasets[key].read_direct(own)
            start += count
        for future in filling:
            future.result()
    return joined


def _fill(array: Array, path: Path, rows: Rows, first: int) -> None:
    with open(path, "rb", 0) as stream:
        for row in range(first, min(first + _ROWS_AT_ONCE, len(array))):
            array[row] = rows.read(stream, row)


def load_split(folder: str | os.PathLike[str], split: str = "train") -> dict[str, Array]:
    if split not in SPLITS:
        raise UsageError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    return load_shards(Path(folder), split)
