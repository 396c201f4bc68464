"""What all the readers of OFF, OBJ, PLY and STL do alike: faces that are not finite, and notes."""

import struct

import numpy as np
import pytest
from helpers import area_of, off_text, rows_text, write
from test_ply import INDICES, XYZ, ply

from modelnet_tool import DataError, read_mesh
from modelnet_tool.formats.meshes.faces import drop_non_finite
from modelnet_tool.model.notes import Note

SUFFIXES = ["off", "obj", "text.ply", "binary.ply", "text.stl", "binary.stl"]


def loose_triangles(count, bad_value):
    """Triangles of area 1 in a row, far from the origin. One corner of the eighth is spoilt."""
    corners = np.array([[0.0, 0, 9], [1, 0, 9], [0, 2, 9]]) + np.arange(count)[:, None, None] * [
        1,
        0,
        0,
    ]
    corners[7, 1, 1] = bad_value
    return corners


def saved(corners, suffix):
    vertices = corners.reshape(-1, 3).tolist()
    faces = np.arange(len(vertices)).reshape(-1, 3)
    if suffix == "off":
        content = off_text(vertices, faces)
    elif suffix == "obj":
        lines = [f"v {line}" for line in rows_text(vertices).splitlines()]
        content = "\n".join(lines + [f"f {a} {b} {c}" for a, b, c in faces + 1])
    elif suffix.endswith("ply"):
        elements = [("vertex", XYZ, vertices), ("face", INDICES, [(f,) for f in faces.tolist()])]
        content = ply(elements, "ascii" if suffix == "text.ply" else "binary_little_endian")
    elif suffix == "text.stl":
        content = "solid\n"
        for triangle in corners:
            content += "facet\n" + "".join(f"vertex {x} {y} {z}\n" for x, y, z in triangle)
        content += "endsolid\n"
    else:
        facets = [struct.pack("<12fH", 0, 0, 1, *triangle.ravel(), 0) for triangle in corners]
        content = bytes(80) + struct.pack("<I", len(facets)) + b"".join(facets)
    return write(f"m.{suffix}", content)


@pytest.mark.parametrize("bad_value", [np.nan, -np.inf])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_under_one_face_in_a_thousand_that_is_not_finite_is_left_out(suffix, bad_value):
    corners = loose_triangles(1001, bad_value)
    mesh = read_mesh(saved(corners, suffix))
    assert mesh.notes == {Note.NOT_FINITE_FACES: 1}
    assert area_of(mesh) == 1000
    assert (mesh.vertices[mesh.triangles[8:]] == corners[8:]).all()
    assert mesh.vertices.min(axis=0).tolist() == [0, 0, 9]


@pytest.mark.parametrize(
    ("suffix", "line"), list(zip(SUFFIXES, [25, 23, 32, None, 32, None], strict=True))
)
def test_one_face_in_a_thousand_that_is_not_finite_is_refused_with_its_line(suffix, line):
    with pytest.raises(DataError, match=r"\[8.0, nan, 9.0\].*1 of 1,000 faces") as caught:
        read_mesh(saved(loose_triangles(1000, np.nan), suffix))
    assert caught.value.line == line


def test_a_polygon_that_is_not_finite_goes_whole_and_counts_once():
    vertices = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [np.nan, 2, 0]]
    faces = [[0, 1, 2, 3, 4], *[[0, 1, 2, 3]] * 1000]
    mesh = read_mesh(write("m.off", off_text(vertices, faces)))
    assert mesh.notes == {Note.NOT_FINITE_FACES: 1}
    assert area_of(mesh) == 1000


def test_a_clean_mesh_is_not_copied():
    vertices = np.eye(3)
    triangles = np.int32([[0, 1, 2]])
    same_vertices, same_triangles, dropped = drop_non_finite(vertices, triangles)
    assert same_vertices is vertices and same_triangles is triangles and dropped == 0
