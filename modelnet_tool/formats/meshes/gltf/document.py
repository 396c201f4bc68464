"""A glTF file's JSON, and the numbers and images that it points to."""

import base64
import json
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from modelnet_tool.errors import DataError, ModelNetError, optional_import
from modelnet_tool.formats.text.scanner import text_start
from modelnet_tool.model.arrays import Array

Json = dict[str, Any]

DRACO = "KHR_draco_mesh_compression"
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_KNOWN = {DRACO, *_MESHOPT, "KHR_mesh_quantization", "EXT_mesh_gpu_instancing"}
_KNOWN |= {"KHR_node_visibility", "KHR_animation_pointer"}
_LOOKS_ONLY = re.compile(r"_(materials?|techniques?|textures?|lights?)(_|$)")
_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
# Rows of zeros take no room in a file, so nothing else bounds how many it may ask for.
_MOST_ZERO_ROWS = 1 << 20
# At its very best, meshopt spends a byte on four bytes of each of 256 vertices.
_BEST_MESHOPT_RATIO = 1024


def damaged(cause: str) -> DataError:
    return DataError(f"the glTF is not valid: {cause}; export it again")


@contextmanager
def valid_json() -> Iterator[None]:
    """Any value of the JSON may be absent or of the wrong type. This stands for all those tests."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ModelNetError:
        raise
    except KeyError as error:
        raise damaged(f"{str(error)[:40]} is missing or unknown") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise damaged(f"a value has the wrong type or size ({str(error)[:80]})") from None


def extension(item: Json, name: str) -> Json:
    return (item.get("extensions") or {}).get(name) or {}


def whole(item: Json, key: str, default: int | None = None) -> int:
    value = item[key] if default is None else item.get(key, default)
    if not 0 <= value == int(value):
        raise damaged(f"{key} is {value}, and not a count")
    return int(value)


class Document:
    """Reads each buffer when it is first needed, so that one which isn't may be absent."""

    def __init__(self, data: bytes, open_file: Callable[[str], bytes]) -> None:
        text, self._chunk = _chunks(data) if data.startswith(b"glTF") else (data, None)
        self.json = _parse(text)
        self._open = open_file
        self._buffers: dict[int, Array] = {}
        self._views: dict[int, Array] = {}
        self._accessors: dict[int, Array] = {}
        self._decoded: dict[int, tuple[Array, dict[int, Array]]] = {}

    def item(self, kind: str, index: Any) -> Json:
        items = self.json.get(kind, ())
        if not 0 <= index < len(items) or index != int(index):
            raise damaged(f"it refers to {kind}[{index}], but has only {len(items)}")
        return items[int(index)]

    def accessor(self, index: int, rows: int = 0) -> Array:
        """(n, width) numbers as they are stored, not to be changed. It may have `rows` zeros."""
        if index not in self._accessors:
            self._accessors[index] = self._read_accessor(self.item("accessors", index), rows)
        return self._accessors[index]

    def floats(self, index: int, stored: Array) -> Array:
        """The float64 values that an accessor's stored numbers stand for."""
        values = np.array(stored, np.float64, order="C")
        if stored.dtype.kind != "f" and self.item("accessors", index).get("normalized"):
            return np.maximum(values / np.iinfo(stored.dtype).max, -1)
        return values

    def draco(self, view: int) -> tuple[Array, dict[int, Array]]:
        """The corners of a compressed primitive, and its attributes by their ids."""
        if view not in self._decoded:
            decoder = optional_import("DracoPy", "DracoPy", "glTF with Draco compression")
            data = self._view(view).tobytes()
            try:
                mesh = decoder.decode(data)
                corners = np.asarray(getattr(mesh, "faces", ()), np.uint32).ravel()
                attributes = {each["unique_id"]: each["data"] for each in mesh.attributes}
            except Exception:
                raise damaged("its Draco data can't be decoded") from None
            self._decoded[view] = corners, attributes
        return self._decoded[view]

    def draco_attribute(self, view: int, number: int, accessor: int) -> Array:
        """(n, width) numbers as the accessor would store them."""
        values = self.draco(view)[1][number]
        dtype = np.dtype(_TYPES[self.item("accessors", accessor)["componentType"]])
        # The decoder gives some whole numbers as floats, and scales those that Draco marks.
        is_scaled = values.dtype.kind == "f" and not np.abs(values).max() > 1
        return values if is_scaled else values.astype(dtype, copy=False)

    def image(self, index: int) -> bytes:
        with valid_json():
            image = self.item("images", index)
            if "bufferView" in image:
                return self._view(image["bufferView"]).tobytes()
            return self._fetch(image["uri"])

    def _read_accessor(self, accessor: Json, rows: int) -> Array:
        count, width = whole(accessor, "count"), _WIDTHS[accessor["type"]]
        kind, sparse = accessor["componentType"], accessor.get("sparse")
        changed = whole(sparse, "count") if sparse else 0
        if sparse:
            places = self._rows(sparse["indices"], sparse["indices"]["componentType"], changed, 1)
            changes = self._rows(sparse["values"], kind, changed, width)
        if "bufferView" in accessor:
            values = self._rows(accessor, kind, count, width)
        elif count <= max(rows, changed + _MOST_ZERO_ROWS):
            values = np.zeros((count, width), _TYPES[kind])
        else:
            raise damaged(f"an accessor has {count:,} rows, but no data")
        if changed:
            if not 0 <= places.min() <= places.max() < count:
                raise damaged(f"a sparse accessor changes a row outside its {count}")
            values = values.copy()
            values[places[:, 0]] = changes
        return values

    def _rows(self, place: Json, kind: int, count: int, width: int) -> Array:
        view, start = self._view(place["bufferView"]), whole(place, "byteOffset", 0)
        dtype = np.dtype(_TYPES[kind])
        size = width * dtype.itemsize
        stride = whole(self.item("bufferViews", place["bufferView"]), "byteStride", 0) or size
        if stride < size or start + stride * (count - 1) + size > len(view):
            raise damaged(f"an accessor's {count:,} rows don't fit in its buffer view")
        return np.ndarray((count, width), dtype, view, start, (stride, dtype.itemsize))

    def _view(self, index: int) -> Array:
        if index not in self._views:
            view = self.item("bufferViews", index)
            packed = extension(view, _MESHOPT[0]) or extension(view, _MESHOPT[1])
            self._views[index] = self._unpack(packed) if packed else self._range(view)
        return self._views[index]

    def _unpack(self, packed: Json) -> Array:
        decoder = optional_import("meshopt", "meshopt", "glTF with meshopt compression")
        data, count, stride = (
            self._range(packed),
            whole(packed, "count"),
            whole(packed, "byteStride"),
        )
        if count * max(stride, 1) > _BEST_MESHOPT_RATIO * len(data):
            raise damaged(f"its meshopt data is too short for {count:,} rows")
        try:
            rows = decoder.decode_gltf_buffer(
                data.tobytes(), count, stride, packed["mode"], packed.get("filter")
            )
        except (ValueError, RuntimeError):
            raise damaged("its meshopt data can't be decoded") from None
        return rows.ravel().view(np.uint8)

    def _range(self, view: Json) -> Array:
        index, start = view["buffer"], whole(view, "byteOffset", 0)
        end = start + whole(view, "byteLength")
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            buffer = np.frombuffer(self._fetch(uri), np.uint8) if uri else self._chunk
            if buffer is None or (index and not uri):
                raise damaged(f"buffer {index} has no data")
            self._buffers[index] = buffer
        if end > len(self._buffers[index]):
            raise DataError(
                f"buffer {index} is truncated: it has {len(self._buffers[index]):,} bytes, "
                f"but {end:,} are needed; get it again"
            )
        return self._buffers[index][start:end]

    def _fetch(self, uri: str) -> bytes:
        if not uri.startswith("data:"):
            return self._open(unquote(uri))
        kind, _, content = uri.partition(",")
        # Some exporters leave out the padding, and too much of it does no harm.
        is_base64 = kind.endswith(";base64")
        return base64.b64decode(content + "==") if is_base64 else unquote_to_bytes(content)


