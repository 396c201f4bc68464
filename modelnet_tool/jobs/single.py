"""`sample` and `normalize` from one file to one file."""

import os
from pathlib import Path

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.formats.files import FORMATS, read_shape, serialize
from modelnet_tool.formats.reading import read_file
from modelnet_tool.jobs.parts import kind_for, labels_in, number_parts, parts_of
from modelnet_tool.jobs.recipe import Wanted, process, remarks_of
from modelnet_tool.jobs.summary import Summary
from modelnet_tool.messages import some
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import sentences
from modelnet_tool.settings import SELECTING_OPTIONS, Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.selection import columns_of, open_source
from modelnet_tool.sources.shard_files import is_shard
from modelnet_tool.sources.store import File
from modelnet_tool.storage.disk import write_synced, writing_to


def run_single(source: Path, out: Path, settings: Settings) -> Summary:
    suffix = out.suffix.lower()
    settings.refuse(("scheduler", "skip_bad", *SELECTING_OPTIONS), "to one file")
    if suffix != f".{settings.format}":
        settings.refuse(("format",), "to one file, whose suffix picks the format")
    if out.is_dir():
        raise UsageError(f"{out}: this is a folder; name a file, such as {out / source.stem}.npz")
    if out.exists() and out.samefile(source):
        raise UsageError(f"{out}: the output is the source itself; choose another name")

    shape = (
        read_shape(source, columns_of(settings)) if settings.row is None else _row(source, settings)
    )
    settings = settings.with_defaults(shape.history.options())
    settings.check_combination()
    stores = FORMATS[suffix].stores if suffix in FORMATS else ()
    try:
        parts, notes = _parts(shape, source, settings) if "parts" in settings.given else (None, [])
        shape = process(
            shape, settings, Entry("", "", source.stem, File(source.name)), Wanted(stores, parts)
        )
        content = serialize(shape, suffix)
    except DataError as error:
        raise error.at(source) from None
    with writing_to(out):
        changed = _write(out, content, settings.overwrite)
    return Summary(
        out=str(out),
        shapes=1,
        points=len(shape.points) if isinstance(shape, Cloud) else None,
        bytes=len(content),
        padded=int(shape.history.padded),
        notes=[*notes, *sentences(remarks_of(shape, stores))],
        changed=changed,
    )


def _parts(shape: Mesh | Cloud, source: Path, settings: Settings) -> tuple[Parts, list[str]]:
    """The shape's part ids, and a note that says what each stands for."""

    def seg() -> bytes | None:
        return read_file(path) if (path := source.with_suffix(".seg")).is_file() else None

    parts = parts_of(shape, kind := kind_for(shape, settings, seg), seg)
    table = number_parts({("", ""): labels_in(parts)}, kind)
    names = some([f"{part} = {label}" for label, part in table.ids[""].items()], 50)
    ids = table.lookup("", parts.labels, parts.names)
    return parts._replace(labels=ids), [f"Parts, by {kind}: {names}."]


def _row(shard: Path, settings: Settings) -> Mesh | Cloud:
    if not is_shard(shard.name):
        settings.refuse(("row",), "to anything but one shard")
    source = open_source(shard, settings)
    for entry in source.entries:
        if entry.known and entry.known.row == settings.row:
            return source.reader.read(entry)
    raise UsageError(
        f"--row {settings.row}: there are {len(source.entries):,} rows, counted from 0"
    )


def _write(out: Path, content: bytes, overwrite: bool) -> bool:
    if out.exists():
        if out.stat().st_size == len(content) and out.read_bytes() == content:
            out.touch()
            return False
        if not overwrite:
            raise JobError(f"{out}: it exists and would change; add --overwrite to replace it")
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        write_synced(draft, [content])
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
    return True
