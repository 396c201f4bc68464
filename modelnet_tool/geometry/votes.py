"""Which side of each surface point lies open, by the votes of several views."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.occluders import Occluders
from modelnet_tool.geometry.sightlines import Sightlines, look, sightlines
from modelnet_tool.geometry.views import GRAZING, VIEWS, along, axes_of, row
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.shapes import Array

# A normal is settled when one side leads by this much. A view's vote weighs its cosine.
_SETTLED = 0.7
_MOST_VIEWS = 12


class Votes(NamedTuple):
    """(n,) for each point; a positive vote is for the side that its normal points to."""

    lead: Array  # the weight of open views from that side, less that from the other
    seen: Array  # whether any view was open
    parity: Array  # views with an even number of surfaces on that side only, less the reverse


def count_votes(occluders: Occluders, points: Array, normals: Array) -> Votes:
    """The votes on (n, 3) float32 points and normals, in the frame of the occluders."""
    count = len(points)
    votes = Votes(np.zeros(count), np.zeros(count, np.bool_), np.zeros(count, np.int32))
    unsettled = np.arange(count, dtype=np.uint32)
    _vote(occluders, VIEWS[:_MOST_VIEWS], sightlines(points, normals), unsettled, *votes)
    return votes


@kernel
def _vote(
    occluders: Occluders,
    views: Array,
    lines: Sightlines,
    unsettled: Array,
    lead: Array,
    seen: Array,
    parity: Array,
) -> None:
    left = len(unsettled)
    for index in range(len(views)):
        view, count = axes_of(views, index), 0
        for i in range(left):
            lines.asked[unsigned(count)] = unsettled[i]
            count += abs(along(row(lines.normals, unsettled[i]), view[2])) > GRAZING
        for i in range(look(occluders, view, lines, count, True)):
            point = lines.asked[i]
            ahead, behind = lines.ahead[point], lines.behind[point]
            cosine = along(row(lines.normals, point), view[2])
            lead[point] += cosine * (signed(ahead == 0) - signed(behind == 0))
            seen[point] |= (ahead == 0) | (behind == 0)
            parity[point] += (2 * signed(cosine > 0) - 1) * ((behind & 1) - (ahead & 1))
        count, left = left, 0
        for i in range(count):
            point = unsettled[unsigned(left)] = unsettled[i]
            left += abs(lead[point]) < _SETTLED
