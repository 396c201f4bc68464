"""Read glTF's default scene, as a viewer shows it before any animation."""

from collections.abc import Callable

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats import srgb
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.meshes import scene
from modelnet_tool.formats.meshes.gltf import materials
from modelnet_tool.formats.meshes.gltf.details import GltfDetails
from modelnet_tool.formats.meshes.gltf.document import Document
from modelnet_tool.formats.meshes.gltf.nodes import Nodes, Shown
from modelnet_tool.formats.meshes.gltf.primitives import Primitive
from modelnet_tool.formats.meshes.gltf.validity import refusing_bad_json
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note


def read_gltf(data: bytes, reading: Reading) -> Mesh | Cloud:
    """The faces in a .gltf or .glb file; or its points, if it has nothing else."""
    with refusing_bad_json():
        shown = list(Nodes(Document(data, reading.open)).shown())
        faces = [each for each in shown if len(each.piece.triangles)]
        points = [each for each in shown if not len(each.piece.triangles)]
        if points and not faces:
            return _cloud(points, reading)
        pieces = [each.piece for each in faces]
        mesh = scene.mesh_of(pieces)
        mesh.details = GltfDetails(pieces, [each.primitive for each in faces], mesh.triangles)
    if points:
        point_count = sum(len(piece.vertices) * len(piece.transforms) for _, piece in points)
        return mesh.noting({Note.LOOSE_POINTS: point_count})
    return mesh


def _cloud(shown: list[Shown], reading: Reading) -> Cloud:
    positions, _ = scene.flatten([each.piece for each in shown])
    columns = list(positions.T)
    names = ["x", "y", "z"]
    normals = _unless_damaged(_normals, shown)
    if normals is not None:
        columns.extend(normals.T)
        names += ["nx", "ny", "nz"]
    has_colors = any(each.primitive.has("COLOR_0") for each in shown)
    colors = _unless_damaged(_colors, shown) if has_colors else None
    if colors is not None:
        columns.extend(colors.T)
        names += ["red", "green", "blue"]
    cloud = cloud_from_columns(columns, names, reading)
    if has_colors and colors is None:
        return cloud.noting({Note.UNREADABLE_COLORS: ("a glTF's damaged COLOR_0",)})
    return cloud


def _unless_damaged(
    read: Callable[[list[Shown]], Array | None], shown: list[Shown]
) -> Array | None:
    """What `read` gives, or None if the values are damaged.

    Normals and colours may never be used, so damage to them must not spoil the positions.
    """
    try:
        with refusing_bad_json():
            return read(shown)
    except DataError:
        return None


def _normals(shown: list[Shown]) -> Array | None:
    """(n, 3) float64, if every primitive has normals and none has a skin."""
    pieces = []
    for primitive, piece in shown:
        if not primitive.has("NORMAL") or primitive.has("JOINTS_0"):
            return None
        # Normals turn by the inverse transpose, which is the cofactors over the determinant.
        rows = piece.transforms[:, :, :3]
        cofactors = np.cross(np.roll(rows, -1, axis=1), np.roll(rows, -2, axis=1))
        determinants = (cofactors * rows)[:, 0].sum(axis=1)
        turns = np.zeros_like(piece.transforms)
        turns[:, :, :3] = cofactors / determinants[:, None, None]
        pieces.append(piece._replace(vertices=primitive.values("NORMAL", (3,)), transforms=turns))
    normals, _ = scene.flatten(pieces)
    return normals


def _colors(shown: list[Shown]) -> Array:
    """The (n, 3) uint8 sRGB colours of all the points."""
    colors = []
    for primitive, piece in shown:
        one_copy = _colors_of_primitive(primitive, len(piece.vertices))
        colors.append(np.tile(one_copy, (len(piece.transforms), 1)))
    return np.concatenate(colors)


def _colors_of_primitive(primitive: Primitive, count: int) -> Array:
    colors = materials.vertex_colors(primitive)
    if "material" in primitive.json:
        look = materials.look_of(primitive)
        if colors is None or look.is_emissive:
            colors = np.ones((count, 3))
        colors = colors * np.array(look.material.color)
    if colors is None:
        return np.full((count, 3), srgb.GREY, np.uint8)
    return srgb.encode(colors)
