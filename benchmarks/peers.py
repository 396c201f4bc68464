"""The fastest pipelines that existing packages give, each run as a process of its own.

python peers.py {shards,outward,text,clouds,thin,glb,obj,one} SOURCE OUT [WORKERS]
python peers.py call FUNCTION, with a pickled list of paths as input, and its result as output
"""

import json
import multiprocessing
import pickle
import sys
import time
from functools import partial
from pathlib import Path

import fpsample
import numpy as np


def farthest(points, count):
    return fpsample.bucket_fps_kdline_sampling(points.astype(np.float32), count, h=7, start_idx=0)


def unit_sphere(points):
    points = points - points.mean(axis=0)
    return points / np.sqrt((points * points).sum(axis=1).max())


def surface_points(path, count, outward):
    """The mesh, and `count` points on it with their normals and faces."""
    import point_cloud_utils as pcu

    vertices, faces = pcu.load_mesh_vf(str(path))
    owners, weights = pcu.sample_mesh_random(vertices, faces, 5 * count)
    points = pcu.interpolate_barycentric_coords(faces, owners, weights, vertices)
    chosen = farthest(points, count)
    a, b, c = vertices[faces[owners[chosen]]].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    if outward:
        from rays import turned_outward

        normals = turned_outward(vertices, faces, points[chosen], normals)
    return (vertices, faces), points[chosen], normals, owners[chosen]


def from_mesh(path, count=2048, outward=False):
    _, points, normals, owners = surface_points(path, count, outward)
    return {
        "data": unit_sphere(points)[:, [0, 2, 1]].astype(np.float32),
        "normal": normals[:, [0, 2, 1]].astype(np.float32),
        "faceId": owners.astype(np.int32),
    }


def from_text(path):
    table = np.loadtxt(path, delimiter=",", dtype=np.float32)
    table = table[farthest(table[:, :3], 2048)]
    return {"data": unit_sphere(table[:, :3]), "normal": table[:, 3:]}


def to_text(out, path):
    cloud = from_mesh(path, 10_000)
    folder = out / path.parent.parent.name
    folder.mkdir(exist_ok=True)
    table = np.hstack([cloud["data"], cloud["normal"]])
    np.savetxt(folder / f"{path.stem}.txt", table, "%.6f", ",")


def texels(material, uvs):
    """(n, 3) colours in 0 to 1: the nearest texel, times the material's factor."""
    pbr = hasattr(material, "baseColorFactor")
    image = material.baseColorTexture if pbr else material.image
    factor = material.baseColorFactor if pbr else material.diffuse
    factor = np.ones(3) if factor is None else np.asarray(factor[:3]) / 255
    if image is None or uvs is None:
        return factor
    pixels = np.asarray(image.convert("RGB"))
    rows = (-uvs[:, 1] % 1 * (pixels.shape[0] - 1)).round().astype(int)
    columns = (uvs[:, 0] % 1 * (pixels.shape[1] - 1)).round().astype(int)
    return pixels[rows, columns] / 255 * (factor if pbr else 1)


def to_colored(out, path, count=8192):
    import trimesh

    scene = trimesh.load_scene(path, process=False)
    placed = [
        (scene.geometry[name], matrix)
        for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry)
    ]
    placed = [(part, matrix) for part, matrix in placed if isinstance(part, trimesh.Trimesh)]
    corners = np.concatenate([trimesh.transform_points(p.vertices, m)[p.faces] for p, m in placed])
    rng, areas = np.random.default_rng(0), trimesh.triangles.area(corners).cumsum()
    faces = areas.searchsorted(rng.random(5 * count) * areas[-1])
    u, v = np.sort(rng.random((2, 5 * count)), axis=0)
    weights = np.stack([u, v - u, 1 - v], axis=1)
    points = np.einsum("nk,nkd->nd", weights, corners[faces])
    chosen = farthest(points, count)
    faces, weights, colors, first = faces[chosen], weights[chosen], np.full((count, 3), 0.4), 0
    for part, _ in placed:
        own = np.flatnonzero((faces >= first) & (faces < first + len(part.faces)))
        vertices, visual = part.faces[faces[own] - first], part.visual
        if len(own) and visual.kind == "texture":
            uvs = (
                None
                if visual.uv is None
                else np.einsum("nk,nkd->nd", weights[own], visual.uv[vertices])
            )
            colors[own] = texels(visual.material, uvs)
        elif len(own) and visual.kind == "vertex":
            colors[own] = np.einsum(
                "nk,nkd->nd", weights[own], visual.vertex_colors[vertices, :3] / 255
            )
        first += len(part.faces)
    np.save(
        out / path.parts[-3], np.hstack([unit_sphere(points[chosen]), colors]).astype(np.float32)
    )


