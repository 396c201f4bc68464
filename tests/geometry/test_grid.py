"""Voxels and blocks, against numpy and plain comparisons."""

import tracemalloc

import numpy as np
import pytest

from modelnet_tool import DataError
from modelnet_tool.geometry.grid import Columns, drawn_rows, first_in_each_cube


def box_of(points):
    return np.array([points.min(axis=0), points.max(axis=0)])


def patchy(count, seed):
    """Dense near one corner and sparse elsewhere, far from the origin."""
    return np.random.default_rng(seed).random((count, 3)) ** 3 * [7.3, 4.1, 2] + [1e6, -5e6, 30]


@pytest.mark.parametrize("side", [0.01, 0.3, 100])
def test_the_first_point_of_each_cube_is_kept(side):
    points = patchy(10_000, 0)
    cubes = np.floor((points - points.min(axis=0)) / side)
    _, firsts = np.unique(cubes, axis=0, return_index=True)
    assert first_in_each_cube(points, box_of(points), side).tolist() == sorted(firsts)


@pytest.mark.parametrize("span", [1, 2])
@pytest.mark.parametrize("every", [1, 3])
def test_blocks_hold_the_points_that_lie_in_them(span, every):
    points = patchy(9000, span)
    rows = np.arange(0, len(points), every, dtype=np.int32)
    x, y, _ = (points - points.min(axis=0))[rows].T
    step = 1 / span
    expected = {}
    for i in range(int(np.ceil((7.3 - 1) / step)) + 1):
        for j in range(int(np.ceil((4.1 - 1) / step)) + 1):
            inside = (i * step <= x) & (x < i * step + 1) & (j * step <= y) & (y < j * step + 1)
            if inside.sum() >= 100:
                expected[i, j] = rows[inside].tolist()

    columns = Columns(points, box_of(points), 1.0, span, rows if every > 1 else None)
    corners = columns.corners(100)
    assert {(i, j): sorted(own) for i, j, own in columns.blocks(corners)} == expected
    covered = set().union(*expected.values())
    assert columns.share_outside(corners) == pytest.approx(1 - len(covered) / len(rows))
    assert 0 < len(covered) < len(rows)


def test_a_wall_on_the_far_edge_makes_no_block_of_its_own():
    points = np.array([[0, 0, 0], [4, 0, 0], [4, 2, 0], [1, 2, 0]], float)
    columns = Columns(points, box_of(points), 2.0, 1)
    blocks = [(i, j, rows.tolist()) for i, j, rows in columns.blocks(columns.corners())]
    assert blocks == [(0, 0, [0, 3]), (1, 0, [1, 2])]


def test_an_empty_box_costs_no_memory():
    along = np.linspace(0, 1, 20_000)
    points = np.stack([along * 1e5, np.sin(9 * along) * 5e4, along * 300], axis=1)
    box = box_of(points)

    def work():
        columns = Columns(points, box, 1.0, 2)
        return len(first_in_each_cube(points, box, 0.05)), len(columns.corners(100))

    assert work() == (len(points), 0)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(points)
    with pytest.raises(DataError, match="too large for a grid"):
        first_in_each_cube(points, box, 1e-4)


def test_rows_are_drawn_evenly_and_repeated_only_once_all_are_taken():
    rows = np.arange(100, 110, dtype=np.int32)
    draws = np.array([drawn_rows(rows, 4, key) for key in range(2000)])
    assert all(len(set(draw)) == 4 for draw in draws.tolist())
    for place in draws.T:
        assert np.abs(np.bincount(place)[100:] - 200).max() < 60
    padded = drawn_rows(rows, 25, 1)
    assert sorted(padded[:10]) == rows.tolist()
    assert set(np.bincount(padded)[100:]) == {2, 3}
