"""Check that time and memory grow no faster than the job."""

import tempfile
import time
from functools import partial
from pathlib import Path

import furniture
import numpy as np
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

from modelnet_tool import Mesh, sample_mesh

JOBS = {
    "`pack`": (["pack"], 100),
    "`sample`": (["sample", "--points", 16], 60),
    "`pack --layout text`": (["pack", "--layout", "text", "--points", 16], 60),
    "`pack --layout npy`": (["pack", "--layout", "npy", "--points", 16], 60),
}


def measure(source, out, command, *flags):
    """The seconds and the peak memory of a command. `inspect` has no `out`."""
    remove(out)
    paths, started = [source] + [out] * (command != "inspect"), time.perf_counter()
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


def main(work):
    sources, out = [many_shapes(work, count) for count in (10_000, 100_000)], work / "out"
    run([*TOOL, "pack", many_shapes(work, 60), out, "--layout", "text"])
    run([*TOOL, "inspect", work / "60"])
    print_header()
    for name, (words, limit) in (JOBS | {"`inspect`": (["inspect"], None)}).items():
        (few_seconds, few_memory), (seconds, memory) = (measure(s, out, *words) for s in sources)
        print_ratio(f"{name} of 100,000 small meshes", "10,000", seconds, few_seconds, slower=11)
        if limit:
            print_limit("the memory that those add", memory - few_memory, limit, " MB")

    for make, count in ((plates, 1000), (leaves, 30_000)):
        visible = partial(sample_mesh, surface="visible")
        times = medians(3, calls(visible, [make(10 * count)]), calls(visible, [make(count)]))
        print_ratio(
            f"`--surface visible`, {10 * count:,} {make.__name__}", f"{count:,}", *times, slower=12
        )

    along = np.linspace(0, 1, 1250)
    vertices, faces = furniture.lathe(np.c_[20 + 9 * np.sin(9 * along), 90 * along], sides=2000)
    furniture.write_off(work / "one/vase/train/vase_0001.off", vertices, faces)
    seconds, memory = measure(work / "one", out, "pack")
    print_limit(
        f"memory for a mesh of {len(faces):,} faces, in {seconds:.1f} s", memory, 1000, " MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
