"""What is particular to ShapeNet-part: its categories, and its files of part labels."""

import itertools

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.scanner import scan, text_start
from modelnet_tool.model.arrays import Array
from modelnet_tool.sources.store import File, Store

CATEGORIES = "synsetoffset2category.txt"

# Each category's name and number of parts, in the order that gives the official ids 0 to 49.
SHAPENET_PARTS = {
    "02691156": ("Airplane", 4),
    "02773838": ("Bag", 2),
    "02954340": ("Cap", 2),
    "02958343": ("Car", 4),
    "03001627": ("Chair", 4),
    "03261776": ("Earphone", 3),
    "03467517": ("Guitar", 3),
    "03624134": ("Knife", 2),
    "03636649": ("Lamp", 4),
    "03642806": ("Laptop", 2),
    "03790512": ("Motorbike", 6),
    "03797390": ("Mug", 2),
    "03948459": ("Pistol", 3),
    "04099429": ("Rocket", 3),
    "04225987": ("Skateboard", 3),
    "04379243": ("Table", 3),
}
PART_COUNTS = {synset: count for synset, (_, count) in SHAPENET_PARTS.items()}
FIRST_PART = dict(
    zip(PART_COUNTS, itertools.accumulate(PART_COUNTS.values(), initial=0), strict=False)
)


def read_categories(store: Store, file: File) -> dict[str, str]:
    """Each class's synset, in label order."""
    synsets: dict[str, str] = {}
    for number, line in store.lines(file):
        words = line.rsplit(maxsplit=1)
        if len(words) != 2 or words[0] in synsets or words[1] in synsets.values():
            message = "expected a new class and its folder, as in `Airplane 02691156`"
            raise DataError(message, number, store.show(file.path))
        synsets[words[0]] = words[1]
    return synsets


def read_part_labels(store: Store, file: File, count: int) -> Array:
    """(count,) int32 labels of `<synset>/points_label/<name>.seg`, as official ids if known."""
    data = store.read(file)
    try:
        table = scan(data, text_start(data))
        table.require_numbers()
        if len(table.values) != count:
            message = f"there are {len(table.values):,} labels for {count:,} points; get both again"
            raise table.error(len(table), message)
        synset = file.path.split("/")[-3]
        least, most = (1, PART_COUNTS[synset]) if synset in PART_COUNTS else (0, 2**31 - 1)
        labels = table.values
        if (bad := (labels < least) | (labels > most) | (labels % 1 != 0)).any():
            at = int(bad.argmax())
            message = f"the label {labels[at]:g} is not a whole number from {least} to {most}"
            raise table.error(table.row_of(at), message)
    except DataError as error:
        raise error.at(store.show(file.path)) from None
    return labels.astype(np.int32) + (FIRST_PART.get(synset, 0) - least)
