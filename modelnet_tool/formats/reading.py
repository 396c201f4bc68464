"""What a reader is told besides a file's bytes, and how it finds the files that those refer to."""

import os
import posixpath
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.settings import MAX_FILE_BYTES


class Reading(NamedTuple):
    """open: the bytes of a file that the shape refers to, by the path written in it. It raises
    DataError if there is none, and can be pickled.
    columns: the names that --columns gives a cloud's columns.
    label: the field of a cloud that holds its parts, if the user named one.
    keep: the further fields of a cloud to read into its `point_data`.
    """

    open: Callable[[str], bytes]
    columns: tuple[str, ...] | None = None
    label: str | None = None
    keep: tuple[str, ...] = ()


def find_companion(folder: str, name: str, spelling: Callable[[str], str | None]) -> str | None:
    """The path of the file that a shape in `folder` calls `name`: as written, else beside it.

    Paths start from the source's root, and never leave it. `spelling` gives the true path of a
    file that is named in any letter case.
    """
    name = name.replace("\\", "/")
    for guess in (name, posixpath.basename(name)):
        path = posixpath.normpath(posixpath.join(folder, guess))
        outside = path.startswith(("/", "../")) or ":" in guess.partition("/")[0][1:2]
        if not outside and (found := spelling(path)):
            return found
    return None


def spelling_on_disk(root: str, path: str) -> str | None:
    if os.path.isfile(os.path.join(root, path)):
        return path
    found = ""
    for part in path.split("/"):
        folder = os.path.join(root, found)
        try:
            if not os.path.exists(os.path.join(folder, part)):
                part = _names_in(folder, os.stat(folder).st_mtime_ns)[part.lower()]
        except (OSError, KeyError, ValueError):
            return None
        found = posixpath.join(found, part)
    return found if os.path.isfile(os.path.join(root, found)) else None


@lru_cache(maxsize=16)
def _names_in(folder: str, modified: int) -> dict[str, str]:
    return {name.lower(): name for name in sorted(os.listdir(folder), reverse=True)}


def no_companion(name: str) -> DataError:
    return DataError(f"it refers to {name!r}, which is not in the source; put that file beside it")


def open_beside(path: str, name: str) -> bytes:
    """`Reading.open` for a file on its own, whose source is the parent of its folder."""
    root, folder = os.path.split(os.path.dirname(path))
    if found := find_companion(folder, name, lambda path: spelling_on_disk(root, path)):
        return read_file(Path(root, found))
    raise no_companion(name)


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(f"its {size:,} bytes are over the limit of 4 GiB; simplify or split it")


def read_file(path: Path) -> bytes:
    try:
        with open(path, "rb", 0) as stream:
            check_size(os.fstat(stream.fileno()).st_size)
            return stream.read()
    except OSError as error:
        raise DataError(f"can't be read: {error.strerror}", path=path) from None


def refuse_text_mode(data: bytes, start: int, spare: int) -> None:
    """Refuse binary data from `start` whose `spare` bytes are a CR put before each of its LFs."""
    if not spare:
        return
    # The last two may be a line end that was added on purpose.
    end = len(data) - 2 * data.endswith(b"\r\n")
    ends = data.count(b"\n", start, end)
    if ends and ends == data.count(b"\r\n", start, end) and spare - ends in (0, len(data) - end):
        message = "the binary data was written or copied as text, which put a CR before each LF"
        raise DataError(f"{message}; write or copy it again in binary mode")
