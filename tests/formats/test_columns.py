import numpy as np
import pytest
from helpers import random_cloud, rows_text, write

from modelnet_tool import DataError, UsageError, read_cloud
from modelnet_tool.formats.clouds.column_names import parse_columns
from modelnet_tool.formats.clouds.columns import cloud_from_columns
from modelnet_tool.formats.reading import Reading
from modelnet_tool.messages import as_flag, spell

XYZ, NORMALS = np.hsplit(random_cloud(200), 2)
RGB = np.random.default_rng(0).integers(0, 256, (200, 3))
LABEL = np.arange(200) % 3
RED = np.tile([1, 0, 0], (200, 1))


def read(header, *columns, given=None):
    text = header + "\n" + rows_text(np.column_stack(columns), ",")
    return read_cloud(write("c.csv", text), given)


@pytest.mark.parametrize(
    ("header", "more", "expected"),
    [
        ("", [LABEL], {"parts": LABEL}),
        ("Scan 7,,,", [LABEL], {"parts": LABEL}),
        ("", [LABEL / 2], {}),
        ("", [LABEL, LABEL], {}),
        ("", [NORMALS], {"normals": NORMALS}),
        ("", [NORMALS, LABEL], {"normals": NORMALS, "parts": LABEL}),
        ("", [NORMALS, RGB], {"normals": NORMALS}),
        ("", [RGB], {"colors": RGB}),
        ("", [RGB / 255], {"colors": RGB}),
        ("", [RED], {"colors": RED * 255}),
        ("", [LABEL, RGB], {}),
        ("", [RGB, LABEL], {}),
        (
            "//X,Y,Z,R,G,B,Classification,index",
            [RGB, LABEL, RED[:, 0]],
            {"colors": RGB, "parts": LABEL},
        ),
        ("x,y,z,red,green,blue,alpha", [RGB, LABEL], {"colors": RGB}),
        ("x,y,z,nx,ny,nz", [NORMALS * 2], {"normals": NORMALS}),
        ("x,y,z,nx,ny,nz", [RED], {"normals": RED}),
        ("x,y,z,nx,ny,nz", [RED * 0], {}),
        ("x,y,z,a,c,d", [NORMALS], {}),
        ("x,y,z,scalar_Segment", [LABEL], {"parts": LABEL}),
        ("x,y,z,ring", [LABEL], {}),
        ("x,y,z,r,g,b", [RGB * 257], {"colors": RGB}),
        ("x,y,z,f_dc_0,f_dc_1,f_dc_2", [(RGB / 255 - 0.5) * 2 * np.pi**0.5], {"colors": RGB}),
    ],
)
def test_names_decide_and_else_the_plain_forms(header, more, expected):
    cloud = read(header, XYZ, *more)
    found = {"points": cloud.points, **cloud.point_data}
    assert (found.pop("points") == XYZ).all() and found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-6)
    used = sum(values.size for values in expected.values())
    assert len(cloud.notes.get("unused", ())) == (np.column_stack(more).size - used) // 200


@pytest.mark.parametrize("header", ["", "x,y,z", "x,y,z,nx,ny,nz,a,b,c"])
def test_given_columns_overrule_any_header(header):
    cloud = read(header, np.arange(200), LABEL, RGB, XYZ, LABEL, given="-,Label,r,g,b,z,y,x")
    assert (cloud.points == XYZ[:, ::-1]).all() and (cloud.colors == RGB).all()
    assert (cloud.parts == LABEL).all() and len(cloud.notes["unused"]) == 2


def test_given_columns_count_empty_cells_and_text():
    path = write("c.csv", "1,2,3,,5,6,oak\n2,1,3,,7,8,elm\n")
    assert read_cloud(path, ["x", "y", "z", "-", "label"]).parts.tolist() == [5, 7]
    with pytest.raises(DataError, match="names 6 columns, but the points have 3"):
        read("", XYZ, given="x,y,z,r,g,b")


@pytest.mark.parametrize("text", ["", "x", "x,y,x", "x,y,z,lable", "x,y,z,r,g", "x,y,nx,ny,nz", 3])
def test_a_bad_list_of_columns_is_refused(text):
    with pytest.raises(UsageError, match=r"^columns "):
        parse_columns(text)


@pytest.mark.parametrize(
    ("header", "more", "attribute", "named"),
    [
        ("scalar_label", [np.r_[np.nan, LABEL[1:]]], "parts", "scalar_label"),
        ("label,class", [LABEL, LABEL + 1], "parts", "both label and class"),
        ("R,G,B", [RGB * 300], "colors", "R, G, B"),
        ("R,G,B", [RGB / 200], "colors", "R, G, B"),
    ],
)
def test_an_unusable_attribute_costs_no_points(header, more, attribute, named):
    cloud = read(f"x,y,z,{header}", XYZ, *more)
    assert len(cloud.points) == 200 and not cloud.point_data
    assert named in spell(cloud.unusable[attribute], as_flag)


def test_rows_with_no_return_are_dropped_and_those_with_no_normal_get_zeros():
    table = np.column_stack([XYZ, NORMALS, LABEL])
    table[0], table[1, 2], table[2:5, :3], table[5, 3:6], table[6, 4] = np.nan, np.nan, 0, 0, np.nan
    cloud = read("", table)
    assert (cloud.points == XYZ[5:]).all() and (cloud.parts == LABEL[5:]).all()
    assert not cloud.normals[:2].any() and cloud.notes["no_normal"] == 2
    assert cloud.kept_rows.tolist() == [False] * 5 + [True] * 195
    assert cloud.notes["no_return"] == 5 and "label = column 7" in cloud.notes["columns"]


@pytest.mark.parametrize(("zeros", "count"), [(1, 5), (2, 200)])
def test_an_origin_that_is_not_repeated_in_over_a_hundredth_is_a_point(zeros, count):
    assert len(read("", np.vstack([np.zeros((zeros, 3)), XYZ[zeros:count]])).points) == count


@pytest.mark.parametrize(
    ("stored", "dtype", "expected"), [(RGB * 257, "u2", RGB), (RGB, "u2", RGB), (RED, "u1", RED)]
)
def test_a_colours_type_gives_its_range(stored, dtype, expected):
    cloud = cloud_from_columns([*XYZ.T, *stored.astype(dtype).T], [*"xyzrgb"], Reading(None))
    assert (cloud.colors == expected).all()
