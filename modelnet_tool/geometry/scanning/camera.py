"""The pinhole camera of the official PCN scans. It always looks at the origin."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.geometry.random import key_of
from modelnet_tool.geometry.vectors import Vector
from modelnet_tool.kernels.compiled import helper, kernel
from modelnet_tool.model.arrays import Array

WIDTH = 320
HEIGHT = 240
FOCAL_LENGTH = 284.2
# Where the camera's axis meets the image. Pixels have their centres at whole numbers.
MIDDLE_COLUMN = (WIDTH - 1) / 2
MIDDLE_ROW = (HEIGHT - 1) / 2


class Camera(NamedTuple):
    """A position, and three axes of equal length: to the right in the image, down, and ahead."""

    eye: Vector
    right: Vector
    down: Vector
    ahead: Vector

    @classmethod
    def at(cls, eye: Vector) -> Camera:
        """The camera at `eye`, with y up. Straight above or below the origin, x is to its right."""
        x, y, z = _unit((-eye[0], -eye[1], -eye[2]))
        right = _unit((-z, 0.0, x)) if x or z else (1.0, 0.0, 0.0)
        down = (y * right[2], z * right[0] - x * right[2], -y * right[0])
        return cls(eye, right, down, (x, y, z))

    def placed(self, center: Array, size: float) -> Camera:
        """This camera scaled and moved, so that each hit becomes `hit * size + center`."""
        x, y, z = center.tolist()
        eye, right, down, ahead = ((a * size, b * size, c * size) for a, b, c in self)
        return Camera((eye[0] + x, eye[1] + y, eye[2] + z), right, down, ahead)

    def quaternion(self) -> tuple[float, ...]:
        """w, x, y, z of the rotation that takes x, y and z to `right`, `down` and `ahead`."""
        (xx, yx, zx), (xy, yy, zy), (xz, yz, zz) = self.right, self.down, self.ahead
        # Each row is a multiple of the quaternion. The longest has the least rounding.
        rows = (
            (1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
            (zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
            (xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
            (yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
        )
        longest = max(range(4), key=lambda k: rows[k][k])
        length = 2 * math.sqrt(rows[longest][longest])
        # Adding 0 turns -0 into 0.
        return tuple(value / length + 0.0 for value in rows[longest])

    def points(self, image: Array, pixels: Array) -> Array:
        """The (n, 3) float64 hits of (n,) int64 pixels in a flat image of inverse depths."""
        points = np.empty((len(pixels), 3))
        _unproject(image, pixels, *self, points)
        return points


@helper
def rightward(column: Any) -> Any:
    """How far right the ray of a column goes for each unit ahead. Takes a number, or lanes."""
    return (column - MIDDLE_COLUMN) * (1 / FOCAL_LENGTH)


@helper
def downward(row: Any) -> float:
    """How far down the ray of a row goes for each unit ahead."""
    return (row - MIDDLE_ROW) * (1 / FOCAL_LENGTH)


def random_direction(key: int, level: bool) -> Vector:
    """A uniform unit vector: in the plane y = 0 if `level`, and else in space."""
    # Scaling a random point of the disc or ball needs no sin or cos, which differ between CPUs.
    for attempt in itertools.count():
        number = key_of(key, attempt)
        # Each third of the 63 bits gives a coordinate between -1 and 1.
        x, y, z = (((number >> shift) % 2**21 + 0.5) / 2**20 - 1 for shift in (0, 21, 42))
        if level:
            y = 0.0
        if x * x + y * y + z * z < 1:
            break
    return _unit((x, y, z))


def _unit(vector: Vector) -> Vector:
    largest = max(map(abs, vector))
    x, y, z = vector[0] / largest, vector[1] / largest, vector[2] / largest
    length = math.sqrt(x * x + y * y + z * z)
    return x / length, y / length, z / length


@kernel
def _unproject(
    image: Array, pixels: Array, eye: Vector, right: Vector, down: Vector, ahead: Vector, out: Array
) -> None:
    for i in range(len(pixels)):
        pixel = np.uint32(pixels[i])
        u = rightward(pixel % WIDTH)
        v = downward(pixel // WIDTH)
        depth = 1.0 / image[pixel]
        out[i, 0] = eye[0] + depth * (ahead[0] + u * right[0] + v * down[0])
        out[i, 1] = eye[1] + depth * (ahead[1] + u * right[1] + v * down[1])
        out[i, 2] = eye[2] + depth * (ahead[2] + u * right[2] + v * down[2])
