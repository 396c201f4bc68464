"""Completion data from existing packages: point-cloud-utils' ray caster (Embree) and numpy.

python scan_peer.py SOURCE OUT [WORKERS]

SOURCE has <class>/<split>/<name>.off. The camera, the thinning and the files are those of
`pack --layout pcn`. Rays are cast only for the pixels that the mesh's box covers.
"""

import itertools
import json
import multiprocessing
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import point_cloud_utils as pcu

WIDTH, HEIGHT, FOCAL_LENGTH = 320, 240, 284.2
COLUMNS = (np.arange(WIDTH) + 0.5 - WIDTH / 2) / FOCAL_LENGTH
ROWS = (np.arange(HEIGHT) + 0.5 - HEIGHT / 2) / FOCAL_LENGTH
UP = np.array([0.0, 1.0, 0.0])


def write_pcd(path, points, eye=(0, 0, 0)):
    header = (
        "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
        f"WIDTH {len(points)}\nHEIGHT 1\nVIEWPOINT {eye[0]} {eye[1]} {eye[2]} 1 0 0 0\n"
        f"POINTS {len(points)}\nDATA binary\n"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.encode() + points.astype("<f4").tobytes())


def hits_from(eye, caster, corners):
    """(n, 3) first hits, of the rays in the rectangle around the (8, 3) corners of the box."""
    ahead = -eye / np.linalg.norm(eye)
    right = np.cross(ahead, UP)
    right /= np.linalg.norm(right)
    down = np.cross(ahead, right)
    x, y, z = np.array([right, down, ahead]) @ (corners - eye).T
    columns = COLUMNS[slice(*COLUMNS.searchsorted([(x / z).min(), (x / z).max()]))]
    rows = ROWS[slice(*ROWS.searchsorted([(y / z).min(), (y / z).max()]))]
    rays = ((ahead + rows[:, None, None] * down) + columns[:, None] * right).reshape(-1, 3)
    if len(rays) < 64:
        return rays[:0]
    _, _, depths = caster.intersect_rays(np.tile(eye, (len(rays), 1)), rays)
    is_hit = np.isfinite(depths)
    return eye + rays[is_hit] * depths[is_hit, None]


def thinned(hits):
    """Of the hits in each cube, the nearest to its centre."""
    side = 0.01
    while True:
        cubes = np.floor(hits / side)
        keys = cubes @ (1 << 20, 1 << 10, 1)
        offsets = hits / side - cubes - 0.5
        # The squared distance is under 1, so one sort orders by cube and then by distance.
        order = (keys + np.einsum("nk,nk->n", offsets, offsets)).argsort()
        is_first = np.diff(keys[order], prepend=np.inf) != 0
        if is_first.sum() <= 2048:
            return hits[order[is_first]]
        side *= 2


def scan(rng, caster, corners):
    """The points of one view, and its camera's position."""
    distance = 1.4 * np.ptp(corners, axis=0).max()
    for attempt in range(33):
        direction = rng.normal(size=3)
        if attempt <= 8:
            direction[1] = 0
        eye = direction * (distance / np.linalg.norm(direction))
        points = thinned(hits_from(eye, caster, corners))
        if len(points) >= 64:
            return rng.permutation(points), eye
    raise ValueError("the mesh is too thin to scan")


def convert(out, path):
    class_name, split, name = path.parent.parent.name, path.parent.name, path.stem
    vertices, faces = pcu.load_mesh_vf(str(path))
    vertices = vertices[:, [0, 2, 1]].astype(np.float64, order="C")
    owners, weights = pcu.sample_mesh_random(vertices, faces, 16_384)
    points = pcu.interpolate_barycentric_coords(faces, owners, weights, vertices)
    low, high = points.min(axis=0), points.max(axis=0)
    center, diagonal = (low + high) / 2, np.linalg.norm(high - low)
    write_pcd(out / split / "complete" / class_name / f"{name}.pcd", (points - center) / diagonal)

    caster = pcu.RayMeshIntersector((vertices - center) / diagonal, faces)
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * (high - low) / diagonal
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    folder = out / split / "partial" / class_name
    for view in range(8 if split == "train" else 1):
        points, eye = scan(rng, caster, corners)
        write_pcd(folder / name / f"{view:02d}.pcd", points, eye)
        if split == "test":
            write_pcd(folder / f"{name}.pcd", points, eye)


def main(source, out, workers=None):
    source, out = Path(source), Path(out)
    out.mkdir()
    paths = sorted(source.glob("*/*/*.off"))
    with multiprocessing.Pool(int(workers) if workers else None) as pool:
        pool.map(partial(convert, out), paths, chunksize=4)

    classes = {}
    for path in paths:
        name = path.parent.parent.name
        empty = {"taxonomy_id": name, "taxonomy_name": name, "train": [], "val": [], "test": []}
        classes.setdefault(name, empty)[path.parent.name].append(path.stem)
    (out / "PCN.json").write_text(json.dumps(list(classes.values())))


if __name__ == "__main__":
    main(*sys.argv[1:])
