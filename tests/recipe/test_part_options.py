"""--parts, --part-map and --keep in whole jobs, and the advice when a source has no parts."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import report, rows_text, run, write

from modelnet_tool import Mesh, load_split, pack, read_cloud, read_mesh, sample_mesh


def strips(*names, keyword="g"):
    """An OBJ of unit squares side by side: the k-th name's lies at x from k to k + 1."""
    text = ""
    for k, name in enumerate(names):
        text += f"v {k} 0 0\nv {k + 1} 0 0\nv {k + 1} 1 0\nv {k} 1 0\n{keyword} {name}\n"
        text += "f -4 -3 -2 -1\n"
    return text


def source_x(arrays):
    return arrays["data"][..., 0] * arrays["scale"][:, None] + arrays["center"][:, :1]


def names_along_x(folder, row=0):
    """The name of the part of the points on each square that has any."""
    train = load_split(folder)
    names = json.loads(Path(folder, "part_names.json").read_text())
    x, ids = source_x(train)[row], train["pid"][row]
    inside = np.abs(x % 1 - 0.5) < 0.49
    pairs = set(zip(x[inside].astype(int).tolist(), ids[inside].tolist(), strict=True))
    return [(square, part, names[part][1]) for square, part in sorted(pairs)]


def test_a_map_renames_merges_removes_and_orders():
    write("set/chair/m.obj", strips("floor", "leg_1", "leg_2", "arm", "top"))
    write("map.csv", "from,to\ntop,seat\nleg_*,leg\nfloor,-\n*_2,never\n")
    summary = pack("set", "out", layout="part", part_map="map.csv", points=200)
    assert names_along_x("out") == [(1, 1, "leg"), (2, 1, "leg"), (3, 2, "arm"), (4, 0, "seat")]
    assert sum(part["points"] for part in summary["parts"]) == 200
    assert "Faces removed by part_map: 1." in summary["notes"]


def test_a_row_may_be_for_one_shape():
    for name in "ab":
        write(f"set/chair/{name}.obj", strips("p0", "p1"))
    write("map.csv", "a/p0,seat\nb/p1,seat\n*,leg\n")
    pack("set", "out", layout="part", part_map="map.csv", points=50, no_shuffle=True)
    assert names_along_x("out", 0) == [(0, 0, "seat"), (1, 1, "leg")]
    assert names_along_x("out", 1) == [(0, 1, "leg"), (1, 0, "seat")]


@pytest.mark.parametrize("layout", ["pointnet", "npy", "text"])
def test_a_ground_plane_is_left_out_in_any_layout(layout):
    write("set/chair/m.obj", strips("ground", "body"))
    write("set/chair/plain.obj", strips("body").replace("g body\n", ""))
    write("map.csv", "ground,-\n")
    pack("set", "out", layout=layout, part_map="map.csv", points=50)
    train = load_split("out", names=True)
    x = source_x(train)[train["name"].tolist().index("m")]
    assert 1 - 1e-5 < x.min() < 1.1 and "pid" not in train


