"""Ordinary commands that could end well and yet give data that spoils a result."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from helpers import (
    contents,
    lump,
    make_source,
    off_text,
    random_cloud,
    report,
    rows_text,
    run,
    write,
)
from scenes import encoded
from specks import corners_of, make_specks, name_of, number_of, speck_cloud, speck_mesh

import modelnet_tool as mt

LAYOUTS = ["pointnet", "part", "npy", "text", "part-text"]
TEXTURED = "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl paint\nf 1/1 2/1 3/1\n"
TWO_GROUPS = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\ng leg\nf 1 2 3\ng seat\nf 1 2 4\n"


def pack(source, out, **options):
    return mt.pack(source, out, workers=1, **options)


def long_leg(points):
    """The direction of a shape of specks' long leg, which is its up."""
    right, long, _ = corners_of(points)
    return np.rint((long - right) / np.linalg.norm(long - right)).tolist()


def write_textured(folder, color):
    write(f"{folder}/m.obj", TEXTURED)
    write(f"{folder}/m.mtl", "newmtl paint\nmap_Kd m.png\n")
    write(f"{folder}/m.png", encoded([[color]]))


def write_shard(path, data, labels=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as shard:
        shard["data"] = np.float32(data)
        shard["label"] = np.uint8(labels or [0] * len(data))[:, None]


def unit_rows(count, seed=0):
    """(count, 16, 3) clouds that are centred on their mean and have the radius 1."""
    rows = np.random.default_rng(seed).exponential(size=(count, 16, 3))
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=2).max(axis=1)[:, None, None]


# Axes


@pytest.mark.parametrize("preset", ["modelnet40", "pointnet-1024", "modelnet40-text", "shapenet55"])
@pytest.mark.parametrize("suffix", ["off", "glb"])
def test_a_preset_stands_each_format_upright(preset, suffix):
    vertices, faces = speck_mesh(3)
    if suffix == "off":
        write("set/a/a_1.off", off_text(vertices, faces))
    else:
        on_y = trimesh.Trimesh(vertices[:, [0, 2, 1]] * [1, 1, -1], faces)
        write("set/a/a_1.glb", on_y.export(file_type="glb"))
    run("pack", "set", "out", "--config", preset, "--points", 32, "--workers", 1)
    assert long_leg(mt.load_split("out")["data"][0]) == [0, 1, 0]


@pytest.mark.parametrize("form", ["npz", "npy", "ply", "txt"])
@pytest.mark.parametrize("first", ["sample", "normalize"])
def test_the_same_axes_given_twice_turn_once(first, form):
    write("set/a/scan.xyz", rows_text(speck_cloud(2)[:, :3]))
    points = ["--points", 12] if first == "sample" else []
    run(first, "set", "tree", "--axes", "x,z,-y", "--format", form, "--workers", 1, *points)
    run("normalize", "tree", "unit", "--axes", "x,z,-y", "--workers", 1)
    for source in ("tree", "unit"):
        pack(source, f"{source}_out", axes="x,z,-y", points=12)
        assert long_leg(mt.load_split(f"{source}_out")["data"][0]) == [0, 1, 0]


def test_a_summary_does_not_call_toppled_shapes_upright():
    write("set/a/m.off", off_text(*speck_mesh(0)))
    assert "y is up" in run("pack", "set", "upright", "--points", 8).stdout
    toppled = run("pack", "set", "toppled", "--points", 8, "--axes", "x,y,z").stdout
    assert "y is up" not in toppled and "on their side" in toppled


# Classes and splits


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("given_by", ["table", "floats", "json", "folders"])
def test_classes_that_are_numbers_keep_their_order(layout, given_by):
    source, labels = make_specks("set"), None
    if given_by == "folders":
        for number in range(12):
            write(f"numbered/{number}/s{number}.xyz", rows_text(speck_cloud(number)))
        source = "numbered"
    elif given_by == "json":
        labels = write("table.json", json.dumps({str(n): [name_of(n)] for n in range(12)}))
    else:
        ending = ".0" if given_by == "floats" else ""
        rows = "".join(f"{name_of(n)},{n}{ending}\n" for n in range(12))
        labels = write("table.csv", "name,label\n" + rows)
    pack(source, "out", labels=labels, layout=layout, points=8)
    sets = mt.load_split("out")
    assert sets["label"][:, 0].tolist() == [number_of(row) for row in sets["data"]]


