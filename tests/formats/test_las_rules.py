"""What the LAS specification says of withheld points, dimensions and coordinate systems."""

import io
import struct

import numpy as np
import pytest

from modelnet_tool import DataError
from modelnet_tool.formats.clouds.las import labels_in, read_las
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.notes import Note

laspy = pytest.importorskip("laspy", exc_type=ImportError)

PLAIN = Reading(None)
ROWS = np.arange(200)
WGS84 = 'GEOGCS["WGS 84",DATUM["WGS_1984"],UNIT["degree",0.0174532925199433]]'
UTM = f'PROJCS["UTM 31N",{WGS84},UNIT["metre",1]]'


def scan(form=7):
    las = laspy.create(point_format=form)
    las.add_extra_dim(laspy.ExtraBytesParams("Semantic_ID", "u2"))
    las.x, las.y, las.z = 1 + ROWS, ROWS % 7, ROWS % 5
    las.classification = ROWS % 3
    las.intensity = ROWS * 300
    las.Semantic_ID = 1000 + ROWS % 4
    las.user_data = ROWS % 2
    las.point_source_id = ROWS
    return las


def saved(las, compress=False):
    las.write(stream := io.BytesIO(), do_compress=compress, laz_backend=laspy.LazBackend.Lazrs)
    return stream.getvalue()


def geo_keys(*pairs):
    entries = [struct.pack("<4H", key, 0, 1, value) for key, value in pairs]
    content = struct.pack("<4H", 1, 1, 0, len(pairs)) + b"".join(entries)
    return laspy.VLR("LASF_Projection", 34735, record_data=content)


def wkt(text):
    return laspy.VLR("LASF_Projection", 2112, record_data=text.encode() + b"\0")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("form", [1, 7])
def test_withheld_points_and_those_with_no_return_are_dropped(form, compress):
    las = scan(form)
    las.withheld[:] = ROWS % 50 == 0
    las.classification[ROWS % 50 == 0] = 18
    assert labels_in(saved(las, compress), PLAIN).tolist() == [0, 1, 2]

    las.X[60:70] = las.Y[60:70] = las.Z[60:70] = 0
    las.classification[60:70] = 7
    kept = (ROWS % 50 != 0) & (ROWS // 10 != 6)
    cloud = read_las(saved(las, compress), PLAIN)
    assert (cloud.points == las.xyz[kept]).all() and (cloud.kept_rows == kept).all()
    assert (cloud.notes[Note.WITHHELD], cloud.notes[Note.NO_RETURN]) == (4, 10)
    assert labels_in(saved(las, compress), PLAIN).tolist() == [0, 1, 2]


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("label", ["Semantic_ID", "user_data"])
def test_every_dimension_can_be_named(label, compress):
    las = scan()
    reading = Reading(None, label=label.upper(), keep=("Intensity", "point_source_id", "z"))
    cloud = read_las(saved(las, compress), reading)
    assert (cloud.parts == las[label]).all()
    assert (labels_in(saved(las, compress), reading) == np.unique(las[label])).all()
    np.testing.assert_allclose(cloud.fields["Intensity"], ROWS * 300 / 65535, rtol=1e-7)
    assert (cloud.fields["point_source_id"] == ROWS).all() and (cloud.fields["z"] == ROWS % 5).all()
    assert {"classification", "gps_time"} <= set(cloud.spare_fields)
    with pytest.raises(DataError, match=r"no field 'tree'.*Semantic_ID.*gps_time"):
        read_las(saved(las, compress), Reading(None, label="tree"))


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize(
    ("record", "in_degrees"),
    [
        (geo_keys((1024, 2), (2048, 4326)), True),
        (geo_keys((2048, 4326)), True),
        (geo_keys((1024, 1), (2048, 4326), (3072, 32631)), False),
        (geo_keys((1024, 3), (2048, 4326)), False),
        (wkt(WGS84), True),
        (wkt(f'COMPD_CS["with heights",{WGS84},VERT_CS["EGM96"]]'), True),
        (wkt('GEODCRS["WGS 84",CS[ellipsoidal,2]]'), True),
        (wkt('GEODCRS["WGS 84",CS[Cartesian,3]]'), False),
        (wkt(UTM), False),
        (wkt('PROJCRS["UTM 31N",BASEGEOGCRS["WGS 84"],CS[Cartesian,2]]'), False),
    ],
)
def test_degrees_are_refused(record, in_degrees, extended):
    las = scan()
    if extended:
        las.evlrs = laspy.vlrs.vlrlist.VLRList([record])
    else:
        las.vlrs.append(record)
    if in_degrees:
        with pytest.raises(DataError, match=r"degrees.*project"):
            read_las(saved(las), PLAIN)
    else:
        assert len(read_las(saved(las), PLAIN)) == 200


def test_an_old_laz_is_called_old_and_prints_no_panic(capfd):
    data = saved(scan(1), compress=True)
    start = int.from_bytes(data[96:100], "little")
    table = int.from_bytes(data[start : start + 8], "little")
    old = bytearray(data[:start] + data[start + 8 : table])
    settings = data.index(b"laszip encoded") + 52
    struct.pack_into("<H", old, settings, 1)
    struct.pack_into("<I", old, settings + 12, 0)
    with pytest.raises(DataError, match="an old kind"):
        read_las(bytes(old), PLAIN)
    assert not capfd.readouterr().err


def test_a_laz_with_a_false_count_is_truncated_and_not_a_lack_of_memory():
    data = bytearray(saved(scan(1), compress=True))
    struct.pack_into("<I", data, 107, 4_000_000_000)
    with pytest.raises(DataError, match="truncated"):
        read_las(bytes(data), PLAIN)


def test_a_laz_of_under_half_a_byte_a_point_is_read_whole():
    las = laspy.create(point_format=0)
    las.x = las.y = las.z = np.arange(1, 250_000)
    data = saved(las, compress=True)
    assert len(data) < 50_000 and (read_las(data, PLAIN).points == las.xyz).all()


def test_lack_of_memory_is_not_damage(monkeypatch):
    def fail(*_):
        raise MemoryError

    data = saved(scan(), compress=True)
    monkeypatch.setattr(laspy.LasReader, "read_points", fail)
    with pytest.raises(MemoryError):
        read_las(data, PLAIN)


def test_a_laz_whose_items_are_larger_than_its_points_is_damaged():
    data = bytearray(saved(scan(1), compress=True))
    size_of_last_item = int.from_bytes(data[96:100], "little") - 4
    struct.pack_into("<H", data, size_of_last_item, 60_002)
    with pytest.raises(DataError, match="record of its compression"):
        read_las(bytes(data), PLAIN)
