"""The public functions on one mesh or cloud."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.api.arrays import checked_cloud, key_from
from modelnet_tool.api.signatures import PathLike
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.files import read_shape, serialize
from modelnet_tool.formats.meshes.trimesh_objects import from_trimesh
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.request import Request
from modelnet_tool.settings import Settings, SourceSettings
from modelnet_tool.sources.reader import columns_of, is_label_path


def read_mesh(path: PathLike) -> Mesh:
    """Read a mesh in any of the formats, with its polygons cut into triangles.

    Raises `DataError`, naming the file, the line and the cause, if it can't be read safely.
    """
    mesh = read_shape(Path(path))
    try:
        if not isinstance(mesh, Mesh):
            raise DataError("it has no faces, so it is a cloud and not a mesh; use read_cloud")
        _require_area(mesh)
    except DataError as error:
        raise error.at(path) from None
    return mesh


def _require_area(mesh: Mesh) -> None:
    """Raise if no face has an area."""
    # The first face nearly always has one. Measuring all takes as long as reading a binary file.
    a, b, c = mesh.vertices.take(mesh.triangles[0], axis=0).tolist()
    ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
    first_face_size = abs(uy * vz - uz * vy) + abs(uz * vx - ux * vz) + abs(ux * vy - uy * vx)
    if not 0 < first_face_size < np.inf:
        # This raises if no face has an area.
        Surface(mesh)


def read_cloud(
    path: PathLike,
    columns: str | Sequence[str] | None = None,
    *,
    keep: str | Sequence[str] | None = None,
) -> Cloud:
    """Read a point cloud, without the rows that a scanner marked as having no return.

    `columns` names the file's columns in order, as in "x,y,z,-,r,g,b,label", overriding any header.
    `keep` names further fields to read into the cloud's `fields`, such as "intensity".
    The cloud's `notes` say what was assumed or left out. Raises `DataError` as `read_mesh` does.
    """
    settings = SourceSettings(**Request.of("sample", {"columns": columns, "keep": keep}).values)
    cloud = read_shape(Path(path), columns_of(settings), keep=settings.keep)
    if not isinstance(cloud, Cloud):
        raise DataError("it has faces, so it is a mesh and not a cloud; use read_mesh", path=path)
    return cloud


def write_cloud(path: PathLike, cloud: Cloud | ArrayLike) -> None:
    """Write a Cloud, or (n, 2 or 3) points, as .npz, .npy, .ply or .txt, by the path's suffix.

    A file that is already there is replaced.
    """
    if isinstance(cloud, Mesh):
        raise UsageError("cloud must be a Cloud or points, not a Mesh; use sample_mesh first")
    Path(path).write_bytes(serialize(checked_cloud(cloud), Path(path).suffix.lower()))


def sample_mesh(
    mesh: Any,
    points: int = Settings.points,
    *,
    method: str = Settings.method,
    seed: int | np.random.Generator | None = Settings.seed,
    oversample: int = Settings.oversample,
    normals: str = Settings.normals,
    surface: str = Settings.surface,
    axes: str | None = None,
    colors: bool = Settings.colors,
    parts: str | bool | None = None,
) -> Cloud:
    """Points on a `Mesh` or a `trimesh.Trimesh`, each with a unit normal and a face id.

    The options are those of the `sample` command. With a number for `seed`, the result is what the
    command gives for the same file. A `Generator` or None gives fresh points at each call.
    Points keep the mesh's own coordinates, unless `axes` turns them; "auto" turns as `pack` would.
    With `parts`, such as "group" or True, the cloud has `parts`, counted from 0, and `part_names`.
    """
    from modelnet_tool.jobs.settle import Job, check_size
    from modelnet_tool.jobs.single import process_one
    from modelnet_tool.layouts.tree import SampledTree

    mesh = checked_mesh(mesh)
    if seed is None or isinstance(seed, np.random.Generator):
        seed = key_from(np.random.default_rng(seed))
    options = {
        "points": points,
        "method": method,
        "seed": seed,
        "oversample": oversample,
        "normals": normals,
        "surface": surface,
        "axes": mesh.history.axes if axes == "auto" else axes,
        "colors": colors,
        "parts": parts,
    }
    settings = Request.of("sample", options).settings()
    check_size(settings)
    if is_label_path(settings.parts):
        advice = "give the labels to Mesh(vertices, triangles, parts=labels)"
        raise UsageError(Flag("parts") + f" can't name a file here; {advice}")
    job = Job(SampledTree, settings, frozenset(), SampledTree.stores, bool(settings.parts))
    item, part_names = process_one(job, mesh)
    return item.cloud.updated(part_names=part_names or None)


def checked_mesh(mesh: Any) -> Mesh:
    """A `Mesh` or a `trimesh.Trimesh` as a Mesh whose arrays have been checked."""
    # Whoever has a Trimesh has imported trimesh, which is slow to import.
    trimesh = sys.modules.get("trimesh")
    if trimesh and isinstance(mesh, trimesh.Trimesh):
        return from_trimesh(mesh)
    if not isinstance(mesh, Mesh):
        raise UsageError(f"mesh must be a Mesh, as from read_mesh, not {type(mesh).__name__}")
    return mesh.checked()
