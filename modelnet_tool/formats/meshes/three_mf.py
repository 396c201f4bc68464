"""Read the build of a 3MF package: whole, or refused by the name of what can't be read."""

from __future__ import annotations

import io
import posixpath
import zipfile
import zlib
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote
from xml.parsers import expat

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes import scene
from modelnet_tool.formats.reading import Reading, check_size
from modelnet_tool.formats.text.scanner import text_start
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Mesh

_SCHEMAS = "http://schemas.microsoft.com/3dmanufacturing/"
_PATH = f"{_SCHEMAS}production/2015/06 path"
_RESOLUTION = f"{_SCHEMAS}slice/2015/07 meshresolution"
# The extensions that a file may require, since its meshes are whole without them or we read them.
_KNOWN = ("/core/", "/material/", "/production/", "/slice/", "/trianglesets/")
_UNREAD = {
    "beamlattice": "a beam lattice",
    "booleanshape": "a boolean shape",
    "displacementmesh": "a displacement mesh",
    "levelset": "a level set",
    "mirrormesh": "a mirror mesh",
}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError)

Attributes = dict[str, str]


@dataclass(eq=False)
class _Use:
    """A build item or a component: the object `key`, a part's path and an id, placed somewhere."""

    key: tuple[str, int]
    transform: Array


@dataclass
class _Object:
    name: str
    vertices: array = field(default_factory=lambda: array("d"))
    corners: array = field(default_factory=lambda: array("i"))
    components: list[_Use] = field(default_factory=list)
    unread: str | None = None


def read_3mf(data: bytes, reading: Reading) -> Mesh:
    if not data.startswith(b"PK"):
        text_start(data)
        raise DataError("this is not 3MF, which is a zip archive; export it again")
    package = _Package(data)
    placed = scene.placements(
        package.root.build,
        lambda use: package.object(use).components,
        lambda use: len(package.object(use).corners) // 3,
        lambda use: use.transform,
    )
    used = {use.key: package.object(use) for use in placed}
    meshes = {key: _mesh(each) for key, each in used.items()}
    return scene.mesh_of(
        [scene.Piece(*meshes[use.key], at, used[use.key].name) for use, at in placed.items()]
    )


def _mesh(source: _Object) -> tuple[Array, Array]:
    vertices = np.frombuffer(source.vertices, np.float64).reshape(-1, 3)
    corners = np.frombuffer(source.corners, np.intc).reshape(-1, 3)
    rows, triangles = scene.used_rows(corners, len(vertices))
    return vertices[rows], triangles


def _damaged(cause: str) -> DataError:
    return DataError(f"the 3MF is not valid: {cause}; export it again")


def _unread(feature: str) -> DataError:
    return DataError(f"the 3MF has {feature}, which can't be read; export it as a plain mesh")


def _part_path(name: str) -> str:
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()


class _Package:
    def __init__(self, data: bytes) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except (*_ZIP_ERRORS, ValueError):
            raise DataError("the 3MF's zip archive is truncated or damaged; get it again") from None
        self._members = {_part_path(each.filename): each for each in self._zip.infolist()}
        links: list[Attributes] = []
        if "_rels/.rels" in self._members:
            self._parse("_rels/.rels", lambda _, attributes: links.append(attributes))
        starts = (k.get("Target", "") for k in links if k.get("Type", "").endswith("/3dmodel"))
        self._models: dict[str, _Model] = {}
        self.root = self._model(_part_path(next(starts, "3D/3dmodel.model")))

    def object(self, use: _Use) -> _Object:
        path, number = use.key
        model = self._model(path)
        if number not in model.objects:
            raise _damaged(f"it has a broken reference to object {number} of {path}")
        if model.unit != self.root.unit:
            raise _unread("parts in different units")
        if feature := model.objects[number].unread:
            raise _unread(feature)
        return model.objects[number]

    def _model(self, path: str) -> _Model:
        if path not in self._models:
            model = self._models[path] = _Model(path)
            self._parse(path, model.start, model.namespaces.__setitem__)
        return self._models[path]

    def _parse(
        self, path: str, start: Callable[[str, Attributes], None], namespace: Callable | None = None
    ) -> None:
        """Stream a part's elements, since their tree would take twenty times the mesh's memory."""
        if path not in self._members:
            raise _damaged(f"it has a broken reference to the part {path[:80]}")
        member = self._members[path]
        check_size(member.file_size)
        if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
            raise _unread("a part that is encrypted, or packed by other means than deflate")
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler, parser.StartNamespaceDeclHandler = start, namespace
        try:
            with self._zip.open(member) as stream:
                while block := stream.read(1 << 20):
                    parser.Parse(block)
            parser.Parse(b"", True)
        except DataError:
            raise
        except expat.ExpatError as error:
            raise _damaged(f"{path} is not XML ({error})") from None
        except (LookupError, ValueError, OverflowError) as error:
            cause = f"lacks {error}" if isinstance(error, KeyError) else "has a bad value"
            raise _damaged(f"line {parser.CurrentLineNumber} of {path} {cause}") from None
        except _ZIP_ERRORS:
            raise DataError(f"{path} in the 3MF's zip archive is damaged; get it again") from None


class _Model:
    """The objects and the build of one part, gathered as its elements go by."""

    def __init__(self, path: str) -> None:
        self.path, self.unit, self._core = path, "", ""
        self.namespaces: dict[str | None, str] = {}
        self.objects: dict[int, _Object] = {}
        self.build: list[_Use] = []
        self._object = _Object("")

    def start(self, name: str, given: Attributes) -> None:
        space, _, tag = name.rpartition(" ")
        if not self.unit:
            self._begin(space, given)
        elif space != self._core:
            self._object.unread = _UNREAD.get(tag, self._object.unread)
        elif tag == "triangle":
            self._object.corners.extend((int(given["v1"]), int(given["v2"]), int(given["v3"])))
        elif tag == "vertex":
            self._object.vertices.extend((float(given["x"]), float(given["y"]), float(given["z"])))
        elif tag == "object":
            if (number := int(given["id"])) in self.objects:
                raise _damaged(f"two objects of {self.path} have the id {number}")
            self._object = self.objects[number] = _Object(given.get("name") or f"object_{number}")
            if given.get(_RESOLUTION) == "lowres":
                self._object.unread = "slices with only a rough mesh"
        elif tag in ("item", "component"):
            uses = self.build if tag == "item" else self._object.components
            path = _part_path(given[_PATH]) if _PATH in given else self.path
            uses.append(_Use((path, int(given["objectid"])), _transform(given.get("transform"))))

    def _begin(self, space: str, given: Attributes) -> None:
        self._core, self.unit = space, given.get("unit") or "millimeter"
        for prefix in given.get("requiredextensions", "").split():
            schema = self.namespaces.get(prefix) or prefix
            if not any(known in schema for known in _KNOWN):
                raise _unread(f"the required extension {schema.removeprefix(_SCHEMAS)[:80]}")


def _transform(text: str | None) -> Array:
    if not text:
        return scene.IDENTITY
    return np.array(text.split(), np.float64).reshape(4, 3).T[None].copy()
