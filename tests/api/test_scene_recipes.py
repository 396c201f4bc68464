"""The recipes whose output stands on z, run as they are written, make what they say."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import rows_text, run, write
from manual import (
    blocks,
    box,
    commands,
    part_names,
    recipe,
    run_commands,
    run_python,
    source_points,
)

from modelnet_tool import Cloud, load_split, write_cloud

BLOCKS = "data/indoor3d_sem_seg_hdf5_data"
S3DIS_LABELS = "ceiling floor wall beam column window door table chair sofa bookcase board clutter"


def room(seed):
    """(n, 3) points and their labels: 0 on a floor of 2 by 1 m, and 1 on a ceiling at z = 3."""
    points = np.random.default_rng(seed).random((2000, 3)) * [2, 1, 1]
    labels = np.arange(2000) % 2
    points[:, 2] = 3 * labels
    return points, labels


def read_blocks():
    """`data`, `label` and each row's room, as PointNet's trainer reads them from `data/`."""
    (shard,) = Path(BLOCKS, "all_files.txt").read_text().split()
    rooms = Path(BLOCKS, "room_filelist.txt").read_text().split()
    with h5py.File(Path("data", shard)) as file:
        return file["data"][:], file["label"][:], rooms


def test_pointllm_gets_coloured_clouds_that_stand_on_z():
    pole = box((1, 9, 1))
    pole.visual.vertex_colors = (255, 0, 0)
    write("models/pole/abc.glb", pole.export(file_type="glb"))
    run_commands(recipe("PointLLM"))
    cloud = np.load("data/objaverse_data/abc_8192.npy")
    assert cloud.shape == (8192, 6) and np.ptp(cloud[:, :3], axis=0).argmax() == 2
    assert (cloud[:, 3:] == (1, 0, 0)).all()


def test_rooms_become_blocks_and_thinned_scenes():
    Path("rooms").mkdir()
    for seed, name in enumerate(("kitchen", "hall")):
        points, labels = room(seed)
        colors = np.outer(labels, (255, 0, 0))
        write_cloud(f"rooms/{name}.ply", Cloud(points + 50, parts=labels, colors=colors))
    run_commands(recipe("Rooms"))

    data, labels, rooms = read_blocks()
    assert data.shape == (len(rooms), 4096, 9) and np.ptp(data[..., :2], axis=1).max() <= 1
    assert np.array_equal(data[..., 2], 3 * labels) and np.array_equal(data[..., 3], labels)
    assert sorted("Area_5" in name for name in set(rooms)) == [False, True]

    for split in ("train", "val"):
        (scene,) = Path("data/rooms", split).iterdir()
        points, labels = np.load(scene / "coord.npy"), np.load(scene / "segment.npy")
        assert np.array_equal(points[:, 2], 3 * labels)
        assert np.array_equal(np.load(scene / "color.npy")[:, 0], 255 * labels)
        assert len(np.unique(points // 0.02, axis=0)) == len(points) < 2000


def test_s3dis_keeps_its_labels_and_areas_and_its_stray_character_is_located():
    for seed, name in enumerate(("Area_1/office_1", "Area_5/hallway_6")):
        points, labels = room(seed)
        table = np.c_[points, np.full_like(points, 51)]
        folder = f"Stanford3dDataset_v1.2_Aligned_Version/{name}"
        write(f"{folder}/{Path(name).name}.txt", rows_text(table))
        write(f"{folder}/Annotations/stairs_1.txt", rows_text(table[labels == 0]))
        ceiling = write(f"{folder}/Annotations/ceiling_1.txt", rows_text(table[labels == 1]))

    mended = ceiling.read_text()
    lines = mended.splitlines()
    lines[6] = lines[6].replace("51.0", "5\x101.0", 1)
    write(ceiling, "\n".join(lines))
    ((_, *args),) = commands(*blocks(recipe("S3DIS"), "bash"))
    assert "hallway_6/Annotations/ceiling_1.txt:7" in run(*args, status=1).stderr.replace("\\", "/")
    write(ceiling, mended)
    run(*args)

    data, labels, rooms = read_blocks()
    assert list(part_names(BLOCKS)) == S3DIS_LABELS.split()
    assert np.array_equal(labels, np.where(data[..., 2] > 1, 0, 12))
    assert np.allclose(data[..., 3:6], 0.2)
    assert set(rooms) == {"Area_1_office_1", "Area_5_hallway_6"}


def write_tile(path, seed, count=4000):
    """A LAS tile of 90 by 40 m in survey coordinates. A point's height tells its class."""
    laspy = pytest.importorskip("laspy", exc_type=ImportError)
    rng = np.random.default_rng(seed)
    classes = rng.choice([1, 2, 5, 6, 7], count)
    tile = laspy.create(point_format=3)
    tile.header.scales, tile.header.offsets = [0.001] * 3, [500_000, 6_000_000, 0]
    tile.x = 500_000 + rng.uniform(0, 90, count)
    tile.y = 6_000_000 + rng.uniform(0, 40, count)
    tile.z = 100 + classes
    tile.classification = classes
    tile.intensity = 1000 * classes
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tile.write(path)
    return tile


def las_classes(block):
    """The class that each point of a block had in `write_tile`, by its height."""
    return np.load(block / "coord.npy")[:, 2].round().astype(int) + 1


def test_aerial_tiles_are_thinned_cut_and_relabelled():
    for seed in range(2):
        write_tile(f"tiles/t{seed}.las", seed)
    write("classes.csv", *blocks(recipe("Aerial tiles"), "csv"))
    run_commands(recipe("Aerial tiles"))
    assert list(part_names("data/tiles")) == ["ground", "vegetation", "building"]
    for split in ("train", "val"):
        folders = list(Path("data/tiles", split).iterdir())
        assert len(folders) == 2
        for block in folders:
            points, classes = np.load(block / "coord.npy"), las_classes(block)
            assert np.ptp(points, axis=0).max() <= 50
            assert len(np.unique(points // 0.5, axis=0)) == len(points)
            pairs = set(zip(classes, np.load(block / "segment.npy"), strict=True))
            assert pairs == {(1, -1), (2, 0), (5, 1), (6, 2)}
            assert np.allclose(np.load(block / "strength.npy")[:, 0], classes * 1000 / 65535)


def test_predictions_reach_their_own_rows_of_the_scan():
    tile = write_tile("survey/test/north.las", 0)
    write("classes.csv", *blocks(recipe("Aerial tiles"), "csv"))
    text = recipe("Predictions put back on the scan")
    run_commands(text)
    Path("result").mkdir()
    for block in Path("data/survey/test").iterdir():
        # The network calls the two lowest levels ground, and the rest buildings.
        np.save(f"result/{block.name}_pred.npy", np.where(las_classes(block) <= 2, 0, 2))
    names = run_python(text)
    written = names["laspy"].read("north_predicted.las")
    expected = [{1: 2, 2: 2, 5: 6, 6: 6, 7: 7}[old] for old in np.array(tile.classification)]
    assert list(written.classification) == expected and np.array_equal(written.x, tile.x)


def test_one_tile_gives_training_and_test_blocks_that_share_no_point():
    write_tile("tile.las", 0, count=20_000)
    text = recipe("One tile for training and testing")
    run_python(text)
    run_commands(text)
    assert set(read_blocks()[2]) == {"Area_1_west", "Area_5_east"}
    train, test = (load_split(BLOCKS, split) for split in ("train", "test"))
    assert source_points(train)[..., 0].max() < source_points(test)[..., 0].min()
