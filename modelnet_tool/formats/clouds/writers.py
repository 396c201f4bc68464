"""Write clouds as text."""

import math
from collections.abc import Sequence

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.column_names import COLOR, NORMAL, POSITION, meaning
from modelnet_tool.formats.clouds.column_roles import meanings_by_value
from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud

_DECIMALS = 6


def write_text(cloud: Cloud) -> bytes:
    """Lines of `x,y,z,nx,ny,nz,r,g,b,part`, as far as the cloud has them.

    Positions have six decimals unless the cloud is small. The columns are named only if they would
    be misread otherwise, and then in a comment, which `np.loadtxt` passes over.
    """
    values = [cloud.points]
    decimals = dict.fromkeys(POSITION[: cloud.points.shape[1]], _position_decimals(cloud.points))
    if cloud.normals is not None:
        values.append(cloud.normals)
        decimals |= dict.fromkeys(NORMAL, _DECIMALS)
    if cloud.colors is not None and cloud.colors.max() == 1:
        # Whole numbers that are all 0 or 1 would be read as fractions, and so as bright colours.
        values.append(cloud.colors / 255)
        decimals |= dict.fromkeys(COLOR, _DECIMALS)
    elif cloud.colors is not None:
        values.append(cloud.colors)
        decimals |= dict.fromkeys(COLOR, 0)
    if cloud.parts is not None:
        values.append(cloud.parts)
        decimals["part"] = 0

    table = np.column_stack(values)
    rows = print_rows(table, list(decimals.values()), ",")
    if _needs_header(table, list(decimals)):
        return f"# {','.join(decimals)}\n".encode() + rows
    return rows


def _position_decimals(points: Array) -> int:
    """Six, and one more for each factor of ten by which the points' box is under 0.5 long."""
    low, high = bounds(in_space(points)) / 2
    half_length = max((high - low).tolist())
    if 0 < half_length < 0.25:
        return _DECIMALS + math.ceil(-math.log10(4 * half_length))
    return _DECIMALS


def _needs_header(table: Array, names: Sequence[str]) -> bool:
    """Whether an (n, k) table, in text with six decimals, could be misread without its names."""
    meanings = [meaning(name) for name in names]
    if "r" in meanings:
        return True
    if "nx" in meanings:
        normals = table[:, 3:6]
        # The reader tells normals from colours by a value below 0, so one must survive rounding.
        if normals.min() > -1e-6 and normals.any():
            return True
    try:
        return meanings_by_value(list(table.T)) != meanings
    except DataError:
        return True
