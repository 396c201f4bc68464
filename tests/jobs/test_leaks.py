"""Nothing of a test shape, and no label, may reach a network's input."""

import json
import shutil
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import ROOT, contents, lump, off_text, report, rows_text, run, write
from specks import (
    assert_no_leak,
    class_of,
    corners_of,
    make_specks,
    name_of,
    number_of,
    numbers_by_split,
    speck_cloud,
    speck_mesh,
)

import modelnet_tool as mt

LAYOUTS = ["pointnet", "part", "npy", "text", "part-text"]


def pack(source, out, **options):
    return mt.pack(source, out, workers=1, **options)


def augmented(layout):
    """Twelve training shapes, each with two copies."""
    pack(make_specks("source"), "aug", layout=layout, points=12, augment=2, jitter=0.0005)
    return "aug"


def obj_text(vertices, faces):
    lines = [f"v {x} {y} {z}\n" for x, y, z in vertices.tolist()]
    return "".join(lines + [f"f {a} {b} {c}\n" for a, b, c in (faces + 1).tolist()])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_copies_stay_with_their_original_when_a_pack_is_split_again(layout):
    pack(augmented(layout), "out", val_fraction=0.25, test_fraction=0.34)
    by_split = numbers_by_split("out", ["train", "test", "val"])
    assert_no_leak(by_split)
    assert sum(map(len, by_split.values())) == 12 and len(by_split["test"]) == 4
    assert set(by_split["train"].values()) == {3}
    for points in [*mt.load_split("out", "val")["data"], *mt.load_split("out", "test")["data"]]:
        right, _, short = corners_of(points)
        assert (short - right)[0] > 0.995 * np.linalg.norm(short - right), "a copy was kept"


