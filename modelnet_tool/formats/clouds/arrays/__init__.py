"""Clouds as numpy files: .npz, which keeps all that we know of a cloud, and .npy."""

from modelnet_tool.formats.clouds.arrays.npy import read_npy, require_float32, write_npy
from modelnet_tool.formats.clouds.arrays.npz import read_npz, write_npz

__all__ = ["read_npy", "read_npz", "require_float32", "write_npy", "write_npz"]
