"""What format version 2 stored still opens, packs and gives way."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import ROOT, contents, report, run

from modelnet_tool import load_split, pack

PACK_MESHES = ["pack", "meshes", "--points", 8]
PACK_PAINTED = ["pack", "painted", "--points", 8]
SAMPLE_MESHES = ["sample", "meshes", "--points", 8]
MADE_BY = {
    "pointnet": PACK_MESHES,
    "augmented": [*PACK_MESHES, "--augment", 2],
    "coloured": [*PACK_PAINTED, "--colors"],
    "part": [*PACK_PAINTED, "--layout", "part"],
    "npy": [*PACK_MESHES, "--layout", "npy"],
    "augmented-npy": [*PACK_MESHES, "--layout", "npy", "--augment", 2],
    "npy-coloured": [*PACK_PAINTED, "--layout", "npy", "--colors"],
    "text": [*PACK_MESHES, "--layout", "text", "--cache", 4],
    "part-text": [*PACK_PAINTED, "--layout", "part-text"],
    "part-text-bare": [
        *("pack", "scans", "--points", 8, "--layout", "part-text"),
        *("--columns", "x,y,z,-,-,-,label"),
    ],
    "tree-npy": [*SAMPLE_MESHES, "--format", "npy"],
    "tree-npz": SAMPLE_MESHES,
    "tree-ply": [*SAMPLE_MESHES, "--format", "ply"],
    "tree-txt": [*SAMPLE_MESHES, "--format", "txt"],
    "tree-turned": [
        *("sample", "painted", "--points", 8),
        *("--colors", "--parts", "auto", "--axes", "x,z,-y"),
    ],
    "unit-npz": ["normalize", "tree-npz"],
    "unit-txt": ["normalize", "tree-txt", "--format", "txt"],
    "unit-off": ["normalize", "meshes"],
}
CLOUDS = [name for name in MADE_BY if name != "unit-off"]


@pytest.fixture(autouse=True)
def stored(in_own_folder):
    shutil.copytree(ROOT / "tests/format2", ".", dirs_exist_ok=True)


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    """Starting them would take longer than these small jobs."""
    monkeypatch.setattr("modelnet_tool.execution.workers.usable_cores", lambda: 1)


def splits_of(name):
    return {"train": 6 if name.startswith("augmented") else 2, "test": 2}


def table_of(folder):
    return [json.loads(line) for line in Path(folder, "shapes.jsonl").read_text().splitlines()]


def test_every_stored_folder_has_its_command():
    assert {path.parent.name for path in Path().glob("*/manifest.json")} == MADE_BY.keys()


@pytest.mark.parametrize("name", MADE_BY)
def test_each_opens_whole_and_is_replaced_whole(name):
    found = report("inspect", name)
    assert (found["splits"], found["problems"]) == (splits_of(name), [])
    assert report("pack", name, "again", "--points", 8)["splits"] == splits_of(name)
    command, source, *flags = MADE_BY[name]
    flags += ["--classes", "b"] if command == "pack" else ["--exclude", "gone.txt"]
    Path("gone.txt").write_text("a_0000\nm0\n")
    run(command, source, name, *flags, "--overwrite")
    replaced = contents(name)
    shutil.rmtree(name)
    run(command, source, name, *flags)
    assert replaced == contents(name)


@pytest.mark.parametrize("name", CLOUDS)
def test_each_loads_with_its_labels_and_a_centre_and_scale(name):
    for split, count in splits_of(name).items():
        arrays = load_split(name, split, names=True)
        assert arrays["data"].shape == (count, 8, 3)
        assert (arrays["center"].shape, arrays["scale"].shape) == ((count, 3), (count,))
        assert arrays["class_name"].tolist() == ["ab"[label] for label in arrays["label"][:, 0]]
        assert sorted(set(arrays["class_name"])) == ["a", "b"]


@pytest.mark.parametrize("name", ["pointnet", "coloured", "part"])
def test_shards_load_as_h5py_reads_them_and_pack_to_the_same_bytes(name):
    with h5py.File(f"{name}/ply_data_train0.h5") as file:
        for key, values in load_split(name).items():
            assert values.dtype == file[key].dtype and (values == file[key][:]).all()
    pack(name, "again")
    assert contents("again", "ply_data*") == contents(name, "ply_data*")


def test_files_load_as_numpy_reads_them():
    assert (load_split("npy")["data"][1] == np.load("npy/shapenet_pc/b-b_0000.npy")).all()
    assert (load_split("npy")["scale"] == 1).all() and not load_split("npy")["center"].any()
    bare = load_split("part-text-bare", "test")
    assert "normal" not in bare
    assert (bare["pid"][0] == np.loadtxt("part-text-bare/a/a_0001.txt")[:, 3]).all()
    own = np.load("unit-npz/b/train/b_0000.npz")
    assert (load_split("unit-npz")["center"][1] == own["center"]).all()


@pytest.mark.parametrize("name", ["tree-npz", "tree-ply", "tree-txt", "unit-npz", "unit-txt"])
def test_a_tree_packs_to_the_shards_of_its_day(name):
    assert report("pack", name, "out")["axes"] == "x,z,y"
    for key in ("data", "normal", "label"):
        np.testing.assert_allclose(load_split("out")[key], load_split("pointnet")[key], atol=2e-6)


def test_up_is_unknown_in_a_pack_that_was_never_stood_up():
    assert ": y is up" not in run("pack", "coloured", "unknown").stdout
    assert ": y is up" in run("pack", "pointnet", "known").stdout


def test_a_turn_that_a_tree_has_been_through_is_not_done_again():
    pack("tree-turned", "plain")
    pack("tree-turned", "told", axes="x,z,-y")
    assert contents("told", "*.h5") == contents("plain", "*.h5")
    assert {row["axes"] for row in table_of("told")} == {"x,z,-y"}


@pytest.mark.parametrize(("name", "plain"), [("augmented", "pointnet"), ("augmented-npy", "npy")])
def test_copies_are_told_from_their_originals_and_never_leak(name, plain):
    run("pack", name, "split", "--val-fraction", 0.5, status=2)
    pack(name, "again", points=8)
    rows = [row for row in table_of("again") if row["split"] == "train"]
    assert sorted((row["name"], row["copy"]) for row in rows) == [
        (shape, copy) for shape in ("a_0000", "b_0000") for copy in range(3)
    ]
    originals = load_split(plain, names=True)
    for row, points in zip(rows, load_split("again")["data"], strict=True):
        original = originals["data"][originals["name"] == row["name"]][0]
        distances = np.linalg.norm(points[:, None] - original, axis=2).min(axis=1)
        assert (distances.max() < 1e-5) == (row["copy"] == 0)


def test_one_cloud_keeps_its_record():
    steps = report("inspect", "one.npz")["steps"]
    assert (steps["from"], steps["points"]) == ("off", 8)
