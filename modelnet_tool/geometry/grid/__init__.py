"""Grids over a scan: cubes to thin it, and square columns to cut it.

Only the cells that hold a point are ever listed. So time and memory follow the number of points,
however empty their box is.
"""

from modelnet_tool.geometry.grid.cells import first_in_each_cube
from modelnet_tool.geometry.grid.columns import Block, Columns, drawn_rows

__all__ = ["Block", "Columns", "drawn_rows", "first_in_each_cube"]
