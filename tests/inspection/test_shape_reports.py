"""What `inspect` says and shows of parts, fields, axes, surveys and transparency."""

import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import trimesh
from helpers import lump, make_source, off_text, random_cloud, report, rows_text, run, write
from matplotlib.image import imread
from PIL import Image

import modelnet_tool as mt
from modelnet_tool.formats.files import serialize

SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]


def dots_on_page(path):
    """The (n, 3) points and colours of a page's first shape."""
    points, colors = re.search(
        'data-points="(.*?)" data-colors="(.*?)"', Path(path).read_text()
    ).groups()
    points = np.frombuffer(base64.b64decode(points), "<i2").reshape(-1, 3) / 32767
    return points, np.frombuffer(base64.b64decode(colors), "u1").reshape(-1, 3)


def legend_on_page(path):
    items = re.findall(r'#(\w{6})"></span>(.*?)</li>', Path(path).read_text())
    return {name: list(bytes.fromhex(digits)) for digits, name in items}


def lamp(path, top="shade", bottom="foot"):
    """An OBJ of two squares in two groups, one well above the other."""
    corners = np.vstack([SQUARE, np.add(SQUARE, [0, 2, 0])])
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in corners)
    return write(path, f"{vertices}g {bottom}\nf 1 2 3 4\ng {top}\nf 5 6 7 8\n")


def test_survey_coordinates_are_given_in_full_and_the_radius_is_the_clouds_own():
    center = np.array([637012.345, 5849028.315, 431.5])
    write("s.xyz", rows_text((center + np.vstack([np.eye(3), -np.eye(3)]) * 2.5).round(3)))
    text = run("inspect", "s.xyz").stdout
    assert "(637009.845, 5849025.815, 429) to (637014.845, 5849030.815, 434)" in text
    assert report("inspect", "s.xyz")["radius"] == pytest.approx(2.5)
    write("set/a/s.xyz", Path("s.xyz").read_text())
    mt.pack("set", "out", points=6)
    assert "5849028.315" in run("inspect", "out/ply_data_train0.h5").stdout


def test_a_cloud_that_we_normalised_has_the_radius_1_about_any_centre():
    write("c.txt", rows_text(random_cloud()[:, :3] ** 2))
    run("normalize", "c.txt", "unit.npz", "--center", "box")
    assert report("inspect", "unit.npz")["radius"] == pytest.approx(1)


def test_a_clouds_fields_are_listed_and_one_can_be_its_parts():
    table = np.column_stack([random_cloud(6)[:, :4], [7, 7, 9, 9, 9, 7]])
    write("c.csv", "x,y,z,power,object_id\n" + rows_text(table, ","))
    assert report("inspect", "c.csv")["fields"] == ["power", "object_id"]
    found = report("inspect", "c.csv", "--keep", "power", "--parts", "object_id")
    assert (found["fields"], found["parts"]) == (["power"], [7, 9])


@pytest.mark.parametrize("option", [("--columns", "x,y,z"), ("--keep", "intensity")])
def test_options_for_clouds_are_refused_where_there_are_only_meshes(option):
    make_source("set", "a", 1, 0)
    for path in ("set", "set/a/train/a_0000.off"):
        assert option[0] in run("inspect", path, *option, status=2).stderr


def test_inspect_and_pack_agree_on_formats_that_stand_differently():
    make_source("set", "a", 1, 0)
    write("set/a/train/other.stl", trimesh.Trimesh(*lump(1)).export(file_type="stl"))
    refusal = run("pack", "set", "out", "--points", 8, status=2).stderr
    (problem,) = report("inspect", "set", status=1)["problems"]
    assert problem["message"] in refusal
    advice = re.search(r"--axes (\S+)", problem["message"])[1].strip("'")
    run("inspect", "set", "--axes", advice)
    run("pack", "set", "out", "--points", 8, "--axes", advice)


@pytest.mark.parametrize(
    ("other", "status"),
    [
        (mt.Cloud(np.eye(3)), 1),
        (mt.Mesh(*lump(0)), 1),
        (mt.Cloud(np.eye(3), np.eye(3), colors=np.eye(3, dtype=int)), 0),
    ],
    ids=["no normals", "face ids", "colours"],
)
def test_inspect_and_pack_agree_on_shapes_with_different_data(other, status):
    write("set/a/x.ply", serialize(mt.Cloud(*np.hsplit(random_cloud(), 2)), ".ply"))
    write("set/a/y.ply", serialize(other, ".ply"))
    packing = run("pack", "set", "out", "--points", 2, "--quiet", status=status)
    assert run("inspect", "set", "--quiet", status=status).stderr == packing.stderr


