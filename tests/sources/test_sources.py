import os
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import (
    contents,
    links,
    lump,
    make_source,
    names_in,
    off_text,
    random_cloud,
    report,
    rows_text,
    run,
    write,
)
from source_helpers import opened

from modelnet_tool import DataError, load_split, pack

MESH = off_text(*lump(0))
LISTS = {"train.txt": "a/x\nb/z.off\n", "Test.TXT": "\ufeffy\r\n\r\n"}
SPLIT = {("a", "train", "x"), ("a", "test", "y"), ("b", "train", "z")}
UNSPLIT = {(group, "train", name) for group, _, name in SPLIT}
ARRANGEMENTS = {
    "class, split": (["a/train/x.off", "a/TEST/y.OFF", "b/Train/z.obj"], {}, SPLIT),
    "split, class": (["train/a/x.off", "test/a/y.off", "train/b/z.off"], {}, SPLIT),
    "lists": (["a/x.off", "a/y.off", "b/z.off"], LISTS, SPLIT),
    "lists and text": (["a/x.txt", "a/y.txt", "b/z.txt"], LISTS, SPLIT),
    "no splits": (["a/x.npy", "a/y.npy", "b/z.npy"], {}, UNSPLIT),
    "ShapeNetCore": ([f"{g}/{n}/models/model_normalized.obj" for g, _, n in SPLIT], {}, UNSPLIT),
    "one class": (["a/x.off", "a/y.off"], {}, UNSPLIT - {("b", "train", "z")}),
    "one class, split": (["a/train/x.off", "a/test/y.off"], {}, SPLIT - {("b", "train", "z")}),
    "one synset": (["a/x/models/m.obj", "a/y/models/m.obj"], {}, UNSPLIT - {("b", "train", "z")}),
    "one model": (["a/x/models/model_normalized.obj"], {}, {("a", "train", "x")}),
    "one name": (["a/1.off", "b/1.off"], {}, {("a", "train", "1"), ("b", "train", "1")}),
    "a class named train": (
        ["train/x.off", "b/z.off"],
        {},
        {("train", "train", "x"), ("b", "train", "z")},
    ),
}


def listed(path):
    return {entry[:3] for entry in opened(path).entries}


@pytest.mark.parametrize("wrapping", ["", "Wrap/"])
@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_each_arrangement_in_a_folder_and_in_a_zip(name, wrapping):
    shapes, lists, expected = ARRANGEMENTS[name]
    clutter = ["README.txt", ".DS_Store", "a/._x.off", "__MACOSX/a/train/x.off"]
    for path, text in {**dict.fromkeys(shapes + clutter, "-"), **lists}.items():
        write(f"set/{wrapping}{path}", text)
    for path in ("set", shutil.make_archive("set", "zip", "set")):
        assert listed(path) == expected
        assert opened(path).not_taken == [f"{wrapping}README.txt"]


def test_the_smallest_set_of_lists_that_names_every_class_counts():
    for name in ("b/b_1", "b/b_2", "c/c_1"):
        write(f"set/{name}.txt", "-")
    sets = {
        "m1": ("b", "b_1", "b_2"),
        "m2": ("c b", "b_1 c_1", "b_2"),
        "m3": ("a b c", "a_1 b_2 c_1", "b_1"),
    }
    for prefix, lists in sets.items():
        for kind, names in zip(("shape_names", "train", "test"), lists, strict=True):
            write(f"set/{prefix}_{kind}.txt", names.replace(" ", "\n"))
    assert opened("set").classes == ["c", "b"] and ("b", "test", "b_2") in listed("set")
    for path in Path("set").glob("m2_*"):
        path.unlink()
    assert opened("set").classes == ["a", "b", "c"]
    assert listed("set") == {("b", "test", "b_1"), ("b", "train", "b_2"), ("c", "train", "c_1")}


def test_a_listed_name_with_no_file_is_a_bad_file():
    write("set/a/a_1.off", MESH)
    write("set/train.txt", "a_1\na_2\nabsent_1\n")
    problems = report("pack", "set", "out", status=1)["problems"]
    assert [problem["path"] for problem in problems] == ["set/a/a_2.off"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a/train/x.off": "", "a/train/x.obj": ""}, "pattern="),
        ({"a/x.off": "", "train.txt": "x", "test.txt": "x"}, "both test and train"),
        ({"a/x.off": "", "b/x.off": "", "train.txt": "x"}, "several classes"),
        ({"a/x.off": "", "b/y.off": "", "shape_names.txt": "a"}, "lacks the class 'b'"),
        ({"x.jpg": ""}, "found no shapes"),
    ],
)
def test_an_unclear_source_is_refused(files, cause):
    for path, text in files.items():
        write(f"set/{path}", text)
    with pytest.raises(DataError, match=cause):
        opened("set")


