"""Which files are shapes, which pattern is chosen, and what a refusal offers instead."""

import errno
import os
import re
import shutil

import numpy as np
import pytest
from helpers import lump, off_text, random_cloud, rows_text, run, write
from source_helpers import offered, opened, places, refusal, touch

from modelnet_tool import DataError, UsageError, load_split, pack
from modelnet_tool.errors import JobError

CLOUD = rows_text(random_cloud(12))
MODELS = ("m1", "m2", "m3")
# For each tree: its files, and the first pattern to offer.
UNCLEAR = {
    "PartNet": (
        [f"v0/{n}/objs/new-{k}.obj" for n in (172, 173, 174) for k in range(n - 168)]
        + [f"v0/{n}/point_sample/ply-10000.ply" for n in (172, 173, 174)],
        "{class}/{name}/objs/{part}.obj",
    ),
    "two versions of each model": (
        [f"{m}/{kind}_model.obj" for m in MODELS for kind in ("raw", "normalized")],
        "{name}/raw_model.obj",
    ),
    "labels beside each cloud": (
        [f"test/Chair/{m}/{file}" for m in MODELS for file in ("pc.ply", "label.npy")],
        "{split}/{class}/{name}/pc.ply",
    ),
    "Occupancy Networks": (
        [f"{c}/{c}{m}/{f}.npz" for c in "ab" for m in MODELS for f in ("pointcloud", "points")],
        "{class}/{name}/pointcloud.npz",
    ),
    "PCN": (
        [f"{s}/complete/{c}/{c}{s}{m}.pcd" for s in ("train", "val") for c in "ab" for m in MODELS]
        + [
            f"{s}/partial/{c}/{c}{s}{m}/0{view}.pcd"
            for s in ("train", "val")
            for c in "ab"
            for m in MODELS
            for view in range(8)
        ],
        "{split}/complete/{class}/{name}.pcd",
    ),
    "any depth": (
        [f"{c}/{'sub/' * k}{c}{k}{n}.stl" for c in "ab" for k in range(4) for n in range(3)],
        "{class}/**/{name}.stl",
    ),
    "a folder called test among classes": (
        [f"{c}/{c}{n}.off" for c in ("bus", "car", "Test") for n in range(3)],
        "{class}/{name}.off",
    ),
    "each shape in two formats": (
        [f"{c}/{c}{n}.{suffix}" for c in "ab" for n in range(3) for suffix in ("obj", "stl")],
        "{class}/{name}.obj",
    ),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_every_pattern_that_is_offered_works_and_gives_what_it_says(name):
    paths, first = UNCLEAR[name]
    touch(*paths)
    error = refusal()
    patterns = offered(error, "pattern")
    assert patterns[0] == first and len(patterns) <= 3
    promises = re.findall(r"(\d+) shapes? in (\d+) class(?:es)?; leaves (\d+)", str(error))
    for pattern, promise in zip(patterns, promises, strict=True):
        source = opened(pattern=pattern)
        outcome = len(source.entries), len(source.classes), len(source.not_taken)
        assert outcome == tuple(map(int, promise))


@pytest.mark.parametrize("names", [("1", "2"), ("a", "b", "c"), ("scan1", "scan2")])
def test_class_folders_may_all_number_their_shapes_alike(names):
    touch(*(f"{c}/{name}.off" for c in ("bus", "car", "van") for name in names))
    assert opened().classes == ["bus", "car", "van"]


def test_a_built_in_pattern_must_take_nine_in_ten():
    touch(*(f"{c}/{c}{n}.off" for c in "ab" for n in range(9)), "x.off", "y.off")
    assert opened().not_taken == ["x.off", "y.off"]
    touch("z.off")
    assert "no built-in pattern" in str(refusal())


def test_a_pattern_that_takes_nothing_or_names_a_shape_twice_is_refused_with_one_that_works():
    touch(*(f"{c}/{n}.off" for c in "ab" for n in range(3)))
    for wrong in ("{class}/{name}.ply", "*/{name}.off"):
        pattern = offered(refusal(pattern=wrong), "pattern")[0]
        assert places(pattern=pattern) == {(c, "train", n) for c in "ab" for n in "012"}


def test_files_that_differ_only_in_the_part_and_in_stars_are_one_shape():
    files = ("wall_1.txt", "desk_top_2.txt", "desk_top_1.txt")
    touch(*(f"area/{room}/Annotations/{file}" for room in ("hall", "wc") for file in files))
    hall, wc = opened(pattern="{class}/{name}/Annotations/{part}_*.txt").entries
    assert (hall.name, wc.name, hall.size) == ("hall", "wc", 3)
    assert hall.part_names == ("desk_top", "desk_top", "wall")
    assert [file.path for file in wc.files] == [f"area/wc/Annotations/{f}" for f in sorted(files)]


def test_the_part_takes_the_longest_match():
    touch("m1_left_arm.obj", "m1_seat.obj")
    (entry,) = opened(pattern="{name}_{part}.obj").entries
    assert (entry.name, entry.part_names) == ("m1", ("left_arm", "seat"))


def test_an_unknown_suffix_is_counted_and_text_clouds_get_a_pattern():
    touch("a/1.step", "a/2.step", "a/1.igs")
    assert re.search(r"2 \.step, 1 \.igs.*convert.*Python", str(refusal()))
    touch("a/1.xyzc", "a/2.xyzc", content=CLOUD)
    pattern = offered(refusal(), "pattern")[0]
    assert pack("set", "out", pattern=pattern, points=8)["classes"] == {"a": 2}


def test_bin_files_need_columns_that_divide_every_file():
    for count in (30, 31):
        write(f"set/a/{count}.bin", random_cloud(count)[:, :4].astype("<f4").tobytes())
    error = refusal()
    options = {name: offered(error, name)[0] for name in ("pattern", "columns")}
    pack("set", "out", points=30, no_normalize=True, no_shuffle=True, **options)
    stored = np.sort(load_split("out")["data"][0], axis=0)
    assert np.array_equal(stored, np.sort(random_cloud(30)[:, :3].astype("f4"), axis=0))
    assert refusal(pattern=options["pattern"], columns="x,y,z").path == "set/a/31.bin"
    assert isinstance(refusal(pattern=options["pattern"]), UsageError)


@pytest.mark.parametrize("folder", ["", "a/"])
def test_a_cloud_is_not_lost_by_its_name(folder):
    names = ("readme", "drop_test", "x_val", "license_plate_0001", "test", "other")
    touch(*(f"{folder}{name}.txt" for name in names), content=CLOUD)
    touch(f"{folder}LICENSE.txt", content="Version 2.0, January 2004\n")
    for path in ("set", shutil.make_archive("set", "zip", "set")):
        source = opened(path)
        assert {entry.name for entry in source.entries} == set(names)
        assert source.not_taken == [f"{folder}LICENSE.txt"] and not source.has_splits


def test_materials_textures_labels_and_tables_are_not_files_not_taken():
    for model in MODELS:
        serving = ("models/model.mtl", "images/wood.JPG", "models/model.seg")
        touch(*(f"a/{model}/{file}" for file in ("models/model.obj", *serving)))
    touch("b/m4/scene.gltf", "b/m4/scene.bin", "b/m4/notes.pdf", "logo.png")
    options = {
        "exclude": write("set/bad.txt", "m1"),
        "part_map": write("set/map.csv", "from,to"),
        "classes": write("set/order.txt", "b\na"),
    }
    assert opened(**options).not_taken == ["b/m4/notes.pdf", "logo.png"]


@pytest.mark.parametrize("wrapping", ["", "wrap/"])
def test_each_shape_gets_the_file_of_labels_that_parts_names(wrapping):
    shapes = [f"{c}/{s}/{n}" for c in "ab" for s in ("train", "test") for n in "12"]
    touch(*(f"{wrapping}{shape}.txt" for shape in shapes))
    touch(*(f"{wrapping}labels/{shape}_v2.txt" for shape in shapes[1:]))
    source = opened(parts="labels/{class}/{split}/{name}_*.txt")
    found = {e.id: e.label_file and e.label_file.path for e in source.entries}
    expected = {f"{wrapping}{shape}.txt": f"{wrapping}labels/{shape}_v2.txt" for shape in shapes}
    assert found == expected | {f"{wrapping}{shapes[0]}.txt": None} and not source.not_taken


def test_a_path_of_labels_that_fits_no_file_or_too_many_is_refused():
    touch("a/1.off", "b/1.off", "seg/a/1.json", "seg/b/1.json")
    error = refusal(parts="labels/{name}.json")
    assert "set/labels/1.json" in str(error)
    entries = opened(parts=offered(error, "parts")[0]).entries
    assert [entry.label_file.path for entry in entries] == ["seg/a/1.json", "seg/b/1.json"]
    assert "seg/a/1.json, seg/b/1.json" in str(refusal(parts="seg/*/{name}.json"))
    assert "would both take" in str(refusal(parts="seg/a/{name}.json"))


@pytest.mark.parametrize("option", [{"columns": "x,y,z,label"}, {"keep": "intensity"}])
def test_options_of_clouds_are_refused_for_meshes(option):
    touch("a/1.off", "a/2.stl")
    assert "is for clouds" in str(refusal(**option))
    touch("a/3.ply")
    assert len(opened(**option).entries) == 3


def test_a_pattern_on_our_own_pack_keeps_copies_with_their_original():
    for number in range(4):
        write(f"meshes/a/{number}.off", off_text(*lump(number)))
    pack("meshes", "set", layout="text", augment=2, points=8)
    source = opened(pattern="{class}/{name}.txt", test_fraction=0.5)
    rows = sorted((entry.split, len(entry.members())) for entry in source.entries)
    assert rows == [("test", 1), ("test", 1), ("train", 3), ("train", 3)]
    assert all(entry.stored for entry in source.entries) and not source.not_taken


def test_our_output_is_passed_over_unless_it_is_all_that_there_is():
    write("set/a/1.off", off_text(*lump(0)))
    run("sample", "set", "set/clouds", "--points", 8)
    assert [entry.id for entry in opened().entries] == ["a/1.off"]
    shutil.rmtree("set/a")
    assert [entry.id for entry in opened().entries] == ["clouds/a/train/1.npz"]


@pytest.mark.parametrize("code", [errno.EIO, errno.EMFILE, errno.EACCES])
def test_only_a_forbidden_folder_is_a_fault_of_the_data(code, monkeypatch):
    touch("a/1.off", "b/2.off")
    scandir = os.scandir

    def failing(path):
        if str(path).endswith("/b/"):
            raise OSError(code, os.strerror(code), path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)
    if code == errno.EACCES:
        assert isinstance(opened().unlisted["b/"], DataError)
    else:
        assert isinstance(refusal(), JobError)
