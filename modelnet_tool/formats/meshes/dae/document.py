"""A COLLADA file's XML: its references, and the numbers in its text."""

from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.text.scanner import scan, text_start
from modelnet_tool.model.arrays import Array

_NO_MEMORY = expat.errors.codes[expat.errors.XML_ERROR_NO_MEMORY]


def unread(feature: str, advice: str = "export it as glTF") -> DataError:
    """The error for a feature of COLLADA that we can't read."""
    return DataError(f"the DAE has {feature}, which can't be read; {advice}")


def damaged(cause: str) -> DataError:
    return DataError(f"the DAE is not valid: {cause}; export it again")


class Document:
    """A parsed COLLADA file.

    root: the <COLLADA> element. No tag has a namespace. up_axis: such as "Z_UP".
    """

    def __init__(self, data: bytes) -> None:
        self.root = _parse(data)
        self.up_axis = self.root.findtext("asset/up_axis", "").strip().upper() or "Y_UP"
        # Exporters give one id to a node and its geometry, and to the sources of several meshes.
        self._by_tag_and_id: dict[tuple[str, str], Element] = {}
        for element in self.root.iterfind(".//*[@id]"):
            self._by_tag_and_id.setdefault((element.tag, element.attrib["id"]), element)

    def find(self, url: str, tag: str, near: Element | None = None) -> Element:
        """The element with this tag that a URL names. A child of `near` comes before any other."""
        file_name, hash_sign, name = url.partition("#")
        if not hash_sign:
            name = url
        elif file_name:
            feature = f"a reference to another file ({file_name[:60]})"
            raise unread(feature, "export it as one file")
        for spelling in (name, unquote(name)):
            if near is not None:
                for child in near.findall(tag):
                    if child.get("id") == spelling:
                        return child
            if (tag, spelling) in self._by_tag_and_id:
                return self._by_tag_and_id[tag, spelling]
        raise damaged(f"it has a broken reference to the {tag} {url[:60]!r}")

    def require_same_frame(self, element: Element) -> None:
        """Refuse a node or geometry whose up axis or unit differs from the file's."""
        asset = element.find("asset")
        if asset is None:
            return
        if (asset.findtext("up_axis") or self.up_axis).strip().upper() != self.up_axis:
            raise unread("a part with an up_axis of its own")
        unit = asset.find("unit")
        if unit is not None and _meters(unit) != _meters(self.root.find("asset/unit")):
            raise unread("a part with a unit of its own")

    def source_values(self, link: Element, mesh: Element, width: int, what: str) -> Array:
        """(n, width) float64: the first columns of the <source> that an <input> of a mesh names.

        what: the name of these values in an error, such as "positions".
        """
        source = self.find(link.get("source", ""), "source", mesh)
        accessor = source.find("technique_common/accessor")
        if accessor is None:
            raise damaged(f"a mesh's {what} have no accessor")
        tag = "float_array" if source.find("int_array") is None else "int_array"
        values = numbers(self.find(accessor.get("source", ""), tag, source).text, finite=False)
        count = whole_number(accessor, "count")
        start = whole_number(accessor, "offset", 0)
        stride = whole_number(accessor, "stride", 1)
        # A parameter with no name is a number to pass over.
        named = [k for k, param in enumerate(accessor.findall("param")) if param.get("name")]
        columns = named[:width]
        if len(columns) < width or columns[-1] >= stride:
            raise damaged(f"a mesh's {what} don't have {width} numbers each")
        if start + stride * (count - 1) + columns[-1] >= len(values):
            raise damaged(f"{len(values):,} numbers are too few for {count:,} {what}")
        return np.stack([values[start + k :: stride][:count] for k in columns], axis=1)


def numbers(text: str | None, finite: bool = True) -> Array:
    """The (n,) float64 numbers in a text. Any other word is refused if `finite`, or else is NaN."""
    # 3ds Max writes the decimal commas of its user's language. A # would start a comment.
    table = scan((text or "").replace(",", ".").replace("#", "?").encode(), 0)
    if finite and table.not_finite:
        word = table.word(int(np.isfinite(table.values).argmin()))[:40].decode(errors="replace")
        raise damaged(f"{word!r} is not a finite number")
    return table.values


def indices(text: str | None) -> Array:
    """The (n,) int32 whole numbers in a text."""
    values = numbers(text)
    if ((values != np.floor(values)) | (np.abs(values) >= 2**31)).any():
        raise damaged("an index is not a whole number, or is far too large")
    return values.astype(np.int32)


def whole_number(element: Element, key: str, default: int | None = None) -> int:
    """An attribute that must be 0, 1, 2 and so on. Without a default, it must be there."""
    text = element.get(key, str(default)).strip()
    if not text.isdecimal() or len(text) > 15:
        raise damaged(f"the {key} of a <{element.tag}> is missing, or is not a count")
    return int(text)


def _meters(unit: Element | None) -> list[float]:
    return numbers("1" if unit is None else unit.get("meter", "1")).tolist()


def _parse(data: bytes) -> Element:
    try:
        root = fromstring(data.lstrip(b" \t\r\n"))
    except ValueError, LookupError:
        raise DataError("the XML has an unknown encoding; save it as UTF-8", 1) from None
    except ParseError as error:
        if error.code == _NO_MEMORY:
            raise MemoryError("while parsing a DAE") from error
        raise _not_xml(data, error) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "COLLADA":
        raise DataError(f"this is not COLLADA, but <{root.tag[:40]}>; download the raw file")
    return root


def _not_xml(data: bytes, error: ParseError) -> DataError:
    line = error.position[0]
    # Without its zero bytes, UTF-16 can be searched as ASCII.
    if b"<COLLADA" not in data.replace(b"\0", b""):
        # This raises a better error for a web page, an archive and the like.
        text_start(data)
    elif b"</COLLADA" not in data[-400:].replace(b"\0", b""):
        return DataError("the DAE is truncated: it doesn't end with </COLLADA>; get it again", line)
    cause = error.msg.partition(":")[0]
    return DataError(f"the DAE is not valid XML ({cause}); export it again", line)