def test_names_stay_text_and_a_class_missing_from_a_split_keeps_its_label():
    quote = "`" if os.name == "nt" else '"'
    for path in ("a b/train/x.1", "é/train/$(y)", "椅子/train/'z'", f"椅子/test/ü {quote}2{quote}"):
        write(f"set/{path}.off", MESH)
    pack("set", "out dir", points=8, no_shuffle=True)
    assert Path("out dir/shape_names.txt").read_text("utf-8") == "a b\né\n椅子\n"
    assert names_in("out dir") == ["a b/x.1.off", "é/$(y).off", "椅子/'z'.off"]
    assert load_split("out dir", "test")["label"].tolist() == [[2]]
    pack(shutil.make_archive("set", "zip", "set"), "zipped", points=8, no_shuffle=True)
    assert contents("zipped", "ply*") == contents("out dir", "ply*")


def test_classes_choose_and_order_the_labels(source):
    assert list(report("pack", source, "one", "--classes", "c, a")["classes"]) == ["c", "a"]
    labels = load_split("one")["label"][:, 0]
    assert ["ca"[label] for label in labels] == [name[0] for name in names_in("one")]
    run("pack", source, "two", "--classes", write("list.txt", "\ufeff# mine\r\nc \r\n\r\na"))
    assert contents("two", "*.h5") == contents("one", "*.h5")
    assert pack(source, "full", classes=write("all.txt", "z\na\nb\nc\n"))["classes"]["z"] == 0
    assert "'d' is not a class" in run("pack", source, "x", "--classes", "a,d", status=2).stderr
    titled = write("titled.txt", "My classes\na\nb\nc\n")
    assert "titled.txt:1: " in run("pack", source, "x", "--classes", titled, status=1).stderr


def test_test_fraction_goes_class_by_class_and_ignores_the_seed(source):
    for name in [f"a/{n}" for n in range(20)] + ["b/0", "b/1"]:
        write(f"set/{name}.off", MESH)
    assert "no splits" in run("pack", "set", "all", "--points", 8).stdout
    for seed in (0, 1):
        pack("set", f"out{seed}", points=8, test_fraction=0.2, seed=seed, no_shuffle=True)
    assert [name[0] for name in names_in("out0", "test")] == list("aaaab")
    assert names_in("out0", "test") == names_in("out1", "test")
    run("sample", "set", "tree", "--points", 8)
    pack("tree", "later", test_fraction=0.2, no_shuffle=True)
    assert contents("later", "*.h5") == contents("out0", "*.h5")
    run("pack", source, "x", "--test-fraction", 0.2, status=2)


def test_normals_in_only_some_clouds_is_an_error_that_names_one_of_each():
    write("set/a/with.txt", rows_text(random_cloud()))
    write("set/a/without.txt", rows_text(random_cloud()[:, :3]))
    for command in (["pack", "set", "out"], ["inspect", "set"]):
        message = run(*command, status=1).stderr
        assert "a/with.txt" in message and "a/without.txt" in message


def test_a_damaged_zip_or_member_is_named(source):
    archive = Path(shutil.make_archive("set", "zip", source))
    with zipfile.ZipFile(archive) as opened:
        at = opened.getinfo("b/test/b_0004.off").header_offset + 200
    data = bytearray(archive.read_bytes())
    data[at] ^= 0xFF
    (problem,) = report("pack", write("bad.zip", bytes(data)), "out", status=1)["problems"]
    assert problem["path"] == "bad.zip/b/test/b_0004.off" and "damaged" in problem["message"]
    assert "truncated" in run("pack", write("cut.zip", bytes(data[:-99])), "out", status=1).stderr


@links
def test_links_are_followed_but_not_in_circles():
    make_source("real", "a", 1, 0)
    make_source("set", "b", 1, 0)
    os.symlink("../real/a", "set/a")
    os.symlink("..", "set/b/loop")
    assert listed("set") == {("a", "train", "a_0000"), ("b", "train", "b_0000")}
