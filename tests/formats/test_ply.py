import pickle
import struct
import tracemalloc

import numpy as np
import pytest
import trimesh
from helpers import area_of, at_corners, corner_colors, lump, write
from test_obj import HOOK

from modelnet_tool import DataError, read_cloud, read_mesh
from modelnet_tool.formats.files import parse, read_shape
from modelnet_tool.formats.reading import Reading

ENCODINGS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
CODES = {"uchar": "B", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d"}
XYZ, INDICES = "float x,float y,float z", "list uchar int vertex_indices"
VERTEX = ("vertex", XYZ, [(x, y, 0) for x, y in HOOK])
FACES = [[0, 1, 7], [0, 1, 6], list(range(8)), [0, 1], [0, 1, 6, 7]]
MIXED = [VERTEX, ("face", INDICES, [(face,) for face in FACES])]
# Its texture coordinates are a quarter of x and y, and a face's label and red are its index.
RICH = [
    ("camera", "list ushort double view,float focal", [([1, 2], 3), ([], 4)]),
    ("nothing", "", [(), ()]),
    (
        "vertex",
        "double z,list uchar uchar seen,float nx,int y,float x,int label",
        [(0, [1] * y, np.nan, y, x, 9) for x, y in HOOK],
    ),
    (
        "face",
        "uchar red,uchar green,uchar blue,list uchar float texcoord,"
        "list int uint vertex_index,int texnumber,float scalar_label",
        [
            (k, 0, 255, [c / 4 for i in face for c in HOOK[i] if k], face, k % 2, k)
            for k, face in enumerate(FACES)
        ],
    ),
    ("edge", "int vertex1,int vertex2", [(0, 1)]),
]
STRIPS = [
    ("vertex", XYZ, [(x, y, 0) for x in range(4) for y in (1, 0)]),
    (
        "tristrips",
        "list int int vertex_indices",
        [([0, 1, 2, -1, 1, 1, 2, 3, 4],), ([4, 5, 6, 7],)],
    ),
]
SCAN = [
    (
        "vertex",
        f"{XYZ},uchar red,uchar green,uchar blue,uchar alpha",
        [(1, 2, 3, 1, 0, 0, 255), (np.nan, 0, 0, 0, 0, 0, 0), (4, 5, 6, 0, 1, 1, 255)],
    ),
    ("face", "", []),
    ("camera", "float focal", [(1,)]),
]


def ply(elements, encoding="ascii", comments=""):
    """Each element is a name, its properties with commas between them, and its records."""
    header, body = f"ply\nformat {encoding} 1.0\n{comments}", b""
    for name, properties, records in elements:
        fields = [text.split() for text in properties.split(",") if text]
        header += f"element {name} {len(records)}\n"
        header += "".join(f"property {' '.join(words)}\n" for words in fields)
        for record in records:
            codes, numbers = ENCODINGS[encoding], []
            for words, value in zip(fields, record, strict=True):
                if words[0] == "list":
                    codes += CODES[words[1]] + CODES[words[2]] * len(value)
                    numbers += [len(value), *value]
                else:
                    codes, numbers = codes + CODES[words[0]], [*numbers, value]
            text = " ".join(map(str, numbers)).encode() + b"\n"
            body += text if encoding == "ascii" else struct.pack(codes, *numbers)
    return f"{header}end_header\n".encode("latin-1") + body


TEXT, BINARY = ply(MIXED), ply(MIXED, "binary_little_endian")
SPELLINGS = {
    **{name: ply(MIXED, name) for name in ENCODINGS},
    **{f"rich {name}": ply(RICH, name) for name in ENCODINGS},
    "blank lines": TEXT.replace(b"\n", b"\r\n\r\n"),
    "CR": TEXT.replace(b"\n", b"\r"),
    "a BOM": b"\xef\xbb\xbf" + TEXT,
    "comments": ply(MIXED, "binary_big_endian", "comment é\0 end_header\nMade by me\nobj_info 1\n"),
    "a comment among the numbers": TEXT.replace(b"3 4 0\n", b"3 4 0\ncomment 1 2\n"),
    "spare bytes after text": TEXT + b"end\n\x1a\0\xff1",
    "spare bytes": BINARY + b"\r\n\xff",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_mesh(name):
    mesh = read_mesh(write("m.ply", SPELLINGS[name]))
    assert mesh.vertices.tolist() == [[x, y, 0] for x, y in HOOK]
    assert mesh.polygons.corners.tolist() == [corner for face in FACES for corner in face]
    assert mesh.face_ids.tolist() == [0, 1, *[2] * 6, 4, 4] and area_of(mesh) == 8 + 8 + 10 + 16


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_what_trimesh_writes_is_read(encoding):
    solid = trimesh.Trimesh(*lump(0), process=False)
    solid.visual.face_colors = colors = np.random.default_rng(0).integers(0, 256, (80, 3))
    mesh = read_mesh(write("m.ply", solid.export(file_type="ply", encoding=encoding)))
    np.testing.assert_allclose(mesh.vertices[mesh.triangles], solid.triangles, rtol=1e-6)
    if encoding == "binary":
        np.testing.assert_allclose(corner_colors(mesh.details)[:, 2] * 255, colors)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_strips_are_wound_one_way(encoding):
    mesh = read_mesh(write("m.ply", ply(STRIPS, encoding)))
    assert mesh.triangles.tolist() == [[0, 1, 2], [2, 1, 3], [2, 3, 4], [4, 5, 6], [6, 5, 7]]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_with_no_faces_is_a_cloud(encoding):
    cloud = read_cloud(write("c.ply", ply(SCAN, encoding)))
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]] and cloud.parts is None
    assert cloud.colors.tolist() == [[1, 0, 0], [0, 1, 1]]
    assert cloud.notes == {"no_return": 1, "unused": ("alpha",)}
    assert read_cloud("c.ply", "x,y,z,-,label").parts.tolist() == [0, 1]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_values_of_faces_follow_the_triangles(encoding):
    comments = "comment TextureFile a b.png\ncomment TextureFile c.png \n"
    mesh = pickle.loads(pickle.dumps(read_mesh(write("m.ply", ply(RICH, encoding, comments)))))
    paint = mesh.details.paint()
    write("a b.png", "image")
    assert paint.materials[0].texture.read() == b"image" and paint.materials[1].name == "c.png"
    assert (paint.material_ids == mesh.face_ids % 2).all()
    expected = mesh.vertices[mesh.triangles][..., :2] / 4 * [1, -1] + [0, 1]
    expected[0] = np.nan
    np.testing.assert_equal(at_corners(paint.uvs), expected)
    np.testing.assert_allclose(at_corners(paint.colors)[:, 1, 0] * 255, mesh.face_ids)
    parts = mesh.details.parts("label")
    assert (parts.labels == mesh.face_ids).all() and not parts.on_vertices
    assert not mesh.details.has_vertex_colors and mesh.details.parts("group") is None


