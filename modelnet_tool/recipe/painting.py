"""Colour points from their mesh's materials, colours and textures, and tell if a mesh has any."""

from collections.abc import Iterator

import numpy as np

from modelnet_tool.formats import srgb
from modelnet_tool.formats.images import LostImage, decode
from modelnet_tool.formats.textures import look_up, wrap_codes
from modelnet_tool.geometry.back_to_back import on_facing_side
from modelnet_tool.geometry.interpolation import at_corners, interpolated
from modelnet_tool.geometry.surface import Samples
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import Details, Image, ImageKey, Material, Paint
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note, Notes, merged

# While colours are being mixed, a row of NaN is no colour.
_NO_COLOR = (np.nan, np.nan, np.nan)


def point_colors(mesh: Mesh, samples: Samples, normals: Array) -> tuple[Array, Notes]:
    """(n, 3) uint8 sRGB colours of points on a mesh, as seen from the side of their (n, 3) normals.

    The points must be where they were drawn: not yet normalised or turned.
    """
    paint = mesh.details.paint() or Paint()
    if not has_readable_color(paint):
        grey = np.full((len(normals), 3), srgb.GREY, np.uint8)
        return grey, _notes(mesh, paint, set(paint.lost), is_grey=True)

    samples = on_facing_side(mesh, samples, normals)
    material_ids = _material_ids(paint, samples.triangle_ids)
    is_linear = _is_linear(paint, samples.triangle_ids)
    mixed = _plain_colors(paint, material_ids)
    if paint.colors is not None:
        _cover(mixed, np.arange(len(mixed)), interpolated(paint.colors, samples), is_linear)
    lost = set(paint.lost)
    if paint.uvs is not None:
        uvs = interpolated(paint.uvs, samples)
        lost |= _add_textures(mixed, mesh.details, paint, material_ids, uvs, is_linear)
    is_grey = bool(lost) and bool(np.isnan(mixed[:, 0]).all())
    return _encoded(mixed, is_linear), _notes(mesh, paint, lost, is_grey)


def corner_colors(paint: Paint, triangle_count: int) -> Array:
    """(t, 3, 3) uint8: the sRGB colour at each corner of each triangle, without any texture."""
    triangle_ids = np.arange(triangle_count)
    is_linear = _is_linear(paint, triangle_ids).repeat(3)
    mixed = _plain_colors(paint, _material_ids(paint, triangle_ids).repeat(3))
    if paint.colors is not None:
        layer = at_corners(paint.colors, triangle_ids).reshape(-1, 3)
        _cover(mixed, np.arange(len(mixed)), layer, is_linear)
    return _encoded(mixed, is_linear).reshape(-1, 3, 3)


def has_color(mesh: Mesh) -> bool:
    """Whether any face has a colour or a texture, readable or not. No image is opened."""
    if mesh.details.has_vertex_colors:
        return True
    paint = mesh.details.paint() or Paint()
    return has_readable_color(paint) or bool(paint.unreadable)


def has_readable_color(paint: Paint) -> bool:
    """Whether any triangle has a colour, or a texture with coordinates."""
    if paint.colors is not None:
        return True
    for material in used_materials(paint):
        if material.color or (material.texture and paint.uvs):
            return True
    return False


def used_materials(paint: Paint) -> list[Material]:
    """The materials that some triangle has."""
    if paint.material_ids is None:
        return []
    # The last place is for the id -1, which means no material.
    is_used = np.zeros(len(paint.materials) + 1, np.bool_)
    is_used[paint.material_ids] = True
    return [paint.materials[number] for number in np.flatnonzero(is_used[:-1]).tolist()]


def _notes(mesh: Mesh, paint: Paint, lost: set[str], is_grey: bool) -> Notes:
    """Notes on a mesh's colours. One whose colours can't be read is never noted as colourless.

    lost: the names of the files that can't be read. is_grey: whether no point got a colour.
    """
    name = mesh.name or "the mesh"
    notes: Notes = {Note.LOST_FILES: tuple(lost), Note.UNKNOWN_MATERIALS: paint.unknown_materials}
    if paint.unreadable:
        notes[Note.UNREADABLE_COLORS] = tuple(f"{kind} in {name}" for kind in paint.unreadable)
    elif is_grey and lost:
        notes[Note.UNREADABLE_COLORS] = (f"all of {name}",)
    elif is_grey and Note.UNREADABLE_COLORS not in mesh.notes:
        notes[Note.COLORLESS] = 1
    return merged([notes])


