import hashlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from helpers import (
    assert_fps_order,
    contents,
    distance_to_faces,
    lump,
    make_source,
    names_in,
    off_text,
    report,
    run,
    shell,
    write,
)

from modelnet_tool import load_split, pack
from modelnet_tool.settings import OPTIONS
from modelnet_tool.version import RECIPE_VERSION


def by_name(out, split="train"):
    data = load_split(out, split)
    return {
        name: {key: data[key][row] for key in data} for row, name in enumerate(names_in(out, split))
    }


def test_a_pack_has_the_official_files_and_datasets(source):
    summary = report("pack", source, "./data/set/", "--points", 64, "--shard-size", 8)
    assert summary["splits"] == {"train": 12, "test": 6} and summary["mirrored"]
    out = Path("data/set")
    assert {path.name for path in out.iterdir()} == {
        *("ply_data_train0.h5", "ply_data_train1.h5", "ply_data_test0.h5"),
        *("manifest.json", "shapes.jsonl"),
        *(f"ply_data_{shard}_id2file.json" for shard in ("train_0", "train_1", "test_0")),
        *("shape_names.txt", "train_files.txt", "test_files.txt"),
    }
    assert (out / "test_files.txt").read_text() == "data/set/ply_data_test0.h5\n"
    with h5py.File(out / "ply_data_train0.h5") as file:
        assert {name: (d.shape, d.dtype.name) for name, d in file.items()} == {
            "data": ((8, 64, 3), "float32"),
            "normal": ((8, 64, 3), "float32"),
            "faceId": ((8, 64), "int32"),
            "label": ((8, 1), "uint8"),
            "center": ((8, 3), "float64"),
            "scale": ((8,), "float64"),
        }
        assert (file["data"].chunks, file["data"].compression) == ((1, 64, 3), "gzip")
    for record in json.loads((out / "manifest.json").read_text())["files"]:
        assert hashlib.sha256((out / record["file"]).read_bytes()).hexdigest() == record["sha256"]


@pytest.mark.parametrize("scale", [1, 1e12, 1e-12])
@pytest.mark.parametrize(
    ("axes", "columns", "signs"), [(None, [0, 2, 1], 1), ("-y,x,z", [1, 0, 2], [-1, 1, 1])]
)
def test_rows_follow_the_recipe_at_any_size(scale, axes, columns, signs):
    vertices, faces = lump(0)
    write("set/a/train/m.off", off_text(vertices * scale, faces))
    pack("set", "out", points=200, axes=axes)
    row = by_name("out")["a/m.off"]
    assert np.linalg.norm(row["data"], axis=1).max() == pytest.approx(1, abs=1e-6)
    assert np.abs(row["data"].mean(axis=0)).max() < 1e-6
    assert_fps_order(row["data"])
    corners = (vertices[:, columns] * signs)[faces[row["faceId"]]]
    assert (
        distance_to_faces((row["data"] * row["scale"] + row["center"]) / scale, corners).max()
        < 1e-5
    )
    outward = trimesh.Trimesh(vertices, faces, process=False).face_normals[row["faceId"]]
    np.testing.assert_allclose(row["normal"], outward[:, columns] * signs, atol=1e-6)


def test_no_normalize_and_box_and_no_compression(source):
    pack(source, "raw", points=50, no_normalize=True, compression="none")
    pack(source, "box", points=50, center="box")
    raw, box = load_split("raw"), load_split("box")
    assert (raw["scale"] == 1).all() and not raw["center"].any()
    np.testing.assert_allclose(box["data"].min(axis=1), -box["data"].max(axis=1), atol=1e-6)
    restored = box["data"] * box["scale"][:, None, None] + box["center"][:, None]
    np.testing.assert_allclose(restored, raw["data"], atol=1e-5)
    with h5py.File("raw/ply_data_train0.h5") as file:
        assert file["data"].compression is None


@pytest.mark.parametrize("method", OPTIONS["method"].kind.choices)
def test_bytes_do_not_depend_on_workers_or_on_zipping(source, method):
    archive = shutil.make_archive("set", "zip", ".", source)
    for out, path, workers in (("one", source, 1), ("two", source, 2), ("zip", archive, 3)):
        pack(path, out, points=64, method=method, workers=workers)
    assert contents("one", "ply*") == contents("two", "ply*") == contents("zip", "ply*")
    assert report("inspect", "one")["problems"] == []
    assert pack(source, "one", points=64, method=method)["made"] == 0


def test_a_program_with_threads_gets_the_same_bytes_without_forking(source, monkeypatch):
    pack(source, "alone", workers=1)
    monkeypatch.delattr(os, "fork", raising=False)
    with ThreadPoolExecutor() as threads:
        threads.submit(pack, source, "threaded", workers=2).result()
    assert contents("threaded", "ply*") == contents("alone", "ply*")


def test_bytes_do_not_depend_on_the_cpu(source):
    flags = ["--augment", 1, "--surface", "visible"]
    shell("pack", source, "generic", *flags, env=os.environ | {"NUMBA_CPU_NAME": "generic"})
    run("pack", source, "native", *flags)
    assert contents("generic", "*.h5") == contents("native", "*.h5")


def test_the_recipe_changes_only_with_its_version():
    """Otherwise a resumed job would mix shards of two recipes."""
    write(
        "set/a/train/m.off", off_text(np.eye(4, 3) * [1, 2, 3], [[0, 1, 2], [0, 1, 3], [0, 2, 3]])
    )
    pack("set", "out", augment=1)
    arrays = sorted(load_split("out").items())
    digest = hashlib.sha256(b"".join(values.tobytes() for _, values in arrays))
    assert (RECIPE_VERSION, digest.hexdigest()[:16]) == (3, "fa5f7c076c4f08c0")