def test_values_of_vertices_are_read():
    properties = f"{XYZ},float s,float t,float red,float green,float blue,float part"
    vertex = ("vertex", properties, [(x, y, 0, x, y, x / 4, y / 4, 0, x) for x, y in HOOK])
    data = ply([vertex, MIXED[1]], comments="comment TextureFile a.png\n")
    mesh = read_mesh(write("m.ply", data))
    corners, parts = mesh.vertices[mesh.triangles], mesh.details.parts("label")
    assert mesh.details.has_vertex_colors and (corner_colors(mesh.details) == corners / 4).all()
    assert (at_corners(mesh.details.paint().uvs) == corners[..., :2] * [1, -1] + [0, 1]).all()
    assert parts.on_vertices and (parts.labels == mesh.vertices[:, 0]).all()
    spoilt = read_mesh(write("m.ply", data.replace(b" 0 3\n", b" 0 nan\n")))
    with pytest.raises(DataError, match="part holds NaN"):
        spoilt.details.parts("label")


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (TEXT[:40], 1, "truncated"),
        (TEXT[:-10], 21, "truncated"),
        (TEXT[:-3], 22, "truncated"),
        (TEXT + b"3 0 1 2\n", 23, "more lines"),
        (TEXT.replace(b"3 4 0", b"3 4"), 12, "2 numbers"),
        (TEXT.replace(b"3 0 1 6", b"3 0 1 6 2"), 19, "5 numbers"),
        (TEXT.replace(b"3 0 1 6", b"3 0 1 6.5"), 19, "vertex 6.5"),
        (TEXT.replace(b"3 0 1 6", b"3 0 1 8"), 19, "vertex 8"),
        (TEXT.replace(b"3 0 1 6", b"3 0 1 -1"), 19, "vertex -1"),
        (TEXT.replace(b"3 4 0", b"3 nan 0"), 12, "finite"),
        (TEXT.replace(b"3 4 0", b"3 4,5 0"), 12, "decimal comma"),
        (TEXT.replace(b"float y", b"real y"), 5, "'real' is not a PLY type"),
        (TEXT.replace(b"property float y", b"propery float y"), 5, "not a keyword"),
        (TEXT.replace(b"vertex 8", b"vertex 9"), 18, "counts"),
        (BINARY[:-1], None, "after 4 of its 5 face"),
        (BINARY.replace(b"face 5", b"face 5000000000000"), None, "truncated"),
        (
            ply([("vertex", XYZ, [(8.625, 1, 2)] * 3)], "binary_big_endian").replace(
                b"\n", b"\r\n"
            ),
            None,
            "binary mode",
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_refused_with_its_line_and_cause(content, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read_mesh(write("m.ply", content))
    assert caught.value.line == line


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_property_of_the_faces_or_vertices_gives_parts(encoding):
    properties = f"{XYZ},float nx,float ny,float nz,float scalar_Tooth"
    vertex = ("vertex", properties, [(x, y, 0, 0, 0, 1, x) for x, y in HOOK])
    face = ("face", f"{INDICES},ushort Object_ID", [(f, 10 * k) for k, f in enumerate(FACES)])
    mesh = read_mesh(write("m.ply", ply([vertex, face], encoding)))
    assert mesh.details.field_names() == ("Object_ID", "scalar_Tooth")
    objects = mesh.details.parts("object_id")
    assert not objects.on_vertices and (objects.labels == 10 * mesh.face_ids).all()
    teeth = mesh.details.parts("tooth")
    assert teeth.on_vertices and teeth.labels.tolist() == [x for x, _ in HOOK]
    assert mesh.details.parts("label") is None and mesh.details.parts("jaw") is None


def test_two_properties_that_could_be_the_label_are_refused_with_a_way_to_choose():
    vertex = ("vertex", f"{XYZ},int class,int part", [(x, y, 0, x, y) for x, y in HOOK])
    details = read_mesh(write("m.ply", ply([vertex, MIXED[1]]))).details
    with pytest.raises(DataError, match='parts="part"'):
        details.parts("label")
    assert details.parts("part").labels.tolist() == [y for _, y in HOOK]


def test_packed_colours_are_called_unreadable():
    vertex = ("vertex", f"{XYZ},uint rgba", [(x, y, 0, 255) for x, y in HOOK])
    paint = read_mesh(write("m.ply", ply([vertex, MIXED[1]]))).details.paint()
    assert paint.unreadable == ("the property rgba",)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("first", [[], RICH[:1]], ids=["alone", "after a camera"])
def test_a_cloud_takes_the_fields_that_were_asked_for(encoding, first):
    vertex = ("vertex", f"{XYZ},float heat,int tooth", [(1, 2, 3, 0.5, 7), (4, 5, 6, 0.25, 9)])
    cloud = read_shape(write("c.ply", ply([*first, vertex], encoding)), None, "tooth", ("heat",))
    assert cloud.fields["heat"].tolist() == [0.5, 0.25] and cloud.parts.tolist() == [7, 9]


def long_scan(encoding, repeats):
    """A thousand coloured points so many times over, and a camera. Gives the file and its rows."""
    rng = np.random.default_rng(0)
    points = rng.integers(1, 2**16, (1000, 3)) / 64
    rows = [(*p, *c) for p, c in zip(points, rng.integers(0, 256, (1000, 3)), strict=True)]
    vertex = ("vertex", f"{XYZ},uchar red,uchar green,uchar blue", rows)
    body = ply([vertex], encoding).partition(b"end_header\n")[2]
    data = ply([vertex, SCAN[2]], encoding).replace(b"vertex 1000", b"vertex %d000" % repeats)
    return data.replace(body, body * repeats), np.tile(rows, (repeats, 1))


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_a_large_cloud_needs_little_memory_besides_its_file(encoding):
    data, rows = long_scan(encoding, 1000)
    parse(ply(SCAN, encoding), ".ply", "", Reading(None))
    tracemalloc.start()
    try:
        cloud = parse(data, ".ply", "", Reading(None))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (cloud.points == rows[:, :3]).all() and (cloud.colors == rows[:, 3:]).all()
    assert peak < 40 * len(rows)


@pytest.mark.parametrize(
    "content",
    [*SPELLINGS.values(), *(ply([*RICH[:k], *SCAN], e) for k in (0, 1) for e in ENCODINGS)],
    ids=lambda _: "",
)
def test_a_mapped_file_gives_what_its_bytes_give(content, monkeypatch):
    expected = parse(content, ".ply", "m", Reading(None))
    monkeypatch.setattr("modelnet_tool.formats.reading.LEAST_MAPPED_BYTES", 1)
    shape = pickle.loads(pickle.dumps(read_shape(write("m.ply", content))))
    for name in ("points", "colors", "vertices", "triangles"):
        np.testing.assert_equal(getattr(shape, name, None), getattr(expected, name, None))


@pytest.mark.parametrize(
    ("last_lines", "line", "cause"),
    [
        ([b"1 2 3 4 5", b"1"], 60_012, "5 numbers.*mend it"),
        ([b"1 x 3 4 5 6", b"1"], 60_012, "'x' is text"),
        ([b"1 2 3 4"], 60_012, "4 numbers.*truncated"),
        ([b"\0" * 9, b"1 2 3 4 5 6", b"1"], 60_011, "after 59,999 of its 60,000 vertex"),
        ([], 60_011, "after 59,999 of its 60,000 vertex"),
        ([b"1 2 3 4 5 6"], 60_012, "after 0 of its 1 camera"),
        ([b"1 2 3 4 5 6", b"1", b"2"], 60_014, "more lines"),
    ],
)
def test_a_fault_far_into_a_text_cloud_keeps_its_line(last_lines, line, cause):
    lines = long_scan("ascii", 60)[0].splitlines()[:-2]
    with pytest.raises(DataError, match=cause) as caught:
        read_cloud(write("c.ply", b"\n".join(lines + last_lines)))
    assert caught.value.line == line


def test_a_text_value_that_its_declared_type_cannot_hold_is_kept():
    data = long_scan("ascii", 60)[0].replace(b"uchar blue", b"uchar label")
    lines = data.splitlines()
    lines[-2] = b"1 2 3 4 5 -70000"
    expected = [int(line.split()[-1]) for line in lines[12:-1]]
    assert read_cloud(write("c.ply", b"\n".join(lines))).parts.tolist() == expected
