"""Leave out what is transparent, so that a leaf painted on a rectangle gets a leaf's outline.

A point is clear if its material's factor x its texture's alpha x its vertices' alpha is under the
material's cutoff. Here that is turned round: the factor and the vertices say how much alpha, from
0 to 255, the texture needs for the point to be opaque. No texture counts as an alpha of 255.
"""

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from modelnet_tool.formats.alpha_maps import alpha_at, alpha_ranges
from modelnet_tool.formats.images import (
    MAX_PIXELS,
    LostImage,
    alpha_channel,
    decode_if_it_has_alpha,
)
from modelnet_tool.formats.textures import wrap_codes
from modelnet_tool.geometry.interpolation import at_corners, interpolated
from modelnet_tool.geometry.sampling import OpacityTest
from modelnet_tool.geometry.surface import Samples, Surface
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import Image, ImageKey, Transparency
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note

if TYPE_CHECKING:
    import PIL.Image


def without_clear_faces(mesh: Mesh) -> tuple[Mesh, OpacityTest | None]:
    """The mesh without its wholly clear faces, and a test for points if any face is partly clear.

    A mesh that is clear all over counts as opaque. What was left out is in the mesh's notes.
    """
    transparency = mesh.details.transparency()
    if transparency is None:
        return mesh, None
    has_area = Surface(mesh).areas > 0
    alpha = _Alpha(transparency)
    is_clear, is_partly_clear = alpha.classify(has_area)

    details = copy.copy(mesh.details)
    details.decoded_images = alpha.decoded_images
    lost = tuple(f"{name} of {mesh.name}" for name in alpha.lost)
    mesh = mesh.updated(details=details).noting({Note.LOST_FILES: lost})
    if is_clear[has_area].all():
        return mesh.noting({Note.ALL_CLEAR: 1}), None

    if is_clear.any():
        mesh = mesh.without_triangles(is_clear).noting({Note.CLEAR_FACES: int(is_clear.sum())})
    if not is_partly_clear.any():
        return mesh, None
    return mesh.noting({Note.PARTLY_CLEAR_FACES: int(is_partly_clear.sum())}), alpha.is_opaque


class _Alpha:
    """A mesh's alpha, with its textures decoded.

    decoded_images: the textures that had alpha, kept for the colours.
    lost: the names of the textures that can't be read, and so count as opaque.
    """

    def __init__(self, transparency: Transparency) -> None:
        materials = transparency.materials
        self._material_ids = transparency.material_ids
        self._uvs = transparency.uvs
        self._vertex_alphas = transparency.alphas
        self._cutoffs = np.array([material.cutoff for material in materials])
        self._factors = np.array([material.factor for material in materials])
        self._wraps = wrap_codes(material.wrap for material in materials)
        self.decoded_images: dict[ImageKey, PIL.Image.Image] = {}
        self.lost: list[str] = []
        self._pixels_decoded = 0

        self._alpha_maps: list[Array] = []
        # For each material, its place in `_alpha_maps`, or -1.
        self._map_ids = np.full(len(materials), -1)
        map_id_of: dict[ImageKey, int] = {}
        for number, material in enumerate(materials):
            if material.texture is None or transparency.uvs is None or material.factor <= 0:
                continue
            if material.texture.key not in map_id_of:
                map_id_of[material.texture.key] = self._add_alpha_map(material.texture)
            self._map_ids[number] = map_id_of[material.texture.key]

    def classify(self, considered: Array) -> tuple[Array, Array]:
        """Which triangles of a (t,) bool mask are wholly clear, and which partly, as two masks."""
        triangle_ids = np.flatnonzero(considered & (self._material_ids >= 0))
        material_ids = self._material_ids[triangle_ids]

        # The most and the least texture alpha that any point of a triangle needs to be opaque.
        needs = np.empty((len(triangle_ids), 2))
        if self._vertex_alphas is None:
            needs[:] = self._needed(material_ids, None)[:, None]
        else:
            corner_alphas = at_corners(self._vertex_alphas, triangle_ids)[:, :, 0]
            needs[:, 0] = self._needed(material_ids, corner_alphas.min(axis=1))
            needs[:, 1] = self._needed(material_ids, corner_alphas.max(axis=1))

        # The least and the most alpha that the texture has under each triangle.
        ranges = np.full((len(triangle_ids), 2), 255, np.uint8)
        if self._uvs is not None and self._alpha_maps:
            corner_uvs = at_corners(self._uvs, triangle_ids)
            for alpha_map, rows, wraps in self._by_texture(material_ids, corner_uvs[:, 0]):
                ranges[rows] = alpha_ranges(alpha_map, corner_uvs[rows], wraps, needs[rows])

        is_clear = np.zeros(len(considered), np.bool_)
        is_clear[triangle_ids] = ranges[:, 1] < needs[:, 1]
        is_clear_somewhere = np.zeros(len(considered), np.bool_)
        is_clear_somewhere[triangle_ids] = ranges[:, 0] < needs[:, 0]
        return is_clear, is_clear_somewhere & ~is_clear

    def is_opaque(self, samples: Samples) -> Array:
        """(n,) bool: which of some points on the mesh are opaque."""
        material_ids = self._material_ids.take(samples.triangle_ids)
        texture_alphas = np.full(len(material_ids), 255.0)
        if self._uvs is not None and self._alpha_maps:
            point_uvs = interpolated(self._uvs, samples)
            for alpha_map, rows, wraps in self._by_texture(material_ids, point_uvs):
                texture_alphas[rows] = alpha_at(alpha_map, point_uvs.take(rows, axis=0), wraps)
        vertex_alphas = None
        if self._vertex_alphas is not None:
            vertex_alphas = interpolated(self._vertex_alphas, samples)[:, 0]
        return (material_ids < 0) | (texture_alphas >= self._needed(material_ids, vertex_alphas))

    def _needed(self, material_ids: Array, vertex_alphas: Array | None) -> Array:
        """(n,) float64: the least texture alpha that is opaque. A vertex alpha of NaN is none."""
        factors = self._factors.take(material_ids)
        if vertex_alphas is not None:
            factors *= np.nan_to_num(vertex_alphas, nan=1).clip(0, 1)
        # Without `abs`, a factor of -0 would give minus infinity, and so be opaque.
        with np.errstate(divide="ignore", over="ignore"):
            return 255 * (self._cutoffs.take(material_ids) / np.abs(factors))

    def _by_texture(self, material_ids: Array, uvs: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Each alpha map, with the rows that use it and their (n, 2) wrap codes."""
        map_ids = self._map_ids.take(material_ids)
        map_ids[(material_ids < 0) | np.isnan(uvs[:, 0])] = -1
        for map_id, alpha_map in enumerate(self._alpha_maps):
            rows = np.flatnonzero(map_ids == map_id)
            if len(rows):
                yield alpha_map, rows, self._wraps.take(material_ids[rows], axis=0)

    def _add_alpha_map(self, image: Image) -> int:
        """Decode an image, and give its place in `_alpha_maps`, or -1 if it is opaque or lost."""
        try:
            decoded = decode_if_it_has_alpha(image)
        except LostImage:
            self.lost.append(image.name)
            return -1
        if decoded is None:
            return -1
        self._pixels_decoded += decoded.width * decoded.height
        # Together, the images that are kept take no more memory than the largest one may.
        if self._pixels_decoded <= MAX_PIXELS:
            self.decoded_images[image.key] = decoded
        alpha_map = alpha_channel(decoded)
        if alpha_map.min() == 255:
            return -1
        self._alpha_maps.append(alpha_map)
        return len(self._alpha_maps) - 1
