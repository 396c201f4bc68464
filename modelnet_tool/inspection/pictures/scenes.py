"""Draw scenes, or blocks of them, by label."""

import math
from pathlib import Path

import numpy as np

from modelnet_tool.axes import Z_UP
from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import bounds
from modelnet_tool.inspection.pictures import figures
from modelnet_tool.inspection.pictures.dots import Subject, dots_of
from modelnet_tool.inspection.pictures.figures import View
from modelnet_tool.inspection.pictures.legend import Legend
from modelnet_tool.inspection.pictures.page import Tile, page
from modelnet_tool.inspection.report import Report
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh

_VIEW = View(25, 45)
_MOST_TILES = 12
_MOST_COLUMNS = 4
_MOST_POINTS = 50_000
# A ceiling is sought in this share of a scene's height at the top, and a floor at the bottom.
_SLAB = 0.1
# How much of the scene they cover is measured on a grid with this many cells along x and y.
_GRID = 8


def plot_scenes(report: Report, file_format: str) -> bytes:
    """The picture of a few of a pack's rows, from its first to its last, as "html" or an image."""
    count = len(report.row_classes)
    rows = np.linspace(0, count - 1, min(count, _MOST_TILES)).round().astype(int).tolist()
    legend = Legend(report.part_names)
    tiles = [tile for row in rows if (tile := _tile_of(report, row, legend))]
    if file_format == "html":
        return page(Path(report.path).name, tiles, 360, legend)

    columns = min(max(len(tiles), 1), _MOST_COLUMNS)
    inches = 6.4 if columns == 1 else 3.2
    figure, places = figures.new_sheet(len(tiles), columns, inches)
    for axes, tile in zip(places, tiles, strict=True):
        figures.draw(axes, tile.dots, _VIEW, round(240 * inches))
        figures.set_name(axes.set_title("", fontsize=10), tile.title, 34)
        figures.set_name(axes.set_xlabel("", fontsize=8, color="0.35"), tile.caption, 48)
    figures.add_legend(figure, legend)
    return figures.encode(figure, file_format)


def scene_subject(scene: Mesh | Cloud) -> Subject:
    """The scene as it is to be drawn: with z up, and coloured by its labels."""
    return Subject(scene, Z_UP, "label")


def _tile_of(report: Report, row: int, legend: Legend) -> Tile | None:
    item = report.item(row)
    try:
        cloud = item.load()
    except DataError:
        # It is among the report's problems already.
        return None
    assert isinstance(cloud, Cloud)
    low, high = bounds(cloud.points)
    caption = f"row {row}: " + " x ".join(f"{side:.3g}" for side in high - low)
    cloud = cloud.take(np.arange(0, len(cloud), math.ceil(len(cloud) / _MOST_POINTS)))
    is_ceiling = _ceiling(cloud.points)
    if is_ceiling.any():
        cloud = cloud.take(np.flatnonzero(~is_ceiling))
        caption += ", its top cut off"
    return Tile(item.name, caption, dots_of(scene_subject(cloud), 0, legend))


def _ceiling(points: Array) -> Array:
    """(n,) bool: the highest points, if they and the lowest both cover most of the scene.

    Then the scene is a room, and its ceiling would hide the inside. Otherwise all are False.
    """
    low, high = bounds(points)
    places = (points - low) / np.where(high > low, high - low, 1)
    cells = (places[:, :2] * _GRID).astype(int).clip(max=_GRID - 1) @ [_GRID, 1]
    is_top = places[:, 2] > 1 - _SLAB
    is_bottom = places[:, 2] < _SLAB
    covered = min(len(np.unique(cells[is_top])), len(np.unique(cells[is_bottom])))
    is_room = covered > 0.6 * len(np.unique(cells))
    return is_top & is_room
