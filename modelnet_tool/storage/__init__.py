"""The output folder: its manifest, staging, the plan of changes, and publishing."""
