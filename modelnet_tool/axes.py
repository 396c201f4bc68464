"""Turns such as `x,z,-y`, which name the source axis of each output axis."""

import math
from functools import cache

from modelnet_tool.errors import UsageError

UNTURNED = "x,y,z"
# From z up to y up: as ModelNet's official clouds were turned, and without their mirror.
Z_UP_MIRRORED, Z_UP = "x,z,y", "x,z,-y"


@cache
def parse_axes(text: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """`"x,z,-y"` gives the source columns (0, 2, 1) and the signs (1, 1, -1)."""
    names = [name.strip().lower() for name in text.split(",")]
    letters = [name[1:] if name.startswith(("-", "+")) else name for name in names]
    if sorted(letters) != ["x", "y", "z"]:
        raise UsageError(f"--axes must name x, y and z once each, as in x,z,-y, not {text!r}")
    return tuple(map("xyz".index, letters)), tuple(-1 if name[0] == "-" else 1 for name in names)


def spell_axes(columns: tuple[int, ...], signs: tuple[int, ...]) -> str:
    return ",".join("-" * (sign < 0) + "xyz"[k] for k, sign in zip(columns, signs, strict=True))


def compose(first: str, then: str) -> str:
    """The one turn that does `first`, and after it `then`."""
    first_columns, first_signs = parse_axes(first)
    then_columns, then_signs = parse_axes(then)
    columns = tuple(first_columns[k] for k in then_columns)
    signs = tuple(first_signs[k] * sign for k, sign in zip(then_columns, then_signs, strict=True))
    return spell_axes(columns, signs)


def mirrors(text: str) -> bool:
    columns, signs = parse_axes(text)
    rotates = (columns[1] - columns[0]) % 3 == 1
    return rotates == (math.prod(signs) < 0)


def without_mirror(text: str) -> str:
    """The rotation that has the same up axis."""
    columns, (x, y, z) = parse_axes(text)
    return spell_axes(columns, (x, y, -z if mirrors(text) else z))


@cache
def axes_by_suffix(text: str) -> dict[str, str]:
    """`"x,y,z;stl=x,z,-y"` gives the turn for each suffix, and under "" that for all others."""
    turns: dict[str, str] = {}
    for item in text.split(";"):
        suffix, _, axes = item.rpartition("=")
        suffix, axes = suffix.strip(" *.").lower(), spell_axes(*parse_axes(axes))
        if turns.setdefault(suffix, axes) != axes:
            raise UsageError(f"--axes gives two turns for {suffix or 'all shapes'}; keep one")
    return turns
