"""A glTF file's JSON, and the numbers and images that it points to.

Bytes lie in buffers. A buffer view is a range of one, and an accessor reads a view as rows.
"""

import base64
from collections.abc import Callable
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.gltf.compression import (
    MESHOPT,
    DracoMesh,
    decode_draco,
    decode_meshopt,
)
from modelnet_tool.formats.meshes.gltf.container import unpack
from modelnet_tool.formats.meshes.gltf.validity import (
    Json,
    damaged,
    extension,
    refusing_bad_json,
    whole_number,
)
from modelnet_tool.model.arrays import Array

# By an accessor's componentType, which is an OpenGL constant.
_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
# An accessor with no data stands for zeros. This limit keeps a tiny file from claiming gigabytes.
_MOST_ZERO_ROWS = 1 << 20


class Document:
    """Reads each buffer when it is first needed, so a buffer that is never needed may be absent."""

    def __init__(self, data: bytes, open_file: Callable[[str], bytes]) -> None:
        self.json, self._binary_chunk = unpack(data)
        self._open_file = open_file
        self._buffers: dict[int, Array] = {}
        self._views: dict[int, Array] = {}
        self._accessors: dict[int, Array] = {}
        self._draco_meshes: dict[int, DracoMesh] = {}

    def item(self, kind: str, index: int) -> Json:
        """An object of one of the file's lists, such as "nodes"."""
        items = self.json.get(kind, ())
        if not 0 <= index < len(items) or index != int(index):
            raise damaged(f"it refers to {kind}[{index}], but has only {len(items)}")
        return items[int(index)]

    def view(self, index: int) -> Array:
        """The uint8 bytes of a buffer view, after any meshopt compression is undone."""
        if index not in self._views:
            view = self.item("bufferViews", index)
            vendor_name, khronos_name = MESHOPT
            compressed_view = extension(view, vendor_name) or extension(view, khronos_name)
            if compressed_view:
                data = self._range_of_buffer(compressed_view)
                self._views[index] = decode_meshopt(data, compressed_view)
            else:
                self._views[index] = self._range_of_buffer(view)
        return self._views[index]

    def accessor(self, index: int, expected_rows: int = 0) -> Array:
        """(n, width) numbers as they are stored, not to be changed.

        An accessor with no data gives zeros. Up to `expected_rows` such rows are always allowed.
        """
        if index not in self._accessors:
            accessor = self.item("accessors", index)
            self._accessors[index] = self._read_accessor(accessor, expected_rows)
        return self._accessors[index]

    def floats(self, index: int, stored: Array) -> Array:
        """What `accessor` or `draco_attribute` gave for the accessor `index`, as float64.

        Whole numbers that the accessor calls normalized are scaled to at most 1.
        """
        values = np.array(stored, np.float64, order="C")
        if stored.dtype.kind != "f" and self.item("accessors", index).get("normalized"):
            return np.maximum(values / np.iinfo(stored.dtype).max, -1)
        return values

    def draco_mesh(self, view: int) -> DracoMesh:
        """The decoded mesh of a buffer view that Draco compressed."""
        if view not in self._draco_meshes:
            self._draco_meshes[view] = decode_draco(self.view(view))
        return self._draco_meshes[view]

    def draco_attribute(self, view: int, attribute_id: int, accessor: int) -> Array:
        """(n, width) numbers in the accessor's type, or as floats if Draco has normalized them."""
        values = self.draco_mesh(view).attributes[attribute_id]
        dtype = np.dtype(_DTYPES[self.item("accessors", accessor)["componentType"]])
        # The decoder gives some whole numbers as floats. If none is over 1, it has scaled them.
        is_scaled = values.dtype.kind == "f" and not np.abs(values).max() > 1
        return values if is_scaled else values.astype(dtype, copy=False)

    def image(self, index: int) -> bytes:
        """The encoded bytes of an image. They are asked for long after the mesh has been read."""
        with refusing_bad_json():
            image = self.item("images", index)
            if "bufferView" in image:
                return self.view(image["bufferView"]).tobytes()
            return self._fetch(image["uri"])

    def _read_accessor(self, accessor: Json, expected_rows: int) -> Array:
        count = whole_number(accessor, "count")
        width = _WIDTHS[accessor["type"]]
        component_type = accessor["componentType"]

        # A sparse accessor lists rows that replace some of the others.
        sparse = accessor.get("sparse")
        change_count = whole_number(sparse, "count") if sparse else 0
        if sparse:
            indices = sparse["indices"]
            places = self._rows(indices, indices["componentType"], change_count, 1)
            changes = self._rows(sparse["values"], component_type, change_count, width)

        if "bufferView" in accessor:
            values = self._rows(accessor, component_type, count, width)
        elif count <= max(expected_rows, change_count + _MOST_ZERO_ROWS):
            values = np.zeros((count, width), _DTYPES[component_type])
        else:
            raise damaged(f"an accessor has {count:,} rows, but no data")
        if change_count:
            if places.min() < 0 or places.max() >= count:
                raise damaged(f"a sparse accessor changes a row outside its {count}")
            values = values.copy()
            values[places[:, 0]] = changes
        return values

    def _rows(self, source: Json, component_type: int, count: int, width: int) -> Array:
        """(count, width) numbers from the buffer view and the offset that `source` names."""
        view = self.view(source["bufferView"])
        start = whole_number(source, "byteOffset", 0)
        dtype = np.dtype(_DTYPES[component_type])
        row_size = width * dtype.itemsize
        view_json = self.item("bufferViews", source["bufferView"])
        stride = whole_number(view_json, "byteStride", 0) or row_size
        if stride < row_size or start + stride * (count - 1) + row_size > len(view):
            raise damaged(f"an accessor's {count:,} rows don't fit in its buffer view")
        return np.ndarray((count, width), dtype, view, start, (stride, dtype.itemsize))

    def _range_of_buffer(self, view: Json) -> Array:
        buffer = self._buffer(view["buffer"])
        start = whole_number(view, "byteOffset", 0)
        end = start + whole_number(view, "byteLength")
        if end > len(buffer):
            raise DataError(
                f"buffer {view['buffer']} is truncated: it has {len(buffer):,} bytes, "
                f"but {end:,} are needed; get it again"
            )
        return buffer[start:end]

    def _buffer(self, index: int) -> Array:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            if uri:
                self._buffers[index] = np.frombuffer(self._fetch(uri), np.uint8)
            elif index == 0 and self._binary_chunk is not None:
                self._buffers[index] = self._binary_chunk
            else:
                raise damaged(f"buffer {index} has no data")
        return self._buffers[index]

    def _fetch(self, uri: str) -> bytes:
        """The bytes of a file beside this one, or those in the URI itself."""
        if not uri.startswith("data:"):
            return self._open_file(unquote(uri))
        kind, _, content = uri.partition(",")
        if kind.endswith(";base64"):
            # Some exporters leave out the padding, and too much of it does no harm.
            return base64.b64decode(content + "==")
        return unquote_to_bytes(content)
