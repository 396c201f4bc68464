"""OFF: Geomview's format, in which ModelNet comes."""
