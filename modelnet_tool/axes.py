"""Turns such as `x,z,-y`, which name the source axis of each output axis."""

import math
from functools import cache

from modelnet_tool.errors import UsageError
from modelnet_tool.messages import Flag

UNTURNED = "x,y,z"
# From z up to y up.
Z_UP = "x,z,-y"
# The same with a mirror, as ModelNet's official clouds were turned.
Z_UP_MIRRORED = "x,z,y"


@cache
def parse_axes(text: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """`"x,z,-y"` gives the source columns (0, 2, 1) and the signs (1, 1, -1)."""
    letters = []
    signs = []
    for word in text.split(","):
        name = word.strip().lower()
        letters.append(name[1:] if name.startswith(("-", "+")) else name)
        signs.append(-1 if name.startswith("-") else 1)
    if sorted(letters) != ["x", "y", "z"]:
        problem = f" must name x, y and z once each, as in x,z,-y, not {text!r}"
        raise UsageError(Flag("axes") + problem)
    return tuple(map("xyz".index, letters)), tuple(signs)


def spell_axes(columns: tuple[int, ...], signs: tuple[int, ...]) -> str:
    """The reverse of `parse_axes`."""
    names = []
    for column, sign in zip(columns, signs, strict=True):
        letter = "xyz"[column]
        names.append(f"-{letter}" if sign < 0 else letter)
    return ",".join(names)


@cache
def compose(first: str, then: str) -> str:
    """The one turn that does `first`, and after it `then`."""
    first_columns, first_signs = parse_axes(first)
    then_columns, then_signs = parse_axes(then)
    columns = tuple(first_columns[k] for k in then_columns)
    signs = tuple(first_signs[k] * sign for k, sign in zip(then_columns, then_signs, strict=True))
    return spell_axes(columns, signs)


def mirrors(text: str) -> bool:
    """Whether a turn is a mirror image and not a rotation, as "x,z,y" is."""
    columns, signs = parse_axes(text)
    swaps_two_axes = columns not in ((0, 1, 2), (1, 2, 0), (2, 0, 1))
    flips_an_odd_number = math.prod(signs) < 0
    return swaps_two_axes != flips_an_odd_number


def without_mirror(text: str) -> str:
    """The turn, with its z reversed if it mirrors: "x,z,y" gives "x,z,-y". Up stays the same."""
    return compose(text, "x,y,-z") if mirrors(text) else text


@cache
def axes_by_suffix(text: str) -> dict[str, str]:
    """`"x,y,z;stl=x,z,-y"` gives {"": "x,y,z", "stl": "x,z,-y"}. "" is for all other suffixes."""
    turns: dict[str, str] = {}
    for item in text.split(";"):
        suffix, _, written = item.rpartition("=")
        suffix = suffix.strip(" *.").lower()
        turn = spell_axes(*parse_axes(written))
        if turns.setdefault(suffix, turn) != turn:
            raise UsageError(
                Flag("axes") + f" gives two turns for {suffix or 'all shapes'}; keep one"
            )
    return turns
