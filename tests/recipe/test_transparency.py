import numpy as np
import pytest
import trimesh
from helpers import area_of, run, write
from PIL import Image, ImageFile
from scenes import SQUARE, Gltf, encoded

from modelnet_tool import DataError, read_mesh, sample_mesh
from modelnet_tool.formats.alpha_maps import alpha_ranges
from modelnet_tool.formats.textures import wrap_codes
from modelnet_tool.geometry.sampling import sample_surface
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.transparency import without_clear_faces


def card(alphas, mode="MASK", factor=1, **material):
    """A green unit square whose texture has these alphas, with x to the right and y downward."""
    pixels = np.zeros((*np.shape(alphas), 4))
    pixels[..., 1], pixels[..., 3] = 255, alphas
    gltf = Gltf().texture(encoded(pixels), factor=[1, 1, 1, factor])
    gltf.json["materials"][0] |= {"alphaMode": mode, **material}
    return gltf


def show_plain_square(gltf, **node):
    plain = {"attributes": {"POSITION": 0}, "indices": 2}
    gltf.show(mesh=gltf.add("meshes", primitives=[plain]), **node)
    return gltf


def read(gltf):
    return read_mesh(write("m.glb", gltf.glb()))


def points(gltf, count=4000, method="area", visible=False):
    mesh, opaque = without_clear_faces(read(gltf))
    options = {"method": method, "oversample": 2, "outward": False, "visible": visible}
    return sample_surface(mesh, count, 0, **options, opaque=opaque)[0].points


RAMP = np.arange(256)[None]


@pytest.mark.parametrize(
    ("gltf", "edge"),
    [
        (card(RAMP), 0.5),
        (card(RAMP, alphaCutoff=0.75), 0.75),
        (card(RAMP, "BLEND", alphaCutoff=0.75), 0.1),
        (card(RAMP, "BLEND", factor=0.5), 0.2),
        (card(RAMP, "OPAQUE"), 0),
        (card(RAMP, alphaCutoff=0), 0),
    ],
)
def test_points_begin_where_alpha_reaches_the_cutoff(gltf, edge):
    assert points(gltf)[:, 0].min() == pytest.approx(edge, abs=0.006)


def test_factor_texture_and_vertex_alpha_multiply():
    gltf = card(RAMP, factor=0.8, alphaCutoff=0.2)
    gltf.attributes["COLOR_0"] = gltf.array(np.c_[np.ones((4, 3)), SQUARE[:, 1]], "f4")
    x, y, _ = points(gltf).T
    assert (0.8 * x * y).min() == pytest.approx(0.2, abs=0.004)


def test_alpha_is_filtered_but_no_point_lies_on_a_clear_texel():
    # Filtered alpha rises from 0 to 1 between x = 1/8 and 3/8. The clear texel ends at 1/4.
    for cutoff, edge in ((0.9, 0.35), (0.1, 0.25)):
        x = points(card([[0, 255, 255, 255]], alphaCutoff=cutoff))[:, 0]
        assert x.min() == pytest.approx(edge, abs=0.003)


def test_points_are_uniform_over_what_is_left():
    gltf = show_plain_square(card(np.pad(np.full((50, 50), 255), (0, 50))), translation=[0, 0, 1])
    x, y, z = points(gltf, 20_000).T
    assert (z == 0).mean() == pytest.approx(0.25 / 1.25, abs=0.01)
    counts = np.histogram2d(x[z == 0], y[z == 0], 2, [[0, 0.5]] * 2)[0]
    assert counts.sum() == (z == 0).sum() and np.abs(counts / counts.mean() - 1).max() < 0.1


@pytest.mark.parametrize("visible", [False, True])
@pytest.mark.parametrize("method", ["fps", "area", "face-centroid", "vertex", "vertex-fps"])
def test_every_method_keeps_off_what_is_clear(method, visible):
    x = points(card([[0, 255]]), 50, method, visible)[:, 0]
    assert x.min() >= 0.5
    assert len(x) == {"face-centroid": 1, "vertex": 2, "vertex-fps": 2}.get(method, 50)


def test_a_method_that_finds_only_clear_points_is_refused():
    with pytest.raises(DataError, match="transparent at every point"):
        points(card(np.pad([[255]], 1)), method="vertex")


def test_a_face_on_the_clear_half_of_a_texture_is_gone():
    gltf = show_plain_square(card([[0, 0, 255, 255]]), translation=[0, 0, 1])
    gltf.attributes["TEXCOORD_0"] = gltf.array(SQUARE[:, :2] / 2)
    mesh, opaque = without_clear_faces(read(gltf))
    assert area_of(mesh) == 1 and opaque is None and mesh.notes == {Note.CLEAR_FACES: 2}


