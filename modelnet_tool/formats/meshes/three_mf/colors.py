"""The colours of a 3MF object, from base materials and colour groups."""

import re

import numpy as np

from modelnet_tool.formats.meshes.three_mf.models import ABSENT, INVALID, Object, PropertyGroup
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import CornerValues, Material, Paint

_COLOR = re.compile(r"#([0-9a-f]{6})([0-9a-f]{2})?", re.IGNORECASE)
_UNREADABLE_GROUPS = {
    "texture2dgroup": "a 3MF texture",
    "multiproperties": "layered 3MF materials",
    "compositematerials": "mixed 3MF materials",
}
_DAMAGED = "damaged 3MF colours"
_NO_COLOR = (np.nan, np.nan, np.nan)


def read_paint(source: Object, groups: dict[int, PropertyGroup], kept: Array) -> Paint:
    """The paint of an object's triangles in the (t,) mask `kept`. `groups` are its model's."""
    group_ids, places = _properties(source)
    group_ids, places = group_ids[kept], places[kept]
    materials: list[Material] = []
    material_ids = np.full(len(group_ids), -1, np.int32)
    colors: list[tuple[float, float, float]] = []
    color_corners = np.full((len(group_ids), 3), -1, np.int32)
    unreadable = set()
    if source.has_slicer_paint:
        unreadable.add("a slicer's painted filaments")

    # Some exporters make a group for each triangle, so sort them once.
    order = np.argsort(group_ids, kind="stable")
    used_ids, starts = np.unique(group_ids[order], return_index=True)
    for group_id, rows in zip(used_ids.tolist(), np.split(order, starts[1:]), strict=True):
        if group_id == ABSENT:
            continue
        group = groups.get(group_id, PropertyGroup(""))
        if group.tag in _UNREADABLE_GROUPS:
            unreadable.add(_UNREADABLE_GROUPS[group.tag])
            continue
        used, corners = np.unique(places[rows], return_inverse=True)
        if used[0] < 0 or used[-1] >= len(group.colors):
            unreadable.add(_DAMAGED)
            continue
        corners = corners.reshape(-1, 3)
        used_colors = [_color(group.colors[place]) for place in used.tolist()]
        if None in used_colors:
            unreadable.add(_DAMAGED)
        if len(group.names) == len(group.colors):
            # Base materials don't blend: a triangle takes the material of its first corner.
            material_ids[rows] = len(materials) + corners[:, 0]
            for place, color in zip(used.tolist(), used_colors, strict=True):
                name = group.names[place] or f"material_{group_id}_{place}"
                materials.append(Material(name, color))
        else:
            color_corners[rows] = len(colors) + corners
            colors.extend(color or _NO_COLOR for color in used_colors)

    paint = Paint(materials, material_ids, unreadable=tuple(sorted(unreadable)))
    if colors:
        paint.colors = CornerValues(np.array(colors), color_corners)
    return paint


def _properties(source: Object) -> tuple[Array, Array]:
    """The (t,) property group of each triangle, and each corner's (t, 3) index in that group."""
    default_group, default_place = source.default_property
    if default_place == ABSENT:
        default_place = 0
    group_ids = np.full(source.triangle_count, default_group)
    places = np.full((source.triangle_count, 3), default_place)

    # The columns: the triangle, its group, and the index in that group for each of its corners.
    own = np.frombuffer(source.properties, np.intc).reshape(-1, 5)
    # Without a first corner's property, a triangle has the object's.
    own = own[own[:, 2] != ABSENT]
    rows = own[:, 0]
    own_groups = own[:, 1]
    own_places = own[:, 2:]
    inherited_group = INVALID if default_group == ABSENT else default_group
    group_ids[rows] = np.where(own_groups == ABSENT, inherited_group, own_groups)
    # Unless both other corners have a property too, the first corner's is for all three.
    has_all_three = (own_places[:, 1:] != ABSENT).all(axis=1, keepdims=True)
    places[rows] = np.where(has_all_three, own_places, own_places[:, :1])
    return group_ids, places


def _color(text: str) -> tuple[float, float, float] | None:
    """sRGB in 0 to 1 from "#RRGGBB" or "#RRGGBBAA"; None for anything else."""
    found = _COLOR.fullmatch(text.strip())
    if not found:
        return None
    red, green, blue = bytes.fromhex(found[1])
    return red / 255, green / 255, blue / 255
