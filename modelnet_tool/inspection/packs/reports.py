"""The report on a folder of shards, ours or anyone's, or on one shard."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Progress, Workers
from modelnet_tool.inspection.packs import file_checks, shard_checks
from modelnet_tool.inspection.packs.measuring import CloudMeasures, Tally, measure_shards
from modelnet_tool.inspection.packs.shard_checks import Measured
from modelnet_tool.inspection.parts import part_id_names
from modelnet_tool.inspection.report import Item, Report, SetFacts
from modelnet_tool.inspection.twins import equal_rows, report_twins
from modelnet_tool.inspection.upright import sideways_notes
from modelnet_tool.settings import InspectSettings
from modelnet_tool.shards.blocks import holds_blocks
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.packs import rows_in_order
from modelnet_tool.sources.packs.folder import Pack, find_pack, find_shards, shards_present
from modelnet_tool.sources.packs.shard import read_shard
from modelnet_tool.sources.packs.shard_source import source_of
from modelnet_tool.sources.source import Source, count_by_class, missing_classes
from modelnet_tool.sources.store import Store
from modelnet_tool.storage.manifest import read_manifest


@dataclass
class ShardFacts:
    """The facts of one shard.

    shapes: how many rows it has.
    radius: the least and the greatest radius of a shape. extent: the mean size along each axis.
    datasets: each HDF5 dataset's dimensions and type, and its least, greatest and mean value.
    """

    shapes: int = 0
    radius: dict[str, float] | None = None
    extent: dict[str, float] | None = None
    datasets: dict[str, dict[str, object]] = field(default_factory=dict)


@dataclass
class PackFacts(SetFacts):
    """The facts of a folder of shards.

    radius: the least and the greatest radius of a shape.
    shards: for each shard, its numbers of rows, of points in a row, and of bytes.
    mean_extent: for each split, the shapes' mean size along each axis.
    """

    radius: dict[str, float] | None = None
    shards: dict[str, dict[str, int]] = field(default_factory=dict)
    mean_extent: dict[str, dict[str, float]] = field(default_factory=dict)


def is_pack(folder: Path) -> bool:
    """Whether the folder's shapes are in shards."""
    if not shards_present(folder):
        return False
    return bool(find_shards(folder, read_manifest(folder)))


def inspect_shard(path: Path, workers: Workers, progress: Progress | None) -> Report:
    """The report on one shard."""
    report = Report("shard", str(path), ShardFacts())
    pack = _pack_at(path)
    measured = _read_and_check(report, pack, workers, progress)
    for one in measured:
        report.facts = _shard_facts(one)
        shard_checks.note_if_sorted(report, "the shard", one.shard.classes)
    _offer_rows(report, source_of(pack, [one.shard for one in measured], InspectSettings()))
    records = [pack.records[name] for name in pack.shards if name in pack.records]
    file_checks.check_sums(report, path.parent, records, workers)
    return report


def inspect_pack(
    folder: Path, settings: InspectSettings, workers: Workers, progress: Progress | None
) -> Report:
    """The report on a folder of shards. It goes on past a shard that can't be read."""
    facts = PackFacts()
    report = Report("pack", str(folder), facts)
    pack = _pack_at(folder)
    file_checks.check_lists(report, folder, pack)
    measured = _read_and_check(report, pack, workers, progress)
    shards = [shard for shard, _ in measured if shard.contents.rows]
    shard_checks.check_alike(report, shards)
    if not report.of_scenes:
        shard_checks.note_short_shards(report, shards)
    if pack.manifest:
        file_checks.check_manifest(report, folder, pack.manifest, workers)

    source = source_of(pack, shards, settings)
    for note in source.notes:
        report.note(note)
    rows = _offer_rows(report, source)
    clouds = [cloud for _, measures in measured for cloud in measures.rows]
    counts = count_by_class(source.classes, ((row.split, row.class_name) for row in rows))
    facts.count(counts, source.classes)
    facts.radius = _radius_range(clouds)
    for shard in shards:
        size = {"rows": shard.contents.rows, "points": shard.contents.point_count}
        facts.shards[shard.file.path] = size | {"bytes": shard.file.size}
    for text in missing_classes(counts):
        report.note(text)
    for split in counts:
        in_split = [index for index, row in enumerate(rows) if row.split == split]
        facts.mean_extent[split] = _mean_extent([clouds[index] for index in in_split])
        shard_checks.note_if_sorted(report, split, [rows[index].class_name for index in in_split])
    _compare_rows(report, rows, clouds)
    return report


