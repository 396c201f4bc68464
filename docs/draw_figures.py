"""Draw the pictures of the README and of sampling.md, into the folder given or else this one."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from modelnet_tool import farthest_point_sample, pack, read_mesh, sample_mesh
from modelnet_tool.inspection.pictures import draw, new_sheet, save
from modelnet_tool.settings import OPTIONS

HERE = Path(__file__).parent


def methods(mesh, path):
    figure, tiles = new_sheet(6, 6, 2.2)
    clouds = {name: sample_mesh(mesh, 256, method=name) for name in OPTIONS["method"].kind.choices}
    for tile, (name, shape) in zip(tiles, {"mesh": mesh, **clouds}.items(), strict=True):
        draw(tile, shape, (215, 25), 260)
        tile.set_title(name)
    save(figure, path)


def plane(path):
    random.seed(0)
    points = np.array([[round(random.uniform(1, 10), 2) for _ in "xy"] for _ in range(50)])
    chosen = points[farthest_point_sample(points, 10, start=8)]
    figure, (tile,) = new_sheet(1, 1, 4)
    tile.scatter(*points.T, facecolors="none", edgecolors="0.45")
    tile.scatter(*chosen.T, color="tab:blue")
    for label, point in zip(("first", "second"), chosen, strict=False):
        tile.annotate(label, point, (0, 7), textcoords="offset points", ha="center")
    tile.set(xlim=(0, 11), ylim=(0, 11), frame_on=True, title="10 of 50 points, by FPS")
    save(figure, path)


if __name__ == "__main__":
    out = Path(sys.argv[1]) if sys.argv[1:] else HERE
    with tempfile.TemporaryDirectory() as folder:
        meshes, shards = Path(folder, "meshes"), Path(folder, "pack")
        furniture = [sys.executable, HERE.parent / "benchmarks/furniture.py"]
        subprocess.run([*furniture, meshes], check=True)
        methods(read_mesh(meshes / "chair/train/chair_0001.off"), out / "methods.png")
        plane(out / "fps.png")
        subprocess.run([*furniture, Path(folder, "painted"), "--painted"], check=True)
        pack(Path(folder, "painted"), shards, colors=True)
        inspect = [sys.executable, "-m", "modelnet_tool", "inspect", shards, "--quiet"]
        subprocess.run([*inspect, "--plot", out / "sheet.png"], check=True)
