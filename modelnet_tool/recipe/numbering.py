"""Number the parts that were found in a source."""

from collections.abc import Sequence

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.label import ChooseParts, FoundPart, distinct_labels
from modelnet_tool.recipe.part_ids import ALL_SCENES, Part, PartIds, is_no_label
from modelnet_tool.recipe.step import Item
from modelnet_tool.sources.reader import is_label_path
from modelnet_tool.sources.shapenet import FIRST_PART, SHAPENET_PARTS
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.tables.part_map import REMOVED

# For each class, in label order, the parts that its shapes have.
PartsByClass = dict[str, set[FoundPart]]

# A source's ids are kept only below this, since `PartIds.names` has a place for every id.
_HIGHEST_KEPT_ID = 1 << 20


def parts_in(step: ChooseParts, item: Item) -> set[FoundPart]:
    """The parts that one shape will have, after any renaming and removing."""
    parts = step.parts_of(item.shape)
    if parts is None:
        return set()
    found = step.name_labels(item, parts, distinct_labels(parts.labels))
    return {each for each in found.values() if each.part != REMOVED}


def kind_of_parts(shape: Mesh | Cloud | None, option: str | None) -> str:
    """The `kind` for `parts_of` that follows from `option`, the value of --parts.

    Where the option doesn't say, a mesh with no labels gives "group", and anything else "label".
    """
    if isinstance(shape, Cloud) and option in ("group", "material"):
        reason = f" can't apply to clouds as {option}, which needs the meshes; leave it out"
        raise UsageError(Flag("parts") + reason)
    if option is not None and option != "auto":
        return "label" if is_label_path(option) else option
    if isinstance(shape, Mesh) and not shape.details.parts("label"):
        return "group"
    return "label"


def number_parts(
    found: PartsByClass,
    synsets: dict[str, str],
    *,
    order: Sequence[str] = (),
    are_ids: bool = False,
    of_scenes: bool = False,
) -> PartIds:
    """Give ids class by class: first to the parts named in `order`, then to the rest, sorted.

    Parts keep their files' numbers if those run from 0 with no gap or overlap, or if they
    `are_ids` of a data set already. Scenes are numbered as one class, in which every name in
    `order` gets an id, even if no scene has it.
    """
    if of_scenes:
        everywhere = {FoundPart(name, None) for name in order}.union(*found.values())
        found = {ALL_SCENES: {each for each in everywhere if not is_no_label(each.part)}}
    table = PartIds(synsets=synsets, of_scenes=of_scenes)
    keeps_numbers = not order and _can_keep_numbers(found, are_ids)
    places = {name: place for place, name in enumerate(order)}
    for class_name, parts in found.items():
        if keeps_numbers:
            for each in sorted(parts, key=lambda each: each.number or 0):
                table.add(class_name, each.part, each.number or 0)
        else:
            _number_class(table, class_name, {each.part for each in parts}, places)
    return table


def _number_class(
    table: PartIds, class_name: str, parts: set[Part], places: dict[str, int]
) -> None:
    """Give the next ids to a class's parts. `places` ranks the names that are to come first."""

    def rank(part: Part) -> tuple[int, bool, Part]:
        return places.get(str(part), len(places)), isinstance(part, str), part

    if not places and len({type(part) for part in parts}) > 1:
        raise DataError(f"in {class_name}, some shapes number their parts and some name them")
    # The number 3 and the name "3" are one part.
    ids_by_name: dict[str, int] = {}
    for part in sorted(parts, key=rank):
        table.add(class_name, part, ids_by_name.setdefault(str(part), len(table.names)))


def _can_keep_numbers(found: PartsByClass, are_ids: bool) -> bool:
    """Whether the numbers that the parts have in their files can serve as their ids."""
    all_parts = [each for parts in found.values() for each in parts]
    numbers = sorted(each.number for each in all_parts if each.number is not None)
    if len(numbers) < len(all_parts):
        return False
    # After classes were merged, two ids may stand for one part.
    for parts in found.values():
        if len({each.part for each in parts}) < len(parts):
            return False
    if numbers == list(range(len(numbers))):
        return True
    if not are_ids or numbers[0] < 0 or numbers[-1] >= _HIGHEST_KEPT_ID:
        return False
    # Another project's classes may share ids. Ours, which have names, never do.
    have_names = any(isinstance(each.part, str) for each in all_parts)
    return not have_names or len(set(numbers)) == len(numbers)


def stored_ids(source: Source, of_scenes: bool = False) -> PartIds:
    """The ids that this tool has given a source's parts already, if any."""
    table = PartIds(synsets=source.synsets, of_scenes=of_scenes)
    for part_id, class_and_name in enumerate(source.part_names):
        if class_and_name:
            table.add(class_and_name[0], class_and_name[1], part_id)
    return table


def covers(table: PartIds, found: PartsByClass) -> bool:
    """Whether a numbering has each part that was found, under the number that its file has."""
    for class_name, parts in found.items():
        ids = table.ids.get(table.group_of(class_name), {})
        for each in parts:
            if table.of_scenes and is_no_label(each.part):
                continue
            if each.number is None or ids.get(each.part) != each.number:
                return False
    return True


def is_shapenet_part(source: Source) -> bool:
    """Whether every class is one of ShapeNet-part's, by both its synset and its name."""
    for name in source.classes:
        synset = source.synset_of(name)
        if synset not in SHAPENET_PARTS:
            return False
        # Someone's own class may lie in a folder that is named as one of ShapeNet's.
        official_name, _ = SHAPENET_PARTS[synset]
        if name.lower() not in (synset, official_name.lower()):
            return False
    return True


def official_ids(source: Source) -> PartIds:
    """ShapeNet-part's ids, from 0 to 49."""
    synsets = {name: synset for synset, (name, _) in SHAPENET_PARTS.items()}
    table = PartIds(synsets=synsets | source.synsets)
    for synset, (class_name, count) in SHAPENET_PARTS.items():
        for index in range(count):
            part_id = FIRST_PART[synset] + index
            table.add(class_name, part_id, part_id, name=str(index + 1))
    return table