def _material_ids(paint: Paint, triangle_ids: Array) -> Array:
    if paint.material_ids is None:
        return np.full(len(triangle_ids), -1)
    return paint.material_ids.take(triangle_ids)


def _is_linear(paint: Paint, triangle_ids: Array) -> Array:
    """(n,) bool: whether each triangle's colours are in linear light, and multiply."""
    if paint.linear_triangles is None:
        return np.full(len(triangle_ids), paint.linear)
    return paint.linear_triangles.take(triangle_ids)


def _plain_colors(paint: Paint, material_ids: Array) -> Array:
    """(n, 3) float64: the colour of each id's material. The id -1, no material, gives NaN."""
    table = [material.color or _NO_COLOR for material in paint.materials]
    return np.array([*table, _NO_COLOR], np.float64).take(material_ids, axis=0)


def _encoded(mixed: Array, is_linear: Array) -> Array:
    """(n, 3) uint8 sRGB from mixed colours, with grey for none."""
    colors = srgb.encode(mixed, linear=bool(is_linear.all()))
    if is_linear.any() and not is_linear.all():
        colors[is_linear] = srgb.encode(mixed[is_linear], linear=True)
    colors[np.isnan(mixed[:, 0])] = srgb.GREY
    return colors


def _images(paint: Paint) -> dict[ImageKey, Image]:
    textures = [material.texture for material in paint.materials]
    return {image.key: image for image in textures if image}


def _add_textures(
    mixed: Array, details: Details, paint: Paint, material_ids: Array, uvs: Array, is_linear: Array
) -> set[str]:
    """Lay textures over the (n, 3) colours in `mixed`. Gives the names of unreadable images."""
    wraps = wrap_codes(material.wrap for material in paint.materials)
    lost = set()
    for image, rows in _points_by_image(paint, material_ids, uvs):
        try:
            decoded = details.decoded_images.get(image.key) or decode(image)
        except LostImage:
            lost.add(image.name)
            continue
        # An image belongs to one file, so its points are all linear or none is.
        levels = srgb.LINEAR if is_linear[rows[0]] else srgb.LEVELS
        row_wraps = wraps.take(material_ids[rows], axis=0)
        _cover(mixed, rows, look_up(decoded, uvs.take(rows, axis=0), row_wraps, levels), is_linear)
        # Free the image before the next is decoded.
        del decoded
    return lost


def _points_by_image(
    paint: Paint, material_ids: Array, uvs: Array
) -> Iterator[tuple[Image, Array]]:
    """Each image that some points need, and the rows of those points."""
    images = _images(paint)
    id_of_image = {key: image_id for image_id, key in enumerate(images)}
    image_of_material = np.full(len(paint.materials) + 1, -1)
    for number, material in enumerate(paint.materials):
        if material.texture:
            image_of_material[number] = id_of_image[material.texture.key]
    image_ids = image_of_material.take(material_ids)
    image_ids[np.isnan(uvs[:, 0])] = -1
    point_counts = np.bincount(image_ids + 1, minlength=len(images) + 1)[1:]
    for image_id, image in enumerate(images.values()):
        if point_counts[image_id]:
            yield image, np.flatnonzero(image_ids == image_id)


@kernel
def _cover(mixed: Array, rows: Array, layer: Array, is_linear: Array) -> None:
    """Lay colours over some rows of `mixed`. Linear ones multiply with it; others replace it."""
    for i in range(len(rows)):
        if np.isnan(layer[i, 0]):
            continue
        row = rows[i]
        for k in range(3):
            if is_linear[row] and not np.isnan(mixed[row, k]):
                mixed[row, k] *= layer[i, k]
            else:
                mixed[row, k] = layer[i, k]
