"""Each layout, read by the rules of the loaders that use it."""

import glob
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import contents, lump, names_in, off_text, random_cloud, report, rows_text, run, write

from modelnet_tool import load_split, normalize_cloud, pack, read_mesh, sample_mesh

OFFICIAL = "data/modelnet40_ply_hdf5_2048"


def lines(path):
    return Path(path).read_text().splitlines()


def expected_shapes(source, split, points, center="centroid", **options):
    """Each shape's class, with its points and normals as the API gives them, standing on y."""
    for path in sorted(source.glob(f"*/{split}/*.off")):
        cloud = normalize_cloud(sample_mesh(read_mesh(path), points, **options), center=center)
        yield path.parts[-3], np.hstack([cloud.points, cloud.normals])[:, [0, 2, 1, 3, 5, 4]]


def pointnet_paths(split):
    return lines(f"{OFFICIAL}/{split}_files.txt")


def dgcnn_paths(split):
    return glob.glob(f"{OFFICIAL}/ply_data_{split}*.h5")


def rpmnet_paths(split):
    return [Path(OFFICIAL, line.replace(f"{OFFICIAL}/", "")) for line in pointnet_paths(split)]


@pytest.mark.parametrize("paths", [pointnet_paths, dgcnn_paths, rpmnet_paths])
def test_shard_loaders_get_the_right_points_and_labels(source, paths):
    pack(source, OFFICIAL, shard_size=5)
    classes = lines(f"{OFFICIAL}/shape_names.txt")
    for split in ("train", "test"):
        loaded = []
        for path in paths(split):
            with h5py.File(path) as file:
                table = np.concatenate([file["data"][:], file["normal"][:]], axis=-1)[:, :1024]
                loaded += [
                    (classes[k], t.tobytes())
                    for k, t in zip(file["label"][:, 0], table, strict=True)
                ]
        expected = expected_shapes(source, split, 2048)
        assert sorted(loaded) == sorted(
            (g, np.ascontiguousarray(t[:1024], "f4").tobytes()) for g, t in expected
        )


def test_text_loaders_get_the_right_points_and_labels(source):
    assert pack(source, "out", layout="text")["points"] == 10_000
    assert lines("out/modelnet40_shape_names.txt") == lines("out/shape_names.txt") == list("abc")
    expected = expected_shapes(source, "test", 10_000, "sphere", surface="visible")
    for name, (group, table) in zip(lines("out/modelnet40_test.txt"), expected, strict=True):
        assert "_".join(name.split("_")[:-1]) == group
        assert lines(f"out/{group}/{name}.txt") == [
            ",".join(f"{x:.6f}" for x in row) for row in table
        ]
    assert len(lines("out/filelist.txt")) == 18
    assert report("inspect", "out")["kind"] == "pack"

    summary = pack("out", "shards", no_shuffle=True)
    assert (summary["splits"], summary["axes"]) == ({"train": 12, "test": 6}, "x,y,z")
    assert np.abs(load_split("shards")["data"].mean(axis=1)).max() < 1e-6
    row = {key: values[-1] for key, values in load_split("shards", "test").items()}
    text = load_split("out", "test")
    on_mesh = table[:200, :3] * text["scale"][-1] + text["center"][-1]
    np.testing.assert_allclose(
        (row["data"] * row["scale"] + row["center"])[:200], on_mesh, atol=1e-5
    )


def test_text_names_fit_the_loaders_rule_and_the_manifest_says_whose_they_are():
    for path in ("train/odd", "train/big_bed_0001", "test/big_bed_0001"):
        write(f"set/big_bed/{path}.off", off_text(*lump(0)))
    pack("set", "out", layout="text", points=8)
    files = json.loads(Path("out/manifest.json").read_text())["files"]
    assert {record["file"]: record["source"] for record in files} == {
        "big_bed/big_bed_0001.txt": "big_bed/test/big_bed_0001.off",
        "big_bed/big_bed_0002.txt": "big_bed/train/big_bed_0001.off",
        "big_bed/big_bed_0003.txt": "big_bed/train/odd.off",
    }


def test_replacing_a_text_pack_removes_the_loaders_caches(source):
    pack(source, "out", layout="text", points=8)
    cache = write("out/modelnet40_train_1024pts_fps.dat", "old")
    assert not pack(source, "out", layout="text", points=8)["changed"] and cache.exists()
    result = run("pack", source, "out", "--layout", "text", "--points", 9, "--overwrite")
    assert cache.name in result.stdout and not cache.exists()


