"""Three separate versions: of the package, of the bytes that it makes, and of its stored keys."""

VERSION = "0.3.0"

# Raise it when the same input and settings give other bytes, so that no old shard is reused.
RECIPE_VERSION = 3

# Raise it when a stored key changes its meaning, and keep reading the old one.
FORMAT_VERSION = 2
