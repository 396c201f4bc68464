import numpy as np
import pytest
import trimesh
from helpers import assert_fps_order
from trimesh.creation import box, icosphere, revolve, torus

from modelnet_tool import Mesh, sample_mesh
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.visibility import Scene
from modelnet_tool.geometry.visibility.own_frame import own_axes
from modelnet_tool.geometry.visibility.views import VIEWS


def hollow(outer, inner):
    inner.invert()
    return outer + inner


SOLIDS = {
    "sphere": icosphere(3),
    "torus": torus(1, 0.35),
    "cup": revolve([[0, 0], [1, 0], [1, 2], [0.9, 2], [0.9, 0.1], [0, 0.1]]),
    "thin plate": box([1, 1, 2e-4]),
    "hollow ball": hollow(icosphere(2), icosphere(2, 0.9)),
    "bottle": revolve(
        [
            [0, 0],
            [1, 0],
            [1, 2],
            [0.1, 2],
            [0.1, 4],
            [0.05, 4],
            [0.05, 1.9],
            [0.9, 1.9],
            [0.9, 0.1],
            [0, 0.1],
        ]
    ),
}


def share_outward(solid, faces, vertices=None, turn=None, **options):
    cloud = sample_mesh(Mesh(solid.vertices if vertices is None else vertices, faces), **options)
    expected = solid.face_normals[cloud.face_ids % len(solid.faces)]
    return np.mean(
        (cloud.normals * (expected if turn is None else expected @ turn.T)).sum(1) > 0.99
    )


def scrambled(faces):
    flip = np.random.default_rng(0).random(len(faces)) < 0.5
    return np.where(flip[:, None], faces[:, ::-1], faces)


@pytest.mark.parametrize("name", SOLIDS)
def test_normals_of_a_solid_point_outward_however_it_is_wound(name):
    solid = SOLIDS[name]
    for faces in (solid.faces, solid.faces[:, ::-1], scrambled(solid.faces)):
        assert share_outward(solid, faces) == 1
    assert 0.2 < share_outward(solid, scrambled(solid.faces), normals="winding") < 0.8


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e12, 6e11), (1e-12, 0), (1, 1e7)])
def test_back_to_back_faces_at_any_angle_and_size(scale, shift):
    cup, turn = SOLIDS["cup"], trimesh.transformations.euler_matrix(0.3, 1.1, 2.0)[:3, :3]
    doubled = np.vstack([cup.faces, cup.faces[:, ::-1]])
    assert share_outward(cup, doubled, cup.vertices @ turn.T * scale + shift, turn) > 0.995


@pytest.mark.parametrize("backward", [False, True])
def test_no_point_near_an_edge_overrules_a_sound_winding(backward):
    tube = trimesh.creation.annulus(0.98, 1, 5)
    faces = tube.faces[:, ::-1] if backward else tube.faces
    assert share_outward(tube, faces, points=400_000, method="area") == 1


def test_an_open_bowl_faces_its_more_open_side():
    sphere = icosphere(3)
    bowl = trimesh.Trimesh(sphere.vertices, sphere.faces[sphere.triangles_center[:, 2] < 0])
    assert share_outward(bowl, scrambled(bowl.faces)) > 0.99


def test_a_single_sheet_keeps_its_winding_and_is_all_visible():
    sheet = Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 3, 2]])
    cloud = sample_mesh(sheet, surface="visible")
    assert (cloud.normals[:, 2] == np.where(cloud.face_ids == 0, 1, -1)).all()
    assert 0.45 < cloud.face_ids.mean() < 0.55


def test_a_box_in_a_box_keeps_its_winding_and_is_not_visible():
    boxes = box([2, 2, 2]) + box([1.5, 1.5, 1.5])
    assert share_outward(boxes, boxes.faces) == 1
    mesh = Mesh(boxes.vertices, boxes.faces)
    assert (sample_mesh(mesh).face_ids >= 12).any()
    cloud = sample_mesh(mesh, 500, surface="visible")
    assert len(np.unique(cloud.points, axis=0)) == 500 and (cloud.face_ids < 12).all()
    assert_fps_order(cloud.points)
    counts = np.bincount(sample_mesh(mesh, 24_000, method="area", surface="visible").face_ids)
    assert len(counts) == 12 and np.abs(counts - 2000).max() < 170
    assert np.abs(sample_mesh(mesh, 16, method="vertex", surface="visible").points).min() == 1


def test_the_inside_of_a_cup_is_visible():
    cup = SOLIDS["cup"]
    cloud = sample_mesh(Mesh(cup.vertices, cup.faces), 20_000, method="area", surface="visible")
    inside = (cup.face_normals * cup.triangles_center)[:, :2].sum(axis=1) < -0.5
    assert inside[cloud.face_ids].mean() == pytest.approx(
        cup.area_faces[inside].sum() / cup.area, abs=0.015
    )


def test_outward_changes_only_signs():
    mesh = Mesh(SOLIDS["torus"].vertices, scrambled(SOLIDS["torus"].faces))
    outward, winding = sample_mesh(mesh), sample_mesh(mesh, normals="winding")
    assert (outward.points == winding.points).all()
    assert (np.abs(outward.normals) == np.abs(winding.normals)).all()


def with_specks(solid, places, size=1e-9):
    """The solid with scrambled faces, and a tiny triangle at each of (n, 3) places."""
    corners = np.reshape(places, (-1, 1, 3)) + size * np.array([[0, 0, 0], [0, 1, 0], [0, 0, 1]])
    specks = len(solid.vertices) + np.arange(3 * len(corners)).reshape(-1, 3)
    return Mesh(np.vstack([solid.vertices, *corners]), np.vstack([scrambled(solid.faces), specks]))


