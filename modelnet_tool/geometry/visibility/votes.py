"""Which side of each surface point lies open, by the votes of several views.

A side is *open* in a view if the line of sight from the point crosses no triangle on that side.
"""

from typing import NamedTuple

import numpy as np

from modelnet_tool.geometry.vectors import dot, row
from modelnet_tool.geometry.visibility.occluders import Occluders
from modelnet_tool.geometry.visibility.sightlines import Sightlines, look
from modelnet_tool.geometry.visibility.views import GRAZING, VIEWS, axes_of
from modelnet_tool.kernels.compiled import kernel, signed, unsigned
from modelnet_tool.model.arrays import Array

# A normal is settled when one side leads by this much. A vote's weight is the cosine between
# the view and the normal.
_SETTLED = 0.7


class Votes(NamedTuple):
    """Three (n,) arrays. A point's front is the side that its normal points to.

    lead: the total weight of the views that are open in front, less that of the views open behind.
    seen: whether any view was open on either side.
    parity: how many views cross an even number of triangles in front and an odd number behind, less
    how many do the reverse.
    """

    lead: Array
    seen: Array
    parity: Array


def count_votes(
    occluders: Occluders, lines: Sightlines, views: int, until_seen: bool = False
) -> Votes:
    """The votes of the first `views` views on each point, until its normal is settled.

    With `until_seen`, a point's first open view is its last, and only `seen` is filled in.
    """
    count = len(lines.points)
    tallied = 0 if until_seen else count
    votes = Votes(np.zeros(tallied), np.zeros(count, np.bool_), np.zeros(tallied, np.int32))
    undecided = np.arange(count, dtype=np.uint32)
    _vote(occluders, VIEWS[:views], lines, until_seen, undecided, *votes)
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
    # Lists are filtered without branches: all items are written, but only those kept are counted.
    undecided_count = len(undecided)
    # `look` fills in `places` afresh, so until then it is free.
    is_facing = lines.places
    for index in range(len(views)):
        view = axes_of(views, index)
        for i in range(undecided_count):
            is_facing[i] = abs(dot(row(lines.normals, undecided[i]), view[2])) > GRAZING
        asked_count = 0
        for i in range(undecided_count):
            lines.asked[unsigned(asked_count)] = undecided[i]
            asked_count += is_facing[i]

        for i in range(look(occluders, view, lines, asked_count, not until_seen)):
            point, ahead, behind = lines.asked[i], lines.ahead[i], lines.behind[i]
            seen[point] |= (ahead == 0) | (behind == 0)
            if not until_seen:
                cosine = dot(row(lines.normals, point), view[2])
                lead[point] += cosine * (signed(ahead == 0) - signed(behind == 0))
                side = 2 * signed(cosine > 0) - 1
                parity[point] += side * ((behind & 1) - (ahead & 1))

        left = 0
        for i in range(undecided_count):
            point = undecided[i]
            undecided[unsigned(left)] = point
            if until_seen:
                left += not seen[point]
            else:
                left += abs(lead[point]) < _SETTLED
        undecided_count = left
