"""Labelled scans with known rows, and the rules by which others' loaders read scenes."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import rows_text, write

# Here float32 steps by half a metre.
SURVEY = np.array([870_200.0, 6_617_000.0, 180.0])
CLASSES = np.array([2, 5, 6])


def scan(count=3000, size=(3, 2, 2.5), seed=0):
    """(n, 3) points on a millimetre's lattice, (n, 3) uint8 colours and (n,) labels."""
    rng = np.random.default_rng(seed)
    points = (rng.random((count, 3)) * size).round(3)
    return points, rng.integers(0, 256, (count, 3), np.uint8), rng.choice(CLASSES, count)


def write_las(path, points, colors, labels, withheld=None):
    laspy = pytest.importorskip("laspy", exc_type=ImportError)
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.scales = [0.001] * 3
    header.offsets = SURVEY
    las = laspy.LasData(header)
    las.x, las.y, las.z = (points + SURVEY).T
    las.red, las.green, las.blue = colors.T.astype(np.uint16) * 257
    las.classification = labels
    las.intensity = np.arange(len(points)) % 65536
    if withheld is not None:
        las.withheld = withheld
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    las.write(path)
    return laspy.read(path)


def write_tiles(folder="tiles", names=("train/a", "train/b", "test/c"), **options):
    """laspy's reading of each tile, by its name."""
    tiles = {}
    for seed, name in enumerate(names):
        own = scan(seed=seed, **options)
        tiles[Path(name).name] = write_las(f"{folder}/{name}.las", *own)
    return tiles


def write_room(folder, parts, seed=0):
    """A room of S3DIS. Gives its (n, 6) rows and their parts, with the files in sorted order."""
    tables = []
    for index, part in enumerate(sorted(parts)):
        points, colors, _ = scan(400, (2, 1.5, 3), [seed, index])
        tables.append(np.hstack([points - 7, colors]))
        write(f"{folder}/Annotations/{part}.txt", rows_text(tables[-1]))
    write(f"{folder}/{Path(folder).name}.txt", rows_text(np.vstack(tables)))
    kinds = [part.rpartition("_")[0] for part in sorted(parts)]
    return np.vstack(tables), np.repeat(kinds, 400)


def table_of(out):
    return [json.loads(line) for line in Path(out, "shapes.jsonl").read_text().splitlines()]


def label_names(out):
    return np.array([name for _, name in json.loads(Path(out, "part_names.json").read_text())])


def as_pointcept_reads(root, split):
    """Each folder of the split, with the arrays whose names `DefaultDataset` knows."""
    known = ("coord", "color", "normal", "strength", "segment", "instance", "pose")
    scenes = {}
    for folder in sorted(Path(root, split).glob("*")):
        paths = [path for path in folder.iterdir() if path.suffix == ".npy" and path.stem in known]
        scenes[folder.name] = {path.stem: np.load(path) for path in paths}
    return scenes


def as_pointnet_reads(test_area):
    """The data and labels to train on and to test on. Paths start from the working folder."""
    folder = Path("indoor3d_sem_seg_hdf5_data")
    data = []
    labels = []
    for line in (folder / "all_files.txt").read_text().splitlines():
        with h5py.File(line) as file:
            data.append(file["data"][:])
            labels.append(file["label"][:])
    data, labels = np.concatenate(data), np.concatenate(labels)
    rooms = (folder / "room_filelist.txt").read_text().splitlines()
    is_test = np.array([f"Area_{test_area}" in room for room in rooms])
    return (data[~is_test], labels[~is_test]), (data[is_test], labels[is_test])