SPECKS = {
    "near": [3, 0, 0],
    "far": [1e3, -2e3, 500],
    "very far": [1e9, 0, 0],
    "absurdly far": [-1e200, 0, 0],
    "at every distance": [[(-3.0) ** power, 0, 0] for power in range(1, 40)],
    "dust": np.random.default_rng(0).uniform(-1e3, 1e3, (3000, 3)),
}


@pytest.mark.parametrize("surface", ["all", "visible"])
@pytest.mark.parametrize("specks", SPECKS)
@pytest.mark.parametrize("name", ["thin plate", "bottle"])
def test_stray_specks_change_nothing(name, specks, surface):
    clean = sample_mesh(with_specks(SOLIDS[name], []), surface=surface)
    dirty = sample_mesh(with_specks(SOLIDS[name], SPECKS[specks]), surface=surface)
    assert (dirty.points == clean.points).all() and (dirty.normals == clean.normals).all()


@pytest.mark.parametrize("distance", [1e9, 1e200])
def test_an_unused_vertex_changes_nothing(distance):
    cup = SOLIDS["cup"]
    clean = sample_mesh(Mesh(cup.vertices, cup.faces), surface="visible")
    dirty = sample_mesh(Mesh([*cup.vertices, [distance] * 3], cup.faces), surface="visible")
    assert (dirty.points == clean.points).all() and (dirty.normals == clean.normals).all()


@pytest.mark.parametrize("distance", [30, 1e3, 1e9])
def test_parts_far_apart_are_each_seen_as_if_alone(distance):
    plate = SOLIDS["thin plate"]
    vertices = np.vstack([plate.vertices + np.multiply(distance, [k, -k, k]) for k in range(3)])
    faces = scrambled(np.vstack([plate.faces + 8 * k for k in range(3)]))
    assert share_outward(plate, faces, vertices, method="area") == 1


def test_a_part_nearby_still_blocks_the_view():
    floor, lid = box([1, 1, 0.1]), box([1, 1, 0.1]).apply_translation([0, 0, 0.105])
    both = floor + lid
    cloud = sample_mesh(Mesh(both.vertices, both.faces), method="area", surface="visible")
    between = np.abs(cloud.points[:, 2] - 0.0525) < 0.003
    assert between.mean() < 0.1


def leaves(count, size):
    rng = np.random.default_rng(count)
    corners = rng.random((count, 1, 3)) + size * rng.normal(size=(count, 3, 3))
    return Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))


def crossings(points, own, corners, direction):
    """How many other triangles lie ahead of each point and behind it, by Moller and Trumbore."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    inverses = np.linalg.inv(np.stack([first, second, -np.broadcast_to(direction, first.shape)], 2))
    counts = np.zeros((2, len(points)), int)
    for index, inverse in enumerate(inverses):
        b, c, distance = inverse @ (points - corners[index, 0]).T
        inside = (b > 0) & (c > 0) & (b + c < 1) & (own != index)
        counts += [inside & (distance > 0), inside & (distance < 0)]
    return counts


@pytest.mark.parametrize(
    ("count", "size", "points"), [(3000, 0.09, 200), (150, 0.3, 6000), (700, 0.4, 1500)]
)
def test_what_is_seen_is_open_and_most_of_what_is_open_is_seen(count, size, points):
    """With few points for each triangle, with many, and with enough layers for several passes."""
    mesh = leaves(count, size)
    surface = Surface(mesh)
    places, own, _ = surface.draw(points, 0)
    normals = surface.normals(own)
    open_views = []
    for direction in VIEWS[:, 2] @ own_axes(surface):
        counts = crossings(places, own, mesh.vertices[mesh.triangles], direction)
        open_views.append((counts == 0).any(axis=0) & (np.abs(normals @ direction) > 0.1))
    seen, is_open = Scene(surface).visible(places, normals, own), np.any(open_views, axis=0)
    assert 0.1 < is_open.mean() < 0.95
    assert seen[np.any(open_views[:3], axis=0)].all()
    assert (seen & ~is_open).mean() < 0.002 and seen[is_open].mean() > 0.7


def test_a_stack_of_plates_shows_its_ends_and_its_rim():
    count = 400
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    vertices = square + np.linspace(0, 1, count)[:, None, None] * [0, 0, 1]
    faces = [[0, 1, 2], [0, 2, 3]] + 4 * np.arange(count)[:, None, None]
    stack = Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3))
    points = sample_mesh(stack, method="area", surface="visible").points
    on_end, from_side = points[:, 2] % 1 == 0, np.minimum(points, 1 - points)[:, :2].min(axis=1)
    # No view is flatter than 1 in 10, so none reaches deeper than ten times the spacing.
    assert 0.05 < on_end.mean() < 0.2 and 5 / count < from_side[~on_end].max() < 10 / (count - 1)


def test_a_point_that_rounding_carried_off_its_mesh_is_looked_at_from_its_edge():
    """Far from the origin, coordinates can be coarser than the mesh is thick."""
    sheet = Surface(Mesh([[0, 0, 0], [1, 0, 1], [0, 1, 0]], [[0, 1, 2]]))
    places, own, _ = sheet.draw(100, 0)
    assert Scene(sheet).visible(places + 1e6, sheet.normals(own), own).all()
