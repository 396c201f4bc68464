"""Give points on a mesh the labels of its parts, and find parts that are marked by colour."""

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import frame
from modelnet_tool.geometry.surface import Samples
from modelnet_tool.messages import Flag, some
from modelnet_tool.model.arrays import Array, plain
from modelnet_tool.model.details import Paint, Parts
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.recipe.painting import corner_colors, has_readable_color, used_materials


def point_parts(parts: Parts, mesh: Mesh, samples: Samples) -> Array:
    """(n,) int32: each point's label, taken from its face or from that face's nearest vertex."""
    if parts.on_vertices:
        return plain(parts.labels.take(_nearest_vertices(mesh, samples)), np.int32)
    return plain(parts.labels.take(samples.triangle_ids), np.int32)


def parts_by_color(mesh: Mesh) -> Parts | None:
    """A part for each colour, named as "#c81e28". None if the mesh has no colour.

    The parts are on the triangles if each has one colour, and otherwise on the vertices. Faces with
    no colour are grey, as their points would be.
    """
    paint = mesh.details.paint() or Paint()
    _require_plain_colors(paint)
    if not has_readable_color(paint):
        return None
    codes = color_codes(corner_colors(paint, len(mesh.triangles)))
    on_vertices = bool((codes != codes[:, :1]).any())
    codes = _on_vertices(mesh, codes) if on_vertices else codes[:, 0]
    return parts_of_codes(codes, on_vertices)


def color_codes(colors: Array) -> Array:
    """(...,) int32 numbers 0xRRGGBB, for (..., 3) uint8 colours."""
    red, green, blue = np.moveaxis(colors.astype(np.int32), -1, 0)
    return red << 16 | green << 8 | blue


def parts_of_codes(codes: Array, on_vertices: bool = False) -> Parts:
    """A part for each different one of (n,) colour codes."""
    distinct, labels = np.unique(codes, return_inverse=True)
    names = tuple(f"#{code:06x}" for code in distinct.tolist())
    return Parts(labels.astype(np.int32), names, on_vertices)


def _require_plain_colors(paint: Paint) -> None:
    """Refuse a mesh whose colours are in textures, or are not all known."""
    by_material = Flag("parts", "material")
    if paint.uvs and any(material.texture for material in used_materials(paint)):
        raise DataError(
            "it has textured faces, which have no one colour to name a part by; use "
            + by_material
            + ", or bake the texture into vertex colours"
        )
    unread_files_and_colors = [*paint.lost, *paint.unreadable]
    if unread_files_and_colors:
        unread = some(unread_files_and_colors)
        raise DataError(
            f"its parts can't be told by colour, since {unread} can't be read; "
            "export it again with plain colours, or use " + Flag("parts", "group")
        )


def _on_vertices(mesh: Mesh, codes: Array) -> Array:
    """(v,) colour codes from the (t, 3) at corners. The first corner to use a vertex decides."""
    # Readers remove a triangle by giving it one vertex three times. Its colours must not count.
    is_kept = (mesh.triangles != mesh.triangles[:, :1]).any(axis=1)
    used, first_corners = np.unique(mesh.triangles[is_kept], return_index=True)
    codes_of_used = codes[is_kept].ravel()[first_corners]
    # An unused vertex must not add a colour of its own.
    any_used_code = codes[is_kept.argmax(), 0]
    result = np.full(len(mesh.vertices), any_used_code)
    result[used] = codes_of_used
    return result


def _nearest_vertices(mesh: Mesh, samples: Samples) -> Array:
    """(n,) for each point, the nearest vertex of its face."""
    if mesh.polygons is None:
        corners = mesh.triangles.ravel()
        sizes = np.full(len(samples.points), 3)
        starts = 3 * samples.triangle_ids
    else:
        # A polygon's nearest vertex need not be a corner of the point's own triangle.
        faces = mesh.face_ids[samples.triangle_ids]
        corners = mesh.polygons.corners
        sizes = mesh.polygons.sizes[faces]
        starts = np.cumsum(mesh.polygons.sizes, dtype=np.int64)[faces] - sizes

    # Distances are scaled to about 1, so that their squares neither overflow nor vanish.
    _, factor = frame(mesh.vertices)
    nearest = corners[starts]
    nearest_squares = np.full(len(starts), np.inf)
    rows = np.arange(len(starts))
    for k in range(sizes.max()):
        # Try the k-th corner, for the points whose faces have more than k corners.
        rows = rows[sizes[rows] > k]
        vertices = corners[starts[rows] + k]
        x, y, z = ((mesh.vertices[vertices] - samples.points[rows]) * factor).T
        squares = x * x + y * y + z * z
        is_nearer = squares < nearest_squares[rows]
        nearest[rows[is_nearer]] = vertices[is_nearer]
        nearest_squares[rows[is_nearer]] = squares[is_nearer]
    return nearest
