import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, report, run, write
from test_obj import L_OBJ

from modelnet_tool import Cloud, Mesh, UsageError, read_mesh
from modelnet_tool.axes import compose
from modelnet_tool.formats.files import parse, serialize
from modelnet_tool.formats.reading import Reading
from modelnet_tool.geometry.normalize import turn_axes
from modelnet_tool.model.history import History


def solid():
    return trimesh.Trimesh(*lump(0), process=False)


@pytest.mark.parametrize("suffix", ["off", "obj", "ply", "stl", "glb"])
def test_normalize_takes_a_mesh_and_writes_a_mesh(suffix):
    run("normalize", write("m.off", off_text(*lump(0))), f"unit.{suffix}")
    unit, centred = (
        trimesh.load_mesh(f"unit.{suffix}", process=False),
        solid().triangles - solid().centroid,
    )
    if suffix == "glb":
        centred = centred[..., [0, 2, 1]] * [1, 1, -1]
    np.testing.assert_allclose(
        unit.triangles, centred / np.linalg.norm(centred, axis=2).max(), atol=1e-6
    )


def test_normalize_keeps_a_meshs_polygons():
    run("normalize", write("m.obj", L_OBJ), "unit.off", "--center", "box")
    facts = report("inspect", "unit.off")
    assert facts["faces"] == 1 and facts["area"] == pytest.approx(10 / 8)


@pytest.mark.parametrize("suffix", ["obj", "ply", "stl"])
def test_a_written_mesh_still_knows_which_way_is_up(suffix):
    run("normalize", write("m.off", off_text(*lump(0))), f"unit.{suffix}")
    assert read_mesh(f"unit.{suffix}").history.axes == "x,z,y"


def written_and_read(shape, suffix):
    return parse(serialize(shape, suffix), suffix, "", Reading(None))


@pytest.mark.parametrize("suffix", [".off", ".obj", ".ply", ".stl", ".glb"])
def test_a_written_mesh_knows_its_turns_and_what_it_lost(suffix):
    history = History(suffix[1:], "x,y,z", turned="-z,-y,-x", stripped=("colours", "parts"))
    assert written_and_read(Mesh(*lump(0)).updated(history=history), suffix).history == history


def test_a_mesh_with_no_known_axes_still_knows_what_it_lost():
    history = History("obj", stripped=("parts",))
    assert written_and_read(Mesh(*lump(0)).updated(history=history), ".obj").history == history


def test_the_turn_that_glb_asks_for_is_added_to_the_earlier_ones():
    source = Mesh(*lump(0))
    mesh = turn_axes(source, "y,-x,z").updated(history=History("off", "x,z,y", turned="y,-x,z"))
    stored = written_and_read(mesh, ".glb")
    assert stored.history.turned == "y,z,x"
    np.testing.assert_allclose(stored.vertices, source.vertices[:, [1, 2, 0]], rtol=1e-6)


def test_composed_turns_do_what_the_two_do_in_order():
    cloud = Cloud([[1, 2, 3]])
    for first, then in (("x,z,-y", "-z,y,x"), ("-z,y,x", "x,z,-y"), ("y,x,-z", "z,-x,y")):
        in_order = turn_axes(turn_axes(cloud, first), then)
        assert (turn_axes(cloud, compose(first, then)).points == in_order.points).all()


def test_a_ply_cloud_has_every_entry_under_its_own_name():
    cloud = Cloud(np.eye(3), parts=[4, 5, 6], fields={"heat": [0.5, 1, 2], "Scan Angle": [7, 8, 9]})
    vertex = trimesh.load(write("c.ply", serialize(cloud, ".ply"))).metadata["_ply_raw"]["vertex"]
    assert vertex["data"].dtype.names == ("x", "y", "z", "part", "heat", "Scan_Angle")
    assert vertex["data"]["heat"].tolist() == [0.5, 1, 2]


def test_a_field_cannot_take_the_place_of_a_coordinate():
    with pytest.raises(UsageError, match="called 'z'"):
        serialize(Cloud(np.eye(3), fields={"z": [1, 2, 3]}), ".ply")