def _pack_at(path: Path) -> Pack:
    pack = find_pack(Store.at(path))
    if pack is None:
        raise DataError("there are no shards here", path=path)
    return pack


def _read_and_check(
    report: Report, pack: Pack, workers: Workers, progress: Progress | None
) -> list[Measured]:
    """The shards that can be read, each measured and checked. The others become problems."""
    shards = []
    for name in pack.shards:
        try:
            shards.append(read_shard(pack, name))
        except DataError as error:
            report.problems.append(error)
    report.of_scenes = bool(shards) and all(holds_blocks(shard.contents) for shard in shards)
    settings = pack.manifest.settings if pack.manifest else {}
    has_other_scale = settings.get("scale") not in (None, "radius")

    measured = []
    for shard, measures in zip(shards, measure_shards(shards, workers, progress), strict=True):
        if isinstance(measures, DataError):
            report.problems.append(measures)
            continue
        one = Measured(shard, measures)
        shard_checks.check_shard(report, one, pack.classes)
        if not (has_other_scale or report.of_scenes):
            shard_checks.note_radii(report, one)
        measured.append(one)
    return measured


def _offer_rows(report: Report, source: Source) -> list[Entry]:
    """Give the report the source's rows, for --row, --plot and --twins. Also return them."""
    rows = rows_in_order(source)

    def item(index: int) -> Item:
        row = rows[index]
        return Item(row.class_name, row.file_name, partial(source.reader.read, row), row.suffix)

    report.offer([row.class_name for row in rows], item)
    report.entries = source.entries
    report.part_names = part_id_names(source.part_names)
    report.inputs = {source.store.show(path) for path in source.lists}
    return rows


def _compare_rows(report: Report, rows: list[Entry], clouds: list[CloudMeasures]) -> None:
    """Look for equal rows, and for shapes that lie on their side."""
    groups = equal_rows({index: cloud.digest for index, cloud in enumerate(clouds)})
    report_twins(report, [[rows[index] for index in group] for group in groups if len(group) > 1])
    originals = [index for index, row in enumerate(rows) if not row.copy]
    if originals and not report.of_scenes:
        extents = np.array([clouds[index].extent for index in originals])
        for text in sideways_notes([rows[index] for index in originals], extents):
            report.note(text)


def _shard_facts(measured: Measured) -> ShardFacts:
    shard, measures = measured
    facts = ShardFacts(shard.contents.rows, _radius_range(measures.rows))
    if measures.rows:
        facts.extent = _mean_extent(measures.rows)
    for name, form in shard.contents.forms.items():
        tally = measures.tallies.get(name, Tally())
        numbers: dict[str, object] = dict.fromkeys(("min", "max", "mean"))
        if tally.count:
            numbers = {"min": tally.least, "max": tally.most, "mean": tally.total / tally.count}
        facts.datasets[name] = {"shape": list(form.shape), "dtype": form.dtype.name, **numbers}
    return facts


def _radius_range(clouds: list[CloudMeasures]) -> dict[str, float] | None:
    if not clouds:
        return None
    radii = [cloud.radius for cloud in clouds]
    return {"min": min(radii), "max": max(radii)}


def _mean_extent(clouds: list[CloudMeasures]) -> dict[str, float]:
    mean = np.mean([cloud.extent for cloud in clouds], axis=0)
    return dict(zip("xyz", mean.tolist(), strict=True))
