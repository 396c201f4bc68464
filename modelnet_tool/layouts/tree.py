"""What `sample` and `normalize` write: `<class>/<split>/<name>.<format>`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from modelnet_tool.formats.files import serialize, writable
from modelnet_tool.layouts.layout import Layout, Row, Unit, WholeFile
from modelnet_tool.settings import SPLITS
from modelnet_tool.shapes import Cloud, Mesh


class TreeLayout(Layout):
    name = "tree"

    def plan(self, rows: list[Row], bad: set[str]) -> list[Unit]:
        good = (row for row in rows if row.entry.file.path not in bad)
        return [Unit("/".join(row.entry[:3]), [row]) for row in good]

    def encode(self, shape: Mesh | Cloud, row: Row) -> WholeFile:
        suffix = f".{self.settings.format}"
        if isinstance(shape, Mesh):
            self.settings.refuse(("format",), "to meshes, which keep their own")
            suffix = row.entry.suffix if row.entry.suffix in writable(Mesh) else ".ply"
        return WholeFile(suffix, serialize(shape, suffix))

    def leftovers(self, out: Path, has_manifest: bool) -> Iterator[Path]:
        # Beside a manifest that doesn't list it, a text file is more likely a note than a cloud.
        if not (has_manifest and self.settings.format == "txt"):
            for split in SPLITS:
                yield from out.glob(f"[!.]*/{split}/[!.]*.{self.settings.format}")

    def describe(self) -> dict[str, Any]:
        return self.settings.pick("format")
