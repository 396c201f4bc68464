import gc
import pickle
import weakref

import numpy as np
import pytest
from helpers import area_of, at_corners, corner_colors, write

from modelnet_tool import DataError, read_cloud, read_mesh, sample_mesh
from modelnet_tool.formats.files import parse
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.notes import Note

# A hook of area 10, which a fan from its first corner covers as 19.
HOOK = [(4, 0), (4, 4), (3, 4), (3, 1), (1, 1), (1, 4), (0, 4), (0, 0)]
VERTICES = "".join(f"v {x} {y} 0\n" for x, y in HOOK)
L_OBJ = VERTICES + "f 1 2 3 4 5 6 7 8\n"
FORMS = (
    "mtllib missing.mtl\no thing\nv 0 0 0 1 0 0\nv 1 0 0\n  v\t0 1 0 1.0\nvn nan 0 1\nvt 0 0\n"
    "usemtl a\nf 1/1/1 2/1/1 3/1/1\nusemtl b\nfo -1//1 -2//1 -3//1 # back\nl 1 2\ng a\\b \\\n"
    "f 3 1 2\nv 0 0 1\n# C:\\folder\\\nusemtl a\nf 1/1 2/1 \\\r\n -1/1\ns off\nF 2 3 4"
)
CLOUD = "v 1 2 3 1 0 0.2\nvn 0 0 2\nv nan nan nan 0 0 0\nvn 0 0 0\nv 4 5 6 0 1 0\nvn 1 0 0\n"
# Its texture coordinates are a quarter of x and y.
PAINTED = (
    f"mtllib my lib.mtl sub\\more.mtl\nmtllib gone.mtl\n{VERTICES}"
    + "".join(f"vt {x / 4} {y / 4}\n" for x, y in HOOK[::-1])
    + "f 1 2 8\no Hook\ng front\nusemtl Material #25\nf  1/8 2/7 3/6 4/5 5/4 6/3/1 7/-7 8/1/1\n"
    "usemtl moved\nf 1/8 2/7 8/1\ng back\nf 1//1 2//1 8//1\n"
    "o Other\nusemtl plain # a comment\nf 1/99 2/7 8/1\n"
)
MTL = (
    "newmtl Material #25\r\nKd 0.5 0.25 1\r\nmap_Kd -bm 1 -clamp on Maps\\wood 1.PNG\r\n"
    "newmtl plain\r\n\tkd 0,5\r\nmap_Ks other.png\r\n"
)


def test_obj_in_all_its_forms_keeps_the_order_of_faces():
    mesh = read_mesh(write("m.OBJ", FORMS))
    assert mesh.vertices.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert mesh.triangles.tolist() == [[0, 1, 2], [2, 1, 0], [0, 1, 3], [1, 2, 3]]


def test_a_concave_face_keeps_its_area_beside_an_unused_nan():
    assert area_of(read_mesh(write("m.obj", L_OBJ + "v nan nan nan\n"))) == 10


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (L_OBJ + "f 1 2 9\n", 10, "vertex 9"),
        (L_OBJ + "f 0 1 2\n", 10, "vertex 0"),
        (L_OBJ + "g \\\n a\nf -9 1 2\n", 12, "vertex -9"),
        (L_OBJ + "f 1 2", 10, "truncated"),
        (L_OBJ + "call other.obj\n", 10, "call"),
        (L_OBJ + "surf 0 1 0 1 1 2 3 4\n", 10, "free-form"),
        (L_OBJ.replace("3 4 0", "3 4"), 3, "three coordinates"),
        (L_OBJ.replace("3 4 0", "3 nan 0"), 3, "finite"),
        (L_OBJ.replace("3 4 0", "3,5 4 0"), 3, "decimal comma"),
        ("mtllib a.mtl\n" + VERTICES, 9, "truncated"),
        ("# nothing\n", 1, "no vertices"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read_mesh(write("m.obj", text))
    assert caught.value.line == line


def test_vertices_alone_are_a_cloud():
    cloud = read_cloud(write("c.obj", CLOUD))
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert cloud.colors.tolist() == [[255, 0, 51], [0, 255, 0]]
    assert cloud.normals.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_materials_and_texture_coordinates_follow_the_corners():
    write("my lib.mtl", MTL)
    write("sub/more.mtl", "\ufeffnewmtl moved\nmap_Kd -s 2 4 1 -o 0.5 7.png\n")
    write("maps/wood 1.png", "wood")
    write("sub/7.png", "seven")
    mesh = pickle.loads(pickle.dumps(read_mesh(write("m.obj", PAINTED))))
    paint = mesh.details.paint()
    wood, moved, plain = paint.materials
    assert paint.material_ids.tolist() == [-1, *[0] * 6, 1, 1, 2] and paint.lost == ("gone.mtl",)
    assert (wood.color, wood.wrap, wood.texture.read()) == ((0.5, 0.25, 1), ("clamp",) * 2, b"wood")
    assert (moved.color, moved.wrap, moved.texture.read()) == (None, ("repeat",) * 2, b"seven")
    assert (plain.color, plain.texture) == ((0.5,) * 3, None)

    expected = mesh.vertices[mesh.triangles][..., :2] / 4
    expected[7] = expected[7] * [2, 4] + [0.5, 0]
    expected[[0, 8, 9]] = np.nan
    np.testing.assert_equal(at_corners(paint.uvs), expected * [1, -1] + [0, 1])


def test_only_triangles_whose_vertices_all_have_colours_get_them():
    text = "v 0 0 0 255 0 0\nv 1 0 0 0 51 0\nv 0 1 0 0 0 255\nv 0 0 1\nf 3 2 1\nf 1 2 4\n"
    details = read_mesh(write("m.obj", text)).details
    assert details.has_vertex_colors
    expected = [[[0, 0, 1], [0, 0.2, 0], [1, 0, 0]], np.full((3, 3), np.nan)]
    np.testing.assert_equal(corner_colors(details), expected)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("group", ["default", *["front"] * 7, "back", "Other"]),
        ("material", ["default", *["Material #25"] * 6, "moved", "moved", "plain # a comment"]),
    ],
)
def test_parts_are_groups_else_objects_or_materials(kind, expected):
    parts = read_mesh(write("m.obj", PAINTED)).details.parts(kind)
    assert [parts.names[label] for label in parts.labels] == expected
    details = read_mesh(write("m.obj", L_OBJ)).details
    assert details.parts(kind) is None and details.paint() is None


