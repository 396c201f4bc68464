"""A folder or a zip to a list of entries: class, split, name, and how to read the shape."""
