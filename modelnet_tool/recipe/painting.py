"""Give points on a mesh its base colour, and say what colours a mesh has."""

from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats import srgb
from modelnet_tool.formats.images import WRAPS, look_up
from modelnet_tool.geometry.back_to_back import on_facing_side
from modelnet_tool.geometry.surface import Samples
from modelnet_tool.kernels.compiled import kernel
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.details import CornerValues, Image, Material, Paint
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Notes, merged


def point_colors(mesh: Mesh, samples: Samples, normals: Array) -> tuple[Array, Notes]:
    """(n, 3) uint8 sRGB colours of points on a mesh, as seen from the side of their (n, 3) normals.

    The points must be where they were drawn: not yet normalised or turned.
    """
    paint = mesh.details.paint() or Paint()
    colors, lost = np.full((len(normals), 3), srgb.GREY, np.uint8), set(paint.lost)
    colorless = not _has_color(paint)
    if not colorless:
        samples = on_facing_side(mesh, samples, normals)
        # The last material stands for none, whose number is -1.
        materials = [*paint.materials, Material()]
        ids = np.full(len(normals), -1)
        if paint.material_ids is not None:
            ids = paint.material_ids.take(samples.triangle_ids)
        plain_colors = np.array([each.color or (np.nan,) * 3 for each in materials], np.float64)
        mixed = plain_colors.take(ids, axis=0)
        if paint.colors is not None:
            _cover(mixed, np.arange(len(ids)), _interpolated(paint.colors, samples), paint.linear)
        if paint.uvs is not None:
            lost |= _add_textures(mixed, materials, ids, _interpolated(paint.uvs, samples), paint)
        painted = ~np.isnan(mixed[:, 0])
        colors = srgb.encode(mixed, paint.linear)
        colors[~painted] = srgb.GREY
        colorless = bool(lost) and not painted.any()
    return colors, merged([{"colorless": int(colorless), "lost_files": tuple(lost)}])


def has_color(mesh: Mesh) -> bool:
    """Whether any face has a colour or a texture. No image is opened."""
    return mesh.details.has_vertex_colors or _has_color(mesh.details.paint() or Paint())


def describe_details(mesh: Mesh) -> dict[str, Any]:
    """A mesh's materials, textures (whether each is found), missing materials and groups."""
    paint = mesh.details.paint() or Paint()
    images = {each.texture.name: each.texture for each in paint.materials if each.texture}
    groups = mesh.details.parts("group")
    return {
        "has_color": _has_color(paint),
        "materials": sorted({each.name for each in paint.materials} - {""}),
        "textures": {name: _is_found(images[name]) for name in sorted(images)},
        "lost_materials": sorted(paint.lost),
        "groups": sorted(groups.names or ()) if groups else [],
    }


def _has_color(paint: Paint) -> bool:
    if paint.colors is not None or paint.material_ids is None:
        return paint.colors is not None
    textured = paint.uvs is not None
    colored = [bool(each.color or (each.texture and textured)) for each in paint.materials]
    return bool(np.array([*colored, False]).take(paint.material_ids).any())


def _is_found(image: Image) -> bool:
    try:
        image.read()
    except DataError:
        return False
    return True


def _add_textures(
    mixed: Array, materials: list[Material], ids: Array, uvs: Array, paint: Paint
) -> set[str]:
    """Cover the points' (n, 3) colours with their textures, and name those that are lost."""
    images = {each.texture.name: each.texture for each in materials if each.texture}
    numbers = {name: number for number, name in enumerate(images)}
    image_ids = np.array([numbers[m.texture.name] if m.texture else -1 for m in materials])[ids]
    image_ids[np.isnan(uvs[:, 0])] = -1
    wraps = np.array([[WRAPS.index(wrap) for wrap in each.wrap] for each in materials], np.uint8)
    levels, lost = srgb.LINEAR if paint.linear else srgb.LEVELS, set()
    for image, needed in zip(
        images.values(), np.bincount(image_ids + 1, minlength=len(images) + 1)[1:], strict=True
    ):
        if not needed:
            continue
        rows = np.flatnonzero(image_ids == numbers[image.name])
        try:
            own_uvs, own_wraps = uvs.take(rows, axis=0), wraps.take(ids[rows], axis=0)
            _cover(mixed, rows, look_up(image.read(), own_uvs, own_wraps, levels), paint.linear)
        except DataError:
            lost.add(image.name)
    return lost


def _interpolated(values: CornerValues, samples: Samples) -> Array:
    """(n, k) float64: finite, or a row of NaN where a corner has no usable value."""
    out = np.empty((len(samples.points), values.values.shape[1]))
    corners = plain(values.corners.take(samples.triangle_ids, axis=0), np.int32)
    _interpolate(plain(values.values, np.float64), corners, samples.barycentric, out)
    return out


@kernel
def _interpolate(values: Array, corners: Array, barycentric: Array, out: Array) -> None:
    for i in range(len(out)):
        a, b, c = corners[i, 0], corners[i, 1], corners[i, 2]
        usable = min(a, b, c) >= 0 and max(a, b, c) < len(values)
        for k in range(out.shape[1] if usable else 0):
            along, across = values[b, k] - values[a, k], values[c, k] - values[a, k]
            out[i, k] = values[a, k] + barycentric[i, 0] * along + barycentric[i, 1] * across
            usable &= np.isfinite(out[i, k])
        for k in range(0 if usable else out.shape[1]):
            out[i, k] = np.nan


@kernel
def _cover(mixed: Array, rows: Array, layer: Array, multiply: bool) -> None:
    """Lay colours over some rows of `mixed`. In both, NaN is no colour."""
    for i in range(len(rows)):
        for k in range(0 if np.isnan(layer[i, 0]) else 3):
            under = mixed[rows[i], k]
            mixed[rows[i], k] = layer[i, k] * (under if multiply and not np.isnan(under) else 1.0)
