"""The layouts with a file for each shape, read by the rules of the loaders that use them."""

import json
import os
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    contents,
    lump,
    make_source,
    off_text,
    random_cloud,
    report,
    rows_text,
    run,
    textbook_fps,
    write,
)

from modelnet_tool import load_split, normalize_cloud, pack, read_mesh, sample_mesh

MODELNET10 = ["bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa"]
MODELNET10 += ["table", "toilet"]


def expected(path, points, center="centroid", **options):
    cloud = normalize_cloud(
        sample_mesh(read_mesh(path), points, axes="auto", **options), center=center
    )
    return np.hstack([cloud.points, cloud.normals])


def shapenet55(root, split):
    """As Point-BERT, Point-MAE and PoinTr: every line counts, and is cut at dashes and dots."""
    for line in Path(root, f"{split}.txt").read_text().splitlines(keepends=True):
        pieces = line.strip().split("-")
        yield (
            pieces[0],
            pieces[1].partition(".")[0],
            np.load(Path(root, "shapenet_pc", line.strip())),
        )


def test_npy_is_read_as_shapenet55():
    source = make_source("set", ["02691156", "night-stand"], 2, 1)
    assert pack(source, "out", layout="npy")["points"] == 8192
    for split, count in (("train", 4), ("test", 2)):
        loaded, paths = list(shapenet55("out", split)), sorted(source.glob(f"*/{split}/*"))
        assert len(loaded) == count
        for (class_name, _, points), path in zip(loaded, paths, strict=True):
            assert class_name == path.parts[1].replace("-", "_") and points.dtype == np.float32
            np.testing.assert_allclose(points, expected(path, 8192)[:, :3], atol=1e-6)
    assert Path("out/shape_names.txt").read_text() == "02691156\nnight_stand\n"


def test_shapes_of_one_name_get_a_file_each_and_classes_must_stay_apart():
    for path in ("a/train/x", "a/test/x", "a/train/x_2"):
        write(f"set/{path}.off", off_text(*lump(len(path))))
    assert pack("set", "out", layout="npy", points=8, augment=1)["files"] == 5
    assert len(os.listdir("out/shapenet_pc")) == 5
    for name in ("b-c", "b_c"):
        write(f"set/{name}/train/x.off", off_text(*lump(0)))
    assert (
        "would both be written as 'b_c'"
        in run("pack", "set", "x", "--layout", "npy", status=1).stderr
    )


def modelnet(root, split, prefix="modelnet40"):
    """As Point-BERT, Point-MAE and Pointcept: the class is the name up to its last underscore."""
    classes = Path(root, f"{prefix}_shape_names.txt").read_text().split()
    for name in np.loadtxt(Path(root, f"{prefix}_{split}.txt"), dtype=str):
        class_name = name.rpartition("_")[0]
        table = np.loadtxt(Path(root, class_name, f"{name}.txt"), delimiter=",").astype("f4")
        yield table, classes.index(class_name)


def test_the_cache_holds_what_the_loaders_would_have_read(source):
    pack(source, "out", layout="text", points=64, cache=16)
    for split in ("train", "test"):
        data = Path(f"out/modelnet40_{split}_16pts_fps.dat").read_bytes()
        (clouds, labels), read = pickle.loads(data), list(modelnet("out", split))
        assert isinstance(clouds, list) and len(clouds) == len(labels) == len(read)
        for cloud, label, (table, number) in zip(clouds, labels, read, strict=True):
            assert (
                cloud.dtype == np.float32 and cloud.flags.writeable and (cloud == table[:16]).all()
            )
            assert (label.dtype, label.tolist()) == (np.int32, [number])
        modules = {arg for op, arg, _ in pickletools.genops(data) if op.name == "GLOBAL"}
        assert modules == {"numpy ndarray", "builtins bytearray"}
    first = expected(source / "a/test/a_0004.off", 64, "sphere", surface="visible")
    np.testing.assert_allclose(clouds[0], first[:16], atol=1e-6)

    pack(source, "out", layout="text", points=64, cache=16, classes="c,b,a", overwrite=True)
    assert pickle.loads(Path("out/modelnet40_test_16pts_fps.dat").read_bytes())[1][0] == [2]
    assert (
        pack(source, "out", layout="text", points=64, classes="c,b,a", overwrite=True)["made"] == 0
    )
    assert not list(Path("out").glob("*.dat"))


