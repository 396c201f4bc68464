"""Part ids that are unique over all the classes of a data set."""

import colorsys

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.shapes import Array, Cloud
from modelnet_tool.sources.shapenet import FIRST_PART, PART_COUNTS

# For each synset, the id of each label that its files use.
PartIds = dict[str, dict[int, int]]

OFFICIAL_IDS: PartIds = {
    synset: {part: part for part in range(FIRST_PART[synset], FIRST_PART[synset] + count)}
    for synset, count in PART_COUNTS.items()
}
_NO_LABELS = "it has no part labels: they are a last column of whole numbers, or `parts` in an .npz"


def number_parts(labels: dict[str, set[int]], keep: bool) -> PartIds:
    """Labels that already run from 0 with no gap or overlap are kept in any case."""
    pairs = [(synset, label) for synset, own in labels.items() for label in sorted(own)]
    keep |= sorted(label for _, label in pairs) == list(range(len(pairs)))
    ids: PartIds = {synset: {} for synset in labels}
    for index, (synset, label) in enumerate(pairs):
        ids[synset][label] = label if keep else index
    return ids


def ids_of(cloud: Cloud, ids: dict[int, int], class_name: str) -> Array:
    """(n,) the id of each point's part, by the ids of its class."""
    if cloud.parts is None:
        raise DataError(_NO_LABELS)
    labels = np.array(list(ids))
    if not (known := np.isin(cloud.parts, labels)).all():
        raise DataError(
            f"the part label {cloud.parts[known.argmin()]} is none of {class_name}'s "
            f"({', '.join(map(str, ids))}); mend the labels"
        )
    return np.array(list(ids.values()))[labels.searchsorted(cloud.parts)]


def part_color(part: int) -> tuple[float, float, float]:
    """Neighbouring ids, which share a shape, get hues far apart."""
    red, green, blue = colorsys.hsv_to_rgb(part * 0.381966 % 1, 0.8, (0.95, 0.7)[part % 2])
    return round(red, 3), round(green, 3), round(blue, 3)
