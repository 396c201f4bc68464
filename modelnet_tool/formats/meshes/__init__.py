"""Readers and writers of mesh files, a module or package for each format."""
