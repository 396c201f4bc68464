import random

import numpy as np
import pytest
from helpers import textbook_fps
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from modelnet_tool import farthest_point_sample

rng = np.random.default_rng(0)
CLOUDS = {
    "random": rng.normal(size=(3000, 3)),
    "clustered": rng.normal(size=(6, 1, 3)).repeat(500, 1) + rng.normal(size=(6, 500, 3)) * 1e-4,
    "flat": rng.random((2000, 3)) * [1, 0, 1],
    "a line": rng.random((1500, 1)) * [1, 2, 0],
    "gridded": rng.permutation(np.indices((13, 13, 13)).reshape(3, -1).T),
    "repeated": np.tile(rng.random((40, 3)), (30, 1)),
    "all the same": np.ones((700, 3)),
    "an outlier": np.vstack([rng.random((2000, 3)), [1e9, 0, 0]]),
    "overflowing": rng.normal(size=(700, 3)) * 1e19,
    "underflowing": rng.normal(size=(700, 3)) * 1e-23,
    "many groups": rng.normal(size=(40_000, 3)),
    "several blocks": rng.normal(size=(140_000, 3)),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_fps_equals_the_textbook_loop(name):
    points = CLOUDS[name].reshape(-1, 3).astype(np.float32)
    assert farthest_point_sample(points, 600, start=5).tolist() == textbook_fps(points, 600, 5)


@given(st.data(), st.integers(1, 200), st.sampled_from([2, 3]))
def test_every_point_is_chosen_once_in_the_textbook_order(data, count, width):
    values = st.floats(allow_nan=False, allow_infinity=False, width=32) | st.sampled_from([0, 1, 2])
    points = data.draw(arrays(np.float32, (count, width), elements=values))
    start = data.draw(st.integers(0, count - 1))
    chosen = farthest_point_sample(points, count, start=start).tolist()
    assert chosen == textbook_fps(points, count, start)


def test_known_answer_in_the_plane():
    random.seed(0)
    points = [[round(random.uniform(1, 10), 2) for _ in "xy"] for _ in range(50)]
    chosen = farthest_point_sample(points, 10, start=8)
    assert chosen.tolist() == [8, 35, 21, 24, 4, 17, 31, 28, 34, 27]


@pytest.mark.parametrize(("scale", "shift"), [(1, 2**40), (2.0**-300, 0), (2.0**300, 0)])
def test_a_far_origin_or_an_extreme_size_changes_nothing_in_float64(scale, shift):
    points = np.random.default_rng(1).integers(0, 1000, (900, 3))
    chosen = farthest_point_sample(points * float(scale) + shift, 300)
    assert chosen.tolist() == textbook_fps(points, 300)


def test_a_batch_is_sampled_cloud_by_cloud():
    batch = np.random.default_rng(2).random((3, 200, 3), np.float32)
    assert farthest_point_sample(batch, 20).tolist() == [textbook_fps(c, 20) for c in batch]