def test_points_of_a_cloud_are_removed_before_it_is_thinned():
    x = np.arange(90) / 30
    write("set/a/m.txt", rows_text(np.c_[x, x**2 % 1, x * 0, x // 1 + 5]))
    write("map.csv", "5,-\n7,crown\n")
    pack("set", "out", layout="part", part_map="map.csv", points=60)
    assert names_along_x("out") == [(1, 1, "6"), (2, 0, "crown")]
    assert len(np.unique(load_split("out")["data"][0], axis=0)) == 60


def test_a_map_on_a_pack_goes_by_the_names_of_its_parts():
    write("set/chair/m.obj", strips("back", "leg", "seat"))
    pack("set", "first", layout="part", points=99)
    write("map.csv", "seat,top\nback,top\n")
    pack("first", "out", part_map="map.csv")
    assert names_along_x("out") == [(0, 0, "top"), (1, 1, "leg"), (2, 0, "top")]


def painted_box(path, colors):
    box = trimesh.creation.box().subdivide().subdivide()
    box.visual.face_colors = np.resize(np.c_[colors, np.full(len(colors), 255)], (192, 4))
    write(path, box.export(file_type="ply"))


def test_colours_make_parts_unless_they_are_many_or_stored():
    painted_box("set/a/m.ply", [[200, 30, 40], [0, 0, 255]])
    flags = ["--layout", "part", "--parts", "color", "--points", 32]
    parts = report("pack", "set", "out", *flags)["parts"]
    assert [part["name"] for part in parts] == ["#0000ff", "#c81e28"]
    assert "give their parts away" in run("pack", "set", "x", *flags, "--colors", status=2).stderr
    for number in range(2):
        painted_box(f"set/a/n{number}.ply", [[k, number, 9] for k in range(40)])
    assert "at most 64 colours" in run("pack", "set", "x", *flags, status=2).stderr


def write_fields(path):
    x = np.arange(60) / 30
    table = np.c_[x, x**2 % 1, x * 0, x * 0.37, x // 1, x * 0]
    write(path, "x,y,z,intensity,organ,label\n" + rows_text(table, ","))


def write_unnamed(path):
    x = np.arange(60) / 30
    write(path, rows_text(np.c_[x, x**2 % 1, x * 0, x * 0.37, x // 1]))


@pytest.mark.parametrize(
    ("name", "make", "listed"),
    [
        ("m.obj", lambda path: write(path, strips("oak", "steel", keyword="usemtl")), "oak, steel"),
        ("m.csv", write_fields, "intensity, organ"),
        ("m.txt", write_unnamed, "columns: 4, 5"),
    ],
)
def test_the_way_out_of_a_source_with_no_parts_works(name, make, listed):
    make(f"set/a/{name}")
    message = run("pack", "set", "out", "--layout", "part", status=1).stderr
    assert listed in message
    advice = re.search(r"Try (--\S+ [\w,-]+\w)", message)[1]
    run("pack", "set", "out", "--layout", "part", "--points", 40, *shlex.split(advice))
    assert [(square, part) for square, part, _ in names_along_x("out")] == [(0, 0), (1, 1)]


@pytest.mark.parametrize("between", [None, "npz", "ply"])
def test_kept_fields_stay_with_their_points(between):
    write_fields("set/a/m.csv")
    if between:
        run("sample", "set", "tree", "--keep", "intensity", "--format", between, "--points", 30)
        pack("tree", "out", points=9)
    else:
        pack("set", "out", keep=["intensity"], points=9)
    train = load_split("out")
    np.testing.assert_allclose(train["intensity"], 0.37 * source_x(train), atol=1e-6)
    assert read_cloud("set/a/m.csv", keep="organ").fields["organ"].tolist() == [0] * 30 + [1] * 30


@pytest.mark.parametrize(
    "words",
    [
        ["pack", "--layout", "npy", "--keep", "intensity"],
        ["pack", "--layout", "text", "--keep", "intensity"],
        ["sample", "--format", "txt", "--keep", "intensity"],
        ["pack", "--keep", "label"],
        ["pack", "--parts", "organ"],
    ],
)
def test_an_option_that_the_output_has_no_place_for_is_refused(words):
    write_fields("set/a/m.csv")
    assert words[-2] in run(words[0], "set", "out", *words[1:], status=2).stderr


@pytest.mark.parametrize("flags", [["--keep", "intensity"], ["--columns", "x,y,z"]])
def test_options_for_clouds_are_refused_for_meshes_in_a_format_that_holds_both(flags):
    painted_box("set/a/m.ply", [[1, 2, 3]])
    for words in (["pack", "set", "out"], ["sample", "set/a/m.ply", "m.npz"], ["inspect", "set"]):
        assert flags[0] in run(*words, *flags, status=2).stderr


def test_sample_mesh_gives_parts_by_their_words():
    cloud = sample_mesh(read_mesh(write("m.obj", strips("seat", "leg"))), 99, parts="group")
    words = np.array(cloud.part_names)[cloud.parts]
    assert (words == np.where(cloud.points[:, 0] < 1, "seat", "leg")).all()

    square = Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    by_vertex = Mesh(square.vertices, square.triangles, parts=["left", "right", "right", "left"])
    cloud = sample_mesh(by_vertex, 99, parts=True)
    assert (
        cloud.part_names == ("left", "right") and (cloud.parts == (cloud.points[:, 0] > 0.5)).all()
    )