def thin_shard(job):
    """Each process reads, thins and compresses a shard's worth of rows by itself."""
    import h5py

    shard, rows, out = job
    with h5py.File(shard) as file:
        sets = {name: file[name][rows] for name in ("data", "normal", "faceId", "label")}
    chosen = np.array(
        [fpsample.bucket_fps_kdline_sampling(p, 1024, h=3, start_idx=0) for p in sets["data"]]
    )
    with h5py.File(out, "w") as file:
        file["label"] = sets.pop("label")
        for name, values in sets.items():
            values = values[np.arange(len(values))[:, None], chosen]
            values = np.array([unit_sphere(p) for p in values]) if name == "data" else values
            file.create_dataset(name, data=values, chunks=(1, *values.shape[1:]), compression=4)


def thin(pool, source, out):
    jobs = []
    for split in ("train", "test"):
        for index, shard in enumerate(sorted(source.glob(f"ply_data_{split}*.h5"))):
            names = json.loads((source / f"ply_data_{split}_{index}_id2file.json").read_text())
            for start in range(0, len(names), 256):
                rows, number = slice(start, start + 256), len(jobs)
                (out / f"ply_data_{split}_{number}_id2file.json").write_text(
                    json.dumps(names[rows])
                )
                jobs.append((shard, rows, out / f"ply_data_{split}{number}.h5"))
    (out / "shape_names.txt").write_bytes((source / "shape_names.txt").read_bytes())
    pool.map(thin_shard, jobs, chunksize=1)


def write_shards(pool, convert, splits, out):
    """`splits` has, for each split, pairs of class and path."""
    import h5py

    classes = sorted({group for pairs in splits.values() for group, _ in pairs})
    (out / "shape_names.txt").write_text("\n".join(classes) + "\n")
    rows = pool.imap(convert, [path for pairs in splits.values() for _, path in pairs], chunksize=8)
    for split, pairs in splits.items():
        for index, start in enumerate(range(0, len(pairs), 2048)):
            shard = pairs[start : start + 2048]
            with h5py.File(out / f"ply_data_{split}{index}.h5", "w") as file:
                file["label"] = np.array([[classes.index(group)] for group, _ in shard], np.uint8)
                datasets = {}
                for row in range(len(shard)):
                    for name, values in next(rows).items():
                        if name not in datasets:
                            datasets[name] = file.create_dataset(
                                name,
                                (len(shard), *values.shape),
                                values.dtype,
                                chunks=(1, *values.shape),
                                compression="gzip",
                                compression_opts=4,
                            )
                        datasets[name][row] = values
            names = json.dumps([f"{group}/{path.name}" for group, path in shard])
            (out / f"ply_data_{split}_{index}_id2file.json").write_text(names)


def sample_one(source, out):
    import trimesh

    mesh = trimesh.load_mesh(source, process=False)
    points, owners = trimesh.sample.sample_surface(mesh, 10_240)
    chosen = farthest(points, 2048)
    np.savez(out, points=points[chosen], normals=mesh.face_normals[owners[chosen]])


def outward_samples(paths):
    """For each mesh: itself, and 512 points with the normals that this baseline gives them."""
    return [surface_points(path, 512, outward=True)[:3] for path in paths]


def meshes(paths):
    import point_cloud_utils as pcu

    return [pcu.load_mesh_vf(path) for path in paths]


def seconds_to_read(paths):
    """The mean time that `meshes` takes for a file, once it has been through them before."""
    meshes(paths)
    started = time.perf_counter()
    meshes(paths)
    return (time.perf_counter() - started) / len(paths)


def call(function):
    paths = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[function](paths), sys.stdout.buffer)


def main(job, source, out, workers=1):
    source, out = Path(source), Path(out)
    if job == "one":
        return sample_one(source, out)
    out.mkdir()
    with multiprocessing.Pool(int(workers)) as pool:
        if job == "text":
            pool.map(partial(to_text, out), sorted(source.glob("*/*/*.off")), chunksize=4)
        elif job in ("glb", "obj"):
            pool.map(partial(to_colored, out), sorted(source.rglob(f"*.{job}")), chunksize=4)
        elif job == "thin":
            thin(pool, source, out)
        elif job == "clouds":
            pairs = [(path.parent.name, path) for path in sorted(source.glob("*/*.txt"))]
            write_shards(pool, from_text, {"train": pairs}, out)
        else:
            found = {split: sorted(source.glob(f"*/{split}/*.off")) for split in ("train", "test")}
            splits = {s: [(p.parent.parent.name, p) for p in paths] for s, paths in found.items()}
            write_shards(pool, partial(from_mesh, outward=job == "outward"), splits, out)


if __name__ == "__main__":
    if sys.argv[1] == "call":
        call(sys.argv[2])
    else:
        main(*sys.argv[1:])
