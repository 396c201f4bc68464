"""Draw the pictures of sampling.md, into the folder given or else this one."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from modelnet_tool import farthest_point_sample, read_mesh, sample_mesh
from modelnet_tool.inspection.pictures.dots import Subject
from modelnet_tool.inspection.pictures.figures import View, dots_for_tile, draw, encode, new_sheet
from modelnet_tool.inspection.pictures.legend import Legend
from modelnet_tool.settings import OPTIONS

HERE = Path(__file__).parent


def methods(mesh, path):
    """The mesh, and beside it the 256 points that each sampling method gives."""
    shapes = {"mesh": mesh}
    for method in OPTIONS["method"].kind.choices:
        shapes[method] = sample_mesh(mesh, 256, method=method)
    figure, tiles = new_sheet(len(shapes), len(shapes), 2.2)
    pixels = 260
    for tile, (name, shape) in zip(tiles, shapes.items(), strict=True):
        dots = dots_for_tile(Subject(shape, shape.history.axes), pixels, Legend())
        draw(tile, dots, View(215, 25), pixels)
        tile.set_title(name)
    path.write_bytes(encode(figure, "png"))


def plane(path):
    """Farthest point sampling among a few points in the plane."""
    random.seed(0)
    points = np.array([[round(random.uniform(1, 10), 2) for _ in "xy"] for _ in range(50)])
    chosen = points[farthest_point_sample(points, 10, start=8)]
    figure, (tile,) = new_sheet(1, 1, 4)
    tile.scatter(*points.T, facecolors="none", edgecolors="0.45")
    tile.scatter(*chosen.T, color="tab:blue")
    for label, point in zip(("first", "second"), chosen, strict=False):
        tile.annotate(label, point, (0, 7), textcoords="offset points", ha="center")
    tile.set(xlim=(0, 11), ylim=(0, 11), frame_on=True, title="10 of 50 points, by FPS")
    path.write_bytes(encode(figure, "png"))


if __name__ == "__main__":
    out = Path(sys.argv[1]) if sys.argv[1:] else HERE
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        furniture = HERE.parent / "benchmarks/furniture.py"
        subprocess.run([sys.executable, furniture, folder, "--each", "5"], check=True)
        methods(read_mesh(Path(folder, "chair/train/chair_0001.off")), out / "methods.png")
    plane(out / "fps.png")