def test_geometry_opens_no_other_file_and_is_freed_at_once():
    gc.disable()
    try:
        vertices = weakref.ref(parse(PAINTED.encode(), ".obj", "", Reading(pytest.fail)).vertices)
        assert vertices() is None
    finally:
        gc.enable()


def paint_of(statements, **libraries):
    for name, text in libraries.items():
        write(f"{name}.mtl", text)
    return read_mesh(write("m.obj", statements + L_OBJ)).details.paint()


@pytest.mark.parametrize("statements", ["mtllib b.mtl a.mtl\n", "mtllib b.mtl\nmtllib a.mtl\n"])
def test_the_first_library_that_defines_a_material_counts(statements):
    paint = paint_of(statements + "usemtl m\n", b="newmtl m\nKd 0 0 1", a="newmtl m\nKd 1 0 0")
    assert [material.color for material in paint.materials] == [(0, 0, 1)]


def test_with_no_usemtl_the_only_material_is_on_every_face():
    paint = paint_of("mtllib a.mtl\n", a="newmtl m\nKd 1 0 0\n")
    assert paint.materials[0].color == (1, 0, 0) and paint.material_ids.tolist() == [0] * 6
    assert paint_of("mtllib a.mtl\n", a="newmtl m\nKd 1 0 0\nnewmtl n\nKd 0 1 0\n") is None


@pytest.mark.parametrize(
    ("comments", "expected"),
    [
        ("# Blender 4.2.0 MTL File: 'None'\n# www.blender.org\n", [188, 124, 3]),
        ("\n#\n# Blender MTL File: 'a.blend'\n", [188, 124, 3]),
        ("# Wings 3D\n# For use in Blender\n", [128, 51, 0]),
    ],
)
def test_kd_is_linear_light_if_the_first_comment_names_blender(comments, expected):
    paint = paint_of("mtllib a.mtl\nusemtl m\n", a=comments + "newmtl m\nKd 0.5 0.2 0.001\n")
    assert np.rint(np.multiply(paint.materials[0].color, 255)).tolist() == expected


def test_a_material_that_no_library_has_is_named():
    paint = paint_of("mtllib a.mtl\nusemtl unused\nusemtl oak\n", a="newmtl pine\nKd 1 0 0\n")
    assert paint.materials[0].color is None
    cloud = sample_mesh(read_mesh("m.obj"), 4, method="area", colors=True)
    assert cloud.notes[Note.UNKNOWN_MATERIALS] == ("oak",)


@pytest.mark.parametrize(
    ("library", "word"),
    [("Kd spectral oak.rfl", "Kd"), ("map_Kd oak.png", "no coordinates")],
)
def test_a_colour_that_cannot_be_read_is_called_that(library, word):
    (kind,) = paint_of("mtllib a.mtl\nusemtl m\n", a=f"newmtl m\n{library}\n").unreadable
    assert word in kind


def test_a_cloud_takes_the_fields_that_were_asked_for():
    reading = Reading(pytest.fail, ("x", "y", "z", "heat", "tooth"), "tooth", ("heat",))
    cloud = parse(b"v 1 2 3 0.5 7\nv 4 5 6 0.25 9\n", ".obj", "", reading)
    assert cloud.fields["heat"].tolist() == [0.5, 0.25] and cloud.parts.tolist() == [7, 9]
