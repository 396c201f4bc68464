"""Which files belong to what is inspected, so that no picture or table is written over them."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from modelnet_tool.errors import DataError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.formats.reading import find_beside, read_file
from modelnet_tool.inspection.output_file import OutputFile
from modelnet_tool.settings import InspectSettings
from modelnet_tool.sources.python_shapes import ShapeList
from modelnet_tool.sources.reader import is_label_path
from modelnet_tool.sources.store import Store, is_shape_file
from modelnet_tool.storage.manifest import MANIFEST, read_manifest

# A *companion* is a file that a mesh refers to: a material library, a buffer or an image. This
# finds the end of its name in the mesh's bytes, such as the ".png" of `map_Kd wood.png`.
_COMPANION_SUFFIX = re.compile(
    rb"\.(mtl|bin|png|jpe?g|tga|bmp|tiff?|webp|gif|dds|psd|p[pgn]m|ktx2?|exr|hdr)\b", re.IGNORECASE
)
# What stands before such a name in OBJ, PLY, JSON and XML.
_NAME_START = re.compile(rb'[\0\r\n">]|file:/+')
_LONGEST_NAME = 1024


def refuse_input(output: OutputFile, source: Path | ShapeList, settings: InspectSettings) -> None:
    """Raise if the output would replace a file of the source, or of --labels or --exclude."""
    if not output.path.is_file():
        return
    for table in settings.tables():
        output.refuse_among(_files_at(Path(table)))
    if not isinstance(source, Path):
        return
    if source.is_dir():
        # A picture that we left in the folder last time is not part of the data.
        if output.holds_other_work():
            _refuse_in_folder(output, source)
        return
    output.refuse_among([source])
    if is_shape_file(source):
        output.refuse_among(_label_files(source, settings.parts))
        output.refuse_among(_companions(source))
    else:
        output.refuse_among(_files_of_pack(source.parent))


def _refuse_in_folder(output: OutputFile, folder: Path) -> None:
    """Raise if the output lies in the folder, or a link in the folder leads to the output."""
    if output.behind_links().is_relative_to(folder.resolve()):
        raise output.being_input()
    output.refuse_among(_files_at(folder))


def _files_at(path: Path) -> list[Path]:
    """The file itself, or all the files in a folder."""
    if not path.is_dir():
        return [path]
    return [path / file.path for file in Store.at(path).files()]


def _files_of_pack(folder: Path) -> list[Path]:
    """The files that are read to make sense of a shard in this folder."""
    lists = ("*shape_names.txt", "*_files.txt", "*_list.txt", "*id2*.json", "synsetoffset*.txt")
    paths = [path for pattern in (MANIFEST, *lists) for path in folder.glob(pattern)]
    try:
        manifest = read_manifest(folder)
    except DataError:
        # The report will say what is wrong with it.
        return paths
    if manifest:
        paths += [folder / name for name in manifest.checksums()]
    return paths


def _label_files(shape: Path, parts: str | None) -> list[Path]:
    """The files that may hold the part labels of one shape. `parts` is the value of --parts."""
    paths = [shape.with_suffix(".seg")]
    if parts and is_label_path(parts):
        with_name = parts.replace("{name}", glob.escape(shape.stem))
        pattern = re.sub(r"\{class\}|\{split\}", "*", with_name)
        found = glob.glob(pattern, root_dir=shape.parent, recursive=True)
        paths += [shape.parent / path for path in found]
    return paths


def _companions(shape: Path) -> Iterator[Path]:
    """The material libraries, buffers and images that one mesh file refers to.

    Their names are sought in the file's bytes, because the format's reader would skip the files
    that it has no use for, such as bump maps and the textures of unused materials.
    """
    file_format = FORMATS.get(shape.suffix.lower())
    if file_format is None or file_format.holds != "mesh":
        return
    mesh_path = os.path.abspath(shape)
    names = {f"{shape.stem}.mtl", *_names_in(shape)}
    for name in names:
        found = find_beside(mesh_path, name)
        if found is None:
            continue
        yield found
        if found.suffix.lower() != ".mtl":
            continue
        for image in _names_in(found):
            for naming_file in (mesh_path, str(found)):
                if found_image := find_beside(naming_file, image):
                    yield found_image


def _names_in(path: Path) -> set[str]:
    """Every piece of a file's text that may be the name of a companion."""
    try:
        data = read_file(path)
    except DataError:
        # It can't be read for the report either, which will say so.
        return set()
    names = set()
    for suffix in _COMPANION_SUFFIX.finditer(data):
        before = data[max(suffix.start() - _LONGEST_NAME, 0) : suffix.end()]
        text = _NAME_START.split(before)[-1].decode("utf-8", "surrogateescape")
        # Keywords and options may come first, and the name itself may hold spaces.
        for word in re.finditer(r"\S+", text):
            name = text[word.start() :]
            names.update([name, unquote(name)])
    return names
