"""A pack of shards as a source: each row is an entry, or is in an entry's `others`."""

import os
from functools import cache

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.geometry.normalize import is_normalized
from modelnet_tool.messages import Flag
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.settings import SAMPLING_OPTIONS, SourceSettings
from modelnet_tool.shards.opening import open_shard
from modelnet_tool.sources.entry import Entry, Stored
from modelnet_tool.sources.packs import earlier_formats
from modelnet_tool.sources.packs.folder import Pack, find_pack
from modelnet_tool.sources.packs.grouping import as_shapes
from modelnet_tool.sources.packs.row_reader import RowReader, plan_rows
from modelnet_tool.sources.packs.scenes import BlockReader, holds_scenes
from modelnet_tool.sources.packs.shard import Shard, class_order, read_shard
from modelnet_tool.sources.packs.sidecars import note_edited_lists, read_part_names
from modelnet_tool.sources.reader import columns_of, is_label_path
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store

_CENTERS = ("centroid", "box", "sphere")


def list_shards(store: Store, settings: SourceSettings) -> Source | None:
    """The source, if it is a shard or a folder of shards."""
    pack = find_pack(store, settings.pattern)
    if pack is None:
        return None
    shards = []
    for name in pack.shards:
        shard = read_shard(pack, name)
        if shard.faults:
            raise shard.faults[0]
        shards.append(shard)
    source = source_of(pack, shards, settings)
    if not source.entries:
        raise DataError("its shards have no rows", path=store.shown)
    return source


def source_of(pack: Pack, shards: list[Shard], settings: SourceSettings) -> Source:
    """The source that these shards of a pack make."""
    if is_label_path(settings.parts):
        advice = "; name a dataset, or first write the rows as files with sample"
        raise UsageError(Flag("parts") + " can't name files of labels for shards" + advice)
    reader_class = BlockReader if holds_scenes(pack.manifest) else RowReader
    reader = reader_class(pack.store, columns_of(settings), settings.parts, settings.keep)
    beside = [name for name in os.listdir(pack.store.root) if _is_list(name)]
    source = Source(
        reader=reader,
        pattern=settings.pattern or "the rows of a pack",
        entries=[],
        classes=class_order(pack, shards),
        has_splits=any(pack.shards.values()),
        synsets=pack.synsets,
        manifest=pack.manifest,
        # `rows_in_order` follows the order of these.
        lists=[*pack.shards, *beside],
        not_taken=pack.not_taken,
    )
    rows = _rows_of_shards(pack, shards)
    for shard in shards:
        source.has_part_ids |= _has_part_ids(pack, shard, reader)

    manifest = pack.manifest
    if manifest and earlier_formats.has_copies(manifest):
        source.predates_table = True
        rows = earlier_formats.number_shard_copies(rows, manifest)
    if manifest and source.has_part_ids:
        source.part_names = read_part_names(pack.store, "", manifest)
    if manifest and manifest.has_table:
        source.has_splits = manifest.has_splits or any(row.split != "train" for row in rows)
        note_edited_lists(source, "", manifest)
        recorded = [shard for shard in shards if shard.file.path in pack.records]
        edited = [shard.file.path for shard in recorded if shard.table is None]
        source.note_names("Shards edited since they were written, and so taken as new", edited)
    source.entries = as_shapes(rows)
    source.sort()
    return source


def _is_list(name: str) -> bool:
    return name.endswith((".txt", ".json", ".jsonl"))


def _has_part_ids(pack: Pack, shard: Shard, reader: RowReader) -> bool:
    """Whether the parts will be numbers from the shard's usual dataset of part ids.

    Also raises if --parts or --keep names a dataset that the shard lacks.
    """
    try:
        plan = plan_rows(shard.contents, reader.wanted(_recorded_attributes(pack, shard)))
    except DataError as error:
        raise error.at(shard.path) from None
    parts = plan.attributes.get("parts")
    if parts is None or shard.contents.forms[parts].is_text:
        return False
    return parts == shard.contents.attributes().get("parts")


