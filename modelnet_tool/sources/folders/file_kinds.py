"""Tell the files that are shapes from the lists, notes, textures and labels among them."""

import posixpath
import re
from collections import Counter

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.sources.entry import suffix_of
from modelnet_tool.sources.store import ARCHIVES, SHARD_SUFFIXES, File, Store
from modelnet_tool.sources.tables.split_lists import is_list_name

CONTAINER_SUFFIXES = (".zip", *ARCHIVES, *SHARD_SUFFIXES)

_PROSE_NAME = re.compile(r"(readme|licen[cs]e|citation).*\.txt", re.IGNORECASE)
_NUMBER = rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_ROW_OF_NUMBERS = re.compile(rb"\s*%s(?:[\s,;]+%s)+[\s,;]*" % (_NUMBER, _NUMBER), re.IGNORECASE)
_SAMPLE_BYTES = 4096
# Fewer rows of numbers than this may well be someone's notes.
_FEWEST_POINTS = 8

_IMAGES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".webp",
    ".bmp",
    ".tga",
    ".tif",
    ".tiff",
    ".gif",
    ".dds",
    ".ktx2",
)
# For each format, the suffixes of the files that it may refer to.
_COMPANIONS = {
    ".obj": (".mtl", *_IMAGES),
    ".gltf": (".bin", *_IMAGES),
    ".glb": (".bin", *_IMAGES),
    ".dae": _IMAGES,
    ".ply": _IMAGES,
}


def shape_files(store: Store, files: list[File], own_suffix: str = "") -> list[File]:
    """The files that may be shapes. `own_suffix` is the suffix that --pattern ends in, if any."""
    suffixes = set(FORMATS)
    if own_suffix and own_suffix not in CONTAINER_SUFFIXES:
        suffixes.add(own_suffix)
    shapes = []
    for file in files:
        suffix = suffix_of(file.path)
        if suffix not in suffixes:
            continue
        if suffix == ".txt" and _is_list_or_prose(store, file):
            continue
        shapes.append(file)
    return shapes


def of_one_kind(store: Store, shapes: list[File]) -> list[File]:
    """Where there are both meshes and text files, drop one of the two kinds.

    The text files are dropped as notes, unless they outnumber the meshes and look like clouds.
    """
    kinds = [holds(file.path) for file in shapes]
    counts = Counter(kinds)
    if not counts["mesh"] or not counts["text"]:
        return shapes
    stray = "text"
    if counts["text"] > counts["mesh"]:
        texts = [file for file, kind in zip(shapes, kinds, strict=True) if kind == "text"]
        three_of_them = texts[:: len(texts) // 3 + 1]
        if any(looks_like_cloud(store, file, _FEWEST_POINTS) for file in three_of_them):
            stray = "mesh"
    return [file for file, kind in zip(shapes, kinds, strict=True) if kind != stray]


def holds(path: str) -> str:
    """What files of this suffix hold: "mesh", "cloud" or "text", as in the table of formats."""
    file_format = FORMATS.get(suffix_of(path))
    return file_format.holds if file_format else "text"


def looks_like_cloud(store: Store, file: File, fewest_points: int = 1) -> bool:
    """Whether at least half of a file's first lines are rows of two or more numbers."""
    try:
        start = store.read_start(file, _SAMPLE_BYTES)
    except DataError:
        # It is then counted as a file that is not taken.
        return False
    lines = [line for line in start.splitlines() if line.strip()]
    data_lines = [line for line in lines if not line.startswith(b"#")]
    rows = sum(bool(_ROW_OF_NUMBERS.fullmatch(line)) for line in data_lines)
    return rows >= fewest_points and 2 * rows >= len(data_lines)


def without_companions(paths: list[str], shapes: list[File]) -> list[str]:
    """The paths, less the files of labels, and the materials, textures and buffers of `shapes`.

    Suffix and place tell such files, since they are never opened unless colours are asked for.
    """
    paths = [path for path in paths if suffix_of(path) != ".seg"]
    if not paths:
        return paths
    suffixes: set[str] = set()
    mesh_folders = set()
    for file in shapes:
        if companions := _COMPANIONS.get(suffix_of(file.path)):
            suffixes.update(companions)
            mesh_folders.add(posixpath.dirname(file.path))
    # Textures also lie next door, as in ../textures/ and ../materials/textures/.
    near_folders = mesh_folders | set(map(posixpath.dirname, mesh_folders))
    others = []
    for path in paths:
        own_folder, *above = _folders_of(path)
        is_near_mesh = own_folder in mesh_folders or not near_folders.isdisjoint(above)
        if suffix_of(path) not in suffixes or not is_near_mesh:
            others.append(path)
    return others


def _is_list_or_prose(store: Store, file: File) -> bool:
    """A cloud may be called `drop_test` or `license_plate`, so a name alone doesn't settle it."""
    name = file.path.rpartition("/")[2]
    has_such_a_name = is_list_name(name) or _PROSE_NAME.fullmatch(name)
    return bool(has_such_a_name) and not looks_like_cloud(store, file)


def _folders_of(path: str) -> list[str]:
    """The folders above a path, nearest first: `a/b/c.png` gives "a/b", "a" and ""."""
    folders = []
    while path:
        path = posixpath.dirname(path)
        folders.append(path)
    return folders
