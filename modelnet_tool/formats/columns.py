"""Decide what the columns of a table of points mean."""

import re

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.remarks import merged
from modelnet_tool.shapes import Array, Cloud

_MEANINGS = {
    **{
        axis: rf"(pos|position|point|points|coord|p)?{axis}(coord|coordinate|pos)?"
        for axis in "xyz"
    },
    **{f"n{axis}": rf"(n|norm|normal|normals){axis}|{axis}(n|norm|normal)" for axis in "xyz"},
    "part": r"(scalar)?(part|parts|partid|partlabel|pid|label|labels|seg|segment|class)",
    "face": r"faceid",
}
_NEVER_LABELS = r"[rgba]|red|green|blue|alpha|rgba?|colou?r|texture|(scalar)?intensity"


def meaning(name: str) -> str | None:
    """What a column's name says that it holds: x, y, z, nx, ny, nz, part, face or nothing known."""
    return next((key for key, form in _MEANINGS.items() if re.fullmatch(form, _bare(name))), None)


def cloud_of_columns(table: Array, names: list[str] | None = None) -> Cloud:
    """The cloud in an (n, k) table, whose columns may have names."""
    width = table.shape[1]
    if width < 2:
        raise DataError("a point needs 2 or 3 coordinates, but there is only one column")
    if not names and width > max(len(table), 12):
        raise DataError(f"there are {len(table)} rows of {width} numbers; save a point a row")
    found = _named_columns(names) if names else {}
    if "x" not in found:
        if width > 3 and len(table) > 7 and (np.diff(table[:, 0]) == 1).all():
            raise DataError(
                "the first column counts the rows, so it may be an index and not x; "
                "remove it, or name the columns in a header such as id,x,y,z"
            )
        found = {**dict(zip("xyz", range(width), strict=False)), **found}
    axes = [found[axis] for axis in "xyz" if axis in found]

    def is_free(column: int) -> bool:
        named_otherwise = names and re.fullmatch(_NEVER_LABELS, _bare(names[column]))
        return column not in found.values() and not named_otherwise

    if width >= 6 and "nx" not in found and all(map(is_free, (3, 4, 5))):
        # Real files have a few zero or badly rounded normals.
        lengths = _lengths(table[:, 3:6])
        if np.mean(np.abs(lengths - 1) < 0.02) >= 0.9 * np.mean(lengths > 0) > 0.45:
            found |= {"nx": 3, "ny": 4, "nz": 5}
    if "part" not in found and is_free(width - 1) and _are_whole(table[:, -1]):
        colours = not names and width in (6, 9) and _are_whole(table[:, -3:])
        found |= {} if colours else {"part": width - 1}

    normals = None
    used = set(axes)
    if len(axes) == 3 and {"nx", "ny", "nz"} <= found.keys():
        columns = [found["nx"], found["ny"], found["nz"]]
        normals = unit_normals(table.take(columns, axis=1))
        used |= set(columns)
    labels = {}
    for key in ("face", "part"):
        if key in found and _are_whole(table[:, found[key]]):
            labels[key] = table[:, found[key]].astype(np.int32)
            used.add(found[key])
    unused = (names[k] if names and names[k] else f"column {k + 1}" for k in {*range(width)} - used)
    points = table.take(axes, axis=1)
    return Cloud(
        points,
        normals,
        labels.get("face"),
        labels.get("part"),
        remarks=merged([{"unused": (*unused,)}]),
    )


def unit_normals(normals: Array) -> Array:
    """(n, 3) normals, scaled where they are further from unit length than rounding explains."""
    lengths = _lengths(normals)
    off = (np.abs(lengths - 1) > 1e-3) & (lengths > 0) & (lengths < np.inf)
    return normals / np.where(off, lengths, 1)[:, None] if off.any() else normals


def _named_columns(names: list[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for column, name in enumerate(names):
        if key := meaning(name):
            if key in found and key != "part":
                raise DataError(f"the columns {names[found[key]]!r} and {name!r} both mean {key}")
            found.setdefault(key, column)
    if found.keys() & {"x", "y", "z"} and not found.keys() >= {"x", "y"}:
        raise DataError(f"the header must name both x and y, but it has {', '.join(names)}")
    return found


def _bare(name: str) -> str:
    """A name without its unit, punctuation and capitals."""
    return re.sub(r"[(\[].*[)\]]|[_ ]([mc]?m)$|[^a-z0-9]", "", name.lower())


def _lengths(vectors: Array) -> Array:
    x, y, z = vectors.T
    with np.errstate(over="ignore"):
        return np.sqrt(x * x + y * y + z * z)


def _are_whole(values: Array) -> bool:
    return bool(((values == np.floor(values)) & (np.abs(values) < 2**31)).all())


def parse_columns(names: "str | tuple[str, ...]") -> tuple[str, ...]:
    return tuple(names.split(",") if isinstance(names, str) else names)
