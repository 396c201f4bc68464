import math
import pickle
import struct
import zlib
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import off_text, report, write
from PIL import Image, ImageFile
from scenes import HALVES, SQUARE, Gltf, encoded

from modelnet_tool import DataError, read_mesh
from modelnet_tool.formats import srgb
from modelnet_tool.geometry.back_to_back import has_two_sides
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.model.details import Parts
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.face_labels import point_parts
from modelnet_tool.recipe.painting import has_color, point_colors

RED, GREEN, BLUE, WHITE, GREY = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255] * 3, [102] * 3
# Red grows to the right, and green downward.
RAMP = np.stack([*np.meshgrid(range(256), range(256)), np.zeros((256, 256))], axis=2)
OBJ_SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
TEXTURED = f"mtllib m.mtl\n{OBJ_SQUARE}usemtl a\nf 1/1 2/2 3/3 4/4\n"


def painted(source, side=1):
    """The x and y of points on a mesh, their colours as seen from `side` of z, and the remarks."""
    mesh = read_mesh(write("m.glb", source.glb()) if isinstance(source, Gltf) else source)
    mesh = pickle.loads(pickle.dumps(mesh))
    samples = Surface(mesh).draw(400, 0)
    colors, remarks = point_colors(mesh, samples, np.tile(np.float32([0, 0, side]), (400, 1)))
    assert colors.dtype == np.uint8
    return *samples.points.T[:2], colors, remarks


def only_color(source):
    (color,) = np.unique(painted(source)[2], axis=0).tolist()
    return color


def assert_ramp(colors, u, v):
    """Away from its edges, RAMP shows the coordinates that it is looked up at."""
    places = np.c_[u, v] * 256 - 0.5
    inner = ((places > 0) & (places < 255)).all(axis=1)
    assert inner.sum() > 40 and np.abs(colors[inner, :2] - places[inner]).max() < 0.55


def to_srgb(linear):
    return 255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def test_the_tables_follow_the_srgb_curve():
    np.testing.assert_allclose(to_srgb(srgb.LINEAR), range(256), atol=1e-9)
    linear = np.random.default_rng(0).random(100_000) ** 3
    assert (srgb.encode(linear) == to_srgb(linear).round()).all()
    assert srgb.encode(np.array([-1, 0, 1, 7, np.inf])).tolist() == [0, 0, 255, 255, 255]


@pytest.mark.parametrize("codec", [lambda gltf: gltf, Gltf.draco])
def test_gltfs_v_runs_down(codec):
    x, y, colors, remarks = painted(codec(Gltf().texture(encoded(RAMP))))
    assert_ramp(colors, x, y)
    assert remarks == {}


def test_objs_v_runs_up_and_its_texture_replaces_kd():
    write("m.mtl", "newmtl a\nKd 0 0 1\nmap_Kd t.png\n"), write("t.png", encoded(RAMP))
    x, y, colors, _ = painted(write("m.obj", TEXTURED))
    assert_ramp(colors, x, 1 - y)


WRAPS = {
    10497: lambda t: t % 1,
    33071: lambda t: t.clip(0.5 / 256, 255.5 / 256) * 0.9999 + 0.00005,
    33648: lambda t: np.where(np.floor(t) % 2, 1 - t % 1, t % 1),
}


@pytest.mark.parametrize(("across", "down"), [(10497, 33648), (33071, 10497), (33648, 33071)])
def test_each_direction_wraps_in_its_own_way(across, down):
    gltf = Gltf().texture(encoded(RAMP), {"wrapS": across, "wrapT": down})
    gltf.attributes["TEXCOORD_0"] = gltf.array(SQUARE[:, :2] * 4 - 2)
    x, y, colors, _ = painted(gltf)
    assert_ramp(colors, WRAPS[across](4 * x - 2), WRAPS[down](4 * y - 2))


def test_a_texture_transform_scales_then_turns_then_shifts_the_set_that_it_names():
    transform = {"scale": [0.5, 0.25], "rotation": np.pi / 2, "offset": [0.1, 0.9], "texCoord": 1}
    gltf = Gltf().texture(encoded(RAMP), extensions={"KHR_texture_transform": transform})
    gltf.attributes |= {"TEXCOORD_0": gltf.array([[0, 0]] * 4), "TEXCOORD_1": 1}
    x, y, colors, _ = painted(gltf)
    assert_ramp(colors, 0.1 + 0.25 * y, 0.9 - 0.5 * x)


