"""Open a source of any kind, and keep, name and split its shapes as the options say."""

import itertools
import os
from pathlib import Path

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.clouds.columns import parse_columns
from modelnet_tool.geometry.random import key_of
from modelnet_tool.settings import Settings
from modelnet_tool.sources.classes import choose_classes
from modelnet_tool.sources.entry import Reader, Source
from modelnet_tool.sources.listing import list_files
from modelnet_tool.sources.shards import list_rows
from modelnet_tool.sources.store import Store
from modelnet_tool.sources.tables import apply_exclusions, apply_labels


def open_source(path: str | os.PathLike[str], settings: Settings | None = None) -> Source:
    settings = settings or Settings()
    store, columns = Store.at(path), columns_of(settings)
    real = (Path(os.path.realpath(table)) for table in settings.tables())
    inside = {p.relative_to(store.root).as_posix() for p in real if p.is_relative_to(store.root)}
    source = list_rows(store, settings.pattern, columns) or list_files(
        Reader(store, columns), settings.pattern, inside
    )
    if settings.labels:
        apply_labels(source, Path(settings.labels))
    if settings.exclude:
        apply_exclusions(source, Path(settings.exclude))
    if settings.classes is not None:
        choose_classes(source, settings.classes)
    if settings.test_fraction:
        if source.has_splits:
            raise UsageError(
                "--test-fraction can't apply to a source that has splits; leave it out"
            )
        _hold_out(source, "test", settings.test_fraction)
    if settings.val_fraction:
        _hold_out(source, "val", settings.val_fraction)
    for name in source.classes:
        if name.splitlines() != [name.strip()]:
            message = f"the class {name!r} can't be a line of a list; rename it"
            raise DataError(message, path=store.shown)
    return source


def columns_of(settings: Settings) -> tuple[str, ...] | None:
    return parse_columns(settings.columns) if settings.columns else None


def _hold_out(source: Source, split: str, fraction: float) -> None:
    """Move a share of each class's training shapes, by a hash of the name: one at least."""
    entries = []
    for _, members in itertools.groupby(source.entries, lambda entry: entry.class_name):
        own = list(members)
        names = sorted((e.name for e in own if e.split == "train"), key=lambda n: key_of(split, n))
        moved = set(names[: min(max(round(fraction * len(names)), 1), len(names) - 1)])
        entries += [
            e._replace(split=split) if e.split == "train" and e.name in moved else e for e in own
        ]
    source.entries, source.has_splits = entries, True
    source.check_names()
