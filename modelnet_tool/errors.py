"""The errors that the library raises on purpose."""

import importlib
import re
from typing import Any

from modelnet_tool.messages import Spelling, Text, as_argument, spell
from modelnet_tool.version import FORMAT_VERSION

_SHOWN_OF_A_KIND = 10
# Quoted text, and words with a digit. Two errors are of one kind if they differ only in these.
_VALUES = re.compile(r"(?<!\w)'.*?'|\S*\d\S*")


class ModelNetError(Exception):
    """An expected failure, whose text is all that the user needs.

    reason: what went wrong. Any option in it is still a `Flag`, to be spelt later as `--skip-bad`
    or `skip_bad=True`. Build further messages from this.
    """

    def __init__(self, reason: Text) -> None:
        super().__init__(reason)
        self.reason = reason

    @property
    def message(self) -> str:
        """What went wrong, with options named as Python's arguments."""
        return spell(self.reason, as_argument)

    def spelt(self, spelling: Spelling) -> str:
        """The whole text of the error, with options written by `as_flag` or `as_argument`."""
        return spell(self.reason, spelling)

    def __str__(self) -> str:
        return self.spelt(as_argument)


class UsageError(ModelNetError, ValueError):
    """An option or argument is wrong, or can't apply to the input."""


class JobError(ModelNetError):
    """A job could not be finished. Finished work is kept for the next run."""


class DataError(ModelNetError, ValueError):
    """A file can't be used. Prints as `path:line: message`.

    It is only for faults of the data. A failure of the machine, such as a lack of memory or disk
    space, must never become one: the job would go on without a good file.
    """

    def __init__(self, message: Text, line: int | None = None, path: object = None) -> None:
        super().__init__(message)
        self.line = line
        self.path = None if path is None else str(path)
        self.args = (message, line, self.path)

    def spelt(self, spelling: Spelling) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        reason = spell(self.reason, spelling)
        return f"{place}: {reason}" if place else reason

    def at(self, path: object) -> DataError:
        """The same error in the file `path`, unless it names a file already."""
        return DataError(self.reason, self.line, self.path or path)


class BadFilesError(JobError):
    """Some files of a source can't be used; `files` has an error for each."""

    def __init__(self, message: Text, files: list[DataError]) -> None:
        super().__init__(message)
        self.files = files
        self.args = (message, files)

    def spelt(self, spelling: Spelling) -> str:
        return "\n".join([*grouped(self.files, spelling), spell(self.reason, spelling)])


def grouped(errors: list[DataError], spelling: Spelling) -> list[str]:
    """A line for each of the first ten errors of each kind, and a count of the rest."""
    kinds: dict[str, list[DataError]] = {}
    for error in errors:
        kinds.setdefault(_VALUES.sub("", error.message), []).append(error)
    lines = []
    for alike in kinds.values():
        lines += [error.spelt(spelling) for error in alike[:_SHOWN_OF_A_KIND]]
        if len(alike) > _SHOWN_OF_A_KIND:
            lines.append(f"... and {len(alike) - _SHOWN_OF_A_KIND:,} more like this")
    return lines


def require_known_version(version: int) -> None:
    """Refuse a manifest or record from a later release, which may mean other things."""
    if version > FORMAT_VERSION:
        raise DataError(f"a later modelnet-tool wrote this (format {version}); upgrade to read it")


def optional_import(module: str, packages: str, purpose: Text) -> Any:
    """Import an optional dependency, or tell the user to install `packages` for this `purpose`.

    That is a UsageError, so it stops a job with one message, and not one for each file.
    """
    try:
        return importlib.import_module(module)
    except ImportError:
        message = "a package is missing for " + purpose + f": pip install {packages}"
        raise UsageError(message) from None
