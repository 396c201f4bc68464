"""How PointNet's shards of scenes are laid out, for those who write them and those who read."""

SHARD_LIST = "all_files.txt"
# A line for each row, with the name of its scene.
ROOM_LIST = "room_filelist.txt"

# Where the nine columns of `data` have r, g and b, in 0 to 1.
COLOR_COLUMNS = slice(3, 6)
# In `label`, this stands for no label.
NO_LABEL_BYTE = 255
