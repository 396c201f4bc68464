"""Lidar scans in LAS and LAZ."""

from modelnet_tool.formats.clouds.las.reader import labels_in, read_las

__all__ = ["labels_in", "read_las"]
