"""Shapes stand on y in a pack, whatever formats they went through."""

import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, report, run, write

from modelnet_tool import load_split, pack, read_mesh


def solid(axes=(0, 1, 2)):
    vertices, faces = lump(0)
    return trimesh.Trimesh(vertices[:, axes], faces, process=False)


def tallest(out):
    return np.ptp(load_split(out)["data"], axis=1).argmax(axis=1).tolist()


@pytest.mark.parametrize("suffix", ["obj", "ply", "stl", "glb", "off"])
def test_an_off_mesh_packs_the_same_after_any_conversion(suffix):
    pack(write("set/a/m.off", off_text(*lump(0))).parent.parent, "direct", points=64)
    run("normalize", "set/a/m.off", f"via/a/m.{suffix}")
    pack("via", "out", points=64)
    for key in ("data", "normal"):
        np.testing.assert_allclose(load_split("out")[key], load_split("direct")[key], atol=1e-4)


def test_a_glb_is_stood_on_y_and_not_mirrored():
    run("normalize", write("m.off", off_text(*lump(0))), "m.glb")
    written = trimesh.load_mesh("m.glb", process=False)
    assert written.extents.argmax() == 1 and written.volume > 0


@pytest.mark.parametrize("via", ["m.off", "m.obj"])
def test_a_mesh_that_stands_on_y_is_not_turned_for_being_saved_as_off(via):
    run("normalize", write("m.glb", solid((1, 2, 0)).export(file_type="glb")), f"set/a/{via}")
    assert pack("set", "out", points=64)["axes"] == "x,y,z" and tallest("out") == [1]


def test_one_ply_cloud_carries_its_axes():
    run("sample", write("m.off", off_text(*lump(0))), "set/a/m.ply", "--points", 64)
    assert pack("set", "out", points=64)["axes"] == "x,z,y"


def test_a_mix_of_known_and_unknown_needs_axes_which_go_by_suffix():
    write("set/a/1.glb", solid((1, 2, 0)).export(file_type="glb"))
    write("set/a/2.off", off_text(*lump(0)))
    assert pack("set", "known", points=64)["axes"] == "x,y,z and x,z,y"
    write("set/a/3.stl", solid().export(file_type="stl"))
    assert "--axes stl=" in run("pack", "set", "out", status=2).stderr
    run("pack", "set", "out", "--axes", "STL=x,z,-y")
    run("pack", "set", "all", "--axes", "x,z,-y", "--axes", ".glb=x,y,z")
    assert tallest("known") + tallest("out") + tallest("all") == [1] * 8
    run("pack", "set", "x", "--axes", "x,y,z", "--axes", "x,z,y", status=2)


@pytest.mark.parametrize("command", ["sample", "normalize"])
def test_sample_and_normalize_turn_and_record_it(source, command):
    run(command, source, "tree", "--axes", "x,z,y")
    assert report("pack", "tree", "out", "--augment", 1, "--no-rotate")["axes"] == "x,y,z"
    assert set(tallest("out")) == {1}


def test_a_mirrored_mesh_keeps_its_faces_outward():
    cube = trimesh.creation.box([1, 2, 3])
    quads = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
    run("normalize", write("m.off", off_text(cube.vertices, quads)), "t.off", "--axes", "x,z,y")
    mesh = read_mesh("t.off")
    assert mesh.face_count == 6 and trimesh.Trimesh(mesh.vertices, mesh.triangles).volume > 0


def test_augment_turns_a_shape_about_its_own_centre(source):
    pack(source, "out", points=64, augment=3, jitter=0, no_normalize=True, no_shuffle=True)
    data = load_split("out")["data"]
    np.testing.assert_allclose(data.mean(axis=1), data[::4].mean(axis=1).repeat(4, 0), atol=1e-4)
    assert np.abs(data[1] - data[0]).max() > 0.1


@pytest.mark.parametrize(("shift", "status"), [(5_400_000, 1), (1000, 0), (1e39, 1)])
def test_float32_may_not_round_a_shape_that_is_not_normalised(shift, status):
    vertices, faces = lump(0)
    write("set/a/m.off", off_text(vertices * max(shift / 1e7, 1) + [0, shift, 0], faces))
    result = run("pack", "set", "out", "--no-normalize", status=status)
    assert ("leave out --no-normalize" in result.stderr) == bool(status)
