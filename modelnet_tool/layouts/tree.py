"""What `sample` and `normalize` write: `<class>/<split>/<name>.<format>`."""

from collections.abc import Container

from modelnet_tool.formats.files import serialize, writable
from modelnet_tool.layouts.layout import FileLayout, Unit
from modelnet_tool.shapes import Cloud, Mesh
from modelnet_tool.sources.entry import Entry


class TreeLayout(FileLayout):
    name = "tree"

    @property
    def suffix(self) -> str:  # type: ignore[override]
        """What `normalize` writes is not known until each file is read."""
        return f".{self.settings.format}" if self.settings.command == "sample" else ""

    def plan(self, entries: list[Entry], bad: Container[str]) -> list[Unit]:
        return [Unit("/".join(entry[:3]), [entry]) for entry in entries if entry.id not in bad]

    def encode(self, shape: Mesh | Cloud, entry: Entry) -> tuple[str, bytes]:
        suffix = f".{self.settings.format}"
        if isinstance(shape, Mesh):
            self.settings.refuse(("format",), "to meshes, which keep their own")
            suffix = entry.suffix if entry.suffix in writable(Mesh) else ".ply"
        return suffix, serialize(shape, suffix)