@pytest.mark.parametrize(("separator", "value"), [(",", "1.943"), (";", "1,943"), (",", "2e-3")])
def test_measurements_are_not_classes(separator, value):
    rows = [("name", "label"), ("a_0000", "2"), ("a_0001", value)]
    table = write("table.csv", "".join(separator.join(row) + "\n" for row in rows))
    with pytest.raises(mt.ModelNetError, match=r"table\.csv"):
        pack(make_specks("set"), "out", labels=table, points=8)


@pytest.mark.parametrize("option", ["test_fraction", "val_fraction"])
def test_a_split_that_would_be_empty_is_refused(option):
    for class_name in "abc":
        write(f"set/{class_name}/{class_name}_1.off", off_text(*lump(0)))
    with pytest.raises(mt.ModelNetError, match=r"empty|no shape"):
        pack("set", "out", points=8, **{option: 0.2})
    assert not Path("out/manifest.json").exists()


def test_a_source_with_only_a_train_folder_can_be_given_a_test_split():
    summary = pack(make_source("set", train=4, test=0), "out", points=8, test_fraction=0.25)
    assert summary["splits"] == {"train": 9, "test": 3}


# Other people's shards


@pytest.mark.parametrize(("radius", "shift"), [(25, 0), (0.3, 0), (1, 40)])
def test_shards_that_are_not_normalised_get_normalised(radius, shift):
    rows = unit_rows(3)
    write_shard("theirs/ply_data_train0.h5", rows * radius + shift)
    pack("theirs", "out", no_shuffle=True)
    sets = mt.load_split("out")
    np.testing.assert_allclose(sets["data"], rows, atol=1e-4)
    back = sets["data"] * sets["scale"][:, None, None] + sets["center"][:, None]
    np.testing.assert_allclose(back, rows * radius + shift, atol=1e-4)


@pytest.mark.parametrize("name", ["test.h5", "modelnet_test.hdf5", "extra.h5"])
def test_a_shard_with_another_name_is_taken_or_mentioned(name):
    write_shard("theirs/ply_data_train0.h5", unit_rows(3))
    write_shard(f"theirs/{name}", unit_rows(2, seed=1))
    try:
        summary = pack("theirs", "out")
    except mt.ModelNetError as error:
        assert name.partition(".")[0].replace("_test", "") in str(error)
    else:
        assert summary["shapes"] == 5 or name in str(summary["notes"])


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_dataset_that_lies_in_another_file_is_read_from_there_or_refused(compression):
    rows = np.float32(unit_rows(3))
    Path("theirs").mkdir()
    with h5py.File("points.bin", "w") as other:
        other.create_dataset("data", data=rows, chunks=(1, 16, 3), compression=compression)
    with h5py.File("theirs/ply_data_train0.h5", "w") as shard:
        shard["data"] = h5py.ExternalLink(str(Path("points.bin").resolve()), "data")
        shard["label"] = np.zeros((3, 1), "u1")
        shard["spare"] = np.ones((3, 4000), "f4")
    try:
        pack("theirs", "out", no_shuffle=True)
    except mt.ModelNetError as error:
        assert "link" in str(error)
    else:
        np.testing.assert_allclose(mt.load_split("out")["data"], rows, atol=1e-6)


# Stale output


