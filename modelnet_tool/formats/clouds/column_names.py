"""What a column's name says that it holds, in a file's header or in the option `columns`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag

POSITION = ("x", "y", "z")
NORMAL = ("nx", "ny", "nz")
COLOR = ("r", "g", "b")
# In the option `columns`, this stands for a column that is not to be read.
SKIP = "-"

# For each meaning, the column names that have it, once capitals and punctuation are removed.
_SPELLINGS = {
    "x": r"(pos|position|point|points|coord|p)?x(coord|coordinate|pos)?",
    "y": r"(pos|position|point|points|coord|p)?y(coord|coordinate|pos)?",
    "z": r"(pos|position|point|points|coord|p)?z(coord|coordinate|pos)?",
    "nx": r"(n|norm|normal|normals)x|x(n|norm|normal)",
    "ny": r"(n|norm|normal|normals)y|y(n|norm|normal)",
    "nz": r"(n|norm|normal|normals)z|z(n|norm|normal)",
    "r": r"(diffuse|colou?r)?(red|r)|rf",
    "g": r"(diffuse|colou?r)?(green|g)|gf",
    "b": r"(diffuse|colou?r)?(blue|b)|bf",
    "label": r"(scalar)?(label|class|classification|part|seg|segment)",
    "face_id": r"faceid",
}
# What is removed from a name: a unit, as in "x (m)" or "x_mm", and punctuation.
_IGNORED = re.compile(r"[(\[].*[)\]]|[_ ]([mc]?m)$|[^a-z0-9]")
_LONGEST_NAME = 200
_EXAMPLE = "x,y,z,-,r,g,b,label"


@lru_cache(maxsize=1024)
def meaning(name: str) -> str | None:
    """One of x, y, z, nx, ny, nz, r, g, b, label and face_id, or None for any other name."""
    bare = _IGNORED.sub("", name[:_LONGEST_NAME].lower())
    for key, spellings in _SPELLINGS.items():
        if re.fullmatch(spellings, bare):
            return key
    return None


def find_field(wanted: str, names: Sequence[str]) -> int | None:
    """The index in `names` of the one that the user means by `wanted`, if any.

    An exact match wins. Otherwise letter case is ignored, and so is CloudCompare's `scalar_`.
    """
    found = [k for k, name in enumerate(names) if name == wanted]
    if not found:
        found = [k for k, name in enumerate(names) if _loosely(name) == _loosely(wanted)]
    if len(found) > 1:
        raise DataError(f"{len(found)} columns are called {wanted!r}; name one that is unique")
    return found[0] if found else None


def parse_columns(columns: str | Sequence[str], fields: Sequence[str] = ()) -> tuple[str, ...]:
    """`"X,Y,Z,-,red,green,blue"` gives `("x", "y", "z", "-", "r", "g", "b")`, as does a list.

    fields: further names that may be used. They come back as `fields` spells them.
    """
    option = Flag("columns")
    names = columns.split(",") if isinstance(columns, str) else columns
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise UsageError(option + f" must be names, as in {_EXAMPLE}, not {columns!r}")
    keys: list[str] = []
    for name in names:
        key = _key_of(name.strip(), fields)
        if key != SKIP and key in keys:
            raise UsageError(option + f" names {key} twice; put - for the column to skip")
        keys.append(key)

    meanings = {meaning(key) for key in keys}
    if not meanings >= {"x", "y"}:
        raise UsageError(option + f" must name x and y, as in {_EXAMPLE}")
    for group, needed in ((NORMAL, (*NORMAL, "z")), (COLOR, COLOR)):
        missing = [key for key in needed if key not in meanings]
        # A single column such as nz may stand without the rest of its group if it is a kept field.
        named = set(group).intersection(keys).difference(fields)
        if named and missing:
            raise UsageError(option + f" lacks {missing[0]}, which {','.join(group)} need")
    return tuple(keys)


def _key_of(name: str, fields: Sequence[str]) -> str:
    """The standard spelling of one name in the option `columns`."""
    if name == SKIP or name in fields:
        return name
    for field in fields:
        if _loosely(field) == _loosely(name):
            return field
    key = meaning(name)
    if key is None:
        known = ", ".join([*_SPELLINGS, *fields])
        problem = Flag("columns") + f" has {name!r}, which is none of {known}"
        raise UsageError(problem + "; - skips a column, and " + Flag("keep", name) + " keeps it")
    return key


def _loosely(name: str) -> str:
    return name.strip().lower().removeprefix("scalar_")
