"""Reading an entry from its files: companions, a file for each part, and files that we wrote."""

import hashlib
import io
import pickle

import numpy as np
import pytest
from helpers import off_text, rows_text, write

from modelnet_tool.errors import DataError
from modelnet_tool.model.history import History
from modelnet_tool.model.notes import Note
from modelnet_tool.sources.entry import Entry, Stored
from modelnet_tool.sources.readers.file_reader import FileReader
from modelnet_tool.sources.store import Store

TRIANGLE = off_text([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
POINTS = np.array([[1, 2, 3], [4, 5.5, 6], [7, 8, 9.5]])
UP = np.tile([0, 0, 1], (3, 1))


def entry_of(files, **fields):
    """The entry `a/m` of these files, which are written under `set/a`."""
    for name, content in files.items():
        write(f"set/a/{name}", content)
    listed = {file.path: file for file in Store.at("set").files()}
    own = tuple(listed[f"a/{name}"] for name in files)
    return Entry("a", "train", "m", "a/m", own, 0, **fields)


def read(entry, opened=None, **options):
    return FileReader(Store.at("set"), **options).read(entry, opened)


def read_parts(files, **options):
    part_names = tuple(name.partition(".")[0].partition("_")[0] for name in files)
    return read(entry_of(files, part_names=part_names), **options)


def read_stored(name, content, attributes, sha256=None):
    content = content.encode() if isinstance(content, str) else content
    sha256 = sha256 or hashlib.sha256(content).hexdigest()
    stored = Stored(History(center="box"), (1, 2, 3), 4.0, sha256, attributes)
    return read(entry_of({name: content}, stored=stored))


def test_a_plain_mesh_needs_no_search_for_other_files(monkeypatch):
    entry = entry_of({"file.off": TRIANGLE})
    monkeypatch.delattr(Store, "find")
    assert read(entry).name == "m"


def test_each_search_for_a_companion_is_recorded_even_if_it_finds_nothing():
    write("set/a/m.mtl", "newmtl red\nKd 1 0 0\n")
    obj = "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl red\nf 1 2 3\n"
    opened = {}
    mesh = read(entry_of({"m.obj": obj}), opened, parts="auto")
    assert opened == {("a", "m.seg"): None}
    assert pickle.loads(pickle.dumps(mesh)).details.paint().materials[0].color == (1, 0, 0)
    mesh.details.paint()
    assert opened["a", "m.mtl"].path == "a/m.mtl"


def test_a_missing_file_of_labels_is_named():
    with pytest.raises(DataError, match=r"set/labels/a/train/m\.txt"):
        read(entry_of({"m.off": TRIANGLE}), parts="labels/{class}/{split}/{name}.txt")


def test_mesh_files_become_the_parts_of_one_mesh():
    mesh = read_parts({"seat.off": TRIANGLE, "leg_1.off": TRIANGLE, "leg_2.off": TRIANGLE})
    parts = mesh.details.parts("label")
    assert [parts.names[label] for label in parts.labels] == ["seat", "leg", "leg"]
    assert (mesh.name, mesh.history.axes, len(mesh.vertices)) == ("m", "x,z,y", 9)


def test_which_way_is_up_is_not_known_of_files_whose_formats_differ_in_it():
    obj = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
    assert read_parts({"seat.off": TRIANGLE, "leg.obj": obj}).history.axes is None


def test_cloud_files_are_joined_and_what_only_some_have_is_filled_in():
    cloud = read_parts(
        {
            "wall_1.txt": "x y z nx ny nz\n" + rows_text(np.c_[POINTS, UP]),
            "door.txt": "x y z r g b\n" + rows_text(np.c_[POINTS + 10, 200 * UP]),
            "wall_2.txt": rows_text([[np.nan] * 3, *(POINTS + 20)]),
        }
    )
    assert (cloud.points == np.r_[POINTS, POINTS + 10, POINTS + 20]).all()
    assert [cloud.part_names[part] for part in cloud.parts[::3]] == ["wall", "door", "wall"]
    assert cloud.normals[::3].tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert cloud.colors[::3].tolist() == [[102] * 3, [0, 0, 200], [102] * 3]
    assert (cloud.notes[Note.NO_NORMAL], cloud.notes[Note.COLORLESS]) == (6, 1)
    assert np.flatnonzero(cloud.kept_rows).tolist() == [0, 1, 2, 3, 4, 5, 7, 8, 9]


def test_a_named_field_gives_the_parts_of_joined_clouds():
    table = "x y z kind heat\n" + rows_text(np.c_[POINTS, [5, 6, 7], [0.5, 1, 2]])
    cloud = read_parts({"p.txt": table, "q.txt": table}, parts="kind", keep=("heat",))
    assert cloud.parts.tolist() == [5, 6, 7] * 2 and cloud.part_names is None
    assert cloud.fields["heat"].tolist() == [0.5, 1, 2] * 2


@pytest.mark.parametrize(
    ("second", "content", "place"),
    [
        ("q.txt", "1 2 3\n4 5 6\n7 8\n1 1 1\n", r"set/a/q\.txt:3: "),
        ("q.off", TRIANGLE, r"set/a/q\.off: it is a mesh, but set/a/p\.txt"),
        ("q.txt", rows_text(POINTS[:, :2]), r"set/a/q\.txt: it is a cloud in the plane"),
    ],
)
def test_an_error_names_the_very_file_of_a_shape(second, content, place):
    with pytest.raises(DataError, match=place):
        read_parts({"p.txt": rows_text(POINTS), second: content})


@pytest.mark.parametrize(
    ("columns", "attributes"),
    [
        ([], ()),
        ([[7, 8, 9]], ("parts",)),
        ([0 * UP], ()),
        ([0 * UP, [7, 8, 9]], ("parts",)),
        ([UP], ("normals",)),
        ([UP, [7, 8, 9]], ("normals", "parts")),
    ],
)
def test_a_text_file_of_ours_gives_back_just_what_was_stored(columns, attributes):
    cloud = read_stored("m.txt", rows_text(np.column_stack([POINTS, *columns])), attributes)
    assert tuple(cloud.point_data) == attributes and Note.COLUMNS_UNUSED not in cloud.notes
    assert (cloud.history.center, cloud.center.tolist(), cloud.scale) == ("box", [1, 2, 3], 4)


def test_black_in_an_npy_of_ours_is_a_colour():
    np.save(stream := io.BytesIO(), np.c_[POINTS, 0 * UP].astype("f4"))
    assert tuple(read_stored("m.npy", stream.getvalue(), ("colors",)).point_data) == ("colors",)


def test_the_further_fields_of_a_ply_of_ours_come_back_unasked():
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "heat"))
    header = f"ply\nformat ascii 1.0\nelement vertex 3\n{properties}end_header\n"
    cloud = read_stored("m.ply", header + rows_text(np.c_[POINTS, [0.5, 1, 2]]), ("heat",))
    assert cloud.fields["heat"].tolist() == [0.5, 1, 2]


def test_an_edited_file_is_a_new_shape():
    cloud = read_stored("m.txt", rows_text(POINTS), (), sha256="0" * 64)
    assert (cloud.history.center, cloud.center, cloud.notes[Note.EDITED]) == (None, None, 1)


def test_only_the_first_file_of_a_stored_shape_is_read():
    assert len(read(entry_of({"m.xyz": rows_text(POINTS), "scan.xyz": "damaged"}))) == 3
