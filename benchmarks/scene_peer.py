"""Aerial tiles, and what laspy, numpy and h5py make of them in a pool of processes.

python scene_peer.py tiles OUT [COUNT] [POINTS]
python scene_peer.py {pointcept,blocks} SOURCE OUT [WORKERS]

They do the work of `pack --layout pointcept --colors --voxel 0.5`, and of
`pack --layout blocks --colors --block 20`.
"""

import multiprocessing
import sys
from functools import partial
from pathlib import Path

import laspy
import numpy as np

VOXEL = 0.5
BLOCK = 20
ROW_POINTS = 4096
SHARD_ROWS = 1000
# Points on a square metre, as in national surveys.
DENSITY = 11
GROUND, TREE, ROOF = 2, 5, 6


def tile(count, seed):
    """Rolling ground with houses and trees, in survey coordinates and in the order of a scan."""
    rng = np.random.default_rng(seed)
    side = np.sqrt(count / DENSITY)
    lines = round(np.sqrt(count))
    line, along = np.divmod(np.arange(count) * (lines / count), 1)
    x = (line + rng.random(count)) * (side / lines)
    y = (along + rng.random(count) / lines) * side
    z = 120 + 6 * np.sin(x / 70) + 4 * np.cos(y / 45) + rng.normal(0, 0.03, count)

    plots = int(side / 16) + 2
    plot = (x // 16).astype(int), (y // 16).astype(int)
    labels = rng.choice([GROUND, TREE, ROOF], (plots, plots), p=[0.5, 0.3, 0.2])[plot]
    labels[(labels == TREE) & (rng.random(count) < 0.3)] = GROUND
    z += np.where(labels == ROOF, 9 - np.abs(x % 16 - 8) / 2, 0)
    z += np.where(labels == TREE, rng.uniform(2, 14, count), 0)

    header = laspy.LasHeader(point_format=8, version="1.4")
    header.scales = [0.01] * 3
    header.offsets = [870_000, 6_617_000, 0]
    las = laspy.LasData(header)
    las.x = x + 870_000 + seed * side
    las.y = y + 6_617_000
    las.z = z
    las.classification = labels
    las.intensity = rng.integers(0, 4000, count)
    paints = np.zeros((ROOF + 1, 3))
    paints[[GROUND, TREE, ROOF]] = [(140, 130, 100), (70, 100, 60), (170, 110, 90)]
    light = rng.normal(0, 20, count)
    for axis, name in enumerate(("red", "green", "blue")):
        shades = paints[labels, axis] + light + rng.normal(0, 5, count)
        las[name] = shades.clip(0, 255).astype(np.uint16) << 8
    return las


def write_tiles(out, count=4, points=5_000_000):
    Path(out).mkdir(parents=True, exist_ok=True)
    for seed in range(int(count)):
        tile(int(points), seed).write(Path(out, f"tile_{seed}.las"))


def read(path):
    """x, y and z from the least corner, as three columns, and the file's records."""
    las = laspy.read(path)
    columns = []
    for whole, scale in zip((las.X, las.Y, las.Z), las.header.scales, strict=True):
        columns.append((whole - whole.min()) * scale)
    return columns, las


def colors_at(las, rows):
    return (np.stack([las.red[rows], las.green[rows], las.blue[rows]], 1) >> 8).astype(np.uint8)


def to_pointcept(out, path):
    columns, las = read(path)
    x, y, z = ((column / VOXEL).astype(np.int64) for column in columns)
    keys = (x * (y.max() + 1) + y) * (z.max() + 1) + z
    _, rows = np.unique(keys, return_index=True)
    folder = out / "train" / path.stem
    folder.mkdir(parents=True)
    coord = np.stack([column[rows] for column in columns], 1, dtype=np.float32)
    np.save(folder / "coord.npy", coord)
    np.save(folder / "color.npy", colors_at(las, rows))
    np.save(folder / "segment.npy", np.asarray(las.classification)[rows].astype(np.int32))
    np.save(folder / "pointId.npy", rows.astype(np.int32))


def block_rows(x, y):
    """The points of the block at every half block. They are sorted once, and never searched."""
    half = BLOCK / 2
    across = max(int(np.ceil(x.max() / half)), 2)
    along = max(int(np.ceil(y.max() / half)), 2)
    i = np.minimum((x / half).astype(np.int32), across - 1)
    j = np.minimum((y / half).astype(np.int32), along - 1)
    keys = (i * along + j).astype(np.min_scalar_type(across * along))
    order = keys.argsort(kind="stable")
    starts = np.concatenate([[0], np.bincount(keys, minlength=across * along).cumsum()])
    for i in range(across - 1):
        for j in range(along - 1):
            near, far = i * along + j, (i + 1) * along + j
            halves = [order[starts[first] : starts[first + 2]] for first in (near, far)]
            yield np.concatenate(halves)


def to_blocks(out, path):
    """Each process compresses and writes its own tile's shards. Gives their names and rows."""
    import h5py

    columns, las = read(path)
    points = np.stack(columns, 1)
    greatest = np.array([column.max() for column in columns])
    colors = colors_at(las, slice(None))
    labels = np.asarray(las.classification, np.uint8)
    rng = np.random.default_rng(0)
    blocks = [rows for rows in block_rows(*columns[:2]) if len(rows) >= 100]
    shards = []
    for start in range(0, len(blocks), SHARD_ROWS):
        own = blocks[start : start + SHARD_ROWS]
        data = np.empty((len(own), ROW_POINTS, 9), np.float32)
        ids = np.empty((len(own), ROW_POINTS), np.int32)
        for row, rows in enumerate(own):
            rows = rng.choice(rows, min(len(rows), ROW_POINTS), replace=False)
            ids[row] = np.resize(rows, ROW_POINTS)
            xyz = points.take(ids[row], axis=0)
            corner = [xyz[:, 0].min() + BLOCK / 2, xyz[:, 1].min() + BLOCK / 2, 0]
            data[row, :, :3] = xyz - corner
            data[row, :, 3:6] = colors.take(ids[row], axis=0) / np.float32(255)
            data[row, :, 6:] = xyz / greatest
        name = f"ply_data_all_{path.stem}_{len(shards)}.h5"
        with h5py.File(out / name, "w") as file:
            for key, values in {"data": data, "label": labels[ids], "pointId": ids}.items():
                file.create_dataset(key, data=values, chunks=(1, *values.shape[1:]), compression=4)
        shards.append(name)
    return shards, [path.stem] * len(blocks)


def main(job, *arguments):
    if job == "tiles":
        return write_tiles(*arguments)
    source, out, *workers = arguments
    paths = sorted(Path(source).glob("*.la[sz]"))
    out = Path(out)
    out.mkdir()
    with multiprocessing.get_context("fork").Pool(int(workers[0]) if workers else 1) as pool:
        if job == "pointcept":
            pool.map(partial(to_pointcept, out), paths, chunksize=1)
            return None
        made = pool.map(partial(to_blocks, out), paths, chunksize=1)
    shards = [f"{out.name}/{name}\n" for names, _ in made for name in names]
    (out / "all_files.txt").write_text("".join(shards))
    rooms = [f"{room}\n" for _, own in made for room in own]
    (out / "room_filelist.txt").write_text("".join(rooms))
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
