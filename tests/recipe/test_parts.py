"""Part labels and colours, from meshes to packs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, off_text, random_cloud, report, rows_text, run, write
from matplotlib.image import imread
from PIL import Image

from modelnet_tool import load_split, pack, read_cloud

# Four squares side by side, so that the whole part of x tells the face.
VERTICES = [[x, y, 0] for x in range(5) for y in (0, 1)]
FACES = [[2 * k, 2 * k + 2, 2 * k + 3, 2 * k + 1] for k in range(4)]


def obj(*lines):
    faces = (
        f"{line}\nf {' '.join(f'{v + 1}/1' for v in face)}\n"
        for line, face in zip(lines, FACES, strict=True)
    )
    return (
        "mtllib m.mtl\nvt .5 .5\n"
        + "".join(f"v {x} {y} {z}\n" for x, y, z in VERTICES)
        + "".join(faces)
    )


def ply(vertex_labels=None, face_labels=None):
    def block(name, rows, properties, labels):
        header = f"element {name} {len(rows)}\n{properties}" + "property int label\n" * bool(labels)
        return header, rows_text(np.c_[rows, labels] if labels else rows)

    xyz = "".join(f"property float {axis}\n" for axis in "xyz")
    v = block("vertex", VERTICES, xyz, vertex_labels)
    f = block(
        "face",
        [[4, *face] for face in FACES],
        "property list uchar int vertex_indices\n",
        face_labels,
    )
    return f"ply\nformat ascii 1.0\n{v[0]}{f[0]}end_header\n{v[1]}{f[1]}"


def x_of(sets):
    return sets["data"][..., 0] * sets["scale"][:, None] + sets["center"][:, :1]


def names(out):
    return json.loads(Path(out, "part_names.json").read_text())


@pytest.mark.parametrize(
    ("files", "flags", "ids", "parts"),
    [
        (
            {"m.obj": obj("g leg", "g seat", "g leg.001", "g back")},
            [],
            [1, 2, 1, 0],
            ["back", "leg", "seat"],
        ),
        ({"m.obj": obj("o b", "", "o a", "")}, [], [1, 1, 0, 0], ["a", "b"]),
        (
            {"m.obj": obj("g x\nusemtl oak", "usemtl ash", "", "usemtl oak")},
            ["--parts", "material"],
            [1, 0, 0, 1],
            ["ash", "oak"],
        ),
        ({"m.ply": ply(face_labels=[30, 4, 4, 11])}, [], [2, 0, 0, 1], ["4", "11", "30"]),
        (
            {"m.off": off_text(VERTICES, FACES), "m.seg": "2\r\n1\r\n3\r\n1\r\n"},
            [],
            [1, 0, 2, 0],
            ["1", "2", "3"],
        ),
    ],
)
def test_each_point_gets_the_part_of_its_face(files, flags, ids, parts):
    for name, text in files.items():
        write(f"set/a/{name}", text)
    summary = report("pack", "set", "out", "--layout", "part", "--points", 200, *flags)
    sets = load_split("out")
    assert (sets["pid"] == np.array(ids)[x_of(sets).astype(int)]).all()
    assert (sets["faceId"] == x_of(sets).astype(int)).all() and summary["not_taken"] == 0
    assert names("out") == [["a", part] for part in parts] and "Parts are taken" in str(
        summary["notes"]
    )


def test_a_vertex_label_goes_to_the_points_nearest_it():
    write("set/a/m.ply", ply(vertex_labels=[x for x, _, _ in VERTICES]))
    pack("set", "out", layout="part", points=300)
    sets = load_split("out")
    assert (sets["pid"] == np.rint(x_of(sets))).all()


def test_names_are_numbered_over_all_shapes_and_survive_a_tree_and_a_pack():
    write("set/chair/1.obj", obj("g seat", "", "", "g leg"))
    write("set/chair/2.obj", obj("g seat", "", "", "g arm"))
    write("set/table/1.obj", obj("g top", "", "", "g leg"))
    pack("set", "out", layout="part", points=64, no_shuffle=True)
    assert names("out") == [["chair", n] for n in ("arm", "leg", "seat")] + [
        ["table", n] for n in ("leg", "top")
    ]
    assert [set(row) for row in load_split("out")["pid"]] == [{1, 2}, {0, 2}, {3, 4}]
    run("sample", "set", "tree", "--points", 64, "--parts")
    run("normalize", "tree", "unit")
    pack("unit", "staged", layout="part", no_shuffle=True)
    assert contents("staged", "*.h5") == contents("out", "*.h5")
    pack("out", "one", points=1)
    assert names("staged") == names("one") == names("out")
    assert (
        "0 = leg, 1 = top" in run("sample", "set/table/1.obj", "t.ply", "--parts", "group").stdout
    )
    assert set(read_cloud("t.ply").parts) == {0, 1}


def test_a_seg_file_that_does_not_fit_and_a_mesh_without_parts_are_bad_files():
    for name, labels in (("good", "1\n1\n2\n2\n"), ("short", "1\n2\n"), ("without", None)):
        write(f"set/a/{name}.off", off_text(VERTICES, FACES))
        labels and write(f"set/a/{name}.seg", labels)
    message = run("pack", "set", "out", "--layout", "part", status=1).stderr
    assert "each of 4 faces" in message and "no .seg file" in message and "2 of 3" in message


def test_own_parts_in_the_folder_of_one_of_shapenets_classes():
    write("set/synsetoffset2category.txt", "Plant\t02691156\n")
    write("set/02691156/a.txt", rows_text(np.c_[random_cloud(60), np.arange(60) % 6]))
    pack("set", "out", layout="part", points=60)
    assert set(load_split("out")["pid"][0]) == set(range(6))


@pytest.fixture
def painted():
    write("set/a/m.obj", obj("usemtl red", "", "usemtl picture", ""))
    write("set/a/m.mtl", "newmtl red\nKd 1 0 0\nnewmtl picture\nKd 0 0 1\nmap_Kd Maps\\Wood.PNG\n")
    Path("set/a/maps").mkdir()
    Image.new("RGB", (2, 2), (0, 200, 0)).save("set/a/maps/wood.png")


def assert_colors(out, right=(0, 200, 0)):
    sets = load_split(out)
    assert sets["color"].dtype == np.uint8
    assert (sets["color"] == np.where(x_of(sets)[..., None] < 2, [255, 0, 0], right)).all()


def test_colours_move_no_point_and_survive_every_later_step(painted):
    pack("set", "plain", points=64)
    pack(shutil.make_archive("set", "zip", "set"), "out", points=64, colors=True)
    assert (load_split("out")["data"] == load_split("plain")["data"]).all()
    pack("out", "thin", points=16)
    run("sample", "set", "tree", "--points", 64, "--colors")
    run("normalize", "tree", "unit")
    pack("unit", "staged", points=32)
    for out in ("out", "thin", "staged"):
        assert_colors(out)
    pack("set", "more", points=64, colors=True, augment=2, axes="x,y,z")
    assert (load_split("more")["color"] == load_split("out")["color"]).all()
    pack("set", "npy", points=64, colors=True, layout="npy")
    table, sets = np.load("npy/shapenet_pc/a-m.npy"), load_split("out")
    assert (table == np.hstack([sets["data"][0], sets["color"][0] / 255]).astype("f4")).all()
    assert (load_split("npy")["color"] == sets["color"]).all()


@pytest.mark.parametrize("form", ["npz", "npy", "ply", "txt"])
def test_each_cloud_format_keeps_colours_and_a_pack_says_when_it_drops_them(painted, form):
    run("sample", "set/a/m.obj", f"clouds/a/m.{form}", "--points", 64, "--colors")
    pack("clouds", "out", points=64, colors=True)
    assert_colors("out")
    assert (
        "colours were dropped"
        in run("pack", "clouds", "plain", "--points", 64, "--layout", "text").stdout
    )


def test_a_changed_missing_or_found_texture_makes_the_shape_again(painted):
    def packed():
        return pack("set", "out", points=32, colors=True, overwrite=True)

    assert (packed()["made"], packed()["made"]) == (1, 0)
    Image.new("RGB", (2, 2), (9, 9, 9)).save("set/a/maps/wood.png")
    assert packed()["made"] == 1
    assert_colors("out", (9, 9, 9))
    Path("set/a/maps/wood.png").rename("away.png")
    assert (
        "Wood.PNG" in str(packed()["notes"]) and "Wood.PNG" in Path("out/manifest.json").read_text()
    )
    assert_colors("out", (0, 0, 255))
    Path("away.png").rename("set/a/wood.png")
    packed()
    assert_colors("out", (9, 9, 9))
    write("set/a/m.mtl", "newmtl red\nKd 1 0 0\nnewmtl picture\nKd 1 1 1\n")
    packed()
    assert_colors("out", (255, 255, 255))


def test_without_colors_no_material_is_opened_and_shapes_with_none_are_grey(painted):
    assert pack("set", "plain", points=8)["not_taken"] == 0
    assert json.loads(Path("plain/manifest.json").read_text())["files"][0]["opened"] == []
    write("grey/a/m.off", off_text(VERTICES, FACES))
    np.save("grey/a/c.npy", random_cloud())
    assert "grey: 2" in str(
        pack("grey", "out", points=8, colors=True, axes="x,y,z", layout="npy")["notes"]
    )
    assert (load_split("out")["color"] == 102).all()
    np.save("grey/a/c.npy", np.c_[random_cloud()[:, :4], np.ones((50, 3))])
    assert (
        "--columns"
        in run(
            "pack", "grey", "x", "--colors", "--axes", "x,y,z", "--layout", "npy", status=1
        ).stderr
    )


def test_inspect_shows_materials_and_draws_colours(painted):
    found = report("inspect", "set/a/m.obj", "--plot", "p.png")
    assert found["materials"] == ["picture", "red"] and list(found["textures"].values()) == [True]
    red, green, blue = imread("p.png")[..., :3].T
    assert (
        ((red > 0.6) & (green + blue < 0.1)).mean()
        > 0.005
        < ((green > 0.5) & (red + blue < 0.1)).mean()
    )
    write("set/a/bare.off", off_text(VERTICES, FACES))
    assert report("inspect", "set", "--axes", "x,y,z")["colored"] == 1
