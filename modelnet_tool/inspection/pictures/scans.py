"""Draw each shape of a completion set beside some of its partial scans, all in one frame."""

import math
from collections.abc import Sequence

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.inspection.pictures import figures
from modelnet_tool.inspection.pictures.dots import Dots, Subject, dots_of
from modelnet_tool.inspection.pictures.figures import View
from modelnet_tool.inspection.pictures.legend import Legend
from modelnet_tool.inspection.pictures.page import Tile, page
from modelnet_tool.inspection.report import Item
from modelnet_tool.model.cloud import Cloud

_VIEW = View(35, 25)
_PIXELS = 220
_MOST_OF_A_COMPLETE_CLOUD = 16_384
# How many scans are shown of a shape that is drawn alone, and of each shape on a sheet.
_SCANS_OF_ONE = 8
_SCANS_OF_EACH = 3
_MOST_SHAPES_IN_A_ROW = 3


def plot_scans(shapes: Sequence[tuple[Item, Subject]], title: str, file_format: str) -> bytes:
    """The picture of some items, each with its complete cloud, as "html" or an image."""
    most_scans = _SCANS_OF_ONE if len(shapes) == 1 else _SCANS_OF_EACH
    legend = Legend({})
    groups = [_tiles_of(item, subject, most_scans, legend) for item, subject in shapes]
    if file_format == "html":
        return page(title, (tile for group in groups for tile in group), _PIXELS, legend)

    width = max(map(len, groups), default=1)
    in_a_row = max(min(len(groups), _MOST_SHAPES_IN_A_ROW), 1)
    figure, places = figures.new_sheet(len(groups) * width, in_a_row * width, 1.6)
    for index, group in enumerate(groups):
        for axes, tile in zip(places[index * width :], group, strict=False):
            figures.draw(axes, tile.dots, _VIEW, _PIXELS)
            figures.set_name(axes.set_title("", fontsize=10), tile.title, 17)
            figures.set_name(axes.set_xlabel("", fontsize=7, color="0.35"), tile.caption, 20)
    return figures.encode(figure, file_format)


def _tiles_of(item: Item, subject: Subject, most_scans: int, legend: Legend) -> list[Tile]:
    """The complete cloud's tile, and one for each of its first scans."""
    assert item.load_scans
    assert isinstance(subject.shape, Cloud)
    try:
        scans = item.load_scans()[:most_scans]
    except DataError:
        # It is among the report's problems already.
        scans = []
    step = math.ceil(len(subject.shape) / _MOST_OF_A_COMPLETE_CLOUD)
    clouds = [subject.shape.points[::step], *scans]
    texts = [(item.class_name, item.name)]
    texts += [(f"scan {view:02d}", f"{len(scan):,} points") for view, scan in enumerate(scans)]

    # Made as one cloud, they are centred, scaled and coloured alike.
    together = Subject(Cloud.unchecked(np.concatenate(clouds), {}), subject.turn)
    dots = dots_of(together, 0, legend)
    ends = np.cumsum([len(cloud) for cloud in clouds])[:-1]
    pieces = zip(texts, np.split(dots.points, ends), np.split(dots.colors, ends), strict=True)
    tiles = []
    for (title, caption), points, colors in pieces:
        tiles.append(Tile(title, caption, Dots(points, None, colors, dots.coloring, False)))
    return tiles
