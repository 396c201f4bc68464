"""Labels and further fields that the user names, and what stands in for missing normals."""

import io
from pathlib import Path

import numpy as np
import pytest
from helpers import random_cloud, rows_text, write

from modelnet_tool import Cloud, DataError, UsageError
from modelnet_tool.formats.clouds.arrays import read_npz, write_npz
from modelnet_tool.formats.clouds.binary import read_bin, require_whole_rows
from modelnet_tool.formats.clouds.column_names import parse_columns
from modelnet_tool.formats.clouds.columns import look_like_normals
from modelnet_tool.formats.clouds.pcd import write_pcd
from modelnet_tool.formats.clouds.text_cloud import read_pts, read_text_cloud
from modelnet_tool.formats.clouds.writers import write_text
from modelnet_tool.formats.files import read_shape
from modelnet_tool.formats.reading import Reading
from modelnet_tool.messages import Flag
from modelnet_tool.model.notes import Note

XYZ, NORMALS = np.hsplit(random_cloud(60), 2)
RGB = np.random.default_rng(0).integers(0, 256, (60, 3))
IDS = np.arange(60) % 4
HEAT = np.arange(60) / 8
WORDS = np.array(["wall", "low dense old scrub", "infill", "Tür", "2b", "7"])[np.arange(60) % 6]
PLAIN = Reading(None)
NAMES = ["x", "y", "z", "label", "scalar_Object_ID", "Heat", "ring"]
TABLE = np.column_stack([XYZ, IDS * 0, IDS, HEAT, IDS])


def saved(function, *args, **arrays):
    stream = io.BytesIO()
    function(stream, *args, **arrays)
    return stream.getvalue()


def text_of(*columns, separator=" "):
    return rows_text(np.column_stack(columns), separator).encode()


def offered_columns(error):
    flags = [piece for piece in error.reason.pieces if isinstance(piece, Flag) and piece.value]
    return flags[-1].value


PCD_HEADER = f"FIELDS {' '.join(NAMES)}\nSIZE{' 8' * 7}\nTYPE{' F' * 7}\nPOINTS 60\nDATA "
FILES = {
    "a.csv": ",".join(NAMES) + "\n" + rows_text(TABLE, ","),
    "a.npy": saved(np.save, np.rec.fromarrays(TABLE.T, names=NAMES)),
    "a.npz": saved(np.savez, xyz=XYZ, **dict(zip(NAMES[3:], TABLE.T[3:], strict=True))),
    "text.pcd": PCD_HEADER + "ascii\n" + rows_text(TABLE),
    "binary.pcd": PCD_HEADER.encode() + b"binary\n" + TABLE.tobytes(),
}


@pytest.mark.parametrize("name", FILES)
def test_named_label_and_fields_are_read_and_the_rest_is_listed(name):
    cloud = read_shape(write(name, FILES[name]), label="object_id", keep=("heat",))
    assert (cloud.points == XYZ).all() and (cloud.parts == IDS).all()
    assert list(cloud.fields) == ["heat"] and cloud.fields["heat"].dtype == np.float32
    assert (cloud.fields["heat"] == HEAT).all()
    assert cloud.spare_fields == ("label", "ring") and not cloud.spare_columns


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("asked", [{"label": "tooth"}, {"keep": ("tooth",)}])
def test_a_name_that_the_file_lacks_is_refused_with_those_it_has(name, asked):
    with pytest.raises(DataError, match=r"no field 'tooth'.*scalar_Object_ID, Heat, ring"):
        read_shape(write(name, FILES[name]), **asked)


@pytest.mark.parametrize("name", FILES)
def test_a_named_label_with_fractions_is_refused(name):
    with pytest.raises(DataError, match=r"Heat holds 0\.125"):
        read_shape(write(name, FILES[name]), label="heat")


