"""Inspect every shape of a source."""

import hashlib
import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modelnet_tool.axes import UNTURNED, parse_axes
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.geometry.twins import signature
from modelnet_tool.inspection.parts import PartList, listed_parts, no_parts, part_id_names
from modelnet_tool.inspection.report import Item, Report, SetFacts
from modelnet_tool.inspection.scans import check_scans
from modelnet_tool.inspection.shape import as_seen
from modelnet_tool.inspection.twins import find_twins, report_twins
from modelnet_tool.inspection.upright import sideways_notes
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Paint
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Notes, merged, sentences
from modelnet_tool.recipe.agreement import Agreement, foreseen_facts
from modelnet_tool.recipe.label import require_few_colors
from modelnet_tool.recipe.numbering import kind_of_parts
from modelnet_tool.recipe.painting import has_color
from modelnet_tool.recipe.turn import upright_turn
from modelnet_tool.settings import InspectSettings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.packs.scans import has_scans, read_scans
from modelnet_tool.sources.packs.scenes import holds_scenes
from modelnet_tool.sources.reader import Opened, Reader
from modelnet_tool.sources.selection import refuse_cloud_options
from modelnet_tool.sources.source import Source, count_by_class, missing_classes
from modelnet_tool.storage.record import Facts

# What a shape costs besides its bytes, when work is shared out.
_WEIGHT_OF_A_SHAPE = 20_000
# What all shapes must have in common to be packed with the default options, which drop colours.
_MUST_AGREE = tuple(name for name in PointNetLayout.must_agree if name != "colors")
_QUANTILES = {"min": 0, "10%": 0.1, "median": 0.5, "90%": 0.9, "max": 1}


@dataclass
class SourceFacts(SetFacts):
    """The facts of a source.

    pattern: how its files lie, as for --pattern.
    colored: how many shapes have colours. not_taken: how many of its files are not used.
    sizes: the quantiles of the shapes' bytes, points, faces and longest sides.
    parts: the names of each class's parts, if they were asked for.
    """

    pattern: str = ""
    colored: int = 0
    not_taken: int = 0
    sizes: dict[str, dict[str, float]] = field(default_factory=dict)
    parts: dict[str, list[str]] = field(default_factory=dict)


class _Measures(NamedTuple):
    """What a worker found of one shape.

    digest: a hash of its coordinates and triangles, to find exact copies.
    signature: a few numbers by which to find near copies of a mesh. None for a cloud.
    points: how many points or vertices it has. faces: how many faces, or None for a cloud.
    extents: the sides of its box, once it is stood upright.
    as_packed: what a pack would record of it. opened: the files that it referred to.
    """

    digest: bytes
    signature: Array | None
    points: int
    faces: int | None
    extents: tuple[float, ...]
    colored: bool
    parts: PartList | None
    notes: Notes
    as_packed: Facts
    opened: list[str]


