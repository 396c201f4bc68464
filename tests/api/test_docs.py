"""The examples of the manual's reference pages do what it says, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import ROOT, random_cloud, report, rows_text, run, write
from manual import (
    PAGES,
    blocks,
    box,
    make_modelnet,
    page,
    part_names,
    run_commands,
    run_python,
    source_points,
    split_sizes,
)

import modelnet_tool
from modelnet_tool import load_split, read_cloud, read_mesh
from modelnet_tool.layouts.table import LAYOUTS
from modelnet_tool.messages import Flag, as_flag
from modelnet_tool.presets import presets_of
from modelnet_tool.settings import OPTIONS


@pytest.fixture
def modelnet():
    make_modelnet()
    shutil.copy("meshes/chair/train/chair_0000.off", "chair.off")


def test_the_readmes_lines_load_what_its_command_packs(modelnet):
    run_commands(page("README.md"))
    train = run_python(page("README.md"))["train"]
    assert train["data"].shape == (4, 2048, 3) and train["label"].shape == (4, 1)


def test_the_steps_one_by_one_give_the_points_of_one_pack(modelnet):
    run_commands(page("docs/commands.md"))
    run("pack", "ModelNet40.zip", "at_once", "--points", 1024)
    assert np.array_equal(load_split("shards")["data"], load_split("at_once")["data"])
    assert len(read_cloud("chair.ply")) == 1024
    assert np.linalg.norm(read_mesh("unit.obj").vertices, axis=1).max() == pytest.approx(1)
    assert Path("chair.png").read_bytes().startswith(b"\x89PNG")


def test_the_examples_of_sampling_take_vertices_and_copy_only_training_shapes(modelnet):
    run_commands(page("docs/sampling.md"))
    assert len(np.unique(load_split("by_vertex")["data"][0], axis=0)) == 42
    assert split_sizes("augmented") == {"train": 12, "test": 2}


def test_the_part_map_renames_merges_and_removes():
    heights = {"ground": 0, "leg": 2, "arm_left": 4, "seat": 6, "cushion": 8}
    pieces = {name: box((1, 1, 1), (0, height, 0)) for name, height in heights.items()}
    for name in ("chair_7", "chair_8"):
        write(f"chairs/{name}.glb", trimesh.Scene(pieces).export(file_type="glb"))
    write("map.csv", *blocks(page("docs/parts.md"), "csv"))
    run_commands(page("docs/parts.md"))
    assert list(part_names("data/chairs")) == ["seat", "frame", "cushion"]
    train = load_split("data/chairs", names=True)
    for name, points, ids in zip(train["name"], source_points(train), train["pid"], strict=True):
        found = set(zip(2 * np.rint(points[:, 1] / 2), ids, strict=True))
        assert found == {(2, 1), (4, 1), (6, 0), (8, 0 if name == "chair_7" else 2)}


def test_python_examples_run(modelnet, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.data", types.SimpleNamespace(Dataset=object))
    seeds = np.random.default_rng(0)
    torch = types.SimpleNamespace(randint=lambda high, _: seeds.integers(high))
    monkeypatch.setitem(sys.modules, "torch", torch)
    names = run_python(page("docs/api.md"))
    assert names["batch"].shape == (4, 1024, 3)
    for split in ("train", "test"):
        dataset, stored = names["ModelNet"]("data/mine", split, 64), load_split("data/mine", split)
        points, label = dataset[len(dataset) - 1]
        assert points.shape == (64, 3) and label == stored["label"][-1, 0]
        assert (points == stored["data"][-1, :64]).all() == (split == "test")
    fresh = names["FreshModelNet"]("meshes", "train", 64)
    (first, label), (second, _) = fresh[3], fresh[3]
    assert label == 1 and (first != second).any() and np.ptp(first, axis=0).argmax() == 1


def test_the_config_example_and_the_part_preset(modelnet):
    write("c.toml", *blocks(page("docs/commands.md"), "toml"))
    assert report("pack", "meshes", "a", "--config", "c.toml")["points"] == 1024
    labels = np.tile([47, 48], 25)
    write("shapenet_part/04379243/x.txt", rows_text(np.c_[random_cloud(), labels]))
    run("pack", "shapenet_part", "b", "--config", "shapenet-part")
    assert set(load_split("b")["pid"].ravel()) == {47, 48}


with_make = pytest.mark.skipif(not shutil.which("make"), reason="there is no make")


def make(*args):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MAKEFLAGS": "", "LC_ALL": "C"}
    return subprocess.check_output(["make", *args], env=environment, text=True)


@with_make
def test_the_makefile_rule_runs_once(modelnet):
    write("Makefile", *blocks(page("docs/batch.md"), "make"))
    assert "Wrote 6 shapes" in make() and "is up to date" in make()


@with_make
def test_a_make_target_takes_any_path(modelnet):
    name = 'it\'s "my" $(set) `x`.zip'
    os.rename("ModelNet40.zip", name)
    write(".venv/with-plot", "")
    ready = ["-f", ROOT / "Makefile", "-o", ".venv/with-plot", f"BIN={Path(sys.executable).parent}"]
    make(*ready, "modelnet10", f"SOURCE={name}")
    assert split_sizes("data/modelnet10_ply_hdf5_2048") == {"train": 4, "test": 2}


def anchors_of(path):
    """The names by which GitHub links to a page's headings."""
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_a_page_and_a_heading(path):
    for link in re.findall(r"\]\((?!https:)([^)]+)", path.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_every_option_layout_preset_and_function_is_described():
    for name in OPTIONS:
        assert f"`{as_flag(Flag(name))}" in page("docs/commands.md")
    for name in LAYOUTS:
        assert f"`{name}`" in page("docs/output.md")
    for name in presets_of("pack"):
        assert f"\n{name}: " in page("Makefile")
    for name in modelnet_tool.__all__:
        assert f"`{name}" in page("docs/api.md")
