"""Decode Draco and meshopt data, after checking that it claims no more than it can hold."""

import struct
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError, optional_import
from modelnet_tool.formats.meshes.gltf.validity import Json, damaged, whole_number
from modelnet_tool.model.arrays import Array

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")

# At its very best, meshopt spends a byte on four bytes of each of 256 vertices.
_BEST_MESHOPT_RATIO = 1024
# Draco has no such bound. Even a flat grid of a million faces has only 1,400 for each byte.
_DRACO_ITEMS_ALWAYS_ALLOWED = 1_000_000
_DRACO_ITEMS_PER_BYTE = 2000

# "DRACO", the major and minor version, the kind of shape, the method and the flags.
_DRACO_HEADER = struct.Struct("<5s4BH")
_POINT_CLOUD = 0
_SEQUENTIAL = 0
_HAS_METADATA = 0x8000


class DracoMesh(NamedTuple):
    """A decoded Draco mesh.

    corners: (3 t,) uint32, three vertex indices for each triangle.
    attributes: the (n, width) values of each attribute, such as the positions, by its id.
    """

    corners: Array
    attributes: dict[int, Array]


def decode_meshopt(data: Array, packing: Json) -> Array:
    """The uint8 bytes of a buffer view, from its compressed ones and its meshopt extension."""
    meshopt = optional_import("meshopt", "meshopt", "glTF with meshopt compression")
    count = whole_number(packing, "count")
    stride = whole_number(packing, "byteStride")
    if count * max(stride, 1) > _BEST_MESHOPT_RATIO * len(data):
        raise damaged(f"its meshopt data is too short for {count:,} rows")
    try:
        rows = meshopt.decode_gltf_buffer(
            data.tobytes(), count, stride, packing["mode"], packing.get("filter")
        )
    except ValueError, RuntimeError:
        raise damaged("its meshopt data can't be decoded") from None
    return rows.ravel().view(np.uint8)


def decode_draco(data: Array) -> DracoMesh:
    """The mesh in a buffer view's uint8 bytes."""
    draco = optional_import("DracoPy", "DracoPy", "glTF with Draco compression")
    # The decoder takes memory for all that the header claims, before it reads any of it.
    draco_face_count(data)
    try:
        mesh = draco.decode(data.tobytes())
        corners = np.asarray(getattr(mesh, "faces", ()), np.uint32).ravel()
        return DracoMesh(corners, {each["unique_id"]: each["data"] for each in mesh.attributes})
    except MemoryError:
        raise
    # DracoPy has no one class for its errors.
    except Exception:
        raise _undecodable() from None


def draco_face_count(data: Array) -> int:
    """How many faces Draco data claims in its header. A claim over the limit is refused."""
    face_count, vertex_count = _draco_counts(data)
    limit = _DRACO_ITEMS_ALWAYS_ALLOWED + _DRACO_ITEMS_PER_BYTE * len(data)
    if max(face_count, vertex_count) > limit:
        raise DataError(
            f"its Draco data claims {face_count:,} faces and {vertex_count:,} vertices in "
            f"{len(data):,} bytes, over the limit of a million and {_DRACO_ITEMS_PER_BYTE:,} for "
            "each byte; get the file again, or export it without Draco"
        )
    return face_count


def _draco_counts(data: Array) -> tuple[int, int]:
    """The numbers of faces and of vertices in a Draco header."""
    stream = _Stream(data)
    magic, major, minor, kind, method, flags = _DRACO_HEADER.unpack(stream.take(_DRACO_HEADER.size))
    if magic != b"DRACO":
        raise _undecodable()
    version = (major, minor)
    if flags & _HAS_METADATA:
        _skip_metadata(stream)
    if kind == _POINT_CLOUD:
        return 0, stream.uint32()
    if method == _SEQUENTIAL:
        read_count = stream.varint if version >= (2, 2) else stream.uint32
        face_count = read_count()
        return face_count, read_count()

    # The other method is Edgebreaker. Its first byte is the kind of traversal.
    stream.take(1)
    read_count = stream.varint if version >= (2, 0) else stream.uint32
    new_vertex_count = read_count() if version < (2, 2) else 0
    vertex_count = read_count()
    face_count = read_count()
    return face_count, max(vertex_count, new_vertex_count)


class _Stream:
    """Reads numbers from uint8 bytes, one after another."""

    def __init__(self, data: Array) -> None:
        self._data = data
        self._at = 0

    def take(self, count: int) -> bytes:
        start = self._at
        self._at += count
        if self._at > len(self._data):
            raise _undecodable()
        return self._data[start : self._at].tobytes()

    def byte(self) -> int:
        return self.take(1)[0]

    def uint32(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def varint(self) -> int:
        """A number with seven bits in each byte. The eighth says that another byte follows."""
        value = 0
        for shift in range(0, 35, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise _undecodable()


def _skip_metadata(stream: _Stream) -> None:
    """Skip the metadata of each attribute that has any, and then the metadata of the whole mesh."""
    for _ in range(stream.varint()):
        stream.varint()
        _skip_metadata_tree(stream)
    _skip_metadata_tree(stream)


def _skip_metadata_tree(stream: _Stream) -> None:
    """Skip a tree in which each node has keys with values, and then named nodes below it."""
    nodes_left = 0
    while True:
        for _ in range(stream.varint()):
            stream.take(stream.byte())
            stream.take(stream.varint())
        nodes_left += stream.varint()
        if not nodes_left:
            return
        nodes_left -= 1
        stream.take(stream.byte())


def _undecodable() -> DataError:
    return damaged("its Draco data can't be decoded")
