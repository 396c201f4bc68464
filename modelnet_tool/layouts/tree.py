"""What `sample` and `normalize` write: `<class>/<split>/<name>.<format>`."""

from collections.abc import Iterable, Iterator

from modelnet_tool.formats.files import FORMATS, serialize, writable
from modelnet_tool.layouts.layout import FileLayout, Unit
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.sources.entry import PART_NAMES, Entry
from modelnet_tool.sources.patterns import TREE


class TreeLayout(FileLayout):
    name = "tree"
    pattern = TREE

    @property
    def suffix(self) -> str:  # type: ignore[override]
        """What `normalize` writes is not known until each file is read."""
        return f".{self.settings.format}" if self.settings.command == "sample" else ""

    @property
    def stores(self) -> tuple[str, ...]:  # type: ignore[override]
        return FORMATS[f".{self.settings.format}"].stores

    def sidecars(self, units: Iterable[Unit]) -> Iterator[tuple[str, bytes]]:
        if self.parts.names:
            yield PART_NAMES, self.parts.as_json()

    def name_files(self, entries: list[Entry]) -> Iterator[tuple[str, Entry]]:
        return (("/".join(entry[:3]), entry) for entry in entries)

    def encode(self, shape: Mesh | Cloud, entry: Entry) -> tuple[str, bytes]:
        suffix = f".{self.settings.format}"
        if isinstance(shape, Mesh):
            self.settings.refuse(("format",), "to meshes, which keep their own")
            suffix = entry.suffix if entry.suffix in writable(Mesh) else ".ply"
        return suffix, serialize(shape, suffix)
