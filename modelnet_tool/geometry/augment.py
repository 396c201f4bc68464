"""PointNet's augmentation: a random turn about y, and clipped Gaussian jitter.

Both draw points in the unit disc and use plain arithmetic from there, since the last bits of a
library's sin, cos and log differ between CPUs. A `key` is the seed of a stream of random numbers.
"""

import math

import numpy as np

from modelnet_tool.geometry.random import key_of, uniform_pair
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.kernels.lanes import float64_bits, float64_of_bits
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud

# Subtracting these bits splits a float64 into a power of two and a mantissa from 0.707 to 1.414.
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def augmented(
    cloud: Cloud, key: int, about: Array | None, jitter: float, jitter_clip: float
) -> Cloud:
    """A jittered copy, turned about the upright line through the (3,) point `about`, if given."""
    points = cloud.points
    if about is not None:
        cloud = rotated_cloud(cloud.updated(points=points - about), key)
        points = cloud.points + about
    return cloud.updated(points=points + noise(points.shape, key_of(key), jitter, jitter_clip))


def rotated_cloud(cloud: Cloud, key: int) -> Cloud:
    """The cloud turned about y by a random angle, with its normals and other directions."""
    directions = {name: rotated(v[None], key)[0] for name, v in cloud.directions().items()}
    return cloud.with_data(directions).updated(points=rotated(cloud.points[None], key)[0])


def rotated(batch: Array, key: int) -> Array:
    """Turn each of b clouds about y by its own random angle.

    batch: (b, n, 3) float32 or float64, or (b, n, 6) to turn normals along with the points.
    """
    disc = np.empty((2, len(batch)))
    _fill_disc(key, disc)
    out = np.empty_like(batch)
    _rotate(batch.reshape(len(batch), -1, 3), disc, out.reshape(len(batch), -1, 3))
    return out


def noise(shape: tuple[int, ...], key: int, sigma: float, clip: float) -> Array:
    """Gaussian float64 numbers, clipped to the range from -clip to clip."""
    count = math.prod(shape)
    pairs = np.empty((2, (count + 1) // 2))
    _fill_disc(key, pairs)
    _disc_to_gaussian(pairs, sigma, clip)
    return pairs.ravel()[:count].reshape(shape)


@kernel
def _fill_disc(key: int, out: Array) -> None:
    """Write the x and y of uniform points in the unit disc to the two rows of `out`."""
    found = index = 0
    while found < out.shape[1]:
        u, v = uniform_pair(key, index)
        x, y = 2 * u - 1, 2 * v - 1
        out[0, found], out[1, found] = x, y
        # A point outside the disc is overwritten by the next.
        found += x * x + y * y < 1
        index += 1


@helper
def _log(value: float) -> float:
    """The natural logarithm, to 10 digits, by the series for artanh."""
    exponent = (float64_bits(value) - _ROOT_HALF_BITS) >> 52
    mantissa = float64_of_bits(float64_bits(value) - (exponent << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    s = ratio * ratio
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11)))))
    return 2 * ratio * series + exponent * 0.6931471805599453


@kernel
def _disc_to_gaussian(pairs: Array, sigma: float, clip: float) -> None:
    """Turn (2, n) points of the disc into clipped Gaussian numbers, by Marsaglia's polar method."""
    for i in range(pairs.shape[1]):
        square = pairs[0, i] * pairs[0, i] + pairs[1, i] * pairs[1, i]
        stretch = sigma * math.sqrt(-2 * _log(square) / square)
        for k in range(2):
            value = pairs[k, i] * stretch
            pairs[k, i] = max(-clip, min(value, clip))


@kernel
def _rotate(batch: Array, disc: Array, out: Array) -> None:
    """Turn each cloud about y by the angle of its own point of the disc."""
    for b in range(len(batch)):
        length = math.sqrt(disc[0, b] * disc[0, b] + disc[1, b] * disc[1, b])
        cos, sin = disc[0, b] / length, disc[1, b] / length
        for i in range(batch.shape[1]):
            x, y, z = batch[b, i, 0], batch[b, i, 1], batch[b, i, 2]
            out[b, i, 0] = x * cos + z * sin
            out[b, i, 1] = y
            out[b, i, 2] = z * cos - x * sin
