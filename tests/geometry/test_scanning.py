"""The depth camera, against rays cast one by one and against closed forms."""

import numpy as np
import pytest
import trimesh
from helpers import lump, write
from scenes import Gltf, encoded

import modelnet_tool as mt
from modelnet_tool.geometry.scanning.camera import Camera, random_direction
from modelnet_tool.geometry.scanning.rasterizer import Rasterizer
from modelnet_tool.geometry.scanning.thinning import thinned_pixels

SQUARE = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0.0]])
HALVES = [[0, 1, 2], [0, 2, 3]]


def pixel_rays(eye, target):
    ahead = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(ahead, [0, 1, 0])
    right /= np.linalg.norm(right)
    u, v = np.meshgrid(np.arange(320) - 159.5, np.arange(240) - 119.5)
    return ahead + (u.reshape(-1, 1) * right + v.reshape(-1, 1) * np.cross(ahead, right)) / 284.2


def cast(corners, eye):
    """Each pixel's first hit and its triangle, by writing its ray in each triangle's corners."""
    points = corners.reshape(-1, 3)
    rays = pixel_rays(eye, (points.min(axis=0) + points.max(axis=0)) / 2)
    depths, ids = np.full(len(rays), np.inf), np.full(len(rays), -1)
    for index, triangle in enumerate(corners):
        a, b, c = np.linalg.inv(triangle - eye).T @ rays.T
        nearer = (a >= 0) & (b >= 0) & (c >= 0) & ((a + b + c) * depths > 1)
        depths[nearer], ids[nearer] = 1 / (a + b + c)[nearer], index
    return eye + rays[ids >= 0] * depths[ids >= 0, None], ids[ids >= 0]


def soup(kind):
    corners = np.random.default_rng(1).uniform(-1, 1, (40, 3, 3))
    if kind == "slivers":
        corners[:, 2] = corners[:, 1] + corners[:, 2] / 500
    if kind == "small":
        corners = corners[:, :1] + corners / 40
    return corners


@pytest.mark.parametrize("kind", ["large", "slivers", "small"])
@pytest.mark.parametrize("eye", [(2.5, 0.7, -1), (0.3, -0.2, 0.25)], ids=["outside", "inside"])
def test_every_pixel_has_the_first_hit_of_its_ray(kind, eye):
    corners = soup(kind)
    points, ids = cast(corners, np.array(eye))
    scan = mt.scan_mesh(mt.Mesh(corners.reshape(-1, 3), np.arange(120).reshape(-1, 3)), eye)
    assert len(scan) == len(points) > 20
    assert np.abs(scan.points - points).max() < 1e-5
    assert (scan.face_ids == ids).mean() > 0.9999
    assert (((eye - scan.points) * scan.normals).sum(axis=1) > 0).all()


@pytest.mark.parametrize("jitter", [0, 0.2])
def test_no_ray_slips_between_triangles(jitter):
    # With no jitter, rays go exactly through all the vertices and along all the edges.
    x, y = np.meshgrid(np.arange(-161, 161) + 0.5, np.arange(-121, 121) + 0.5)
    vertices = np.stack([x, y, 0 * x], axis=-1)
    rng = np.random.default_rng(0)
    vertices[1:-1, 1:-1, :2] += rng.uniform(-jitter, jitter, (240, 320, 2))
    index = np.arange(x.size).reshape(x.shape)
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1)
    triangles = rng.permuted(quads.reshape(-1, 4)[:, HALVES].reshape(-1, 3), axis=1)
    scan = mt.scan_mesh(mt.Mesh(vertices.reshape(-1, 3), triangles), (0, 0, 284.2))
    assert len(scan) == 320 * 240
    assert np.abs(scan.points[:, 2]).max() < 1e-4


@pytest.mark.parametrize("eye", [(0, 0, 1e-4), (0, 0.4, 0), (0, -0.4, 0), (0.2, 0.3, 0.1)])
def test_a_closed_box_fills_the_image_from_inside(eye):
    scan = mt.scan_mesh(trimesh.creation.box(), eye)
    assert len(scan) == 320 * 240
    assert np.abs(scan.points).max(axis=1) == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize(("size", "place"), [(1e-12, 0), (1e12, 0), (1, 1e7)])
