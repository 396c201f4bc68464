"""shapes.jsonl says what each row is, and leads back to its first source."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import distance_to_faces, rows_text, run, write
from specks import class_of, make_specks, name_of, number_of, speck_cloud, speck_mesh

import modelnet_tool as mt

LAYOUTS = ["pointnet", "part", "npy", "text", "part-text"]
KEYS = ["name", "class", "split", "copy", "source", "axes", "center", "scale", "columns"]


def pack(source, out, **options):
    return mt.pack(source, out, workers=1, **options)


def table_of(folder, split):
    rows = map(json.loads, Path(folder, "shapes.jsonl").read_text().splitlines())
    return [row for row in rows if row["split"] == split]


def turned(points, axes):
    columns = []
    for axis in axes.split(","):
        columns.append(points[:, "xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1))
    return np.column_stack(columns)


def assert_table_is_true(folder, axes, suffix="off"):
    """Each line is of the shape that its row's points show, and puts them back on that shape."""
    for split, count in (("train", 8), ("test", 4)):
        rows, sets = table_of(folder, split), mt.load_split(folder, split, names=True)
        assert len(rows) == len(sets["data"]) == count
        assert sets["name"].tolist() == [row["name"] for row in rows]
        assert sets["center"].tolist() == [row["center"] for row in rows]
        assert sets["scale"].tolist() == [row["scale"] for row in rows]
        for row, points in zip(rows, sets["data"], strict=True):
            number = number_of(points)
            assert list(row) == KEYS and (row["copy"], row["axes"]) == (0, axes)
            assert (row["name"], row["class"]) == (name_of(number), class_of(number))
            assert row["source"] == f"{class_of(number)}/{split}/{name_of(number)}.{suffix}"
            back = points.astype(float) * row["scale"] + row["center"]
            assert distances_to_source(back, number, axes, suffix).max() < 5e-5


def distances_to_source(points, number, axes, suffix):
    if suffix == "xyz":
        source = turned(speck_cloud(number), axes)
        return np.linalg.norm(points[:, None] - source, axis=2).min(axis=1)
    vertices, faces = speck_mesh(number)
    triangles = turned(vertices, axes)[faces]
    each = [distance_to_faces(points, np.repeat([one], len(points), 0)) for one in triangles]
    return np.min(each, axis=0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_line_leads_from_its_row_back_to_the_source(layout):
    options = {"shard_size": 3} if layout in ("pointnet", "part") else {}
    pack(make_specks("set", test=2), "out", layout=layout, points=12, **options)
    assert_table_is_true("out", "x,z,y")
    assert all(row["columns"] == {} for row in table_of("out", "train"))


@pytest.mark.parametrize(
    "options", [{"no_normalize": True}, {"center": "box", "scale": "diagonal"}, {"scale": 40}]
)
def test_it_does_so_however_shapes_are_centred_and_scaled(options):
    pack(make_specks("set", clouds=True, test=2), "out", points=12, axes="-y,z,x", **options)
    assert_table_is_true("out", "-y,z,x", "xyz")


@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("second", ["pointnet", "text"])
def test_a_pack_of_a_pack_leads_back_to_the_first_source(first, second):
    pack(make_specks("set", test=2), "first", layout=first, points=24)
    pack("first", "out", layout=second, points=9, center="box")
    assert_table_is_true("out", "x,z,y")


def test_turns_add_up():
    pack(make_specks("set", test=2), "first", points=12)
    pack("first", "out", axes="-z,y,x")
    assert_table_is_true("out", "-y,z,x")


@pytest.mark.parametrize("form", ["npz", "npy", "ply", "txt"])
def test_a_pack_of_a_tree_leads_back_to_the_first_source(form):
    run("sample", make_specks("set", test=2), "tree", "--points", 24, "--workers", 1)
    run("normalize", "tree", "unit", "--format", form, "--workers", 1)
    assert_table_is_true("tree", "x,y,z")
    assert_table_is_true("unit", "x,y,z")
    pack("unit", "out", points=9)
    assert_table_is_true("out", "x,z,y")


def test_a_pack_of_normalised_meshes_leads_back_to_the_first_source():
    run("normalize", make_specks("set", test=2), "unit", "--axes", "x,z,-y", "--workers", 1)
    pack("unit", "out", points=12)
    assert_table_is_true("out", "x,z,-y")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_copies_are_numbered_and_keep_the_name_and_place_of_their_original(layout):
    pack(make_specks("set", test=2), "out", layout=layout, points=12, augment=2, jitter=0.0005)
    rows, data = table_of("out", "train"), mt.load_split("out")["data"]
    assert [row["name"] for row in rows] == [name_of(number_of(points)) for points in data]
    originals = {row["name"]: row for row in rows if row["copy"] == 0}
    assert sorted((row["name"], row["copy"]) for row in rows) == [
        (name, copy) for name in sorted(originals) for copy in range(3)
    ]
    for row, points in zip(rows, data, strict=True):
        assert row | {"copy": 0} == originals[row["name"]]
        back = points.astype(float) * row["scale"] + row["center"]
        on_source = distances_to_source(back, number_of(points), "x,z,y", "off").max() < 5e-5
        assert on_source == (row["copy"] == 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_further_columns_go_with_their_shapes_into_later_packs(layout):
    lines = [f'{name_of(n)},"shape, no. {n}",{n / 4},{n}\n' for n in range(12)]
    table = write("table.csv", "name,caption,mass,scale\n" + "".join(lines))
    pack(make_specks("set"), "out", layout=layout, points=12, labels=table)
    pack("out", "again")
    for folder in ("out", "again"):
        sets = mt.load_split(folder, names=True)
        numbers = [number_of(points) for points in sets["data"]]
        assert [row["columns"] for row in table_of(folder, "train")] == [
            {"caption": f"shape, no. {n}", "mass": n / 4, "scale": n} for n in numbers
        ]
        assert sets["caption"].tolist() == [f"shape, no. {n}" for n in numbers]
        assert sets["mass"].tolist() == [n / 4 for n in numbers]
        assert sets["column_scale"].tolist() == numbers


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shapes_of_one_name_all_keep_it(layout):
    places = [("a", "train"), ("a", "test"), ("b", "train"), ("b", "test")]
    for number, (class_name, split) in enumerate(places):
        write(f"set/{class_name}/{split}/001.xyz", rows_text(speck_cloud(number)))
    pack("set", "out", layout=layout, points=12)
    for split in ("train", "test"):
        rows, data = table_of("out", split), mt.load_split("out", split)["data"]
        assert [row["name"] for row in rows] == ["001", "001"]
        assert [(row["class"], split) for row in rows] == [places[number_of(p)] for p in data]


def test_a_shape_from_python_has_no_source():
    pack([mt.Shape("one", mt.Mesh(*speck_mesh(0)))], "out", points=12)
    pack("out", "again", points=9)
    for folder in ("out", "again"):
        [row] = table_of(folder, "train")
        assert (row["name"], row["class"], row["source"]) == ("one", "unlabeled", None)
