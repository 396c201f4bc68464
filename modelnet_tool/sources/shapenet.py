"""What is particular to ShapeNet-part: its categories, and the ids of their parts."""

import itertools

from modelnet_tool.errors import DataError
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
# The official id of each category's first part.
_FIRST_IDS = itertools.accumulate(PART_COUNTS.values(), initial=0)
FIRST_PART = dict(zip(PART_COUNTS, _FIRST_IDS, strict=False))


def read_categories(store: Store, file: File) -> dict[str, str]:
    """Each class's synset (its folder's number), in label order: {"Airplane": "02691156", ...}."""
    synsets: dict[str, str] = {}
    for number, line in store.lines(file):
        words = line.rsplit(maxsplit=1)
        if len(words) != 2 or words[0] in synsets or words[1] in synsets.values():
            message = "expected a new class and its folder, as in `Airplane 02691156`"
            raise DataError(message, number, store.show(file.path))
        synsets[words[0]] = words[1]
    return synsets
