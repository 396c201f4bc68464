"""The error for a source that has no parts, with options that find some in its first shape."""

from collections.abc import Iterator
from dataclasses import replace

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag, Text, joined, some
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.label import columns_with_label, distinct_labels, parts_of
from modelnet_tool.recipe.step import require_not_stripped
from modelnet_tool.settings import Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source

_MOST_FIELDS_TRIED = 30
# A field with more different values than this holds measurements, and not parts.
_MOST_PARTS = 256


def no_parts_error(
    source: Source, entry: Entry, shape: Mesh | Cloud, kind: str, settings: Settings
) -> DataError:
    """The error for a source in which no shape has two parts. `shape` is its first readable one."""
    require_not_stripped(shape, "parts")
    if settings.part_map and _part_count(parts_of(shape, kind)) > 1:
        merged = "no shape has two parts once " + Flag("part_map") + " is applied; mend that table"
        return DataError(merged, path=settings.part_map)

    first = source.store.show(entry.id)
    problem = f"no shape has two parts, by {kind}. {first} has " + _inventory(shape)
    ways_out = list(_ways_out(source, entry, shape, settings))
    if ways_out:
        advice = ". Try " + joined(", or ", ways_out)
    elif source.manifest:
        advice = ". It was made without parts; start from the original files, with " + Flag("parts")
    else:
        example = Flag("parts", "labels/{name}.txt")
        advice = ". If labels lie in files of their own, name those, as with " + example
    if isinstance(shape, Cloud) and not source.manifest and entry.files:
        advice += ". If its columns are misread, name them with " + Flag("columns")
    return DataError(problem + advice, path=source.store.shown or None)


def _inventory(shape: Mesh | Cloud) -> Text:
    """What a shape has that could hold its parts."""
    if isinstance(shape, Cloud):
        text = f"the further fields: {_listed((*shape.spare_fields, *shape.fields))}"
        if shape.spare_columns:
            text += f"; the unnamed columns: {', '.join(map(str, shape.spare_columns))}"
        if "parts" in shape.unusable:
            return f"{text}; and no usable labels: " + shape.unusable["parts"]
        return text
    pieces = [f"the further fields: {_listed(shape.details.field_names())}"]
    for kind in ("group", "material"):
        parts = shape.details.parts(kind)
        pieces.append(f"the {kind}s: {_listed(parts.names if parts else None)}")
    return "; ".join(pieces)


def _listed(names: tuple[str, ...] | None) -> str:
    return some(names, 12) if names else "none"


def _ways_out(
    source: Source, entry: Entry, shape: Mesh | Cloud, settings: Settings
) -> Iterator[Flag]:
    """Each option that gives this shape a plausible number of parts."""
    if isinstance(shape, Mesh):
        kinds = ["label", "group", "material", *shape.details.field_names()]
    else:
        kinds = [*shape.spare_fields, *shape.fields]
    if not settings.colors:
        kinds.append("color")
    for kind in kinds[:_MOST_FIELDS_TRIED]:
        try:
            reader = replace(source.reader, parts=kind)
            count = _part_count(parts_of(reader.read(entry), kind))
        except DataError, UsageError:
            continue
        if 1 < count <= _MOST_PARTS:
            yield Flag("parts", kind)
    if isinstance(shape, Cloud) and (shape.spare_columns or shape.spare_fields):
        yield from _by_columns(source, entry, shape)


def _by_columns(source: Source, entry: Entry, cloud: Cloud) -> Iterator[Flag]:
    """The --columns that takes the last unnamed column as the label, if it looks like one."""
    columns = columns_with_label(cloud)
    try:
        reader = replace(source.reader, columns=tuple(columns.split(",")))
        count = _part_count(parts_of(reader.read(entry), "label"))
    except DataError:
        return
    if cloud.spare_columns and 1 < count <= _MOST_PARTS:
        yield Flag("columns", columns)


def _part_count(parts: Parts | None) -> int:
    return len(distinct_labels(parts.labels)) if parts else 0
