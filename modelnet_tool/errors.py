"""The errors that the library raises on purpose."""

from __future__ import annotations

import importlib
import re
from typing import Any

from modelnet_tool.version import FORMAT_VERSION


class ModelNetError(Exception):
    """An expected failure, whose text is all that the user needs."""


class UsageError(ModelNetError, ValueError):
    """An option or argument is wrong, or can't apply to the input."""


class JobError(ModelNetError):
    """A job could not be finished. Finished work is kept for the next run."""


class DataError(ModelNetError, ValueError):
    """A file can't be used. Prints as `path:line: message`."""

    def __init__(self, message: str, line: int | None = None, path: object = None) -> None:
        self.message = message
        self.line = line
        self.path = None if path is None else str(path)
        super().__init__(message, line, self.path)

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message

    def at(self, path: object) -> DataError:
        """The same error in the file `path`, unless it names a file already."""
        return DataError(self.message, self.line, self.path or path)


class BadFilesError(JobError):
    """Some files of a source can't be used; `files` has an error for each."""

    def __init__(self, message: str, files: list[DataError]) -> None:
        super().__init__(message, files)
        self.message = message
        self.files = files

    def __str__(self) -> str:
        return "\n".join([*grouped(self.files), self.message])


def grouped(errors: list[DataError]) -> list[str]:
    """The first ten errors of each kind, which differ only in values, and a count of the rest."""
    kinds: dict[str, list[DataError]] = {}
    for error in errors:
        kinds.setdefault(re.sub(r"(?<!\w)'.*?'|\S*\d\S*", "", error.message), []).append(error)
    lines: list[str] = []
    for own in kinds.values():
        lines += map(str, own[:10])
        lines += [f"... and {len(own) - 10:,} more like this; --json has them all"] * (
            len(own) > 10
        )
    return lines


def require_known_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise DataError(f"a later modelnet-tool wrote this (format {version}); upgrade to read it")


def optional_import(module: str, packages: str, purpose: str) -> Any:
    """A module of an extra. Its absence stops a job with one message, not one for each file."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UsageError(f"a package is missing for {purpose}: pip install {packages}") from None