def test_a_second_coordinate_set_on_mirrored_instances():
    gltf = Gltf().texture(encoded(RAMP), texCoord=1).instances(SCALE=[[1, 1, 1], [-1, 1, 1]])
    gltf.attributes["TEXCOORD_1"] = gltf.array(SQUARE[:, 1::-1] * 255, "u1", normalized=True)
    x, y, colors, _ = painted(gltf)
    assert_ramp(colors, y, np.abs(x))


def test_gltf_filters_in_linear_light_and_obj_in_srgb_across_the_seam():
    image = encoded([[0, 255]])
    x, _, colors, _ = painted(Gltf().texture(image))
    white = 1 - np.abs((x + 0.75) % 1 - 0.5) * 2
    assert np.abs(colors[:, 0] - to_srgb(white)).max() < 0.501
    write("m.mtl", "newmtl a\nmap_Kd t.png\n"), write("t.png", image)
    assert np.abs(painted(write("m.obj", TEXTURED))[2][:, 0] - 255 * white).max() < 0.501


def test_gltf_multiplies_factor_texture_and_vertex_colour_in_linear_light():
    gltf = Gltf().texture(encoded([[[188, 255, 255, 0]]]), factor=[1, 0.5, 0.5, 0])
    gltf.attributes["COLOR_0"] = gltf.array([[0.5, 1, 0.5, 0]] * 4)
    assert only_color(gltf) == [137, 188, 137]


def test_specular_glossiness_and_webp():
    gltf = Gltf().texture(encoded([[[255, 255, 0]]], "WEBP", lossless=True))
    gltf.json["textures"][0] = {"extensions": {"EXT_texture_webp": {"source": 0}}}
    model = {"diffuseFactor": [0.5, 1, 1, 1], "diffuseTexture": {"index": 0}}
    gltf.json["materials"][0] = {"extensions": {"KHR_materials_pbrSpecularGlossiness": model}}
    assert only_color(gltf) == [188, 255, 0]


def test_what_has_no_colour_is_grey_and_only_a_whole_shape_is_counted():
    gltf = Gltf()
    assert only_color(gltf) == GREY and painted(gltf)[3] == {"colorless": 1}
    assert not has_color(read_mesh("m.glb"))
    red = {"attributes": {**gltf.attributes, "COLOR_0": gltf.array([[1, 0, 0]] * 4)}, "indices": 2}
    gltf.show(mesh=gltf.add("meshes", primitives=[red]), translation=[2, 0, 0])
    x, _, colors, remarks = painted(gltf)
    assert (colors == np.where(x[:, None] > 1, RED, GREY)).all() and remarks == {}
    assert has_color(read_mesh("m.glb"))


def test_obj_takes_vertex_colours_before_kd():
    write("m.mtl", "newmtl a\nKd 0.2 0.4 0.6\n")
    assert only_color(write("m.obj", TEXTURED)) == [51, 102, 153]
    text = "mtllib m.mtl\nv 0 0 0 0 0 0\nv 1 0 0 1 0 0\nv 0 1 0 0 1 0\nusemtl a\nf 1 2 3\n"
    x, y, colors, _ = painted(write("m.obj", text))
    assert np.abs(colors - 255 * np.c_[x, y, 0 * x]).max() < 0.501


def ply(vertex_lines="", vertex="", face_lines="", face="", comment=""):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    rows = "".join(f"{place} {vertex}\n" for place in ("0 0 0", "1 0 0", "0 1 0"))
    return (
        f"ply\nformat ascii 1.0\n{comment}element vertex 3\n{properties}{vertex_lines}"
        f"element face 1\nproperty list uchar int vertex_indices\n{face_lines}end_header\n"
        f"{rows}3 0 1 2 {face}\n"
    )


def test_ply_and_off_take_vertex_colours_before_face_colours():
    rgb = "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    assert only_color(write("m.ply", ply(rgb, "10 20 30", rgb, "7 8 9"))) == [10, 20, 30]
    assert only_color(write("m.ply", ply("", "", rgb, "7 8 9"))) == [7, 8, 9]
    off = "{0}OFF\n3 1 0\n0 0 0 {1}\n1 0 0 {1}\n0 1 0 {1}\n3 0 1 2 7 8 9\n"
    assert only_color(write("m.off", off.format("C", "10 20 30 255"))) == [10, 20, 30]
    assert only_color(write("m.off", off.format("", ""))) == [7, 8, 9]


def test_a_plys_texture_file():
    write("t.png", encoded(RAMP))
    uvs = "property list uchar float texcoord\n", "6 0 0 1 0 0 1"
    x, y, colors, _ = painted(write("m.ply", ply("", "", *uvs, "comment TextureFile t.png\n")))
    assert_ramp(colors, x, 1 - y)


