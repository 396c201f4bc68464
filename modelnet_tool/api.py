"""The public functions on shapes and arrays. Each checks its input and changes none of it."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.progress import Bar
from modelnet_tool.execution.workers import Progress
from modelnet_tool.formats.clouds.columns import parse_columns
from modelnet_tool.formats.files import read_shape, serialize
from modelnet_tool.formats.meshes.trimesh_objects import from_trimesh
from modelnet_tool.geometry.augment import noise, rotated
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.normalize import normalize_points
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.jobs.recipe import Wanted, process
from modelnet_tool.layouts.layout import Layout
from modelnet_tool.layouts.table import LAYOUTS
from modelnet_tool.messages import as_flag, spell
from modelnet_tool.model.arrays import Array, numeric, plain
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.results import plain_values
from modelnet_tool.settings import SPLITS, Settings, amount, whole_number
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.store import File
from modelnet_tool.storage.manifest import read_manifest
from modelnet_tool.wording import as_arguments, naming_arguments

PathLike = str | os.PathLike[str]


@naming_arguments
def pack(
    source: PathLike, out: PathLike, *, progress: Progress | bool | None = None, **options: Any
) -> dict[str, Any]:
    """Turn a folder or zip of meshes or clouds, or a pack, into a data set in the folder `out`.

    The options are those of the `pack` command, with underscores: `points=1024`,
    `no_shuffle=True`, `classes=["chair", "table"]`. `progress=True` draws a bar, and a function
    is called with the shapes done and to do. Gives the summary that `--json` prints.
    """
    from modelnet_tool.jobs.run import run_job

    with contextlib.closing(Bar("pack")) as bar:
        meter = bar if progress is True else progress or None
        summary = run_job(source, out, Settings.of("pack", **options), meter)
    summary.notes = [as_arguments(spell(note, as_flag)) for note in summary.notes]
    return plain_values(summary)


@naming_arguments
def inspect(path: PathLike, **options: Any) -> dict[str, Any]:
    """The report that `inspect --json` prints, on a shape, a source, a shard or a pack.

    The options are the command's. Bad data raises nothing, but is listed under `problems`.
    """
    from modelnet_tool.inspection.dispatch import inspect_path

    if not os.path.exists(path):
        raise UsageError(f"{os.fspath(path)}: there is no such file or folder")
    report = inspect_path(Path(path), Settings.of("inspect", **options), None)
    for finding in (*report.problems, *report.notes):
        finding.reason = as_arguments(spell(finding.reason, as_flag))
    return plain_values(report)


@naming_arguments
def load_split(folder: PathLike, split: str = "train", names: bool = False) -> dict[str, Array]:
    """One split of a data set in any layout, ours or the official one, as arrays by name.

    Gives `data` (n, points, 3) and `label` (n, 1), and those of `normal`, `faceId`, `pid`,
    `color`, `center` and `scale` that it has. `names=True` adds `name` and `class_name`, (n,) each.
    """
    if split not in SPLITS:
        raise UsageError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    if not os.path.isdir(folder):
        raise DataError("there is no such folder", path=folder)
    manifest = read_manifest(Path(folder))
    listing = manifest and LAYOUTS.get(manifest.layout)
    return (resolve_name(listing.home) if listing else Layout).load(Path(folder), split, names)


@naming_arguments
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
    # One face nearly always proves it, and measuring all takes as long as reading a binary file.
    a, b, c = mesh.vertices.take(mesh.triangles[0], axis=0).tolist()
    ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
    if not 0 < abs(uy * vz - uz * vy) + abs(uz * vx - ux * vz) + abs(ux * vy - uy * vx) < np.inf:
        Surface(mesh)


@naming_arguments
def read_cloud(path: PathLike, columns: str | Sequence[str] | None = None) -> Cloud:
    """Read a point cloud, without the rows that a scanner marked as having no return.

    `columns` names the file's columns in order, over any header, as in "x,y,z,-,r,g,b,label".
    The cloud's `remarks` say what was assumed or left out. Raises `DataError` as `read_mesh` does.
    """
    cloud = read_shape(Path(path), None if columns is None else parse_columns(columns))
    if not isinstance(cloud, Cloud):
        raise DataError("it has faces, so it is a mesh and not a cloud; use read_mesh", path=path)
    return cloud


def write_cloud(path: PathLike, cloud: Cloud | ArrayLike) -> None:
    """Write a Cloud, or (n, 2 or 3) points, as .npz, .npy, .ply or .txt, by the path's suffix.

    A file that is already there is replaced.
    """
    if isinstance(cloud, Mesh):
        raise UsageError("cloud must be a Cloud or points, not a Mesh; use sample_mesh first")
    checked = cloud.checked() if isinstance(cloud, Cloud) else Cloud(numeric("points", cloud))
    Path(path).write_bytes(serialize(checked, Path(path).suffix.lower()))


@naming_arguments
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
) -> Cloud:
    """Points on a `Mesh` or a `trimesh.Trimesh`, each with a unit normal and a face id.

    The options are those of the `sample` command. With a number for `seed`, the result is what the
    command gives for the same file. A `Generator` moves on, and None gives fresh points each time.
    Points keep the mesh's own coordinates, unless `axes` turns them; "auto" does as `pack` does.
    """
    if isinstance(mesh, getattr(sys.modules.get("trimesh"), "Trimesh", ())):
        mesh = from_trimesh(mesh)
    if not isinstance(mesh, Mesh):
        raise UsageError(f"mesh must be a Mesh, as from read_mesh, not {type(mesh).__name__}")
    if seed is None or isinstance(seed, np.random.Generator):
        seed = _key(np.random.default_rng(seed))
    settings = Settings.of(
        "sample",
        points=points,
        method=method,
        seed=seed,
        oversample=oversample,
        normals=normals,
        surface=surface,
        axes=mesh.history.axes if axes == "auto" else axes,
        colors=colors,
    )
    settings.check_size()
    # Making it anew checks arrays that the caller may have changed.
    cloud = process(mesh.checked(), settings, Entry("", "", mesh.name, File("")), Wanted())
    assert isinstance(cloud, Cloud)
    return cloud


def farthest_point_sample(points: ArrayLike, count: int, *, start: int = 0) -> Array:
    """Indices of `count` points, each the farthest from those before it, beginning at `start`.

    (n, d) points give (count,) int64 and a batch (b, n, d) gives (b, count). Columns after the
    third don't count. The result is exact; a tie goes to the lowest index, and none comes twice.
    """
    batch, is_batch = _batch(points)
    size = batch.shape[1]
    count, start = whole_number("count", count, 0), whole_number("start", start, 0)
    if count > size:
        raise UsageError(f"count is {count}, but there are only {size} points")
    if start >= size:
        raise UsageError(f"start is {start}, but the points are numbered 0 to {size - 1}")
    chosen = np.empty((len(batch), count), np.int64)
    for index, cloud in enumerate(batch if count else ()):
        chosen[index] = farthest_points(np.ascontiguousarray(cloud[:, :3]), count, start)
    return chosen if is_batch else chosen[0]


@naming_arguments
def normalize_cloud(cloud: Cloud | ArrayLike, *, center: str = Settings.center) -> Any:
    """Centre points on their "centroid", "box" or "sphere", and scale them to a radius of 1.

    A Cloud, or (n, 2 or 3) points, give a new Cloud, whose `points * scale + center` are the
    source's. Wider points (n, d), or a batch (b, n, d), give a new array of the same shape, in
    which the columns after the third are as they were.
    """
    settings = Settings.of("normalize", center=center)
    if not isinstance(cloud, Cloud) and (shape := numeric("points", cloud).shape)[1:] not in (
        (2,),
        (3,),
    ):
        result = _batch(cloud)[0].copy()
        for points in result:
            points[:, :3] = normalize_points(Cloud(points[:, :3]), settings.center).points
        return result.reshape(shape)
    checked = cloud.checked() if isinstance(cloud, Cloud) else Cloud(numeric("points", cloud))
    copies = {name: values.copy() for name, values in checked.point_data.items()}
    return normalize_points(checked.with_data(copies), settings.center)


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


def _batch(points: ArrayLike, widths: tuple[int, ...] = ()) -> tuple[Array, bool]:
    """Finite (b, n, d) float32 or float64 points, and whether they came as a batch."""
    array = numeric("points", points)
    if (
        array.ndim not in (2, 3)
        or not array.size
        or (array.shape[-1] not in widths if widths else array.shape[-1] < 2)
    ):
        raise DataError(
            f"points must have the shape (n, d) or (b, n, d), with d of "
            f"{' or '.join(map(str, widths or (2, 'more')))} and no side 0, not {array.shape}"
        )
    array = plain(
        array, np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64
    )
    if not np.isfinite(array if widths else array[..., :3]).all():
        raise DataError("points must be finite, but some are NaN or infinite")
    return (array, True) if array.ndim == 3 else (array[None], False)


def _key(rng: np.random.Generator | int) -> int:
    if not isinstance(rng, np.random.Generator):
        rng = np.random.default_rng(whole_number("rng, if not a numpy Generator,", rng, 0))
    # numpy may change a Generator's methods between releases, but not its raw bits.
    return int(rng.bit_generator.random_raw()) >> 1
