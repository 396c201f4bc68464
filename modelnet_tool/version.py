"""The three things that are versioned, each on its own."""

VERSION = "0.2.0"

# Raise it when the same input and settings give other bytes, so that no old shard is reused.
RECIPE_VERSION = 2

# Raise it when the manifest or the record in an .npz changes shape, and keep reading the old one.
FORMAT_VERSION = 2
