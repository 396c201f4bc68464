"""What a mesh's file says besides its geometry: colours and parts, read only when asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from modelnet_tool.model.arrays import Array

if TYPE_CHECKING:
    import PIL.Image

# The name of the part that holds whatever a file puts in no group or material.
DEFAULT_PART = "default"

# Tells the images of one mesh apart: an image's name, and the number of the file that uses it.
ImageKey = tuple[str, int]


class Image(NamedTuple):
    """A texture's image. Images with one `key` are the same.

    read: gives the encoded bytes, or raises DataError.
    file_number: which file uses it, in a mesh that is joined from several.
    """

    name: str
    read: Callable[[], bytes]
    file_number: int = 0

    @property
    def key(self) -> ImageKey:
        return self.name, self.file_number


class Material(NamedTuple):
    """A surface's plain colour (r, g and b in 0 to 1) and its texture.

    wrap: what the texture does beyond its edges, across and down: "repeat", "clamp" or "mirror".
    """

    name: str = ""
    color: tuple[float, float, float] | None = None
    texture: Image | None = None
    wrap: tuple[str, str] = ("repeat", "repeat")


class CornerValues(NamedTuple):
    """Values at the corners of a mesh's t triangles, such as colours or texture coordinates.

    values: (n, k). corners: (t, 3) int32, the row of `values` for each corner of each triangle.
    A triangle has no values if a corner is -1, or its row is not finite.
    """

    values: Array
    corners: Array


@dataclass
class Paint:
    """All that decides a mesh's colours.

    material_ids: (t,) int32, each triangle's index in `materials`, or -1 if it has none.
    uvs: texture coordinates (n, 2), with (0, 0) at the image's top left corner.
    colors: vertex or face colours (n, 3), in 0 to 1.
    linear: as in glTF, plain and vertex colours are in linear light, and multiply with the texture.
    Otherwise all are sRGB, and a point takes the first of texture, `colors` and plain colour.
    lost: the files of materials that are missing or can't be read.
    unreadable: the kinds of colour that the file has and we can't read, as in "a 3MF texture".
    unknown_materials: the names of materials that faces use, but that no material library defines.
    linear_triangles: (t,) bool, in place of `linear` if a mesh joins linear and sRGB files.
    """

    materials: list[Material] = field(default_factory=list)
    material_ids: Array | None = None
    uvs: CornerValues | None = None
    colors: CornerValues | None = None
    linear: bool = False
    lost: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()
    unknown_materials: tuple[str, ...] = ()
    linear_triangles: Array | None = None


class AlphaMaterial(NamedTuple):
    """A material that is clear wherever factor x texture's alpha x vertex alpha < cutoff."""

    cutoff: float
    factor: float = 1.0
    texture: Image | None = None
    wrap: tuple[str, str] = ("repeat", "repeat")


@dataclass
class Transparency:
    """All that decides where a mesh is clear.

    material_ids: (t,) int32, each triangle's index in `materials`, or -1 if it is opaque.
    uvs: texture coordinates, as in Paint.
    alphas: the vertices' alpha (n, 1), in 0 to 1.
    """

    materials: list[AlphaMaterial]
    material_ids: Array
    uvs: CornerValues | None = None
    alphas: CornerValues | None = None


class Parts(NamedTuple):
    """The division of a mesh into parts, such as a chair's seat and legs.

    labels: int32, (t,) for the triangles or, if `on_vertices`, (v,) for the vertices.
    names: `names[k]` is the name of the label k. None if the file gave numbers.
    """

    labels: Array
    names: tuple[str, ...] | None = None
    on_vertices: bool = False


class Details:
    """A mesh's colours, alpha and parts, on demand. This base class has none of them.

    A reader gives a subclass that can be pickled. Its arrays are in the order of the triangles.

    has_vertex_colors: known without reading the colours, so that a command can say it drops them.
    decoded_images: textures that one step has decoded, kept so that the next step can reuse them.
    """

    has_vertex_colors = False
    decoded_images: Mapping[ImageKey, PIL.Image.Image] = {}

    def paint(self) -> Paint | None:
        """Its colours, if it has any."""
        return None

    def transparency(self) -> Transparency | None:
        """Its alpha, if it has a material that may be clear."""
        return None

    def parts(self, kind: str) -> Parts | None:
        """Its parts by "label", "group", "material" or one of `field_names`, if it has any."""
        return None

    def field_names(self) -> tuple[str, ...]:
        """The further fields of its faces or vertices. `parts` takes any of them as its kind."""
        return ()


class GivenDetails(Details):
    """Colours and part labels that are at hand already."""

    def __init__(self, paint: Paint | None, labels: Parts | None) -> None:
        self._paint = paint
        self._labels = labels
        self.has_vertex_colors = paint is not None and paint.colors is not None

    def paint(self) -> Paint | None:
        return self._paint

    def parts(self, kind: str) -> Parts | None:
        return self._labels if kind == "label" else None
