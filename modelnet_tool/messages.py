"""Text for the user that names options.

The command line writes an option as `--skip-bad`, and Python as `skip_bad=True`. So a message holds
each option as a value, and whoever shows the message chooses the spelling:

    "it has no parts; say what makes one with " + Flag("parts", "material")
"""

import json
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Flag:
    """An option in a message, by its name in Python, with any value that the user should give.

    On the command line, `Flag("points", 1024)` is `--points 1024`, and `Flag("skip_bad", True)` is
    `--skip-bad`.
    """

    name: str
    value: str | int | float | bool | None = None

    def __add__(self, other: Text) -> Message:
        return Message((self,)) + other

    def __radd__(self, other: str) -> Message:
        return Message((other, self))

    def __format__(self, _: str) -> str:
        raise TypeError("join an option to its text with +, so that it can be spelt later")


@dataclass(frozen=True)
class Message:
    """Pieces of text and options, in order. Make one by joining them with +."""

    pieces: tuple[str | Flag, ...]

    def __add__(self, other: Text) -> Message:
        return Message(self.pieces + _pieces(other))

    def __radd__(self, other: str) -> Message:
        return Message((other, *self.pieces))

    def __format__(self, _: str) -> str:
        raise TypeError("join a message to further text with +, so that it can be spelt later")


Text = str | Flag | Message
Spelling = Callable[[Flag], str]


def spell(text: Text, spelling: Spelling) -> str:
    """The finished sentence, with each option written by `as_flag` or `as_argument`."""
    return "".join(piece if isinstance(piece, str) else spelling(piece) for piece in _pieces(text))


def as_flag(option: Flag) -> str:
    """An option as it is typed in a shell: `--points 1024`."""
    name = option.name.replace("_", "-")
    if option.value is None or option.value is True:
        return f"--{name}"
    if option.value is False:
        return f"--no-{name}"
    return f"--{name} {quoted(str(option.value))}"


def as_argument(option: Flag) -> str:
    """An option as it is passed in Python: `points=1024`."""
    if option.value is None:
        return option.name
    if isinstance(option.value, str):
        return f"{option.name}={json.dumps(option.value, ensure_ascii=False)}"
    return f"{option.name}={option.value}"


def joined(separator: str, texts: Iterable[Text]) -> Message:
    """Like `separator.join(texts)`, for texts that may name options."""
    pieces: list[str | Flag] = []
    for text in texts:
        pieces += [separator, *_pieces(text)]
    return Message(tuple(pieces[1:]))


def quoted(word: str) -> str:
    """A word as it must be typed in this system's shell."""
    for_posix = shlex.quote(word)
    if sys.platform == "win32" and for_posix != word:
        return f'"{word}"'
    return for_posix


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def counted(count: int, noun: str) -> str:
    """As in "1 shape" and "1,200 shapes"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _pieces(text: Text) -> tuple[str | Flag, ...]:
    return text.pieces if isinstance(text, Message) else (text,)
