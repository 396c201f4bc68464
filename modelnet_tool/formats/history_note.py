"""The comment in which a mesh file that we write keeps what its format can't say.

    modelnet-tool axes x,y,z turned x,z,-y stripped colours,parts

Each pair of words is a field of `History` and its value, and is left out if that is the default.
The longest note fits in the 80 bytes of an STL header.
"""

import re

from modelnet_tool.axes import UNTURNED
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.model.history import History

_SIGNATURE = b"modelnet-tool"
_TURN = rb"-?[xyz],-?[xyz],-?[xyz]"
_NOTE = re.compile(
    _SIGNATURE + rb"(?= (?:axes|turned|stripped) )"
    rb"(?: axes (?P<axes>" + _TURN + rb"))?"
    rb"(?: turned (?P<turned>" + _TURN + rb"))?"
    rb"(?: stripped (?P<stripped>[a-z]+(?:,[a-z]+)*))?"
)
# The note is in a file's header or on its last line: within this many bytes of either end.
_REACH = 480


def write_note(history: History, usual_axes: str | None = None) -> str:
    """The note, or "" if there is nothing to say. `usual_axes` are what the format implies."""
    words = []
    if history.turned != UNTURNED:
        words += ["turned", history.turned]
    if history.stripped:
        words += ["stripped", ",".join(history.stripped)]
    if history.axes and (words or history.axes != usual_axes):
        words = ["axes", history.axes, *words]
    if not words:
        return ""
    return " ".join([_SIGNATURE.decode(), *words])


def read_note(data: FileData, origin: str | None, usual_axes: str | None) -> History:
    """The history of the shape in a file: what its note says, or else the format's usual axes."""
    ends = data[:_REACH] + b"\n" + data[-_REACH:]
    # Most files have no note, and a plain search shows that faster than the regex.
    note = _NOTE.search(ends) if _SIGNATURE in ends else None
    if note is None:
        return History(origin, usual_axes)
    axes = _checked_turn(note["axes"]) or usual_axes
    turned = _checked_turn(note["turned"]) or UNTURNED
    history = History(origin, axes, turned=turned)
    if note["stripped"]:
        history = history._replace(stripped=tuple(note["stripped"].decode().split(",")))
    return history


def _checked_turn(word: bytes | None) -> str | None:
    """The turn as text, if it names each axis once."""
    if word is None or not set(b"xyz") <= set(word):
        return None
    return word.decode()