def test_size_and_place_change_nothing(size, place):
    vertices, triangles = lump(0)
    eye = np.array([9.0, 0, 20])
    plain = mt.scan_mesh(mt.Mesh(vertices, triangles), eye)
    moved = mt.scan_mesh(mt.Mesh(vertices * size + place, triangles), eye * size + place)
    assert np.abs((moved.points - place) / size - plain.points).max() < 1e-5


def test_a_clear_texel_gives_no_point():
    pixels = np.full((1, 2, 4), 255)
    pixels[0, 0, 3] = 0
    gltf = Gltf().texture(encoded(pixels))
    gltf.json["materials"][0]["alphaMode"] = "MASK"
    card = mt.read_mesh(write("card.glb", gltf.glb()))
    whole = mt.scan_mesh(mt.Mesh(card.vertices, card.triangles), (0.5, 0.5, 2)).points
    assert np.array_equal(mt.scan_mesh(card, (0.5, 0.5, 2)).points, whole[whole[:, 0] > 0.5])


@pytest.mark.parametrize(
    ("eye", "words"),
    [
        ((0, 0, 0), "centre"),
        ((3, 0, 0), "nothing of the mesh is seen"),
        ((1, 2), "shape"),
        ((0, 0, np.nan), "finite"),
    ],
)
def test_an_eye_that_sees_nothing_is_refused(eye, words):
    with pytest.raises(mt.ModelNetError, match=words):
        mt.scan_mesh(mt.Mesh(SQUARE, HALVES), eye)


@pytest.mark.parametrize(("radius", "side"), [(0.1, 0.01), (0.2, 0.02), (0.45, 0.04)])
def test_each_cube_keeps_the_hit_nearest_its_centre(radius, side):
    ball = trimesh.creation.icosphere(2, radius)
    rasterizer = Rasterizer(np.array(ball.vertices), ball.faces.astype(np.int32), False)
    camera = Camera.at((0.9, 0.2, 0.5))
    rasterizer.draw(camera)
    pixels = np.flatnonzero(rasterizer.image)
    hits = camera.points(rasterizer.image, pixels) / side
    assert side == 0.01 or len(np.unique(np.floor(2 * hits), axis=0)) > 2048
    cubes = np.unique(np.floor(hits), axis=0, return_inverse=True)[1].ravel()
    distances = np.linalg.norm(hits % 1 - 0.5, axis=1)
    least = np.full(cubes.max() + 1, np.inf)
    # A hit on a cube's very wall may count for the cube on its other side.
    is_inside = (np.abs(hits - hits.round()) > 1e-3).all(axis=1)
    np.minimum.at(least, cubes[is_inside], distances[is_inside])

    kept = thinned_pixels(rasterizer.image, camera, 0.01, 7)
    rows = pixels.searchsorted(kept)
    assert len(set(kept)) == len(kept) <= 2048
    assert len(set(cubes[rows])) == pytest.approx(len(least), abs=2)
    assert len(kept) == pytest.approx(len(least), abs=2)
    assert (distances[rows] - least[cubes[rows]])[is_inside[rows]].max() < 1e-3
    assert abs(np.corrcoef(kept, np.arange(len(kept)))[0, 1]) < 0.15
    assert abs(np.corrcoef(kept[1:], kept[:-1])[0, 1]) < 0.15


def test_directions_are_uniform_and_quaternions_turn_the_camera():
    level = np.array([random_direction(key, True) for key in range(4000)])
    anywhere = np.array([random_direction(key, False) for key in range(4000)])
    assert not level[:, 1].any()
    for values in (np.arctan2(level[:, 0], level[:, 2]) / np.pi, *anywhere.T):
        assert np.histogram(values, 16, (-1, 1))[0] == pytest.approx(250, abs=55)
    for eye in [*map(tuple, anywhere[:50]), (0, 0, 1), (0, 0, -1), (0, 1, 0), (0, -1, 0)]:
        camera = Camera.at(eye)
        turn = trimesh.transformations.quaternion_matrix(camera.quaternion())[:3, :3]
        assert np.allclose(turn.T, [camera.right, camera.down, np.negative(eye)])
