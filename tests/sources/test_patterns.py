"""Sources as they lie: built-in patterns, --pattern, and archives."""

import struct
import zipfile
import zlib
from pathlib import Path

import pytest
from helpers import lump, off_text, random_cloud, report, rows_text, run, write
from source_helpers import offered, opened

from modelnet_tool import DataError

CLASSES, SPLITS = ("bus", "car", "train"), {"Training": "train", "test": "test", "valid": "val"}
FORMS = [
    "{class}/{split}/{name}.off",
    "{split}/{class}/{name}.ply",
    "{split}/{name}.npy",
    "{class}/{name}.txt",
    "{class}/{name}/models/model_normalized.obj",
    "{class}/{name}/model.obj",
    "{name}.stl",
    "shapenet_pc/{class}-{name}.npy",
    "{class}/points/{name}.pts",
]


def lay(form, wrapping=""):
    """Write 36 files, and give the class, split and name that each should get."""
    expected = set()
    for class_name in CLASSES:
        for word, split in SPLITS.items():
            for number in range(4):
                name = f"{class_name}-{word}.{number}"
                places = {"class": class_name, "split": word, "name": name}
                write(f"set/{wrapping}{form.format(**places)}", rows_text(random_cloud(9)))
                own = class_name if "{class}" in form else "unlabeled"
                expected.add((own, split if "{split}" in form else "train", name))
    return expected


def listed(path="set", **options):
    return {entry[:3] for entry in opened(path, **options).entries}


@pytest.mark.parametrize("wrapping", ["", "wrap/", "my data/v2/"])
@pytest.mark.parametrize("form", FORMS)
def test_each_built_in_pattern_with_strays_a_wrapping_and_a_class_called_train(form, wrapping):
    expected = lay(form, wrapping)
    strays = [f"{wrapping}odd/one/out/of/place.glb", f"{wrapping}README.txt", f"{wrapping}a.jpg"]
    strays += [f"{wrapping}preview.off"] * ("/" in form)
    for stray in strays:
        write(f"set/{stray}", "-")
    if wrapping and form in ("{name}.stl", "{split}/{name}.npy"):
        # One folder around the shapes is taken for their class.
        expected = {(wrapping.split("/")[-2], split, name) for _, split, name in expected}
    found = {shape for shape in listed() if shape[2] != "one"}
    assert found == expected and set(opened().not_taken) >= set(strays[1:])


@pytest.mark.parametrize(
    ("forms", "pattern"),
    [
        (
            ["{split}/complete/{class}/{name}.ply", "{split}/partial/{class}/{name}.ply"],
            "{split}/complete/{class}/{name}.ply",
        ),
        (["{split}/{name}/coord.npy", "{split}/{name}/color.npy"], "{split}/{name}/coord.npy"),
        (["{name}/coord.npy", "{name}/color.npy", "{name}/normal.npy"], "{name}/coord.npy"),
        (["{name}/models/model_normalized.obj"], "{name}/models/model_normalized.obj"),
        (["{split}/{class}/{name}/mesh.obj"], "{split}/{class}/{name}/mesh.obj"),
    ],
)
def test_what_fits_no_pattern_is_refused_with_one_that_works(forms, pattern):
    expected, *_ = (lay(form) for form in forms)
    with pytest.raises(DataError, match="pattern=") as caught:
        listed()
    assert offered(caught.value, "pattern")[0] == pattern and listed(pattern=pattern) == expected


def test_a_small_test_split_is_not_left_behind_as_strays():
    for number in range(40):
        write(f"set/{'train' if number else 'test'}/complete/{'ab'[number % 2]}/{number}.ply", "-")
    with pytest.raises(DataError, match="pattern="):
        listed()


