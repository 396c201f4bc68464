"""Arrays in, arrays out: surface sampling, FPS, visibility, normalising and augmenting."""