def inspect_source(
    source: Source,
    path: str,
    settings: InspectSettings,
    workers: Workers,
    progress: Progress | None,
) -> Report:
    """Read every shape of a source, which the report calls `path`."""
    entries = [member for entry in source.entries for member in entry.members()]
    counts = count_by_class(source.classes, ((each.split, each.class_name) for each in entries))
    facts = SourceFacts(pattern=source.pattern)
    facts.count(counts, source.classes)
    report = Report("source", path, facts, problems=list(source.unlisted.values()))
    report.entries = source.entries
    report.part_names = part_id_names(source.part_names)
    report.of_scenes = holds_scenes(source.manifest)
    if report.of_scenes and settings.parts is None:
        settings = replace(settings, parts="label")
    report.offer([entry.class_name for entry in entries], partial(_item, source, entries))

    # By their positions in `entries`, the shapes that can be read.
    good: dict[int, _Measures] = {}
    with tempfile.TemporaryDirectory() as folder:
        reader = source.reader.prepared(entries, Path(folder), workers)
        if settings.parts == "auto":
            settings = replace(settings, parts=_default_parts(reader, entries))
        weights = [entry.size + _WEIGHT_OF_A_SHAPE for entry in entries]
        results = workers.map(partial(_measure, reader, settings), entries, weights, progress)
        for row, result in enumerate(results):
            if isinstance(result, DataError):
                report.problems.append(result)
            else:
                good[row] = result

    good_entries = [entries[row] for row in good]
    measures = list(good.values())
    if measures and all(each.faces is not None for each in measures):
        refuse_cloud_options(settings)
    _seek_twins(report, facts, source.reader, good_entries, measures, workers)
    if not report.of_scenes:
        _check_agreement(report, source, good_entries, measures)
    _record_inputs(report, source, entries, measures)
    facts.not_taken = len(source.not_taken)
    if measures:
        facts.colored = sum(each.colored for each in measures)
        facts.sizes = _sizes(good_entries, measures)
        if settings.parts:
            facts.parts = _parts_by_class(source, good_entries, measures)
        if settings.parts == "color":
            require_few_colors(len(set().union(*facts.parts.values())))
    if measures and not report.of_scenes:
        for text in sideways_notes(good_entries, np.array([each.extents for each in measures])):
            report.note(text)
    if has_scans(source) and (scan_sizes := check_scans(report, source, workers)):
        facts.sizes["scan points"] = _quantiles(scan_sizes)
    shape_notes = sentences(merged(each.notes for each in measures))
    for text in (*shape_notes, *source.all_notes(), *missing_classes(counts)):
        report.note(text)
    return report


def _item(source: Source, entries: list[Entry], row: int) -> Item:
    entry = entries[row]
    item = Item(entry.class_name, entry.name, partial(source.reader.read, entry), entry.suffix)
    if has_scans(source):
        item.load_scans = partial(read_scans, source.store, entry)
    return item


def _default_parts(reader: Reader, entries: list[Entry]) -> str:
    """Whether parts are by "label" or "group". As in `pack`, the first readable shape decides."""
    for entry in entries:
        try:
            return kind_of_parts(reader.read(entry), None)
        except DataError:
            continue
    return "label"


def _measure(reader: Reader, settings: InspectSettings, entry: Entry) -> _Measures | DataError:
    """Read one shape, in a worker."""
    try:
        return _measures_of(reader, settings, entry)
    except DataError as error:
        return error.at(reader.store.show(entry.id))


def _measures_of(reader: Reader, settings: InspectSettings, entry: Entry) -> _Measures:
    opened: Opened = {}
    shape = reader.read(entry, opened)
    if isinstance(shape, Mesh):
        points = shape.vertices
        mesh_signature = signature(shape)
        faces = shape.face_count
        colored = has_color(shape)
        if settings.plot:
            _find_textures(shape, entry, reader, opened)
    else:
        points = in_space(shape.points)
        mesh_signature = None
        faces = None
        colored = shape.colors is not None
    parts = None
    if settings.parts:
        parts = listed_parts(shape, settings.parts)
        if parts is None:
            raise no_parts(shape, settings.parts)

    turn = upright_turn(shape.history, entry.suffix, settings.axes)
    return _Measures(
        digest=_digest(shape, points),
        signature=mesh_signature,
        points=len(points),
        faces=faces,
        extents=_extents(points, turn),
        colored=colored,
        parts=parts,
        notes=as_seen(shape).notes,
        as_packed=foreseen_facts(shape, entry, settings),
        opened=[file.path for file in opened.values() if file],
    )


def _find_textures(mesh: Mesh, entry: Entry, reader: Reader, opened: Opened) -> None:
    """Add a mesh's textures to `opened` without reading them, so that no picture replaces one."""
    paint = mesh.details.paint() or Paint()
    names = {material.texture.name for material in paint.materials if material.texture}
    for folder in {posixpath.dirname(file.path) for file in entry.files}:
        for name in names:
            opened[folder, name] = reader.store.find(folder, name)


