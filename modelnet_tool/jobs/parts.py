"""Find the parts of a shape, and number those of a whole source before any shape is made."""

import contextlib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.formats.text.scanner import scan, text_start
from modelnet_tool.layouts.part_ids import PartIds, official_ids
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Companions, Entry, Reader, Source
from modelnet_tool.sources.shapenet import SHAPENET_PARTS

# Gives the bytes of the shape's .seg file, if it has one.
Seg = Callable[[], bytes | None]

# Blender numbers the copies of a thing in this way.
_COPY_NUMBER = re.compile(r"(?<=.)\.\d{3}$")
_MOST_ID = 1 << 20
_LACKING = {
    "label": "its faces and vertices have no labels, and no .seg file lies beside it",
    "group": "it has no groups, objects or nodes",
    "material": "it has no materials",
}


def parts_of(shape: Mesh | Cloud, kind: str, seg: Seg) -> Parts:
    """A cloud's labels, or a mesh's parts of this kind, as its files give them."""
    if isinstance(shape, Cloud):
        if shape.parts is None:
            why = shape.unusable.get("parts") or "no column is known to hold them"
            advice = "name their column with --columns, as in x,y,z,-,label"
            raise DataError("it has no part labels: " + why + "; " + advice)
        return Parts(shape.parts)
    parts = shape.details.parts(kind)
    if not parts and kind == "label" and (data := seg()) is not None:
        parts = Parts(_face_labels(data, shape.face_count)[shape.face_ids])
    if not parts:
        raise DataError(f"{_LACKING[kind]}; say what makes a part with --parts")
    names = parts.names and tuple(_COPY_NUMBER.sub("", name) for name in parts.names)
    return parts._replace(names=names)


def kind_for(shape: Mesh | Cloud, settings: Settings, seg: Seg) -> str:
    """What makes a part in a source, going by its first shape unless --parts says."""
    if isinstance(shape, Cloud) and settings.parts not in ("auto", "label"):
        settings.refuse(("parts",), f"to clouds as {settings.parts}, which needs the meshes")
    if settings.parts not in (None, "auto"):
        return settings.parts
    has_labels = isinstance(shape, Cloud) or shape.details.parts("label") or seg() is not None
    return "label" if has_labels else "group"


def number_parts(
    labels: dict[tuple[str, str], set[Any]], kind: str | None, keep: bool = False
) -> PartIds:
    """`labels` is by class and synset. Numbers that run from 0 with no gap or overlap are kept."""
    triples = [(*key, label) for key, own in labels.items() for label in sorted(own)]
    numbers = sorted(label for *_, label in triples if isinstance(label, int))
    keep = numbers == list(range(len(triples))) or (
        keep and all(0 <= n < _MOST_ID for n in numbers)
    )
    table = PartIds(kind=kind)
    for index, (class_name, synset, label) in enumerate(triples):
        table.add(class_name, synset, label, str(label), label if keep else index)
    return table


def labels_in(parts: Parts) -> set[Any]:
    return {parts.names[n] if parts.names else n for n in np.unique(parts.labels).tolist()}


def stored_parts(source: Source) -> PartIds:
    """The ids of a source that this tool has numbered already."""
    table = PartIds()
    for part, pair in enumerate(source.part_names):
        if pair:
            table.add(pair[0], source.synset_of(pair[0]), part, pair[1], part)
    return table


def find_parts(
    source: Source, settings: Settings, workers: Workers, progress: Progress | None
) -> PartIds:
    kind, from_meshes = "label", False
    for entry in source.entries:
        with contextlib.suppress(DataError):
            shape = source.reader.read(entry)
            kind = kind_for(shape, settings, Companions(source.store, entry).seg)
            from_meshes = isinstance(shape, Mesh)
            break
    keys = {name: (name, source.synset_of(name)) for name in source.classes}
    # Someone's own class may lie in a folder that is named as one of ShapeNet's.
    if not from_meshes and all(
        synset in SHAPENET_PARTS and name.lower() in (synset, SHAPENET_PARTS[synset][0].lower())
        for name, synset in keys.values()
    ):
        return official_ids()
    labels: dict[tuple[str, str], set[Any]] = {key: set() for key in keys.values()}
    weights = [entry.size + 10_000 for entry in source.entries]
    found = workers.map(partial(_labels, source.reader, kind), source.entries, weights, progress)
    for entry, own in zip(source.entries, found, strict=True):
        labels[keys[entry.class_name]].update(own)
    if any(len({*map(type, own)}) > 1 for own in labels.values()):
        message = (
            f"its clouds have numbers for parts, and its meshes a {kind}'s name; pack them apart"
        )
        raise DataError(message, path=source.store.shown)
    if source.part_names and not from_meshes:
        table = stored_parts(source)
        if all(own <= table.ids.get(synset, {}).keys() for (_, synset), own in labels.items()):
            return table
    return number_parts(labels, kind if from_meshes else None, source.has_part_ids)


def _labels(reader: Reader, kind: str, entry: Entry) -> set[Any]:
    """A bad file has none here, and is reported when it is made."""
    try:
        return labels_in(parts_of(reader.read(entry), kind, Companions(reader.store, entry).seg))
    except DataError:
        return set()


def _face_labels(data: bytes, count: int) -> np.ndarray:
    try:
        table = scan(data, text_start(data))
        table.require_numbers()
    except DataError as error:
        raise DataError(f"line {error.line} of its .seg file: {error.message}") from None
    labels = table.values
    if len(labels) != count or (labels % 1 != 0).any() or (np.abs(labels) >= 2**31).any():
        raise DataError(
            f"its .seg file needs a whole number for each of {count:,} faces; it has {len(labels)}"
        )
    return labels.astype(np.int32)
