"""Take one shape through a command's steps: from one file to one file, or in memory."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.formats.files import FORMATS, serialize
from modelnet_tool.jobs.settle import Job, inherited_options, settle_layout
from modelnet_tool.jobs.summary import Summary
from modelnet_tool.layouts.table import TREES
from modelnet_tool.messages import Flag, Text, some
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import sentences
from modelnet_tool.recipe import numbering
from modelnet_tool.recipe.facts import facts_of
from modelnet_tool.recipe.label import ChooseParts
from modelnet_tool.recipe.numbering import kind_of_parts
from modelnet_tool.recipe.recipes import Steps
from modelnet_tool.recipe.step import Item, run_steps
from modelnet_tool.request import Request
from modelnet_tool.settings import SELECTING_OPTIONS, Settings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.packs import rows_in_order
from modelnet_tool.sources.readers.file_reader import read_lone_file
from modelnet_tool.sources.selection import open_source, refuse_cloud_options
from modelnet_tool.sources.store import SHARD_SUFFIXES, File
from modelnet_tool.sources.tables.part_map import read_part_map
from modelnet_tool.storage.disk import replace_file


def run_single(command: str, source: Path, out: Path, request: Request) -> Summary:
    """Run a command on one file, or on one row of a shard."""
    if command not in TREES:
        raise UsageError(f"{source}: {command} takes a folder or a .zip, not one file")
    suffix = out.suffix.lower()
    _check_one_file(source, out, request)
    shape = _read(source, request.settings())
    if isinstance(shape, Mesh):
        refuse_cloud_options(request.settings())
    # The suffix picks the format. If it can't hold this shape, `serialize` says so.
    of_suffix = {"format": suffix[1:]} if suffix in FORMATS else {}
    settings = request.settings(inherited_options(shape.history), of_suffix)
    job = settle_layout(resolve_name(TREES[command].home), request, settings)
    try:
        item, part_names = process_one(job, shape, source.name)
        content = serialize(item.shape, suffix)
    except DataError as error:
        raise error.at(source) from None

    notes: list[Text] = []
    if part_names:
        listed = [f"{part_id} = {name}" for part_id, name in enumerate(part_names)]
        notes.append(f"Parts, by {kind_of_parts(shape, job.settings.parts)}: {some(listed, 50)}.")
    notes += sentences(facts_of(item, job.stores).notes)
    return Summary(
        out=str(out),
        shapes=1,
        points=len(item.shape) if isinstance(item.shape, Cloud) else None,
        bytes=len(content),
        padded=int(item.shape.history.padded),
        notes=notes,
        changed=_write(out, content, settings.overwrite),
    )


def process_one(job: Job, shape: Mesh | Cloud, file_name: str = "") -> tuple[Item, tuple[str, ...]]:
    """A shape after the job's steps, and the name of each of its part ids if it was given any."""
    item = Item(shape, Entry.of_file("", "", shape.name, File(file_name)), shape.history)
    choose_parts = None
    part_names: tuple[str, ...] = ()
    if job.numbers_parts:
        order: tuple[str, ...] = ()
        if job.settings.part_map:
            table = read_part_map(job.settings.part_map)
            item = item._replace(part_map=table.for_shape(shape.name))
            order = table.targets
        step = ChooseParts(kind_of_parts(shape, job.settings.parts))
        ids = numbering.number_parts({"": numbering.parts_in(step, item)}, {}, order=order)
        choose_parts = replace(step, ids=ids)
        part_names = tuple(name for _, name in filter(None, ids.names))
    steps = job.layout.recipe(Steps(job.settings, job.fixed, job.stores, choose_parts))
    (item,) = run_steps(steps, item)
    return item, part_names


def _check_one_file(source: Path, out: Path, request: Request) -> None:
    request.refuse(("scheduler", "skip_bad", *SELECTING_OPTIONS), "to one file")
    if out.suffix.lower() != f".{request.settings().format}":
        request.refuse(("format",), "to one file, whose suffix picks the format")
    if source.suffix.lower() not in SHARD_SUFFIXES:
        request.refuse(("row",), "to anything but one shard")
    if out.is_dir():
        raise UsageError(f"{out}: this is a folder; name a file, such as {out / source.stem}.npz")
    if out.exists() and out.samefile(source):
        raise UsageError(f"{out}: the output is the source itself; choose another name")


def _read(path: Path, settings: Settings) -> Mesh | Cloud:
    if settings.part_map and not settings.parts:
        settings = replace(settings, parts="auto")
    if settings.row is None:
        return read_lone_file(path, settings)
    source = open_source(path, settings)
    rows = rows_in_order(source)
    if settings.row >= len(rows):
        count = f": there are {len(rows):,} rows, counted from 0"
        raise UsageError(Flag("row", settings.row) + count)
    return source.reader.read(rows[settings.row])


def _write(out: Path, content: bytes, overwrite: bool) -> bool:
    """Write the file, unless it has this content already. Gives whether it was written."""
    if out.exists():
        if out.stat().st_size == len(content) and out.read_bytes() == content:
            out.touch()
            return False
        if not overwrite:
            advice = "add " + Flag("overwrite", True) + " to replace it"
            raise JobError(f"{out}: it exists and would change; " + advice)
    replace_file(out, content)
    return True
