"""Checks of what shards hold: their datasets' shapes and types, their labels and their clouds."""

from typing import NamedTuple

import numpy as np

from modelnet_tool.inspection.packs.measuring import Measures
from modelnet_tool.inspection.report import Report
from modelnet_tool.model.point_data import ATTRIBUTES
from modelnet_tool.settings import BATCH
from modelnet_tool.shards.contents import LABEL_NAMES
from modelnet_tool.sources.packs.shard import Shard

_USUAL_TYPES = {
    "data": ("float32",),
    **{attribute.dataset: (np.dtype(attribute.dtype).name,) for attribute in ATTRIBUTES},
    "label": ("uint8", "uint16"),
    "pid": ("uint8", "uint16"),
}
# What is said of the rows that have each flaw of CloudMeasures.
_FLAWS = {
    "unordered": "are not in FPS order, so their first points don't cover them evenly",
    "zero_padded": "have zero padding: several points at the origin",
    "repeats": "have repeated points",
    "bad_normals": "have normals that are not of unit length",
}
# Blocks that are cut from scenes have these flaws by design, so they get no note.
_USUAL_IN_BLOCKS = ("unordered", "repeats")
_RADIUS_TOLERANCE = 0.001


class Measured(NamedTuple):
    """A shard that could be read to its end."""

    shard: Shard
    measures: Measures


def check_shard(report: Report, measured: Measured, classes: list[str]) -> None:
    """Add one shard's problems and notes. `classes` is the pack's list, and may be empty."""
    shard, measures = measured
    report.problems += shard.faults
    for name, tally in measures.tallies.items():
        if tally.bad_row is not None:
            problem = f"{name} has values that are not finite, from row {tally.bad_row}"
            report.problem(problem, shard.path)
    if not shard.contents.rows:
        report.problem("it has no rows, so loaders fail on it; remove it", shard.path)
        return
    _check_forms(report, shard)
    _check_id2file(report, shard, classes)
    for flaw, text in _FLAWS.items():
        rows = [row for row, cloud in enumerate(measures.rows) if getattr(cloud, flaw)]
        if rows and not (report.of_scenes and flaw in _USUAL_IN_BLOCKS):
            report.note(f"{_share(rows, shard)} {text} (row {rows[0]})", shard.path)


def note_radii(report: Report, measured: Measured) -> None:
    """Note the shapes whose radius is not 1."""
    shard, measures = measured
    radii = np.array([cloud.radius for cloud in measures.rows])
    kinds = {
        "reach outside the unit sphere": radii > 1 + _RADIUS_TOLERANCE,
        "don't touch the unit sphere": radii < 1 - _RADIUS_TOLERANCE,
    }
    for text, is_such in kinds.items():
        if rows := np.flatnonzero(is_such).tolist():
            example = f"row {rows[0]}, of radius {radii[rows[0]]:.4g}"
            report.note(f"{_share(rows, shard)} {text} ({example})", shard.path)


def note_short_shards(report: Report, shards: list[Shard]) -> None:
    """Note each shard with fewer rows than a training batch, unless the whole set is that small."""
    if sum(shard.contents.rows for shard in shards) < BATCH:
        return
    for shard in shards:
        if shard.contents.rows < BATCH:
            fact = f"its rows ({shard.contents.rows}) are under one batch of {BATCH}"
            report.note(f"{fact}, so PointNet's loop divides by zero", shard.path)


def note_if_sorted(report: Report, what: str, row_classes: list[str]) -> None:
    """Add a note if the rows of `what`, such as "train", are sorted by class.

    Blocks of scenes get no note: they come scene by scene, as their loaders expect.
    """
    if report.of_scenes:
        return
    changes = sum(row_classes[row] != row_classes[row - 1] for row in range(1, len(row_classes)))
    class_count = len(set(row_classes))
    is_class_by_class = class_count == changes + 1
    if is_class_by_class and 1 < class_count < len(row_classes):
        report.note(f"the rows of {what} are sorted by label, so a loader must shuffle all of them")


def check_alike(report: Report, shards: list[Shard]) -> None:
    """Report each shard whose rows have other dimensions than the first's. Loaders join them."""
    for shard in shards[1:]:
        row_shapes = _row_shapes(shard)
        first = _row_shapes(shards[0])
        if row_shapes != first:
            problem = f"its rows are {row_shapes}, but those of {shards[0].file.path} are {first}"
            report.problem(f"shapes disagree: {problem}", shard.path)


def _share(rows: list[int], shard: Shard) -> str:
    return f"{len(rows):,} of {shard.contents.rows:,} shapes"


def _row_shapes(shard: Shard) -> dict[str, tuple[int, ...]]:
    contents = shard.contents
    attributes = contents.attributes()
    names = (contents.points, contents.labels(), attributes.get("normals"), attributes.get("parts"))
    return {name: contents.forms[name].shape[1:] for name in names if name}


def _check_forms(report: Report, shard: Shard) -> None:
    """Check that there are labels, and that each dataset's dimensions and type are as expected."""
    contents = shard.contents
    forms = contents.forms
    points = f"{contents.points} is {forms[contents.points].shape}"
    if not contents.named(LABEL_NAMES):
        report.problem("there is no dataset label", shard.path)

    present = [attribute for attribute in ATTRIBUTES if attribute.dataset in forms]
    is_fitting = {each.dataset: contents.fits(each.dataset, each.name) for each in present}
    if "center" in forms and "scale" in forms:
        is_fitting["center"] = forms["center"].shape == (contents.rows, 3)
        is_fitting["scale"] = forms["scale"].shape in ((contents.rows,), (contents.rows, 1))
    for name, form in forms.items():
        if not is_fitting.get(name, True):
            report.problem(f"shapes disagree: {name} is {form.shape}, but {points}", shard.path)
        usual = _USUAL_TYPES.get(name)
        if usual and form.dtype.name not in usual:
            kind = "text" if form.is_text else form.dtype.name
            report.note(f"{name} has the unusual type {kind}, not {usual[0]}", shard.path)

    if contents.points != "data" or contents.channels_first:
        expected = "PointNet's loaders need data of the shape (n, points, 3)"
        report.note(f"{points}, but {expected}; pack writes that", shard.path)


def _check_id2file(report: Report, shard: Shard, classes: list[str]) -> None:
    """Check the labels against id2file, which names each row's file: `chair/a.ply` is a chair."""
    if shard.id2file is None or shard.labels is None:
        return
    # With no list of classes, a class must still keep to the label that it first had.
    first_label: dict[str, str] = {}
    for row, (name, label) in enumerate(zip(shard.id2file, shard.classes, strict=True)):
        folder = name.rpartition("/")[0].rpartition("/")[2]
        if not folder or name.startswith(f"{label}/"):
            continue
        expected = folder if classes else first_label.setdefault(folder, label)
        if label != expected:
            problem = f"row {row} has the label {shard.labels[row]}, but id2file says that it is"
            report.problem(f"{problem} {name}", shard.path)
            return
