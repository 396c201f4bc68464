"""What this tool wrote is listed from its manifest and table, and loads as it was written."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import contents, lump, off_text, report, run, write

from modelnet_tool import DataError, load_split, pack

# The class, split and name of each shape.
ODD = [
    ("license_plate", "train", "license_plate_1"),
    ("license_plate", "test", "readme"),
    ("a-b", "train", "drop_test"),
    ("a-b", "train", "x_val"),
    ("a-b", "train", "v1.2"),
    ("a-b", "test", "shape_names"),
]
OUTPUTS = {
    "pointnet": ["pack"],
    "text": ["pack", "--layout", "text"],
    "npy": ["pack", "--layout", "npy"],
    "tree": ["sample", "--format", "txt"],
}


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    """Starting them would take longer than these small jobs."""
    monkeypatch.setattr("modelnet_tool.execution.workers.usable_cores", lambda: 1)


def make(kind, *flags, out="out"):
    for seed, shape in enumerate(ODD):
        write("source/{}/{}/{}.off".format(*shape), off_text(*lump(seed)))
    command, *own = OUTPUTS[kind]
    run(command, "source", out, "--points", 8, *own, *flags)


def table_of(folder):
    return [json.loads(line) for line in Path(folder, "shapes.jsonl").read_text().splitlines()]


def shapes_in(folder):
    found = []
    for split in ("train", "test"):
        arrays = load_split(folder, split, names=True)
        found += [(c, split, n) for c, n in zip(arrays["class_name"], arrays["name"], strict=True)]
    return sorted(found)


@pytest.mark.parametrize("kind", OUTPUTS)
def test_no_shape_is_lost_or_renamed_for_the_look_of_its_name(kind):
    make(kind)
    pack("out", "again", points=8)
    assert shapes_in("out") == shapes_in("again") == sorted(ODD)
    assert report("inspect", "out")["splits"] == {"train": 4, "test": 2}


@pytest.mark.parametrize("kind", OUTPUTS)
def test_centre_and_scale_lead_back_to_the_first_source(kind):
    make(kind, "--method", "vertex")
    pack("out", "again", points=5, method="fps")
    for folder in ("out", "again"):
        arrays = load_split(folder, names=True)
        rows = [row for row in table_of(folder) if row["split"] == "train"]
        assert arrays["name"].tolist() == [row["name"] for row in rows]
        places = arrays["data"] * arrays["scale"][:, None, None] + arrays["center"][:, None]
        for row, points in zip(rows, places, strict=True):
            vertices, _ = lump(ODD.index((row["class"], "train", row["name"])))
            turned = vertices[:, ["xyz".index(axis) for axis in row["axes"].split(",")]]
            assert np.linalg.norm(points[:, None] - turned, axis=2).min(axis=1).max() < 1e-4
            assert row["source"] == f"{row['class']}/train/{row['name']}.off"


@pytest.mark.parametrize("kind", OUTPUTS)
def test_further_columns_are_loaded_and_carried_on(kind):
    lines = [f"{name},{seed},{seed or ''},about {name},x" for seed, (*_, name) in enumerate(ODD)]
    write("labels.csv", "\n".join(["name,count,mass,caption,scale", *lines]))
    make(kind, "--labels", "labels.csv")
    pack("out", "again", points=8)
    for folder in ("out", "again"):
        arrays = load_split(folder, names=True)
        seeds = [[name for *_, name in ODD].index(name) for name in arrays["name"]]
        assert arrays["count"].tolist() == seeds and arrays["count"].dtype.kind == "i"
        np.testing.assert_array_equal(arrays["mass"], [seed or np.nan for seed in seeds])
        assert arrays["caption"].tolist() == [f"about {name}" for name in arrays["name"]]
        assert set(arrays["column_scale"]) == {"x"} and arrays["scale"].dtype == float
        assert "caption" not in load_split(folder)


@pytest.mark.parametrize("kind", ["pointnet", "text", "npy"])
def test_copies_are_loaded_under_their_shapes_name_and_follow_it(kind):
    make(kind, "--augment", 2)
    training = [shape for shape in ODD if shape[1] == "train"]
    assert shapes_in("out") == sorted(ODD + 2 * training)
    pack("out", "again", points=8, val_fraction=0.3)
    (moved,) = load_split("again", "val", names=True)["name"]
    left = load_split("again", names=True)["name"]
    assert moved not in left and len(left) == 9


@pytest.mark.parametrize("kind", ["pointnet", "npy", "tree"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("{}\n")])
def test_a_lost_or_changed_table_is_refused_with_a_way_out(kind, harm):
    make(kind)
    harm(Path("out/shapes.jsonl"))
    assert "remove manifest.json" in run("pack", "out", "again", status=1).stderr
    assert "table of shapes" in run("inspect", "out", status=1).stderr
    with pytest.raises(DataError, match="table of shapes"):
        load_split("out")
    Path("out/manifest.json").unlink()
    run("pack", "out", "again", "--points", 8)


def test_a_tree_takes_added_files_and_names_those_that_are_gone():
    make("tree")
    shutil.copy("out/a-b/train/x_val.txt", write("out/new/val/mine.txt", ""))
    write("out/notes.md", "")
    Path("out/a-b/train/v1.2.txt").unlink()
    flags = ["--axes", "x,z,y", "--points", 8]
    assert "v1.2.txt: there is no such file" in run("pack", "out", "b", *flags, status=1).stderr
    assert "not taken: 1 (notes.md)" in run("pack", "out", "b", *flags, "--skip-bad").stdout
    assert load_split("b", "val", names=True)["class_name"].tolist() == ["new"]


def test_an_added_file_with_a_shapes_name_is_refused_until_a_pattern_chooses():
    make("tree")
    shutil.copy("out/a-b/train/x_val.txt", "out/a-b/train/x_val.xyz")
    assert "both name the shape a-b/x_val" in run("pack", "out", "b", status=1).stderr
    assert pack("out", "b", pattern="{class}/{split}/{name}.txt")["shapes"] >= 4


def test_a_zipped_pack_of_files_gives_the_same():
    make("npy", out="wrap/out")
    shutil.make_archive("set", "zip", "wrap")
    pack("wrap/out", "one", points=8)
    pack("set.zip", "two", points=8)
    assert contents("one", "ply*") == contents("two", "ply*")


def test_an_edited_list_is_not_passed_over_in_silence():
    make("npy")
    assert "Edited lists" not in run("pack", "out", "one", "--points", 8).stdout
    write("out/test.txt", "")
    assert "not followed (test.txt)" in run("pack", "out", "two", "--points", 8).stdout


def test_a_shard_whose_labels_were_edited_goes_by_them():
    make("pointnet")
    with h5py.File("out/ply_data_train0.h5", "a") as file:
        file["label"][:] = 1
    assert "Shards edited" in run("pack", "out", "again", "--axes", "x,y,z").stdout
    for folder in ("out", "again"):
        assert set(load_split(folder, names=True)["class_name"]) == {"license_plate"}


def test_a_pattern_chooses_among_our_shards():
    make("pointnet")
    assert pack("out", "again", pattern="*test*.h5")["splits"] == {"test": 2}