@pytest.mark.parametrize("center", ["centroid", "box"])
def test_a_centre_that_is_added_for_shards_is_applied(center):
    rows = unit_rows(3) + np.array([0.2, 0, 0])
    write_shard(
        "theirs/ply_data_train0.h5", rows / np.linalg.norm(rows, axis=2).max(1)[:, None, None]
    )
    pack("theirs", "out")
    pack("theirs", "out", center=center, overwrite=True)
    data = mt.load_split("out")["data"]
    middle = data.mean(axis=1) if center == "centroid" else data.min(axis=1) + data.max(axis=1)
    np.testing.assert_allclose(middle, 0, atol=1e-6)


@pytest.mark.parametrize("kept_in", ["zip", "links"])
def test_the_same_mesh_with_other_textures_is_made_again(kept_in):
    write_textured("set/red", [255, 0, 0])
    write_textured("set/blue", [0, 0, 255])
    if kept_in == "zip":
        source = shutil.make_archive("set", "zip", "set")
    else:
        source = "set"
        Path("set/blue/m.obj").unlink()
        Path("set/blue/m.obj").hardlink_to("set/red/m.obj")
    for folder, color in (("red", [255, 0, 0]), ("blue", [0, 0, 255])):
        pack(source, "out", pattern=folder + "/{name}.obj", colors=True, points=8, overwrite=True)
        assert (mt.load_split("out")["color"] == color).all()


# Names


@pytest.mark.parametrize("layout", [*LAYOUTS, "txt", "npy tree"])
def test_no_shape_of_ours_is_lost_by_its_name(layout):
    places = ["license_plate/license_plate_0001", "readme/readme", "a/drop_test", "a/x_val"]
    places += ["a/train", "a/filelist", "a/shape_names", "a/coord", "citation/citation_0001"]
    for number, place in enumerate(places):
        write(f"set/{place}.xyz", rows_text(speck_cloud(number)))
    options = {"pattern": "{class}/{name}.xyz", "points": 12}
    if layout in LAYOUTS:
        pack("set", "out", layout=layout, **options)
    else:
        flags = [f"--{name}={value}" for name, value in options.items()]
        run("sample", "set", "out", "--format", layout[:3], "--workers", 1, *flags)
    pack("out", "again", axes="x,y,z")
    for folder in ("out", "again"):
        sets = mt.load_split(folder, names=True)
        found = {
            number_of(points): f"{class_name}/{name}"
            for points, class_name, name in zip(
                sets["data"], sets["class_name"], sets["name"], strict=True
            )
        }
        assert found == dict(enumerate(places))


# Parts and colours


def test_normalize_says_what_meshes_lose_and_a_part_layout_refuses_them():
    write("set/a/chair.obj", TWO_GROUPS)
    write_textured("set/a", [255, 0, 0])
    notes = str(report("normalize", "set", "unit")["notes"])
    assert "colours" in notes and "parts" in notes
    with pytest.raises(mt.ModelNetError, match="parts"):
        pack("unit", "out", layout="part", points=8)


def test_a_source_in_which_no_shape_has_two_parts_is_refused():
    for name in "pq":
        write(f"set/a/{name}.obj", TWO_GROUPS.replace("g seat\n", ""))
    with pytest.raises(mt.ModelNetError, match="leg"):
        pack("set", "out", layout="part", points=8)


@pytest.mark.parametrize("layout", ["part", "part-text"])
@pytest.mark.parametrize("classes", [("x", "y"), ("x", "x"), ("b", "a")])
def test_new_classes_keep_the_names_of_a_packs_parts(layout, classes):
    write("set/a/p.obj", TWO_GROUPS)
    write("set/b/q.obj", TWO_GROUPS.replace("seat", "top"))
    pack("set", "first", layout=layout, points=16)
    table = write("table.csv", "name,class\np,{}\nq,{}\n".format(*classes))
    pack("first", "out", layout=layout, labels=table)
    names = json.loads(Path("out/part_names.json").read_text())
    sets = mt.load_split("out", names=True)
    for name, class_name, ids in zip(sets["name"], sets["class_name"], sets["pid"], strict=True):
        expected = {(class_name, "leg"), (class_name, "seat" if name == "p" else "top")}
        assert {tuple(names[part]) for part in ids} == expected


