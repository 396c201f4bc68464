"""Draw dots with matplotlib, which is imported only when a figure is made."""

import io
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modelnet_tool.inspection.pictures.dots import Dots, Subject, dots_of
from modelnet_tool.inspection.pictures.legend import Legend
from modelnet_tool.model.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

_LIMITS = (-1.03, 1.03)
# This many dots for each pixel leave no gap in a mesh.
_DOTS_PER_PIXEL = 6
_LEGEND_ROW_INCHES = 0.21
_LEGEND_LETTER_INCHES = 0.08
_LONGEST_PART_NAME = 32


class View(NamedTuple):
    """Where the camera is, in degrees: about the up axis, and above the horizon."""

    azimuth: float
    elevation: float


def new_sheet(count: int, columns: int, inches: float) -> tuple[Figure, list[Axes]]:
    """A figure with `count` square tiles that have no ticks or frame, each `inches` wide."""
    from matplotlib.figure import Figure

    rows = max(math.ceil(count / columns), 1)
    figure = Figure((columns * inches, rows * (inches + 0.35) + 0.2), layout="constrained")
    tiles = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for tile in tiles:
        tile.set(xticks=[], yticks=[], xlim=_LIMITS, ylim=_LIMITS, aspect="equal")
        tile.set_frame_on(False)
    return figure, tiles


def dots_for_tile(subject: Subject, pixels: int, legend: Legend) -> Dots:
    """Enough dots for a tile that is `pixels` wide."""
    return dots_of(subject, _DOTS_PER_PIXEL * pixels * pixels, legend)


def draw(tile: Axes, dots: Dots, view: View, pixels: int) -> None:
    """Draw dots in a tile that is about `pixels` wide."""
    camera = _camera(view)
    seen = dots.points @ camera.T
    colors = _shaded(dots, seen[:, 2:], camera[2]).clip(0, 1)
    # The nearest is painted last.
    order = seen[:, 2].argsort()
    positions = seen[order, :2]

    if dots.is_surface:
        image = np.ones((pixels, pixels, 3))
        column, row = np.rint((positions + 1) / 2 * (pixels - 1)).astype(int).T
        image[row, column] = colors[order]
        tile.imshow(image, origin="lower", extent=(-1, 1, -1, 1))
        tile.set(xlim=_LIMITS, ylim=_LIMITS)
    else:
        # A cloud's own colours are seen best if its points nearly cover the surface.
        total_area = pixels * pixels / (4 if dots.coloring == "own" else 14)
        size = min(total_area / len(positions), 30)
        tile.scatter(positions[:, 0], positions[:, 1], s=size, c=colors[order], linewidths=0)


def _camera(view: View) -> Array:
    """The rows of this (3, 3) matrix point right, up and toward the viewer."""
    azimuth = math.radians(view.azimuth)
    elevation = math.radians(view.elevation)
    level = math.cos(elevation)
    right = np.array([math.cos(azimuth), 0, -math.sin(azimuth)])
    toward = np.array([math.sin(azimuth) * level, math.sin(elevation), math.cos(azimuth) * level])
    return np.array([right, np.cross(toward, right), toward])


def _shaded(dots: Dots, nearness: Array, toward: Array) -> Array:
    """The dots' colours, changed so that depth shows.

    nearness: (n, 1), from -1 for the farthest to 1. toward: (3,), the direction of the viewer.
    """
    colors = dots.colors
    if dots.coloring == "own":
        # Many models are white, and would vanish on the page.
        colors = colors * (0.76 + 0.14 * nearness)
    if dots.normals is not None:
        facing = (dots.normals @ toward)[:, None]
        if dots.coloring == "parts" and dots.is_surface:
            # Lit from the camera, the faces of one part can be told apart.
            colors = colors * (0.7 + 0.3 * np.abs(facing))
        if dots.coloring == "normals" and not dots.is_surface:
            # Points that face away are paler, so that the near side stands out.
            colors = np.where(facing < -0.05, 0.65 + 0.35 * colors, colors)
    if dots.is_surface:
        colors = colors * (0.9 + 0.2 * nearness)
    return colors


def add_legend(figure: Figure, legend: Legend) -> None:
    """List the parts that were drawn, if any, under the tiles. The figure grows to make room."""
    from matplotlib.patches import Patch

    entries = legend.entries()
    if not entries:
        return
    longest = min(max(len(name) for name, _ in entries), _LONGEST_PART_NAME)
    column_inches = 0.65 + _LEGEND_LETTER_INCHES * longest
    # A narrow figure is widened, to hold up to four columns.
    width = max(figure.get_figwidth(), column_inches * min(len(entries), 4))
    columns = min(int(width / column_inches + 0.01), len(entries))
    rows = math.ceil(len(entries) / columns)
    figure.set_size_inches(width, figure.get_figheight() + rows * _LEGEND_ROW_INCHES + 0.15)

    # The names are put in afterwards, since matplotlib skips a label that begins with "_".
    patches = [Patch(color=color, label="part") for _, color in entries]
    box = figure.legend(
        handles=patches, loc="outside lower center", ncols=columns, fontsize=9, frameon=False
    )
    for label, (name, _) in zip(box.get_texts(), entries, strict=True):
        set_name(label, name, _LONGEST_PART_NAME)


def set_name(label: Text, name: str, longest: int) -> None:
    """Show a user's name in a label as it is, and never as a formula. A long one is cut short."""
    text = "".join(char if char.isprintable() else "?" for char in name)
    if len(text) > longest:
        text = f"{text[: longest - 1]}…"
    label.set(text=text, parse_math=False, usetex=False)


def encode(figure: Figure, file_format: str) -> bytes:
    """The bytes of a "png", "jpeg", "pdf" or "svg" file that shows the figure."""
    stream = io.BytesIO()
    figure.savefig(stream, format=file_format, dpi=120)
    return stream.getvalue()
