"""What `sample` and `normalize` write: `<class>/<split>/<name>.<format>`."""

from __future__ import annotations

from typing import Any

from modelnet_tool.formats.files import serialize, writable
from modelnet_tool.layouts.layout import Layout, Row, Unit, WholeFile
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

    def describe(self) -> dict[str, Any]:
        return self.settings.pick("format")
