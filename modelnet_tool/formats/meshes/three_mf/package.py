"""The zip archive that a 3MF file is, and the XML files in it, which 3MF calls parts."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable
from urllib.parse import unquote
from xml.parsers import expat

from modelnet_tool.errors import DataError
from modelnet_tool.formats.reading import check_size
from modelnet_tool.formats.text.scanner import text_start

Attributes = dict[str, str]

# The archive is in memory, so even an OSError is about its bytes.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError)
_EXPAT_NO_MEMORY = expat.errors.codes[expat.errors.XML_ERROR_NO_MEMORY]
_ZLIB_NO_MEMORY = "Error -4 "
_RELATIONSHIPS = "_rels/.rels"
_BLOCK_BYTES = 1 << 20


def damaged(cause: str) -> DataError:
    return DataError(f"the 3MF is not valid: {cause}; export it again")


def unread(feature: str) -> DataError:
    """The error for a feature of 3MF that we can't read."""
    return DataError(f"the 3MF has {feature}, which can't be read; export it as a plain mesh")


def part_path(name: str) -> str:
    """One spelling for a part's name: "/3D/My%20Part.model" gives "3d/my part.model"."""
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()


class Package:
    """An open 3MF archive. Its methods take paths as `part_path` spells them."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"PK"):
            # This raises a better error for a web page and the like.
            text_start(data)
            raise DataError("this is not 3MF, which is a zip archive; export it again")
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except (*_ZIP_ERRORS, ValueError):
            raise DataError("the 3MF's zip archive is truncated or damaged; get it again") from None
        self._members = {part_path(member.filename): member for member in self._zip.infolist()}

    def has(self, path: str) -> bool:
        return path in self._members

    def root_model_path(self) -> str:
        """The path of the model that holds the build: the list of objects to print."""
        links: list[Attributes] = []
        if self.has(_RELATIONSHIPS):
            self.parse(_RELATIONSHIPS, lambda _, attributes: links.append(attributes))
        for link in links:
            if link.get("Type", "").endswith("/3dmodel"):
                return part_path(link.get("Target", ""))
        return part_path("3D/3dmodel.model")

    def parse(
        self,
        path: str,
        on_element: Callable[[str, Attributes], None],
        on_namespace: Callable[[str, str], None] | None = None,
    ) -> None:
        """Stream a part's elements, since their tree would take twenty times the mesh's memory.

        on_element: takes "namespace tag" and the attributes. It need not check them: a KeyError or
        a ValueError is reported as a fault of that line.
        on_namespace: takes a prefix and its namespace.
        """
        member = self._readable_member(path)
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = on_element
        parser.StartNamespaceDeclHandler = on_namespace
        try:
            with self._zip.open(member) as stream:
                while block := stream.read(_BLOCK_BYTES):
                    parser.Parse(block)
            parser.Parse(b"", True)
        except DataError:
            raise
        except expat.ExpatError as error:
            if error.code == _EXPAT_NO_MEMORY:
                raise MemoryError("while parsing a 3MF") from error
            raise damaged(f"{path} is not XML ({error})") from None
        except KeyError as error:
            raise damaged(f"line {parser.CurrentLineNumber} of {path} lacks {error}") from None
        except LookupError, ValueError, OverflowError:
            raise damaged(f"line {parser.CurrentLineNumber} of {path} has a bad value") from None
        except _ZIP_ERRORS as error:
            if str(error).startswith(_ZLIB_NO_MEMORY):
                raise MemoryError("while unzipping a 3MF") from error
            raise DataError(f"{path} in the 3MF's zip archive is damaged; get it again") from None

    def _readable_member(self, path: str) -> zipfile.ZipInfo:
        if not self.has(path):
            raise damaged(f"it has a broken reference to the part {path[:80]}")
        member = self._members[path]
        check_size(member.file_size)
        is_encrypted = member.flag_bits & 1
        if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unread("a part that is encrypted, or packed by other means than deflate")
        return member