@pytest.mark.parametrize("layout", ["pointnet", "npy"])
@pytest.mark.parametrize("missing", [0.0, np.nan])
@pytest.mark.parametrize("share", [0.2, 0.6])
def test_points_without_a_normal_stay(layout, missing, share):
    table = random_cloud(100)
    table = table[table[:, 2].argsort()]
    table[: int(100 * share), 3:] = missing
    write("set/a/scan.txt", "x y z nx ny nz\n" + rows_text(table))
    pack("set", "out", layout=layout, points=100, no_normalize=True)
    sets = mt.load_split("out")
    order = sets["data"][0, :, 2].argsort()
    np.testing.assert_allclose(sets["data"][0, order], table[:, :3], atol=1e-6)
    if layout == "pointnet":
        np.testing.assert_allclose(sets["normal"][0, order], np.nan_to_num(table[:, 3:]), atol=1e-6)


@pytest.mark.parametrize("layout", ["pointnet", "npy"])
def test_false_turns_off_the_colours_of_a_source(layout):
    write_textured("set/a", [255, 0, 0])
    run("sample", "set", "tree", "--colors", "--points", 8)
    pack("tree", "with", layout=layout, colors=True)
    assert "color" in mt.load_split("with")
    for source in ("set", "tree", "with"):
        pack(source, f"{source}_out", layout=layout, points=8, colors=False)
        assert "color" not in mt.load_split(f"{source}_out")


@pytest.mark.parametrize("color", [[255, 0, 0], [200, 30, 40], [0, 0, 0]])
def test_the_colours_of_our_npy_are_not_turned_as_normals(color):
    write_textured("set/a", color)
    pack("set", "out", layout="npy", points=8, colors=True)
    [cloud] = [np.load(path) for path in Path("out").glob("*/*.npy")]
    for points in (cloud, cloud[None]):
        turned = mt.rotate(points, 1)
        assert (turned[..., 3:] == points[..., 3:]).all() and (turned != points).any()
    assert (mt.load_split("out")["color"] == color).all()


# The source


@pytest.mark.parametrize("out", ["s/chair", "s/chair/train", "s/chair/new"])
@pytest.mark.parametrize("option", ["classes", "exclude", "labels", "pattern"])
def test_output_never_hides_shapes_that_this_run_leaves_out(out, option):
    for class_name in ("chair", "table"):
        write(f"s/{class_name}/train/{class_name}_1.off", off_text(*lump(len(option))))
    values = {
        "classes": "table",
        "exclude": write("drop.txt", "chair_1\n"),
        "labels": write("table.csv", "name,class\ntable_1,table\n"),
        "pattern": "table/{split}/{name}.off",
    }
    before = contents("s")
    try:
        pack("s", out, points=8, overwrite=True, **{option: values[option]})
    except mt.ModelNetError:
        assert contents("s") == before
    assert pack("s", "whole", points=8)["classes"] == {"chair": 1, "table": 1}


# What loaders open


def test_the_part_layout_has_every_list_and_names_the_splits_that_trainers_will_miss():
    notes = str(pack(make_specks("set", test=2), "out", layout="part", points=8)["notes"])
    lists = [Path(f"out/{s}_hdf5_file_list.txt").read_text() for s in ("train", "test", "val")]
    assert [text.split() for text in lists] == [["ply_data_train0.h5"], ["ply_data_test0.h5"], []]
    assert "val_fraction" in notes


def test_part_text_has_a_folder_for_each_class_that_it_lists():
    classes = write("classes.txt", "a\nabsent\nb\n")
    pack(make_specks("set"), "out", layout="part-text", points=8, classes=classes)
    lines = Path("out/synsetoffset2category.txt").read_text().splitlines()
    assert len(lines) == 3 and all(Path("out", line.split()[1]).is_dir() for line in lines)
    for split in ("train", "test", "val"):
        assert Path(f"out/train_test_split/shuffled_{split}_file_list.json").is_file()
