"""The public functions on shapes and arrays. Each checks its input and changes none of it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.columns import parse_columns
from modelnet_tool.formats.files import read_shape, serialize
from modelnet_tool.geometry.augment import noise, rotated
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.normalize import normalize_points
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.jobs.recipe import sampled
from modelnet_tool.settings import Settings, amount, whole_number
from modelnet_tool.shapes import Array, Cloud, Mesh, numeric, plain


def read_mesh(path: str | os.PathLike[str]) -> Mesh:
    """Read an OFF, OBJ, PLY, STL or glTF file, with its polygons cut into triangles.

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
    # One face nearly always proves it, and measuring all takes as long as reading a binary file.
    a, b, c = mesh.vertices.take(mesh.triangles[0], axis=0).tolist()
    ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
    if not 0 < abs(uy * vz - uz * vy) + abs(uz * vx - ux * vz) + abs(ux * vy - uy * vx) < np.inf:
        Surface(mesh)


def read_cloud(path: str | os.PathLike[str], columns: str | Sequence[str] | None = None) -> Cloud:
    """Read a point cloud, without the rows that a scanner marked as having no return.

    `columns` names the file's columns in order, over any header, as in "x,y,z,-,r,g,b,label".
    The cloud's `remarks` say what was assumed or left out. Raises `DataError` as `read_mesh` does.
    """
    try:
        cloud = read_shape(Path(path), None if columns is None else parse_columns(columns))
    except DataError as error:
        raise DataError(error.message.replace("--columns", "columns"), error.line, path) from None
    except UsageError as error:
        raise UsageError(str(error).replace("--columns", "columns")) from None
    if not isinstance(cloud, Cloud):
        raise DataError("it has faces, so it is a mesh and not a cloud; use read_mesh", path=path)
    return cloud


def write_cloud(path: str | os.PathLike[str], cloud: Cloud | ArrayLike) -> None:
    """Write a Cloud, or (n, 2 or 3) points, as .npz, .npy, .ply or .txt, by the path's suffix.

    A file that is already there is replaced.
    """
    if isinstance(cloud, Mesh):
        raise UsageError("cloud must be a Cloud or points, not a Mesh; use sample_mesh first")
    checked = replace(cloud) if isinstance(cloud, Cloud) else Cloud(numeric("points", cloud))
    Path(path).write_bytes(serialize(checked, Path(path).suffix.lower()))


def sample_mesh(
    mesh: Mesh,
    points: int = Settings.points,
    *,
    method: str = Settings.method,
    seed: int = Settings.seed,
    oversample: int = Settings.oversample,
    normals: str = Settings.normals,
    surface: str = Settings.surface,
) -> Cloud:
    """Points on a mesh, in its own coordinates, each with a unit normal and a face id.

    The options are those of the `sample` command. The result depends on them, the geometry and
    `mesh.name`, and is what the command gives for the same file.
    """
    if not isinstance(mesh, Mesh):
        raise UsageError(f"mesh must be a Mesh, as from read_mesh, not {type(mesh).__name__}")
    settings = Settings.of(
        "sample",
        points=points,
        method=method,
        seed=seed,
        oversample=oversample,
        normals=normals,
        surface=surface,
    )
    # Making it anew checks arrays that the caller may have changed.
    return sampled(replace(mesh), settings)


def farthest_point_sample(points: ArrayLike, count: int, *, start: int = 0) -> Array:
    """Indices of `count` points, each the farthest from those before it, beginning at `start`.

    (n, d) points give (count,) int64 and a batch (b, n, d) gives (b, count), for d of 2 or 3.
    The result is exact; a tie goes to the lowest index, and no index comes twice.
    """
    batch, is_batch = _batch(points, (2, 3))
    size = batch.shape[1]
    count, start = whole_number("count", count, 0), whole_number("start", start, 0)
    if count > size:
        raise UsageError(f"count is {count}, but there are only {size} points")
    if start >= size:
        raise UsageError(f"start is {start}, but the points are numbered 0 to {size - 1}")
    chosen = np.empty((len(batch), count), np.int64)
    for index, cloud in enumerate(batch if count else ()):
        chosen[index] = farthest_points(cloud, count, start)
    return chosen if is_batch else chosen[0]


def normalize_cloud(cloud: Cloud | ArrayLike, *, center: str = Settings.center) -> Cloud:
    """A new cloud about its mean (or with `center="box"`, its box's centre), with a radius of 1.

    Takes a Cloud or (n, 2 or 3) points. `points * scale + center` gives back the source's points.
    """
    settings = Settings.of("normalize", center=center)
    checked = replace(cloud) if isinstance(cloud, Cloud) else Cloud(numeric("points", cloud))
    copies: dict[str, Any] = {name: values.copy() for name, values in checked.columns().items()}
    return normalize_points(replace(checked, **copies), settings.center)


def rotate(points: ArrayLike, rng: np.random.Generator | int) -> Array:
    """Turn a cloud (n, 3), or each of a batch (b, n, 3), about y by a uniform random angle.

    With six columns the last three are normals, and turn too. `rng` is a generator or a seed.
    Gives a new array: float32 for float32 or narrower, else float64.
    """
    batch, is_batch = _batch(points, (3, 6))
    result = rotated(batch, _key(rng))
    return result if is_batch else result[0]


def jitter(
    points: ArrayLike,
    rng: np.random.Generator | int,
    sigma: float = Settings.jitter,
    clip: float = Settings.jitter_clip,
) -> Array:
    """Add Gaussian noise of deviation `sigma`, clipped at `clip`, to each coordinate.

    Takes and gives arrays as `rotate` does, and points in the plane too. Normals stay as they are.
    """
    batch, is_batch = _batch(points, (2, 3, 6))
    result = batch.copy()
    places = result[..., :3]
    places += noise(places.shape, _key(rng), amount("sigma", sigma), amount("clip", clip))
    return result if is_batch else result[0]


def _batch(points: ArrayLike, widths: tuple[int, ...]) -> tuple[Array, bool]:
    """Finite (b, n, d) float32 or float64 points, and whether they came as a batch."""
    array = numeric("points", points)
    if array.ndim not in (2, 3) or array.shape[-1] not in widths or not array.size:
        raise DataError(
            f"points must have the shape (n, d) or (b, n, d), with d of "
            f"{' or '.join(map(str, widths))} and no side 0, not {array.shape}"
        )
    array = plain(
        array, np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64
    )
    if not np.isfinite(array).all():
        raise DataError("points must be finite, but some are NaN or infinite")
    return (array, True) if array.ndim == 3 else (array[None], False)


def _key(rng: np.random.Generator | int) -> int:
    if not isinstance(rng, np.random.Generator):
        rng = np.random.default_rng(whole_number("rng, if not a numpy Generator,", rng, 0))
    # numpy may change a Generator's methods between releases, but not its raw bits.
    return int(rng.bit_generator.random_raw()) >> 1
