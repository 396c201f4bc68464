"""What the table of formats says of each suffix."""

import numpy as np
import pytest
import scenes
from helpers import random_cloud

from modelnet_tool import Cloud
from modelnet_tool.formats.files import FORMATS, parse, serialize, writable
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.point_data import is_stored


def test_an_unknown_suffix_is_a_text_cloud_and_bin_is_float32():
    points = [[1, 2, 3], [4, 5, 6.5]]
    assert parse(b"1 2 3\n4 5 6.5\n", ".xyzc", "", Reading(None)).points.tolist() == points
    reading = Reading(None, ("x", "y", "z"))
    assert parse(np.array(points, "<f4").tobytes(), ".bin", "", reading).points.tolist() == points


def test_a_lidar_scan_stands_on_z():
    assert parse(scenes.las(), ".las", "", Reading(None)).history.axes == "x,z,-y"


def test_a_cloud_in_an_off_file_has_no_known_axes():
    assert parse(b"OFF\n2 0 0\n1 2 3\n4 5 6\n", ".off", "", Reading(None)).history.axes is None


@pytest.mark.parametrize("suffix", writable(Cloud))
def test_a_format_stores_just_what_changes_its_bytes(suffix):
    table = random_cloud(8)
    cloud = Cloud(table[:, :3])
    entries = {
        "normals": np.float32(table[:, 3:]),
        "face_ids": np.arange(8, dtype=np.int32),
        "parts": np.arange(8, dtype=np.int32),
        "colors": np.arange(24, dtype=np.uint8).reshape(8, 3),
        "point_ids": np.arange(8, dtype=np.int32),
        "heat": np.arange(8, dtype=np.float32),
    }
    for name, values in entries.items():
        is_written = serialize(cloud.with_data({name: values}), suffix) != serialize(cloud, suffix)
        assert is_written == is_stored(name, FORMATS[suffix].stores), name
