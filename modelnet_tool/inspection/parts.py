"""A shape's parts as `pack` would find them, for the report and the picture."""

from modelnet_tool.errors import DataError
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.label import distinct_labels, parts_of, why_no_parts, without_copy_number
from modelnet_tool.recipe.numbering import kind_of_parts

# The names of a shape's parts, or their numbers if its file gives no names.
PartList = list[str] | list[int]


def find_parts(shape: Mesh | Cloud, option: str | None) -> Parts | None:
    """A shape's parts by this value of --parts. Without the option, only a cloud's labels count."""
    if option is None and isinstance(shape, Mesh):
        return None
    parts = parts_of(shape, kind_of_parts(shape, option))
    if parts is None or parts.names is None:
        return parts
    return parts._replace(names=tuple(map(without_copy_number, parts.names)))


def listed_parts(shape: Mesh | Cloud, option: str | None) -> PartList | None:
    """The sorted names, or else numbers, of the parts that at least one face or point has."""
    parts = find_parts(shape, option)
    if parts is None:
        return None
    labels = distinct_labels(parts.labels)
    if parts.names is None:
        return labels
    return sorted({parts.names[label] for label in labels})


def no_parts(shape: Mesh | Cloud, option: str) -> DataError:
    """The error for a shape in which --parts finds no parts."""
    return DataError(why_no_parts(shape, kind_of_parts(shape, option)))


def part_id_names(part_names: list[list[str] | None]) -> dict[int, str]:
    """A name for each part id, from the pairs of class and part in part_names.json.

    ["chair", "leg"] gives "leg", or "chair: leg" if there are several classes.
    """
    pairs = {part_id: pair for part_id, pair in enumerate(part_names) if pair}
    has_several_classes = len({class_name for class_name, _ in pairs.values()}) > 1
    names = {}
    for part_id, (class_name, name) in pairs.items():
        names[part_id] = f"{class_name}: {name}" if has_several_classes else name
    return names