def test_modelnet10s_lists_come_where_all_its_classes_are():
    source = make_source("set", ["airplane", *MODELNET10], 2, 0)
    pack(source, "out", layout="text", points=8)
    assert [label for _, label in modelnet("out", "train", "modelnet10")] == sorted(
        [*range(10)] * 2
    )
    assert Path("out/modelnet40_test.txt").read_text() == ""
    assert len(pack("out", "again", points=8)["classes"]) == 11
    pack(source, "few", layout="text", points=8, classes=MODELNET10[1:])
    assert not list(Path("few").glob("modelnet10*"))


def shapenet_part(root, split):
    """As PointNet++ and Point-MAE: a file is of a split if any class lists its name there."""
    rows = [
        line.split() for line in Path(root, "synsetoffset2category.txt").read_text().splitlines()
    ]
    listed = json.loads(Path(root, f"train_test_split/shuffled_{split}_file_list.json").read_text())
    names = {entry.split("/")[2] for entry in listed}
    for label, (_, folder) in enumerate(rows):
        for name in sorted(os.listdir(Path(root, folder))):
            if name[:-4] in names:
                yield np.loadtxt(Path(root, folder, name)).astype("f4"), label


def labelled_source():
    for seed, path in enumerate(
        ("big bolt/train/1", "big bolt/test/2", "nut/train/2", "nut/test/1")
    ):
        table = random_cloud(40, seed)
        write(f"set/{path}.txt", rows_text(np.c_[table, 7 + (table[:, 0] > 0)]))
    return "set"


def test_part_text_is_read_as_shapenet_part_with_the_ids_of_the_shards():
    pack(labelled_source(), "out", layout="part-text", points=30)
    pack("set", "shards", layout="part", points=30, no_shuffle=True)
    for split in ("train", "test"):
        sets, (tables, labels) = (
            load_split("shards", split),
            zip(*shapenet_part("out", split), strict=True),
        )
        assert list(labels) == sets["label"][:, 0].tolist() == [0, 1]
        rows = np.concatenate([sets["data"], sets["normal"], sets["pid"][..., None]], axis=2)
        np.testing.assert_allclose(tables, rows, atol=1e-6)
    assert not list(shapenet_part("out", "val")) and set(sets["pid"][1]) == {2, 3}


@pytest.mark.parametrize("layout", ["pointnet", "part", "text", "part-text", "npy"])
def test_each_layout_resumes_passes_inspect_loads_and_is_a_source(layout):
    def stop(done, total):
        calls.append(done)
        if len(calls) == 3 + 4 * ("part" in layout):
            raise KeyboardInterrupt

    calls, options = [], {"layout": layout, "points": 30, "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        pack(labelled_source(), "out", progress=stop, **options)
    assert pack("set", "out", **options)["made"] == 2
    found = report("inspect", "out")
    assert (found["kind"], found["splits"]) == ("pack", {"train": 2, "test": 2})

    sets = load_split("out", "test", names=True)
    order = sets["label"][:, 0].argsort()
    assert [name.replace("_", " ") for name in sets["class_name"][order]] == ["big bolt", "nut"]
    assert sets["data"].shape == (2, 30, 3) and sets["name"].shape == (2,)
    assert ("pid" in sets, "normal" in sets) == ("part" in layout, layout != "npy")
    truth = random_cloud(40, 3)[:, :3]
    unit = [
        normalize_cloud(p).points for p in (sets["data"][order[1]], truth[textbook_fps(truth, 30)])
    ]
    np.testing.assert_allclose(*unit, atol=1e-5)

    summary = pack("out", "again", **options)
    assert summary["not_taken"] == 0
    again = load_split("again", "test", names=True)
    for key in sets.keys() - {"center", "scale"}:
        assert (
            np.allclose(again[key], sets[key], atol=1e-5)
            if key in ("data", "normal")
            else (again[key] == sets[key]).all()
        )
    assert contents("again", "part_names.json") == contents("out", "part_names.json")


def test_normals_that_look_like_colours_come_back_as_normals():
    write("set/a/sheet.off", off_text([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]]))
    pack("set", "out", layout="text", points=8)
    assert (load_split("out")["normal"] == [0, 1, 0]).all()
