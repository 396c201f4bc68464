"""Check that time and memory grow no faster than the job."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import furniture
import numpy as np
import scene_peer
import trimesh
from checks import require
from harness import (
    TOOL,
    calls,
    medians,
    peak_memory,
    print_header,
    print_limit,
    print_ratio,
    remove,
    run,
)

from modelnet_tool import Mesh, inspect, sample_mesh

JOBS = {
    "`pack`": ["pack"],
    "`sample`": ["sample", "--points", 16],
    "`pack --layout text`": ["pack", "--layout", "text", "--points", 16],
    "`pack --layout npy`": ["pack", "--layout", "npy", "--points", 16],
    "`inspect`": ["inspect"],
}
SCENE_JOBS = (
    ["pack", "--layout", "pointcept", "--colors", "--voxel", 0.5],
    ["pack", "--layout", "blocks", "--colors", "--block", 20],
    ["pack", "--colors"],
    ["inspect"],
)


def measure(source, out, command, *flags):
    """The seconds and the peak memory of a command. `inspect` has no `out`."""
    remove(out)
    paths = [source] if command == "inspect" else [source, out]
    started = time.perf_counter()
    memory = peak_memory([*TOOL, command, *paths, *flags, "--workers", 2, "--quiet"])
    return time.perf_counter() - started, memory


def many_shapes(work, count):
    """Small meshes that all differ, but for a tenth that are moved and scaled copies of one."""
    for index in range(count):
        make = furniture.CLASSES[index % len(furniture.CLASSES) if index % 10 else 1]
        rng = np.random.default_rng(index if index % 10 else 0)
        vertices, faces, _ = furniture.build(make, rng, 2)
        # A vase has three measures, so without a skew most of 15,000 would be twins.
        vertices = vertices @ (np.eye(3) + rng.uniform(-0.1, 0.1, (3, 3)))
        path = work / str(count) / make.__name__ / "train" / f"{make.__name__}_{index:06d}.off"
        furniture.write_off(path, vertices * (1 + index / count) + index % 7, faces)
    return work / str(count)


def plates(count):
    heights = np.linspace(0, 1, count)
    corners = [(x, y, z) for z in heights for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
    return Mesh(
        corners, (4 * np.arange(count)[:, None, None] + [[0, 1, 2], [0, 2, 3]]).reshape(-1, 3)
    )


def leaves(count):
    rng = np.random.default_rng(0)
    corners = rng.random((count, 1, 3)) + rng.normal(size=(count, 3, 3)) * 0.02
    return Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))


def studded_plates(work, count):
    """Plates that differ only in where a small stud sits, and a scaled copy of one of them."""
    folder = work / f"plates{count}"
    plate = trimesh.creation.box((100, 60, 2))
    places = np.random.default_rng(0).uniform((-48, -28, 2), (48, 28, 2), (count, 3))
    for index, place in enumerate(places):
        mesh = plate + trimesh.creation.box((2, 2, 2)).apply_translation(place)
        furniture.write_off(folder / f"plate_{index}.off", mesh.vertices, mesh.faces)
    furniture.write_off(folder / "copy.off", 3 * mesh.vertices, mesh.faces)
    return folder


def winding_scan(count):
    """A tile that is drawn out along a road 10 m wide, so that its box is nearly empty."""
    las = scene_peer.tile(count, 0)
    along = np.arange(count) / (10 * scene_peer.DENSITY)
    across = np.random.default_rng(0).uniform(0, 10, count)
    # A spiral, whose turns lie 2 km apart.
    angle = np.sqrt(along / 160)
    radius = 320 * angle + across
    las.x = 870_000 + radius * np.cos(angle)
    las.y = 6_617_000 + radius * np.sin(angle)
    return las


def shapes(work):
    sources = [many_shapes(work, count) for count in (10_000, 100_000)]
    out = work / "out"
    run([*TOOL, "pack", many_shapes(work, 60), out, "--layout", "text"])
    run([*TOOL, "inspect", work / "60"])
    for name, words in JOBS.items():
        (few_seconds, few_memory), (seconds, memory) = (measure(s, out, *words) for s in sources)
        print_ratio(f"{name} of 100,000 small meshes", "10,000", seconds, few_seconds, slower=11)
        if name != "`inspect`":
            print_limit("its memory for each further shape", (memory - few_memory) / 90, 1.5, " kB")


def twins(work):
    run([*TOOL, "inspect", studded_plates(work, 20)])
    for count, limit in ((500, 4), (5000, 40)):
        source = studded_plates(work, count)
        started = time.perf_counter()
        groups = inspect(source)["twins"]
        seconds = time.perf_counter() - started
        require(any("copy.off" in str(group) for group in groups), "the copy was not found")
        print_limit(f"`inspect` of {count:,} plates with a stud", seconds, limit, " s")


def scenes(work):
    out = work / "out"
    for kind, make in (("tile", partial(scene_peer.tile, seed=0)), ("winding scan", winding_scan)):
        sources = [work / f"scan{count}" for count in (50_000, 5_000_000, 50_000_000)]
        for source in sources:
            source.mkdir(exist_ok=True)
            make(int(source.name[4:])).write(source / "scan.las")
        for words in SCENE_JOBS:
            # The smallest compiles the kernels.
            _, (few_seconds, _), (seconds, memory) = (measure(s, out, *words) for s in sources)
            name = f"`{' '.join(map(str, words))}`, a {kind} of 50 million points"
            print_ratio(name, "5 million", seconds, few_seconds, slower=12)
            print_limit("its peak memory for each point", memory / 50, 70, " bytes")


def faces(work):
    sample_mesh(plates(10), surface="visible")
    for make, count in ((plates, 1000), (leaves, 30_000)):
        visible = partial(sample_mesh, surface="visible")
        times = medians(3, calls(visible, [make(10 * count)]), calls(visible, [make(count)]))
        print_ratio(
            f"`--surface visible`, {10 * count:,} {make.__name__}", f"{count:,}", *times, slower=12
        )

    along = np.linspace(0, 1, 1250)
    vertices, faces = furniture.lathe(np.c_[20 + 9 * np.sin(9 * along), 90 * along], sides=2000)
    furniture.write_off(work / "one/vase/train/vase_0001.off", vertices, faces)
    seconds, memory = measure(work / "one", work / "out", "pack")
    print_limit(
        f"memory for a mesh of {len(faces):,} faces, in {seconds:.1f} s", memory, 1000, " MB"
    )


PARTS = {part.__name__: part for part in (shapes, twins, scenes, faces)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    names = parser.parse_args().only
    print_header()
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))
