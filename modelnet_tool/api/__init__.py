"""The public functions. Each checks its input and changes none of it."""
# The package's own `__all__` lists these names.
# ruff: noqa: F401

from modelnet_tool.api.arrays import farthest_point_sample, jitter, normalize_cloud, rotate
from modelnet_tool.api.data_sets import inspect, load_split, pack
from modelnet_tool.api.scans import scan_mesh
from modelnet_tool.api.shapes import read_cloud, read_mesh, sample_mesh, write_cloud
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.sources.python_shapes import Shape