@pytest.mark.parametrize("between", ["pack", "sample", "normalize"])
def test_copies_are_still_known_after_another_command(between):
    run(between, augmented("pointnet"), "middle", "--workers", 1)
    pack("middle", "out", test_fraction=0.34)
    by_split = numbers_by_split("out", ["train", "test"])
    assert_no_leak(by_split)
    assert (len(by_split["train"]), len(by_split["test"])) == (8, 4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_excluded_shape_takes_its_copies_along(layout):
    pack(augmented(layout), "out", exclude=write("drop.txt", "a_0001\nb/b_0007\n"))
    kept = set(range(12)) - {1, 7}
    assert numbers_by_split("out", ["train"])["train"] == dict.fromkeys(kept, 3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_moves_and_relabels_a_shape_with_its_copies(layout):
    rows = [f"{name_of(n)},{'xy'[n % 2]},{'test' if n < 4 else 'train'}\n" for n in range(11)]
    pack(augmented(layout), "out", labels=write("table.csv", "name,class,split\n" + "".join(rows)))
    by_split = numbers_by_split("out", ["train", "test"])
    assert by_split == {"train": dict.fromkeys(range(4, 11), 3), "test": Counter(range(4))}
    for split in by_split:
        sets = mt.load_split("out", split)
        assert [number_of(row) % 2 for row in sets["data"]] == sets["label"][:, 0].tolist()


@pytest.mark.parametrize("name", ["augmented", "augmented-npy"])
@pytest.mark.parametrize("option", ["--val-fraction", "--exclude", "--labels"])
def test_an_earlier_pack_whose_copies_cannot_be_told_is_not_divided(name, option):
    shutil.copytree(ROOT / "tests/format2" / name, "old")
    table = write("table.csv", "name,class\na_0000,x\n")
    value = 0.5 if option == "--val-fraction" else table
    with pytest.raises(mt.ModelNetError, match=r"copies|augment"):
        pack("old", "out", **{option[2:].replace("-", "_"): value})
    assert not Path("out/manifest.json").exists()


def test_rows_of_one_name_in_anyones_shards_move_together():
    numbers = np.random.default_rng(0).permutation(np.arange(12).repeat(3)).tolist()
    write("theirs/shape_names.txt", "a\nb\n")
    names = [f"{class_of(number)}/{name_of(number)}.ply" for number in numbers]
    write("theirs/ply_data_train_0_id2file.json", json.dumps(names))
    with h5py.File("theirs/ply_data_train0.h5", "w") as shard:
        shard["data"] = np.float32([speck_cloud(number)[:, :3] for number in numbers])
        shard["label"] = np.uint8(numbers)[:, None] // 6
    pack("theirs", "out", test_fraction=0.34)
    train, test = numbers_by_split("out", ["train", "test"]).values()
    assert not set(train) & set(test) and (len(train), len(test)) == (8, 4)


@pytest.mark.parametrize(("layout", "separator"), [("part-text", " "), ("text", ",")])
def test_columns_that_loaders_take_for_normals_are_zero_if_there_are_none(layout, separator):
    pack(make_specks("scans", clouds=True), "out", layout=layout, points=12)
    paths = list(Path("out").glob("[ab]/*.txt"))
    assert len(paths) == 12
    for path in paths:
        table = np.loadtxt(path, delimiter=separator)
        assert table.shape[1] == (7 if layout == "part-text" else 6) and not table[:, 3:6].any()

    pack("out", "again", layout="part" if layout == "part-text" else "pointnet")
    sets = mt.load_split("again")
    assert "normal" not in sets and "color" not in sets
    assert layout == "text" or all(len(set(row)) == 3 for row in sets["pid"])


def test_the_shapenet55_preset_follows_the_official_lists_and_samples_by_area():
    synsets = {"a": "02691156", "b": "03001627"}
    lines = {"train": "", "test": ""}
    for number in range(12):
        synset, model = synsets[class_of(number)], f"{number * 7919:08x}"
        write(f"core/{synset}/{model}/models/model_normalized.obj", obj_text(*speck_mesh(number)))
        lines["test" if number % 3 == 1 else "train"] += f"{synset}-{model}.npy\n"
    for split, text in lines.items():
        write(f"lists/{split}.txt", text)
    flags = ["--labels", "lists", "--points", 64, "--workers", 1]
    run("pack", "core", "out", "--config", "shapenet55", *flags)
    assert numbers_by_split("out", ["test"])["test"] == Counter([1, 4, 7, 10])
    for split, text in lines.items():
        assert sorted(Path(f"out/{split}.txt").read_text().split()) == sorted(text.split())
    run("pack", "core", "by_area", "--layout", "npy", "--method", "area", *flags)
    assert contents("out", "**/*.npy") == contents("by_area", "**/*.npy")


@pytest.mark.parametrize(
    "text",
    [
        "a_0001\nb/b_0007\nname,twin\na/a_0002,a/a_0003\n",
        "name,twin\na/a_0001,a/a_0000\nname,twin\na/a_0002,a/a_0003\nb_0007\n",
        "name\na_0001\nname,twin\na/a_0002,a/a_0003\nb/b_0007,a/a_0003\n",
    ],
)
def test_every_line_of_joined_exclusion_lists_counts(text):
    pack(make_specks("source"), "out", points=12, exclude=write("drop.csv", text))
    assert set(numbers_by_split("out", ["train"])["train"]) == set(range(12)) - {1, 2, 7}


@pytest.mark.parametrize("folder", ["", "old_class/"])
@pytest.mark.parametrize("inspect_with_labels", [False, True])
@pytest.mark.parametrize("pack_with_labels", [False, True])
def test_a_table_of_twins_excludes_with_or_without_labels(
    folder, inspect_with_labels, pack_with_labels
):
    for name, seed in {"p": 0, "q": 1, "r": 0, "s": 2}.items():
        write(f"source/{folder}{name}.off", off_text(*lump(seed)))
    labels = ["--labels", write("table.csv", "name,class\np,x\nq,x\nr,x\ns,y\n")]
    run("inspect", "source", "--twins", "twins.csv", *(labels if inspect_with_labels else []))
    flags = ["--exclude", "twins.csv", "--points", 8, *(labels if pack_with_labels else [])]
    assert report("pack", "source", "out", *flags)["shapes"] == 3
    assert set(mt.load_split("out", names=True)["name"]) in ({"p", "q", "s"}, {"q", "r", "s"})


def test_a_label_column_is_never_packed_as_a_colour_or_a_normal():
    for number in range(2):
        write(f"scans/a/{number}.txt", rows_text(speck_cloud(number)))
    pack("scans", "out", layout="npy", points=12)
    assert [np.load(path).shape for path in Path("out").glob("*/*.npy")] == [(12, 3)] * 2
