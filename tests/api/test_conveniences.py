"""Presets, help and plain objects in Python; and what the summary shows."""

import ast
import inspect
import pydoc

import numpy as np
import pytest
from helpers import ROOT, make_source, random_cloud, report, run, write

import modelnet_tool as mt
from modelnet_tool.settings import OPTIONS, options_of


def test_a_preset_yields_to_arguments_and_false_turns_an_option_off(source):
    write("c.toml", "[pack]\npoints = 9\ncolors = true\naugment = 2\nquiet = true\n")
    assert mt.pack(source, "a", config="c.toml")["splits"]["train"] == 36
    assert "color" in mt.load_split("a")
    summary = mt.pack(source, "b", config="c.toml", points=7, colors=False, augment=False)
    assert (summary["points"], summary["splits"]["train"]) == (7, 12)
    run("pack", source, "c", "--config", "c.toml", "--no-colors")
    assert "color" not in mt.load_split("b") and "color" not in mt.load_split("c")
    assert mt.pack(source, "d", config="pointnet-1024")["points"] == 1024
    write("i.toml", "[inspect]\nrow = 2\n")
    assert mt.inspect(source, config="i.toml")["row"]["index"] == 2


@pytest.mark.parametrize("command", ["pack", "inspect"])
def test_help_shows_each_option_of_the_table(command):
    function = getattr(mt, command)
    parameters = inspect.signature(function).parameters
    text = " ".join(pydoc.render_doc(function).split())
    assert set(parameters) & set(OPTIONS) == set(options_of(command))
    for name, option in options_of(command).items():
        assert parameters[name].default == option.default and option.help[:14] in text


def test_a_message_names_its_option_as_the_caller_writes_it():
    write("set/a/--skip-bad x.off", "")
    write("set/a/good.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n")
    with pytest.raises(mt.BadFilesError, match=r"--skip-bad x\.off(.|\n)*add skip_bad=True\.$"):
        mt.pack("set", "out")
    assert report("pack", "set", "out", status=1)["error"].endswith("add --skip-bad.")


def test_no_message_below_the_command_line_spells_a_flag():
    flags = tuple(f"--{name.replace('_', '-')}" for name in OPTIONS)
    for path in ROOT.glob("modelnet_tool/**/*.py"):
        if "cli" in path.parts or path.name == "settings.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                assert not any(flag in str(node.value) for flag in flags), (path, node.lineno)


def test_meshes_and_clouds_are_plain_objects():
    cloud = mt.Cloud(np.zeros((1200, 3)), parts=["a", "b"] * 600, fields={"t": np.arange(1200)})
    assert len(cloud) == 1200 and repr(cloud) == "<Cloud: 1,200 points, parts, t>"
    assert cloud.part_names == ("a", "b") and cloud.fields["t"].dtype == np.float32
    mesh = mt.Mesh(np.eye(3), [[0, 1, 2]], name="tri", colors=[[200, 30, 40]])
    assert repr(mesh) == "<Mesh 'tri': 3 vertices, 1 triangle>"
    assert (mt.sample_mesh(mesh, 5, colors=True).colors == [200, 30, 40]).all()
    with pytest.raises(mt.DataError, match="2 parts, but the mesh has 1 triangles and 3 vertices"):
        mt.Mesh(np.eye(3), [[0, 1, 2]], parts=[0, 1])


def test_a_cloud_turns_and_shakes_as_its_arrays_do():
    table = random_cloud()
    colors = np.full((50, 3), 77)
    cloud = mt.Cloud(table[:, :3], table[:, 3:], colors=colors, fields={"t": table[:, 0]})
    turned, expected = mt.rotate(cloud, 3), mt.rotate(table, 3)
    np.testing.assert_allclose(np.c_[turned.points, turned.normals], expected, atol=1e-6)
    shaken = mt.jitter(cloud, 3)
    assert (shaken.points == mt.jitter(table, 3)[:, :3]).all()
    for result in (turned, shaken):
        assert (result.colors == 77).all() and (result.fields["t"] == cloud.fields["t"]).all()
    assert (cloud.points == table[:, :3]).all() and (shaken.normals == cloud.normals).all()


def test_the_summary_shows_labels_and_counts_and_no_batch_note_for_a_tiny_set(source):
    text = run("pack", source, "out", "--points", 8, "--classes", "c,a").stdout
    assert "classes  2: 0 = c (6), 1 = a (6)" in text and "batch" not in text
    many = make_source("many", "a", 20, 15)
    assert "under one batch of 32" in run("pack", many, "more", "--points", 8).stdout


def test_too_many_copies_are_refused_at_once(source):
    assert "limit of 1,000" in run("pack", source, "out", "--augment", 10**9, status=2).stderr