def test_adding_a_mesh_changes_no_other_shape(source):
    pack(source, "before", points=32)
    write(source / "a/train/a_0000b.off", off_text(*lump(99)))
    pack(source, "after", points=32)
    after = by_name("after")
    assert len(after) == 13
    for name, row in by_name("before").items():
        assert (row["data"] == after[name]["data"]).all()


def test_rows_are_shuffled_by_the_seed_unless_asked_not_to_be(source):
    for out, options in (("a", {}), ("b", {"seed": 1}), ("plain", {"no_shuffle": True})):
        pack(source, out, points=8, **options)
    assert names_in("a") != names_in("b") != names_in("plain") == sorted(names_in("a"))


def test_300_classes_keep_their_labels():
    make_source("set", [f"c{number:03d}" for number in range(300)], 1, 0)
    pack("set", "out", points=4)
    assert load_split("out")["label"][:, 0].tolist() == [int(name[1:4]) for name in names_in("out")]


@pytest.mark.parametrize(("size", "rows"), [(64, [38, 32]), (70, [70]), (63, [63, 7])])
def test_a_short_last_shard_borrows_from_the_one_before(size, rows):
    pack(make_source("set", "a", 70, 0), "out", points=4, shard_size=size)
    assert [shard["rows"] for shard in report("inspect", "out")["shards"].values()] == rows


@pytest.mark.parametrize(
    "sampling", [[], ["--points", 100, "--seed", 3, "--method", "area", "--normals", "winding"]]
)
@pytest.mark.parametrize("centring", [[], ["--center", "box"]])
def test_three_commands_in_turn_equal_one_pack(source, sampling, centring):
    run("pack", source, "direct", *sampling, *centring)
    run("sample", source, "clouds", *sampling)
    run("normalize", "clouds", "unit", *centring)
    run("pack", "unit", "staged")
    run("pack", "clouds", "unnormalised", *centring)
    Path("unit/manifest.json").unlink()
    run("pack", "unit", "bare")
    for out in ("staged", "unnormalised", "bare"):
        assert contents(out, "*.h5") == contents("direct", "*.h5")


def test_a_thinned_cloud_is_normalised_again_and_still_leads_back_to_the_mesh(source):
    run("sample", source, "clouds", "--points", 200)
    run("normalize", "clouds", "unit")
    run("sample", "unit", "thin", "--points", 20)
    assert np.abs(np.load("thin/a/train/a_0000.npz")["points"].mean(axis=0)).max() < 1e-12
    pack("unit", "out", points=20)
    row = by_name("out")["a/a_0000.npz"]
    assert np.abs(row["data"].mean(axis=0)).max() < 1e-6
    original = np.load("clouds/a/train/a_0000.npz")["points"][:20, [0, 2, 1]]
    np.testing.assert_allclose(row["data"] * row["scale"] + row["center"], original, atol=1e-5)


@pytest.mark.parametrize("form", ["ply", "txt"])
def test_the_manifest_carries_the_steps_of_other_formats(source, form):
    run("sample", source, "clouds", "--points", 30, "--format", form)
    pack(shutil.make_archive("clouds", "zip", ".", "clouds"), "out")
    pack(source, "direct", points=30)
    np.testing.assert_allclose(load_split("out")["data"], load_split("direct")["data"], atol=1e-5)


def test_a_tree_of_meshes_is_normalised_to_meshes(source):
    run("normalize", source, "unit")
    assert np.linalg.norm(
        trimesh.load("unit/b/test/b_0004.off").vertices, axis=1
    ).max() == pytest.approx(1)
    assert pack("unit", "out", points=8)["axes"] == "x,z,y"
    run("normalize", source, "x", "--format", "ply", status=2)


def test_a_format_with_no_known_up_is_not_turned_and_a_mix_needs_axes(source):
    write("set/a/train/m.obj", trimesh.Trimesh(*lump(0)).export(file_type="obj"))
    assert pack("set", "obj")["axes"] == "x,y,z"
    assert np.ptp(load_split("obj")["data"][0], axis=0).argmax() == 2
    assert "--axes" in run("pack", "set", "x", "--augment", 1, status=2).stderr
    shutil.copy("set/a/train/m.obj", source / "a/train")
    assert "--axes" in run("pack", source, "mixed", status=2).stderr
    assert not Path("mixed").exists()
    run("pack", source, "mixed", "--axes", "x,y,z")


def test_augment_adds_turned_and_jittered_copies_to_train_only(source):
    pack(source, "plain", points=100, no_shuffle=True)
    for out, options in (("turned", {"jitter": 0}), ("shaken", {"no_rotate": True})):
        pack(source, out, points=100, no_shuffle=True, augment=2, **options)
        assert contents(out, "*test0.h5") == contents("plain", "*test0.h5")
    plain, turned, shaken = map(load_split, ("plain", "turned", "shaken"))
    assert (turned["data"][::3] == plain["data"]).all()
    assert (turned["label"] == plain["label"].repeat(3, axis=0)).all()

    def about_y(sets, rows):
        vectors = np.hstack([sets["data"][rows], sets["normal"][rows]])
        return vectors[..., 0] + 1j * vectors[..., 2], vectors[..., 1]

    (before, height), (after, same) = (
        about_y(plain, slice(None)),
        about_y(turned, slice(1, None, 3)),
    )
    turns = after[:, :1] / before[:, :1]
    np.testing.assert_allclose(after, before * turns / np.abs(turns), atol=1e-4)
    assert (height == same).all() and len(np.unique(np.angle(turns).round(3))) == 12
    assert (shaken["data"][1::3] - plain["data"]).std() == pytest.approx(0.01, rel=0.05)
    assert (shaken["data"][1::3] != shaken["data"][2::3]).any()
