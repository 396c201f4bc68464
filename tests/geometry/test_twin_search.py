"""Copies of a mesh are found however they were changed, with few comparisons."""

import itertools

import numpy as np
import pytest
import trimesh
from helpers import lump, random_cloud

from modelnet_tool import Mesh
from modelnet_tool.geometry.proximity import distances_to_surface
from modelnet_tool.geometry.twins import MOST_LOOK_ALIKES, are_twins, find_groups, signature


def search(shapes):
    """The groups among (vertices, faces), and the number of pairs that were compared."""
    meshes = [Mesh(*shape) for shape in shapes]
    compared = []

    def confirm(pairs):
        compared.extend(pairs)
        return [are_twins(meshes[first], meshes[second], turns) for first, second, turns in pairs]

    return find_groups(np.array([signature(mesh) for mesh in meshes]), confirm), len(compared)


def twins(one, other):
    found, _ = search([one, other])
    return found.groups == [[0, 1]]


def plate(x, y):
    """A plate with a small stud at x, y."""
    stud = trimesh.creation.box([0.01, 0.01, 0.02]).apply_translation([x, y, 0.03])
    both = trimesh.creation.box([1, 0.8, 0.04]) + stud
    return np.array(both.vertices), np.array(both.faces)


def diagonal(vertices):
    return np.linalg.norm(np.ptp(vertices, axis=0))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_copy_is_a_twin_however_it_is_turned_cut_and_shaken(order):
    vertices, faces = lump(0)
    rng = np.random.default_rng(order)
    finer, pieces = trimesh.remesh.subdivide(vertices, faces)
    shake = rng.normal(size=finer.shape)
    finer = finer + shake / np.linalg.norm(shake, axis=1)[:, None] * 0.0009 * diagonal(vertices)
    pieces = rng.permutation(np.vstack([pieces, pieces[:99, ::-1]]))
    for signs in itertools.product((1, -1), repeat=3):
        copy = np.vstack([finer[:, order] * signs * 2540 + 1e6, [0, 0, 0]])
        assert twins((vertices, faces), (copy, pieces))


def test_a_rough_copy_is_a_twin_though_its_box_has_grown():
    box = trimesh.creation.box([1, 2, 3])
    fine = box.subdivide().subdivide().subdivide()
    for seed in range(5):
        shake = np.random.default_rng(seed).normal(size=fine.vertices.shape)
        shake *= 0.0009 * diagonal(box.vertices) / np.linalg.norm(shake, axis=1)[:, None]
        assert twins((box.vertices, box.faces), (fine.vertices + shake, fine.faces))


def test_a_box_is_a_twin_whichever_way_its_sides_are_cut():
    box = trimesh.creation.box([1, 2, 3])
    assert twins((box.vertices, box.faces), (box.vertices * [-1, 1, 1] + 5, box.faces[::-1]))


def test_a_difference_of_over_half_a_percent_anywhere_is_no_twin():
    box = trimesh.creation.box([1, 1, 1])
    vertices, faces = box.vertices, box.faces
    for _ in range(5):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    whole = (box.vertices, box.faces)
    assert twins(whole, (vertices, faces))
    spot = np.linalg.norm(vertices - [0.5, 0.125, 0.3125], axis=1).argmin()
    dented = vertices.copy()
    dented[spot, 0] -= 0.0051 * 3**0.5
    inner = box + trimesh.creation.box([0.01] * 3).apply_translation([0.48, 0.1, 0.4])
    holed = (vertices, faces[(faces != spot).all(axis=1)])
    for other in (
        (dented, faces),
        holed,
        (inner.vertices, inner.faces),
        (vertices * [1, 1, 1.03], faces),
    ):
        assert not twins(whole, other) and not twins(other, whole)


def test_one_moved_vertex_is_noticed_in_a_copy_with_the_same_triangles():
    sphere = trimesh.creation.icosphere(2)
    vertices, faces = sphere.vertices, sphere.faces
    doubled = np.vstack([faces, faces[:, ::-1]])
    assert twins((vertices, faces), (vertices.round(4), doubled))
    for spot in np.flatnonzero(np.abs(vertices).max(axis=1) < 0.9):
        dented = vertices.copy()
        dented[spot] *= 1 - 0.0051 * diagonal(vertices)
        assert not are_twins(Mesh(vertices, faces), Mesh(dented, doubled), [0])
        assert not are_twins(Mesh(dented, doubled), Mesh(vertices, faces), [0])


def test_distances_equal_trimeshs():
    (vertices, faces), points = lump(3), random_cloud(27)[:, :3] * 3 + [5, -7, 11]
    expected = trimesh.proximity.closest_point_naive(trimesh.Trimesh(vertices, faces), points)[1]
    np.testing.assert_allclose(distances_to_surface(points, vertices, faces.astype("i4")), expected)


def test_a_scaled_copy_is_found_among_many_look_alikes_with_few_comparisons():
    places = itertools.product(np.arange(0.04, 0.26, 0.02), np.arange(0.04, 0.2, 0.02))
    plates = [plate(x, y) for x, y in places]
    vertices, faces = plates[40]
    plates.append(((vertices[:, [2, 0, 1]] * [-3.7, 3.7, 3.7]).round(4), faces))
    found, compared = search(plates)
    assert found.groups == [[40, len(plates) - 1]]
    assert compared <= MOST_LOOK_ALIKES * len(plates)
    assert found.cut_short == len(plates) - 1 - (MOST_LOOK_ALIKES + 1)


def test_many_copies_are_one_group_and_cost_two_comparisons_each_at_most():
    vertices, faces = lump(0)
    copies = [((vertices * scale).round(4), faces) for scale in np.linspace(1, 9, 150)]
    found, compared = search([lump(1), *copies])
    assert found == ([list(range(1, 151))], 0)
    assert compared <= 2 * 150


def test_a_chain_of_twins_never_joins_meshes_that_are_far_apart():
    places = np.arange(0.1, 0.13, 0.001)
    found, _ = search([plate(x, 0.1) for x in places])
    assert sum(map(len, found.groups)) > 0.9 * len(places)
    for group in found.groups:
        assert np.ptp(places[group]) < 0.005 * diagonal(plate(0, 0)[0])


def test_no_meshes_make_no_groups():
    assert search([]) == search([lump(0)]) == (([], 0), 0)
