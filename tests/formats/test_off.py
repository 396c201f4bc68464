import os
import struct
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from helpers import (
    ROOT,
    area_of,
    corner_colors,
    lump,
    off_text,
    report,
    rows_text,
    run,
    shell,
    write,
)
from hypothesis import given
from hypothesis import strategies as st

from modelnet_tool import DataError, read_cloud, read_mesh

VERTICES = [[0, 0, 0], [1.5, 0, 0], [0, -2, 0], [0, 0, 0.25]]
FACES = [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]
V = "0 0 0\n1.5 0 0\n0 -2 0\n0 0 0.25\n"
F = "3 0 1 2\n3 0 3 1\n3 0 2 3\n3 1 3 2\n"
CLEAN = f"OFF\n4 4 0\n{V}{F}"


def each_line(text, more):
    return text.replace("\n", f"{more}\n")


def binary(order, colours):
    faces = b"".join(struct.pack(f"{order}4i", 3, *face) + colours for face in FACES)
    return b"OFF BINARY\n" + struct.pack(f"{order}3i12f", 4, 4, 0, *np.ravel(VERTICES)) + faces


SPELLINGS = {
    "glued counts": f"OFF4 4 0\n{V}{F}",
    "counts on the keyword's line": f"OFF 4 4 6\n{V}{F}",
    "no edge count": f"OFF\n4 4\n{V}{F}",
    "a count a line": f"OFF\n4\n4\n0\n{V}{F}",
    "no keyword": f"4 4 0\n{V}{F}",
    "lower case": CLEAN.lower(),
    "lower-case normals": f"noff\n4 4 0\n{each_line(V, ' 0 0 1')}{F}",
    "a title": f"Tetrahedron, 2024\n\n{CLEAN}",
    "comments": f"# é\n\nOFF#a\n4 4 0 # b\n{each_line(V, '#1 2')}\n # 3 0 0 0\n{F}# end",
    "tabs and spaces": each_line(CLEAN.replace(" ", " \t  "), " \n\t"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "a BOM": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "floats": f"OFF\n4 4 0\n0. .0 +0\n15E-1 0e5 0\n0 -2.{'0' * 30} 0\n0 0 2.5D-01\n{F}",
    "extra columns": f"OFF\n4 4 0\n{each_line(V, ' 255 0 0')}{F}",
    "STCNOFF": f"STCNOFF\n4 4 0\n{each_line(V, ' 0 0 1 1 1 1 1 .5 .5')}{F}",
    "colours of two lengths": f"COFF\n4 4 0\n{each_line(V, ' 1 1 1')[:-1]} 1\n{F}",
    "NaN normals": f"NOFF\n4 4 0\n{each_line(V, ' nan -1.#IND00 inf')}{F}",
    "4OFF": f"4OFF\n4 4 0\n0 0 0 2\n3 0 0 2\n0 -1 0 .5\n0 0 1 4\n{F}",
    "nOFF": f"nOFF\n3\n4 4 0\n{V}{F}",
    "face colours": f"OFF\n4 4 0\n{V}{each_line(F, ' 0.5 1 0 1')}",
    "faces over lines": f"OFF\n4 4 0\n{V}" + F.replace(" ", "\n"),
    "edges": f"OFF\n4 4 2\n{V}{F}0 1\n1 2\n",
    "edges with sizes": f"{CLEAN}2 0 1\n2 1 2\n",
    "coloured edges": f"OFF\n4 4 2\n{V}{F}0 1 9\n2 0 9\n",
    "binary": binary(">", struct.pack(">i3f", 3, 1, 1, 1)),
    "pmp's binary": binary("<", b""),
}
# The text, the line at fault, and a word of the cause.
CORRUPT = {
    "empty": ("", 1, "empty"),
    "only a keyword": ("OFF\n", 1, "truncated"),
    "cut in the vertices": (CLEAN[:20], 4, "truncated"),
    "cut between faces": (CLEAN[:-8], 9, "truncated"),
    "cut in a face": (CLEAN[:-3], 10, "truncated"),
    "more faces": (CLEAN.replace("4 4 0", "4 3 0"), 10, "more faces"),
    "more faces, as many as the edges": (CLEAN.replace("4 4 0", "4 3 1"), 10, "more faces"),
    "more vertices": (CLEAN.replace("4 4 0", "3 4 0"), 6, "check the counts"),
    "a face counted as a vertex": (CLEAN.replace("4 4 0", "5 3 0"), 7, "4 numbers"),
    "more points": ("OFF\n2 0 0\n0 0 0\n1 0 0\n2 1 0\n", 5, "more faces or vertices"),
    "a missing coordinate": (CLEAN.replace("1.5 0 0", "1.5 0"), 4, "2 numbers"),
    "a split coordinate": (CLEAN.replace("1.5", "1 .5"), 4, "4 numbers"),
    "a missing corner": (CLEAN.replace("3 0 3 1", "3 0 3"), 8, "fewer"),
    "an index too large": (CLEAN.replace("0 2 3", "0 2 4"), 9, "vertex 4, but there are only 4"),
    "a negative index": (CLEAN.replace("0 2 3", "0 -1 3"), 9, "vertex -1"),
    "a fractional index": (CLEAN.replace("0 2 3", "0 1.5 3"), 9, "vertex 1.5"),
    "NaN": (CLEAN.replace("-2", "nan"), 5, "finite"),
    "NaN with CRLF": (CLEAN.replace("-2", "nan").replace("\n", "\r\n"), 5, "finite"),
    "overflow with CR": (CLEAN.replace("-2", "1e999").replace("\n", "\r"), 5, "finite"),
    "text": (CLEAN.replace("-2", "two"), 5, "'two' is text"),
    "decimal commas": (CLEAN.replace(".", ","), 4, "decimal comma"),
    "zero bytes": (CLEAN.replace("-2", "\0\0"), 5, "zero byte"),
    "UTF-16": (CLEAN.encode("utf-16"), 1, "UTF-16"),
    "UTF-16 with no mark": (CLEAN.encode("utf-16-le"), 1, "UTF-16"),
    "HTML": ("\n<!DOCTYPE html>\n<html>", 1, "HTML"),
    "LFS": ("version https://git-lfs.github.com/spec/v1\nsize 5", 1, "LFS"),
    "a scene": ("{ = " + CLEAN + "}", 1, "scene language"),
    "huge counts": ("OFF 2000000000 2000000000 0\n", 1, "too short"),
    "four dimensions": (f"nOFF 4\n4 4 0\n{each_line(V, ' 1')}{F}", 1, "4 dimensions"),
    "a vertex at infinity": (f"4OFF\n4 4 0\n{each_line(V, ' 0')}{F}", 3, "infinity"),
    "a bow tie": (off_text([[0, 0, 0], [1, 1, 0], [1, 0, 0], [0, 1, 0]], [range(4)]), 7, "crosses"),
    "no area": (off_text(np.eye(3), [[0, 1, 1]]), None, "no surface area"),
    "cut binary": (binary("<", b"")[:-4], None, "truncated"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_clean_mesh(name):
    mesh = read_mesh(write("m.off", SPELLINGS[name]))
    assert mesh.vertices.tolist() == VERTICES and mesh.triangles.tolist() == FACES


@pytest.mark.parametrize("name", CORRUPT)
def test_each_corrupt_file_is_refused_with_its_line_and_cause(name):
    text, line, cause = CORRUPT[name]
    with pytest.raises(DataError, match=cause) as caught:
        read_mesh(write("m.off", text))
    assert (caught.value.path, caught.value.line) == ("m.off", line)
    assert run("sample", "m.off", "c.npz", status=1).stderr.endswith(f"{caught.value}\n")


def test_the_reader_agrees_with_trimesh():
    path = write("m.off", off_text(*lump(0)))
    ours, theirs = read_mesh(path), trimesh.load_mesh(path, process=False)
    assert (ours.vertices == theirs.vertices).all() and (ours.triangles == theirs.faces).all()


def test_a_long_file_is_read_whole_and_its_faults_keep_their_lines():
    vertices = np.random.default_rng(0).normal(size=(30_000, 3)).round(5)
    faces = np.arange(30_000).reshape(-1, 3)
    text = off_text(vertices, faces).replace("\n", "\r\n")
    mesh = read_mesh(write("m.off", text))
    assert (mesh.vertices == vertices).all() and (mesh.triangles == faces).all()
    for word, cause in (("x", "'x' is text"), ("30000", "vertex 30000")):
        with pytest.raises(DataError, match=f"m.off:40002: .*{cause}"):
            read_mesh(write("m.off", text.replace(" 29999\r", f" {word}\r")))


def test_face_ids_count_the_files_faces():
    vertices = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    mesh = read_mesh(write("m.off", off_text(vertices, [[0], [0, 1, 2, 3], [0, 1], [1, 2, 3]])))
    assert mesh.face_ids.tolist() == [1, 1, 3] and mesh.face_count == 4


@given(st.lists(st.integers(1, 5), min_size=2, max_size=12), st.integers(0, 99), st.booleans())
def test_a_concave_polygon_is_covered_exactly(heights, start, backward):
    skyline = [(x + dx, h) for x, h in enumerate(heights) for dx in (0, 1)]
    outline = np.array([(0, 0), *skyline, (len(heights), 0)], float)[:: -1 if backward else 1]
    turn = trimesh.transformations.euler_matrix(start, 2 * start, 3 * start)[:3, :2]
    vertices = np.roll(outline, start, axis=0) @ turn.T
    mesh = read_mesh(write("m.off", off_text(vertices, [range(len(vertices))])))
    assert area_of(mesh) == pytest.approx(sum(heights))


@pytest.mark.parametrize("start", range(10))
def test_a_polygon_with_a_slit_to_a_hole_leaves_the_hole_open(start):
    ring = [(0, 0), (4, 0), (4, 4), (0, 4), (1, 1), (1, 3), (3, 3), (3, 1)]
    face = np.roll([0, 1, 2, 3, 0, 4, 5, 6, 7, 4], start)
    assert (
        area_of(read_mesh(write("m.off", off_text(np.pad(ring, ((0, 0), (0, 1))), [face])))) == 12
    )


def test_a_file_with_no_faces_is_a_cloud():
    write("c.off", f"NOFF\n4 0 0\n{rows_text(np.hstack([VERTICES, np.tile([0, 0, 2], (4, 1))]))}")
    facts = report("inspect", "c.off")
    assert (facts["kind"], facts["points"], facts["normals"]) == ("cloud", 4, True)


@pytest.mark.parametrize(
    ("keyword", "more"), [("COFF", " 255 51 0 255"), ("STCNOFF", " 0 0 1 1 .2 0 1 .5 .5")]
)
def test_vertex_colours_come_before_face_colours(keyword, more):
    text = f"{keyword}\n4 4 0\n{each_line(V, more)}{each_line(F, ' 0 0 1')}"
    details = read_mesh(write("m.off", text)).details
    assert details.has_vertex_colors
    np.testing.assert_allclose(corner_colors(details), np.tile([1, 0.2, 0], (4, 3, 1)))
    cloud = read_cloud(write("c.off", f"{keyword}\n4 0 0\n{each_line(V, more)}"))
    assert cloud.colors.tolist() == [[255, 51, 0]] * 4


def test_face_colours_follow_their_faces():
    text = f"OFF\n4 4 0\n{V}3 0 1 2 255 0 0\n3 0 3 1\n3 0\n2 3 0 255 0 9\n3 1 3 2 7\n"
    colors = corner_colors(read_mesh(write("m.off", text)).details)[:, 0]
    np.testing.assert_equal(colors, [[1, 0, 0], [np.nan] * 3, [0, 1, 0], [np.nan] * 3])
    data = binary(">", struct.pack(">i4f", 4, 0.5, 0.25, 1, 1))
    assert (corner_colors(read_mesh(write("m.off", data)).details) == [0.5, 0.25, 1]).all()
    assert read_mesh(write("m.off", CLEAN)).details.paint() is None


def test_each_face_has_its_own_range_of_colours():
    faces = "3 0 1 2 255 51 0\n3 0 3 1 1 0.2 0 255\n3 0 2 3 0 0 1\n3 1 3 2 0 0 1 255\n"
    details = read_mesh(write("m.off", f"OFF\n4 4 0\n{V}{faces}")).details
    expected = [[1, 0.2, 0], [1, 0.2, 0], [0, 0, 1], [0, 0, 1 / 255]]
    np.testing.assert_allclose(corner_colors(details)[:, 0], expected)
    assert not details.paint().unreadable


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (f"OFF\n4 4 0\n{V}{each_line(F, ' 7')}", "colour map"),
        (f"COFF\n4 4 0\n{each_line(V, ' 7')}{F}", "colour map"),
        (f"OFF\n4 4 0\n{V}{each_line(F, ' 300 0 0')}", "out of range"),
        (f"COFF\n4 4 0\n{each_line(V, ' -1 0 0 1')}{F}", "out of range"),
    ],
)
def test_colours_that_cannot_be_read_are_called_that(text, word):
    paint = read_mesh(write("m.off", text)).details.paint()
    assert paint.colors is None and word in paint.unreadable[0]


def test_a_binary_face_with_a_colour_count_of_zero_has_no_colour():
    assert read_mesh(write("m.off", binary(">", struct.pack(">i", 0)))).details.paint() is None


def test_input_past_a_limit_is_refused_under_a_memory_cap():
    resource = pytest.importorskip("resource")

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    write("counts.off", CORRUPT["huge counts"][0])
    assert "too short" in shell("sample", "counts.off", "c.npz", status=1, preexec_fn=cap).stderr
    os.truncate(write("big.off", CLEAN), 5 << 30)
    assert "4 GiB" in shell("sample", "big.off", "c.npz", status=1, preexec_fn=cap).stderr
    assert "limit" in run("sample", "big.off", "c.npz", "--points", 30_000_000, status=2).stderr


def test_mutated_files_never_crash_or_read_out_of_bounds():
    command = [sys.executable, ROOT / "tests/formats/fuzz.py", "3000"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    read, refused = map(int, done.stdout.split())
    assert read > 500 and refused > 500
