"""Which side of each surface point lies open, by the votes of several views."""

from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.occluders import Occluders
from modelnet_tool.geometry.sightlines import Sightlines, look
from modelnet_tool.geometry.views import GRAZING, VIEWS, along, axes_of, row
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array

# A normal is settled when one side leads by this much. A view's vote weighs its cosine.
_SETTLED = 0.7


class Votes(NamedTuple):
    """(n,) for each point; a positive vote is for the side that its normal points to."""

    lead: Array  # the weight of open views from that side, less that from the other
    seen: Array  # whether any view was open
    parity: Array  # views with an even number of surfaces on that side only, less the reverse


def count_votes(
    occluders: Occluders, lines: Sightlines, views: int, until_seen: bool = False
) -> Votes:
    """The votes of the first `views` views on each point, until its normal is settled.

    With `until_seen`, a point's first open view is its last, and only `seen` is filled in.
    """
    count = len(lines.points)
    tallied = 0 if until_seen else count
    votes = Votes(np.zeros(tallied), np.zeros(count, np.bool_), np.zeros(tallied, np.int32))
    _vote(occluders, VIEWS[:views], lines, until_seen, np.arange(count, dtype=np.uint32), *votes)
    return votes


@kernel
def _vote(
    occluders: Occluders,
    views: Array,
    lines: Sightlines,
    until_seen: bool,
    undecided: Array,
    lead: Array,
    seen: Array,
    parity: Array,
) -> None:
    left, facing = len(undecided), lines.places
    for index in range(len(views)):
        view, count = axes_of(views, index), 0
        for i in range(left):
            facing[i] = abs(along(row(lines.normals, undecided[i]), view[2])) > GRAZING
        for i in range(left):
            lines.asked[unsigned(count)] = undecided[i]
            count += facing[i]
        for i in range(look(occluders, view, lines, count, not until_seen)):
            point, ahead, behind = lines.asked[i], lines.ahead[i], lines.behind[i]
            seen[point] |= (ahead == 0) | (behind == 0)
            if not until_seen:
                cosine = along(row(lines.normals, point), view[2])
                lead[point] += cosine * (signed(ahead == 0) - signed(behind == 0))
                parity[point] += (2 * signed(cosine > 0) - 1) * ((behind & 1) - (ahead & 1))
        count, left = left, 0
        for i in range(count):
            point = undecided[unsigned(left)] = undecided[i]
            left += not seen[point] if until_seen else abs(lead[point]) < _SETTLED
