"""Clouds that are read in many blocks or pieces, and from a map of their file."""

import io
import mmap
import tracemalloc

import numpy as np
import pytest
from helpers import write

from modelnet_tool import DataError
from modelnet_tool.formats.clouds import text_pieces
from modelnet_tool.formats.clouds.arrays import read_npy, read_npz
from modelnet_tool.formats.clouds.las import read_las
from modelnet_tool.formats.clouds.pcd import read_pcd
from modelnet_tool.formats.clouds.text_cloud import read_text_cloud
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.printer import print_rows

COUNT = 400_000
RANDOM = np.random.default_rng(0)
XYZ = RANDOM.integers(1, 8000, (COUNT, 3)) / 8
RGB = RANDOM.integers(0, 256, (COUNT, 3), np.uint8)
LABELS = RANDOM.integers(0, 20, COUNT, np.uint8)
PLAIN = Reading(None)


def saved(function, *args, **arrays):
    stream = io.BytesIO()
    function(stream, *args, **arrays)
    return stream.getvalue()


def records():
    return np.rec.fromarrays([*XYZ.T, *RGB.T, LABELS], names="x,y,z,r,g,b,label")


def las(compress=False):
    laspy = pytest.importorskip("laspy", exc_type=ImportError)
    scan = laspy.create(point_format=2)
    scan.header.scales = [1 / 8] * 3
    scan.x, scan.y, scan.z = XYZ.T
    scan.red, scan.green, scan.blue = RGB.T.astype("u2") * 257
    scan.classification = LABELS
    return saved(lambda stream: scan.write(stream, do_compress=compress))


def pcd():
    header = "FIELDS x y z r g b label\nSIZE 8 8 8 1 1 1 1\nTYPE F F F U U U U\n"
    return f"{header}POINTS {COUNT}\nDATA binary\n".encode() + records().tobytes()


def text():
    table = np.column_stack([XYZ, RGB, LABELS])
    return b"x y z r g b label\n" + print_rows(table, [3, 3, 3, 0, 0, 0, 0], " ")


FILES = {
    "las": (read_las, las),
    "laz": (read_las, lambda: las(compress=True)),
    "pcd": (read_pcd, pcd),
    "npy": (read_npy, lambda: saved(np.save, records())),
    "npz": (read_npz, lambda: saved(np.savez, points=XYZ, colors=RGB, labels=LABELS)),
    "txt": (read_text_cloud, text),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_mapped_scan_is_read_exactly_and_in_little_memory(kind):
    read, make = FILES[kind]
    with open(write("scan", make()), "rb") as stream:
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    # Imports and compiling are not to be counted.
    read(data, PLAIN)
    tracemalloc.start()
    cloud = read(data, PLAIN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # This fails if the cloud still has a view of the file.
    data.close()
    assert (cloud.points == XYZ).all() and (cloud.colors == RGB).all()
    assert (cloud.parts == LABELS).all()
    assert peak < 70 * COUNT


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(text_pieces, "_PIECE_BYTES", 100)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("1 2 3", "has 3 numbers"),
        ("1 2? 3 1", "is text"),
        ("1 2\x103 1", "stray byte 0x10"),
        ("1 2\x003 1", "zero byte"),
        ("1 2 3 leg", "is text"),
        ("1 #N/A 3 1", "spreadsheet"),
    ],
)
def test_a_fault_in_a_late_piece_names_its_line(bad, cause, line_end):
    rows = ["# a scan", "x y z kind", *(f"{k}.5 {k % 7} 1 {k % 3}" for k in range(100))]
    rows[76] = bad
    with pytest.raises(DataError, match=cause) as caught:
        read_text_cloud(line_end.join(rows).encode(), Reading(None, label="kind"))
    assert caught.value.line == 77


@pytest.mark.usefixtures("small_pieces")
def test_late_pieces_may_hold_wider_values_than_the_first():
    ids = [1] * 50 + [2**24 + 1] * 50
    words = ["a"] * 50 + ["much_longer"] * 50
    rows = [f"{k} 1 2 {ids[k]} {words[k]}\n" for k in range(100)]
    data = ("x y z id kind\n" + "".join(rows) + "# nothing more\n" * 20).encode()
    assert read_text_cloud(data, Reading(None, label="id")).parts.tolist() == ids
    cloud = read_text_cloud(data, Reading(None, label="kind"))
    assert [cloud.part_names[part] for part in cloud.parts] == words


def test_rows_with_no_return_are_dropped_from_every_block():
    table = records()
    kept = np.arange(COUNT) % 3 > 0
    kept[20_000:60_000] = False
    table.x[~kept] = np.nan
    cloud = read_npy(saved(np.save, table), PLAIN)
    assert (cloud.kept_rows == kept).all() and (cloud.points == XYZ[kept]).all()
    assert (cloud.colors == RGB[kept]).all() and (cloud.parts == LABELS[kept]).all()


def test_lack_of_memory_is_not_a_damaged_array(monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(np.lib.format, "read_array_header_1_0", fail)
    with pytest.raises(MemoryError):
        read_npz(saved(np.savez, points=XYZ[:9]), PLAIN)