def test_one_opaque_texel_keeps_its_face():
    alphas = np.zeros((64, 64))
    alphas[5, 40] = 255
    mesh, _ = without_clear_faces(read(card(alphas)))
    assert mesh.notes == {Note.CLEAR_FACES: 1, Note.PARTLY_CLEAR_FACES: 1}
    assert (points(card(alphas), 5)[:, :2] * 64 // 1 == [40, 5]).all()


@pytest.mark.parametrize(("alphas", "is_seen"), [([[0]], True), ([[0, 255]], False)])
def test_only_a_wholly_clear_box_shows_what_is_in_it(alphas, is_seen):
    gltf = show_plain_square(card(alphas), scale=[0.8] * 3, translation=[-0.4, -0.4, 0])
    box = trimesh.creation.box()
    gltf.attributes["POSITION"] = gltf.array(box.vertices, "f4")
    gltf.attributes["TEXCOORD_0"] = gltf.array(box.vertices.sum(1)[:, None].repeat(2, 1), "f4")
    gltf.primitive["indices"] = gltf.array(box.faces.ravel(), "u2")
    is_inside = np.abs(points(gltf, 300, visible=True)).max(axis=1) < 0.45
    assert is_inside.all() if is_seen else not is_inside.any()


@pytest.mark.parametrize("gltf", [card([[0]]), card([[255]], "BLEND", factor=0.05)])
def test_a_model_that_is_clear_all_over_counts_as_opaque(gltf):
    mesh, opaque = without_clear_faces(read(gltf))
    assert area_of(mesh) == 1 and opaque is None and mesh.notes == {Note.ALL_CLEAR: 1}


def test_alpha_that_hides_nothing_moves_no_point():
    assert (points(card([[200, 255]], "BLEND")) == points(Gltf())).all()


def test_a_palettes_clear_colour_counts():
    image = Image.fromarray(np.uint8([[0, 1]]), "L").convert("P")
    gltf = Gltf().texture(encoded(image, transparency=0))
    gltf.json["materials"][0]["alphaMode"] = "MASK"
    assert points(gltf)[:, 0].min() >= 0.5


def test_a_lost_texture_is_opaque_and_named():
    gltf = Gltf().texture("gone.png")
    gltf.json["materials"][0]["alphaMode"] = "MASK"
    mesh, opaque = without_clear_faces(read(gltf))
    assert opaque is None and mesh.notes == {Note.LOST_FILES: ("gone.png of m",)}


def test_a_texture_is_decoded_only_if_it_is_needed_and_then_once(monkeypatch):
    no_alpha = Gltf().texture(encoded([[[1, 2, 3]]]))
    no_alpha.json["materials"][0]["alphaMode"] = "BLEND"
    meshes = [read(gltf) for gltf in (card(RAMP, "OPAQUE"), no_alpha, card(RAMP))]
    decoded = set()
    load = ImageFile.ImageFile.load
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda im: decoded.add(im.fp) or load(im))
    sample_mesh(meshes[0], 50), sample_mesh(meshes[1], 50)
    assert not decoded
    sample_mesh(meshes[2], 50, colors=True)
    assert len(decoded - {None}) == 1


def test_colours_move_no_point():
    mesh = read(card(RAMP))
    plain, colored = sample_mesh(mesh, 200), sample_mesh(mesh, 200, colors=True)
    assert (plain.points == colored.points).all() and plain.points[:, 0].min() >= 0.5
    assert (colored.colors == [0, 255, 0]).all()


def test_a_trimesh_keeps_its_alpha():
    solid = trimesh.load_scene(write("m.glb", card(RAMP).glb()), process=False).dump()[0]
    assert sample_mesh(solid, 200).points[:, 0].min() >= 0.5


@pytest.mark.parametrize(
    ("wrap", "padding"), [("repeat", "wrap"), ("clamp", "edge"), ("mirror", "symmetric")]
)
def test_the_range_under_a_triangle_is_that_of_a_fine_grid_of_points(wrap, padding):
    rng = np.random.default_rng(0)
    alphas = rng.permutation(256)[: 11 * 7].reshape(7, 11).astype(np.uint8)
    corners = rng.uniform(-1.5, 2.5, (100, 1, 2)) + rng.uniform(-0.3, 0.3, (100, 3, 2))
    corners[:10, :, 1] = corners[:10, :1, 1]
    # With such cutoffs, a search goes on until it has met both of the map's extremes.
    cutoffs = np.tile([alphas.min() + 0.5, alphas.max()], (100, 1))
    found = alpha_ranges(alphas, corners, wrap_codes([(wrap, wrap)] * 100), cutoffs)

    a, b = np.tril_indices(101)
    weights = np.c_[100 - a, a - b, b] / 100
    columns, rows = np.floor((weights @ corners + 2) * [11, 7]).astype(int).T
    under = np.pad(alphas, [(14, 14), (22, 22)], padding)[rows, columns]
    # A triangle may graze a texel between the grid's points, or by less than the margin.
    assert (found == np.c_[under.min(0), under.max(0)]).mean() > 0.96


def test_normalize_writes_no_mesh_whose_outline_it_would_fill_in():
    write("leaf.glb", card(RAMP).glb())
    assert "transparency" in run("normalize", "leaf.glb", "unit.glb", status=1).stderr
