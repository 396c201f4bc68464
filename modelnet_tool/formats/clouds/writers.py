"""Write clouds as text."""

import math

import numpy as np

from modelnet_tool.formats.clouds.columns import needs_header
from modelnet_tool.formats.text.printer import print_rows
from modelnet_tool.geometry.frame import bounds, in_space
from modelnet_tool.model.cloud import Cloud


def write_text(cloud: Cloud) -> bytes:
    """Lines of `x,y,z,nx,ny,nz,r,g,b,part`, as far as the cloud has them.

    Positions have six decimals unless the cloud is small. The columns are named only if they would
    be misread otherwise, and then in a comment, which `np.loadtxt` passes over.
    """
    low, high = bounds(in_space(cloud.points)) / 2
    size = max((high - low).tolist())
    places = 6 + (math.ceil(-math.log10(4 * size)) if 0 < size < 0.25 else 0)
    # Whole numbers that are all 0 or 1 would be read as fractions, and so as bright colours.
    colors, color_places = cloud.colors, 0
    if colors is not None and colors.max() == 1:
        colors, color_places = colors / 255, 6
    groups = [
        ("xyz"[: cloud.points.shape[1]], cloud.points, places),
        (("nx", "ny", "nz"), cloud.normals, 6),
        ("rgb", colors, color_places),
        (("part",), cloud.parts, 0),
    ]
    decimals = {name: n for names, values, n in groups if values is not None for name in names}
    table = np.column_stack([values for _, values, _ in groups if values is not None])
    header = f"# {','.join(decimals)}\n" if needs_header(table, list(decimals)) else ""
    return header.encode() + print_rows(table, list(decimals.values()), ",")