def _chunks(data: bytes) -> tuple[bytes, Array | None]:
    """A GLB's JSON and its binary chunk."""
    _, version, length, size, _ = struct.unpack("<5I", data[:20].ljust(20, b"\xff"))
    if len(data) >= 20 and version != 2:
        raise _other_version(version)
    if len(data) < max(length, 20 + size):
        raise DataError("the GLB is truncated: it is shorter than it says; get it again")
    at = 20 + size
    while at + 8 <= len(data):
        length, kind = struct.unpack_from("<I4s", data, at)
        if kind == b"BIN\0":
            return data[20 : 20 + size], np.frombuffer(data, np.uint8)[at + 8 : at + 8 + length]
        at += 8 + length
    return data[20 : 20 + size], None


def _parse(data: bytes) -> Json:
    text = data[text_start(data) :].decode("utf-8", "replace").rstrip("\0 \t\r\n")
    if not text.lstrip().startswith("{"):
        raise DataError("this is not glTF: it begins with neither `glTF` nor `{`; get it again")
    try:
        root = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text) or not text.endswith("}")
        cause = "is truncated; get" if cut else f"is not valid ({error.msg}); export"
        raise DataError(f"the glTF's JSON {cause} it again", error.lineno) from None
    except RecursionError:
        raise damaged("its JSON is nested too deeply") from None
    asset = root.get("asset", {})
    version = str(asset.get("version", 1 if isinstance(root.get("meshes"), dict) else 2))
    if version.partition(".")[0] != "2":
        raise _other_version(version[:10])
    for name in root.get("extensionsRequired") or ():
        # Khronos's extensions may change what plain values mean, as quantisation does. A vendor's
        # that no object of the file carries has nothing to change.
        idle = not name.startswith(("KHR_", "EXT_")) and not _is_key(name, text)
        if name not in _KNOWN and not _LOOKS_ONLY.search(name) and not idle:
            raise DataError(
                f"the glTF requires the extension {name[:60]}, which can't be read; "
                "export it without that"
            )
    return root


def _is_key(name: str, text: str) -> bool:
    return bool(re.search(re.escape(json.dumps(name)) + r"\s*:", text))


def _other_version(version: object) -> DataError:
    return DataError(
        f"this is glTF {version}, and only glTF 2.0 can be read; convert it, as gltf-pipeline does"
    )
