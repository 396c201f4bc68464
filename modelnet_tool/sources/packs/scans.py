"""The partial scans of a `pcn` pack. Each shape's entry has them as its further files."""

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.pcd import read_pcd
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.arrays import Array
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import File, Store


def has_scans(source: Source) -> bool:
    """Whether the source is a pack of ours with partial scans."""
    return source.manifest is not None and source.manifest.layout == "pcn"


def scan_files(entry: Entry) -> list[File]:
    """A shape's scans in order: `<name>/00.pcd` and so on.

    A test scan is stored a second time a folder higher, as `<name>.pcd`. That file is left out.
    """
    depth = entry.id.count("/")
    return [file for file in entry.files[1:] if file.path.count("/") > depth]


def read_scan(store: Store, file: File) -> Array:
    """The (n, 3) float64 points of one scan."""
    try:
        return read_pcd(store.read(file), Reading()).points
    except DataError as error:
        raise error.at(store.show(file.path)) from None


def read_scans(store: Store, entry: Entry) -> list[Array]:
    """The (n, 3) float64 points of each of a shape's scans."""
    return [read_scan(store, file) for file in scan_files(entry)]