@pytest.mark.parametrize("back", ["f 7/3 6/2 5/1\nf 5/1 8/4 7/3\n", "f 8/4 7/3 6/2 5/1\n"])
def test_back_to_back_faces_show_the_side_that_the_normal_is_on(back):
    write("m.mtl", "newmtl a\nKd 0 0 1\nnewmtl b\nmap_Kd t.png\n"), write("t.png", encoded(RAMP))
    front = "f 1 2 3\nf 1 3 4\n" if back.count("f") == 2 else "f 1 2 3 4\n"
    again = OBJ_SQUARE.replace("v 0 0 0", "v -0.0 0 0")
    path = write("m.obj", f"mtllib m.mtl\n{OBJ_SQUARE}{again}usemtl a\n{front}usemtl b\n{back}")
    assert only_color(path) == BLUE and has_two_sides(read_mesh(path))
    x, y, colors, _ = painted(path, side=-1)
    assert_ramp(colors, x, 1 - y)


def test_a_single_face_has_its_colour_on_both_sides():
    x, y, colors, _ = painted(Gltf().texture(encoded(RAMP)), side=-1)
    assert_ramp(colors, x, y)
    assert not has_two_sides(read_mesh("m.glb"))


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("../images/t.png", "set/images/t.png"),
        ("..\\Images\\T.PNG", "set/images/t.png"),
        ("C:\\Users\\me\\t.png", "set/models/t.png"),
        ("my maps/t 1.png", "set/models/my maps/t 1.png"),
        ("../../t.png", None),
    ],
)
def test_each_way_of_finding_a_texture(written, stored):
    write(stored or "t.png", encoded([[RED]]))
    write("set/models/m.mtl", f"newmtl a\nKd 0 0 1\nmap_Kd {written}\n")
    assert only_color(write("set/models/m.obj", TEXTURED)) == (RED if stored else BLUE)


@pytest.mark.parametrize(
    ("mode", "value", "kind", "color"),
    [
        ("1", 1, "PNG", WHITE),
        ("L", 70, "JPEG", [70] * 3),
        ("LA", (70, 0), "PNG", [70] * 3),
        ("I;16", 70 * 257, "PNG", [70] * 3),
        ("I;16B", 70 * 257, "TIFF", [70] * 3),
        ("P", (10, 20, 30), "PNG", [10, 20, 30]),
        ("P", (10, 20, 30), "GIF", [10, 20, 30]),
        ("CMYK", (255, 0, 255, 0), "JPEG", GREEN),
        ("RGB", (10, 20, 30), "BMP", [10, 20, 30]),
        ("RGBA", (10, 20, 30, 0), "TGA", [10, 20, 30]),
    ],
)
def test_every_mode_of_image(mode, value, kind, color, recwarn):
    options = {"transparency": b"\x80"} if (mode, kind) == ("P", "PNG") else {}
    image = encoded(Image.new(mode, (3, 2), value), kind, **options)
    assert only_color(Gltf().texture(image)) == color and not recwarn


def test_a_large_image_is_looked_up_band_by_band():
    x, y, colors, _ = painted(Gltf().texture(encoded(RAMP.repeat(3, 0).repeat(4, 1), "BMP")))
    assert np.percentile(np.abs(colors[:, :2] - (np.c_[x, y] * 256 - 0.5)), 97) < 0.9