def test_columns_may_name_the_label_and_further_fields():
    columns = parse_columns("x,y,z,HEAT,-,tooth", ["heat", "tooth"])
    reading = Reading(None, columns, "tooth", ("heat",))
    cloud = read_text_cloud(text_of(XYZ, HEAT, HEAT, IDS), reading)
    assert (cloud.parts == IDS).all() and (cloud.fields["heat"] == HEAT).all()
    assert cloud.spare_columns == (5,)


@pytest.mark.parametrize("separator", [",", ";", "\t", '","'])
def test_labels_in_text_may_be_words(separator):
    quote = '"' if '"' in separator else ""
    rows = [["x", "y", "z", "kind"]]
    rows += [[*map(str, point), word] for point, word in zip(XYZ.tolist(), WORDS, strict=True)]
    text = "".join(f"{quote}{separator.join(row)}{quote}\r\n" for row in rows)
    cloud = read_text_cloud(text.encode(), Reading(None, label="kind"))
    assert (cloud.points == XYZ).all()
    assert (np.array(cloud.part_names)[cloud.parts] == WORDS).all()


def test_unnamed_words_are_refused_with_columns_that_read_them():
    text = b"1 2 3 0.5 leg\n4 5 7 0.5 seat\n"
    with pytest.raises(DataError) as caught:
        read_text_cloud(text, PLAIN)
    cloud = read_text_cloud(text, Reading(None, parse_columns(offered_columns(caught.value))))
    assert cloud.part_names == ("leg", "seat")


@pytest.mark.parametrize("words", [WORDS, np.char.encode(WORDS, "utf-8")])
def test_labels_in_an_npz_may_be_words(words):
    cloud = read_npz(saved(np.savez, points=XYZ, kind=words), Reading(None, label="kind"))
    assert (np.array(cloud.part_names)[cloud.parts] == WORDS).all()


@pytest.mark.parametrize("reading", [PLAIN, Reading(None, label="parts", keep=("file",))])
def test_our_npz_gives_back_all_point_data_and_part_names(reading):
    cloud = Cloud(XYZ, NORMALS, IDS, WORDS, colors=RGB, fields={"file": HEAT, "Wärme": -HEAT})
    cloud = cloud.with_data({"point_ids": np.arange(60, dtype=np.int32)})
    back = read_npz(write_npz(cloud), reading)
    assert back.part_names == cloud.part_names and list(back.point_data) == list(cloud.point_data)
    for name, values in cloud.point_data.items():
        np.testing.assert_array_equal(back.point_data[name], values, strict=True)


def test_our_npz_is_what_numpy_would_write():
    data = write_npz(Cloud(XYZ, NORMALS, parts=IDS, center=[1, 2, 3], scale=2))
    arrays = np.load(io.BytesIO(data))
    assert arrays.files == ["points", "normals", "parts", "center", "scale", "steps"]
    assert data == saved(np.savez, **arrays)


@pytest.mark.parametrize(
    "text", ["GpsTime,East,North,Up\n", "GpsTime East North Up\n", "east,north,up,class\n"]
)
def test_named_columns_without_x_and_y_are_refused(text):
    rows = text_of(HEAT, XYZ, separator="," if "," in text else " ")
    with pytest.raises(DataError, match="must name both x and y"):
        read_text_cloud(text.encode() + rows, PLAIN)
    reading = Reading(None, parse_columns("-,x,y,z"))
    assert (read_text_cloud(text.encode() + rows, reading).points == XYZ).all()


@pytest.mark.parametrize("title", [b"# made by hand\n", b"Scan 7 final\n"])
def test_a_title_with_a_word_for_each_column_is_no_header(title):
    assert (read_text_cloud(title + text_of(XYZ), PLAIN).points == XYZ).all()


def test_a_data_frame_with_numbered_columns_is_refused_with_columns_that_read_it():
    text = b",0,1,2\n" + text_of(np.arange(60)[::-1], XYZ, separator=",")
    with pytest.raises(DataError, match="index") as caught:
        read_text_cloud(text, PLAIN)
    cloud = read_text_cloud(text, Reading(None, parse_columns(offered_columns(caught.value))))
    assert (cloud.points == XYZ).all()


