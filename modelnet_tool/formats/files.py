"""Which reader or writer a suffix gets."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats import arrays, writers
from modelnet_tool.formats.obj import read_obj
from modelnet_tool.formats.off import read_off
from modelnet_tool.formats.other_meshes import Sibling, read_other, write_other
from modelnet_tool.formats.ply import read_ply
from modelnet_tool.formats.text_cloud import read_text_cloud
from modelnet_tool.settings import MAX_FILE_BYTES, Steps
from modelnet_tool.shapes import Cloud, Mesh

# An OFF or PLY file with no faces is a cloud all the same.
MESH_SUFFIXES = (".off", ".obj", ".ply", ".stl", ".glb", ".gltf", ".dae", ".3mf")
ARRAY_SUFFIXES = (".npz", ".npy")
TEXT_SUFFIXES = (".txt", ".xyz", ".pts", ".csv")
SUFFIXES = MESH_SUFFIXES + ARRAY_SUFFIXES + TEXT_SUFFIXES

_READERS: dict[str, Callable[[bytes], Mesh | Cloud]] = {
    ".off": read_off,
    ".obj": read_obj,
    ".ply": read_ply,
    ".npz": arrays.read_npz,
    ".npy": arrays.read_npy,
    **dict.fromkeys(TEXT_SUFFIXES, read_text_cloud),
}
WRITERS: dict[type, dict[str, Callable[[Any], bytes]]] = {
    Cloud: {".npz": arrays.write_npz, ".ply": writers.write_ply_cloud, ".txt": writers.write_text},
    Mesh: {
        ".off": writers.write_off,
        ".obj": writers.write_obj,
        ".ply": writers.write_ply_mesh,
        ".stl": partial(write_other, suffix=".stl"),
        ".glb": partial(write_other, suffix=".glb"),
    },
}


def parse(data: bytes, suffix: str, name: str, sibling: Sibling) -> Mesh | Cloud:
    """The shape in a file's bytes. `suffix` is one of SUFFIXES."""
    shape = _READERS[suffix](data) if suffix in _READERS else read_other(data, suffix, sibling)
    shape.name = name
    if isinstance(shape, Mesh):
        shape.steps = Steps(origin=suffix[1:])
    return shape


def serialize(shape: Mesh | Cloud, suffix: str) -> bytes:
    formats = WRITERS[type(shape)]
    if suffix not in formats:
        kind = type(shape).__name__.lower()
        raise UsageError(f"a {kind} can be written as {', '.join(formats)}, not as {suffix!r}")
    return formats[suffix](shape)


def read_shape(path: Path) -> Mesh | Cloud:
    """The shape in a file of its own."""

    def sibling(name: str) -> bytes:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise DataError(f"it refers to {name!r}, outside its folder; move that file beside it")
        return _read_bytes(path.parent / name)

    try:
        if path.suffix.lower() not in SUFFIXES:
            raise DataError(f"the suffix is none of {', '.join(SUFFIXES)}; rename or convert it")
        return parse(_read_bytes(path), path.suffix.lower(), path.stem, sibling)
    except DataError as error:
        raise error.at(path) from None


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(f"its {size:,} bytes are over the limit of 4 GiB; simplify or split it")


def _read_bytes(path: Path) -> bytes:
    try:
        check_size(os.path.getsize(path))
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"can't be read: {error.strerror}", path=path) from None
