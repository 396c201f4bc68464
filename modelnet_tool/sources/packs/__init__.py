"""Packs as sources: HDF5 shards, ours or anyone's, and the folders of files that we wrote.

`pack`, `inspect` and `load_split` all see shards by the same three steps:

    folder.find_pack         which shards a folder has, and its classes
    shard.read_shard         what one shard says of each of its rows
    shard_source.source_of   those rows as the entries of a source

Our folders with a file for each shape are listed by `our_files`, and `scans` reads the partial
scans of a completion set. `scenes` knows our packs of scenes.
"""

from modelnet_tool.sources.packs.grouping import rows_in_order
from modelnet_tool.sources.packs.our_files import list_our_files
from modelnet_tool.sources.packs.shard_source import list_shards

__all__ = ["list_our_files", "list_shards", "rows_in_order"]
