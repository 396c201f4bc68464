import numpy as np

from modelnet_tool import Mesh
from modelnet_tool.geometry.back_to_back import has_two_sides, repeated_faces
from modelnet_tool.geometry.distinct import first_equal
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.triangulate import triangulate
from modelnet_tool.model.mesh import Polygons

# A square, and the same square again with other indices and a -0.
VERTICES = np.array(2 * [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
VERTICES[4] = -0.0


def test_triangles_are_compared_by_position_from_any_corner():
    lines = [[0, 1, 1], [0, 1, 1]]
    mesh = Mesh(VERTICES, [[0, 1, 2], [5, 6, 4], [2, 1, 0], [4, 6, 5], [0, 2, 3], *lines])
    assert repeated_faces(mesh, Surface(mesh)) == (2, 1)
    assert has_two_sides(mesh)
    assert not has_two_sides(Mesh(VERTICES, [[0, 1, 2], [5, 6, 4], *lines]))


def test_polygons_are_compared_whole_however_they_are_cut():
    corners = np.array([0, 1, 2, 3, 5, 6, 7, 4, 3, 2, 1, 0, 0, 1, 2], np.int32)
    mesh = triangulate(VERTICES, Polygons(np.array([4, 4, 4, 3], np.int32), corners))
    assert repeated_faces(mesh, Surface(mesh)) == (1, 1)


def test_whole_numbers_too_large_for_a_float_stay_apart():
    rows = np.array([[2**60], [2**60 + 1], [2**60]])
    assert first_equal(rows).tolist() == [0, 1, 0]
