"""Find which parts each class of a source has, before any shape is made."""

from functools import partial

import numpy as np

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.layouts.part_ids import OFFICIAL_IDS, PartIds, number_parts
from modelnet_tool.shapes import Cloud
from modelnet_tool.sources.entry import Entry, Reader, Source


def find_parts(source: Source, workers: Workers, progress: Progress | None) -> PartIds:
    labels: dict[str, set[int]] = {source.synset_of(name): set() for name in source.classes}
    if labels.keys() <= OFFICIAL_IDS.keys():
        return OFFICIAL_IDS
    weights = [entry.size + 10_000 for entry in source.entries]
    found = workers.map(partial(_labels, source.reader), source.entries, weights, progress)
    for entry, own in zip(source.entries, found, strict=True):
        labels[source.synset_of(entry.class_name)].update(own)
    return number_parts(labels, source.has_part_ids)


def _labels(reader: Reader, entry: Entry) -> list[int]:
    """The labels that a cloud uses. A bad file has none here, and is reported when it is packed."""
    try:
        shape = reader.read(entry)
    except DataError:
        return []
    if not isinstance(shape, Cloud):
        path = reader.store.show(entry.id)
        raise UsageError(f"--layout part needs clouds with part labels, but {path} is a mesh")
    return [] if shape.parts is None else np.unique(shape.parts).tolist()
