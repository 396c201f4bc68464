"""The names and numbers that our writer and readers of PointNet's shards of scenes share."""

from modelnet_tool.shards.contents import Contents

SHARD_LIST = "all_files.txt"
# A line for each row, with the name of its scene.
ROOM_LIST = "room_filelist.txt"
# In `label`, this stands for no label.
NO_LABEL_BYTE = 255
# x, y, z in the block; r, g, b; and x, y, z in the scene.
_COLUMNS = 9


def holds_blocks(contents: Contents) -> bool:
    """Whether a shard, ours or anyone's, has nine columns and a `label` for each point."""
    if contents.attributes().get("parts") != "label":
        return False
    return contents.forms[contents.points].shape[2] == _COLUMNS