def white_png(size):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = zlib.compress((b"\0" + b"\xff" * -(-size // 8)) * size, 1)
    header = b"IHDR" + struct.pack(">II5B", size, size, 1, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, b"IDAT" + rows, b"IEND")))


def test_the_largest_texture_is_read_without_a_warning(recwarn):
    assert only_color(Gltf().texture(white_png(16_384))) == WHITE and not recwarn


def grey_jpeg(size):
    """A JPEG whose every block is mid-grey, in two bits, without making its pixels."""

    def segment(marker, body):
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    only_code = b"\1" + bytes(16)
    return b"".join(
        [
            b"\xff\xd8",
            segment(0xDB, b"\0" + b"\1" * 64),
            segment(0xC0, struct.pack(">BHH4B", 8, size, size, 1, 1, 0x11, 0)),
            segment(0xC4, b"\x00" + only_code + b"\x10" + only_code),
            segment(0xDA, bytes([1, 1, 0, 0, 63, 0])),
            bytes(math.ceil(size / 8) ** 2 // 4 + 1),
            b"\xff\xd9",
        ]
    )


def test_the_largest_jpeg_is_read_and_pillows_own_limit_is_put_back(recwarn):
    limit = Image.MAX_IMAGE_PIXELS
    assert only_color(Gltf().texture(grey_jpeg(16_384))) == [128] * 3 and not recwarn
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("make", [white_png, grey_jpeg])
def test_a_texture_past_the_limit_is_refused_by_its_size(make):
    with pytest.raises(DataError, match="16,385 x 16,385 pixels, over the limit"):
        painted(Gltf().texture(make(16_385)))


@pytest.mark.parametrize("error", [MemoryError(), OSError("out of memory when reading image file")])
def test_a_lack_of_memory_is_not_taken_for_a_damaged_texture(error, monkeypatch):
    gltf = Gltf().texture(encoded(RAMP))
    monkeypatch.setattr(ImageFile.ImageFile, "load", Mock(side_effect=error))
    with pytest.raises(MemoryError):
        painted(gltf)


def test_a_black_material_shows_its_emission_which_vertex_colours_dont_tint():
    gltf = Gltf().texture(encoded([[[255, 188, 255]]]), factor=[0, 0, 0, 1])
    gltf.attributes["COLOR_0"] = gltf.array([[0, 0, 0]] * 4)
    material = gltf.json["materials"][0]
    material |= {"emissiveFactor": [0.5, 1, 0], "emissiveTexture": {"index": 0}}
    assert only_color(gltf) == [0, 0, 0]
    del material["pbrMetallicRoughness"]["baseColorTexture"]
    assert only_color(gltf) == [188, 188, 0]
    material["pbrMetallicRoughness"]["baseColorFactor"] = [0, 0, 1, 1]
    del gltf.attributes["COLOR_0"]
    assert only_color(gltf) == BLUE


def test_a_colour_that_is_lost_is_not_called_no_colour():
    *_, colors, notes = painted(write("m.obj", TEXTURED))
    assert (colors == GREY).all() and Note.COLORLESS not in notes
    assert notes[Note.LOST_FILES] == ("m.mtl",) and Note.UNREADABLE_COLORS in notes


@pytest.mark.parametrize("image", [None, b"", b"junk" * 9, encoded(RAMP)[:200]], ids=range(4))
def test_a_lost_image_leaves_the_plain_colour_and_is_named(image):
    if image is not None:
        write("t 1.png", image)
    *_, colors, remarks = painted(Gltf().texture("t%201.png", factor=[0, 0, 1, 1]))
    assert (colors == BLUE).all() and remarks == {"lost_files": ("t 1.png",)}
    facts = report("inspect", "m.glb")
    expected = {
        "has_color": True,
        "materials": ["material_0"],
        "textures": {"t 1.png": image is not None},
        "lost_materials": [],
        "groups": ["node_0"],
    }
    assert {name: facts[name] for name in expected} == expected


def test_only_the_images_that_points_need_are_opened_and_once_each(monkeypatch):
    gltf = Gltf().texture("used.png")
    for name, scale in (("used.png", 1), ("unused.png", 1e-9)):
        before = dict(gltf.primitive)
        gltf.show(mesh=gltf.add("meshes", primitives=[dict(gltf.texture(name).primitive)]))
        gltf.json["nodes"][-1]["scale"] = [scale] * 3
        gltf.primitive |= before
    opened = []
    monkeypatch.setattr(
        "modelnet_tool.formats.reading.read_file", lambda p: opened.append(p.name) or b""
    )
    write("used.png", ""), write("unused.png", "")
    painted(gltf)
    assert opened == ["used.png"]


@pytest.mark.parametrize("faces", [HALVES.reshape(2, 3).tolist(), [[0, 1, 2, 3]]])
def test_a_point_takes_its_faces_label_or_its_nearest_vertexs(faces):
    vertices = SQUARE * [1, 3, 1] + [[0, 0, 0], [0, 0, 0], [0, -2, 0], [0, 0, 0]]
    mesh = read_mesh(write("m.off", off_text(vertices, faces)))
    samples = Surface(mesh).draw(400, 0)
    labels = np.int32([5, 6, 7, 8])
    assert (point_parts(Parts(labels[:2]), mesh, samples) == 5 + samples.triangle_ids).all()
    corners = np.array(faces)[mesh.face_ids[samples.triangle_ids]]
    distances = np.linalg.norm(vertices[corners] - samples.points[:, None], axis=2)
    nearest = corners[range(400), distances.argmin(axis=1)]
    assert (point_parts(Parts(labels, on_vertices=True), mesh, samples) == 5 + nearest).all()
