"""One model file in a 3MF's zip: its objects, its groups of colours, and its build.

3MF calls each file in the zip a *part*. The *build* lists the objects to print, and where they go.
"""

from array import array
from dataclasses import dataclass, field

import numpy as np

from modelnet_tool.formats.meshes.three_mf.package import (
    Attributes,
    Package,
    damaged,
    part_path,
    unread,
)
from modelnet_tool.formats.meshes.transforms import IDENTITY
from modelnet_tool.model.arrays import Array

_SCHEMAS = "http://schemas.microsoft.com/3dmanufacturing/"
_PATH = f"{_SCHEMAS}production/2015/06 path"
_RESOLUTION = f"{_SCHEMAS}slice/2015/07 meshresolution"
# The extensions that a file may require: either we read them, or its meshes are whole without them.
_KNOWN_EXTENSIONS = ("/core/", "/material/", "/production/", "/slice/", "/trianglesets/")
_UNREAD_GEOMETRY = {
    "beamlattice": "a beam lattice",
    "booleanshape": "a boolean shape",
    "displacementmesh": "a displacement mesh",
    "levelset": "a level set",
    "mirrormesh": "a mirror mesh",
}
_GROUP_TAGS = (
    "basematerials",
    "colorgroup",
    "texture2dgroup",
    "multiproperties",
    "compositematerials",
)
# The attributes in which Bambu Studio and PrusaSlicer keep the filament painted on a triangle.
_SLICER_PAINT = ("paint_color", "http://schemas.slic3r.org/3mf/2017/06 mmu_segmentation")
# For a property that is not given, and for one that is not a number.
ABSENT = -1
INVALID = -2


@dataclass(eq=False)
class Use:
    """A build item or a component: places an object of the model at `path` by a transform."""

    path: str
    object_id: int
    transform: Array  # (1, 3, 4)


@dataclass
class PropertyGroup:
    """A list of properties, such as colours, which triangles index.

    tag: its kind, such as "colorgroup". colors: each as "#RRGGBB". names: those of base materials.
    """

    tag: str
    colors: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Object:
    """A mesh, or components that place other objects.

    vertices, corners: three numbers for each vertex and each triangle.
    default_property: the id of a property group and an index in it, for triangles that name none.
    properties: five numbers for each triangle that names its own: its position in the mesh, the id
    of its group, and the index in that group for each corner.
    unread_feature: what we can't read, such as "a beam lattice", if its mesh is incomplete.
    """

    name: str
    is_support: bool = False
    default_property: tuple[int, int] = (ABSENT, ABSENT)
    vertices: array = field(default_factory=lambda: array("d"))
    corners: array = field(default_factory=lambda: array("i"))
    properties: array = field(default_factory=lambda: array("i"))
    components: list[Use] = field(default_factory=list)
    has_slicer_paint: bool = False
    unread_feature: str | None = None

    @property
    def triangle_count(self) -> int:
        return len(self.corners) // 3


class Model:
    """The objects, property groups and build of one part, gathered as its elements go by."""

    def __init__(self, package: Package, path: str) -> None:
        self.path = path
        self.unit = ""
        self.objects: dict[int, Object] = {}
        self.groups: dict[int, PropertyGroup] = {}
        self.build: list[Use] = []
        self._namespaces: dict[str, str] = {}
        self._core_namespace = ""
        # Elements belong to the latest object or group that began.
        self._object = Object("")
        self._group = PropertyGroup("")
        package.parse(path, self._on_element, self._namespaces.__setitem__)

    def _on_element(self, name: str, given: Attributes) -> None:
        namespace, _, tag = name.rpartition(" ")
        if not self.unit:
            self._begin_model(namespace, given)
        elif namespace != self._core_namespace:
            self._object.unread_feature = _UNREAD_GEOMETRY.get(tag, self._object.unread_feature)
            self._add_to_groups(tag, given)
        elif tag == "triangle":
            if len(given) > 3:
                self._add_properties(given)
            self._object.corners.extend((int(given["v1"]), int(given["v2"]), int(given["v3"])))
        elif tag == "vertex":
            self._object.vertices.extend((float(given["x"]), float(given["y"]), float(given["z"])))
        elif tag == "object":
            self._begin_object(given)
        elif tag == "component":
            self._object.components.append(self._use(given))
        elif tag == "item":
            self.build.append(self._use(given))
        else:
            self._add_to_groups(tag, given)

    def _begin_model(self, namespace: str, given: Attributes) -> None:
        self._core_namespace = namespace
        self.unit = given.get("unit") or "millimeter"
        for prefix in given.get("requiredextensions", "").split():
            schema = self._namespaces.get(prefix) or prefix
            if not any(known in schema for known in _KNOWN_EXTENSIONS):
                raise unread(f"the required extension {schema.removeprefix(_SCHEMAS)[:80]}")

    def _begin_object(self, given: Attributes) -> None:
        object_id = int(given["id"])
        if object_id in self.objects:
            raise damaged(f"two objects of {self.path} have the id {object_id}")
        self._object = Object(
            name=given.get("name") or f"object_{object_id}",
            is_support=given.get("type") in ("support", "solidsupport"),
            default_property=(_index(given.get("pid")), _index(given.get("pindex"))),
        )
        self.objects[object_id] = self._object
        if given.get(_RESOLUTION) == "lowres":
            self._object.unread_feature = "slices with only a rough mesh"

    def _add_to_groups(self, tag: str, given: Attributes) -> None:
        if tag in _GROUP_TAGS:
            self._group = PropertyGroup(tag)
            self.groups[_index(given.get("id", ""))] = self._group
        elif tag == "base":
            self._group.colors.append(given.get("displaycolor", ""))
            self._group.names.append(given.get("name", ""))
        elif tag == "color":
            self._group.colors.append(given.get("color", ""))

    def _add_properties(self, given: Attributes) -> None:
        """Keep what the triangle that comes next says besides its vertices."""
        if "p1" in given or "pid" in given:
            self._object.properties.append(self._object.triangle_count)
            self._object.properties.extend(map(_index, map(given.get, ("pid", "p1", "p2", "p3"))))
        if any(map(given.get, _SLICER_PAINT)):
            self._object.has_slicer_paint = True

    def _use(self, given: Attributes) -> Use:
        path = part_path(given[_PATH]) if _PATH in given else self.path
        return Use(path, int(given["objectid"]), _transform(given.get("transform")))


def _index(text: str | None) -> int:
    """A group's id, or an index in a group. A bad one is INVALID, so it can't spoil geometry."""
    if text is None:
        return ABSENT
    text = text.strip()
    if text.isdecimal() and len(text) <= 10 and int(text) < 2**31:
        return int(text)
    return INVALID


def _transform(text: str | None) -> Array:
    if not text:
        return IDENTITY
    return np.array(text.split(), np.float64).reshape(4, 3).T[None].copy()
