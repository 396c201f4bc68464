"""Get the JSON and the binary chunk out of a .gltf or .glb file, if it is one that we can read."""

import json
import re
import struct

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.gltf.compression import DRACO, MESHOPT
from modelnet_tool.formats.meshes.gltf.validity import Json, damaged
from modelnet_tool.formats.text.scanner import text_start
from modelnet_tool.model.arrays import Array

_KNOWN_EXTENSIONS = {
    DRACO,
    *MESHOPT,
    "KHR_mesh_quantization",
    "EXT_mesh_gpu_instancing",
    "KHR_node_visibility",
    "KHR_animation_pointer",
}
# Extensions with such names, like KHR_materials_unlit, change no geometry.
_ABOUT_LOOKS = re.compile(r"_(materials?|techniques?|textures?|lights?)(_|$)")
# A GLB's magic, version and length, and then its JSON chunk's length and type.
_GLB_HEADER = struct.Struct("<5I")
_CHUNK_HEADER = struct.Struct("<I4s")


def unpack(data: bytes) -> tuple[Json, Array | None]:
    """A file's JSON, and the uint8 binary chunk if it is a GLB that has one."""
    if not data.startswith(b"glTF"):
        return _parse(data), None
    text, binary = _chunks(data)
    return _parse(text), binary


def _chunks(data: bytes) -> tuple[bytes, Array | None]:
    truncated = "the GLB is truncated: it is shorter than it says; get it again"
    if len(data) < _GLB_HEADER.size:
        raise DataError(truncated)
    _, version, file_length, json_length, _ = _GLB_HEADER.unpack_from(data)
    if version != 2:
        raise _other_version(str(version))
    at = _GLB_HEADER.size + json_length
    if len(data) < max(file_length, at):
        raise DataError(truncated)
    text = data[_GLB_HEADER.size : at]
    while at + _CHUNK_HEADER.size <= len(data):
        length, kind = _CHUNK_HEADER.unpack_from(data, at)
        at += _CHUNK_HEADER.size
        if kind == b"BIN\0":
            return text, np.frombuffer(data, np.uint8)[at : at + length]
        at += length
    return text, None


def _parse(data: bytes) -> Json:
    text = data[text_start(data) :].decode("utf-8", "replace").rstrip("\0 \t\r\n")
    if not text.lstrip().startswith("{"):
        raise DataError("this is not glTF: it begins with neither `glTF` nor `{`; get it again")
    try:
        root = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        if error.pos >= len(text) or not text.endswith("}"):
            raise DataError("the glTF's JSON is truncated; get it again", error.lineno) from None
        message = f"the glTF's JSON is not valid ({error.msg}); export it again"
        raise DataError(message, error.lineno) from None
    except RecursionError:
        raise damaged("its JSON is nested too deeply") from None

    # glTF 1 need not give its version, but has objects where glTF 2 has lists.
    likely_version = 1 if isinstance(root.get("meshes"), dict) else 2
    version = str(root.get("asset", {}).get("version", likely_version))
    if version.partition(".")[0] != "2":
        raise _other_version(version[:10])
    for name in root.get("extensionsRequired") or ():
        if not _can_be_read(name, text):
            raise DataError(
                f"the glTF requires the extension {name[:60]}, which can't be read; "
                "export it without that"
            )
    return root


def _can_be_read(extension_name: str, text: str) -> bool:
    """Whether we get the right geometry from the JSON `text`, which requires this extension."""
    if extension_name in _KNOWN_EXTENSIONS or _ABOUT_LOOKS.search(extension_name):
        return True
    # Khronos's extensions may change what plain values mean, as quantisation does.
    if extension_name.startswith(("KHR_", "EXT_")):
        return False
    # A vendor's extension changes nothing if no object of the file carries it.
    as_a_key = re.escape(json.dumps(extension_name)) + r"\s*:"
    return not re.search(as_a_key, text)


def _other_version(version: str) -> DataError:
    return DataError(
        f"this is glTF {version}, and only glTF 2.0 can be read; convert it, as gltf-pipeline does"
    )
