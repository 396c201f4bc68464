"""3MF: the zip package, the models in it, their colours, and what slicers add."""

from modelnet_tool.formats.meshes.three_mf.reader import read_3mf

__all__ = ["read_3mf"]
