"""The public functions on points, which take arrays, batches of them and clouds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds.columns import look_like_normals
from modelnet_tool.geometry.augment import noise, rotated, rotated_cloud
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.normalize import normalize_points
from modelnet_tool.model.arrays import Array, numeric, plain
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.option_kinds import amount, whole_number
from modelnet_tool.request import Request
from modelnet_tool.settings import Settings


def farthest_point_sample(points: ArrayLike, count: int, *, start: int = 0) -> Array:
    """Indices of `count` points, each the farthest from those before it, beginning at `start`.

    (n, d) points give (count,) int64 and a batch (b, n, d) gives (b, count). Columns after the
    third don't count. The result is exact; a tie goes to the lowest index, and none comes twice.
    """
    batch, is_batch = _as_batch(points)
    size = batch.shape[1]
    count, start = whole_number("count", count), whole_number("start", start)
    if count > size:
        raise UsageError(f"count is {count}, but there are only {size} points")
    if start >= size:
        raise UsageError(f"start is {start}, but the points are numbered 0 to {size - 1}")
    chosen = np.empty((len(batch), count), np.int64)
    if count:
        for index, cloud in enumerate(batch):
            chosen[index] = farthest_points(np.ascontiguousarray(cloud[:, :3]), count, start)
    return chosen if is_batch else chosen[0]


def normalize_cloud(
    cloud: Cloud | ArrayLike, *, center: str = Settings.center, scale: str | float = Settings.scale
) -> Any:
    """Centre points on their "centroid", "box" or "sphere", and scale them.

    `scale` is what they are divided by: their "radius", their box's "diagonal", or a number.
    A Cloud, or (n, 2 or 3) points, give a new Cloud, whose `points * scale + center` are the
    source's. Wider points (n, d), or a batch (b, n, d), give a new array of the same shape, in
    which the columns after the third are as they were.
    """
    settings = Request.of("normalize", {"center": center, "scale": scale}).settings()
    if isinstance(cloud, Cloud) or numeric("points", cloud).shape[1:] in ((2,), (3,)):
        return normalize_points(_own_copy(checked_cloud(cloud)), settings.center, settings.scale)
    batch, is_batch = _as_batch(cloud)
    result = batch.copy()
    for points in result:
        positions = Cloud(points[:, :3])
        points[:, :3] = normalize_points(positions, settings.center, settings.scale).points
    return result if is_batch else result[0]


def rotate(points: Cloud | ArrayLike, rng: np.random.Generator | int) -> Any:
    """Turn a Cloud, points (n, 3), or each of a batch (b, n, 3), about y by a uniform random angle.

    With six columns, the last three turn too if they are normals: each row of length 0 or 1, and
    some value below 0. Colours stay as they are. `rng` is a generator or a seed.
    Gives a new Cloud, or a new array: float32 for float32 or narrower, else float64.
    """
    key = key_from(rng)
    if isinstance(points, Cloud):
        cloud = _own_copy(points.checked())
        if cloud.points.shape[1] != 3:
            raise DataError("a cloud in the plane can't be turned about y; give it a z")
        return rotated_cloud(cloud, key)
    batch, is_batch = _as_batch(points, (3, 6))
    result = rotated(batch, key)
    if batch.shape[2] == 6 and not look_like_normals(batch[..., 3:].reshape(-1, 3)):
        result[..., 3:] = batch[..., 3:]
    return result if is_batch else result[0]


def jitter(
    points: Cloud | ArrayLike,
    rng: np.random.Generator | int,
    sigma: float = Settings.jitter,
    clip: float = Settings.jitter_clip,
) -> Any:
    """Add Gaussian noise of deviation `sigma`, clipped at `clip`, to each coordinate.

    Takes a Cloud, points (n, d) or a batch (b, n, d), with d of 2, 3 or 6, and gives a new one as
    `rotate` does. Only positions change. `rng` is a generator or a seed.
    """
    if isinstance(points, Cloud):
        cloud = _own_copy(points.checked())
        return cloud.updated(points=jitter(cloud.points, rng, sigma, clip))
    batch, is_batch = _as_batch(points, (2, 3, 6))
    result = batch.copy()
    positions = result[..., :3]
    positions += noise(positions.shape, key_from(rng), amount("sigma", sigma), amount("clip", clip))
    return result if is_batch else result[0]


def checked_cloud(cloud: Cloud | ArrayLike) -> Cloud:
    """A Cloud, or (n, 2 or 3) points, as a Cloud whose arrays have been checked."""
    return cloud.checked() if isinstance(cloud, Cloud) else Cloud(numeric("points", cloud))


def key_from(rng: np.random.Generator | int) -> int:
    """A 63-bit key for `geometry.random`, from a seed or from the next bits of a generator."""
    if not isinstance(rng, np.random.Generator):
        rng = np.random.default_rng(whole_number("rng, if not a numpy Generator,", rng))
    # numpy may change a Generator's methods between releases, but not its raw bits.
    return int(rng.bit_generator.random_raw()) >> 1


def _own_copy(cloud: Cloud) -> Cloud:
    """The cloud with copies of its point data, so that the result shares none with the input."""
    return cloud.with_data({name: values.copy() for name, values in cloud.point_data.items()})


def _as_batch(points: Any, widths: tuple[int, ...] = ()) -> tuple[Array, bool]:
    """Finite (b, n, d) float32 or float64 points, and whether they came as a batch.

    widths: the values that d may have. If it is empty, d may be 2 or more, and only the first three
    columns need be finite.
    """
    array = numeric("points", points)
    has_rows = array.ndim in (2, 3) and array.size > 0
    if not has_rows or array.shape[-1] not in (widths or range(2, array.size + 1)):
        allowed = " or ".join(map(str, widths)) or "2 or more"
        raise DataError(
            f"points must have the shape (n, d) or (b, n, d), with d of {allowed} and no side 0, "
            f"not {array.shape}"
        )
    is_narrow = array.dtype.kind == "f" and array.itemsize <= 4
    array = plain(array, np.float32 if is_narrow else np.float64)
    if not np.isfinite(array if widths else array[..., :3]).all():
        raise DataError("points must be finite, but some are NaN or infinite")
    if array.ndim == 3:
        return array, True
    return array[None], False
