"""The faces of a COLLADA <geometry>.

A mesh has lists of faces, such as <triangles>, each with one material. Every corner of a face has
several indices: one for each <input> of its list, such as the position or the normal.
"""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from modelnet_tool.formats.meshes.dae.document import (
    Document,
    damaged,
    indices,
    unread,
    whole_number,
)
from modelnet_tool.formats.meshes.faces import strip_triangles
from modelnet_tool.formats.meshes.scene import used_rows
from modelnet_tool.geometry.triangulate import corner_places, triangulate
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.mesh import Polygons

_STRIPS = ("tristrips", "trifans")
_FACE_LISTS = ("triangles", "polylist", "polygons", *_STRIPS)


class FaceList(NamedTuple):
    """One list of faces, cut into triangles.

    corners: (t, 3, k) int32, the k indices of each corner of each triangle.
    """

    element: Element
    corners: Array


class Geometry(NamedTuple):
    """A <geometry>, cut into triangles.

    mesh: the <mesh> element. vertices: (v, 3) float64.
    triangles: (t, 3) int32, those of all its face lists in turn.
    """

    mesh: Element
    vertices: Array
    triangles: Array
    face_lists: list[FaceList]


class _Faces(NamedTuple):
    """A list's faces as the file has them: (f,) corner counts, and (n, k) indices of corners."""

    element: Element
    sizes: Array
    corners: Array


def read_geometry(document: Document, geometry: Element) -> Geometry | None:
    """The triangles of a <geometry>, or None if it has no faces."""
    document.require_same_frame(geometry)
    for solid in ("brep", "convex_mesh"):
        if geometry.find(solid) is not None:
            raise unread(f"a {solid}", "export it as triangles")
    mesh = geometry.find("mesh")
    if mesh is None:
        return None
    found = [_read_faces(element) for element in mesh if element.tag in _FACE_LISTS]
    lists = [faces for faces in found if faces is not None]
    if not any((faces.sizes > 2).any() for faces in lists):
        return None

    link = mesh.find("vertices/input[@semantic='POSITION']")
    if link is None:
        raise damaged("a mesh has no positions")
    positions = document.source_values(link, mesh, 3, "positions")
    sizes = np.concatenate([faces.sizes for faces in lists], dtype=np.int32)
    corners = np.concatenate([faces.corners[:, vertex_offset(faces.element)] for faces in lists])
    rows, corners = used_rows(corners, len(positions))
    vertices = np.ascontiguousarray(positions[rows])
    triangles, places = _cut(vertices, Polygons(sizes, corners))
    return Geometry(mesh, vertices, triangles, _face_lists(lists, places))


def vertex_offset(face_list: Element) -> int:
    """Which of a corner's indices names its vertex."""
    vertex_input = face_list.find("input[@semantic='VERTEX']")
    if vertex_input is None:
        raise damaged(f"a <{face_list.tag}> has no VERTEX input")
    return whole_number(vertex_input, "offset", 0)


def _read_faces(element: Element) -> _Faces | None:
    """The faces of a list such as <triangles>, or None if it has none and claims none."""
    if element.find("ph/h") is not None:
        raise unread("a polygon with a hole", "export it as triangles")
    runs = [indices(run.text) for run in element.iter("p")]
    claimed_count = whole_number(element, "count", 0)
    if not any(map(len, runs)) and not claimed_count:
        return None
    offsets = [whole_number(link, "offset", 0) for link in element.findall("input")]
    width = 1 + max([vertex_offset(element), *offsets])
    if not runs or any(len(run) % width for run in runs):
        raise damaged(f"the indices of a <{element.tag}> don't fit its inputs")
    runs = [run.reshape(-1, width) for run in runs]
    if element.tag in _STRIPS:
        is_fan = element.tag == "trifans"
        runs = [run[strip_triangles(np.arange(len(run)), is_fan).ravel()] for run in runs]

    corners = np.concatenate(runs)
    if element.tag == "polylist":
        sizes = indices(element.findtext("vcount"))
    elif element.tag == "polygons":
        sizes = np.array([len(run) for run in runs])
    else:
        sizes = np.full(len(corners) // 3, 3)
    count = len(runs) if element.tag in _STRIPS else len(sizes)
    if (sizes < 0).any() or sizes.sum(dtype=np.int64) != len(corners) or count < claimed_count:
        raise damaged(f"the indices of a <{element.tag}> don't fit its counts")
    return _Faces(element, sizes, corners)


def _cut(vertices: Array, polygons: Polygons) -> tuple[Array, Array]:
    """The (t, 3) triangles of polygons, twice: as indices of `vertices`, and of their corners."""
    if not np.isfinite(vertices).all():
        # A face with such a vertex collapses onto it. The scene then counts it and leaves it out.
        is_finite = np.asarray(np.isfinite(vertices).all(axis=1))
        face_of_corner = np.arange(len(polygons.sizes)).repeat(polygons.sizes)
        is_lost = np.isin(face_of_corner, face_of_corner[~is_finite[polygons.corners]])
        corners = np.where(is_lost, np.int32(is_finite.argmin()), polygons.corners)
        polygons = Polygons(polygons.sizes, corners)
        stand_in = np.nan_to_num(vertices[is_finite.argmax()])
        vertices = np.where(is_finite[:, None], vertices, stand_in)
    mesh = triangulate(vertices, polygons)
    return mesh.triangles, corner_places(mesh)


def _face_lists(lists: list[_Faces], places: Array) -> list[FaceList]:
    """Give each list its triangles. `places` are (t, 3) indices among the corners of all lists."""
    face_lists = []
    first_triangle = first_corner = 0
    for faces in lists:
        triangle_count = int(np.maximum(faces.sizes - 2, 0).sum())
        own_places = places[first_triangle : first_triangle + triangle_count] - first_corner
        if triangle_count:
            face_lists.append(FaceList(faces.element, faces.corners.take(own_places, axis=0)))
        first_triangle += triangle_count
        first_corner += len(faces.corners)
    return face_lists
