"""What a reader is told besides a file's bytes, and how it finds the files that a mesh names.

A mesh's companions are its material libraries, textures and buffers. `find_companion` knows where
to look for one. It is given a `spelling` function, which looks a path up in a folder or a zip.
"""

import errno
import mmap
import os
import posixpath
import re
import stat
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData
from modelnet_tool.settings import MAX_FILE_BYTES

# The errors that say something about one file or its name. Any other is a failure of the machine.
# Windows gives EINVAL for a name with a character that it forbids.
FILE_FAULTS = frozenset(
    {
        errno.ENOENT,
        errno.ENOTDIR,
        errno.EISDIR,
        errno.EACCES,
        errno.EPERM,
        errno.ELOOP,
        errno.ENAMETOOLONG,
        errno.EINVAL,
    }
)
_FOR_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_MOST_IN_ONE_READ = 1 << 30
# A smaller file is quicker to read than to map, and its memory doesn't matter.
LEAST_MAPPED_BYTES = 1 << 25
# Where Sketchfab's and Gazebo's downloads keep their images, from the folder of the mesh.
_TEXTURE_FOLDERS = ("textures", "../textures", "../materials/textures")
_IMAGE_NAME = re.compile(r"\.(png|jpe?g|tga|bmp|tiff?|webp|gif|dds|psd|p[pgn]m)$", re.IGNORECASE)


def _open_nothing(name: str) -> bytes:
    raise no_companion(name)


class Reading(NamedTuple):
    """What the caller asks of a reader.

    open: gives the bytes of a file that the shape refers to, by the path written in it. It raises
    DataError if there is none, and can be pickled.
    columns: the names that the user gave a cloud's columns.
    label: the field of a cloud that holds its parts, if the user named one.
    keep: the further fields of a cloud to read into its `point_data`.
    """

    open: Callable[[str], bytes] = _open_nothing
    columns: tuple[str, ...] | None = None
    label: str | None = None
    keep: tuple[str, ...] = ()


def find_companion(folder: str, name: str, spelling: Callable[[str], str | None]) -> str | None:
    """The path of the file that a shape in `folder` calls `name`, or None.

    The file is looked for at the path as written, and then beside the shape. An image is also
    looked for in the usual folders for textures. Paths start from the source's root, and never
    leave it.

    spelling: gives the true path of a file that is named in any letter case, or None.
    """
    name = name.replace("\\", "/")
    file_name = posixpath.basename(name)
    guesses = [name, file_name]
    if _IMAGE_NAME.search(file_name):
        guesses += [f"{textures}/{file_name}" for textures in _TEXTURE_FOLDERS]
    for guess in dict.fromkeys(guesses):
        path = posixpath.normpath(posixpath.join(folder, guess))
        has_drive_letter = guess[1:2] == ":"
        if has_drive_letter or path.startswith(("/", "../")):
            continue
        found = spelling(path)
        if found:
            return found
    return None


def spelling_on_disk(root: str, path: str) -> str | None:
    """The true path, from the folder `root`, of the file that is `path` in any letter case."""
    if _is_file(os.path.join(root, path)):
        return path
    found = ""
    for part in path.split("/"):
        name = _name_in_folder(os.path.join(root, found), part)
        if name is None:
            return None
        found = posixpath.join(found, name)
    return found if _is_file(os.path.join(root, found)) else None


def _status(path: str) -> os.stat_result | None:
    """What `os.stat` gives, or None if there is no such file."""
    try:
        return os.stat(path)
    except ValueError:  # The name holds a zero byte, or can't be encoded.
        return None
    except OSError as error:
        if error.errno in FILE_FAULTS:
            return None
        raise


def _is_file(path: str) -> bool:
    status = _status(path)
    return status is not None and stat.S_ISREG(status.st_mode)


def _name_in_folder(folder: str, name: str) -> str | None:
    """The entry of a folder that has this name, or else this name in other letter case."""
    if _status(os.path.join(folder, name)):
        return name
    status = _status(folder)
    if status is None:
        return None
    return _names_by_lower_case(folder, status.st_mtime_ns).get(name.lower())