def labelled(seed, first):
    """A cloud whose label is `first` where x is negative, and the next number elsewhere."""
    table = random_cloud(40, seed)
    return table, first + (table[:, 0] > 0)


def assert_parts(out, split, firsts):
    sets = load_split(out, split)
    x = sets["data"][..., 0] * sets["scale"][:, None] + sets["center"][:, :1]
    assert sets["pid"].dtype == np.uint8
    assert (sets["pid"] == np.array(firsts)[:, None] + (x > 0)).all()


@pytest.mark.parametrize("points", [16, 100])
@pytest.mark.parametrize("form", ["txt", "seg"])
def test_shapenet_part_gets_the_official_ids(form, points):
    write("set/synsetoffset2category.txt", "Airplane\t02691156\nMug\t03797390\nTable\t04379243")
    splits = {"train": ["03797390/m", "04379243/t"], "val": ["04379243/u"], "test": ["04379243/u"]}
    for split, names in splits.items():
        listed = [f"shape_data/{name}" for name in [*names, "02691156/absent"]]
        write(f"set/train_test_split/shuffled_{split}_file_list.json", json.dumps(listed))
    for synset, name, first in (
        ("03797390", "m", 36),
        ("04379243", "t", 47),
        ("04379243", "u", 48),
    ):
        table, labels = labelled(first, first)
        if form == "txt":
            write(f"set/{synset}/{name}.txt", rows_text(np.c_[table, labels]))
        else:
            write(f"set/{synset}/points/{name}.pts", rows_text(table[:, :3]))
            write(
                f"set/{synset}/points_label/{name}.seg",
                rows_text(labels[:, None] - (35 if name == "m" else 46)),
            )

    flags = ["--layout", "part", "--points", points, "--no-shuffle"]
    assert "two splits: 1" in run("pack", "set", "out", *flags).stdout
    assert_parts("out", "train", [36, 47])
    assert_parts("out", "val", [48])
    assert load_split("out")["label"].tolist() == [[1], [2]]
    assert lines("out/val_hdf5_file_list.txt") == ["ply_data_val0.h5"]
    assert lines("out/all_object_categories.txt")[2] == "Table\t04379243"
    parts, ids, colours = (
        json.loads(Path(f"out/{name}.json").read_text())
        for name in ("overallid_to_catid_partid", "catid_partid_to_overallid", "part_color_mapping")
    )
    assert (len(parts), parts[36], ids["04379243_3"]) == (50, ["03797390", 1], 49)
    assert np.shape(colours) == (50, 3) and 0 <= np.min(colours) < np.max(colours) <= 1
    assert report("inspect", "out")["splits"] == {"train": 2, "test": 1, "val": 1}

    run("sample", "set", "tree", "--points", points)
    run("pack", "tree", "again", *flags)
    assert contents("again", "*.h5") == contents("out", "*.h5")


@pytest.mark.parametrize(
    ("given", "wanted"), [((1, 1), [0, 2]), ((7, 20), [0, 2]), ((2, 0), [2, 0])]
)
def test_own_labels_become_ids_that_are_unique_over_classes(given, wanted):
    for group, first in zip("ab", given, strict=True):
        write(f"set/{group}/x.txt", rows_text(np.column_stack(labelled(0, first))))
    pack("set", "out", layout="part", points=30, no_shuffle=True)
    assert_parts("out", "train", wanted)
    assert json.loads(Path("out/catid_partid_to_overallid.json").read_text())["b_1"] == wanted[1]
    assert names_in("out") == ["a/x.txt", "b/x.txt"]
    assert pack("set", "out", layout="part", points=30, no_shuffle=True)["made"] == 0


def test_wrong_or_missing_part_labels_are_refused(source):
    write("set/04379243/wrong.txt", rows_text(np.column_stack(labelled(0, 1))))
    write("set/04379243/none.txt", rows_text(random_cloud()))
    message = run("pack", "set", "out", "--layout", "part", status=1).stderr
    assert "no part labels" in message and "(47, 48, 49)" in message
    assert "the groups: none" in run("pack", source, "out", "--layout", "part", status=1).stderr
