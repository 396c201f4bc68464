"""What format version 1 stored still opens, packs and gives way."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, contents, report, run, write

from modelnet_tool import load_split

MADE_BY = {
    "pointnet": ["pack", "meshes", "--points", 8],
    "part": ["pack", "scans", "--points", 8, "--layout", "part"],
    "text": ["pack", "meshes", "--points", 8, "--layout", "text"],
    **{
        f"tree-{f}": ["sample", "meshes", "--points", 8, "--format", f]
        for f in ("npz", "ply", "txt")
    },
    "unit-txt": ["normalize", "tree-txt", "--format", "txt"],
    "unit-off": ["normalize", "meshes"],
}


@pytest.fixture(autouse=True)
def stored(in_own_folder):
    shutil.copytree(ROOT / "tests/format1", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", MADE_BY)
def test_each_opens_whole_and_is_replaced_whole(name):
    found = report("inspect", name)
    assert (found["splits"], found["problems"]) == ({"train": 2, "test": 2}, [])
    command, source, *flags = MADE_BY[name]
    flags += ["--classes", "b"] if command == "pack" else ["--axes", "z,x,y"]
    run(command, source, name, *flags, "--overwrite")
    replaced = contents(name)
    shutil.rmtree(name)
    run(command, source, name, *flags)
    assert replaced == contents(name)


@pytest.mark.parametrize("name", ["tree-npz", "tree-ply", "tree-txt", "unit-txt"])
def test_a_tree_packs_to_the_shards_of_its_day(name):
    assert report("pack", name, "out")["axes"] == "x,z,y"
    for key in ("data", "normal", "label"):
        np.testing.assert_allclose(load_split("out")[key], load_split("pointnet")[key], atol=2e-6)


def test_the_other_outputs_are_sources_too():
    assert report("pack", "unit-off", "a", "--points", 8)["axes"] == "x,z,y"
    assert load_split("text")["data"].shape == (2, 8, 3)
    run("pack", "pointnet", "c")
    assert all((load_split("c")[k] == v).all() for k, v in load_split("pointnet").items())
    run("pack", "text", "b", "--points", 8, "--no-shuffle")
    expected = np.loadtxt("text/a/a_0000.txt", delimiter=",")[:, :3]
    np.testing.assert_allclose(load_split("b")["data"][0], expected, atol=2e-6)
    assert load_split("part")["pid"].shape == (2, 8)


def test_one_cloud_keeps_its_record():
    steps = report("inspect", "one.npz")["steps"]
    assert (steps["from"], steps["center"], steps["normals"]) == ("off", "centroid", "outward")
    write("set/a/one.npz", Path("one.npz").read_bytes())
    run("pack", "set", "out")
    assert (
        load_split("out")["data"][0] == np.load("one.npz")["points"][:, [0, 2, 1]].astype("f4")
    ).all()


def test_a_moved_pack_gets_new_lists_but_an_edited_list_is_kept():
    flags = ["--points", 8, "--layout", "pointnet"]
    shutil.copytree("pointnet", "moved")
    assert "changed since" not in run("pack", "meshes", "moved", *flags, "--overwrite").stdout
    assert Path("moved/train_files.txt").read_text() == "moved/ply_data_train0.h5\n"
    write("pointnet/train_files.txt", "pointnet/ply_data_train0.h5\nmine.h5\n")
    assert (
        "train_files.txt: changed since"
        in run("pack", "meshes", "pointnet", *flags, status=1).stderr
    )
