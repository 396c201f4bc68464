"""Shapes that can be told apart by their points alone, however they were turned, scaled or thinned.

Shape number k is three specks at the corners of a right triangle. Its long leg lies along z, which
is up, and its short leg along x is `0.2 + 0.05 k` times as long. Each speck is a part.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from helpers import off_text, rows_text, write

import modelnet_tool as mt

SPLITS = ("train", "test", "val")
CLASSES = ("a", "b")
PER_CLASS = 6
_SPECK = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]) * 0.002
_SPECK_FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])


def speck_mesh(number):
    """The vertices and faces of a shape, which has a size and a place of its own."""
    corners = np.array([[0, 0, 0], [0, 0, 1], [0.2 + 0.05 * number, 0, 0]])
    vertices = np.concatenate([corner + _SPECK for corner in corners])
    faces = np.concatenate([_SPECK_FACES + 4 * speck for speck in range(3)])
    return vertices * (3 + number) + [5, -7, 11 + number], faces


def speck_cloud(number):
    """(60, 4): a shape's points, and the part of each."""
    vertices, _ = speck_mesh(number)
    weights = np.random.default_rng(number).dirichlet(np.ones(4), (3, 20))
    points = (weights @ vertices.reshape(3, 4, 3)).reshape(60, 3)
    return np.c_[points, np.arange(60) // 20]


def class_of(number):
    return CLASSES[number // PER_CLASS]


def name_of(number):
    return f"{class_of(number)}_{number:04d}"


def make_specks(folder, clouds=False, test=0):
    """Twelve shapes with parts. The last `test` of each class are in a folder `test`."""
    for number in range(len(CLASSES) * PER_CLASS):
        place = Path(folder, class_of(number))
        if test:
            place /= "train" if number % PER_CLASS < PER_CLASS - test else "test"
        if clouds:
            write(place / f"{name_of(number)}.xyz", rows_text(speck_cloud(number)))
        else:
            write(place / f"{name_of(number)}.off", off_text(*speck_mesh(number)))
            write(place / f"{name_of(number)}.seg", "0\n" * 4 + "1\n" * 4 + "2\n" * 4)
    return Path(folder)


def corners_of(points):
    """A point of each speck: at the right angle, and at the ends of the long and the short leg."""
    points = np.asarray(points, float)[:100, :3]
    gaps = np.linalg.norm(points[:, None] - points, axis=2)
    one, other = np.unravel_index(gaps.argmax(), gaps.shape)
    right = np.minimum(gaps[one], gaps[other]).argmax()
    long, short = sorted([one, other], key=lambda end: -gaps[right, end])
    return points[right], points[long], points[short]


def number_of(points):
    """Which shape these points are of."""
    right, long, short = corners_of(points)
    steps = (np.linalg.norm(short - right) / np.linalg.norm(long - right) - 0.2) / 0.05
    assert abs(steps - round(steps)) < 0.3 and round(steps) >= 0, "these are no shape's points"
    return round(steps)


def numbers_by_split(folder, splits):
    """For each of these splits, how many rows it has of each shape."""
    return {
        split: Counter(map(number_of, mt.load_split(folder, split)["data"])) for split in splits
    }


def assert_no_leak(by_split):
    """No shape is in two splits, and only train has copies."""
    numbers = [number for counts in by_split.values() for number in counts]
    assert len(numbers) == len(set(numbers)), by_split
    for split, counts in by_split.items():
        assert split == "train" or set(counts.values()) == {1}, by_split
