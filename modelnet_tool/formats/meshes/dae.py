"""Read the visual scene of a COLLADA file: whole, or refused by the name of what can't be read."""

import math
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from modelnet_tool.axes import UNTURNED, Z_UP
from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes import scene
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import scan, text_start
from modelnet_tool.geometry.triangulate import triangulate
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh, Polygons

_AXES = {"X_UP": "-y,x,z", "Y_UP": UNTURNED, "Z_UP": Z_UP}
_FACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
# How many numbers each transform has.
_TRANSFORMS = {"matrix": 16, "translate": 3, "scale": 3, "rotate": 4, "lookat": 9, "skew": 7}


def read_dae(data: bytes, reading: Reading) -> Mesh:
    document = _Document(_parse(data))
    placed = scene.placements([document.scene()], document.children, document.size, _transform)
    mesh = scene.mesh_of(
        [
            scene.Piece(*part, transforms, node.get("name") or node.get("id") or "default")
            for node, transforms in placed.items()
            for part in document.meshes(node)
        ]
    )
    mesh.history = History(axes=_AXES.get(document.up))
    return mesh


def _parse(data: bytes) -> Element:
    try:
        root = fromstring(data.lstrip(b" \t\r\n"))
    except (ValueError, LookupError):
        raise DataError("the XML has an unknown encoding; save it as UTF-8", 1) from None
    except ParseError as error:
        if b"<COLLADA" not in data.replace(b"\0", b""):
            text_start(data)
        elif b"</COLLADA" not in data[-400:].replace(b"\0", b""):
            message = "the DAE is truncated: it doesn't end with </COLLADA>; get it again"
            raise DataError(message, error.position[0]) from None
        message = f"the DAE is not valid XML ({error.msg.partition(':')[0]}); export it again"
        raise DataError(message, error.position[0]) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "COLLADA":
        raise DataError(f"this is not COLLADA, but <{root.tag[:40]}>; download the raw file")
    return root


def _unread(feature: str, advice: str = "export it as glTF") -> DataError:
    return DataError(f"the DAE has {feature}, which can't be read; {advice}")


def _damaged(cause: str) -> DataError:
    return DataError(f"the DAE is not valid: {cause}; export it again")


class _Document:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.up = (root.findtext("asset/up_axis") or "").strip().upper() or "Y_UP"
        # Exporters give one id to a node and its geometry, and to the sources of several meshes.
        self._ids = {(e.tag, e.get("id")): e for e in reversed([*root.iterfind(".//*[@id]")])}
        self._meshes: dict[Element, tuple[Array, Array] | None] = {}

    def scene(self) -> Element:
        if (instance := self.root.find("scene/instance_visual_scene")) is not None:
            return self._follow(instance, "url", "visual_scene")
        if (first := self.root.find("library_visual_scenes/visual_scene")) is None:
            raise DataError("the DAE has no visual scene; export it again, as a mesh")
        return first

    def children(self, node: Element) -> list[Element]:
        self._require_same_frame(node)
        if (instance := node.find("instance_controller")) is not None:
            is_morph = self._follow(instance, "url", "controller").find("morph") is not None
            raise _unread("a morph" if is_morph else "a skin")
        instanced = (self._follow(each, "url", "node") for each in node.findall("instance_node"))
        return [*node.findall("node"), *instanced]

    def size(self, node: Element) -> int:
        return sum(len(triangles) for _, triangles in self.meshes(node))

    def meshes(self, node: Element) -> Iterator[tuple[Array, Array]]:
        """The vertices and triangles of each geometry of the node itself."""
        for instance in node.findall("instance_geometry"):
            geometry = self._follow(instance, "url", "geometry")
            if geometry not in self._meshes:
                self._meshes[geometry] = self._mesh(geometry)
            if mesh := self._meshes[geometry]:
                yield mesh

    def _follow(self, link: Element, key: str, tag: str, near: Element | None = None) -> Element:
        url = link.get(key, "")
        file, _, name = url.partition("#") if "#" in url else ("", "", url)
        if file:
            raise _unread(f"a reference to another file ({file[:60]})", "export it as one file")
        for spelling in (name, unquote(name)):
            for each in () if near is None else near.findall(tag):
                if each.get("id") == spelling:
                    return each
            if (tag, spelling) in self._ids:
                return self._ids[tag, spelling]
        raise _damaged(f"it has a broken reference to the {tag} {url[:60]!r}")

    def _require_same_frame(self, element: Element) -> None:
        if (asset := element.find("asset")) is None:
            return
        if (asset.findtext("up_axis") or self.up).strip().upper() != self.up:
            raise _unread("a part with an up_axis of its own")
        if (unit := asset.find("unit")) is not None:
            usual = self.root.find("asset/unit")
            meter = "1" if usual is None else usual.get("meter", "1")
            if not np.array_equal(_numbers(unit.get("meter", "1")), _numbers(meter)):
                raise _unread("a part with a unit of its own")

    def _mesh(self, geometry: Element) -> tuple[Array, Array] | None:
        self._require_same_frame(geometry)
        for solid in ("brep", "convex_mesh"):
            if geometry.find(solid) is not None:
                raise _unread(f"a {solid}", "export it as triangles")
        if (mesh := geometry.find("mesh")) is None:
            return None
        faces = [_polygons(each) for each in mesh if each.tag in _FACES]
        if not any((each.sizes > 2).any() for each in faces):
            return None
        sizes, corners = map(np.concatenate, zip(*faces, strict=True))
        vertices = self._positions(mesh)
        rows, corners = scene.used_rows(corners, len(vertices))
        vertices = np.ascontiguousarray(vertices[rows])
        scene.require_finite(vertices)
        return vertices, triangulate(vertices, Polygons(sizes.astype(np.int32), corners)).triangles

    def _positions(self, mesh: Element) -> Array:
        link = mesh.find("vertices/input[@semantic='POSITION']")
        if link is None:
            raise _damaged("a mesh has no positions")
        source = self._follow(link, "source", "source", mesh)
        if (accessor := source.find("technique_common/accessor")) is None:
            raise _damaged("a mesh's positions have no accessor")
        tag = "float_array" if source.find("int_array") is None else "int_array"
        numbers = _numbers(self._follow(accessor, "source", tag, source).text, finite=False)
        count, start = _count(accessor, "count"), _count(accessor, "offset", 0)
        stride = _count(accessor, "stride", 1)
        # A parameter with no name is a number to pass over.
        columns = [k for k, each in enumerate(accessor.findall("param")) if each.get("name")][:3]
        if len(columns) < 3 or columns[2] >= stride:
            raise _damaged("a mesh's positions don't have x, y and z")
        if start + stride * (count - 1) + columns[2] >= len(numbers):
            raise _damaged(f"{len(numbers):,} numbers are too few for {count:,} positions")
        return np.stack([numbers[start + k :: stride][:count] for k in columns], axis=1)


