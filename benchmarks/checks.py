"""Check output against its input, ours and the peers' alike, before its time counts."""

import json
import re

import h5py
import laspy
import numpy as np
import rays
import trimesh
from harness import call_peer
from scipy.spatial import cKDTree

from modelnet_tool import read_cloud, read_mesh, sample_mesh

_ROWS_CHECKED = 6


def require(condition, what):
    if not condition:
        raise SystemExit(f"wrong output: {what}")


def check_fps(points, steps=128):
    """The first points must each be the farthest from those before them."""
    points, gaps = np.asarray(points, float), np.full(len(points), np.inf)
    slack = 1e-4 * np.ptp(points, axis=0).max()
    for i in range(1, min(steps, len(points))):
        gaps = np.minimum(gaps, np.linalg.norm(points - points[i - 1], axis=1))
        require(gaps[i] >= gaps.max() - slack, "points are not in FPS order")


def check_cloud(points, normals, path, count):
    """The cloud must be the shape in `path`, once both are fitted to their boxes."""
    require(points.shape == normals.shape == (count, 3), f"{path}: the wrong number of points")
    require(np.allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-3), f"{path}: normals")
    check_fps(points)
    _check_form(points, path)


def _check_form(points, path):
    if path.suffix == ".txt":
        truth = np.loadtxt(path, delimiter=",")[:, :3]
    else:
        truth = trimesh.sample.sample_surface(trimesh.load_mesh(path), 100_000, seed=0)[0]
    ours, truth = (
        (p - (p.min(0) + p.max(0)) / 2) / np.ptp(p, axis=0).max() for p in (points, truth)
    )
    for one, other in ((ours, truth), (truth[:2000], ours)):
        require(np.median(cKDTree(other).query(one)[0]) < 0.05, f"{path}: another shape")


def _check_row(points, normals, path, count):
    require(abs(np.linalg.norm(points, axis=1).max() - 1) < 1e-4, f"{path}: not normalised")
    check_cloud(points[:, [0, 2, 1]] if path.suffix == ".off" else points, normals, path, count)


