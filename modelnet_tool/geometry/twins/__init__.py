"""Find twins: meshes that are one shape, up to a shift, a scale, quarter turns and mirrors.

Each mesh is centred on its box and scaled to a diagonal of 1 (`fitting`). A short signature rules
out nearly every pair (`signatures`), and tells each mesh's nearest look-alikes (`look_alikes`).
Those pairs are settled by the distance from each surface to the other (`comparison`), and the
twins are gathered into groups (`groups`).
"""

from modelnet_tool.geometry.twins.comparison import are_twins
from modelnet_tool.geometry.twins.groups import MOST_LOOK_ALIKES, Groups, Pair, find_groups
from modelnet_tool.geometry.twins.signatures import signature, turns_between

__all__ = [
    "MOST_LOOK_ALIKES",
    "Groups",
    "Pair",
    "are_twins",
    "find_groups",
    "signature",
    "turns_between",
]