def _recorded_attributes(pack: Pack, shard: Shard) -> tuple[str, ...]:
    if shard.table is None:
        return ()
    return pack.records[shard.file.path].facts.attributes or ()


def _rows_of_shards(pack: Pack, shards: list[Shard]) -> list[Entry]:
    """An entry for each row, in stored order."""
    rows = []
    measured_center = None
    for shard in shards:
        if not shard.contents.rows:
            continue
        is_recorded = shard.file.path in pack.records
        if shard.table is not None:
            histories = _histories_from_table(pack, shard)
        elif is_recorded and pack.table is None:
            histories = _histories_of_earlier_format(pack, shard)
        else:
            measured_center = measured_center or _center_of_first_row(shard)
            history = History(sample=_sampling(shard, {}), center=measured_center)
            histories = [history] * shard.contents.rows
        rows += _entries(pack, shard, histories)
    return rows


def _entries(pack: Pack, shard: Shard, histories: list[History]) -> list[Entry]:
    count = shard.contents.rows
    centers: list[tuple[float, ...] | None] = [None] * count
    scales: list[float | None] = [None] * count
    if shard.centers is not None and shard.scales is not None:
        centers = [tuple(center) for center in shard.centers.tolist()]
        scales = shard.scales.tolist()
    attributes = _recorded_attributes(pack, shard)
    files = (shard.file,)
    size = shard.file.size // count

    entries = []
    for row in range(count):
        row_id = f"{shard.file.path} row {row}"
        # Without a table, id2file comes nearest to the path in the first source.
        source: str | None = shard.id2file[row] if shard.id2file else row_id
        copy = 0
        columns = Entry._field_defaults["columns"]
        if shard.table:
            source = shard.table[row].source
            copy = shard.table[row].copy
            columns = shard.table[row].columns
        stored = Stored(
            history=histories[row],
            center=centers[row],
            scale=scales[row],
            attributes=attributes,
            source=source,
            file_name=shard.file_name(row),
        )
        shape = (shard.classes[row], shard.splits[row], shard.names[row], row_id, files, size)
        entries.append(Entry(*shape, row=row, stored=stored, copy=copy, columns=columns))
    return entries


def _histories_from_table(pack: Pack, shard: Shard) -> list[History]:
    recorded = pack.records[shard.file.path].facts.history
    # A shard's record has the format and the padding of its first row only.
    common = recorded._replace(origin=None, padded=False)
    turns = [row.placement.axes for row in shard.table or []]
    by_turn = {turn: common._replace(turned=turn) for turn in set(turns)}
    return [by_turn[turn] for turn in turns]


def _histories_of_earlier_format(pack: Pack, shard: Shard) -> list[History]:
    manifest = pack.manifest
    assert manifest
    record = pack.records[shard.file.path]

    @cache
    def history_of(suffix: str) -> History:
        history = earlier_formats.shard_history(manifest, record, suffix)
        return history._replace(sample=_sampling(shard, history.sample or {}))

    suffixes = (os.path.splitext(shard.file_name(row))[1] for row in range(shard.contents.rows))
    return [history_of(suffix) for suffix in suffixes]


def _sampling(shard: Shard, recorded: dict[str, object]) -> dict[str, object]:
    """A shard's sampling options: points and colours as it has them, others as recorded or None."""
    sample = {name: recorded.get(name) for name in SAMPLING_OPTIONS}
    sample["points"] = shard.contents.point_count
    sample["colors"] = "colors" in shard.contents.attributes()
    return sample


def _center_of_first_row(shard: Shard) -> str:
    """The centre about which a shard with no record seems normalised; "centroid" if none fits."""
    with open_shard(shard.path) as datasets:
        table = shard.contents.point_rows(datasets[shard.contents.points][0])
    try:
        cloud = Cloud(table[:, :3])
    except DataError:
        # The row is named as a bad shape when it is read.
        return _CENTERS[0]
    for center in _CENTERS:
        if is_normalized(cloud, center):
            return center
    return _CENTERS[0]
