"""Check that time and memory grow no faster than the job."""

import os
import tempfile
from pathlib import Path

import furniture
import numpy as np
from harness import TOOL, peak_memory, print_header, print_limit, print_ratio, remove, run


def measure(source, out):
    command = [*TOOL, "pack", source, out, "--workers", 2, "--quiet"]
    seconds = run(command, out)
    remove(out)
    return seconds, peak_memory(command)


def main(work):
    furniture.generate(work / "few", each=10, most_detail=3)
    meshes, out = sorted(work.glob("few/*/*/*.off")), work / "out"
    run([*TOOL, "pack", work / "few", out])
    results = []
    for count in (10_000, 100_000):
        for index in range(count):
            group, split, _ = (mesh := meshes[index % len(meshes)]).parts[-3:]
            link = work / str(count) / group / split / f"{group}_{index:06d}.off"
            link.parent.mkdir(parents=True, exist_ok=True)
            os.link(mesh, link)
        results.append(measure(work / str(count), out))
    (few_seconds, few_memory), (seconds, memory) = results
    print_header()
    print_ratio("`pack` of 100,000 small meshes", "10,000", seconds, few_seconds, slower=11)
    print_limit("the memory that those add", memory - few_memory, 100, " MB")

    along = np.linspace(0, 1, 1250)
    vertices, faces = furniture.lathe(np.c_[20 + 9 * np.sin(9 * along), 90 * along], sides=2000)
    furniture.write_off(work / "one/vase/train/vase_0001.off", vertices, faces)
    seconds, memory = measure(work / "one", out)
    print_limit(
        f"memory for a mesh of {len(faces):,} faces, in {seconds:.1f} s", memory, 1000, " MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
