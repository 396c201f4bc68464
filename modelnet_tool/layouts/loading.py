"""Read one split of a data set into arrays."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.point_data import attribute_of
from modelnet_tool.shards.reading import Rows, locate_rows, open_shard
from modelnet_tool.sources.entry import Entry, Source
from modelnet_tool.sources.selection import open_source
from modelnet_tool.sources.shard_files import find_shards
from modelnet_tool.sources.shards import stem_of

_ROWS_AT_ONCE = 256


def load_any(folder: Path, split: str, names: bool) -> dict[str, Array]:
    """From shards, or from a file for each shape. `names` adds `name` and `class_name`."""
    if shards := find_shards(folder):
        own = [name for name, own_split in shards.items() if (own_split or "train") == split]
        arrays = _load_shards(folder, split, own)
        listed = open_source(folder).entries if names else []
        order = sorted(
            (own.index(e.file.path), e.known.row, e)
            for e in listed
            if e.known and e.file.path in own
        )
        entries = [entry for _, _, entry in order]
    else:
        source = open_source(folder)
        entries = [entry for entry in source.entries if entry.split == split]
        arrays = _load_files(source, split, entries)
    if names:
        arrays["name"] = np.array([stem_of(e.file_name) if shards else e.name for e in entries])
        arrays["class_name"] = np.array([entry.class_name for entry in entries])
    return arrays


def _load_files(source: Source, split: str, entries: list[Entry]) -> dict[str, Array]:
    if not entries:
        raise DataError(f"it has no shapes in {split}", path=source.store.shown)

    def read(row: int) -> dict[str, Array]:
        cloud = source.reader.read(entries[row])
        if not isinstance(cloud, Cloud):
            raise DataError(
                "it is a mesh; pack the set first", path=source.store.show(entries[row].id)
            )
        return {
            "data": cloud.points,
            **{attribute_of(n).dataset: v for n, v in cloud.point_data.items()},
        }

    def fill(row: int) -> None:
        own = read(row)
        if {key: v.shape for key, v in own.items()} != {
            key: v.shape[1:] for key, v in arrays.items()
        }:
            message = (
                f"its points or columns don't match those of {entries[0].id}; pack the set first"
            )
            raise DataError(message, path=source.store.show(entries[row].id))
        for key, values in own.items():
            arrays[key][row] = values

    types = {"data": np.float32}
    arrays = {
        k: np.empty((len(entries), *v.shape), types.get(k, v.dtype)) for k, v in read(0).items()
    }
    with ThreadPoolExecutor(usable_cores()) as threads:
        list(threads.map(fill, range(len(entries))))
    labels = {name: label for label, name in enumerate(source.classes)}
    label_type = np.min_scalar_type(len(labels) - 1)
    return arrays | {"label": np.array([[labels[e.class_name]] for e in entries], label_type)}


def _load_shards(folder: Path, split: str, names: list[str]) -> dict[str, Array]:
    """Every dataset of a split's shards, joined in their listed order."""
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
