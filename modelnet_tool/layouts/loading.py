"""Read one split of a data set into arrays."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.layouts.loading_scenes import arrays_of_cloud, load_scenes
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.point_data import ATTRIBUTES, attribute_of
from modelnet_tool.settings import SourceSettings
from modelnet_tool.shards.contents import as_text
from modelnet_tool.shards.reading import read_whole
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.packs import rows_in_order
from modelnet_tool.sources.packs.folder import Pack, find_pack
from modelnet_tool.sources.packs.scans import has_scans, read_scans
from modelnet_tool.sources.packs.scenes import holds_scenes
from modelnet_tool.sources.packs.shard import Shard, add_names, class_order, read_own_datasets
from modelnet_tool.sources.selection import open_source
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store
from modelnet_tool.storage.table import Columns

Arrays = dict[str, Array]

_OUR_ARRAYS = {"data", "label", "center", "scale", "name", "class_name", "scans"}
_OUR_ARRAYS |= {attribute.dataset for attribute in ATTRIBUTES}


class _Split(NamedTuple):
    """A split's arrays, and the name, class and further columns of each of their rows.

    scans: in a completion set, each row's partial scans as (n, 3) float32.
    """

    arrays: dict[str, Any]
    names: list[str]
    classes: list[str]
    columns: list[Columns]
    scans: list[list[Array]] | None = None


def load_split(folder: Path, split: str, names: bool) -> dict[str, Any]:
    """The arrays of one split, in stored order. `names` adds `name`, `class_name` and columns."""
    pack = find_pack(Store.at(folder))
    if pack:
        loaded = _load_shards(pack, split, names)
    else:
        loaded = _load_files(open_source(folder, SourceSettings()), split)
    arrays = loaded.arrays
    if names:
        arrays["name"] = np.array(loaded.names)
        arrays["class_name"] = np.array(loaded.classes)
        _add_columns(arrays, loaded.columns)
    if loaded.scans is not None:
        return {**arrays, "scans": loaded.scans}
    return arrays


def _add_columns(arrays: Arrays, rows: list[Columns]) -> None:
    """Add an array for each further column of --labels. A name in use gets `column_` in front."""
    titles = dict.fromkeys(title for row in rows for title in row)
    reserved = _OUR_ARRAYS | arrays.keys()
    for title in titles:
        key = title
        while key in reserved or key in arrays or (key != title and key in titles):
            key = f"column_{key}"
        arrays[key] = _column_array([row.get(title) for row in rows])


def _column_array(cells: Sequence[str | int | float | None]) -> Array:
    """Numbers stay numbers, with NaN for an empty cell. In text, an empty cell is ""."""
    if any(isinstance(cell, str) for cell in cells):
        return np.array(["" if cell is None else str(cell) for cell in cells])
    return np.array([np.nan if cell is None else cell for cell in cells])


def _label_array(classes: list[str], row_classes: list[str]) -> Array:
    """(n, 1) labels, of the narrowest type that holds them all."""
    label_of = {name: label for label, name in enumerate(classes)}
    labels = [label_of[name] for name in row_classes]
    return np.array(labels, np.min_scalar_type(len(classes) - 1)).reshape(-1, 1)


def _load_files(source: Source, split: str) -> _Split:
    """A split of a set that has files for each shape."""
    rows = [row for row in rows_in_order(source) if row.split == split]
    if not rows:
        raise DataError(f"it has no shapes in {split}", path=source.store.shown)
    names = [row.name for row in rows]
    classes = [row.class_name for row in rows]
    columns = [row.columns for row in rows]
    if holds_scenes(source.manifest):
        return _Split(load_scenes(source.reader, rows), names, classes, columns)
    first = _arrays_of_shape(source, rows[0])
    arrays = {key: np.empty((len(rows), *one.shape), one.dtype) for key, one in first.items()}
    first_shapes = {key: values.shape for key, values in first.items()}

    def fill(index: int) -> None:
        shape_arrays = _arrays_of_shape(source, rows[index])
        if {key: values.shape for key, values in shape_arrays.items()} != first_shapes:
            message = f"its points or columns don't match those of {rows[0].id}; pack the set first"
            raise DataError(message, path=source.store.show(rows[index].id))
        for key, values in shape_arrays.items():
            arrays[key][index] = values

    with ThreadPoolExecutor(usable_cores()) as threads:
        list(threads.map(fill, range(len(rows))))
    arrays["label"] = _label_array(source.classes, classes)
    loaded = _Split(arrays, names, classes, columns)
    if has_scans(source):
        return loaded._replace(scans=[_scans_of_shape(source, row) for row in rows])
    return loaded


def _scans_of_shape(source: Source, entry: Entry) -> list[Array]:
    return [points.astype(np.float32) for points in read_scans(source.store, entry)]


def _arrays_of_shape(source: Source, entry: Entry) -> Arrays:
    """What one shape's files give: its row of each of the split's arrays."""
    cloud = source.reader.read(entry)
    if not isinstance(cloud, Cloud):
        raise DataError("it is a mesh; pack the set first", path=source.store.show(entry.id))
    return arrays_of_cloud(cloud)


def _load_shards(pack: Pack, split: str, names: bool) -> _Split:
    """A split of a pack of shards. A shard of ours may hold rows of other splits too."""
    candidates = [name for name, shard_split in pack.shards.items() if shard_split in (split, None)]
    shards = [read_own_datasets(pack, name) for name in candidates]
    for shard in shards:
        # The table of shapes is slow to read. Most shards give split, centre and scale without it.
        if names or pack.shards[shard.file.path] is None or shard.centers is None:
            add_names(pack, shard)
    shards = [shard for shard in shards if split in shard.splits]
    if not shards:
        raise DataError(f"it has no shard with shapes in {split}", path=pack.store.shown)
    for shard in shards:
        # Faults in labels or names matter only if we must interpret them, and not just pass them.
        if shard.faults and (names or shard.has_text_labels):
            raise shard.faults[0]

    arrays = _in_our_terms(_join_datasets(shards), pack, shards)
    wanted = np.array([row_split == split for shard in shards for row_split in shard.splits])
    if not wanted.all():
        arrays = {key: values[wanted] for key, values in arrays.items()}
    loaded = _Split(arrays, [], [], [])
    if names:
        for shard in shards:
            _describe_rows(loaded, shard, split)
    return loaded


def _describe_rows(loaded: _Split, shard: Shard, split: str) -> None:
    """Add to `loaded` the name, class and columns of each of the shard's rows in this split."""
    for row, row_split in enumerate(shard.splits):
        if row_split == split:
            loaded.names.append(shard.names[row])
            loaded.classes.append(shard.classes[row])
            loaded.columns.append(shard.table[row].columns if shard.table else {})


