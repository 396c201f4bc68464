"""Open a source of any kind, and keep, name and split its shapes as the options say."""

import os
from pathlib import Path

from modelnet_tool.errors import UsageError
from modelnet_tool.messages import Flag
from modelnet_tool.settings import Settings, SourceSettings
from modelnet_tool.sources import packs
from modelnet_tool.sources.folders.listing import list_files
from modelnet_tool.sources.holding_out import hold_out
from modelnet_tool.sources.python_shapes import ShapeList, list_shapes
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store
from modelnet_tool.sources.tables.classes import choose_classes, require_listable_classes
from modelnet_tool.sources.tables.exclusions import apply_exclusions
from modelnet_tool.sources.tables.labels import apply_labels

# Some of these may hold bare vertices, but never columns or further fields. PLY may.
_WITHOUT_COLUMNS = {".off", ".obj", ".stl", ".glb", ".gltf", ".dae", ".3mf"}


def open_source(source: str | os.PathLike[str] | ShapeList, settings: SourceSettings) -> Source:
    """List a folder, a zip, a pack or shapes from Python, and apply --labels and --exclude."""
    if isinstance(source, ShapeList):
        listed = list_shapes(source, settings)
    else:
        store = Store.at(source)
        listed = packs.list_shards(store, settings) or list_files(store, settings)
    suffixes = {entry.suffix for entry in listed.entries}
    if suffixes <= _WITHOUT_COLUMNS:
        refuse_cloud_options(settings, " and ".join(sorted(suffixes)) + " files")

    former_classes = {}
    if settings.labels:
        _require_known_copies(listed, "labels")
        former_classes = {entry.id: entry.class_name for entry in listed.entries}
        apply_labels(listed, Path(settings.labels))
    if settings.exclude:
        _require_known_copies(listed, "exclude")
        apply_exclusions(listed, Path(settings.exclude), former_classes)
    require_listable_classes(listed)
    return listed


def select(source: Source, settings: Settings) -> None:
    """Apply --classes, --test-fraction and --val-fraction."""
    if settings.classes is not None:
        choose_classes(source, settings.classes)
        require_listable_classes(source)
    if settings.test_fraction:
        _require_known_copies(source, "test_fraction")
        if any(entry.split == "test" for entry in source.entries):
            reason = " can't apply to a source that has test shapes; leave it out"
            raise UsageError(Flag("test_fraction") + reason)
        hold_out(source, "test", settings.test_fraction)
    if settings.val_fraction:
        _require_known_copies(source, "val_fraction")
        hold_out(source, "val", settings.val_fraction)


def _require_known_copies(source: Source, option: str) -> None:
    """Refuse an option that could separate augmented copies from their original."""
    if source.predates_table:
        problem = (
            " can't apply to this pack: an earlier release wrote it with augmented copies, and "
            "with no table of which shape each is a copy of"
        )
        advice = "; give it with the source that the pack was made from, or leave it out"
        raise UsageError(Flag(option) + problem + advice)


def refuse_cloud_options(settings: SourceSettings, inputs: str = "meshes") -> None:
    """Refuse --columns and --keep if they are set. Call it only if no input can use them."""
    for option in ("columns", "keep"):
        if getattr(settings, option):
            reason = f" is for clouds, and can't apply to {inputs}; leave it out"
            raise UsageError(Flag(option) + reason)
