"""The variable-length records of a LAS file, and what they say of its coordinate system."""

import re
import struct
from collections.abc import Iterator

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData

# What precedes each record: its owner's name, its number, and its length.
RECORD_HEADING = struct.Struct("<2x16sHH32x")
_EXTENDED_HEADING = struct.Struct("<2x16sHQ32x")
# Byte offsets in the file's header.
_ENCODING_AT = 6
_MINOR_VERSION_AT = 25
_HEADER_SIZE_AT = 94
_EXTENDED_RECORDS_AT = 235
# A coordinate system is given as well-known text (WKT) or as GeoTIFF keys. This bit of the
# encoding says that the WKT counts.
_USES_WKT = 0x10

_GEO_KEYS_RECORD = 34735
_WKT_RECORD = 2112
_MODEL_TYPE_KEY = 1024
_GEOGRAPHIC_SYSTEM_KEY = 2048
_PROJECTED_SYSTEM_KEY = 3072
_GEOGRAPHIC_MODEL = 2
# The first of these in a WKT is the points' own system: a projected one names its base after it.
_WKT_SYSTEM = re.compile(
    rb"\b(PROJ|PROJECTED|GEOG|GEOGRAPHIC|GEOD|GEODETIC|GEOC|LOCAL_|ENG|ENGINEERING)CR?S\s*[\[(]"
)
_WKT_ANGLES = re.compile(rb"\bCS\s*[\[(]\s*(ELLIPSOIDAL|SPHERICAL)")
# No record that is wanted here is longer, but a record of waveforms may fill most of the file.
_LONGEST_WANTED = 1 << 16


def find_record(data: FileData, owner: bytes, number: int) -> bytes | None:
    """The content of a record, from before the points or, in LAS 1.4, after them."""
    for record_owner, record_number, start, end in _records(data):
        if record_number == number and record_owner == owner:
            return data[start : min(end, start + _LONGEST_WANTED)]
    return None


def require_projected(data: FileData) -> None:
    """Refuse a file whose record of its coordinate system says that x and y are degrees."""
    by_keys = _keys_say_degrees(find_record(data, b"LASF_Projection", _GEO_KEYS_RECORD))
    by_wkt = _wkt_says_degrees(find_record(data, b"LASF_Projection", _WKT_RECORD))
    wkt_counts = by_wkt is not None and data[_ENCODING_AT] & _USES_WKT
    in_degrees = by_wkt if wkt_counts or by_keys is None else by_keys
    if in_degrees:
        raise DataError(
            "its coordinate system is in degrees of longitude and latitude, which would flatten "
            "the shape; project it to metres, such as UTM, with PDAL's filters.reprojection"
        )


def _records(data: FileData) -> Iterator[tuple[bytes, int, int, int]]:
    """Each record's owner and number, and where its content starts and ends."""
    header_size, _, count = struct.unpack_from("<HII", data, _HEADER_SIZE_AT)
    yield from _walk(data, header_size, count, RECORD_HEADING)
    if data[_MINOR_VERSION_AT] >= 4 and len(data) >= _EXTENDED_RECORDS_AT + 12:
        start, count = struct.unpack_from("<QI", data, _EXTENDED_RECORDS_AT)
        yield from _walk(data, start, count, _EXTENDED_HEADING)


def _walk(
    data: FileData, place: int, count: int, heading: struct.Struct
) -> Iterator[tuple[bytes, int, int, int]]:
    for _ in range(count):
        start = place + heading.size
        if start > len(data):
            return
        owner, number, length = heading.unpack_from(data, place)
        place = start + length
        yield owner.partition(b"\0")[0], number, start, place


def _keys_say_degrees(record: bytes | None) -> bool | None:
    """Whether a directory of GeoTIFF keys gives x and y in degrees; None if it names no system."""
    if not record:
        return None
    # After a heading of 8 bytes, each key is four uint16: its number, two unused here, its value.
    entries = record[8 : len(record) - len(record) % 8]
    keys = {key: value for key, _, _, value in struct.iter_unpack("<4H", entries)}
    if keys.get(_PROJECTED_SYSTEM_KEY):
        return False
    if keys.get(_MODEL_TYPE_KEY):
        return bool(keys[_MODEL_TYPE_KEY] == _GEOGRAPHIC_MODEL)
    return True if keys.get(_GEOGRAPHIC_SYSTEM_KEY) else None


def _wkt_says_degrees(record: bytes | None) -> bool | None:
    """Whether WKT, of version 1 or 2, gives x and y in degrees; None if it names no system."""
    text = (record or b"").upper()
    system = _WKT_SYSTEM.search(text)
    if not system:
        return None
    if system[1].startswith(b"GEOD"):
        # A geodetic system may also be Cartesian, in metres from the Earth's centre.
        return bool(_WKT_ANGLES.search(text))
    return system[1].startswith(b"GEOG")
