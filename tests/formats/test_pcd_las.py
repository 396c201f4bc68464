import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import write
from scenes import SCAN, SCAN_COLORS, SCAN_LABELS, las, pcd

from modelnet_tool import DataError, UsageError
from modelnet_tool.formats.clouds.column_names import parse_columns
from modelnet_tool.formats.files import read_shape
from modelnet_tool.messages import as_flag, spell

ENCODINGS = ["ascii", "binary", "binary_compressed"]
OLD_PCD = "# .PCD v.5\nVERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 3\nDATA ascii\n"


def assert_scan(cloud, offset=0):
    np.testing.assert_array_equal(cloud.points, SCAN + offset)
    np.testing.assert_array_equal(cloud.colors, SCAN_COLORS)
    np.testing.assert_array_equal(cloud.parts, SCAN_LABELS)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_pcd_in_each_encoding(encoding):
    assert_scan(read_shape(write("a.pcd", pcd(encoding))))


def test_an_old_pcd_with_loose_spacing_and_no_returns():
    cloud = read_shape(write("a.pcd", OLD_PCD + "1  2\t3 \r\nnan nan nan\n4 5 6"))
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]] and cloud.notes["no_return"] == 1


def test_pcd_padding_and_descriptors_are_passed_over():
    header = "FIELDS h x y z _\nSIZE 4 4 4 4 1\nTYPE F F F F U\nCOUNT 2 1 1 1 4\nPOINTS 2\n"
    data = f"{header}DATA binary\n".encode() + np.arange(12, dtype="<f4").tobytes()
    cloud = read_shape(write("a.pcd", data))
    assert cloud.points.tolist() == [[2, 3, 4], [8, 9, 10]] and cloud.notes["unused"] == ("h",)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1 2 3\n1 x 3\n1 2 3", "text"), ("1 2 3\n" * 4, "more points"), ("1 2\n" * 3, "2 numbers")],
)
def test_bad_pcd_rows_are_refused(rows, cause):
    with pytest.raises(DataError, match=cause):
        read_shape(write("a.pcd", OLD_PCD + rows))


@pytest.mark.parametrize("options", [{}, {"compress": True}, {"form": 7, "color_scale": 1}])
def test_las_keeps_survey_precision_colours_and_classes(options):
    assert_scan(read_shape(write("a.laz", las(**options))), [500_000, 4_000_000, 0])


def test_las_colours_that_are_all_zero_are_none():
    assert read_shape(write("a.las", las(color_scale=0))).colors is None


def test_cut_scans_are_called_truncated():
    files = [("a.pcd", pcd(encoding)) for encoding in ENCODINGS]
    for name, data in [*files, ("a.las", las()), ("a.laz", las(compress=True))]:
        with pytest.raises(DataError, match="truncated"):
            read_shape(write(name, data[:-68]))


@pytest.mark.parametrize("form", range(11))
def test_laz_of_several_chunks_with_a_label_of_its_own(form):
    laspy = pytest.importorskip("laspy", exc_type=ImportError)
    scan = laspy.create(point_format=form)
    scan.add_extra_dim(laspy.ExtraBytesParams("label", "u2"))
    scan.x = scan.y = scan.z = np.arange(1, 50_010)
    scan.label = np.arange(50_009) % 300
    scan.write("a.laz", laz_backend=laspy.LazBackend.Lazrs)
    assert "--parts label" in spell(read_shape(Path("a.laz")).unusable["parts"], as_flag)
    cloud = read_shape(Path("a.laz"), parse_columns("x,y,z,-,-,label"))
    assert (cloud.parts == scan.label).all()


def test_false_sizes_in_laz_are_refused_before_the_decoder_allocates():
    data = las(compress=True, form=7)
    start = int.from_bytes(data[96:100], "little")
    chunk_count, first_layer = int.from_bytes(data[start : start + 8], "little") + 4, start + 48
    for at, cause in ((chunk_count, "table of chunks"), (first_layer, "shorter than")):
        with pytest.raises(DataError, match=cause):
            read_shape(write("a.laz", data[:at] + b"\xff" * 4 + data[at + 4 :]))


def test_a_missing_package_is_named(monkeypatch):
    path = write("a.las", las())
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(UsageError, match="pip install laspy lazrs"):
        read_shape(path)
