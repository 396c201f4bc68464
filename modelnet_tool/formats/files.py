"""The table of formats: which reader and writers a suffix gets, and which way is up in it."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from modelnet_tool.axes import UNTURNED, Z_UP, Z_UP_MIRRORED, compose, mirrors, without_mirror
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds import arrays
from modelnet_tool.formats.clouds import writers as cloud_writers
from modelnet_tool.formats.clouds.binary import read_bin
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.formats.clouds.las import read_las
from modelnet_tool.formats.clouds.pcd import read_pcd
from modelnet_tool.formats.clouds.text_cloud import read_pts, read_text_cloud
from modelnet_tool.formats.history_note import read_note
from modelnet_tool.formats.meshes import writers
from modelnet_tool.formats.meshes.dae import read_dae
from modelnet_tool.formats.meshes.gltf.reader import read_gltf
from modelnet_tool.formats.meshes.obj.reader import read_obj
from modelnet_tool.formats.meshes.off.reader import read_off
from modelnet_tool.formats.meshes.ply.reader import read_ply
from modelnet_tool.formats.meshes.stl import read_stl
from modelnet_tool.formats.meshes.three_mf import read_3mf
from modelnet_tool.formats.reading import Reading, open_beside, read_file, read_or_map_file
from modelnet_tool.geometry.normalize import is_normalized, turn_axes
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES, FIELDS


class Format(NamedTuple):
    """How the files with one suffix are read and written.

    holds: "mesh" (though one with no faces is a cloud), "cloud", or "text": a cloud, or prose.
    read: takes the file's bytes, or a memory map of it if `reads_maps` says so.
    axes: the turn, such as "x,z,-y", that brings y up, if the format says which way is up.
    stores: the entries of `point_data` that `write_cloud` keeps.
    """

    holds: str
    read: Callable[[Any, Reading], Mesh | Cloud]
    write_mesh: Callable[[Mesh], bytes] | None = None
    write_cloud: Callable[[Cloud], bytes] | None = None
    axes: str | None = None
    stores: tuple[str, ...] = ()


_EVERYTHING = (*ATTRIBUTE_NAMES, FIELDS)
_TEXT_CLOUD = Format("text", read_text_cloud)
_RAW_FLOATS = Format("cloud", read_bin)

FORMATS = {
    ".off": Format("mesh", read_off, write_mesh=writers.write_off, axes=Z_UP_MIRRORED),
    ".obj": Format("mesh", read_obj, write_mesh=writers.write_obj),
    ".ply": Format(
        "mesh",
        read_ply,
        write_mesh=writers.write_ply_mesh,
        write_cloud=writers.write_ply_cloud,
        stores=_EVERYTHING,
    ),
    ".stl": Format("mesh", read_stl, write_mesh=writers.write_stl),
    ".glb": Format("mesh", read_gltf, write_mesh=writers.write_glb, axes=UNTURNED),
    ".gltf": Format("mesh", read_gltf, axes=UNTURNED),
    ".dae": Format("mesh", read_dae),
    ".3mf": Format("mesh", read_3mf, axes=Z_UP),
    ".npz": Format("cloud", arrays.read_npz, write_cloud=arrays.write_npz, stores=_EVERYTHING),
    ".npy": Format("cloud", arrays.read_npy, write_cloud=arrays.write_npy, stores=("colors",)),
    ".pcd": Format("cloud", read_pcd),
    ".las": Format("cloud", read_las, axes=Z_UP),
    ".laz": Format("cloud", read_las, axes=Z_UP),
    ".txt": Format(
        "text",
        read_text_cloud,
        write_cloud=cloud_writers.write_text,
        stores=("normals", "parts", "colors"),
    ),
    ".xyz": _TEXT_CLOUD,
    ".pts": Format("text", read_pts),
    ".asc": _TEXT_CLOUD,
    ".csv": _TEXT_CLOUD,
}


def format_of(suffix: str) -> Format:
    """The format of a suffix in lower case, such as ".off".

    A file whose suffix is not in FORMATS is read only if a user's pattern selects it.
    """
    if suffix == ".bin":
        return _RAW_FLOATS
    return FORMATS.get(suffix, _TEXT_CLOUD)


def reads_maps(suffix: str) -> bool:
    """Whether `parse` takes a memory map of such a file, as for the formats of large scans."""
    return suffix == ".ply" or format_of(suffix).holds != "mesh"


def parse(data: FileData, suffix: str, name: str, reading: Reading) -> Mesh | Cloud:
    """The shape in a file's bytes, with its name and its history."""
    file_format = format_of(suffix)
    shape = file_format.read(data, reading)
    shape.name = name
    axes = shape.history.axes or file_format.axes
    if isinstance(shape, Mesh):
        shape.history = read_note(data, suffix[1:], axes)
    elif suffix == ".off":
        # Scans are saved as OFF too, and only ModelNet's meshes are known to stand on z.
        shape.history = read_note(data, None, None)
    elif file_format.holds == "mesh":
        shape.history = read_note(data, None, axes)
    elif axes != shape.history.axes:
        shape.history = shape.history._replace(axes=axes)
    elif shape.history.center and not is_normalized(shape, shape.history.center):
        # A script that moved the points has copied the history along, which no longer holds.
        shape = shape.without_steps()
    return shape


def read_shape(
    path: Path,
    columns: tuple[str, ...] | None = None,
    label: str | None = None,
    keep: tuple[str, ...] = (),
) -> Mesh | Cloud:
    """The shape in one file on disk. The other arguments are those of `Reading`."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        message = f"the suffix is none of {', '.join(FORMATS)}; rename or convert it"
        raise DataError(message, path=path)
    reading = Reading(partial(open_beside, os.path.abspath(path)), columns, label, keep)
    try:
        data = read_or_map_file(path) if reads_maps(suffix) else read_file(path)
        return parse(data, suffix, path.stem, reading)
    except DataError as error:
        raise error.at(path) from None


def writable(kind: type) -> dict[str, Callable[[Any], bytes]]:
    """The writer for each suffix that a Mesh, or a Cloud, can be written as."""
    found: dict[str, Callable[[Any], bytes]] = {}
    for suffix, file_format in FORMATS.items():
        writer = file_format.write_mesh if kind is Mesh else file_format.write_cloud
        if writer:
            found[suffix] = writer
    return found


def serialize(shape: Mesh | Cloud, suffix: str) -> bytes:
    """The bytes of a file with this suffix that holds the shape."""
    writer_by_suffix = writable(type(shape))
    if suffix not in writer_by_suffix:
        kind = type(shape).__name__.lower()
        suffixes = ", ".join(writer_by_suffix)
        raise UsageError(f"a {kind} can be written as {suffixes}, not as {suffix!r}")
    return writer_by_suffix[suffix](as_stored(shape, suffix))


def as_stored(shape: Mesh | Cloud, suffix: str) -> Mesh | Cloud:
    """The shape as a file of this suffix holds it: in a format that has y up, it stands on y."""
    history = shape.history
    if not history.axes or format_of(suffix).axes != UNTURNED:
        return shape
    # Saving must not mirror a model. Any mirror that is still due goes into the history's axes.
    rotation = without_mirror(history.axes)
    still_due = "x,y,-z" if mirrors(history.axes) else UNTURNED
    history = history._replace(axes=still_due, turned=compose(history.turned, rotation))
    return turn_axes(shape, rotation).updated(history=history)
