"""Facts, checks and pictures of shapes, sources and packs."""