def test_a_shape_that_lacks_the_parts_asked_for_is_a_problem():
    lamp("set/a/x.obj")
    write("set/a/y.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    for path in ("set", "set/a/y.obj"):
        (problem,) = report("inspect", path, "--parts", "group", status=1)["problems"]
        assert Path(problem["path"]) == Path("set/a/y.obj") and "no groups" in problem["message"]


@pytest.mark.parametrize("axes", ["x,z,-y", "x,z,y", "txt=x,z,-y"])
def test_a_picture_is_turned_by_axes_but_never_mirrored(axes):
    points = random_cloud()[:, :3]
    run("inspect", write("c.txt", rows_text(points)), "--axes", axes, "--plot", "p.html")
    turned = points[:, [0, 2, 1]] * [1, 1, -1]
    turned -= (turned.min(axis=0) + turned.max(axis=0)) / 2
    expected = turned / np.linalg.norm(turned, axis=1).max()
    np.testing.assert_allclose(dots_on_page("p.html")[0], expected, atol=1e-4)


def test_parts_are_listed_and_drawn_in_the_colours_of_their_legend():
    found = report(
        "inspect", lamp("m.obj", top="shade.001"), "--parts", "group", "--plot", "p.html"
    )
    assert found["parts"] == ["foot", "shade"]
    points, colors = dots_on_page("p.html")
    legend = legend_on_page("p.html")
    assert legend["shade"] != legend["foot"]
    assert (colors[points[:, 1] > 0] == legend["shade"]).all()
    assert (colors[points[:, 1] < 0] == legend["foot"]).all()

    run("inspect", "m.obj", "--plot", "p.html")
    assert legend_on_page("p.html") == {}


def test_a_pattern_with_part_lists_the_parts_of_each_class():
    for number, path in enumerate(["cup/1/body", "cup/1/handle", "cup/2/body", "pen/3/cap"]):
        write(f"set/{path}.off", off_text(*lump(number)))
    args = ("inspect", "set", "--pattern", "{class}/{name}/{part}.off")
    found = report(*args, "--plot", "p.html")
    assert (found["shapes"], found["parts"]) == (3, {"cup": ["body", "handle"], "pen": ["cap"]})
    assert list(legend_on_page("p.html")) == ["body", "cap", "handle"]
    assert re.search(r"cup +body, handle", run(*args).stdout)


@pytest.mark.parametrize("layout", ["part", "part-text"])
def test_the_legend_of_a_pack_has_the_names_of_its_part_ids(layout):
    lamp("set/lamp/x.obj")
    mt.pack("set", "out", layout=layout, points=32)
    for path in ["out", *Path("out").glob("*.h5")]:
        run("inspect", path, "--plot", "p.html")
        points, colors = dots_on_page("p.html")
        assert (colors[points[:, 1] > 0] == legend_on_page("p.html")["shade"]).all()


def test_a_png_has_the_colours_of_the_parts_in_a_legend_under_the_shapes():
    write("c.txt", "0 0 0 1\n1 1 1 2\n1 0 1 2\n")
    for name in ("p.html", "p.png"):
        run("inspect", "c.txt", "--columns", "x,y,z,label", "--plot", name)
    foot = imread("p.png")[-35:, :, :3] * 255
    assert list(legend_on_page("p.html")) == ["1", "2"]
    for color in legend_on_page("p.html").values():
        assert (np.abs(foot - color).max(axis=2) < 1.5).sum() > 100


def test_names_stay_text_in_pictures():
    names = ["$a^{$", "_hidden", "<b>&amp;"]
    shapes = [mt.Shape("$x_$", mt.Cloud(np.eye(3), parts=names), class_name="<i>$\\no$")]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        mt.inspect(shapes, plot="p.svg", workers=1)
    assert {*names, "$x_$", "<i>$\\no$"} <= set(ElementTree.parse("p.svg").getroot().itertext())
    mt.inspect(shapes, plot="p.html", workers=1)
    assert list(legend_on_page("p.html")) == ["$a^{$", "&lt;b&gt;&amp;amp;", "_hidden"]
    assert "<i>" not in Path("p.html").read_text()


def test_shapes_from_python_are_inspected_like_files():
    def broken():
        raise mt.DataError("no teeth")

    vertices, faces = lump(0)
    shapes = [
        mt.Shape("x", mt.Mesh(vertices, faces), "jaw"),
        mt.Shape("y", lambda: mt.Mesh(vertices * 3, faces), "jaw", "test"),
        mt.Shape("z", broken, "jaw"),
    ]
    found = mt.inspect(shapes, twins="t.csv")
    assert (found["shapes"], found["leaked"], found["twins"]) == (3, 1, [["jaw/x", "jaw/y"]])
    assert [(each["path"], each["message"]) for each in found["problems"]] == [
        ("jaw/z", "no teeth")
    ]
    assert mt.inspect(shapes, exclude="t.csv")["leaked"] == 0


def test_what_is_transparent_is_neither_measured_nor_drawn():
    def card(height, **material):
        mesh = trimesh.Trimesh(np.add(SQUARE, [0, height, 0]), [[0, 1, 2], [0, 2, 3]])
        uv = np.array(SQUARE, float)[:, :2] * 0.8 + 0.1
        paint = trimesh.visual.material.PBRMaterial(alphaMode="MASK", **material)
        mesh.visual = trimesh.visual.TextureVisuals(uv, paint)
        return mesh

    left_half = np.full((64, 64, 4), 255, np.uint8)
    left_half[:, 32:, 3] = 0
    leaf = card(0, baseColorTexture=Image.fromarray(left_half))
    glass = card(5, baseColorFactor=[255, 255, 255, 0])
    write("m.glb", trimesh.Scene([leaf, glass]).export(file_type="glb"))
    found = report("inspect", "m.glb", "--plot", "p.html")
    assert (found["area"], found["zero_area_faces"], found["unused_vertices"]) == (1, 0, 0)
    assert any("transparent: 2" in note["message"] for note in found["notes"])
    width, height, _ = np.ptp(dots_on_page("p.html")[0], axis=0)
    assert width / height == pytest.approx(0.5, abs=0.02)
