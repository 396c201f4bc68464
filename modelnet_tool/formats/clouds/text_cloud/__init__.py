"""Clouds in text, with a point a line."""

from modelnet_tool.formats.clouds.text_cloud.reader import read_pts, read_text_cloud

__all__ = ["read_pts", "read_text_cloud"]
