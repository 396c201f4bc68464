"""A folder of shards, or one shard, is a source."""

import json
import os
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import contents, names_in, random_cloud, report, run, textbook_fps, write

from modelnet_tool import load_split, pack
from modelnet_tool.formats.files import read_shape
from modelnet_tool.shards import reading


def foreign(path, rows=6, points=40, **options):
    rng = np.random.default_rng(rows)
    arrays = {
        "data": rng.normal(size=(rows, points, 3)).astype("f4"),
        "normal": np.stack([random_cloud(points, row)[:, 3:] for row in range(rows)]).astype("f4"),
        "faceId": rng.integers(0, 99, (rows, points), dtype="i4"),
        "pid": rng.integers(3, 9, (rows, points), dtype="u1"),
        "label": np.arange(rows)[:, None] % 3 * 5,
    }
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **options)
    return arrays


def test_our_pack_gives_itself_again_and_thins_to_its_first_points(source):
    pack(source, "big", points=64, seed=3)
    pack("big", "same")
    assert contents("same", "ply*") == contents("big", "ply*")
    assert pack("big", "small", points=16)["axes"] == "x,y,z"
    big, small = load_split("big"), load_split("small")
    assert names_in("small") == names_in("big")
    for key in ("normal", "faceId"):
        assert (small[key] == big[key][:, :16]).all()
    places = [
        s["data"][:, :16] * s["scale"][:, None, None] + s["center"][:, None] for s in (big, small)
    ]
    np.testing.assert_allclose(*places, atol=1e-5)
    assert np.abs(small["data"].mean(axis=1)).max() < 1e-6
    assert pack("big", "small", points=16)["made"] == 0


@pytest.mark.parametrize(
    "options", [{}, {"compression": "gzip", "shuffle": True}, {"compression": "lzf"}]
)
def test_anyones_shards_are_thinned_with_everything_in_step(options, monkeypatch):
    monkeypatch.setattr(reading, "_SLAB_BYTES", 100)
    given = foreign("set/training_objectdataset.h5", **options)
    foreign("set/test_objectdataset.h5", 3, **options)
    summary = pack("set", "out", points=10, augment=0)
    assert summary["splits"] == {"train": 6, "test": 3} and summary["layout"] == "part"
    thin = load_split("out")
    for row, name in enumerate(names_in("out")):
        own = int(name[-4:])
        chosen = textbook_fps(given["data"][own], 10)
        assert thin["label"][row] == given["label"][own]
        for key in ("normal", "faceId", "pid"):
            assert (thin[key][row] == given[key][own, chosen]).all()
        place = thin["data"][row] * thin["scale"][row] + thin["center"][row]
        np.testing.assert_allclose(place, given["data"][own, chosen], atol=1e-5)
    assert not list(Path("out").glob(".*"))


def test_rows_that_are_not_thinned_are_only_normalised_unless_that_is_turned_off():
    given = foreign("ply_data_test0.h5")
    write("ply_data_test_0_id2file.json", json.dumps([f"x/{n}.ply" for n in range(6)]))
    options = {"layout": "pointnet", "no_shuffle": True, "classes": ["0"]}
    pack("ply_data_test0.h5", "out", no_normalize=True, **options)
    assert (load_split("out", "test")["data"] == given["data"][::3]).all()
    assert names_in("out", "test") == ["0/0.ply", "0/3.ply"]
    assert json.loads(Path("out/manifest.json").read_text())["settings"]["method"] is None
    pack("ply_data_test0.h5", "unit", **options)
    centred = given["data"][::3] - given["data"][::3].mean(axis=1, keepdims=True)
    radii = np.linalg.norm(centred, axis=2).max(axis=1)
    expected = centred / radii[:, None, None]
    np.testing.assert_allclose(load_split("unit", "test")["data"], expected, atol=1e-6)


def test_several_sets_in_one_folder_need_a_pattern():
    for name in ("training_a.h5", "test_a.h5", "training_a_scale75.h5", "test_a_scale75.h5"):
        foreign(f"set/{name}")
    assert shlex.split(run("pack", "set", "out", status=1).stderr)[-2:] == [
        "--pattern",
        "{split}_a.h5",
    ]
    assert pack("set", "out", pattern="{split}_a_scale75.h5")["splits"] == {"train": 6, "test": 6}


def test_a_bad_row_is_named_and_skipped_by_itself():
    foreign("set/ply_data_train0.h5")
    with h5py.File("set/ply_data_train0.h5", "a") as file:
        file["data"][4, 0] = np.nan
    assert "ply_data_train0.h5 row 4: " in run("pack", "set", "out", status=1).stderr
    assert pack("set", "out", skip_bad=True)["shapes"] == 5


def test_augmented_copies_keep_their_names_and_get_a_file_each(source):
    pack(source, "big", points=8, augment=1)
    pack("big", "again")
    assert sorted(names_in("again")) == sorted(names_in("big"))
    assert report("sample", "big", "tree")["files"] == 30


def test_one_row_becomes_a_cloud_file():
    given = foreign("shard.h5")
    run("sample", "shard.h5", "row.ply", "--row", 3)
    cloud = read_shape(Path("row.ply"))
    assert (cloud.points == given["data"][3]).all() and (cloud.parts == given["pid"][3]).all()
    assert report("sample", "shard.h5", "few.npz", "--row", 3, "--points", 5)["points"] == 5
    run("sample", "shard.h5", "x.ply", "--row", 6, status=2)
    run("sample", "row.ply", "x.ply", "--row", 0, status=2)


def test_a_pack_is_not_replaced_by_its_own_thinning(source):
    pack(source, "big", points=8)
    before = contents("big")
    for path in ("big", "big/ply_data_train0.h5"):
        run("pack", path, "big", "--points", 4, "--overwrite", status=2)
    assert contents("big") == before and len(os.listdir("big")) == len(before)
