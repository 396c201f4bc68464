"""The mark by which a picture or a table is known to be ours, and unchanged.

A mark is `modelnet-tool:sha256:` and the checksum of the rest of its file. It goes where other
programs ignore it: in a comment, in a PNG's text chunk, or in a further cell of a CSV's header.
"""

import hashlib
import re
import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

_PREFIX = b"modelnet-tool:sha256:"
_MARK = re.compile(re.escape(_PREFIX) + rb"[0-9a-f]{64}")


class Marking(NamedTuple):
    """How a format carries a mark.

    wrap: gives the bytes to insert for a mark. place: gives where in a file's bytes they go.
    """

    wrap: Callable[[bytes], bytes]
    place: Callable[[bytes], int]


def _png_chunk(mark: bytes) -> bytes:
    text = b"Comment\0" + mark
    body = b"tEXt" + text
    return struct.pack(">I", len(text)) + body + struct.pack(">I", zlib.crc32(body))


def _before_png_end(content: bytes) -> int:
    """The start of the last chunk, IEND, which has 12 bytes."""
    return len(content) - 12


def _jpeg_comment(mark: bytes) -> bytes:
    return b"\xff\xfe" + struct.pack(">H", len(mark) + 2) + mark


def _after_jfif_segment(content: bytes) -> int:
    """The end of the JFIF segment, which must stay first.

    Its length is stored at byte 4, and is counted from there.
    """
    return 4 + int.from_bytes(content[4:6], "big")


def _pdf_comment(mark: bytes) -> bytes:
    return b"% " + mark + b"\n"


def _before_startxref(content: bytes) -> int:
    """A place after all of a PDF's objects, so that the offsets it has stored for them hold."""
    return content.rindex(b"startxref")


def _markup_comment(mark: bytes) -> bytes:
    return b"<!-- " + mark + b" -->\n"


def _csv_cell(mark: bytes) -> bytes:
    return b"," + mark


def _end_of_header(content: bytes) -> int:
    return content.index(b"\n")


MARKINGS = {
    "png": Marking(_png_chunk, _before_png_end),
    "jpeg": Marking(_jpeg_comment, _after_jfif_segment),
    "pdf": Marking(_pdf_comment, _before_startxref),
    "svg": Marking(_markup_comment, len),
    "html": Marking(_markup_comment, len),
    "csv": Marking(_csv_cell, _end_of_header),
}


def with_mark(content: bytes, file_format: str) -> bytes:
    """The bytes of a file in one of the formats of MARKINGS, with their mark put in."""
    marking = MARKINGS[file_format]
    place = marking.place(content)
    return content[:place] + marking.wrap(_mark_of(content)) + content[place:]


def is_unchanged(data: bytes, file_format: str) -> bool:
    """Whether a file of this format has a mark whose checksum still matches the rest."""
    wrap = MARKINGS[file_format].wrap
    # A shape's name may look like a mark. In each format, ours is before or after all the names.
    marks = _MARK.findall(data)
    for mark in marks[:1] + marks[-1:]:
        content = data.replace(wrap(mark), b"", 1)
        if _mark_of(content) == mark:
            return True
    return False


def _mark_of(content: bytes) -> bytes:
    return _PREFIX + hashlib.sha256(content).hexdigest().encode()
