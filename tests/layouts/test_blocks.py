"""Blocks of scenes, as PointNet's and DGCNN's trainers read them."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import report, rows_text, run, write
from surveys import (
    as_pointnet_reads,
    label_names,
    scan,
    write_las,
    write_room,
    write_tiles,
)

from modelnet_tool import load_split

OUT = "indoor3d_sem_seg_hdf5_data"
LAYOUT = ("--layout", "blocks")
S3DIS = "ceiling floor wall beam column window door table chair sofa bookcase board clutter"


def rooms_in(out):
    return Path(out, "room_filelist.txt").read_text().splitlines()


def test_pointnet_trains_on_train_and_tests_on_test():
    write_tiles(names=("train/Area_5_a", "train/b", "test/c"))
    output = run("pack", "tiles", OUT, *LAYOUT, "--shard-size", 8).output
    assert "--test_area 5" in output
    # Over 3 by 2 metres, there are 5 by 3 blocks at every half metre, and 3 by 2 side by side.
    assert rooms_in(OUT) == ["Area_1_Area-5_a"] * 15 + ["Area_1_b"] * 15 + ["Area_5_c"] * 6
    assert len(list(Path(OUT).glob("ply_data_all_*.h5"))) == 5
    for split, (data, labels) in zip(("train", "test"), as_pointnet_reads(5), strict=True):
        assert (data.dtype, data.shape[1:]) == (np.float32, (4096, 9))
        assert (labels.dtype, labels.shape) == (np.uint8, data.shape[:2])
        assert (data[..., 3:6] == np.float32(0.4)).all()
        loaded = load_split(OUT, split)
        assert (loaded["data"] == data).all() and (loaded["label"] == labels).all()


@pytest.mark.parametrize("points", [256, 1024])
def test_the_nine_columns_and_the_ids_follow_from_the_scan(points):
    tiles = write_tiles()
    run("pack", "tiles", OUT, *LAYOUT, "--colors", "--points", points, "--keep", "intensity")
    rows = load_split(OUT, "test")
    las = tiles["c"]
    scene = las.xyz - las.xyz.min(axis=0)
    colors = np.stack([las.red, las.green, las.blue], axis=1) / 65535
    for row, corner in enumerate(np.ndindex(3, 2)):
        data, ids = rows["data"][row], rows["pointId"][row]
        # Points on the far edge belong to the last block.
        inside = np.flatnonzero((np.minimum(scene[:, :2] // 1, [2, 1]) == corner).all(axis=1))
        distinct = min(points, len(inside))
        assert len(set(ids[:distinct])) == distinct and set(ids) <= set(inside)
        middle = [*(scene[ids, :2].min(axis=0) + 0.5), 0]
        expected = np.hstack([scene[ids] - middle, colors[ids], scene[ids] / scene.max(axis=0)])
        assert np.abs(data - expected).max() < 1e-6
        assert np.abs(data[:, :3] + rows["center"][row] - las.xyz[ids]).max() < 1e-3
        assert (label_names(OUT)[rows["label"][row]].astype(int) == las.classification[ids]).all()
        assert np.allclose(rows["intensity"][row] * 65535, ids)


def test_the_preset_packs_raw_s3dis_with_its_own_areas_and_labels():
    parts = ["wall_1", "wall_10", "wall_2", "chair_1", "stairs_1"]
    table, kinds = write_room("raw/Area_1/office_1", parts)
    write_room("raw/Area_5/hallway_6", ["ceiling_1", "floor_1"], seed=1)
    run("pack", "raw", OUT, "--config", "s3dis", "--points", 512)
    assert label_names(OUT).tolist() == S3DIS.split()
    assert set(rooms_in(OUT)) == {"Area_1_office_1", "Area_5_hallway_6"}
    (data, labels), (_, test_labels) = as_pointnet_reads(5)
    assert set(test_labels.ravel()) == {0, 1}
    ids = load_split(OUT, "train")["pointId"][: len(data)]
    assert (label_names(OUT)[labels] == np.where(kinds == "stairs", "clutter", kinds)[ids]).all()
    assert np.allclose(data[..., 3:6] * 255, table[ids, 3:])

    path = Path("raw/Area_5/hallway_6/Annotations/ceiling_1.txt")
    lines = path.read_bytes().splitlines(keepends=True)
    lines[179] = b"22.350 6.692 3.048 185\x10187 182\n"
    path.write_bytes(b"".join(lines))
    output = run("pack", "raw", "other", "--config", "s3dis", status=1).output
    assert "Area_5/hallway_6/Annotations/ceiling_1.txt:180:" in output


def test_a_sparse_scan_is_refused_with_a_block_that_does():
    write_tiles(names=("train/a", "test/b"), size=(40, 30, 5))
    output = run("pack", "tiles", OUT, *LAYOUT, status=1).output
    (side,) = set(re.findall(r"--block (\S+)", output))
    run("pack", "tiles", OUT, *LAYOUT, "--block", side, "--points", 16)


def test_a_small_block_is_left_out_and_counted():
    points, colors, labels = scan(1000, (0.99, 0.99, 1))
    points[:50, 0] += 1.005
    write_las("tiles/test/a.las", points, colors, labels)
    output = run("pack", "tiles", OUT, *LAYOUT, "--points", 1000).output
    assert "under 100 points: 1." in output
    assert set(load_split(OUT, "test")["pointId"].ravel()) == set(range(50, 1000))


def test_no_label_is_255_and_comes_back_as_no_label():
    tiles = write_tiles()
    write("map.csv", "5,-1\n")
    flags = ["--part-map", "map.csv", "--colors", "--points", 128]
    assert "trainer can't take" in run("pack", "tiles", OUT, *LAYOUT, *flags).output
    rows = load_split(OUT, "test")
    assert ((rows["label"] == 255) == (tiles["c"].classification[rows["pointId"]] == 5)).all()

    output = run("pack", OUT, "scenes", "--layout", "pointcept").output
    assert "left out" not in output
    scenes = load_split("scenes", "test")
    assert label_names("scenes").tolist() == ["2", "6"]
    assert (np.array(scenes["label"]) == rows["label"].astype(np.int8)).all()
    ids = np.array(scenes["pointId"])
    assert (np.array(scenes["color"])[..., 0] == tiles["c"].red[ids] >> 8).all()
    placed = np.array(scenes["data"]) + scenes["center"][:, None]
    assert np.abs(placed - tiles["c"].xyz[ids]).max() < 1e-3


def test_rows_do_not_take_their_size_from_a_sampled_tree():
    write_tiles(names=("a",), size=(1, 1, 1))
    run("sample", "tiles", "tree", "--points", 500)
    assert report("pack", "tree", OUT, *LAYOUT)["points"] == 4096


def test_what_the_loaders_cannot_take_is_refused():
    write_tiles(names=("train/a", "val/b"))
    assert "1 scene in val" in run("pack", "tiles", OUT, *LAYOUT, status=2).output
    table = np.c_[scan(256, (1, 1, 1))[0], np.arange(256)]
    write("many/a.txt", "x y z label\n" + rows_text(table))
    assert "256 labels" in run("pack", "many", OUT, *LAYOUT, status=2).output
    write("many/a.txt", "x y z label\n" + rows_text(table[:-1]))
    run("pack", "many", OUT, *LAYOUT)
    assert load_split(OUT, "train")["label"].max() == 254
