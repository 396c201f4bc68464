"""The table of formats: which reader and writers a suffix gets, and how its shapes stand."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.axes import UNTURNED, Z_UP, Z_UP_MIRRORED, mirrors, without_mirror
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds import arrays
from modelnet_tool.formats.clouds import writers as cloud_writers
from modelnet_tool.formats.clouds.las import read_las
from modelnet_tool.formats.clouds.pcd import read_pcd
from modelnet_tool.formats.clouds.text_cloud import read_text_cloud
from modelnet_tool.formats.meshes import writers
from modelnet_tool.formats.meshes.dae import read_dae
from modelnet_tool.formats.meshes.gltf.reader import read_gltf
from modelnet_tool.formats.meshes.obj import read_obj
from modelnet_tool.formats.meshes.off import read_off
from modelnet_tool.formats.meshes.ply import read_ply
from modelnet_tool.formats.meshes.stl import read_stl
from modelnet_tool.formats.meshes.three_mf import read_3mf
from modelnet_tool.formats.reading import Reading, open_beside, read_file
from modelnet_tool.geometry.normalize import is_normalized, turn_axes
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES


class Format(NamedTuple):
    """holds: "mesh" (though one with no faces is a cloud), "cloud", or "text", which may be prose.
    axes: the turn that stands its meshes on y, if the format says which way is up.
    stores: the attributes that its clouds keep.
    """

    holds: str
    read: Callable[[bytes, Reading], Mesh | Cloud]
    write_mesh: Callable[[Mesh], bytes] | None = None
    write_cloud: Callable[[Cloud], bytes] | None = None
    axes: str | None = None
    stores: tuple[str, ...] = ATTRIBUTE_NAMES


FORMATS = {
    ".off": Format("mesh", read_off, writers.write_off, axes=Z_UP_MIRRORED),
    ".obj": Format("mesh", read_obj, writers.write_obj),
    ".ply": Format("mesh", read_ply, writers.write_ply_mesh, writers.write_ply_cloud),
    ".stl": Format("mesh", read_stl, writers.write_stl),
    ".glb": Format("mesh", read_gltf, writers.write_glb, axes=UNTURNED),
    ".gltf": Format("mesh", read_gltf, axes=UNTURNED),
    ".dae": Format("mesh", read_dae),
    ".3mf": Format("mesh", read_3mf, axes=Z_UP),
    ".npz": Format("cloud", arrays.read_npz, write_cloud=arrays.write_npz),
    ".npy": Format("cloud", arrays.read_npy, write_cloud=arrays.write_npy, stores=("colors",)),
    ".pcd": Format("cloud", read_pcd),
    ".las": Format("cloud", read_las),
    ".laz": Format("cloud", read_las),
    ".txt": Format("text", read_text_cloud, write_cloud=cloud_writers.write_text),
    ".xyz": Format("text", read_text_cloud),
    ".pts": Format("text", read_text_cloud),
    ".asc": Format("text", read_text_cloud),
    ".csv": Format("text", read_text_cloud),
}
_AXES_NOTE = re.compile(writers.AXES_NOTE.encode() + rb"(-?[xyz],-?[xyz],-?[xyz])")
# The note is in a file's header or its last line, and never further in than this.
_NOTE_REACH = 400


def parse(data: bytes, suffix: str, name: str, reading: Reading) -> Mesh | Cloud:
    """The shape in a file's bytes. `suffix` is a key of FORMATS."""
    shape = FORMATS[suffix].read(data, reading)
    shape.name = name
    if FORMATS[suffix].holds == "mesh":
        # Scans are saved as OFF too, and only ModelNet's meshes are known to stand on z.
        usual = FORMATS[suffix].axes if isinstance(shape, Mesh) or suffix != ".off" else None
        origin = suffix[1:] if isinstance(shape, Mesh) else None
        axes = _noted_axes(data) or shape.history.axes or usual
        shape.history = History(origin, axes)
    elif (
        isinstance(shape, Cloud)
        and shape.history.center
        and not is_normalized(shape, shape.history.center)
    ):
        # A script that moved the points has copied the record along.
        shape = shape.without_steps()
    return shape


def _noted_axes(data: bytes) -> str | None:
    found = _AXES_NOTE.search(data, 0, _NOTE_REACH) or _AXES_NOTE.search(data[-_NOTE_REACH:])
    return found[1].decode() if found and len(set(found[1]) - set(b",-")) == 3 else None


def writable(kind: type) -> dict[str, Callable]:
    """The writer for each suffix that a Mesh, or a Cloud, can be written as."""
    writers = {s: f.write_mesh if kind is Mesh else f.write_cloud for s, f in FORMATS.items()}
    return {suffix: writer for suffix, writer in writers.items() if writer}


def serialize(shape: Mesh | Cloud, suffix: str) -> bytes:
    formats = writable(type(shape))
    if suffix not in formats:
        kind = type(shape).__name__.lower()
        raise UsageError(f"a {kind} can be written as {', '.join(formats)}, not as {suffix!r}")
    return formats[suffix](as_stored(shape, suffix))


def as_stored(shape: Mesh | Cloud, suffix: str) -> Mesh | Cloud:
    """The shape as a file of this suffix holds it: in a format that has y up, it stands on y."""
    axes = shape.history.axes
    if not axes or suffix not in FORMATS or FORMATS[suffix].axes != UNTURNED:
        return shape
    # Nobody's model is mirrored by saving it. The mirror that is still due goes into the note.
    shape = turn_axes(shape, without_mirror(axes))
    return shape.updated(
        history=shape.history._replace(axes="x,y,-z" if mirrors(axes) else UNTURNED)
    )


def read_shape(path: Path, columns: tuple[str, ...] | None = None) -> Mesh | Cloud:
    """The shape in a file of its own."""
    try:
        if (suffix := path.suffix.lower()) not in FORMATS:
            raise DataError(f"the suffix is none of {', '.join(FORMATS)}; rename or convert it")
        reading = Reading(partial(open_beside, os.path.abspath(path)), columns)
        return parse(read_file(path), suffix, path.stem, reading)
    except DataError as error:
        raise error.at(path) from None