def _row_forms(shard: Shard) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
    """The shape and type of one row, for each dataset that has a row for each shape."""
    contents = shard.contents
    known = {contents.labels(), *(attribute.dataset for attribute in ATTRIBUTES)}
    forms = {}
    for name, form in contents.forms.items():
        if form.shape[:1] == (contents.rows,):
            # Each shard may have its own length of string.
            forms[name] = form.shape[1:], np.dtype(object) if form.is_text else form.dtype
        elif name in known:
            raise DataError("its datasets don't match each other; inspect the set", path=shard.path)
    return forms


def _join_datasets(shards: list[Shard]) -> Arrays:
    """The rows of all the shards, for each dataset."""
    forms = _row_forms(shards[0])
    for shard in shards[1:]:
        if _row_forms(shard) != forms:
            message = f"its datasets don't match those of {shards[0].file.path}; inspect the set"
            raise DataError(message, path=shard.path)
    count = sum(shard.contents.rows for shard in shards)
    joined = {name: np.empty((count, *shape), dtype) for name, (shape, dtype) in forms.items()}

    filling = []
    start = 0
    with ThreadPoolExecutor(usable_cores()) as threads:
        for shard in shards:
            stop = start + shard.contents.rows
            shard_rows = {name: values[start:stop] for name, values in joined.items()}
            filling += read_whole(shard.path, shard_rows, threads)
            start = stop
        for future in filling:
            future.result()
    return joined


def _in_our_terms(datasets: Arrays, pack: Pack, shards: list[Shard]) -> Arrays:
    """Give known datasets our names and shapes, as `points` to `data`. Others stay as they are."""
    contents = shards[0].contents
    arrays = dict(datasets)
    arrays["data"] = np.ascontiguousarray(contents.point_rows(arrays.pop(contents.points)))
    for attribute, name in contents.attributes().items():
        try:
            values = contents.attribute_rows(arrays[name], attribute)
        except DataError:
            # Several numbers for each point that are not one-hot are given as they are.
            continue
        del arrays[name]
        if contents.forms[name].is_text:
            values = as_text(values)
        # The loaders of scenes look for a label for each point under this name.
        key = name if name == "label" else attribute_of(attribute).dataset
        arrays[key] = np.ascontiguousarray(values)

    if name_of_labels := contents.labels():
        arrays["label"] = _shard_labels(arrays.pop(name_of_labels), pack, shards)
    if not contents.has_placement():
        arrays["center"] = np.concatenate([_centers(shard) for shard in shards])
        arrays["scale"] = np.concatenate([_scales(shard) for shard in shards])
    return arrays


def _shard_labels(stored: Array, pack: Pack, shards: list[Shard]) -> Array:
    """Numbers as they are stored, but text and one-hot labels as (n, 1) numbers."""
    if shards[0].has_text_labels:
        # A class must have the same number in every split.
        every_shard = (read_own_datasets(pack, name) for name in pack.shards)
        classes = pack.classes or class_order(pack, every_shard)
        return _label_array(classes, [name for shard in shards for name in shard.classes])
    labels = [shard.labels for shard in shards if shard.labels is not None]
    is_one_hot = stored.size > len(stored) and len(labels) == len(shards)
    if is_one_hot:
        label_type = np.min_scalar_type(stored.shape[1] - 1)
        return np.concatenate(labels).astype(label_type).reshape(-1, 1)
    return stored


def _centers(shard: Shard) -> Array:
    return np.zeros((shard.contents.rows, 3)) if shard.centers is None else shard.centers


def _scales(shard: Shard) -> Array:
    return np.ones(shard.contents.rows) if shard.scales is None else shard.scales
