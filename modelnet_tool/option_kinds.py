"""The kinds of value that options take, and how each is checked."""

import math
import operator
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from modelnet_tool.axes import axes_by_suffix
from modelnet_tool.errors import UsageError
from modelnet_tool.messages import Text

# The keywords of --parts. Any other value is the name of a field, or a path.
PART_KINDS = ("auto", "label", "group", "material", "color")
SCALE_KINDS = ("radius", "diagonal")


class Kind(NamedTuple):
    """The values that an option takes.

    type: what Click converts the typed value to; `list` if the option may be given several times.
    check: takes the option's name and a value, and gives the value in its standard form.
    metavar: what stands for the value in --help. choices: the words allowed, if they are fixed.
    """

    type: type
    check: Callable[[Text, Any], Any]
    metavar: str = ""
    choices: tuple[str, ...] = ()


def whole_number(name: Text, value: Any, least: int = 0, most: float = math.inf) -> int:
    """`value` as an int from `least` to `most`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise UsageError(name + f" must be a whole number of at least {least}, not {value!r}")
    if value > most:
        raise UsageError(name + f" is {value:,}, which is over the limit of {most:,}")
    return operator.index(value)


def amount(name: Text, value: Any, below: float = math.inf) -> float:
    """`value` as a float of at least 0 and under `below`."""
    if isinstance(value, bool) or not hasattr(value, "__float__") or not 0 <= value < below:
        bound = "" if below == math.inf else f" and under {below:g}"
        raise UsageError(name + f" must be a number of at least 0{bound}, not {value!r}")
    return float(value)


def _length(name: Text, value: Any) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__") or not 0 < value < math.inf:
        raise UsageError(name + f" must be a number above 0, not {value!r}")
    return float(value)


def _switch(name: Text, value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(name + f" must be true or false, not {value!r}")
    return value


def _text(name: Text, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(name + f" must be text, not {value!r}")
    return os.fsdecode(value)


def _word(name: Text, value: Any) -> str:
    return _text(name, value).lower()


def _text_or_names(name: Text, value: Any) -> str | tuple[str, ...]:
    if isinstance(value, list | tuple):
        return tuple(map(str, value))
    return _text(name, value)


def _field_names(name: Text, value: Any) -> tuple[str, ...]:
    given = _text_or_names(name, value)
    words = given.split(",") if isinstance(given, str) else given
    names = tuple(word.strip() for word in words)
    if not all(names) or len(set(names)) < len(names):
        raise UsageError(name + f" must name each field once, as in intensity,ring, not {value!r}")
    return names


def _parts(name: Text, value: Any) -> str:
    text = "auto" if value is True else _text(name, value)
    word = text.lower().replace("colour", "color")
    if not word.strip():
        raise UsageError(name + " must be a word or a path, not empty")
    if word.endswith((".txt", ".npy", ".json", ".seg", ".csv")) and "{name}" not in text:
        raise UsageError(
            name + " needs {name} in a path, for each shape's name: 'labels/{name}.txt'"
        )
    return word if word in PART_KINDS else text


def _scale(name: Text, value: Any) -> str | float:
    if not isinstance(value, str):
        return _length(name, value)
    if value.lower() in SCALE_KINDS:
        return value.lower()
    try:
        number = float(value)
    except ValueError:
        raise UsageError(name + f" must be radius, diagonal or a number, not {value!r}") from None
    return _length(name, number)


def _axes(name: Text, value: Any) -> str:
    """Several turns become one text, as in "x,y,z;stl=x,z,-y"."""
    given = _text_or_names(name, value)
    turns = axes_by_suffix(given if isinstance(given, str) else ";".join(given))
    return ";".join(f"{suffix}={turn}".lstrip("=") for suffix, turn in sorted(turns.items()))


def one_of(*choices: str) -> Kind:
    """One of these words, in any letter case."""

    def check(name: Text, value: Any) -> str:
        word = _word(name, value)
        if word not in choices:
            raise UsageError(name + f" must be one of {', '.join(choices)}, not {value!r}")
        return word

    return Kind(str, check, f"[{'|'.join(choices)}]", choices)


def number_from(least: int, most: float = math.inf) -> Kind:
    """A whole number in this range."""
    return Kind(int, lambda name, value: whole_number(name, value, least, most), "N")


def text(metavar: str) -> Kind:
    """Any text or path."""
    return Kind(str, _text, metavar)


def text_or_names(metavar: str) -> Kind:
    """Text, or from Python a list of names."""
    return Kind(str, _text_or_names, metavar)


SWITCH = Kind(bool, _switch)
WORD = Kind(str, _word, "NAME")
AMOUNT = Kind(float, amount, "X")
LENGTH = Kind(float, _length, "S")
FRACTION = Kind(float, lambda name, value: amount(name, value, 1), "F")
FIELD_NAMES = Kind(str, _field_names, "A,B,...")
PARTS = Kind(str, _parts, "[KIND|FIELD|PATH]")
SCALE = Kind(str, _scale, "[radius|diagonal|NUMBER]")
AXES = Kind(list, _axes, "[SUFFIX=]A,B,C")
