"""What is particular to ShapeNet-part: its categories, and its files of part labels."""

import itertools

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.scanner import scan, text_start
from modelnet_tool.shapes import Array
from modelnet_tool.sources.store import File, Store

CATEGORIES = "synsetoffset2category.txt"

# The number of parts of each category, in the order that gives the official ids 0 to 49.
PART_COUNTS = {
    "02691156": 4,  # Airplane
    "02773838": 2,  # Bag
    "02954340": 2,  # Cap
    "02958343": 4,  # Car
    "03001627": 4,  # Chair
    "03261776": 3,  # Earphone
    "03467517": 3,  # Guitar
    "03624134": 2,  # Knife
    "03636649": 4,  # Lamp
    "03642806": 2,  # Laptop
    "03790512": 6,  # Motorbike
    "03797390": 2,  # Mug
    "03948459": 3,  # Pistol
    "04099429": 3,  # Rocket
    "04225987": 3,  # Skateboard
    "04379243": 3,  # Table
}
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
