import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, report, run, write
from test_obj import L_OBJ

from modelnet_tool import read_mesh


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
