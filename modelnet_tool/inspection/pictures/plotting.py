"""Make the picture of --plot: one shape from four sides, or a sheet with a few of each class."""

import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.axes import UNTURNED
from modelnet_tool.errors import DataError, UsageError, optional_import
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.parts import find_parts
from modelnet_tool.inspection.pictures import figures
from modelnet_tool.inspection.pictures.dots import Subject, dots_of
from modelnet_tool.inspection.pictures.figures import View
from modelnet_tool.inspection.pictures.legend import Legend
from modelnet_tool.inspection.pictures.page import Tile, page
from modelnet_tool.inspection.pictures.scans import plot_scans
from modelnet_tool.inspection.pictures.scenes import plot_scenes, scene_subject
from modelnet_tool.inspection.report import Item, Report, SetFacts
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.turn import upright_turn
from modelnet_tool.settings import InspectSettings

_FORMATS = {
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".pdf": "pdf",
    ".svg": "svg",
    ".html": "html",
}
_VIEWS = {"oblique": View(35, 25), "front": View(0, 0), "side": View(90, 0), "top": View(0, 90)}
_MOST_CLASSES = 120
# A sheet shows about this many shapes, but at least one of each class.
_SHEET_SHAPES = 24
_MOST_OF_A_CLASS = 12
_MOST_COLUMNS = 14


class _Chosen(NamedTuple):
    item: Item
    subject: Subject


def picture_format(path: Path) -> str:
    """The format that a file's suffix asks for. Raises if it can't be drawn here."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        known = ", ".join(_FORMATS)
        raise UsageError(f"{path}: " + Flag("plot") + f" writes {known}; use one of those")
    if _FORMATS[suffix] != "html":
        optional_import("matplotlib", "matplotlib", Flag("plot", str(path)))
    return _FORMATS[suffix]


def plot_shape(report: Report, row: int, file_format: str, settings: InspectSettings) -> bytes:
    """The picture of one of the report's shapes."""
    item = report.item(row)
    subject = _subject(item, settings)
    if report.of_scenes:
        subject = scene_subject(subject.shape)
    if item.load_scans:
        return plot_scans([(item, subject)], item.name, file_format)
    legend = Legend(report.part_names)
    if file_format == "html":
        tile = Tile(item.class_name, item.name, dots_of(subject, 250_000, legend))
        return page(item.name, [tile], 640, legend)

    is_flat = isinstance(subject.shape, Cloud) and subject.shape.points.shape[1] == 2
    views = {"x, y": _VIEWS["front"]} if is_flat else _VIEWS
    pixels = 420
    dots = figures.dots_for_tile(subject, pixels, legend)
    figure, tiles = figures.new_sheet(len(views), len(views), 3.2)
    for axes, (name, view) in zip(tiles, views.items(), strict=True):
        figures.draw(axes, dots, view, pixels)
        axes.set_title(name, fontsize=10)

    _, up, _ = (subject.turn or UNTURNED).split(",")
    title = f"{item.class_name}: {item.name}" if item.class_name else item.name
    figures.set_name(figure.suptitle(""), f"{title} ({up} up)", 90)
    figures.add_legend(figure, legend)
    return figures.encode(figure, file_format)


def plot_sheet(report: Report, file_format: str, settings: InspectSettings) -> bytes:
    """The picture of the first few shapes of each class."""
    if report.of_scenes:
        return plot_scenes(report, file_format)
    rows_by_class = _rows_by_class(report)
    per_class = min(max(_SHEET_SHAPES // len(rows_by_class), 1), _MOST_OF_A_CLASS)
    chosen = []
    for rows in rows_by_class[:_MOST_CLASSES]:
        chosen += _first_usable(report, rows, per_class, settings)
    if chosen and chosen[0].item.load_scans:
        return plot_scans(chosen, Path(report.path).name, file_format)

    legend = Legend(report.part_names)
    if file_format == "html":
        page_tiles = (
            Tile(item.class_name, item.name, dots_of(subject, 30_000, legend))
            for item, subject in chosen
        )
        return page(Path(report.path).name, page_tiles, 220, legend)

    pixels = 200
    figure, tiles = figures.new_sheet(len(chosen), _column_count(len(chosen), per_class), 1.6)
    for axes, (item, subject) in zip(tiles, chosen, strict=True):
        dots = figures.dots_for_tile(subject, pixels, legend)
        figures.draw(axes, dots, _VIEWS["oblique"], pixels)
        figures.set_name(axes.set_title("", fontsize=10), item.class_name, 17)
        figures.set_name(axes.set_xlabel("", fontsize=7, color="0.35"), item.name, 20)
    if len(rows_by_class) > _MOST_CLASSES:
        figure.suptitle(f"The first {_MOST_CLASSES} of {len(rows_by_class):,} classes")
    figures.add_legend(figure, legend)
    return figures.encode(figure, file_format)


def _subject(item: Item, settings: InspectSettings) -> Subject:
    shape = item.load()
    return Subject(shape, upright_turn(shape.history, item.suffix, settings.axes), settings.parts)


def _rows_by_class(report: Report) -> list[list[int]]:
    """The rows of each class that has any, in the order of the labels where that is known."""
    rows = defaultdict(list)
    for row, class_name in enumerate(report.row_classes):
        rows[class_name].append(row)
    if isinstance(report.facts, SetFacts) and report.facts.classes:
        return [rows[name] for name in report.facts.classes if name in rows]
    return [rows[name] for name in sorted(rows)]


def _first_usable(
    report: Report, rows: list[int], count: int, settings: InspectSettings
) -> list[_Chosen]:
    """The first `count` shapes of these rows that can be drawn."""
    chosen = []
    for row in rows:
        item = report.item(row)
        try:
            subject = _subject(item, settings)
            # These two are called only to see whether they raise.
            find_parts(subject.shape, settings.parts)
            if isinstance(subject.shape, Mesh):
                Surface(subject.shape)
        except DataError:
            # It is among the report's problems already.
            continue
        chosen.append(_Chosen(item, subject))
        if len(chosen) == count:
            break
    return chosen


def _column_count(tiles: int, per_class: int) -> int:
    """How many columns make the sheet about 2.5 times as wide as high, in whole classes."""
    classes_in_a_row = math.ceil(math.sqrt(2.5 * tiles) / per_class)
    columns = min(classes_in_a_row * per_class, tiles, _MOST_COLUMNS)
    return max(columns, 1)
