"""Part labels in files of their own: every form, and what their length says."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import off_text, rows_text, write

from modelnet_tool.errors import DataError
from modelnet_tool.model.details import Details
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.readers.file_reader import FileReader, read_lone_file
from modelnet_tool.sources.readers.label_files import LabelledDetails
from modelnet_tool.sources.store import Store

# Five vertices, and three faces of which the first is a square.
VERTICES = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]]
FACES = [[0, 1, 2, 3], [0, 1, 4], [1, 2, 4]]
POINTS = [[1, 2, 3], [4, 5.5, 6], [7, 8, 9.5]]


def npy(values):
    np.save(stream := io.BytesIO(), values)
    return stream.getvalue()


def labelled(content, shape=None, name="m.off"):
    write(name, shape or off_text(VERTICES, FACES))
    write("labels/m.any", content)
    return read_lone_file(Path(name), SourceSettings(parts="labels/{name}.any"))


def spelt(labels, names):
    return [names[label] for label in labels] if names else labels.tolist()


@pytest.mark.parametrize(
    "content",
    [
        "7\n-1\n3\n",
        "\ufeff7\r\n-1\r\n\r\n3",
        "7 -1 3",
        "7,-1,3\n",
        "7.000e+00\n-1.0\n3.\n",
        '"label"\n"7"\n"-1"\n"3"\n',
        "# made by hand\n7\n-1\n3\n",
        "[7, -1, 3.0]",
        '{"id": "x", "labels": [7, -1, 3], "instances": [0, 0, 0]}',
        npy([7, -1, 3]),
        npy([[7.0], [-1], [3]]),
        npy([[7, -1, 3]]),
    ],
    ids=lambda content: repr(content[-16:]),
)
def test_numbers_for_faces_go_to_each_triangle_of_the_face(content):
    parts = labelled(content).details.parts("label")
    assert (parts.labels.tolist(), parts.names, parts.on_vertices) == ([7, 7, -1, 3], None, False)


@pytest.mark.parametrize(
    "content",
    [
        "seat back\nlég\n12\n",
        '"seat back"\r\n"lég"\r\n12\r\n',
        "seat back,lég,12\n",
        json.dumps(["seat back", "lég", 12]),
        npy(["seat back", "lég", "12"]),
        npy([b"seat back", "lég".encode(), b"12"]),
    ],
    ids=range(6),
)
def test_labels_may_be_words(content):
    cloud = labelled(content, rows_text(POINTS), "m.xyz")
    assert spelt(cloud.parts, cloud.part_names) == ["seat back", "lég", "12"]


def test_the_length_tells_vertices_from_faces_and_faces_win_a_tie():
    assert labelled("1\n2\n3\n4\n5\n").details.parts("label").on_vertices
    tied = off_text(VERTICES, [*FACES, [2, 3, 4], [3, 0, 4]])
    parts = labelled("1\n2\n3\n4\n5\n", tied).details.parts("label")
    assert parts.labels.tolist() == [1, 1, 2, 3, 4, 5] and not parts.on_vertices


@pytest.mark.parametrize("content", ["4\n9\n5\n6\n", "4\n5\n6\n"])
def test_a_scans_labels_may_count_the_rows_that_were_dropped(content):
    scan = rows_text([POINTS[0], [np.nan] * 3, *POINTS[1:]])
    assert labelled(content, scan, "m.xyz").parts.tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("1\n2\n", None, "2 labels, but its shape needs one for each of 3 faces or of 5 vertices"),
        ("1\n2.5\n3\n", 2, "2.5 is not a whole number"),
        ("1\nnan\n3\n", 2, "not a whole number"),
        ("1\n2\n3e12\n", 3, "not a whole number"),
        ("0 1\n1 1\n2 0\n", 1, "a label a line"),
        ("0,leg\n1,leg\n2,arm\n", 1, "a label a line"),
        ("".join(f"{n} leg\n" for n in range(30)), None, "a label a line"),
        ("", 1, "empty"),
        ("[1,\n2,", 2, "not JSON"),
        ("[1, null, 3]", None, "label 1 .* is null"),
        ("[1, NaN, 3]", None, "label 1 .* is NaN"),
        ("[[1], [2], [3]]", None, "label 0"),
        ('{"seg": [1, 2, 3]}', None, "its keys are seg"),
        (npy(np.eye(3)), None, r"\(3, 3\)"),
        (npy([0.5, 1, 2]), None, "whole numbers"),
        (npy(np.array([{}], object)), None, "Python objects"),
        (npy([1, 2, 3])[:-4], None, "truncated"),
    ],
    ids=range(17),
)
def test_a_bad_file_of_labels_is_named_with_its_line(content, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        labelled(content)
    assert (Path(caught.value.path), caught.value.line) == (Path("labels/m.any"), line)


def test_labels_leave_a_meshs_other_details_as_they_are():
    obj = "v 0 0 0 1 0 0\nv 1 0 0 1 0 0\nv 0 1 0 1 0 0\ng lid\nf 1 2 3\n"
    details = labelled("4\n", obj, "m.obj").details
    assert details.parts("group").names == ("lid",) and details.has_vertex_colors
    assert (details.paint().colors.values == [1, 0, 0]).all()
    methods = {name for name, value in vars(Details).items() if callable(value)}
    assert {name for name in methods if name[0] != "_"} <= set(vars(LabelledDetails))


def test_a_lone_file_takes_the_seg_beside_it_only_if_labels_are_wanted_and_it_has_none():
    write("m.seg", "1\n2\n3\n")
    bare = write("m.xyz", rows_text(POINTS))
    own = write("m.txt", "x y z label\n" + rows_text(np.c_[POINTS, [8, 8, 9]]))
    assert read_lone_file(bare, SourceSettings()).parts is None
    assert read_lone_file(bare, SourceSettings(parts="auto")).parts.tolist() == [1, 2, 3]
    assert read_lone_file(own, SourceSettings(parts="auto")).parts.tolist() == [8, 8, 9]


def test_a_lone_files_label_path_starts_from_its_folder_and_must_find_one_file():
    path = write("set/m[1].xyz", rows_text(POINTS))
    settings = SourceSettings(parts="../*/{class}/{name}.txt")
    with pytest.raises(DataError, match=r"m\[1\]\.txt, but there is no such file"):
        read_lone_file(path, settings)
    write("labels/a/m[1].txt", "1\n2\n3\n")
    assert read_lone_file(path, settings).parts.tolist() == [1, 2, 3]
    write("labels/b/m[1].txt", "1\n2\n3\n")
    with pytest.raises(DataError, match="several files"):
        read_lone_file(path, settings)


@pytest.mark.parametrize("parts", [None, "auto", "{class}/points_label/{name}.seg"])
def test_shapenets_labels_become_its_official_ids_however_they_are_found(parts):
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr("03001627/points/m.pts", rows_text(POINTS))
        archive.writestr("03001627/points_label/m.seg", "1\n4\n2\n")
    store = Store.at("set.zip")
    points, labels = store.files()
    entry = Entry.of_file("03001627", "train", "m", points)._replace(label_file=labels)
    assert FileReader(store, parts=parts).read(entry).parts.tolist() == [12, 15, 13]


def test_a_label_that_shapenets_category_lacks_is_refused():
    write("set/03001627/points/m.pts", rows_text(POINTS))
    write("set/03001627/points_label/m.seg", "1\n5\n2\n")
    store = Store.at("set")
    with pytest.raises(DataError, match=r"m\.seg:2: the label 5 is not a whole number from 1 to 4"):
        FileReader(store).read(Entry.of_file("03001627", "train", "m", store.files()[0]))
