"""Tell packs of scenes from other packs, and read a row of our blocks."""

from dataclasses import dataclass

import numpy as np

from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import Note
from modelnet_tool.shards.blocks import NO_LABEL_BYTE
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.packs.row_reader import RowReader, Wanted
from modelnet_tool.sources.reader import Opened, label_field
from modelnet_tool.storage.manifest import Manifest

# The nine columns of a block. The last three follow from the position, and are skipped.
_WITH_COLORS = ("x", "y", "z", "r", "g", "b", "-", "-", "-")


def holds_scenes(manifest: Manifest | None) -> bool:
    """Whether this is the manifest of a pack of scenes, or of their blocks."""
    return manifest is not None and manifest.layout in ("pointcept", "blocks")


@dataclass(frozen=True)
class BlockReader(RowReader):
    """Reads the rows of a pack of ours in the blocks layout, whose columns are known."""

    def wanted(self, attributes: tuple[str, ...]) -> Wanted:
        wanted = super().wanted(attributes)
        if self.columns or "colors" not in attributes:
            return wanted
        return wanted._replace(columns=_WITH_COLORS)

    def read(self, entry: Entry, opened: Opened | None = None) -> Cloud:
        cloud = super().read(entry, opened)
        if self.columns:
            return cloud
        if cloud.parts is not None and label_field(self.parts) is None:
            parts = np.where(cloud.parts == NO_LABEL_BYTE, np.int32(-1), cloud.parts)
            cloud = cloud.with_data({"parts": parts})
        # The other columns are grey, or follow from the position, so they need no note.
        notes = {kind: value for kind, value in cloud.notes.items() if kind != Note.COLUMNS_UNUSED}
        return cloud.updated(notes=notes, spare_columns=())
