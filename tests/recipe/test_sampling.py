import numpy as np
import pytest
import trimesh
from helpers import assert_fps_order, distance_to_faces, lump, off_text, write

from modelnet_tool import Cloud, DataError, Mesh, normalize_cloud, read_mesh, sample_mesh
from modelnet_tool.settings import OPTIONS


def chi_square(counts, shares):
    expected = counts.sum() * np.asarray(shares) / np.sum(shares)
    return ((counts - expected) ** 2 / expected).sum()


def test_faces_are_drawn_in_proportion_to_their_area():
    sides = np.array([0, 1, 2, 0, 0, 0.1, 3, 5, 0])
    vertices = [[x, y, z] for z, s in enumerate(sides) for x, y in ((0, 0), (s, 0), (0, s))]
    mesh = Mesh(vertices, np.arange(27).reshape(9, 3))
    counts = np.bincount(sample_mesh(mesh, 200_000, method="area").face_ids, minlength=9)
    assert not counts[sides == 0].any()
    assert chi_square(counts[sides > 0], sides[sides > 0] ** 2) < 18.5  # p = 0.001


def test_points_are_uniform_inside_a_face():
    mesh = Mesh([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
    x, y, _ = sample_mesh(mesh, 100_000, method="area").points.T
    counts = np.histogram2d(x, y, 8, [[0, 1], [0, 1]])[0]
    shares = np.clip(8 - np.add.outer(range(8), range(8)), 0, 2)
    assert not counts[shares == 0].any()
    assert chi_square(counts[shares > 0], shares[shares > 0]) < 66.6  # p = 0.001


@pytest.mark.parametrize("surface", OPTIONS["surface"].kind.choices)
@pytest.mark.parametrize("method", OPTIONS["method"].kind.choices)
def test_each_point_lies_on_its_face_and_has_its_normal(method, surface):
    vertices, faces = lump(0)
    cloud = sample_mesh(Mesh(vertices, faces), 300, method=method, surface=surface)
    assert cloud.points.shape == (300, 3)
    assert distance_to_faces(cloud.points, vertices[faces[cloud.face_ids]]).max() < 1e-9
    expected = trimesh.Trimesh(vertices, faces, process=False).face_normals[cloud.face_ids]
    np.testing.assert_allclose(cloud.normals, expected, atol=1e-6)


@pytest.mark.parametrize("method", ["fps", "vertex-fps"])
def test_fps_methods_keep_the_order_chosen(method):
    assert_fps_order(sample_mesh(Mesh(*lump(0)), 40, method=method).points)


@pytest.mark.parametrize("method", ["vertex", "vertex-fps"])
def test_vertices_are_distinct_and_used_and_then_repeat(method):
    vertices, faces = lump(0)
    soup = np.vstack([vertices[faces].reshape(-1, 3), [99, 99, 99]])
    cloud = sample_mesh(Mesh(soup, np.arange(240).reshape(-1, 3)), 100, method=method)
    assert sorted(cloud.points[:42].tolist()) == sorted(vertices.tolist())
    assert (cloud.points[42:84] == cloud.points[:42]).all()
    assert cloud.history.padded


def test_face_centres_are_drawn_with_equal_weight():
    vertices = [[0, 0, 0], [99, 0, 0], [0, 99, 0], [0, 0, 3], [3, 0, 3], [0, 3, 3]]
    mesh = Mesh(vertices, [[0, 1, 2], [3, 4, 5]])
    picks = [sample_mesh(mesh, 1, method="face-centroid", seed=s).points[0] for s in range(200)]
    centres, counts = np.unique(picks, axis=0, return_counts=True)
    assert centres.tolist() == [[1, 1, 3], [33, 33, 0]] and counts.min() > 75


def test_a_polygon_has_one_centre_which_lies_on_it():
    square = [[0, 0, 5], [2, 0, 5], [2, 2, 5], [0, 2, 5]]
    hook = [[x, y, 0] for x, y in ((0, 0), (9, 0), (9, 1), (1, 1), (1, 9), (0, 9))]
    mesh = read_mesh(write("m.off", off_text(square + hook, [range(4), range(4, 10)])))
    cloud = sample_mesh(mesh, 2, method="face-centroid")
    on_square, on_hook = cloud.points[cloud.face_ids.argsort()]
    np.testing.assert_allclose(on_square, [1, 1, 5])
    assert on_hook[2] == 0 and 0 < on_hook[:2].min() < 1


@pytest.mark.parametrize("method", OPTIONS["method"].kind.choices)
def test_points_depend_on_the_seed_and_the_name_alone(method):
    def points(name, seed):
        return sample_mesh(Mesh(*lump(0), name=name), 20, method=method, seed=seed).points.tolist()

    assert points("a", 0) == points("a", 0)
    assert points("b", 0) != points("a", 0) != points("a", 1)


def test_a_mesh_with_no_area_is_refused():
    with pytest.raises(DataError, match="no surface area"):
        sample_mesh(Mesh([[0, 0, 0], [1, 1, 1], [2, 2, 2]], [[0, 1, 2]]))


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_normalising_follows_the_recipe_and_can_be_undone(scale):
    points = np.random.default_rng(0).random((99, 3)) + 7
    cloud = normalize_cloud(Cloud(points * scale))
    centred = points - points.mean(axis=0)
    np.testing.assert_allclose(cloud.points, centred / np.linalg.norm(centred, axis=1).max())
    boxed = normalize_cloud(cloud, center="box")
    np.testing.assert_allclose(boxed.points.min(axis=0), -boxed.points.max(axis=0))
    np.testing.assert_allclose(boxed.points * boxed.scale + boxed.center, points * scale)