def _polygons(faces: Element) -> Polygons:
    if faces.find("ph/h") is not None:
        raise _unread("a polygon with a hole", "export it as triangles")
    lists = [_indices(each.text) for each in faces.iter("p")]
    if not any(map(len, lists)) and not _count(faces, "count", 0):
        return Polygons(np.empty(0, np.int64), np.empty(0, np.int64))
    if (vertex := faces.find("input[@semantic='VERTEX']")) is None:
        raise _damaged(f"a <{faces.tag}> has no VERTEX input")
    # Each corner has a number for every input, such as its normal.
    width = 1 + max(_count(each, "offset", 0) for each in faces.findall("input"))
    if not lists or any(len(each) % width for each in lists):
        raise _damaged(f"the indices of a <{faces.tag}> don't fit its inputs")
    lists = [each[_count(vertex, "offset", 0) :: width] for each in lists]
    if faces.tag in ("tristrips", "trifans"):
        lists = [scene.strip_triangles(each, faces.tag == "trifans").ravel() for each in lists]
    corners = np.concatenate(lists)
    if faces.tag == "polylist":
        sizes = _indices(faces.findtext("vcount"))
    elif faces.tag == "polygons":
        sizes = np.array([len(each) for each in lists])
    else:
        sizes = np.full(len(corners) // 3, 3)
    listed = len(lists) if faces.tag in ("tristrips", "trifans") else len(sizes)
    if (sizes < 0).any() or sizes.sum() != len(corners) or listed < _count(faces, "count", 0):
        raise _damaged(f"the indices of a <{faces.tag}> don't fit its counts")
    return Polygons(sizes, corners)


def _transform(node: Element) -> Array:
    transform = scene.IDENTITY
    for step in node:
        if step.tag not in _TRANSFORMS:
            continue
        if step.tag in ("lookat", "skew"):
            raise _unread(f"a mesh that is placed by <{step.tag}>")
        numbers, own = _numbers(step.text), scene.IDENTITY.copy()
        if len(numbers) != _TRANSFORMS[step.tag]:
            raise _damaged(f"a <{step.tag}> has {len(numbers)} numbers")
        if step.tag == "matrix":
            own = scene.affine(numbers)
        elif step.tag == "translate":
            own[0, :, 3] = numbers
        elif step.tag == "scale":
            own[0, :, :3] *= numbers
        elif length := math.hypot(*numbers[:3]):
            cos, sin = scene.cos_sin(float(numbers[3]) / 720)
            quaternion = np.append(numbers[:3] / length * sin, cos)[None]
            own = scene.from_trs(np.zeros((1, 3)), quaternion, np.ones((1, 3)))
        transform = scene.compose(transform, own)
    return transform


def _numbers(text: str | None, finite: bool = True) -> Array:
    """(n,) float64. Unless they must be `finite`, a word gives NaN."""
    # 3ds Max writes the decimal commas of its user's language.
    table = scan((text or "").replace(",", ".").replace("#", "?").encode(), 0)
    if finite and table.words:
        word = table.word(int(np.isnan(table.values).argmax()))[:40].decode(errors="replace")
        raise _damaged(f"{word!r} is not a finite number")
    return table.values


def _indices(text: str | None) -> Array:
    numbers = _numbers(text)
    if ((numbers != np.floor(numbers)) | (np.abs(numbers) >= 2**31)).any():
        raise _damaged("an index is not a whole number, or is far too large")
    return numbers.astype(np.int64)


def _count(element: Element, key: str, default: int | None = None) -> int:
    text = element.get(key, str(default)).strip()
    if not text.isdecimal() or len(text) > 15:
        raise _damaged(f"the {key} of a <{element.tag}> is missing, or is not a count")
    return int(text)
