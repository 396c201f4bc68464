"""Keep a job from harming its source, and refuse early what it may not do to OUT."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.files import FORMATS
from modelnet_tool.jobs.recording import AS_APPLIED, recorded_settings
from modelnet_tool.layouts.layout import Layout, Unit
from modelnet_tool.settings import OPTIONS, Settings, SourceSettings
from modelnet_tool.sources.entry import Entry, suffix_of
from modelnet_tool.sources.selection import open_source
from modelnet_tool.sources.source import Source
from modelnet_tool.storage.disk import sha256_of_bytes
from modelnet_tool.storage.manifest import MANIFEST, STAGING, Manifest, is_ours
from modelnet_tool.storage.output import Inputs, Output
from modelnet_tool.storage.record import Record
from modelnet_tool.storage.table import TABLE


def require_apart(source: Source, out: Path) -> None:
    """Refuse an OUT that is the source, or one of its folders of shapes.

    Listing a source skips any folder that holds our output, so later jobs would miss the shapes
    there. That goes for shapes that this job leaves out, too.
    """
    if os.path.isfile(out):
        raise UsageError(f"{out}: this is a file, but the output is a folder; choose another")
    if not os.path.isdir(out) or not os.path.isdir(source.store.root):
        return
    real_out, root = Path(os.path.realpath(out)), Path(source.store.root)
    if real_out != root and root.is_relative_to(real_out):
        return
    paths = [file.path for entry in source.entries for file in entry.files]
    if real_out.is_relative_to(root):
        prefix = "".join(f"{part}/" for part in real_out.relative_to(root).parts)
        if any(path.startswith(prefix) for path in paths):
            raise _holds_shapes(out)
    suffixes = {*FORMATS, *map(suffix_of, paths)}
    has_foreign_shapes = not _is_our_output(real_out) and _has_files(real_out, suffixes)
    if has_foreign_shapes and _is_reached_from(root, real_out):
        raise _holds_shapes(out)


def _holds_shapes(out: Path) -> UsageError:
    return UsageError(f"{out}: it holds the source's shapes; choose another output folder")


def _is_our_output(folder: Path) -> bool:
    manifest = folder / MANIFEST
    return (folder / STAGING).exists() or (manifest.is_file() and is_ours(manifest.read_bytes()))


def _has_files(folder: Path, suffixes: set[str]) -> bool:
    """Whether any file in or below the folder has one of these suffixes."""
    for _, _, names in os.walk(folder):
        if any(suffix_of(name) in suffixes for name in names):
            return True
    return False


def _is_reached_from(root: Path, folder: Path) -> bool:
    """Whether a resolved path lies in the source, or a link in the source leads to or above it."""
    if folder.is_relative_to(root):
        return True
    for parent, names, _ in os.walk(root):
        for name in names:
            path = Path(parent, name)
            if path.is_symlink() and folder.is_relative_to(os.path.realpath(path)):
                return True
    return False


def inputs_of(source: Source, settings: Settings) -> Inputs:
    """The files that a job reads, which it must never replace."""
    root = source.store.root

    def paths() -> Iterator[str]:
        yield from settings.tables()
        if root:
            yield root
        if os.path.isdir(root):
            inside = set(source.lists)
            for entry in source.entries:
                inside.update(_paths_of(entry))
            yield from (f"{root}/{path}" for path in inside)

    return Inputs(root or None, paths)


def _paths_of(entry: Entry) -> Iterator[str]:
    for member in (entry, *entry.others):
        yield from (file.path for file in member.files)
    if entry.label_file:
        yield entry.label_file.path


def foresee(output: Output, layout: Layout, units: list[Unit], made: list[Record]) -> None:
    """Refuse as soon as it is plain that --overwrite is needed, and not after hours of work."""
    # Until a file is made, it is taken to come out as it was.
    files: dict[str, str | None] = dict.fromkeys(output.earlier.listed)
    for unit in units:
        files |= dict.fromkeys(unit.files)
    files |= {record.file: record.sha256 for record in made}
    sidecars: dict[str, str | None] = dict.fromkeys([TABLE, *layout.derived_files()])
    for name, data in layout.sidecars(units):
        sidecars[name] = sha256_of_bytes(data)
    why = _other_setting(output.earlier.manifest, layout)
    output.plan(files | sidecars, sidecars, why)


def _other_setting(earlier: Manifest | None, layout: Layout) -> str:
    """The first setting in which the earlier output differs, in words; "" if there is none."""
    if earlier is None:
        return ""
    for name, value in recorded_settings(layout).items():
        before = earlier.settings.get(name, OPTIONS[name].default if name in OPTIONS else value)
        did_not_apply = before is None and name in AS_APPLIED
        # The same turn may be asked for by the option or follow from the format.
        if before != value and not did_not_apply and name != "axes":
            return f"it was made with {name} = {before}, not {value}"
    return ""


def moved_shapes(out: Path, entries: list[Entry]) -> list[str]:
    """The shapes that the pack in `out` has in another split, each with where it was and is."""
    try:
        earlier = open_source(out, SourceSettings()).entries
    except DataError:
        return []
    # Shapes are matched by name, since a class may have changed. Repeated names need the class too.
    repeated = _repeated_names(earlier) | _repeated_names(entries)
    before, after = _splits_by_shape(earlier, repeated), _splits_by_shape(entries, repeated)
    moved = []
    for shape, splits in after.items():
        if shape in before and before[shape] != splits:
            moved.append(f"{shape} ({' and '.join(before[shape])} to {' and '.join(splits)})")
    return moved


def _repeated_names(entries: list[Entry]) -> set[str]:
    uses = Counter(entry.name for entry in entries)
    return {name for name, count in uses.items() if count > 1}


def _splits_by_shape(entries: list[Entry], shared_names: set[str]) -> dict[str, list[str]]:
    splits = defaultdict(list)
    for entry in entries:
        shape = f"{entry.class_name}/{entry.name}" if entry.name in shared_names else entry.name
        splits[shape].append(entry.split)
    return splits
