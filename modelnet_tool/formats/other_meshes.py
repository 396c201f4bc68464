"""STL, glTF and the rest, through trimesh. What it would silently get wrong is refused."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import numpy as np

from modelnet_tool.errors import DataError, ModelNetError
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import line_at, text_start
from modelnet_tool.shapes import Array, Mesh

# Reads a file that a shape refers to, by its path from the shape's folder.
Sibling = Callable[[str], bytes]

_UNREAD_EXTENSIONS = ("draco", "meshopt", "gpu_instancing")
_TRIANGLE_FAN = 6


@contextmanager
def trimesh_errors(kind: str, likely: str = "it is truncated or damaged") -> Iterator[None]:
    """trimesh reports a bad file with whatever exception its parser happens to meet."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ModelNetError, MemoryError):
        raise
    except ImportError as error:
        raise DataError(f"reading {kind} needs a package that is not installed: {error}") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise DataError(f"can't be read as {kind} ({cause}): {likely}; export it again") from None


def read_other(suffix: str, data: bytes, reading: Reading) -> Mesh:
    """All the triangles of a scene, each part where the scene puts it."""
    import trimesh

    if suffix != ".dae":  # It is XML, which would be taken for a web page.
        text_start(data)
    vertices, triangles, offset = [], [], 0
    with trimesh_errors(suffix[1:].upper()):
        if suffix == ".stl":
            data = _checked_stl(data)
        buffers = _gltf_buffers(data, suffix, reading.open) if suffix in (".glb", ".gltf") else {}
        scene = trimesh.load_scene(
            io.BytesIO(data), suffix[1:], resolver=buffers, process=False, skip_materials=True
        )
        for node in scene.graph.nodes_geometry:
            matrix, name = scene.graph[node]
            part = scene.geometry[name]
            if isinstance(part, trimesh.Trimesh) and len(part.faces):
                placed = _place(Mesh(part.vertices, part.faces), matrix)
                vertices.append(placed[0])
                triangles.append(placed[1] + offset)
                offset += len(part.vertices)
    if not triangles:
        raise DataError("the file holds no faces; export it again, as a mesh")
    return Mesh(np.concatenate(vertices), np.concatenate(triangles))


def _place(part: Mesh, matrix: Array) -> tuple[Array, Array]:
    if (matrix == np.eye(4)).all():
        return part.vertices, part.triangles
    # Written out, since a matrix product rounds differently from CPU to CPU.
    x, y, z = part.vertices.T[:, :, None]
    vertices = x * matrix[:3, 0] + y * matrix[:3, 1] + z * matrix[:3, 2] + matrix[:3, 3]
    mirrors = np.linalg.det(matrix[:3, :3]) < 0
    return vertices, part.triangles[:, ::-1] if mirrors else part.triangles


def _checked_stl(data: bytes) -> bytes:
    if len(data) == 84 + 50 * int.from_bytes(data[80:84], "little"):
        return data
    if b"\0" in data:
        raise DataError("the binary STL is truncated: its length doesn't fit its count of faces")
    lines = data.decode("ascii", "ignore").lower().strip().splitlines()
    if not lines[-1].lstrip().startswith("endsolid"):
        message = "the STL is truncated: it doesn't end with `endsolid`; get it again"
        raise DataError(message, line_at(data, len(data.rstrip())))
    # A solid's name goes, since trimesh would take the word "vertex" or "solid" in it for data.
    lines = [line.split()[0] if "solid" in line else line for line in lines]
    text = "\n".join(lines) + "\n"
    if text.count("vertex") != 3 * text.count("endloop"):
        raise DataError("a facet doesn't have three vertices; export the mesh as triangles")
    return text.encode()


def _gltf_buffers(data: bytes, suffix: str, sibling: Sibling) -> dict[str, bytes]:
    """The files that a glTF scene keeps its numbers in, once it is known to be readable."""
    if suffix == ".glb":
        if len(data) < max(int.from_bytes(data[8:12], "little"), 20):
            raise DataError("the GLB is truncated: it is shorter than it says; get it again")
        data = data[20 : 20 + int.from_bytes(data[12:16], "little")]
    scene = json.loads(data)
    if feature := next(_unread_features(scene), None):
        raise DataError(f"the glTF uses {feature}, which can't be read; export it without that")
    uris = [buffer["uri"] for buffer in scene.get("buffers", []) if "uri" in buffer]
    files = {uri: sibling(unquote(uri)) for uri in uris if not uri.startswith("data:")}
    return files | {unquote(uri): content for uri, content in files.items()}


def _unread_features(scene: dict[str, Any]) -> Iterator[str]:
    meshes, nodes = scene.get("meshes", []), scene.get("nodes", [])
    primitives = [primitive for mesh in meshes for primitive in mesh["primitives"]]
    extensions = [name for item in (*primitives, *nodes) for name in item.get("extensions", {})]
    for name in (*extensions, *scene.get("extensionsRequired", [])):
        if any(word in name for word in _UNREAD_EXTENSIONS):
            yield f"compression or instancing ({name})"
    if any(any(item.get("weights", ())) for item in (*meshes, *nodes)):
        yield "morph targets"
    for primitive in primitives:
        if primitive.get("mode") == _TRIANGLE_FAN:
            yield "triangle fans"
        used = (primitive["attributes"].get("POSITION"), primitive.get("indices"))
        for accessor in (scene["accessors"][index] for index in used if index is not None):
            if "sparse" in accessor or "bufferView" not in accessor:
                yield "sparse accessors"
            if accessor.get("normalized"):
                yield "quantised positions"
