"""Draw the README's picture of the five tasks, from the packs that `make demo` writes.

Usage: python docs/draw_tasks.py DEMO_FOLDER PICTURE
"""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from modelnet_tool import load_split

SHAPES = ("chair_0002", "lamp_0001", "sofa_0003", "table_0002")
SCANNED_SHAPES = ("chair_0002", "sofa_0003")
BLUE, ORANGE, GREEN, RED = "#3f7fd0", "#f59a2f", "#45ad62", "#e0514c"
PURPLE, TEAL, YELLOW, PINK = "#9468d0", "#2fb5c0", "#e8c531", "#e878b8"
GREY = "#c4c8ce"
CLASS_COLORS = {
    "chair": BLUE,
    "lamp": ORANGE,
    "sofa": GREEN,
    "table": RED,
    "bookshelf": PURPLE,
    "vase": TEAL,
    "floor": "#dccfb6",
    "wall": "#d9dfe6",
}
PART_COLORS = {
    "back": BLUE,
    "seat": ORANGE,
    "leg": GREEN,
    "arm": RED,
    "top": PURPLE,
    "shade": YELLOW,
    "stand": TEAL,
}
# Rows that point right, up and toward the viewer, for shapes on y and for scenes on z.
SHAPE_CAMERA = np.array([(0.82, 0, -0.57), (-0.22, 0.93, -0.31), (0.53, 0.37, 0.76)])
SCENE_CAMERA = np.array([(-0.57, 0.82, 0), (-0.43, -0.30, 0.85), (0.70, 0.48, 0.53)])
# Toward the light, in the camera's axes.
LIGHT = np.array([-0.3, 0.75, 0.59])


def draw(tile, points, colors, normals=None, camera=SHAPE_CAMERA, size=5.0):
    """Draw (n, 3) points in one colour or a colour each, lit if they have normals."""
    seen = points @ camera.T
    colors = np.broadcast_to(colors, points.shape)
    if normals is None:
        brightness = np.interp(seen[:, 2], [seen[:, 2].min(), seen[:, 2].max()], [0.65, 1.1])
    else:
        brightness = 0.62 + 0.46 * np.abs(normals @ camera.T @ LIGHT)
    colors = (colors * brightness[:, None]).clip(0, 1)
    far_to_near = seen[:, 2].argsort()
    x, y, _ = seen[far_to_near].T
    tile.scatter(x, y, s=size, c=colors[far_to_near], linewidths=0)
    tile.set_aspect("equal")
    tile.set_axis_off()


def shapes_of(folder, names):
    """For each of these training shapes of a pack, its arrays by name."""
    arrays = load_split(folder, "train", names=True)
    for name in names:
        row = list(arrays["name"]).index(name)
        yield {key: values[row] for key, values in arrays.items()}


def colors_of_ids(folder, colors):
    """(ids, 3): the colour of each part id of a pack, by the part's name."""
    names = json.loads((folder / "part_names.json").read_text())
    return np.array([to_rgb(colors.get(part, GREY)) for _, part in names])


def caption(tile, text):
    tile.text(0.5, -0.02, text, transform=tile.transAxes, ha="center", va="top", color="0.3")


def draw_classes(tiles, folder):
    for tile, shape in zip(tiles, shapes_of(folder, SHAPES), strict=True):
        draw(tile, shape["data"], to_rgb(CLASS_COLORS[shape["class_name"]]), shape["normal"])
        caption(tile, shape["class_name"])


def draw_parts(tiles, folder):
    colors = colors_of_ids(folder, PART_COLORS)
    for tile, shape in zip(tiles, shapes_of(folder, SHAPES), strict=True):
        draw(tile, shape["data"], colors[shape["pid"]], shape["normal"])


def draw_colors(tiles, folder):
    for tile, shape in zip(tiles, shapes_of(folder, SHAPES), strict=True):
        draw(tile, shape["data"], shape["color"] / 255, shape["normal"], size=2.5)


def draw_scans(tiles, folder):
    """A row for each shape: a scan, and the complete cloud."""
    for row, shape in enumerate(shapes_of(folder, SCANNED_SHAPES)):
        # The scan that was made from nearest to our own view.
        scan = max(shape["scans"], key=lambda points: points.mean(axis=0) @ SHAPE_CAMERA[2])
        partial_tile, complete_tile = tiles[2 * row : 2 * row + 2]
        draw(partial_tile, 2 * scan, to_rgb(RED), size=2.5)
        draw(complete_tile, 2 * shape["data"], to_rgb(GREY), size=1.0)
        caption(partial_tile, "partial")
        caption(complete_tile, "complete")


def draw_scene(panel, folder):
    scene = min((folder / "train").iterdir())
    colors = colors_of_ids(folder, CLASS_COLORS)[np.load(scene / "segment.npy")]
    points, normals = np.load(scene / "coord.npy"), np.load(scene / "normal.npy")
    tile = panel.add_axes((0, 0.02, 1, 0.86))
    draw(tile, points, colors, normals, SCENE_CAMERA, size=2.2)
    tile.margins(0.01)
    keys = [Patch(color=color, label=name) for name, color in CLASS_COLORS.items()]
    panel.legend(handles=keys, loc="center left", frameon=False, handlelength=0.8)


def four_tiles(panel):
    """Two rows of two tiles, each of which holds the unit sphere."""
    margins = {"left": 0.03, "right": 0.97, "top": 0.88, "bottom": 0.06}
    tiles = panel.subplots(2, 2, gridspec_kw=margins | {"wspace": 0, "hspace": 0.12}).ravel()
    for tile in tiles:
        tile.set(xlim=(-1.02, 1.02), ylim=(-1.08, 1.08))
    return tiles


def draw_tasks(demo, picture):
    figure = Figure((11, 7.8))
    upper, lower = figure.subfigures(2, 1)
    classes, parts, colors = upper.subfigures(1, 3)
    scans, scenes = lower.subfigures(1, 2, width_ratios=(1, 2))
    draw_classes(four_tiles(classes), demo / "classes")
    draw_parts(four_tiles(parts), demo / "parts")
    draw_colors(four_tiles(colors), demo / "colours")
    draw_scans(four_tiles(scans), demo / "scans")
    draw_scene(scenes, demo / "scenes")
    titles = ("Classes", "Parts", "Colours", "Scans", "Scenes")
    for panel, title in zip((classes, parts, colors, scans, scenes), titles, strict=True):
        panel.suptitle(title, y=0.97, fontsize=16, fontweight="bold")
    figure.savefig(picture, dpi=130)


if __name__ == "__main__":
    draw_tasks(Path(sys.argv[1]), sys.argv[2])
