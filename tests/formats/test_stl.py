import struct

import numpy as np
import pytest
import trimesh
from helpers import lump, write

from modelnet_tool import DataError, read_mesh

TRIANGLES = [[[0, 0, 0], [10, 0, 0], [0, 2, 0]], [[0, 0, 1], [8.625, 0, 1], [0, -1, 1]]]
FACETS = [
    " facet normal 0 0 1\n  outer loop\n"
    + "".join(f"   vertex {x:e} {y} {z}\n" for x, y, z in triangle)
    + "  endloop\n endfacet\n"
    for triangle in TRIANGLES
]
TEXT = f"solid a\n{''.join(FACETS)}endsolid a\n"


def binary(header=b"", count=2):
    facets = (struct.pack("<12fH", 0, 0, 1, *np.ravel(t), 0) for t in TRIANGLES)
    return header.ljust(80) + struct.pack("<I", count) + b"".join(facets)


SPELLINGS = {
    "text": TEXT,
    "capitals and CR": TEXT.upper().replace("\n", "\r"),
    "two words": TEXT.replace("end", "end "),
    "keywords as a name": TEXT.replace(" a\n", " vertex #1 facet é\n").encode("latin-1"),
    "several solids": f"solid\n{FACETS[0]}endsolid\nsolid\nendsolid\nsolid b\n{FACETS[1]}endsolid",
    "a padded name": TEXT.replace(" a\n", " a" + "\0" * 90 + "\n"),
    "one line": TEXT.replace("\n", " "),
    "NaN normals": TEXT.replace("normal 0 0 1", "normal nan -1.#IND ?"),
    "spare bytes after text": TEXT + "\x1a\0" * 200,
    "binary": binary(),
    "binary called solid": binary(b"solid a\nendsolid"),
    "a UTF-16 header": binary("a model".encode("utf-16")),
    "a spare line end": binary() + b"\r\n",
    "padding": binary() + bytes(100),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_triangles(name):
    mesh = read_mesh(write("m.stl", SPELLINGS[name]))
    assert mesh.vertices[mesh.triangles].tolist() == TRIANGLES and mesh.face_ids.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (TEXT[:-12], 15, "truncated"),
        (TEXT + "solid b\n" + FACETS[0], 24, "truncated"),
        (TEXT.replace(" 2 0", " x 0"), 6, "'x' is text"),
        (TEXT.replace(" 2 0", " nan 0"), 6, "finite"),
        (TEXT.replace(" 2 0", " 2"), 6, "2 numbers"),
        (TEXT.replace(".", ","), 4, "decimal comma"),
        (TEXT.replace("  endloop", "vertex 1 1 1\nendloop", 1), 7, "three vertices"),
        (TEXT.encode("utf-16"), 1, "UTF-16"),
        ("solid\nendsolid\n", 1, "no facets"),
        ("Not found", 1, "not a whole STL"),
        (binary()[:-3], None, "truncated"),
        (binary(count=2**32 - 1), None, "truncated"),
        (binary(count=1), None, "holds 2 triangles"),
        (binary().replace(b"\n", b"\r\n"), None, "binary mode"),
        (binary().replace(struct.pack("<f", 2), struct.pack("<f", np.nan)), None, "finite"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value)[-15:],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(content, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read_mesh(write("m.stl", content))
    assert caught.value.line == line


@pytest.mark.parametrize("kind", ["stl", "stl_ascii"])
def test_what_trimesh_writes_is_read(kind):
    solid = trimesh.Trimesh(*lump(0), process=False).subdivide().subdivide().subdivide()
    mesh = read_mesh(write("m.stl", solid.export(file_type=kind)))
    np.testing.assert_allclose(mesh.vertices[mesh.triangles], solid.triangles, rtol=1e-6)


def test_facet_colours_are_called_unreadable():
    for content in (binary(b"COLOR=\xff\0\0\xff"), binary()[:-2] + b"\x1f\x80"):
        assert read_mesh(write("m.stl", content)).details.paint().unreadable
    assert read_mesh(write("m.stl", binary()[:-2] + b"  ")).details.paint() is None