def test_stars_and_wrong_patterns():
    lay("{split}/deep/{class}/{name}.glb", "wrap/")
    assert {split for _, split, _ in listed(pattern="*/*/{class}/{name}.GLB")} == {"train"}
    assert len(listed(pattern="**/car/{name}.*")) == 12
    for pattern in ("{class}/*.glb", "{kind}/{name}.glb", "{name}/{name}.glb", "{name}.obj"):
        assert "--pattern" in run("pack", "set", "out", "--pattern", pattern, status=2).stderr


def test_a_plain_folder_packs_and_the_summary_has_the_pattern():
    for number in range(3):
        write(f"set/part {number}.off", off_text(*lump(number)))
    assert "source   {name}.*" in run("pack", "set", "out", "--points", 8).stdout
    assert Path("out/shape_names.txt").read_text() == "unlabeled\n"
    run("sample", "set", "set/clouds", "--points", 8)
    assert report("inspect", "set")["shapes"] == 3


def test_shapenet55s_lists_may_lie_in_a_folder_of_their_own():
    for name in ("01-a", "01-b", "02-a"):
        write(f"set/shapenet_pc/{name}.npy", "-")
    for folder, train, test in (("55", "01-a.npy\n02-a.npy", "01-b.npy"), ("34", "01-b.npy", "")):
        write(f"set/ShapeNet-{folder}/train.txt", train)
        write(f"set/ShapeNet-{folder}/test.txt", test)
    assert listed() == {("01", "train", "a"), ("01", "test", "b"), ("02", "train", "a")}


def test_notes_do_not_hide_meshes_nor_a_mesh_clouds():
    write("set/a/m.off", "-")
    for number in range(3):
        write(f"set/a/{number}.txt", "Scanned on day 1, 2 and 3\n")
    assert listed() == {("a", "train", "m")}
    for number in range(3):
        write(f"set/a/{number}.txt", rows_text(random_cloud()))
    assert listed() == {("a", "train", name) for name in "012"}


@pytest.mark.parametrize(
    ("name", "encoding"), [("椅子/表.off", "shift_jis"), ("椅子/一.off", "gbk")]
)
def test_a_zips_unicode_path_field_gives_the_name(name, encoding):
    raw = name.encode(encoding)
    member = zipfile.ZipInfo("#" * len(raw))
    field = struct.pack("<BL", 1, zlib.crc32(raw)) + name.encode()
    member.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr(member, "-")
    write("set.zip", Path("set.zip").read_bytes().replace(b"#" * len(raw), raw))
    assert listed("set.zip") == {("椅子", "train", name[3])}


def test_other_archives_are_refused_once():
    with zipfile.ZipFile("set.zip", "w") as archive:
        for number in range(20):
            archive.writestr(f"a/{number}.off", "-")
    entry = b"PK\x01\x02" + Path("set.zip").read_bytes().split(b"PK\x01\x02")[1][:6]
    write("zips/64.zip", Path("set.zip").read_bytes().replace(entry + b"\0", entry + b"\x09"))
    for path in (
        "zips/64.zip",
        "zips",
        write("a.tar.gz", "-"),
        write("a.7z", "-"),
        write("a.RAR", "-"),
    ):
        for command in (["pack", path, "out"], ["sample", path, "out"], ["inspect", path]):
            message = run(*command, status=1).stderr
            assert "unpack" in message and message.count("\n") == 1


def test_errors_of_one_kind_are_grouped():
    write("set/a/a_0.off", off_text(*lump(0)))
    write("set/a/a_bad.off", "OFF\n3 1 0\n")
    write("set/train.txt", "a_bad\n" + "".join(f"a_{number}\n" for number in range(31)))
    for command, status in (
        (["pack", "set", "out"], 1),
        (["inspect", "set"], 1),
        (["pack", "set", "out", "--skip-bad"], 0),
    ):
        message = run(*command, status=status).stderr
        assert message.count("no such file") == 10 and "20 more" in message and "a_bad" in message
        found = report(*command, status=status)
        assert len(found.get("problems") or found["skipped"]) == 31