def check_shards(out, files, count=2048):
    by_name = {path.name: path for path in files}
    classes, seen = (out / "shape_names.txt").read_text().split(), []
    for shard in out.glob("ply_data_*.h5"):
        names = json.loads(
            (out / re.sub(r"(\d+)\.h5", r"_\1_id2file.json", shard.name)).read_text()
        )
        groups, names = zip(*(name.split("/") for name in names), strict=True)
        seen += names
        with h5py.File(shard) as file:
            require(tuple(classes[i] for i in file["label"][:, 0]) == groups, f"{shard}: labels")
            for row in range(0, len(names), len(names) // _ROWS_CHECKED + 1):
                _check_row(file["data"][row], file["normal"][row], by_name[names[row]], count)
    require(sorted(seen) == sorted(by_name), f"{out}: not every shape is there once")


def check_text(out, files):
    found = {path.stem: path for path in out.glob("*/*.txt")}
    require(found.keys() == {path.stem for path in files}, f"{out}: not every shape is there")
    for path in files[:: len(files) // _ROWS_CHECKED + 1]:
        table = np.loadtxt(found[path.stem], delimiter=",")
        _check_row(table[:, :3], table[:, 3:], path, 10_000)


def check_colored(out, files, means):
    """`means` keeps each model's mean colour and extents from the first side to be checked."""
    found = {path.stem.rpartition("-")[2]: path for path in out.rglob("*.npy")}
    require(found.keys() == {path.parts[-3] for path in files}, f"{out}: not every shape is there")
    differences = []
    for name in (path.parts[-3] for path in files[:32]):
        table = np.load(found[name])
        require(table.shape == (8192, 6) and 0 <= table[:, 3:].min() <= table.max() <= 1.001, name)
        check_fps(table[:, :3], 16)
        own = np.r_[table[:, 3:].mean(axis=0), np.sort(np.ptp(table[:, :3], axis=0)) / 2]
        differences.append(np.abs(own - means.setdefault(name, own)).max())
    # The peer paints hidden back faces too, and multiplies colours in sRGB.
    require(np.median(differences) < 0.15, f"{out}: other shapes or colours")


def check_scans(out, files):
    """Each mesh has a complete cloud of its own form, and scans that lie on that."""
    found = {path.stem: path for path in out.glob("*/complete/*/*.pcd")}
    require(found.keys() == {path.stem for path in files}, f"{out}: not every shape is there")
    for path in files[:: len(files) // _ROWS_CHECKED + 1]:
        complete = read_cloud(found[path.stem]).points
        require(len(complete) == 16_384, f"{path}: the wrong number of points")
        _check_form(complete[:, [0, 2, 1]], path)
        split, _, folder, _ = found[path.stem].parts[-4:]
        scans = list((out / split / "partial" / folder / path.stem).iterdir())
        require(len(scans) == (8 if split == "train" else 1), f"{path}: scans are missing")
        for scan in scans:
            gaps, _ = cKDTree(complete).query(read_cloud(scan).points)
            require(64 <= len(gaps) <= 2048 and np.median(gaps) < 0.02, f"{scan}: not on its shape")


def check_pointcept(out, source, sizes):
    """Points lead back to their rows. `sizes` collects the counts, on which sides must agree."""
    tile = min(source.iterdir())
    las = laspy.read(tile)
    folder = out / "train" / tile.stem
    rows, labels = np.load(folder / "pointId.npy"), np.load(folder / "segment.npy")
    offsets = las.xyz[rows] - np.load(folder / "coord.npy")
    require(np.ptp(offsets, axis=0).max() < 1e-3, f"{folder}: other positions")
    _check_labels(labels, las.classification[rows], folder)
    sizes.add(sum(len(np.load(path, "r")) for path in out.glob("train/*/coord.npy")))
    require(max(sizes) < 1.001 * min(sizes), f"{out}: another number of points")


def check_blocks(out, source, sizes):
    """As `check_pointcept`, for the first row of the first shard."""
    rooms = (out / "room_filelist.txt").read_text().split()
    (tile,) = [path for path in source.iterdir() if rooms[0].endswith(path.stem)]
    las = laspy.read(tile)
    first_shard = (out / "all_files.txt").read_text().split()[0].rpartition("/")[2]
    with h5py.File(out / first_shard) as file:
        rows, labels, data = file["pointId"][0], file["label"][0], file["data"][0]
    require(data.shape == (4096, 9), f"{out}: the wrong shape of row")
    require(np.ptp(las.xyz[rows] - data[:, :3], axis=0).max() < 1e-3, f"{out}: other positions")
    _check_labels(labels, las.classification[rows], out)
    sizes.add(len(rooms))
    require(max(sizes) < 1.01 * min(sizes), f"{out}: another number of blocks")


def _check_labels(ids, classes, where):
    """Ids may be other numbers than the classes, but must stand for them one to one."""
    pairs = np.unique(np.c_[ids, classes], axis=0)
    require(len(pairs) == len(set(pairs[:, 0])) == len(set(pairs[:, 1])), f"{where}: labels")


def outward_shares(paths):
    """The share of normals that face their open side: ours, and the baseline's."""
    counts = np.zeros((2, 2))
    for path, theirs in zip(paths, call_peer("outward_samples", paths), strict=True):
        mesh, points, normals = theirs
        ours = sample_mesh(read_mesh(path), 512)
        counts[0] += rays.count_outward(*mesh, ours.points, ours.normals)
        counts[1] += rays.count_outward(*mesh, points, normals)
    shares = counts[:, 0] / counts[:, 1]
    require(shares.min() >= 0.995, f"too few normals are outward: {shares}")
    return shares


def check_npz(out, path):
    with np.load(out) as arrays:
        check_cloud(arrays["points"], arrays["normals"], path, 2048)