def test_a_pts_with_a_count_and_seven_columns_has_intensity_and_colours():
    text = b"60\n" + text_of(XYZ, -900 - IDS, RGB)
    cloud = read_pts(text, Reading(None, keep=("intensity",)))
    assert (cloud.colors == RGB).all() and cloud.parts is None
    assert (cloud.fields["intensity"] == -900 - IDS).all()
    assert read_text_cloud(text, PLAIN).colors is None
    assert read_pts(text[3:], PLAIN).colors is None
    assert (read_pts(b"60\n" + text_of(XYZ, NORMALS, IDS), PLAIN).parts == IDS).all()


def test_unnamed_zeros_hold_the_place_of_normals():
    text = write_text(Cloud(XYZ, NORMALS * 0, parts=IDS))
    cloud = read_text_cloud(text, PLAIN)
    assert b"x" not in text and list(cloud.point_data) == ["parts"] and not cloud.spare_columns
    assert not read_text_cloud(text_of(XYZ, RGB * 0), PLAIN).point_data


@pytest.mark.parametrize("header", [b"", b"x y z nx ny nz\n"])
def test_points_without_normals_stay_however_many_they_are(header):
    normals = NORMALS * (IDS == 0)[:, None]
    cloud = read_text_cloud(header + text_of(XYZ, normals), PLAIN)
    np.testing.assert_allclose(cloud.normals, normals, atol=1e-6)
    assert cloud.notes[Note.NO_NORMAL] == 45 and cloud.kept_rows is None


def test_what_looks_like_normals():
    with_a_bad_row = np.vstack([NORMALS, [1, 1, -1]])
    for vectors in (NORMALS, NORMALS * 0, NORMALS * (IDS == 0)[:, None], with_a_bad_row):
        assert look_like_normals(vectors)
    for vectors in (np.abs(NORMALS), np.eye(3), NORMALS * 2, RGB / 255, RGB / 255 - 0.5):
        assert not look_like_normals(vectors)


def test_a_bin_is_rows_of_float32():
    table = np.column_stack([XYZ, HEAT]).astype("<f4")
    columns = parse_columns("x,y,z,intensity", ["intensity"])
    cloud = read_bin(table.tobytes(), Reading(None, columns, keep=("intensity",)))
    assert (cloud.points == table[:, :3]).all() and (cloud.fields["intensity"] == HEAT).all()
    with pytest.raises(DataError, match="not whole rows of 4"):
        require_whole_rows(20 * 7, columns)
    with pytest.raises(UsageError, match="columns="):
        read_bin(table.tobytes(), PLAIN)


def test_another_library_reads_our_pcd():
    pypcd4 = pytest.importorskip("pypcd4", exc_type=ImportError)
    viewpoint = (1.5, -2, 1e-7, 0.5, 0.5, -0.5, 0.5)
    write("a.pcd", write_pcd(np.asfortranarray(XYZ), viewpoint))
    theirs = pypcd4.PointCloud.from_path("a.pcd")
    assert (theirs.numpy() == XYZ.astype("f4")).all() and theirs.metadata.viewpoint == viewpoint
    assert (read_shape(Path("a.pcd")).points == XYZ.astype("f4")).all()


def test_a_word_is_one_label_however_its_accent_is_stored():
    cloud = read_text_cloud("x y z part\n1 2 3 T\xfcr\n4 5 6 Tu\u0308r\n".encode(), PLAIN)
    assert cloud.part_names == ("T\xfcr",) and cloud.parts.tolist() == [0, 0]


@pytest.mark.parametrize("word", ["room#2", "room #2"])
def test_a_word_is_not_cut_short_at_a_hash(word):
    with pytest.raises(DataError, match="holds #") as caught:
        read_text_cloud(f"x,y,z,part\n1,2,3,room\n4,5,6,{word}\n".encode(), PLAIN)
    assert caught.value.line == 3