@lru_cache(maxsize=16)
def _names_by_lower_case(folder: str, modified: int) -> dict[str, str]:
    """A folder's entries. `modified` is only there to keep a stale listing out of the cache."""
    try:
        names = os.listdir(folder)
    except OSError as error:
        if error.errno in FILE_FAULTS:
            return {}
        raise
    return {name.lower(): name for name in sorted(names, reverse=True)}


def no_companion(name: str) -> DataError:
    """The error for a file that a shape refers to, and that `find_companion` doesn't find."""
    return DataError(f"it refers to {name!r}, which is not in the source; put that file beside it")


def find_beside(path: str, name: str) -> Path | None:
    """The companion `name` of a mesh that is read by itself, from the absolute `path`.

    The parent of the mesh's folder stands in for the source's root.
    """
    root, folder = os.path.split(os.path.dirname(path))
    if name.replace("\\", "/").startswith("../../materials/textures/"):
        # A Gazebo model whose meshes lie in subfolders reaches one folder higher.
        root, parent = os.path.split(root)
        folder = f"{parent}/{folder}"
    found = find_companion(folder, name, partial(spelling_on_disk, root))
    return None if found is None else Path(root, found)


def open_beside(path: str, name: str) -> bytes:
    """`Reading.open` for a mesh that is read by itself, from the absolute `path`."""
    found = find_beside(path, name)
    if found is None:
        raise no_companion(name)
    return read_file(found)


def check_size(size: int) -> None:
    """Refuse a file of this many bytes, if that is over the limit."""
    if size > MAX_FILE_BYTES:
        raise DataError(f"its {size:,} bytes are over the limit of 4 GiB; simplify or split it")


def read_file(path: Path) -> bytes:
    """A file's bytes. A fault of that file raises DataError, and one of the machine OSError."""
    return _read_with(_read_all, path)


def read_or_map_file(path: Path) -> FileData:
    """As `read_file`, but a large file is mapped, for a reader that can then use little memory."""
    return _read_with(read_or_map, path)


def read_or_map(descriptor: int, size: int) -> FileData:
    """The bytes of a file that has just been opened, or a read-only map of it if it is large."""
    if size < LEAST_MAPPED_BYTES:
        return _read_all(descriptor, size)
    try:
        return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise
    # This file system can't map files.
    return _read_all(descriptor, size)


def _read_with[Data](read: Callable[[int, int], Data], path: Path) -> Data:
    """What `read` gives for the descriptor and the size of the file at `path`."""
    try:
        descriptor = os.open(path, _FOR_READING)
        try:
            size = os.fstat(descriptor).st_size
            check_size(size)
            return read(descriptor, size)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno in FILE_FAULTS:
            raise DataError(f"can't be read: {error.strerror}", path=path) from None
        error.filename = os.fspath(path)
        raise


def _read_all(descriptor: int, size: int) -> bytes:
    """All of an open file. A file object would double the system calls, and slow small files."""
    data = os.read(descriptor, size) if size <= _MOST_IN_ONE_READ else b""
    # A pipe has no size, and a network may give less than was asked for.
    if not size or len(data) < size:
        with open(descriptor, "rb", buffering=0, closefd=False) as stream:
            data += stream.read()
    return data


def refuse_text_mode(data: bytes, start: int, spare: int) -> None:
    """Refuse binary data that was copied as text, which puts a CR before each LF.

    start: where the binary data begins. spare: how many more bytes it has than its header says.
    """
    if not spare:
        return
    # A line end at the very end may have been added on purpose.
    last_line_end = 2 if data.endswith(b"\r\n") else 0
    end = len(data) - last_line_end
    line_feeds = data.count(b"\n", start, end)
    if not line_feeds or line_feeds != data.count(b"\r\n", start, end):
        return
    if spare in (line_feeds, line_feeds + last_line_end):
        raise DataError(
            "the binary data was written or copied as text, which put a CR before each LF; "
            "write or copy it again in binary mode"
        )
