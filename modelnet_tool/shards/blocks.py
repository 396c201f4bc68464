"""How PointNet's shards of scenes are laid out, for those who write them and those who read."""

SHARD_LIST = "all_files.txt"
# A line for each row, with the name of its scene.
ROOM_LIST = "room_filelist.txt"

# The columns of `data`: x, y, z in the block; r, g, b in 0 to 1; x, y, z over the scene's greatest.
WIDTH = 9
POSITION_COLUMNS = slice(0, 3)
COLOR_COLUMNS = slice(3, 6)
PLACE_COLUMNS = slice(6, 9)
# In `label`, this stands for no label.
NO_LABEL_BYTE = 255
