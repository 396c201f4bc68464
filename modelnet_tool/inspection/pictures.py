"""Draw shapes upright, in parallel projection and at true proportions. No screen is needed."""

import itertools
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.axes import UNTURNED, parse_axes, without_mirror
from modelnet_tool.errors import DataError, UsageError, optional_import
from modelnet_tool.geometry.frame import frame, in_space
from modelnet_tool.geometry.sampling import sample_surface
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.page import write_page
from modelnet_tool.inspection.report import Item, Report
from modelnet_tool.layouts.part_ids import part_color
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.painting import has_color, point_colors
from modelnet_tool.storage.disk import writing_to

_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg", ".html")
# Degrees about the up axis, and above the horizon.
_VIEWS = {"oblique": (35, 25), "front": (0, 0), "side": (90, 0), "top": (0, 90)}
_MOST_TILES = 120
_MOST_DOTS = 50_000


def require_plotting(path: Path) -> None:
    """Refuse before the work, and not after it."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{path}: --plot writes {', '.join(_SUFFIXES)}; use one of those")
    if not _is_page(path):
        optional_import("matplotlib", "matplotlib", f"--plot {path.suffix}")


def _is_page(path: Path) -> bool:
    return path.suffix.lower() == ".html"


def plot_shape(item: Item, path: Path) -> None:
    """One shape from four sides."""
    shape = item.load()
    if _is_page(path):
        return write_page(path, [(item.class_name, item.name, *_dots(shape, 250_000)[:2])], 640)
    flat = isinstance(shape, Cloud) and shape.points.shape[1] == 2
    views = {"x, y": _VIEWS["front"]} if flat else _VIEWS
    figure, tiles = new_sheet(len(views), len(views), 3.2)
    for tile, (name, view) in zip(tiles, views.items(), strict=True):
        draw(tile, shape, view, 420)
        tile.set_title(name, fontsize=10)
    up = (shape.history.axes or UNTURNED).split(",")[1]
    title = f"{item.class_name}: {item.name}" if item.class_name else item.name
    figure.suptitle(_printable(f"{title} ({up} up)"), parse_math=False)
    save(figure, path)


def plot_sheet(report: Report, path: Path) -> None:
    """The first few shapes of each class."""
    rows = defaultdict(list)
    for row, class_name in enumerate(report.row_classes):
        rows[class_name].append(row)
    each = max(min(24 // len(rows), 12), 1)
    classes = [
        class_name
        for class_name in getattr(report.facts, "classes", None) or sorted(rows)
        if class_name in rows
    ]
    tiles_of: list[tuple[Item, Mesh | Cloud]] = []
    for class_name in classes[:_MOST_TILES]:
        tiles_of += itertools.islice(
            filter(None, (_loaded(report.item(r)) for r in rows[class_name])), each
        )
    if _is_page(path):
        dots = ((item.class_name, item.name, *_dots(shape, 30_000)[:2]) for item, shape in tiles_of)
        return write_page(path, dots, 220)
    columns = min(max(math.ceil(math.sqrt(2.5 * len(tiles_of)) / each) * each, 1), 14)
    figure, tiles = new_sheet(len(tiles_of), columns, 1.6)
    for tile, (item, shape) in zip(tiles, tiles_of, strict=False):
        draw(tile, shape, _VIEWS["oblique"], 200)
        tile.set_title(_printable(item.class_name, 17), fontsize=10, parse_math=False)
        tile.set_xlabel(_printable(item.name, 20), fontsize=7, color="0.35", parse_math=False)
    if len(classes) > _MOST_TILES:
        figure.suptitle(f"The first {_MOST_TILES} of {len(classes):,} classes")
    save(figure, path)


def new_sheet(count: int, columns: int, inches: float) -> tuple[Any, list[Any]]:
    """A figure with `count` bare, square tiles."""
    from matplotlib.figure import Figure

    rows = max(math.ceil(count / columns), 1)
    figure = Figure((columns * inches, rows * (inches + 0.35) + 0.2), layout="constrained")
    tiles = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for tile in tiles:
        tile.set(xticks=[], yticks=[], xlim=(-1.03, 1.03), ylim=(-1.03, 1.03), aspect="equal")
        tile.set_frame_on(False)
    return figure, tiles


def save(figure: Any, path: Path) -> None:
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=120)


def _dots(shape: Mesh | Cloud, count: int) -> tuple[Array, Array, Array | None]:
    """Upright (n, 3) points in the unit sphere, their colours, and the normals that gave those.

    A mesh gives `count` points. Colours are its own, else by part, by normal or by height.
    """
    if isinstance(shape, Mesh):
        surface = Surface(shape)
        samples = surface.draw(count, 0)
        cloud = Cloud(samples.points, surface.normals(samples.triangle_ids))
        if has_color(shape):
            samples, outward = sample_surface(
                shape, count, 0, method="area", oversample=1, outward=True, visible=False
            )
            cloud = Cloud(samples.points, colors=point_colors(shape, samples, outward)[0])
    else:
        cloud = shape.take(np.arange(0, len(shape.points), -(-len(shape.points) // _MOST_DOTS)))
    columns, signs = parse_axes(without_mirror(shape.history.axes or UNTURNED))
    center, factor = frame(points := in_space(cloud.points))
    points = ((points - center) * factor)[:, columns] * signs
    points /= np.linalg.norm(points, axis=1).max() or 1
    if cloud.colors is not None:
        return points, cloud.colors / 255, None
    if cloud.parts is not None:
        ids, index = np.unique(cloud.parts, return_inverse=True)
        return points, np.array([part_color(int(part)) for part in ids])[index], None
    if cloud.normals is not None:
        normals = cloud.normals[:, columns] * signs
        # A mesh's winding is often wrong, so both sides of a face get one colour.
        sides = np.abs(normals) if isinstance(shape, Mesh) else normals.clip(-1, 1)
        return points, 0.45 + 0.42 * sides, normals
    height = (points[:, 1:2] + 1) / 2
    return points, (1 - height) * [0.1, 0.25, 0.6] + height * [0.95, 0.6, 0.1], None


def draw(tile: Any, shape: Mesh | Cloud, view: tuple[int, int], pixels: int) -> None:
    points, colors, normals = _dots(shape, 6 * pixels * pixels)
    camera = _camera(*view)
    seen = points @ camera.T
    order = seen[:, 2].argsort()
    painted = isinstance(shape, Cloud) and shape.colors is not None
    if painted or (isinstance(shape, Mesh) and normals is None):
        # Many models are white, and would vanish on the page.
        colors = colors * (0.76 + 0.14 * seen[:, 2:])
    elif isinstance(shape, Cloud) and normals is not None:
        # Points that face away are paler, so that the near side stands out.
        colors = np.where((normals @ camera[2] < -0.05)[:, None], 0.65 + 0.35 * colors, colors)

    if isinstance(shape, Mesh):
        # So many points fill every pixel, and the nearest is painted last.
        image = np.ones((pixels, pixels, 3))
        column, row = ((seen[order, :2] + 1) / 2 * (pixels - 1)).round().astype(int).T
        image[row, column] = (colors * (0.9 + 0.2 * seen[:, 2:]))[order].clip(0, 1)
        tile.imshow(image, origin="lower", extent=(-1, 1, -1, 1))
        tile.set(xlim=(-1.03, 1.03), ylim=(-1.03, 1.03))
    else:
        size = min(pixels * pixels / (4 if painted else 14) / len(points), 30)
        tile.scatter(*seen[order, :2].T, s=size, c=colors[order].clip(0, 1), linewidths=0)


def _camera(turn: float, lift: float) -> Array:
    a, b = math.radians(turn), math.radians(lift)
    right = np.array([math.cos(a), 0, -math.sin(a)])
    toward = np.array([math.sin(a) * math.cos(b), math.sin(b), math.cos(a) * math.cos(b)])
    return np.array([right, np.cross(toward, right), toward])


def _loaded(item: Item) -> tuple[Item, Mesh | Cloud] | None:
    """None for a bad shape, which is among the problems already."""
    try:
        shape = item.load()
        if isinstance(shape, Mesh):
            Surface(shape)
    except DataError:
        return None
    return item, shape


def _printable(text: str, most: int = 90) -> str:
    text = "".join(char if char.isprintable() else "?" for char in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"