def _digest(shape: Mesh | Cloud, points: Array) -> bytes:
    # Adding 0 turns -0 into 0.
    digest = hashlib.sha256((points + 0.0).data)
    if isinstance(shape, Mesh):
        digest.update(shape.triangles.data)
    return digest.digest()[:16]


def _extents(points: Array, turn: str | None) -> tuple[float, ...]:
    low, high = bounds(points).tolist()
    columns, _ = parse_axes(turn or UNTURNED)
    return tuple(high[column] - low[column] for column in columns)


def _seek_twins(
    report: Report,
    facts: SourceFacts,
    reader: Reader,
    entries: list[Entry],
    measures: list[_Measures],
    workers: Workers,
) -> None:
    digests = {row: each.digest for row, each in enumerate(measures)}
    signatures = {}
    for row, each in enumerate(measures):
        if each.signature is not None:
            signatures[row] = each.signature
    twins = find_twins(entries, digests, signatures, reader, workers)
    report_twins(report, twins.groups, twins.cut_short)
    if signatures:
        facts.twins_sought = "near-exact copies, at any size, place and quarter turn"
        if len(signatures) < len(measures):
            facts.twins_sought += "; among clouds, only equal rows"


def _check_agreement(
    report: Report, source: Source, entries: list[Entry], measures: list[_Measures]
) -> None:
    """Add the problem for which `pack` would refuse to put these shapes together, if any."""
    agreement = Agreement(_MUST_AGREE)
    try:
        for entry, each in zip(entries, measures, strict=True):
            agreement.check(each.as_packed, entry, source.store.show(entry.id))
    except DataError as error:
        report.problems.append(error)
    except UsageError as error:
        report.problem(error.reason)


def _record_inputs(
    report: Report, source: Source, entries: list[Entry], measures: list[_Measures]
) -> None:
    """Tell the source and the report which files turned out to belong to the shapes."""
    opened = {path for each in measures for path in each.opened}
    source.mark_taken(opened)
    paths = opened | set(source.lists)
    for entry in entries:
        paths.update(file.path for file in entry.files)
        if entry.label_file:
            paths.add(entry.label_file.path)
    report.inputs = {source.store.show(path) for path in paths}


def _sizes(entries: list[Entry], measures: list[_Measures]) -> dict[str, dict[str, float]]:
    values: dict[str, list[float]] = {}
    values["bytes"] = [entry.size for entry in entries if entry.files]
    values["points"] = [each.points for each in measures]
    values["faces"] = [each.faces for each in measures if each.faces is not None]
    values["longest side"] = [max(each.extents) for each in measures]
    return {name: _quantiles(numbers) for name, numbers in values.items() if numbers}


def _quantiles(numbers: Sequence[float]) -> dict[str, float]:
    marks = np.quantile(numbers, list(_QUANTILES.values()), method="nearest")
    return dict(zip(_QUANTILES, marks.tolist(), strict=True))


def _parts_by_class(
    source: Source, entries: list[Entry], measures: list[_Measures]
) -> dict[str, list[str]]:
    """The parts that occur in each class: numbered ones in their order, and then named ones."""
    found: dict[str, set[int | str]] = defaultdict(set)
    for entry, each in zip(entries, measures, strict=True):
        found[entry.class_name].update(each.parts or ())
    # Each pair is a class and a part's name.
    id_names = {part: pair[1] for part, pair in enumerate(source.part_names) if pair}

    parts_by_class = {}
    for class_name in source.classes:
        if class_name not in found:
            continue
        numbers = sorted(part for part in found[class_name] if isinstance(part, int))
        names = sorted(part for part in found[class_name] if isinstance(part, str))
        parts_by_class[class_name] = [id_names.get(part, str(part)) for part in numbers] + names
    return parts_by_class
