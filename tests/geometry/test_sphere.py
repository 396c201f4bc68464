import itertools

import numpy as np
import pytest
from helpers import lump
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from modelnet_tool import Cloud, Mesh
from modelnet_tool.geometry.normalize import normalize_mesh, normalize_points

rng = np.random.default_rng(0)
TURN = np.linalg.qr(rng.normal(size=(3, 3)))[0]


def directions(count, width=3):
    vectors = rng.normal(size=(count, width))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


CLOUDS = {
    "random": rng.normal(size=(50_000, 3)),
    "lopsided": rng.exponential(size=(3000, 3)) ** 2,
    "in the plane": rng.exponential(size=(500, 2)),
    "collinear": rng.random((500, 1)) * TURN[0],
    "coplanar": rng.exponential(size=(500, 2)) @ TURN[:2],
    "on a circle": directions(500, 2) @ TURN[:2],
    "on a sphere": directions(5000),
    "nearly on a sphere": directions(5000).astype(np.float32).astype(float),
    "on a hemisphere": np.abs(directions(5000)) * rng.choice([-1, 1], (5000, 3)).clip([-1, -1, 1]),
    "on a cap": np.abs(directions(5000)),
    "gridded": np.indices((5, 6, 7)).reshape(3, -1).T @ TURN,
    "repeated": np.tile(rng.random((5, 3)), (40, 1)),
    "two": rng.random((2, 3)),
}


def assert_smallest_is_the_unit_sphere(points):
    """A sphere is the smallest just when its centre is in the hull of the points that touch it."""
    norms = np.linalg.norm(points, axis=1)
    assert norms.max() == pytest.approx(1, abs=1e-12)
    touching = points[norms > 1 - 1e-12]
    fours = np.random.default_rng(0).choice(touching, (500, 4)).transpose(0, 2, 1)
    weights = np.linalg.pinv(np.insert(fours, 0, 1, axis=1), 1e-9)[:, :, :1].clip(0)
    means = (fours @ weights) / weights.sum(axis=1, keepdims=True)
    assert np.linalg.norm(means, axis=1).min() < 1e-7


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud_is_fitted_to_its_smallest_sphere_and_can_be_put_back(name, scale):
    points = CLOUDS[name] + 7
    cloud = normalize_points(Cloud(points * scale), "sphere")
    assert_smallest_is_the_unit_sphere(cloud.points)
    np.testing.assert_allclose(cloud.points * cloud.scale + cloud.center, points * scale)


def center_by_trying_every_support(points):
    centers = []
    for size in range(1, 5):
        for first, *others in itertools.combinations(points, size):
            edges = np.reshape(others, (-1, 3)) - first
            centers.append(first + np.linalg.pinv(edges) @ (edges * edges).sum(axis=1) / 2)
    return min(centers, key=lambda center: np.linalg.norm(points - center, axis=1).max())


@given(arrays(float, (7, 3), elements=st.integers(-3, 3), fill=st.nothing()))
def test_the_centre_is_the_best_of_all_supports(points):
    center = normalize_points(Cloud(points), "sphere").center
    np.testing.assert_allclose(center, center_by_trying_every_support(points), atol=1e-6)


@pytest.mark.parametrize("count", [1, 9])
def test_one_position_is_its_own_centre(count):
    cloud = normalize_points(Cloud([[1, 2, 3]] * count), "sphere")
    assert not cloud.points.any() and cloud.center.tolist() == [1, 2, 3] and cloud.scale == 1


def test_a_mesh_is_fitted_by_the_vertices_that_its_faces_use():
    vertices, faces = lump(0)
    mesh = normalize_mesh(Mesh([*vertices, [1e9, 0, 0]], faces), "sphere")
    assert_smallest_is_the_unit_sphere(mesh.vertices[:-1])
