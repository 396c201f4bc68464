"""What a column's name says that it holds, in a file's header or in --columns."""

import re
from collections.abc import Sequence
from functools import lru_cache

from modelnet_tool.errors import UsageError

POSITION, NORMAL, COLOR = ("x", "y", "z"), ("nx", "ny", "nz"), ("r", "g", "b")

_MEANINGS = {
    **{
        axis: rf"(pos|position|point|points|coord|p)?{axis}(coord|coordinate|pos)?"
        for axis in POSITION
    },
    **{f"n{axis}": rf"(n|norm|normal|normals){axis}|{axis}(n|norm|normal)" for axis in POSITION},
    **{
        name[0]: rf"(diffuse|colou?r)?({name}|{name[0]})|{name[0]}f"
        for name in ("red", "green", "blue")
    },
    "label": r"(scalar)?(label|class|classification|part|seg|segment)",
    "face_id": r"faceid",
}


@lru_cache(maxsize=1024)
def meaning(name: str) -> str | None:
    """One of x, y, z, nx, ny, nz, r, g, b, label and face_id, or None for any other name."""
    # Its unit, punctuation and capitals don't count.
    bare = re.sub(r"[(\[].*[)\]]|[_ ]([mc]?m)$|[^a-z0-9]", "", name[:200].lower())
    return next((key for key, form in _MEANINGS.items() if re.fullmatch(form, bare)), None)


def parse_columns(columns: str | Sequence[str]) -> tuple[str, ...]:
    """`"X,Y,Z,-,red,green,blue"` gives `("x", "y", "z", "-", "r", "g", "b")`, as does a list."""
    names = columns.split(",") if isinstance(columns, str) else columns
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise UsageError(f"--columns must be names, as in x,y,z,-,r,g,b,label, not {columns!r}")
    keys: list[str] = []
    for name in names:
        key = "-" if name.strip() == "-" else meaning(name)
        if key is None:
            known = ", ".join(_MEANINGS)
            raise UsageError(f"--columns has {name!r}, which is none of {known}; - skips a column")
        if key != "-" and key in keys:
            raise UsageError(f"--columns names {key} twice; put - for the column to skip")
        keys.append(key)
    if "x" not in keys or "y" not in keys:
        raise UsageError("--columns must name x and y, as in x,y,z,-,r,g,b,label")
    for group, needed in ((NORMAL, (*NORMAL, "z")), (COLOR, COLOR)):
        if set(group) & set(keys) and (missing := [key for key in needed if key not in keys]):
            raise UsageError(f"--columns lacks {missing[0]}, which {','.join(group)} need")
    return tuple(keys)
