"""The files that a job writes. A module for each layout; `table` lists them."""
