"""COLLADA: the document, its geometries, its materials, and the scene that places them."""

from modelnet_tool.formats.meshes.dae.reader import read_dae

__all__ = ["read_dae"]
